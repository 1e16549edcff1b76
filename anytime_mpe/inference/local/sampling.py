"""What the solvers that draw whole assignments share: each is a kind of ant colony."""

from abc import ABC, abstractmethod
from collections.abc import Iterator

import numpy as np

from anytime_mpe.inference.local.landscape import (
    SolverBest,
    build_landscape,
    model_ancestry,
    model_ranges,
    walk_bytes,
)
from anytime_mpe.inference.local.restarting import UNLIMITED
from anytime_mpe.inference.problem import Problem
from anytime_mpe.inference.task import Progress, Task
from anytime_mpe.inference.work import count
from anytime_mpe.kernels.local.ants import BEST, SAMPLES, Colony, ColonyParams, send_ants
from anytime_mpe.kernels.local.landscape import SLICE_WORK
from anytime_mpe.kernels.random import random_state


class SamplingSolver(ABC):
    """A solver that keeps the best of its samples."""

    __slots__ = ()

    @abstractmethod
    def colony_params(self) -> ColonyParams: ...

    def search(self, task: Task) -> Iterator[Progress | None]:
        params, net = self.colony_params(), task.problem.net
        trail_bytes = net.values.nbytes if params.pheromone_weight else 0
        with task.memory.reserve(walk_bytes(net) + trail_bytes):
            best = SolverBest(net)
            for colony in sample(task.problem, params, task.seed, UNLIMITED):
                states = colony and best.improved_by(colony.best, colony.totals[BEST])
                yield None if states is None else Progress(states)


def sample(
    problem: Problem, params: ColonyParams, seed: int, samples: int
) -> Iterator[Colony | None]:
    """Yield the colony after each slice of sampling, and None during set-up."""
    net = problem.net
    ranges = yield from model_ranges(problem.packed)
    ancestry = yield from model_ancestry(problem.packed)
    land = yield from build_landscape(net, ranges)
    trail = np.empty(len(net.values) if params.pheromone_weight else 0)
    for first in range(0, len(trail), SLICE_WORK):
        # Fresh pages are slow to touch, and np.zeros would leave all of that to the first ant.
        trail[first : first + SLICE_WORK] = 0.0
        if first:
            yield None
    states, leader, best = np.zeros((3, len(net.sizes)), np.int64)
    colony = Colony(
        trail=trail,
        states=states,
        leader=leader,
        best=best,
        weights=np.empty(2 * net.sizes.max(initial=0)),
        totals=np.array([0.0, -np.inf, -np.inf, 1.0]),
        counts=np.zeros(3, np.int64),
        rng=random_state(seed),
    )
    samples = samples if len(land.free) else 1
    while colony.counts[SAMPLES] < samples:
        send_ants(net, land, ancestry, params, colony, samples)
        count(2 * SLICE_WORK)
        yield colony
