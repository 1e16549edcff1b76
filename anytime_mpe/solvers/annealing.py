"""Simulated annealing.

``annealing`` takes its first temperatures from what the best moves at a peak would lose. Each stage
cools twice, between slightly different temperatures, and keeps the better pair. It then probes with
fast melts and with reheats of the best answer, and the next stage is 1.6 times as long. Pairwise
tables are copied into one matrix for each variable, which takes twice their memory.

A network of two-state variables and pairwise tables without zeros has a quicker way, which first
removes variables with up to three neighbours exactly. It then cools 16 replicas at once, reheats
the better ones, and crosses them. It takes no probes, and fits its last rounds to the deadline.
"""

import math
from collections.abc import Generator, Iterator
from dataclasses import dataclass

import numpy as np

from anytime_mpe.inference.local.grafting import GraftingWalk
from anytime_mpe.inference.local.landscape import (
    build_landscape,
    pause_if_large,
    table_ranges,
    walk_bytes,
)
from anytime_mpe.inference.simplify.pipeline import conditioned_once, for_local_search
from anytime_mpe.inference.simplify.reduction import Reduction
from anytime_mpe.inference.spins.replica_rounds import anneal_replicas, suits_replicas
from anytime_mpe.inference.task import Progress, Sliced, Task
from anytime_mpe.inference.work import count
from anytime_mpe.jit import Floats
from anytime_mpe.kernels.local.annealing import WORK, Couplings, Round, anneal, fill_couplings
from anytime_mpe.kernels.local.landscape import SLICE_WORK, Landscape
from anytime_mpe.kernels.local.walk import log_gains
from anytime_mpe.kernels.network import Network, score, starts_of
from anytime_mpe.kernels.random import random_state
from anytime_mpe.model.validation import check_count, check_number

QUENCH = Round(from_best=False, sweeps=0, temperature=0.0, cooling=1.0)
MOST_SWEEPS = 1e12
REFRESH_WORK = 500 * SLICE_WORK
ROUND_WORK = 30_000  # what Python spends on a round
# The first limits of cooling, as the share of a peak's best moves that each would accept.
HOT_SHARE, COLD_SHARE = 0.17, 0.004
MUTATION = 0.35  # the spread of the log of a trial temperature


@dataclass(frozen=True, slots=True)
class Annealing:
    """Simulated annealing (Kirkpatrick, Gelatt and Vecchi, 1983) on the simplified network.

    Each stage cools twice, the second time between slightly different temperatures, and keeps the
    pair that did better. Short probes follow: melts, and reheats of the best answer.

    Parameters
    ----------
    first_sweeps
        The length of the first stage's rounds, in passes over the variables.
    growth
        How much longer each stage is than the last.
    probing
        The work on probes, as a multiple of that on cooling.
    reheat_share
        The share of the probes that start from the best answer, whoever found it.
    """

    first_sweeps: int = 16
    growth: float = 1.6
    probing: float = 2.0
    reheat_share: float = 0.1

    def __post_init__(self) -> None:
        check_count("first_sweeps", self.first_sweeps)
        check_number("growth", self.growth, 1.0, 100.0)
        check_number("probing", self.probing, 0.0, 100.0)
        check_number("reheat_share", self.reheat_share, 0.0, 1.0)

    def search(self, task: Task) -> Iterator[Progress | None]:
        if suits_replicas(task.problem.net):
            if reduction := (yield from conditioned_once(task)):
                # A stage has one round, where a single walk's has two.
                yield from anneal_replicas(task, reduction, 2 * self.first_sweeps, self.growth**2)
            return
        reduction = yield from for_local_search(task)
        if reduction is None:
            return
        net = reduction.net
        with task.memory.reserve(walk_bytes(net) + 2 * net.values.nbytes):
            land = yield from build_landscape(net, (yield from table_ranges(net)))
            run = _AnnealingRun(task, reduction, land, (yield from _couplings(net, land.floor)))
            losses = yield from run.first_peak()
            if len(land.free):
                yield from self._rounds(run, losses, np.random.default_rng(task.seed % 2**63))

    def _rounds(
        self, run: "_AnnealingRun", losses: Floats, rng: np.random.Generator
    ) -> Iterator[Progress | None]:
        hot, cold = _temperature(losses, HOT_SHARE), _temperature(losses, COLD_SHARE)
        frozen, molten = cold / 4, 3 * losses[-1]
        sweeps = min(float(self.first_sweeps), MOST_SWEEPS)
        while True:
            started = run.work
            reached = yield from run.anneal(_cooling(hot, cold, sweeps))
            trial = np.sort(np.clip(rng.lognormal(np.log([cold, hot]), MUTATION), frozen, molten))
            if (yield from run.anneal(_cooling(trial[1], trial[0], sweeps))) > reached:
                cold, hot = trial
            until = run.work + self.probing * (run.work - started)
            while run.work < until:
                from_best = rng.random() < self.reheat_share
                low, high = (frozen, 2 * hot) if from_best else (hot, molten)
                start, length = low * (high / low) ** rng.random(), sweeps ** rng.random()
                # Slow cooling always picks the widest basin. A fast melt can land in a deeper one.
                length = length if from_best else 1 + length / 4
                yield from run.anneal(_cooling(start, min(cold, start / 3), length, from_best))
            sweeps = min(sweeps * self.growth, MOST_SWEEPS)


