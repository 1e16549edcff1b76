"""What a query has shown so far of each solver: its gains, and the fall of its bound."""

import math
from collections import defaultdict, deque
from collections.abc import Iterable

from anytime_mpe.inference.objectives import tolerance
from anytime_mpe.model.result import Improvement

AGE_POWER = 2
OPTIMISM = 1.5  # a bound may fall so many times as fast as it has
LOOK_BACK = 4  # the fall is measured since this part of a solver's time
MOST_GROWTH = 1e3  # of a solver's time, however far the deadline is


class SolverGains:
    """Who improved the answer by how much. Late gains are smaller, so they weigh more."""

    def __init__(self, trace: Iterable[Improvement] = ()) -> None:
        self._by_solver = defaultdict[str | None, float](float)
        self._total, self._score = 0.0, -math.inf
        for step in trace:
            self.note(step.solver, step.log10_prob, step.elapsed)

    def note(self, solver: str | None, score: float, seconds: float) -> None:
        if score > self._score > -math.inf:
            weighted = (score - self._score) * seconds**AGE_POWER
            self._by_solver[solver] += weighted
            self._total += weighted
        self._score = max(score, self._score)

    def part(self, solver: str) -> float:
        return self._by_solver.get(solver, 0.0) / self._total if self._total else 0.0

    def leader(self) -> str | None:
        return max(self._by_solver, key=self._by_solver.__getitem__, default=None)


class BoundFall:
    """One solver's own bounds. They tend to fall alike with each doubling of its time."""

    def __init__(self) -> None:
        self.bound = math.inf
        self._earlier: deque[tuple[float, float]] = deque()

    def note(self, bound: float, seconds: float) -> None:
        earlier = self._earlier
        if bound < self.bound:
            self.bound = bound
            earlier.append((seconds, bound))
        while len(earlier) > 1 and earlier[1][0] <= seconds / LOOK_BACK:
            earlier.popleft()

    def hope(self, answer: float, seconds: float, seconds_left: float) -> float:
        """From 0 to 1: the part of the gap that it is on course to close, squared. 1 if unknown."""
        earlier, gap = self._earlier, self.bound - answer
        if not tolerance(answer) < gap < math.inf:
            return 1.0
        if len(earlier) == 1 and earlier[0][0] >= seconds / LOOK_BACK:
            return 1.0
        fall = (earlier[0][1] - self.bound) / math.log2(LOOK_BACK)
        doublings = math.log2(2 + min(seconds_left / seconds, MOST_GROWTH))
        return min(1.0, OPTIMISM * fall * doublings / gap) ** 2
