"""How one worker divides a query's time among its solvers."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

# Just after an improvement, a solver has this many times its planned share on top of that share.
BONUS = 3.0
# The bonus fades over this part of the time that the solver had used by then.
PATIENCE = 0.25
LEAST_PATIENCE_SECONDS = 0.002


@dataclass(slots=True)
class _Account:
    share: float
    clock: float = 0.0  # seconds used, over the share at the time
    seconds: float = 0.0
    improved_at: float = -math.inf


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

    def charge(self, solver: str, seconds: float, improved: bool = False) -> None:
        """Record a slice, and whether it improved the query's answer or bound."""
        account = self._accounts[solver]
        account.seconds += seconds
        if improved:
            account.improved_at = account.seconds
        patience = max(PATIENCE * account.improved_at, LEAST_PATIENCE_SECONDS)
        bonus = BONUS * math.exp((account.improved_at - account.seconds) / patience)
        account.clock += seconds / (account.share * (1 + bonus))

    def retire(self, solver: str) -> None:
        del self._accounts[solver]
