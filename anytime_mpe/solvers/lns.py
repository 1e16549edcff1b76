"""The solver ``lns``: exact search of large neighbourhoods of low width (after Selby, 2014)."""

import math
import os
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from anytime_mpe.jit import Ints
from anytime_mpe.kernels.network import score
from anytime_mpe.solvers.base import Progress, Sliced, Task, tolerance
from anytime_mpe.solvers.neighbourhoods import Neighbourhoods
from anytime_mpe.solvers.reporting import IMPOSSIBLE, report
from anytime_mpe.solvers.simplify import simplified
from anytime_mpe.solvers.tightening import Tightening, with_finite_zeros

OPENING_SWEEPS = 4
BITS = float(os.environ.get("BITS", 8))
SIZE = int(os.environ.get("SIZE", 400))
KICK = float(os.environ.get("KICK", 1))
PATIENCE = int(os.environ.get("PATIENCE", 1))
WANDER = int(os.environ.get("WANDER", 0))


@dataclass(frozen=True, slots=True)
class NeighbourhoodSearch:
    """Re-solves regions until that stalls, then kicks regions and keeps the parts that gain."""

    def search(self, task: Task) -> Iterator[Progress | None]:
        reduction = yield from simplified(task)
        if reduction is None:
            yield IMPOSSIBLE
            return
        tightening = Tightening(reduction, task.memory)
        for _ in range(OPENING_SWEEPS):
            yield from tightening.sweep(-math.inf)
        states = yield from tightening.decode()
        reduction = tightening.reduction
        yield report(task, reduction, states, tightening.bound)
        if not len(states) or tightening.bound == -math.inf:
            return
        moves = Neighbourhoods(
            with_finite_zeros(reduction.net, task.memory), task.memory, task.seed
        )
        rng = np.random.default_rng(task.seed)
        value, heard, fruitless = score(moves.net, states), -math.inf, 0
        while True:
            if task.best.states is not None and task.best.log10_prob > heard + tolerance(heard):
                heard = task.best.log10_prob
                shared = reduction.project(task.best.states)
                yield from moves.cross(shared, states)
                states = shared
            size = int(SIZE * 2 ** rng.uniform(-1, 1))
            region = moves.region(states, size, rivals=int(rng.integers(1, 4)))
            if fruitless < len(states):
                yield from moves.resolve(states, region, BITS)
            else:
                trial = yield from _kicked(moves, states, region, rng)
                if WANDER and rng.random() < 0.5 and score(moves.net, trial) >= value - 1e-9:
                    states, trial = trial, states
                yield from moves.cross(states, trial)
            before, value = value, score(moves.net, states)
            fruitless += len(region) if value <= before + tolerance(before) else 0
            progress = report(task, reduction, states) if value > before else None
            heard = max(heard, value)
            yield progress


def _kicked(
    moves: Neighbourhoods, states: Ints, region: Ints, rng: np.random.Generator
) -> Sliced[Ints]:
    """A copy of ``states`` with the heart of ``region`` scrambled and the region then repaired."""
    trial = states.copy()
    heart = region[: max(2, int(len(region) * KICK * 2 ** rng.uniform(-2, 0)))]
    trial[heart] = rng.integers(moves.net.sizes[heart])
    value, stalls = -math.inf, 0
    while stalls < PATIENCE:
        yield from moves.resolve(trial, region, BITS)
        yield
        before, value = value, score(moves.net, trial)
        stalls += value <= before + tolerance(before)
    return trial
