"""What the restarting solvers share: each is one loop with other parameters."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from anytime_mpe.inference.local.landscape import (
    Ranges,
    SolverBest,
    build_landscape,
    model_ancestry,
    model_ranges,
    pause_if_large,
    unary_maxima,
    walk_bytes,
)
from anytime_mpe.inference.problem import Problem
from anytime_mpe.inference.task import Progress, Sliced, Task, Tries
from anytime_mpe.inference.traits import Traits
from anytime_mpe.inference.work import count
from anytime_mpe.jit import Floats, Ints, read_only
from anytime_mpe.kernels.local import restart_loop
from anytime_mpe.kernels.local.landscape import Ancestry, Landscape
from anytime_mpe.kernels.local.restart_loop import Loop, LoopParams, run_tries
from anytime_mpe.kernels.local.viterbi import new_forest
from anytime_mpe.kernels.local.walk import BEST, Gains, log_gains, new_gains, new_walk
from anytime_mpe.kernels.random import random_state
from anytime_mpe.model.plan import Restarts

# In the order of the loop's own numbering.
INITIALISERS = ("un", "fs", "fdp", "bdp")
SGS_STEPS = ("greedy", "weighted", "greedy-additive", "weighted-additive", "noisy")
STEPS = (*SGS_STEPS, "gibbs")

UNLIMITED = 2**62
TARGET_TOLERANCE = 1e-6
"""A target is often a printed figure, which may have been rounded up."""
LEAST_LUBY_UNIT = 16
LOG_LENGTH = 1024
FIRST_BATCH = 3  # tries; each batch may be twice the last, so that a policy can be fitted early


@dataclass(frozen=True, slots=True)
class RestartParams:
    """How a restarting solver spends a try, and when it stops. See `LoopParams`."""

    starts: Mapping[str, float]
    steps: Mapping[str, float]
    window: int = 1
    tenure: int = 0
    stop_at_peak: bool = False
    max_flips: int | None = None
    max_tries: int | None = None
    target: float | None = None


class RestartingSolver(ABC):
    """A solver that follows ``task.restarts`` and reports its tries."""

    __slots__ = ()
    traits = Traits(restarts=True)

    @abstractmethod
    def restart_params(self) -> RestartParams: ...

    def search(self, task: Task) -> Iterator[Progress | None]:
        params, net = self.restart_params(), task.problem.net
        own_policy = None if params.max_flips is None else Restarts("fixed", params.max_flips)
        with task.memory.reserve(walk_bytes(net)):
            runner = yield from start_runner(task.problem, params, task.seed)
            best, batch = SolverBest(net), FIRST_BATCH
            while not runner.finished:
                tries = runner.advance(own_policy or task.restarts, batch)
                batch = min(2 * batch, LOG_LENGTH)
                states = best.improved_by(runner.walk.best, runner.walk.totals[BEST])
                yield Progress(states, tries=tries) if tries or states is not None else None


class RestartLoop:
    """The restart loop on one problem, with its buffers."""

    def __init__(
        self,
        problem: Problem,
        land: Landscape,
        ancestry: Ancestry,
        sums: Gains | None,
        params: RestartParams,
        seed: int,
    ) -> None:
        net = problem.net
        logs = log_gains(net, land)
        forest = new_forest(net, any(params.starts.get(name) for name in ("fdp", "bdp")))
        self.land = land
        self.walk = new_walk(net, land)
        self._arguments = (net, land, ancestry, self.walk, logs, sums or logs, forest)
        self._loop = Loop(
            np.zeros(restart_loop.COUNTS, np.int64),
            random_state(seed),
            np.empty(net.sizes.max(initial=0)),
            np.zeros(len(net.sizes), np.int64),
            np.zeros(LOG_LENGTH, np.int64),
            np.zeros(LOG_LENGTH, np.int64),
            np.zeros(LOG_LENGTH),
            np.zeros(LOG_LENGTH, np.int64),
        )
        target = math.inf if params.target is None else params.target - TARGET_TOLERANCE
        self._params = LoopParams(
            starts=_cumulative(params.starts, INITIALISERS),
            steps=_cumulative(params.steps, STEPS),
            layers=1 if sums is None else 2,
            window=int(params.window),
            tenure=int(min(params.tenure, (len(land.free) + 2) // 3)),
            stop_at_peak=params.stop_at_peak,
            luby=False,
            cutoff=UNLIMITED,
            hedge=0,
            target=float(max(target, land.feasible_above)),
            max_tries=int(params.max_tries or UNLIMITED) if len(land.free) else 1,
            max_operations=UNLIMITED,
            runs=1,
        )

    def limit(self, runs: int, max_operations: int) -> None:
        """Make several independent runs, each of at most so many operations."""
        self._params = self._params._replace(runs=int(runs), max_operations=int(max_operations))

    @property
    def finished(self) -> bool:
        return self._loop.counts[restart_loop.RUNS] >= self._params.runs

    @property
    def flips(self) -> int:
        """All flips so far."""
        return int(self._loop.counts[restart_loop.CLOCK])

    @property
    def outcomes(self) -> Ints:
        """How each try that `advance` last returned has ended."""
        return self._loop.outcome[: self._loop.counts[restart_loop.LOGGED]].copy()

    @property
    def initialisation_cost(self) -> float:
        """The mean work of an initialisation over that of a flip, as counted so far."""
        counts = self._loop.counts
        if not self.flips:
            return float(max(len(self.land.free), 1))
        start = counts[restart_loop.START_WORK] / counts[restart_loop.STARTS]
        return float(start * self.flips / counts[restart_loop.STEP_WORK])

    @property
    def _work(self) -> int:
        counts = self._loop.counts
        return int(counts[restart_loop.START_WORK] + counts[restart_loop.STEP_WORK])

    def advance(self, restarts: Restarts, most_tries: int = LOG_LENGTH) -> Tries | None:
        """Work for a slice, and return the tries that ended in it."""
        cutoff = UNLIMITED if restarts.kind == "never" else min(int(restarts.flips), UNLIMITED)
        cutoff, hedge = (0, cutoff) if restarts.kind == "hedged" else (cutoff, 0)
        luby = restarts.kind in ("luby", "hedged")
        if luby and not cutoff:
            cutoff = max(len(self.land.free), LEAST_LUBY_UNIT)
        loop = self._loop
        params = self._params._replace(luby=luby, cutoff=cutoff, hedge=hedge)
        before = self._work
        run_tries(*self._arguments, params, loop._replace(flips=loop.flips[:most_tries]))
        count(2.2 * (self._work - before))
        ended = loop.counts[restart_loop.LOGGED]
        if not ended:
            return None
        best = loop.best[:ended]
        return Tries(
            loop.flips[:ended].copy(),
            loop.flips_to_best[:ended].copy(),
            np.where(best > self.land.feasible_above, best, -np.inf),
            self.initialisation_cost,
        )


def start_runner(problem: Problem, params: RestartParams, seed: int) -> Sliced[RestartLoop]:
    ranges = yield from model_ranges(problem.packed)
    ancestry = yield from model_ancestry(problem.packed)
    land = yield from build_landscape(problem.net, ranges)
    sums = None
    if any(weight and step.endswith("additive") for step, weight in params.steps.items()):
        sums = _additive_gains(problem, land, ranges)
        yield from pause_if_large(problem.net)
    runner = RestartLoop(problem, land, ancestry, sums, params, seed)
    yield from pause_if_large(problem.net)
    return runner


def _additive_gains(problem: Problem, land: Landscape, ranges: Ranges) -> Gains:
    """Gains in the sum of the selected probabilities, which a zero does not wipe out."""
    net, packed = problem.net, problem.packed
    # A Markov network's tables have no scale of their own, so each is given a maximum of 1.
    shift = ranges.highest.clip(-300.0, 300.0) * (packed.children is None)
    unary = 10.0 ** (net.unary - unary_maxima(net).repeat(net.sizes))
    if not len(packed.probabilities):  # a reduced network has only logarithms
        scaled = 10.0 ** (net.values - shift.repeat(np.diff(net.table_start)))
        return new_gains(land, read_only(scaled), np.ones(len(shift)), 0.0, unary)
    return new_gains(land, packed.probabilities, 10.0**-shift, 0.0, unary)


def _cumulative(weights: Mapping[str, float], members: tuple[str, ...]) -> Floats:
    totals = np.cumsum([weights.get(member, 0.0) for member in members], dtype=np.float64)
    return totals / totals[-1]
