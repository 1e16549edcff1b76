"""How one worker divides a query's time among its solvers."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

# Just after an improvement, a solver has this many times its planned share on top of that share.
# Bounds fall in many small steps, so they earn less.
ANSWER_BONUS, BOUND_BONUS = 4.0, 1.0
# The bonus fades over this part of the time that the solver had used by then.
PATIENCE = 0.25
LEAST_PATIENCE_SECONDS = 0.002


@dataclass(slots=True)
class _Account:
    share: float
    clock: float = 0.0  # seconds used, over the share at the time
    seconds: float = 0.0
    answered_at: float = -math.inf
    bounded_at: float = -math.inf


class TimeShares:
    """Gives the next slice to the solver that is furthest behind its share.

    Time moves toward the solvers that improve the answer or the bound, but none is starved: a
    proof shows no progress until it is done.
    """

    def __init__(self, lineup: Mapping[str, float]) -> None:
        self._accounts = {solver: _Account(share) for solver, share in lineup.items()}

    def __bool__(self) -> bool:
        return bool(self._accounts)

    def next_solver(self) -> str:
        return min(self._accounts, key=lambda solver: self._accounts[solver].clock)

    def charge(self, solver: str, seconds: float, answered: bool, bounded: bool) -> None:
        """Record a slice, and whether it improved the query's answer, and its bound."""
        account = self._accounts[solver]
        account.seconds += seconds
        if answered:
            account.answered_at = account.seconds
        if bounded:
            account.bounded_at = account.seconds
        bonus = ANSWER_BONUS * _freshness(account.answered_at, account.seconds)
        bonus += BOUND_BONUS * _freshness(account.bounded_at, account.seconds)
        account.clock += seconds / (account.share * (1 + bonus))

    def retire(self, solver: str) -> None:
        del self._accounts[solver]


def _freshness(then: float, now: float) -> float:
    return math.exp((then - now) / max(PATIENCE * then, LEAST_PATIENCE_SECONDS))
