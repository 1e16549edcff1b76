"""The two searches behind a list of answers: for the best, and then for all close to it."""

import math

import numpy as np

from anytime_mpe.inference.clauses import core_search
from anytime_mpe.inference.clauses.core_search import CoreSearch, Encoded
from anytime_mpe.inference.memory import MemoryBudget
from anytime_mpe.inference.objectives import search_floor, tolerance
from anytime_mpe.inference.simplify.determination import determined
from anytime_mpe.inference.task import Sliced
from anytime_mpe.inference.work import count
from anytime_mpe.jit import Ints, read_only
from anytime_mpe.kernels.clauses.cores import BUILDING
from anytime_mpe.kernels.clauses.formula import FULL, NO_CEILING
from anytime_mpe.kernels.clauses.listing import Listing, list_models
from anytime_mpe.kernels.network import score

MOST_AT_ONCE = 32
# The ceiling falls only between slices, so a slice finds no more than this part of the list.
LIST_SHARE = 1 / 8
# A search is quick only under a low ceiling, so the list grows in rounds, by distances in log10.
FIRST_DISTANCE, GROWTH = 0.25, 1.5
NANOSECONDS_PER_WORK = 5


def deciding_variables(clauses: Encoded) -> Sliced[Ints]:
    """Those whose states differ in cost, and all that these don't determine."""
    net = clauses.net
    firsts = net.state_start[:-1]
    has_cost = np.maximum.reduceat(net.unary, firsts) > np.minimum.reduceat(net.unary, firsts)
    return (has_cost | ~(yield from determined(net, has_cost))).nonzero()[0]


class SparingSearch(CoreSearch):
    """Proves the best answer, but rules out nothing that is within ``reach`` of it."""

    def __init__(self, source: Encoded, memory: MemoryBudget, reach: float) -> None:
        super().__init__(source, memory, fixed=np.empty(0, np.int64))
        self.best, self.reach, self._least_cost = -math.inf, reach, NO_CEILING

    @property
    def finished(self) -> bool:
        is_proved = self.bound <= self.best + tolerance(self.best) / 2
        return is_proved or bool(self._formula.run[0]["lower"] >= self._least_cost)

    def step(self, to_beat: float) -> Ints | None:
        """Search for a slice, or up to the next assignment within reach of the best."""
        self.best, work = max(self.best, to_beat), self.work
        self._lower_ceiling(search_floor(self.best, self.reach))
        ceiling = int(self._formula.run[0]["ceiling"])
        if (states := super().step(-math.inf)) is not None:
            run = self._formula.run[0]
            self._least_cost = min(self._least_cost, int(run["ceiling"]))
            run["ceiling"] = min(ceiling, NO_CEILING - 1)
            self.best = max(self.best, score(self._source.net, states))
        count(NANOSECONDS_PER_WORK * (self.work - work))
        return states

    def distances(self, within: float) -> list[float]:
        """From the best, for the rounds of a list. The ties come first, and ``within`` last."""
        if not within:
            return [0.0]
        atoms, unit = self._formula.atoms, self._source.unit
        weights = unit * atoms["weight"]
        # Nothing lies between the ties and the lightest weight.
        distance = max(
            FIRST_DISTANCE, weights[weights > tolerance(self.best)].min(initial=math.inf)
        )
        distances, widest = [0.0], min(within, unit * int(atoms["price"].sum()))
        while distance * GROWTH <= widest:
            distances.append(float(distance))
            distance *= GROWTH
        return [*distances, within]

    def with_cores(self) -> Encoded:
        """The clauses with all that was learnt."""
        return self._source._replace(formula=self._formula)


class ListingSearch(CoreSearch):
    """Finds the ``top_k`` best assignments above ``floor``. ``scores`` has theirs, best first."""

    def __init__(
        self, source: Encoded, memory: MemoryBudget, deciding: Ints, top_k: int, floor: float
    ) -> None:
        super().__init__(source, memory, fixed=deciding[:0])
        self.scores: list[float] = []
        self._top_k = top_k
        room = min(math.ceil(LIST_SHARE * top_k), MOST_AT_ONCE)
        states = memory.empty(room * len(source.net.sizes), np.int64)
        self._listing = Listing(source.literal, deciding, states, np.empty(room))
        run = self._formula.run[0]
        run["is_listing"], run["stratum"] = True, 1
        self._restart_above(floor)

    @property
    def is_full(self) -> bool:
        return len(self.scores) == self._top_k

    def find_more(self, highest: float) -> list[Ints]:
        """Search for a slice. Returns the list's new assignments that score up to ``highest``."""
        net, listing = self._source.net, self._listing
        status, found = list_models(
            net, self._formula, core_search.LIMITS, listing, core_search.SLICE_WORK
        )
        count(NANOSECONDS_PER_WORK * self._end_slice(status == FULL))
        if not found:
            return []
        scores = listing.scores[:found].tolist()
        self.scores = sorted(self.scores + scores, reverse=True)[: self._top_k]
        if self.is_full:
            self._restart_above(self.scores[-1])
        rows = listing.states.reshape(len(listing.scores), -1)
        new = (at for at in range(found) if self.scores[-1] <= scores[at] <= highest)
        return [read_only(rows[at].copy()) for at in new]

    def _restart_above(self, floor: float) -> None:
        """A search must not meet a new ceiling halfway."""
        self._lower_ceiling(floor)
        self._formula.run[0]["stage"] = BUILDING
