"""Thresholds for iterative deepening, and the size of a proof that its probes predict."""

import math

_FIRST_STEP = 0.02
_FIRST_SHARE = 0.05  # of a gap that is too small for that step
_WANTED_GROWTH = 3.0
# Early predictions are far too high, so a proof is given up on only at this many times the work.
HOPELESS = 1e9
_SLOPE_SPAN = 6  # the growth of the work is measured since it was so many times less


class Thresholds:
    """Steps down from the upper bound, sized so that each search takes thrice the last one's work.

    A search against a high threshold never enters a subtree much worse than the optimum, as one
    against a poor answer would. When it finds nothing, it has lowered the bound.
    """

    def __init__(self, gap: float = math.inf) -> None:
        self._step = min(_FIRST_STEP, _FIRST_SHARE * gap)
        self._last_work = 0.0

    def below(self, bound: float) -> float:
        return bound - self._step

    def took(self, work: float) -> None:
        growth = max(work / (self._last_work + 1000), 1.1)
        self._step *= min(3.0, max(0.5, math.log(_WANTED_GROWTH) / math.log(growth)))
        self._last_work = work


class ProbeGrowth:
    """The work to reach a threshold grows about exponentially as the threshold falls."""

    def __init__(self, bound: float, variables: int) -> None:
        self._reached = [(bound, variables + 1.0)]  # by so much work in all

    def note(self, bound: float, work: float) -> None:
        self._reached.append((bound, self._reached[-1][1] + work))

    def work_to(self, threshold: float) -> float:
        """The work of all the probes that it takes to bring the bound down to ``threshold``."""
        reached = self._reached
        bound, work = next((own for own in reached if own[0] <= threshold), reached[-1])
        higher, less = [reached[0], *(own for own in reached if own[1] <= work / _SLOPE_SPAN)][-1]
        if higher <= bound:
            return work if bound <= threshold else math.inf
        growth = math.log(work / less) * (bound - threshold) / (higher - bound)
        return work * math.exp(growth) if growth < 100 else math.inf

    def is_hopeless(self, answer: float) -> bool:
        return self.work_to(answer) > HOPELESS * self._reached[-1][1]
