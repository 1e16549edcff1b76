"""Fits a solver's cutoff while a query runs.

Without a profile or a policy in the portfolio, a solver starts with Luby and the meta-reasoner
learns from its tries, on all workers together.

- The optimum is unknown, so the first try to reach each of the six best qualities so far counts as
  a success. All other tries are censored.
- The first fit needs three tries and two different feasible qualities. It is repeated each time the
  work has doubled. The memory used is constant.
- The fit is one log-normal and one exponential component. The cutoff maximises the chance of
  another success in the work that each worker can still do before the deadline.
- The best quality so far can be a trap that only long tries escape. The policy is therefore
  ``hedged``, which bounds the mean operations to any target by twice Luby's. It never becomes
  ``never``.
"""

import math

import numpy as np

from anytime_mpe.inference.task import Tries
from anytime_mpe.kernels.statistics.best_tries import TryRecord, record_tries
from anytime_mpe.model.plan import Restarts
from anytime_mpe.policies.restarts.cutoffs import CUTOFFS, expected_work, log_failure
from anytime_mpe.policies.restarts.histogram import EDGES, Histogram
from anytime_mpe.policies.restarts.mixtures import fit_mixture

_BEST_TRIES = 6
_LEAST_TRIES = 3
_LEAST_SUCCESSES = 2
_REFIT_GROWTH = 2  # a fit costs a third of a slice, so fits must be rare from the start
_EM_STEPS = 15


class OnlineRestarts:
    """Learns one solver's cutoff from the tries that reached the best qualities so far.

    The optimum is unknown, so the first try to reach each of the few best qualities stands for a
    success. A quality that is merely reached again says nothing about reaching a better one. Those
    successes may still mislead, so the policy is ``hedged``: Luby keeps half of the work.

    A policy that came from a portfolio or a profile is left as it is.
    """

    def __init__(self, initial: Restarts) -> None:
        self._policy = initial
        self._record = TryRecord(
            np.zeros(len(EDGES)),
            np.full(_BEST_TRIES, -np.inf),
            np.zeros(_BEST_TRIES, np.int64),
            np.zeros(_BEST_TRIES, np.int64),
        )
        self._tries = 0
        self._work = 0.0
        self._next_fit = 0.0
        self._first_work = 0.0
        self._seconds_spent = 0.0
        self._seconds_left = math.inf

    def observe(self, tries: Tries, seconds_left: float, workers: int) -> Restarts | None:
        """Take in finished tries, from any of the solver's workers. Return a changed policy."""
        if self._policy.source not in ("default", "online"):
            return None
        flips = record_tries(self._record, EDGES, *tries[:3])
        self._tries += len(tries.flips)
        self._work += flips + len(tries.flips) * tries.initialisation_cost
        # The time left rises when a query is given more.
        if seconds_left < self._seconds_left < math.inf:
            self._seconds_spent += self._seconds_left - seconds_left
        self._seconds_left = seconds_left
        self._first_work = self._first_work or self._work
        if self._work < self._next_fit or self._tries < _LEAST_TRIES:
            return None
        if (count := np.count_nonzero(self._record.log10_best > -np.inf)) < _LEAST_SUCCESSES:
            return None
        self._next_fit = self._work * _REFIT_GROWTH
        cutoff = self._best_cutoff(int(count), tries.initialisation_cost, self._work_left(workers))
        policy = Restarts("hedged", cutoff, "online")
        if policy == self._policy:
            return None
        self._policy = policy
        return policy

    def _work_left(self, workers: int) -> float:
        """What each worker can still give to the fitted cutoff, at the pace so far."""
        if self._seconds_spent <= 0:
            return math.inf
        pace = (self._work - self._first_work) / self._seconds_spent / max(workers, 1)
        return pace * self._seconds_left / 2

    def _best_cutoff(self, count: int, initialisation_cost: float, work_left: float) -> int:
        record = self._record
        lengths = Histogram(
            np.bincount(record.length_to_best[:count], minlength=len(EDGES)).astype(np.float64),
            record.lengths - np.bincount(record.length[:count], minlength=len(EDGES)),
        )
        mixture = fit_mixture(lengths, ("log-normal", "exponential"), _EM_STEPS)
        longest = min(lengths.edges[-1], work_left)
        if 0 < work_left < math.inf:
            costs = log_failure(mixture, initialisation_cost, work_left, longest)
        else:
            costs = expected_work(mixture, initialisation_cost, longest)
        return int(CUTOFFS[costs.argmin()])
