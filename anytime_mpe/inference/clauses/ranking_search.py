"""The search for cores, kept going after each answer until a question's whole list is known."""

import math

import numpy as np

from anytime_mpe.inference.clauses import core_search
from anytime_mpe.inference.clauses.core_search import CoreSearch, Encoded
from anytime_mpe.inference.memory import MemoryBudget
from anytime_mpe.inference.questions import Question, search_floor, tolerance
from anytime_mpe.inference.simplify.determination import determined
from anytime_mpe.inference.task import Sliced
from anytime_mpe.inference.work import count
from anytime_mpe.jit import Ints, read_only
from anytime_mpe.kernels.clauses.formula import FULL
from anytime_mpe.kernels.clauses.listing import Listing, list_models

MOST_AT_ONCE = 32
# The ceiling falls only between slices, so a slice finds no more than this part of the list.
LIST_SHARE = 1 / 8
# Once the ties are blocked, a core says that any further part may be faulty, and has them all.
LARGEST_SHRUNK = 100
NANOSECONDS_PER_WORK = 5


def deciding_variables(clauses: Encoded) -> Sliced[Ints]:
    """Those whose states differ in cost, and all that these don't determine."""
    net = clauses.net
    firsts = net.state_start[:-1]
    has_cost = np.maximum.reduceat(net.unary, firsts) > np.minimum.reduceat(net.unary, firsts)
    return (has_cost | ~(yield from determined(net, has_cost))).nonzero()[0]


class RankingSearch(CoreSearch):
    """``scores`` has those of the list so far, best first. It is proved once this is `finished`."""

    def __init__(
        self, source: Encoded, memory: MemoryBudget, question: Question, deciding: Ints
    ) -> None:
        super().__init__(source, memory, fixed=deciding[:0])
        self.scores: list[float] = []
        self._question = question
        self._limits = core_search.LIMITS._replace(largest_shrunk=LARGEST_SHRUNK)
        room = min(math.ceil(LIST_SHARE * question.top_k), MOST_AT_ONCE)
        states = memory.empty(room * len(source.net.sizes), np.int64)
        self._listing = Listing(source.literal, deciding, states, np.empty(room))

    @property
    def bound(self) -> float:
        """The clauses no longer allow the assignments that were listed."""
        return max([super().bound, *self.scores[:1]])

    def find_more(self, best: float) -> list[Ints]:
        """Search for a slice, and return new assignments, best first. ``best`` is a known score."""
        net, listing, work = self._source.net, self._listing, core_search.SLICE_WORK
        best = max([best, *self.scores[:1]])
        self._lower_ceiling(self._floor(best))
        status, found = list_models(
            net, self._formula, self._limits, listing, best + tolerance(best), work
        )
        count(NANOSECONDS_PER_WORK * self._end_slice(status == FULL))
        if not found:
            return []
        scores, rows = (
            listing.scores[:found].tolist(),
            listing.states.reshape(len(listing.scores), -1),
        )
        lowest = search_floor(self._question, max(best, *scores))
        ranked = sorted(self.scores + scores, reverse=True)[: self._question.top_k]
        self.scores = ranked if ranked[-1] >= lowest else [s for s in ranked if s >= lowest]
        listed = [row for row in range(found) if scores[row] >= max(lowest, ranked[-1])]
        return [read_only(rows[row].copy()) for row in sorted(listed, key=lambda row: -scores[row])]

    def _floor(self, best: float) -> float:
        """What a further assignment must beat."""
        is_full = len(self.scores) == self._question.top_k
        return max(search_floor(self._question, best), self.scores[-1] if is_full else -math.inf)
