"""MAX-FLIPS from a run-length distribution (Mengshoel, Wilkins and Roth, section 4.1).

Work is counted in flips. The paper counts an initialisation as one operation; here it costs what
the caller says.
"""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from anytime_mpe.jit import Floats, read_only
from anytime_mpe.model.plan import Restarts

# Every cutoff up to 64, then sixteen to each doubling. The last stands for "never restart".
_GRID = read_only(np.append(np.arange(64.0), np.round(2.0 ** (np.arange(96, 705) / 16))))
CUTOFFS = _GRID[1:]

# Restarting has to gain this much to be worth its risk: the distribution is only an estimate.
_LEAST_GAIN = 1.02


class Distribution(Protocol):
    def survival(self, flips: Floats) -> Floats:
        """The chance that a try needs more than each of ``flips``."""


def expected_work(
    distribution: Distribution, initialisation_cost: float, longest: float = np.inf
) -> Floats:
    """The mean work to reach the target with each of `CUTOFFS` up to ``longest`` (Theorem 4).

    The theorem's flips per try are the sum of the survival function below the cutoff. That sum is
    exact up to 64 flips, and a trapezoid rule for equation 14's integral beyond.
    """
    grid = _GRID[: max(2, int(_GRID.searchsorted(longest, "right")))]
    going = distribution.survival(grid)
    steps = grid[1:] - grid[:-1]
    flips = np.cumsum((steps + 1) / 2 * going[:-1] + (steps - 1) / 2 * going[1:])
    return (initialisation_cost + flips) / np.maximum(1 - going[1:], 1e-100)


def success_chance(
    distribution: Distribution,
    initialisation_cost: float,
    budget: float,
    workers: int = 1,
    longest: float = np.inf,
) -> Floats:
    """The chance that some worker succeeds within ``budget`` each, for `CUTOFFS` to ``longest``."""
    return -np.expm1(workers * log_failure(distribution, initialisation_cost, budget, longest))


def log_failure(
    distribution: Distribution, initialisation_cost: float, budget: float, longest: float = np.inf
) -> Floats:
    """The log chance that one worker's whole tries, and the part of a last one, all fail."""
    cutoffs = CUTOFFS[: max(1, int(CUTOFFS.searchsorted(longest, "right")))]
    tries, rest = np.divmod(budget, cutoffs + initialisation_cost)
    last = rest - initialisation_cost
    going = distribution.survival(np.concatenate((cutoffs, np.maximum(last, 0.0))))
    whole, partial = np.log(np.maximum(going, 1e-300)).reshape(2, -1)
    return tries * whole + np.where(last >= 0, partial, 0.0)


def fastest_restarts(
    distributions: Sequence[Distribution], initialisation_cost: float, longest: float = np.inf
) -> Restarts:
    """The policy with the least mean work over ``distributions``, one for each case.

    ``longest`` is as far as the data goes: no cutoff is taken from beyond it.
    """
    work = np.mean([expected_work(case, initialisation_cost) for case in distributions], axis=0)
    best = int(work[: max(1, int(CUTOFFS.searchsorted(longest, "right")))].argmin())
    if work[-1] <= _LEAST_GAIN * work[best]:
        return Restarts("never")
    return Restarts("fixed", int(CUTOFFS[best]))


def likeliest_restarts(
    distribution: Distribution, initialisation_cost: float, budget: float, longest: float = np.inf
) -> Restarts:
    """The policy most likely to succeed when each worker has ``budget`` work left.

    Workers fail independently, so what is best for one is best for any number: more workers
    change the cutoff only by leaving each a smaller share of the work.
    """
    failure = log_failure(distribution, initialisation_cost, budget, min(longest, budget))
    best = int(failure.argmin())
    one_try = distribution.survival(np.array([max(budget - initialisation_cost, 0.0)]))[0]
    if budget <= longest and _LEAST_GAIN * np.log(max(one_try, 1e-300)) <= failure[best]:
        return Restarts("never")
    return Restarts("fixed", int(CUTOFFS[best]))
