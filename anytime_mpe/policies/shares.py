"""How one worker divides a query's time among its solvers."""

from collections.abc import Mapping


class TimeShares:
    """Gives the next slice to the solver that is furthest behind its share."""

    def __init__(self, lineup: Mapping[str, float]) -> None:
        self._shares = dict(lineup)
        self._clocks = dict.fromkeys(lineup, 0.0)

    def __bool__(self) -> bool:
        return bool(self._clocks)

    def next_solver(self) -> str:
        return min(self._clocks, key=self._clocks.__getitem__)

    def charge(self, solver: str, seconds: float, improved: bool = False) -> None:
        """Record a slice, and whether it improved the query's answer or bound."""
        self._clocks[solver] += seconds / self._shares[solver]

    def retire(self, solver: str) -> None:
        del self._clocks[solver]
