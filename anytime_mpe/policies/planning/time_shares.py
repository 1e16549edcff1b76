"""How one worker divides a query's time among its solvers."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from anytime_mpe.inference.traits import Traits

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


@dataclass(slots=True)
class _Account:
    share: float
    clock: float = 0.0  # seconds used, over the share at the time
    seconds: float = 0.0
    answered_at: float = -math.inf
    closing: float = 0.0


class TimeShares:
    """Gives the next slice to the solver that is furthest behind its share.

    Time moves toward the solvers that improve the answer or their bound, but none is starved: a
    proof may show no progress until it is done.
    """

    def __init__(self, lineup: Mapping[str, float]) -> None:
        self._accounts = {solver: _Account(share) for solver, share in lineup.items()}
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
        self.note_answer()  # the search proper starts about now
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

    def note_answer(self) -> None:
        """The query has a better answer, from whichever worker."""
        self._answered_at = self._seconds

    def charge(
        self, solver: str, traits: Traits, seconds: float, answered: bool, closed: float
    ) -> None:
        """Record a slice: whether it bettered the answer, and what part of its gap it closed."""
        account = self._accounts[solver]
        self._waiting.clear()
        account.seconds += seconds
        self._seconds += seconds
        if answered:
            account.answered_at = account.seconds
            # A first answer stands only because the others are still setting up.
            if not traits.first_answer:
                self.note_answer()
        account.closing *= math.exp(-seconds / (CLOSING_WINDOW * account.seconds + 1e-9))
        account.closing += closed * (1 - account.closing)
        share = account.share * (1 + ANSWER_BONUS * _freshness(account))
        share += CLOSING_SHARE * account.closing
        if traits.proves and self._seconds > 2 * self._answered_at:
            share += STALE_SHARE * (1 - 2 * self._answered_at / self._seconds)
        account.clock += seconds / share

    def retire(self, solver: str) -> None:
        del self._accounts[solver]
        self._retired.add(solver)


def _freshness(account: _Account) -> float:
    then = account.answered_at
    return math.exp((then - account.seconds) / max(PATIENCE * then, LEAST_PATIENCE_SECONDS))
