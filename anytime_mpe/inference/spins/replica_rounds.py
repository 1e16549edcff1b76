"""Annealing of 16 replicas at once, for a network of two-state variables and pairwise tables.

The processor updates all replicas in one instruction. A round cools them from random spins. In a
long one, generations follow: the better half is copied and reheated, each time a little less. The
first and the last are crossed as by ``renormalisation``, so that the child has the best of each in
every region. Late in a round, the best answer of any solver and some children join in.
"""

import math
from collections import deque
from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from anytime_mpe.inference.simplify.lifting import lifted_progress
from anytime_mpe.inference.simplify.reduction import Reduction
from anytime_mpe.inference.spins.core import Core, core_of
from anytime_mpe.inference.spins.ising_form import IsingForm, has_ising_form, ising_form
from anytime_mpe.inference.spins.multilevel import Multilevel, spins_by_field
from anytime_mpe.inference.spins.replicas import Ensemble, ensemble_of
from anytime_mpe.inference.task import Progress, Sliced, Task
from anytime_mpe.inference.work import UNCOUNTED_SLICE, count, pause
from anytime_mpe.kernels.network import Network
from anytime_mpe.kernels.spins.glass import Population, Spins

MOST_SWEEPS, LEAST_STEPS = 2_000_000, 24
MOST_GENERATIONS, SURVIVORS = 30, 8
KEPT_CHILDREN, JOINING_CHILDREN = 6, 2
LATE_GROWTH = 1.25  # once a round has all its generations, another try gains as much as more time
FIRST_LENGTH = 2.5  # of the cooling from random spins, in generations
# The shortest generation. On a large glass, selection gains less than slow cooling.
LEAST_SWEEPS, SWEEPS_PER_NODE = 150, 0.1
FIRST_REHEAT, LAST_REHEAT, SPREAD = 0.73, 0.33, 0.1
# How far a generation should move from its parents, as a share of how far fresh replicas lie apart.
FIRST_DRIFT, LAST_DRIFT, SAMPLED_NODES = 0.5, 0.1, 1024
ADAPTATION, LEAST_FACTOR, MOST_FACTOR = 0.5, 0.05, 1.6
JOINING_PART = 0.65  # of a round; sooner, the best answer would crowd out what is new
CROSSING_SWEEPS = 500  # crossing takes about as long as so many
SHRINKAGE = 0.5  # parents that agree on less are slow to cross, and gain little
MOST_OF_TIME = 0.85  # of what is left, for one round


def suits_replicas(net: Network) -> bool:
    """Larger tables need auxiliary spins, which freeze too early."""
    return has_ising_form(net) and np.diff(net.slot_start).max(initial=0) == 2


def anneal_replicas(
    task: Task, reduction: Reduction, sweeps: float, growth: float
) -> Iterator[Progress | None]:
    """Runs rounds of growing length, and shortens those that would not end in time."""
    form = yield from ising_form(reduction.net, task.memory)
    core = yield from core_of(form.glass, task.memory)
    if not len(core.glass.neighbour):
        spins = core.lift(spins_by_field(core.glass))
        yield lifted_progress(task, reduction, form.states(spins))
        return
    ensemble = yield from ensemble_of(core.glass, task.memory, task.seed)
    rounds, affordable = _Rounds(task, reduction, form, core, ensemble), math.inf
    while True:
        pace = _Pace(task, min(sweeps, affordable, MOST_SWEEPS))
        yield from rounds.run(pace)
        is_full = rounds.generations(sweeps) == MOST_GENERATIONS
        sweeps = max(sweeps, pace.sweeps * (min(growth, LATE_GROWTH) if is_full else growth))
        affordable = pace.affordable()


class _Pace:
    """How far a round has come: by its sweeps, or by the time if that is running out sooner."""

    def __init__(self, task: Task, sweeps: float) -> None:
        self._workspace, self._allowed = task.workspace, task.workspace.work_left
        self.sweeps, self.done = sweeps, 0

    def part(self) -> float:
        return max(self.done / self.sweeps, self._used() / MOST_OF_TIME)

    def affordable(self) -> float:
        """The sweeps of another round, at the share of the time that this one got."""
        used = self._used()
        return max(MOST_OF_TIME * self.done * (1 / used - 1), 1) if used > 0 else math.inf

    def _used(self) -> float:
        is_limited = 0 < self._allowed < math.inf
        return 1 - self._workspace.work_left / self._allowed if is_limited else 0.0


