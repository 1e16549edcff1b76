"""Several queries under one deadline, which the caller sees as one."""

import logging
import threading
from abc import abstractmethod
from collections.abc import Callable
from typing import Any, Generic, NamedTuple, TypeVar

from anytime_mpe.actors.messages import Clock
from anytime_mpe.inference.task import Beliefs
from anytime_mpe.queries.query import Query
from anytime_mpe.queries.solver_query import OverloadedError, SolverQuery

LONGEST_PAUSE = 0.02  # between looks at the parts, since a plan or a free slot wakes nobody

_Answer = TypeVar("_Answer")
_Shown = TypeVar("_Shown")
_log = logging.getLogger("anytime_mpe")

StartPart = Callable[[Clock, int | None], SolverQuery[Any]]
"""Takes the part's own clock and its limit on work."""


class StartedPart(NamedTuple):
    """``subject`` is what it is about, if a later part under the same name may replace it."""

    query: SolverQuery[Any]
    subject: Any = None

    @property
    def beliefs(self) -> Beliefs | None:
        return self.query.estimate.beliefs


class CompositeQuery(Query[_Answer], Generic[_Answer, _Shown]):
    """A subclass says which parts to start when, and what their answers add up to.

    Only the parts count against ``max_queries``. Unless they all end at once, a thread follows
    them.
    """

    def __init__(self, clock: Clock) -> None:
        super().__init__(clock)
        self._parts: dict[str, StartedPart] = {}
        self._replaced: dict[str, StartedPart] = {}  # the last under each name that had an answer
        self._replaced_work = 0
        self._steering = threading.RLock()
        self._news = threading.Event()
        self._seen: list[tuple[SolverQuery[Any], int | None]] = []
        self._shown: _Shown
        self._work, self._repeatable = 0, False

    def begin(self, name: str, start: StartPart, work: int | None) -> None:
        """Start the first part, which raises if the engine is full, and follow it."""
        self._parts[name] = StartedPart(
            start(Clock(self._clock.seconds, self._clock.elapsed()), work)
        )
        self._shown = self._gather()
        self._advance()
        if not self._is_over:
            threading.Thread(target=self._follow, name="anytime-mpe-parts", daemon=True).start()

    def cancel(self) -> None:
        if not self._is_over:
            self._process.check()
            with self._steering:
                for part in self._parts.values():
                    part.query.cancel()
                if self._parts:
                    self._publish(final=True)
        self._news.set()

    @abstractmethod
    def _start_parts(self) -> None:
        """Those that are due."""

    @abstractmethod
    def _has_more_to_ask(self) -> bool: ...

    @abstractmethod
    def _is_settled(self) -> bool:
        """Whether the running parts no longer matter."""

    def _is_good_enough(self) -> bool:
        """Whether the running parts already have all that the caller asked of them."""
        return False

    @abstractmethod
    def _gather(self) -> _Shown:
        """What the answer would be made from now."""

    @abstractmethod
    def _has_answer(self, shown: _Shown) -> bool: ...

    def _start_part(
        self, name: str, start: StartPart, work: int | None = None, subject: Any = None
    ) -> bool:
        """Returns False if that can't be done now."""
        clock = self._clock
        if self._is_over or clock.left() <= 0 or self._is_settled():
            return False
        if earlier := self._parts.get(name):
            earlier.query.cancel()
        try:  # outside the lock, since it may run here for a while, and the deadline must not wait
            query = start(Clock(clock.seconds, clock.elapsed()), work)
        except OverloadedError:
            return False
        with self._steering:
            if earlier:
                self._replaced_work += earlier.query.estimate.work
                self._replaced.update({name: earlier} if earlier.beliefs else {})
            self._parts[name] = StartedPart(query, subject)
            if self._is_over:
                query.cancel()
            elif clock.seconds > query.deadline:
                query.extend(clock.seconds - query.deadline)
        return True

    def _answered(self, name: str) -> StartedPart | None:
        """The latest part of this name that has an answer."""
        part = self._parts.get(name)
        return part if part and part.beliefs else self._replaced.get(name)

    def _work_done(self) -> int:
        return self._replaced_work + sum(part.query.estimate.work for part in self._parts.values())

    def _extend(self, seconds: float) -> bool:
        with self._steering:
            if self._is_over or self._clock.left() <= 0:
                return False
            self._clock.seconds += seconds
            for part in self._parts.values():
                part.query.extend(seconds)
        return True

    def _follow(self) -> None:
        wake = self._news.set
        try:
            while not self.done():
                if all(news is None or query.wake_after(news, wake) for query, news in self._seen):
                    self._news.wait(min(LONGEST_PAUSE, self._time_to_wait()))
                self._news.clear()
                self._advance()
        except Exception:
            _log.exception("A query could not go on.")
            self.cancel()

    def _advance(self) -> None:
        """Start the parts that are due, and publish what is new."""
        try:
            self._start_parts()
        except RuntimeError:  # the engine has closed
            self.cancel()
        with self._steering:
            seen = [(part.query, part.query.news()) for part in self._parts.values()]
            are_over = all(news is None for _, news in seen)
            has_enough = are_over or self._is_good_enough()
            if self._is_settled() or (has_enough and not self._has_more_to_ask()):
                self.cancel()
            elif seen != self._seen:
                self._publish(final=False)
            self._seen = seen

    def _publish(self, final: bool) -> None:
        shown, work = self._gather(), self._work_done()
        repeatable = (
            final
            and all(part.query.estimate.repeatable for part in self._parts.values())
            and (self._is_settled() or not self._has_more_to_ask())
        )
        improved = final or self._has_answer(shown)
        with self._lock:
            if not self._is_over:
                self._shown, self._work, self._repeatable = shown, work, repeatable
                self._answer, self._elapsed, self._is_over = None, self._clock.elapsed(), final
                self._improvements += improved
                self._announce(improved)
