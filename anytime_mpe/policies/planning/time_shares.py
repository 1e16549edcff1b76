"""How one worker divides a query's time among its solvers."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from anytime_mpe.inference.traits import Traits
from anytime_mpe.policies.planning.allocation import CROSSOVER
from anytime_mpe.policies.planning.prospects import BoundFall, SolverGains
from anytime_mpe.policies.planning.share_weights import ShareWeights, longness

# A better answer stays fresh for about this part of the time that its solver had used by then.
PATIENCE, LEAST_PATIENCE_SECONDS = 0.25, 0.002
CLOSING_WINDOW = 0.5  # the part of a solver's time in which its bound's fall counts
PROBE_LENGTH, LONGEST_PROBE = 0.025, 0.1  # a part of the query's time, and seconds
FIRST_SLICE_SECONDS = 0.0005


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

    Time moves toward the solvers that improve the answer or their bound, but none is starved. With
    learned ``weights`` it also *explores*: searches are probed, and a prover's hope counts.
    """

    def __init__(self, lineup: Mapping[str, float], weights: ShareWeights | None = None) -> None:
        self._weights, self._explores = weights or ShareWeights(), weights is not None
        self._gains = SolverGains()
        self._accounts = {
            solver: _Account(share, self._wait(share)) for solver, share in lineup.items()
        }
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
            account.share, account.clock = share, now + self._wait(share) * (not account.seconds)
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

    def retire(self, solver: str) -> None:
        del self._accounts[solver]
        self._searches.pop(solver, None)
        self._retired.add(solver)

    def _wait(self, share: float) -> float:
        """A solver with a small share begins late, so an easy query does not pay for it."""
        return FIRST_SLICE_SECONDS / share if self._explores else 0.0

    def _share(self, solver: str, traits: Traits, outcome: SliceOutcome) -> float:
        account, weights = self._accounts[solver], self._weights
        stale = max(0.0, 1 - 2 * self._answered_at / (self._seconds + 1e-9))
        fresh = account.share * _freshness(account)
        share, hope = account.share + weights.fresh * fresh, 1.0
        # Until there is an answer, a larger budget must take the same course as a smaller one.
        if self._explores and outcome.answer > -math.inf:
            hope = account.fall.hope(outcome.answer, account.seconds, outcome.seconds_left)
            gains = self._gains.part(solver)
            if traits.proves:
                share += weights.planned_stale * stale * account.share
                share /= 1 + weights.doubt * (1 - hope) * (not traits.walks)
                share += weights.prover_gains * gains
            elif not (traits.first_answer or solver == CROSSOVER):
                claim = account.share + weights.search_fresh * fresh + weights.search_stale * stale
                claim += (weights.search_gains + weights.search_lead * gains) * gains
                claim += _probing(weights, account.seconds, self._seconds + outcome.seconds_left)
                share = self._among_searches(solver, claim)
        share += (weights.closing + weights.hopeful_closing * hope) * account.closing
        return share + (weights.stale + weights.hopeful_stale * hope) * stale * traits.proves

    def _among_searches(self, solver: str, claim: float) -> float:
        """The searches divide their time by their claims, and take none from the provers.

        A search may gain all the time on a model that a prover is about to settle.
        """
        self._searches[solver] = self._accounts[solver].share, claim
        shares, claims = map(sum, zip(*self._searches.values(), strict=True))
        return claim * shares / claims


def _probing(weights: ShareWeights, used: float, allowed: float) -> float:
    unprobed = math.exp(-used / (min(PROBE_LENGTH * allowed, LONGEST_PROBE) + 1e-9))
    return (weights.probing + weights.long_probing * longness(allowed)) * unprobed


def _freshness(account: _Account) -> float:
    then = account.answered_at
    return math.exp((then - account.seconds) / max(PATIENCE * then, LEAST_PATIENCE_SECONDS))
