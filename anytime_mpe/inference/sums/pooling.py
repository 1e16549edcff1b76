"""One estimate of posteriors from all that the solvers have reported."""

from collections.abc import Sequence

import numpy as np

from anytime_mpe.inference.problem import Problem
from anytime_mpe.inference.sums.intervals import (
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
    """Gathers a sampler's runs and all proved bounds. Only those narrow an interval."""

    def __init__(self, problem: Problem, targets: Ints) -> None:
        self._sizes = sizes = problem.net.sizes[targets]
        self._is_drawn = problem.barren(targets[:0])[targets].repeat(sizes)
        self._bounds = np.tile([0.0, 1.0], (len(self._is_drawn), 1))
        self._runs = Runs(len(self._is_drawn))

    @property
    def has_runs(self) -> bool:
        return self._runs.effort > 0

    def add(self, beliefs: Beliefs) -> None:
        if beliefs.bounds is not None:
            self._bounds = intersection(self._bounds, beliefs.bounds)
        if beliefs.run is not None:
            self._runs.add(beliefs)

    def estimate(self, other: Beliefs | None, evidence_bounds: tuple[float, float]) -> Beliefs:
        """From the runs, from the ``other`` solvers' mean, or from both.

        Its doubt is the width of its widest interval.
        """
        (least, most), ends, interval = self._bounds.T, self._bounds.copy(), evidence_bounds
        if self.has_runs:
            sampled, propagated = self._runs.mean(), other.probabilities if other else None
            chances, ends = with_intervals(
                sampled,
                propagated,
                self._sizes.repeat(self._sizes),
                least < most,
                self._is_drawn,
                evidence_bounds,
            )
            total: float | None
            bethe = other.log10_evidence if other else None
            total, interval = evidence_with_interval(sampled, bethe, evidence_bounds)
        else:
            assert other is not None
            chances, total = other.probabilities, other.log10_evidence
        chances = chances.clip(least, most) + 1e-300
        chances /= np.add.reduceat(chances, starts_of(self._sizes)[:-1]).repeat(self._sizes)
        chances = np.minimum(chances, np.nextafter(1, 0)).clip(least, most)  # only a proof gives 1
        ends[:, 0] = np.minimum(ends[:, 0], chances).clip(least, most)
        ends[:, 1] = np.maximum(ends[:, 1], chances).clip(least, most)
        doubt = float(np.diff(ends).max(initial=LEAST_DOUBT))
        return Beliefs(chances, total, doubt, self._bounds, None, ends, interval)
