"""How one worker divides a query's time among its solvers."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from anytime_mpe.inference.traits import Traits
from anytime_mpe.policies.planning.allocation import CROSSOVER
from anytime_mpe.policies.planning.prospects import BoundFall, SolverGains

# Just after a better answer, a solver has this many times its planned share on top of that share.
ANSWER_BONUS = 1.5
# The bonus fades over this part of the time that the solver had used by then.
PATIENCE = 0.25
LEAST_PATIENCE_SECONDS = 0.002
# A solver whose own bound closes in on the answer gets up to this share on top, by the part of its
# gap that it closed in about this part of its time.
CLOSING_SHARE, CLOSING_WINDOW = 0.7, 0.5
# An answer that has long stood is likely to be the best, so each prover gets up to this on top.
STALE_SHARE = 1.2
LEAST_HOPE = 0.25  # a proof may show no progress until it is done
# Among the local searches, one that made all the gains claims this on top of its share.
GAIN_SHARE = 2.0
# Each claims at least this until it has had such a part of the query's time, or so many seconds.
PROBING_SHARE, PROBE_LENGTH, LONGEST_PROBE = 0.25, 0.025, 0.1


class SliceOutcome(NamedTuple):
    """What a slice came to."""

    seconds: float
    answered: bool = False  # it bettered the answer
    answer: float = -math.inf  # the query's, afterwards
    bound: float = math.inf  # the solver's own
    seconds_left: float = math.inf


@dataclass(slots=True)
class _Account:
    share: float
    clock: float = 0.0  # seconds used, over the share at the time
    seconds: float = 0.0
    answered_at: float = -math.inf
    closing: float = 0.0
    fall: BoundFall = field(default_factory=BoundFall)


class TimeShares:
    """Gives the next slice to the solver that is furthest behind its share.

    Time moves toward the solvers that improve the answer or their bound, but none is starved. If
    it ``adapts``, the local searches are probed too, and a prover needs hope to gain time.
    """

    def __init__(self, lineup: Mapping[str, float], adapts: bool = False) -> None:
        self._adapts, self._gains = adapts, SolverGains()
        self._accounts = {solver: _Account(share) for solver, share in lineup.items()}
        self._searches: dict[str, tuple[float, float]] = {}  # each one's share, and its claim
        self._admitted: set[str] = set()
        self._retired: set[str] = set()
        self._waiting: set[str] = set()
        self._seconds = 0.0
        self._answered_at = math.inf

    def __len__(self) -> int:
        return len(self._accounts)

    def __contains__(self, solver: str) -> bool:
        return solver in self._accounts

    def reallocate(self, lineup: Mapping[str, float]) -> list[str]:
        """Go by ``lineup`` from now on, if any of it is left to run. Returns who has to stop."""
        wanted = {solver: share for solver, share in lineup.items() if solver not in self._retired}
        if not wanted:
            return []
        self._answered_at = self._seconds  # the search proper starts about now
        now = min(account.clock for account in self._accounts.values())
        dropped = [own for own in self._accounts if own not in wanted and own not in self._admitted]
        for solver in dropped:
            self.retire(solver)
        for solver, share in wanted.items():
            account = self._accounts.setdefault(solver, _Account(share))
            account.share, account.clock = share, now
        return dropped

    def admit(self, solver: str, share: float) -> None:
        """Run one more solver from now on, whatever the lineup becomes, unless it has ended."""
        if solver not in self._retired:
            now = min(account.clock for account in self._accounts.values())
            self._accounts.setdefault(solver, _Account(share, now))
            self._admitted.add(solver)

    def next_solver(self, preferred: str | None = None) -> str:
        """``preferred`` goes out of turn, unless it has ended."""
        accounts, waiting = self._accounts, self._waiting
        if preferred is not None and preferred in accounts:
            return preferred
        return min(accounts, key=lambda solver: (solver in waiting, accounts[solver].clock))

    def stand_back(self, solver: str) -> bool:
        """The solver waits for another thread. Returns whether any other can use its turn."""
        self._waiting.add(solver)
        if self._waiting >= self._accounts.keys():
            self._waiting.clear()
            return False
        # A turn that is passed on is not owed later.
        self._accounts[solver].clock = self._accounts[self.next_solver()].clock
        return True

    def note_answer(self, solver: str | None, score: float) -> None:
        """The query has a better answer, from whichever worker."""
        self._answered_at = self._seconds
        self._gains.note(solver, score, self._seconds)

    def charge(self, solver: str, traits: Traits, outcome: SliceOutcome) -> None:
        account, seconds = self._accounts[solver], outcome.seconds
        self._waiting.clear()
        account.seconds += seconds
        self._seconds += seconds
        if outcome.answered:
            account.answered_at = account.seconds
            self._gains.note(solver, outcome.answer, self._seconds)
            # A first answer stands only because the others are still setting up.
            if not traits.first_answer:
                self._answered_at = self._seconds
        before, gap = account.fall.bound, account.fall.bound - outcome.answer
        account.fall.note(outcome.bound, account.seconds)
        closed = min((before - account.fall.bound) / gap, 1.0) if 0 < gap < math.inf else 0.0
        account.closing *= math.exp(-seconds / (CLOSING_WINDOW * account.seconds + 1e-9))
        account.closing += closed * (1 - account.closing)
        account.clock += seconds / self._share(solver, traits, outcome)

    def _share(self, solver: str, traits: Traits, outcome: SliceOutcome) -> float:
        account, stood = self._accounts[solver], self._answered_at / (self._seconds + 1e-9)
        share, hope = account.share * (1 + ANSWER_BONUS * _freshness(account)), 1.0
        # Until there is an answer, a larger budget must take the same course as a smaller one.
        if self._adapts and outcome.answer > -math.inf:
            hope = account.fall.hope(outcome.answer, account.seconds, outcome.seconds_left)
            hope = max(hope, LEAST_HOPE)
            if not (traits.proves or traits.first_answer or solver == CROSSOVER):
                share = self._among_searches(solver, share, outcome.seconds_left)
        share += hope * CLOSING_SHARE * account.closing
        return share + hope * STALE_SHARE * max(0.0, 1 - 2 * stood) * traits.proves

    def _among_searches(self, solver: str, share: float, seconds_left: float) -> float:
        """The local searches divide their time by their gains. They take none from the provers."""
        account, searches = self._accounts[solver], self._searches
        claim = share + GAIN_SHARE * self._gains.part(solver) ** 2
        if account.seconds < min(PROBE_LENGTH * (self._seconds + seconds_left), LONGEST_PROBE):
            claim = max(claim, PROBING_SHARE)
        searches[solver] = share, claim
        shares, claims = map(sum, zip(*searches.values(), strict=True))
        return claim * shares / claims

    def retire(self, solver: str) -> None:
        del self._accounts[solver]
        self._searches.pop(solver, None)
        self._retired.add(solver)


def _freshness(account: _Account) -> float:
    then = account.answered_at
    return math.exp((then - account.seconds) / max(PATIENCE * then, LEAST_PATIENCE_SECONDS))
