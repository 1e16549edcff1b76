"""The meta-reasoner's side of a split proof: the workers behind one relay are one holder."""

import math
from collections.abc import Hashable, Iterable, Mapping

from anytime_mpe.actors.messages import Report
from anytime_mpe.actors.meta.frontier import Frontier
from anytime_mpe.inference.subproblems import WHOLE, Allotment
from anytime_mpe.inference.task import Split

# Taking up another split throws away all the work on this one, and predictions are rough.
WORTH_CHANGING = 3.0


class SharedProof:
    """``relays`` has each worker's relay, if any. A node's allotment goes to one of its workers."""

    def __init__(self, relays: Mapping[int, Hashable]) -> None:
        self._relays = relays
        self._frontier: Frontier | None = None
        self._begun = 0
        self._numbers: dict[Hashable, int] = {}  # of the holders
        self._members: dict[int, list[int]] = {}

    @property
    def split(self) -> Split | None:
        return self._frontier.split if self._frontier else None

    @property
    def log10_upper_bound(self) -> float:
        return self._frontier.log10_upper_bound if self._frontier else math.inf

    def takes_up(self, worker: int, split: Split, work: int = 0) -> bool:
        """It does unless the workers have a proof that is about as short. ``work`` is the query's.

        One that has outrun its prediction is taken to need as much again as it has had.
        """
        if self.split and WORTH_CHANGING * split.work >= max(self.split.work, work - self._begun):
            return False
        self._frontier, self._begun = Frontier(split), work
        self._frontier.keep_open([WHOLE], self._holder(worker))
        return True

    def regroup(self, sharing: Iterable[int], joined: Iterable[int]) -> dict[int, Allotment]:
        """Note who all the workers are. Like `take`, it returns the allotments to send."""
        self._members, told = {}, set(map(self._holder, joined))
        for worker in sharing:
            self._members.setdefault(self._holder(worker), []).append(worker)
        for holder, members in self._members.items():
            if self._frontier and len(members) > 1:  # its relay waits for them to be set up
                told |= self._frontier.take(holder, (), True, len(members))
        return self._allotments(told)

    def take(self, report: Report) -> dict[int, Allotment]:
        if self._frontier is None:
            return {}
        holder = self._holder(report.worker)
        workers = len(self._members.get(holder, ())) or 1
        told = self._frontier.take(holder, report.outcomes, report.is_idle, workers)
        return self._allotments(told)

    def _holder(self, worker: int) -> int:
        return self._numbers.setdefault(self._relays.get(worker) or worker, len(self._numbers))

    def _allotments(self, holders: Iterable[int]) -> dict[int, Allotment]:
        return {
            members[0]: self._frontier.allotment(holder)
            for holder in sorted(holders)
            if self._frontier and (members := self._members.get(holder))
        }
