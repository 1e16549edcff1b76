"""A query that the solvers answer, and what a question needs in order to start one."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol, TypeVar

from anytime_mpe.actors.hosts.host import Route
from anytime_mpe.actors.messages import Estimate, Request
from anytime_mpe.model.model import Model
from anytime_mpe.model.result import FollowUp
from anytime_mpe.policies.planning.portfolio import Portfolio
from anytime_mpe.policies.planning.profile import Profile
from anytime_mpe.queries.query import Query

_Answer = TypeVar("_Answer")
_NOTHING_YET = Estimate()


class Snapshot(NamedTuple):
    """All that an answer is made from."""

    estimate: Estimate
    request: Request
    model: Model
    elapsed: float
    follow_up: FollowUp

    def common_fields(self) -> dict[str, Any]:
        """Those of `Outcome`, apart from the status and the solver."""
        estimate, request = self.estimate, self.request
        is_late = self.elapsed >= request.clock.seconds
        return {
            "model": self.model,
            "findings": request.findings,
            "elapsed": self.elapsed,
            "plan": estimate.plan,
            "activity": estimate.activity,
            "faults": estimate.faults,
            "follow_up": self.follow_up,
            "seed": request.seed,
            "workers": request.workers,
            "work": estimate.work,
            "work_limit": request.work,
            "repeatable": estimate.repeatable,
            "timed_out": estimate.final and is_late and not estimate.repeatable,
        }


class OverloadedError(RuntimeError):
    """The engine already runs as many queries as it may. Try again when one has ended."""


class SolverQuery(Query[_Answer]):
    """Holds the latest `Estimate` from the meta-reasoner, of which ``read`` makes the answer.

    ``follow_up`` takes the seconds and the work that are left.
    """

    def __init__(
        self,
        request: Request,
        model: Model,
        read: Callable[[Snapshot], _Answer],
        route: Route,
        on_end: Callable[[int], object],
        follow_up: Callable[[float, int | None], FollowUp],
    ) -> None:
        super().__init__(request.clock)
        self.request, self.estimate = request, _NOTHING_YET
        self._model, self._read, self._route = model, read, route
        self._on_end, self._follow_up = on_end, follow_up
        self._followers: dict[int, Callable[[Estimate], None]] = {}  # each gets every estimate

    def cancel(self) -> None:
        if not self._is_over:
            self._process.check()
            self._route.stop(self.request.query)
            self.receive(None)

    def move_deadline(self, seconds: float) -> bool:
        """As `extend`, but also earlier."""
        with self._lock:
            if self._is_over or self._clock.left() <= 0:
                return False
            self._clock.seconds += seconds
        self._route.set_deadline(self.request.query, self._clock.seconds)
        return True

    _extend = move_deadline

    def news(self) -> int | None:
        """How many improvements there have been, or None once the query is over."""
        return None if self.done() else self._improvements

    def wake_after(self, news: int, wake: Callable[[], object]) -> bool:
        """Have ``wake`` called when `news` changes. Returns False if it has already."""
        return self._enlist(wake, news)

    def subscribe(self, follower: int, publish: Callable[[Estimate], None]) -> None:
        with self._lock:
            self._followers[follower] = publish
            if self.estimate is not _NOTHING_YET:
                publish(self.estimate)

    def unsubscribe(self, follower: int) -> None:
        with self._lock:
            self._followers.pop(follower, None)

    def receive(self, estimate: Estimate | None) -> None:
        """Take an estimate from the meta-reasoner; None makes the last one final."""
        with self._lock:
            last = self.estimate
            if last.final:
                return
            if estimate is None:
                estimate = last._replace(final=True)
            elif last.best.beats(estimate.best) or (last.beliefs and not estimate.beliefs):
                # It is from a new meta-reasoner.
                estimate = last._replace(final=estimate.final)
            if last.policy and not estimate.policy:
                estimate = estimate._replace(policy=last.policy)
            improved = _is_news(estimate, last) or (estimate.final and not self._improvements)
            self.estimate, self._answer, self._is_over = estimate, None, estimate.final
            self._elapsed = self._clock.elapsed()
            self._improvements += improved
            self._announce(improved)
            for publish in self._followers.values():
                publish(estimate)

    def wind_up(self) -> None:
        """End the query if it is overdue, and complete an ending that a Ctrl-C cut short."""
        if self.done():
            self._route.stop(self.request.query)
            with self._lock:
                self._announce(improved=False)

    def _announce(self, improved: bool) -> None:
        if self._is_over:
            self._on_end(self.request.query)  # first, so that whoever wakes finds the slot free
        if self._wakers:
            super()._announce(improved)

    def _make_answer(self) -> _Answer:
        estimate, request, elapsed = self.estimate, self.request, self._elapsed
        work = request.work and request.work - estimate.work
        follow_up = self._follow_up(self._clock.seconds - elapsed, work)
        return self._read(Snapshot(estimate, request, self._model, elapsed, follow_up))


class Runner(Protocol):
    """Where questions start their queries: an engine's dispatcher, or a monitor's searches.

    ``portfolio`` and ``profile`` are the engine's defaults for explanations.
    """

    portfolio: Portfolio | None
    profile: Profile | None

    def start(
        self, request: Request, model: Model, read: Callable[[Snapshot], _Answer]
    ) -> SolverQuery[_Answer]:
        """Raises `OverloadedError` while the engine is full, and RuntimeError once it is closed."""


def _is_news(estimate: Estimate, last: Estimate) -> bool:
    """The bound that a query starts from is no news: no solver has improved anything yet."""
    if estimate.beliefs and (not last.beliefs or estimate.beliefs[1:3] != last.beliefs[1:3]):
        return True
    if estimate.policy and (not last.policy or estimate.policy.worlds != last.policy.worlds):
        return True
    return bool(estimate.trace) and (
        estimate.best.beats(last.best) or estimate.log10_upper_bound < last.log10_upper_bound
    )