class _AnnealingRun:
    """Runs rounds on one walk."""

    def __init__(
        self, task: Task, reduction: Reduction, land: Landscape, couplings: Couplings
    ) -> None:
        self._net, self._land = reduction.net, land
        self._walker = GraftingWalk(task, reduction, land)
        self._gains = log_gains(self._net, land)
        self._arguments = (self._net, land, couplings, self._walker.walk, self._gains.scores)
        self._rng = random_state(task.seed)
        self._refresh_at = 0
        self.work = 0

    def first_peak(self) -> Generator[Progress | None, None, Floats]:
        """Climb, and return the sorted losses of the variables' best moves: the model's scale."""
        yield from self.anneal(QUENCH)
        yield from self._walker.rebuild(self._gains)
        land = self._land
        losses = -self._gains.gain[land.free]
        losses = losses[(losses > 10 * land.slack) & (losses < -land.floor / 2)]
        return np.sort(losses) if len(losses) else np.ones(1)

    def anneal(self, plan: Round) -> Generator[Progress | None, None, float]:
        """Returns the log10 probability at which the round ends."""
        walker, counts, over = self._walker, np.zeros(4, np.int64), False
        while not over:
            if self.work >= self._refresh_at:
                yield from walker.rebuild(self._gains)
                self._refresh_at = self.work + REFRESH_WORK + 100 * len(self._net.link_table)
            walker.adopt_shared_best()
            counts[WORK] = ROUND_WORK
            over = anneal(*self._arguments, plan, counts, self._rng)
            self.work += int(counts[WORK])
            count(1.5 * counts[WORK])
            yield (yield from walker.after_slice(at_peak=over))
        self.work += 3 * len(self._net.link_table)
        return score(self._net, walker.walk.states)


def _cooling(hot: float, cold: float, sweeps: float, from_best: bool = False) -> Round:
    return Round(from_best, round(sweeps), hot, (cold / hot) ** (1 / sweeps))


def _temperature(losses: Floats, share: float) -> float:
    """The temperature at which this share of the moves with these sorted losses would be taken."""
    losses = losses[:: 1 + len(losses) // 256]
    ladder = np.geomspace(losses[0], losses[-1] * 1.01, 48) / -math.log(share)
    taken = np.exp(-losses / ladder[:, None]).mean(axis=1)
    return float(np.interp(share, taken, ladder))


def _couplings(net: Network, floor: float) -> Sliced[Couplings]:
    entries = np.diff(net.table_start) * (np.diff(net.slot_start) == 2)
    matrix_start = starts_of(entries[net.link_table])[net.link_start]
    span_score, span_length, wide_link = np.empty((3, len(net.link_table)), np.int64)
    span_start, wide_start = np.zeros((2, len(net.sizes) + 1), np.int64)
    couplings = Couplings(
        matrix_start,
        np.diff(matrix_start) // net.sizes,
        np.empty(matrix_start[-1]),
        span_start,
        span_score,
        span_length,
        wide_start,
        wide_link,
    )
    yield from pause_if_large(net)
    variable = 0
    while (variable := fill_couplings(net, floor, couplings, variable)) < len(net.sizes):
        yield
    return couplings
