"""The caller's side of a query. It owns the deadline, whatever the actors are doing."""

import asyncio
import threading
from collections.abc import AsyncIterator, Callable, Generator, Iterator
from contextlib import suppress
from contextvars import copy_context
from typing import Any, Generic, TypeVar

from anytime_mpe.actors.forks import this_process
from anytime_mpe.actors.hosts.host import Route
from anytime_mpe.actors.messages import Estimate, Request
from anytime_mpe.actors.meta.inline import caller_waits
from anytime_mpe.model.model import Model
from anytime_mpe.model.result import FollowUp
from anytime_mpe.model.validation import check_duration
from anytime_mpe.outcomes import outcome_of

_LONGEST_WAIT = 3600.0  # timers overflow on a very distant deadline
_Outcome = TypeVar("_Outcome")
_NOTHING_YET = Estimate()


class Query(Generic[_Outcome]):
    """A running or finished query, from `Engine.submit`. Any thread or event loop may use it.

    Iterate over it, with ``for`` or ``async for``, to get each better answer or tighter bound; a
    consumer that falls behind skips to the latest. `result` or ``await`` gives the final one.
    """

    def __init__(
        self,
        request: Request,
        model: Model,
        host: Route,
        on_end: Callable[[int], object],
        follow_up: Callable[[float, int | None], FollowUp],
    ) -> None:
        self._request = request
        self._clock = request.clock
        self._model = model
        self._host = host
        self._on_end = on_end
        self._process = this_process()
        self._follow_up = follow_up  # takes the seconds and the work that are left
        self._lock = threading.Lock()
        self._estimate = _NOTHING_YET
        self._elapsed = 0.0
        self._result: _Outcome | None = None  # of the estimate, made when first asked for
        self._improvements = 0
        # Each is called once: at the end, or at the next improvement if its flag is set.
        self._wakers: dict[Callable[[], object], bool] = {}
        self._followers: dict[int, Callable[[Estimate], None]] = {}  # each gets every estimate

    @property
    def deadline(self) -> float:
        """The seconds allowed from `submit`, extensions included."""
        return self._clock.seconds

    def done(self) -> bool:
        """Whether the result is final."""
        self._process.check()
        if not self._estimate.final and self._clock.left() <= 0:
            self.cancel()
        return self._estimate.final

    def best(self) -> _Outcome:
        """The latest estimate, without waiting. Its status is ``unknown`` before any answer."""
        return self._latest()[1]

    def result(self) -> _Outcome:
        """Wait for the final result, which comes by the deadline."""
        while not self.done():
            self._wait(None)
        return self.best()

    def cancel(self) -> None:
        """Stop now. The best answer so far becomes the result."""
        if not self._estimate.final:
            self._process.check()
            self._host.stop(self._request.query)
            self._receive(None)

    def extend(self, seconds: float) -> bool:
        """Move the deadline ``seconds`` later. Returns False if the query was over already."""
        self._process.check()
        return self._move_deadline(check_duration("seconds", seconds))

    def __iter__(self) -> Iterator[_Outcome]:
        seen = 0
        while not self.done() or self._improvements > seen:
            if self._improvements > seen:
                seen, estimate = self._latest()
                yield estimate
            else:
                self._wait(seen)

    async def __aiter__(self) -> AsyncIterator[_Outcome]:
        seen = 0
        while not self.done() or self._improvements > seen:
            if self._improvements > seen:
                seen, estimate = self._latest()
                yield estimate
            else:
                await self._wait_in_loop(seen)

    def __await__(self) -> Generator[Any, None, _Outcome]:
        while not self.done():
            yield from self._wait_in_loop(None).__await__()
        return self.best()

    def _move_deadline(self, seconds: float) -> bool:
        with self._lock:
            if self._estimate.final or self._clock.left() <= 0:
                return False
            self._clock.seconds += seconds
        self._host.set_deadline(self._request.query, self._clock.seconds)
        return True

    def _subscribe(self, follower: int, publish: Callable[[Estimate], None]) -> None:
        with self._lock:
            self._followers[follower] = publish
            if self._estimate is not _NOTHING_YET:
                publish(self._estimate)

    def _unsubscribe(self, follower: int) -> None:
        with self._lock:
            self._followers.pop(follower, None)

    def _receive(self, estimate: Estimate | None) -> None:
        """Take an estimate from the meta-reasoner; None makes the last one final."""
        with self._lock:
            last = self._estimate
            if last.final:
                return
            if estimate is None:
                estimate = last._replace(final=True)
            elif last.best.beats(estimate.best) or (last.beliefs and not estimate.beliefs):
                # It is from a new meta-reasoner.
                estimate = last._replace(final=estimate.final)
            improved = _is_news(estimate, last) or (estimate.final and not self._improvements)
            self._estimate, self._result = estimate, None
            self._elapsed = self._clock.elapsed()
            self._improvements += improved
            self._announce(improved)
            for publish in self._followers.values():
                publish(estimate)

    def _announce(self, improved: bool) -> None:
        if final := self._estimate.final:
            self._on_end(self._request.query)  # first, so that whoever wakes finds the slot free
        for wake, on_improvement in list(self._wakers.items()):
            if final or (improved and on_improvement):
                del self._wakers[wake]
                wake()

    def _wind_up(self) -> None:
        """End the query if it is overdue, and complete an ending that a Ctrl-C cut short."""
        if self.done():
            self._host.stop(self._request.query)
            with self._lock:
                self._announce(improved=False)

    def _enlist(self, wake: Callable[[], object], seen: int | None) -> bool:
        """Have ``wake`` called at the end, or after improvement ``seen``; False if that is past."""
        with self._lock:
            if self._estimate.final or (seen is not None and self._improvements > seen):
                return False
            self._wakers[wake] = seen is not None
            return True

    def _dismiss(self, wake: Callable[[], object]) -> None:
        with self._lock:
            self._wakers.pop(wake, None)

    def _time_to_wait(self) -> float:
        return min(max(self._clock.left(), 0.0), _LONGEST_WAIT)

    def _wait(self, seen: int | None) -> None:
        gate = threading.Lock()
        gate.acquire()
        if self._enlist(gate.release, seen) and not gate.acquire(timeout=self._time_to_wait()):
            self._dismiss(gate.release)

    async def _wait_in_loop(self, seen: int | None) -> None:
        loop, woken = asyncio.get_running_loop(), asyncio.Event()

        def wake() -> None:
            with suppress(RuntimeError):  # the loop has closed
                loop.call_soon_threadsafe(woken.set)

        if not self._enlist(wake, seen):
            return
        timer = loop.call_later(self._time_to_wait(), woken.set)
        try:
            await woken.wait()
        except asyncio.CancelledError:
            self.cancel()
            raise
        finally:
            timer.cancel()
            self._dismiss(wake)

    def _latest(self) -> tuple[int, _Outcome]:
        self._process.check()
        with self._lock:
            if self._result is None:
                work = self._request.work and self._request.work - self._estimate.work
                follow_up = self._follow_up(self._clock.seconds - self._elapsed, work)
                self._result = outcome_of(
                    self._estimate, self._request, self._model, self._elapsed, follow_up
                )
            return self._improvements, self._result


def wait_for(submit: Callable[[], Query[_Outcome]]) -> _Outcome:
    """The result of a new query, which a Ctrl-C cancels."""
    started: list[Query[_Outcome]] = []
    context = copy_context()
    context.run(caller_waits.set, True)
    try:
        started.extend(map(context.run, [submit]))  # a Ctrl-C could come before an assignment
        return started[0].result()
    finally:
        for query in started:
            query.cancel()


def _is_news(estimate: Estimate, last: Estimate) -> bool:
    """The bound that a query starts from is no news: no solver has improved anything yet."""
    if estimate.beliefs and (not last.beliefs or estimate.beliefs[1:3] != last.beliefs[1:3]):
        return True
    return bool(estimate.trace) and (
        estimate.best.beats(last.best) or estimate.log10_upper_bound < last.log10_upper_bound
    )