class _Rounds:
    def __init__(
        self, task: Task, reduction: Reduction, form: IsingForm, core: Core, ensemble: Ensemble
    ) -> None:
        self._task, self._reduction, self._form, self._core = task, reduction, form, core
        self._glass, self._ensemble = core.glass, ensemble
        self._levels = Multilevel(core.glass, task.memory, task.seed)
        self._rng = np.random.default_rng(task.seed % 2**63)
        self._children = deque[Population]([], KEPT_CHILDREN)
        self._heat_factor = 1.0

    def generations(self, sweeps: float) -> int:
        """How many follow the first cooling, in a round of this length."""
        shortest = max(LEAST_SWEEPS, SWEEPS_PER_NODE * len(self._glass.field))
        return int(np.clip(sweeps / shortest - FIRST_LENGTH, 0, MOST_GENERATIONS))

    def run(self, pace: _Pace) -> Iterator[Progress | None]:
        generations = self.generations(pace.sweeps)
        ends = (FIRST_LENGTH + np.arange(generations + 1)) / (FIRST_LENGTH + generations)
        self._ensemble.randomise()
        members = yield from self._cool(pace, 1.0, 0.0, ends[0])
        yield self._progress(members[0])
        if pace.done < CROSSING_SWEEPS:
            return
        apart = _distance(members[1:], members[:1])
        members[0] = child = yield from self._cross(members)
        yield self._progress(child)
        joining = True
        for start, end in pairwise(ends):
            if pace.part() >= end:
                continue
            parents = members[:SURVIVORS]
            if joining and end > JOINING_PART:
                children, joining = list(self._children)[-JOINING_CHILDREN:], False
                parents = np.concatenate((parents, self._best(), *children))
            self._ensemble.start_from(parents)
            heat = FIRST_REHEAT + start * (LAST_REHEAT - FIRST_REHEAT)
            members = yield from self._cool(pace, self._heat_factor * heat, start, end)
            if apart:
                self._adapt(_distance(members, parents) / apart, start)
            yield self._progress(members[0])
        if generations:
            child = yield from self._cross(members, child[None])
            yield self._progress(child)
        self._children.append(child[None])
        yield self._progress((yield from self._cross(self._best(), *self._children)))

    def _cool(self, pace: _Pace, heat: float, start: float, end: float) -> Sliced[Population]:
        """Cool over this part of the round. Returns the replicas, the best first."""
        ensemble, heat = self._ensemble, heat * self._rng.lognormal(0, SPREAD)
        step = pace.sweeps * (end - start) / LEAST_STEPS
        step = math.ceil(min(step, UNCOUNTED_SLICE / ensemble.sweep_work))
        while (part := pace.part()) < end:
            ensemble.sweep(heat * (end - part) / (end - start), step)
            pace.done += step
            yield from pause()
        for _ in range(2):
            ensemble.sweep(0.0, 1)
            yield from pause()
        return (yield from ensemble.ranked())

    def _adapt(self, drift: float, part: float) -> None:
        """Selection gains nothing if a reheat forgets the parents, or if it changes nothing."""
        wanted = FIRST_DRIFT + part * (LAST_DRIFT - FIRST_DRIFT)
        factor = self._heat_factor * math.exp(ADAPTATION * (wanted - min(drift, 1)))
        self._heat_factor = min(max(factor, LEAST_FACTOR), MOST_FACTOR)

    def _cross(self, *families: Population) -> Sliced[Spins]:
        return self._levels.cross(self._glass, *families, shrinkage=SHRINKAGE)

    def _best(self) -> Population:
        """The best answer of any solver, if there is one."""
        if (states := self._task.best.states) is None:
            return np.empty((0, len(self._glass.field)), np.int8)
        return self._core.project(self._form.spins(self._reduction.project(states)))[None]

    def _progress(self, spins: Spins) -> Progress:
        states = self._form.states(self._core.lift(spins))
        return lifted_progress(self._task, self._reduction, states)


def _distance(members: Population, others: Population) -> float:
    """The mean share of a member's spins that differ from the nearest other, or from its flip."""
    sample = slice(None, None, 1 + members.shape[1] // SAMPLED_NODES)
    rows, columns = members[:, sample].astype(np.float32), others[:, sample].astype(np.float32)
    count(20_000 + rows.size)
    return float(1 - np.abs(rows @ columns.T).max(axis=1).mean() / rows.shape[1]) / 2
