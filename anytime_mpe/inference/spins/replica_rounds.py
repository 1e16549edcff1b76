"""Annealing of 16 replicas at once, for a network of two-state variables and pairwise tables.

The processor updates all replicas in one instruction. Those of a round are crossed as by
``renormalisation``, so that the child has the best of each in every region.
"""

import math
from collections import deque
from collections.abc import Iterator

import numpy as np

from anytime_mpe.inference.simplify.lifting import lifted_progress
from anytime_mpe.inference.simplify.reduction import Reduction
from anytime_mpe.inference.spins.ising_form import has_ising_form, ising_form
from anytime_mpe.inference.spins.multilevel import Multilevel
from anytime_mpe.inference.spins.replicas import Ensemble
from anytime_mpe.inference.task import Progress, Sliced, Task
from anytime_mpe.inference.work import UNCOUNTED_SLICE, pause
from anytime_mpe.kernels.network import Network
from anytime_mpe.kernels.spins.glass import Population

MOST_SWEEPS, LEAST_STEPS = 2_000_000, 40
HOT, WARM, COLD, SPREAD = 0.85, 0.4, 0.11, 0.15
CROSSING_SWEEPS = 3_000  # crossing takes about as long as half so many
REHEATS, REHEAT_LENGTH = 2, 0.2
MOST_OF_TIME = 0.6  # of what is left, for one round
KEPT_MEMBERS = 6


def suits_replicas(net: Network) -> bool:
    """Larger tables need auxiliary spins, which freeze too early."""
    return has_ising_form(net) and np.diff(net.slot_start).max(initial=0) == 2


def anneal_replicas(
    task: Task, reduction: Reduction, sweeps: float, growth: float
) -> Iterator[Progress | None]:
    """Cools in rounds of growing length. After a long one, short ones reheat its child."""
    form = yield from ising_form(reduction.net, task.memory)
    glass, rng = form.glass, np.random.default_rng(task.seed % 2**63)
    levels = Multilevel(glass, task.memory, task.seed)
    if not len(glass.neighbour):
        yield lifted_progress(task, reduction, form.states((yield from levels.cross(glass))))
        return
    ensemble, kept = Ensemble(glass, task.memory, task.seed), deque[Population]([], KEPT_MEMBERS)
    while True:
        sweeps = min(sweeps, MOST_SWEEPS)
        ensemble.randomise()
        yield from _cool(task, ensemble, HOT * rng.lognormal(0, SPREAD), sweeps)
        members = yield from levels.ranked(glass, ensemble.members())
        yield lifted_progress(task, reduction, form.states(members[0]))
        if sweeps >= CROSSING_SWEEPS and task.best.states is not None:
            child = (yield from levels.cross(glass, members))[None]
            others = [*kept, form.spins(reduction.project(task.best.states))[None]]
            kept.append(child)
            for reheat in range(1 + REHEATS):
                if reheat:
                    ensemble.start_from(child[0])
                    warm = WARM * rng.lognormal(0, SPREAD)
                    yield from _cool(task, ensemble, warm, REHEAT_LENGTH * sweeps)
                    others = [ensemble.members()]
                child = (yield from levels.cross(glass, child, *others))[None]
                yield lifted_progress(task, reduction, form.states(child[0]))
        sweeps *= growth


def _cool(task: Task, ensemble: Ensemble, start: float, sweeps: float) -> Sliced[None]:
    """It cools faster if it would not end in time."""
    allowed, done, part = task.workspace.work_left, 0, 0.0
    step = math.ceil(min(sweeps / LEAST_STEPS, UNCOUNTED_SLICE / ensemble.sweep_work))
    while part < 1:
        ensemble.sweep(start + part * (COLD - start), step)
        yield from pause()
        done += step
        used = 1 - task.workspace.work_left / allowed if 0 < allowed < math.inf else 0.0
        part = max(done / sweeps, used / MOST_OF_TIME)
    ensemble.sweep(0.0, 2)
