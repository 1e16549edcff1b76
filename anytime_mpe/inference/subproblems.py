"""One proof as subproblems, which workers split further as they go."""

from collections.abc import Iterable
from typing import NamedTuple

Subproblem = bytes  # only its solver knows what it means, but a shorter one tends to be larger
WHOLE: Subproblem = b""


class SubproblemOutcome(NamedTuple):
    """Every assignment of ``subproblem`` is in one of ``parts``, or scores at most ``bound``."""

    split: int  # its key
    subproblem: Subproblem
    parts: tuple[Subproblem, ...]
    bound: float  # never the query's


class Allotment(NamedTuple):
    """The subproblems that one worker is to solve, in order."""

    split: int
    subproblems: tuple[Subproblem, ...]


class SubproblemOutcomes:
    """Each holds by itself, so they may come in any order, or twice, or from a worker now lost."""

    def __init__(self, floor: float) -> None:
        self.bound = floor  # of all that is not open
        self._parts: dict[Subproblem, tuple[Subproblem, ...]] = {}

    def add(self, *outcomes: SubproblemOutcome) -> int:
        """Returns how many were the first of their subproblems."""
        known = len(self._parts)
        for _, subproblem, parts, bound in outcomes:
            self._parts.setdefault(subproblem, parts)
            self.bound = max(self.bound, bound)
        return len(self._parts) - known

    def open_in(self, subproblems: Iterable[Subproblem]) -> list[Subproblem]:
        """What is left of them, in order."""
        left, stack = [], list(subproblems)[::-1]
        while stack:
            if (parts := self._parts.get(subproblem := stack.pop())) is None:
                left.append(subproblem)
            else:
                stack += parts[::-1]
        return left
