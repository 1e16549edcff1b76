"""The open subproblems of a proof that a query's workers share, and who holds each."""

import math
from collections.abc import Iterable
from heapq import heappop, heappush
from itertools import islice

from anytime_mpe.inference.subproblems import (
    Allotment,
    Subproblem,
    SubproblemOutcome,
    SubproblemOutcomes,
)
from anytime_mpe.inference.task import Split

SILENCE = 30  # a holder is slow, cut off or gone if all workers have each reported so often since
MOST_RANKS = 8  # for each holder, before those that are out of date are cleared
NOBODY = -1  # holds what has not been dealt

_Rank = tuple[int, int, int]


class Frontier:
    """A subproblem stays in some queue until its outcome is known, so a lost worker loses none.

    A *holder* is a worker, or a node that deals its own queue among its workers. It is short of
    work with fewer subproblems than workers, and can spare those beyond that number.
    """

    def __init__(self, split: Split) -> None:
        self.split = split
        self._outcomes = SubproblemOutcomes(split.floor)
        self._holders: dict[Subproblem, int] = {}
        self._queues: dict[int, list[Subproblem]] = {NOBODY: []}
        self._workers = {NOBODY: 0}
        self._short: dict[int, None] = {}  # in the order in which they ran short
        self._donors: list[_Rank] = []  # a heap, some of which is out of date
        self._heard: dict[int, int] = {}  # those who hold any, in the order of their last reports
        self._reports = 0

    @property
    def log10_upper_bound(self) -> float:
        """The query's bound, for which no subproblem's may stand."""
        return math.inf if self._holders else self._outcomes.bound

    @property
    def is_short(self) -> bool:
        """Whether half of the holders are."""
        return 2 * len(self._short) >= len(self._queues) - 1 or not self._holders

    def allotment(self, holder: int) -> Allotment:
        return Allotment(self.split.key, tuple(self._queues.get(holder, ())))

    def keep_open(self, subproblems: Iterable[Subproblem], holder: int = NOBODY) -> set[int]:
        """From now on it has only these, of which ``holder`` gets those that are new.

        Like `take`, it returns those who have to be told their allotments.
        """
        wanted, changed = dict.fromkeys(self._outcomes.open_in(subproblems)), {holder}
        for dropped in [own for own in self._holders if own not in wanted]:
            changed.add(loser := self._holders.pop(dropped))
            self._queues[loser].remove(dropped)
        self._admit(holder)
        self._give(holder, [own for own in wanted if own not in self._holders])
        return self._settle(changed, changed)

    def take(
        self, holder: int, outcomes: Iterable[SubproblemOutcome], is_idle: bool, workers: int = 1
    ) -> set[int]:
        """Note a worker's report. One that is still setting up is dealt nothing."""
        ours = [outcome for outcome in outcomes if outcome.split == self.split.key]
        is_new = self._workers.get(holder) != workers
        if is_new and not (ours or is_idle):
            return set()
        self._admit(holder)
        self._workers[holder] = workers
        self._reports += 1
        if self._heard.pop(holder, None) is not None:
            self._heard[holder] = self._reports
        if not ours:
            has_changed = is_new or not self._queues[holder]
            return self._settle({holder} if has_changed else set(), set())
        owners = {self._holders.get(outcome.subproblem, holder) for outcome in ours}
        is_repeated = self._outcomes.add(*ours) < len(ours)
        for owner in owners:
            self._replace_by_parts(owner)
        # Some were dealt to another before this one heard.
        told = owners | {holder} if is_repeated or owners - {holder} else set()
        return self._settle(owners | {holder}, told)

    def _admit(self, holder: int) -> None:
        self._queues.setdefault(holder, [])
        self._workers.setdefault(holder, 1)

    def _give(self, holder: int, subproblems: list[Subproblem]) -> None:
        self._queues[holder] += subproblems
        self._holders |= dict.fromkeys(subproblems, holder)

    def _replace_by_parts(self, holder: int) -> None:
        before = self._queues[holder]
        after = self._queues[holder] = self._outcomes.open_in(before)
        for closed in set(before).difference(after):
            del self._holders[closed]
        self._holders |= dict.fromkeys(after, holder)

    def _settle(self, changed: set[int], told: set[int]) -> set[int]:
        """Give those who are short all that a silent holder has, or some of what others spare."""
        for holder in sorted(changed):
            self._note_queue(holder)
        silent, heard = next(iter(self._heard.items()), (NOBODY, math.inf))
        if self._short and heard < self._reports - SILENCE * sum(self._workers.values()):
            told = told | {silent}
            self._give(NOBODY, self._queues[silent])
            self._queues[silent] = []
            del self._heard[silent]
            self._short.pop(silent, None)  # until it is heard again
            self._note_queue(NOBODY)
        while self._short and self._donors:
            if (rank := heappop(self._donors)) == self._rank(donor := rank[2]):
                told = told | self._deal(donor)
        return told - {NOBODY}

    def _note_queue(self, holder: int) -> None:
        queue = self._queues[holder]
        queue[1:] = sorted(queue[1:], key=len, reverse=True)  # so the largest are the last
        if len(queue) < self._workers[holder]:
            self._short[holder] = None
        else:
            self._short.pop(holder, None)
        if queue and holder != NOBODY:
            self._heard.setdefault(holder, self._reports)
        else:
            self._heard.pop(holder, None)
        if len(self._donors) > MOST_RANKS * len(self._queues):
            self._donors = sorted(filter(None, map(self._rank, self._queues)))
        elif rank := self._rank(holder):
            heappush(self._donors, rank)

    def _rank(self, holder: int) -> _Rank | None:
        """Lower for a larger subproblem to spare, and then for more of them. None without any."""
        queue = self._queues[holder]
        spare = len(queue) - self._workers[holder]
        return (len(queue[-1]), -spare, holder) if spare > 0 else None

    def _deal(self, donor: int) -> set[int]:
        """Deal what it can spare, largest first, round those who are short and itself."""
        queue, kept = self._queues[donor], self._workers[donor]
        spare, queue[kept:] = queue[kept:][::-1], []
        hands = [*islice(self._short, len(spare)), donor]
        for place, holder in enumerate(hands):
            self._give(holder, spare[place :: len(hands)][::-1])
            self._note_queue(holder)
        return set(hands)
