"""The open subproblems of a proof that a query's workers share, and who holds each."""

import math
from collections.abc import Iterable

from anytime_mpe.inference.subproblems import (
    WHOLE,
    Allotment,
    Subproblem,
    SubproblemOutcome,
    SubproblemOutcomes,
)
from anytime_mpe.inference.task import Split

# Taking up another split throws away all the work on this one, and predictions are rough.
WORTH_CHANGING = 3.0
SILENCE = 30  # a worker is slow, cut off or gone if the others have each reported so often since


class Frontier:
    """A subproblem stays in some queue until its outcome is known, so a lost worker loses none."""

    def __init__(self, split: Split, first: int) -> None:
        self.split = split
        self._outcomes = SubproblemOutcomes(split.floor)
        self._queues: dict[int, list[Subproblem]] = {first: [WHOLE]}
        self._heard = {first: 0}
        self._reports = 0

    @property
    def log10_upper_bound(self) -> float:
        """The query's bound, for which no subproblem's may stand."""
        return math.inf if any(self._queues.values()) else self._outcomes.bound

    def yields_to(self, other: Split) -> bool:
        return WORTH_CHANGING * other.work < self.split.work

    def allotment(self, worker: int) -> Allotment:
        return Allotment(self.split.key, tuple(self._queues.get(worker, ())))

    def take(self, worker: int, outcomes: Iterable[SubproblemOutcome]) -> set[int]:
        """Note a worker's report. Returns those who have to be told their allotments."""
        self._reports += 1
        self._heard[worker], told = self._reports, set()
        queue = self._queues.setdefault(worker, [])
        for outcome in outcomes:
            if outcome.split == self.split.key:
                self._outcomes.add(outcome)
                if outcome.subproblem in queue:
                    queue[:] = self._outcomes.open_in(queue)
                else:  # it was given to another worker before this one heard
                    told |= {worker, *self._update_queues()}
        return told if queue else told | self._refill(worker)

    def _update_queues(self) -> list[int]:
        changed = []
        for worker, queue in self._queues.items():
            if (left := self._outcomes.open_in(queue)) != queue:
                queue[:] = left
                changed.append(worker)
        return changed

    def _refill(self, worker: int) -> set[int]:
        """Give it all that a silent worker holds, or some of what another has not begun."""
        queues, long_ago = self._queues, self._reports - SILENCE * len(self._queues)
        for silent, queue in queues.items():
            if queue and self._heard[silent] < long_ago:
                queues[worker], queues[silent] = queue, []
                return {worker, silent}
        donor = max(queues, key=lambda own: len(queues[own]))
        if len(queues[donor]) < 2:
            return set()
        # The last are the largest. Each worker that has none is to get as many as the donor keeps.
        taken = slice(-1, 0, -1 - sum(not queue for queue in queues.values()))
        queues[worker] = queues[donor][taken][::-1]
        del queues[donor][taken]
        return {worker, donor}
