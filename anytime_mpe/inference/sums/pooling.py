"""One estimate of posteriors from all that the solvers have reported."""

from collections.abc import Sequence
from operator import attrgetter

import numpy as np

from anytime_mpe.inference.problem import Problem
from anytime_mpe.inference.sums.intervals import (
    combined,
    evidence_with_interval,
    intersection,
    with_intervals,
)
from anytime_mpe.inference.sums.runs import Runs
from anytime_mpe.inference.task import Beliefs
from anytime_mpe.jit import Ints
from anytime_mpe.kernels.network import starts_of

COMPARABLE = 4.0
LEAST_DOUBT = 1e-300  # it is 0 only if P(e) is exact too


def pooled(estimates: Sequence[Beliefs]) -> tuple[int, Beliefs]:
    """Which estimate is least in doubt, and the mean of those that are comparable with it."""
    doubts = np.array([own.doubt for own in estimates])
    chief = int(doubts.argmin())
    if not doubts[chief] or len(estimates) == 1:
        return chief, estimates[chief]
    weights = np.where(doubts < COMPARABLE * doubts[chief], doubts**-2, 0.0)
    probabilities = np.average([own.probabilities for own in estimates], axis=0, weights=weights)
    total = estimates[chief].log10_evidence
    return chief, Beliefs(probabilities, total, float(weights.sum() ** -0.5))


class PosteriorPool:
    """Gathers the beam's runs, the replicas' estimates and all proved bounds.

    Only those narrow an interval. Each of the two samplers also shows what the other has missed.
    """

    def __init__(self, problem: Problem, targets: Ints) -> None:
        self._sizes = sizes = problem.net.sizes[targets]
        self._starts = starts_of(sizes)[:-1]
        self._is_drawn = problem.barren(targets[:0])[targets].repeat(sizes)
        self._bounds = np.tile([0.0, 1.0], (len(self._is_drawn), 1))
        self._runs = Runs(len(self._is_drawn))
        self._replicas: dict[int, Beliefs] = {}  # the latest of each worker

    @property
    def has_runs(self) -> bool:
        return self._runs.effort > 0

    @property
    def has_samples(self) -> bool:
        return self.has_runs or bool(self._replicas)

    def add(self, beliefs: Beliefs, worker: int = 0) -> None:
        if beliefs.bounds is not None:
            self._bounds = intersection(self._bounds, beliefs.bounds)
        if beliefs.run is not None:
            self._runs.add(beliefs)
        elif beliefs.ends is not None:
            self._replicas[worker] = beliefs

    def estimate(self, other: Beliefs | None, evidence_bounds: tuple[float, float]) -> Beliefs:
        """From the samplers, from the ``other`` solvers' mean, or from both.

        Its doubt is the width of its widest interval.
        """
        least, most = self._bounds.T
        replicas = min(self._replicas.values(), key=attrgetter("doubt"), default=None)
        if self.has_runs:
            found = self._from_runs(other, evidence_bounds, replicas)
        else:
            first = other or replicas
            assert first is not None
            found = first._replace(ends=self._bounds, log10_evidence_interval=evidence_bounds)
        if replicas:
            found = self._with_replicas(found, replicas)
        assert found.ends is not None
        chances = found.probabilities.clip(least, most) + 1e-300
        chances /= np.add.reduceat(chances, self._starts).repeat(self._sizes)
        chances = np.minimum(chances, np.nextafter(1, 0)).clip(least, most)  # only a proof gives 1
        low, high = found.ends.T
        ends = np.stack((np.minimum(low, chances), np.maximum(high, chances)), axis=1)
        ends = ends.clip(least[:, None], most[:, None])
        doubt = float(np.diff(ends).max(initial=LEAST_DOUBT))
        return found._replace(probabilities=chances, doubt=doubt, bounds=self._bounds, ends=ends)

    def _from_runs(
        self, other: Beliefs | None, evidence_bounds: tuple[float, float], replicas: Beliefs | None
    ) -> Beliefs:
        (least, most), (lower, upper) = self._bounds.T, evidence_bounds
        if replicas:
            lower = min(max(lower, replicas.log10_evidence_interval[0]), upper)
        sampled, propagated = self._runs.mean(), other.probabilities if other else None
        sizes = self._sizes.repeat(self._sizes)
        chances, ends = with_intervals(
            sampled, propagated, sizes, least < most, self._is_drawn, (lower, upper)
        )
        bethe = other.log10_evidence if other else None
        total, interval = evidence_with_interval(sampled, bethe, (lower, upper))
        return Beliefs(chances, total, 1.0, ends=ends, log10_evidence_interval=interval)

    def _with_replicas(self, found: Beliefs, replicas: Beliefs) -> Beliefs:
        """If the replicas find too little of P(e), their intervals allow for the rest."""
        assert found.ends is not None
        assert replicas.ends is not None
        missed = replicas.log10_evidence_interval[1] - found.log10_evidence_interval[0]
        seen = 10 ** min(missed, 0.0)
        ends = np.stack((found.ends, replicas.ends * seen + [0.0, 1 - seen]))
        ends = ends.clip(self._bounds[:, :1], self._bounds[:, 1:])
        chances = np.stack((found.probabilities, replicas.probabilities))
        chances, ends = combined(chances, ends, self._sizes)
        return found._replace(probabilities=chances, ends=ends)
