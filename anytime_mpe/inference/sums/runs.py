"""Independent runs of a sampler as one estimate, and what they show of its error."""

import math
from typing import NamedTuple

import numpy as np

from anytime_mpe.inference.task import Beliefs
from anytime_mpe.jit import Floats

LEAST_FREEDOM = 0.25  # one run that outweighs the others says little of their spread


class Sampled(NamedTuple):
    """The mean of some runs. Each variance is that of the mean.

    Parameters
    ----------
    spread
        By state, the variance that the differences between the runs show.
    spread_of_evidence
        The same for P(e), over its square.
    variance
        That of P(e) again, as the runs have each estimated it. It is smaller the more runs count.
    drawing
        One over the effective draws of the variables below all findings.
    """

    probabilities: Floats
    log10_evidence: float
    effort: float
    spread: Floats
    spread_of_evidence: float
    variance: float
    drawing: float


class Runs:
    """A run's weight is its estimate of P(e), times the square of its effort.

    So a run that has missed the main mode counts for little. Only sums are kept.
    """

    def __init__(self, states: int) -> None:
        self.effort = 0.0
        self._unit = -math.inf  # in log10, of the estimates of P(e)
        self._shares = self._squared_shares = 0.0
        # By weight: 1, the share, and the probabilities.
        self._first = np.zeros(2 + states)
        # By its square: 1, the variance, one over the draws, the probabilities, their squares.
        self._second = np.zeros(3 + 2 * states)

    def add(self, beliefs: Beliefs) -> None:
        run, total, chances = beliefs.run, beliefs.log10_evidence, beliefs.probabilities
        assert run is not None
        assert total is not None
        if total > self._unit:
            factor, self._unit = 10 ** (self._unit - total), total
            self._first *= factor
            self._second *= factor**2
        share = run.effort**2
        weight = share * 10 ** (total - self._unit)
        self._first += weight * np.append([1, share], chances)
        self._second += weight**2 * np.concatenate(
            ([1, run.variance, 1 / run.draws], chances, chances**2)
        )
        self._shares += share
        self._squared_shares += share**2
        self.effort += run.effort

    def mean(self) -> Sampled:
        total = self._first[0]
        first, second = self._first / total, self._second / total**2
        chances, (concentration, variance, drawing) = first[2:], second[:3].tolist()
        sums, squares = np.split(second[3:], 2)
        spread = np.maximum(squares - 2 * chances * sums + concentration * chances**2, 0.0)
        shares = self._shares
        apart = concentration - 2 * first[1] / shares + self._squared_shares / shares**2
        return Sampled(
            chances,
            self._unit + math.log10(total / shares),
            self.effort,
            spread / max(1 - concentration, LEAST_FREEDOM),
            max(float(apart), 0.0),
            concentration * variance,
            drawing,
        )
