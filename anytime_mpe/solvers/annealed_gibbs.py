"""The solver ``annealed-gibbs``: estimates with intervals, on a network without zeros."""

import math
from collections.abc import Generator, Iterator
from dataclasses import dataclass

import numpy as np

from anytime_mpe.inference.objectives import Marginals
from anytime_mpe.inference.simplify.lifting import IMPOSSIBLE
from anytime_mpe.inference.sums.intervals import standard_errors
from anytime_mpe.inference.sums.relevance import RelevantPart, relevant
from anytime_mpe.inference.sums.replicas import (
    ReplicaBatch,
    ReplicaMean,
    WeightedReplicas,
    plain_mean,
)
from anytime_mpe.inference.task import Beliefs, Progress, Task
from anytime_mpe.inference.traits import Traits
from anytime_mpe.jit import Floats

FIRST_WORK, LEAST_ANNEALING, LEAST_SPAN = 1_000_000, 12, 4
SPAN_GROWTH, ANNEALING_GROWTH = 1.3, 1.6
MOST_PERSISTENCE = 0.35  # with more, the replicas are stuck
LEAST_EFFECTIVE, ENOUGH_EFFECTIVE = 5.0, 10.0  # replicas: for an estimate, and in one batch
WIDENING = 1.25  # the beam's intervals have other terms beside its standard errors
PATIENCE, STUCK_PROMISE = 100, 0.15  # sweeps of annealing that have given nothing


@dataclass(frozen=True, slots=True)
class AnnealedGibbs:
    """Anneals independent replicas, and then has them sample.

    Where they mix, it goes on and takes their plain mean. Where they are stuck in modes, it anneals
    batch after batch, and weighs each replica by annealed importance sampling.
    """

    traits = Traits(one_copy=True, answers=(Marginals,))

    def search(self, task: Task) -> Iterator[Progress | None]:
        if (part := (yield from relevant(task, with_targets=True))) is None:
            yield IMPOSSIBLE
            return
        net = part.reduction.net
        if not len(net.sizes) or min(net.values.min(initial=0.0), net.unary.min()) == -np.inf:
            return  # single variables can't move past zeros
        sampling = _Sampling(task, part)
        annealing = max(LEAST_ANNEALING, int(FIRST_WORK / sampling.batch.sweep_work))
        while True:
            if (yield from sampling.run(annealing)) < ENOUGH_EFFECTIVE:
                annealing = int(annealing * ANNEALING_GROWTH)


class _Sampling:
    def __init__(self, task: Task, part: RelevantPart) -> None:
        self._task, self._part = task, part
        self.batch = ReplicaBatch(part.reduction.net, task.memory, task.seed)
        self._bounds = part.plain_bounds()[part.positions]
        own = np.full(len(part.problem.net.unary), -1)
        own[part.restriction.positions] = np.arange(len(part.reduction.net.unary))
        self._is_open = own[part.positions] >= 0
        self._positions = own[part.positions][self._is_open]
        sizes = part.problem.net.sizes[part.targets]
        self._errors = WIDENING * standard_errors(sizes.repeat(sizes)[self._is_open])
        self._weighted = WeightedReplicas(len(self._positions))

    def run(self, annealing: int) -> Generator[Progress | None, None, float]:
        """Sample with one batch until it proves stuck. Returns its effective replicas."""
        batch, task = self.batch, self._task
        weights = yield from batch.anneal(annealing)
        yield Progress(self._part.reduction.lift(batch.best_states()))
        sweeps, sums = [0], [np.zeros((len(self._positions), len(weights)))]
        while True:
            span = max(LEAST_SPAN, annealing // 4, int((SPAN_GROWTH - 1) * sweeps[-1]))
            sums.append((yield from batch.sample(span, self._positions)))
            sweeps.append(sweeps[-1] + span)
            if len(sweeps) < 3:
                continue
            while len(sweeps) > 3 and sweeps[1] <= sweeps[-1] / 5:  # the first fifth is left out
                del sweeps[0], sums[0]
            middle = 1 + int(abs(np.array(sweeps[1:-1]) - (sweeps[0] + sweeps[-1]) / 2).argmin())
            early, late = (
                (sums[end] - sums[start]) / (sweeps[end] - sweeps[start])
                for start, end in ((0, middle), (middle, -1))
            )
            if not sweeps[0] and len(sweeps) == 3:
                self._weighted.add(weights, (early + late) / 2, annealing)
            mean, persistence = plain_mean(early, late, sweeps[-1] - sweeps[0])
            persistence = persistence if len(early) else 1.0  # only annealing tells of P(e)
            is_stuck = persistence > MOST_PERSISTENCE
            is_lost = is_stuck and self._weighted.effective < LEAST_EFFECTIVE
            task.promise = STUCK_PROMISE if is_lost and annealing > PATIENCE else 1.0
            mean = self._weighted.mean() if is_stuck else mean
            yield Progress(beliefs=self._beliefs(mean, weights))
            # Where the weights are of no use, the replicas get longer to show that they mix.
            may_mix = is_lost and persistence < 2 * MOST_PERSISTENCE and sweeps[-1] < 2 * annealing
            if is_stuck and not may_mix:
                shares = 10 ** (weights - weights.max())
                return float(shares.sum() ** 2 / (shares**2).sum())

    def _beliefs(self, mean: ReplicaMean, log10_weights: Floats) -> Beliefs:
        chances, ends, is_open = self._bounds[:, 0].copy(), self._bounds.copy(), self._is_open
        chances[is_open], half = mean.probabilities, self._errors * np.sqrt(mean.squares)
        low, high, seen = (
            mean.probabilities - half,
            mean.probabilities + half,
            math.exp(-mean.unseen),
        )
        ends[is_open] = np.stack((low * seen, 1 - (1 - high) * seen), axis=1).clip(0.0, 1.0)
        total, effective = self._weighted.log10_total, self._weighted.effective
        error = 1.3 / math.sqrt(effective)  # three standard errors, in log10
        # A few weights show too little of the sum. Were they log-normal, it would lie so high.
        most = log10_weights.mean() + math.log(10) * log10_weights.var()
        highest = total + error if effective >= LEAST_EFFECTIVE else max(total, most) + error
        doubt = float(np.diff(ends).max(initial=1e-300))
        return Beliefs(chances, total, doubt, self._bounds, None, ends, (total - error, highest))
