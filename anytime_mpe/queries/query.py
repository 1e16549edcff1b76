"""The caller's side of a query. It owns the deadline, whatever the actors are doing."""

import threading
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Callable, Generator, Iterator
from contextlib import suppress
from contextvars import copy_context
from typing import Any, Generic, Self, TypeVar

from anytime_mpe.actors.forks import this_process
from anytime_mpe.actors.messages import Clock
from anytime_mpe.actors.meta.inline import caller_waits
from anytime_mpe.model.validation import check_duration

_LONGEST_WAIT = 3600.0  # timers overflow on a very distant deadline
_Answer = TypeVar("_Answer")


class Query(ABC, Generic[_Answer]):
    """A running or finished query, from `Engine.submit`. Any thread or event loop may use it.

    Iterate over it, with ``for`` or ``async for``, to get each better answer or tighter bound. A
    consumer that falls behind skips to the latest, and leaving the loop does not stop the query.
    `result` or ``await`` gives the final answer. The end of a ``with`` block cancels the query.
    """

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._process = this_process()
        self._lock = threading.Lock()
        self._is_over = False
        self._elapsed = 0.0
        self._answer: _Answer | None = None  # the latest, made when it is first asked for
        self._improvements = 0
        # Each is called once: at the end, or at the next improvement if its flag is set.
        self._wakers: dict[Callable[[], object], bool] = {}

    @property
    def deadline(self) -> float:
        """The seconds allowed from `submit`, extensions included."""
        return self._clock.seconds

    def done(self) -> bool:
        """Whether the result is final."""
        self._process.check()
        if not self._is_over and self._clock.left() <= 0:
            self.cancel()
        return self._is_over

    def best(self) -> _Answer:
        """The latest estimate, without waiting. Its status is ``unknown`` before any answer."""
        return self._latest()[1]

    def result(self) -> _Answer:
        """Wait for the final result, which comes by the deadline whatever the workers are doing."""
        while not self.done():
            self._wait(None)
        return self.best()

    @abstractmethod
    def cancel(self) -> None:
        """Stop now. The best answer so far becomes the result."""

    def extend(self, seconds: float) -> bool:
        """Move the deadline ``seconds`` later. Returns False if the query was over already."""
        self._process.check()
        return self._extend(check_duration("seconds", seconds))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.cancel()

    def __iter__(self) -> Iterator[_Answer]:
        seen = 0
        while not self.done() or self._improvements > seen:
            if self._improvements > seen:
                seen, estimate = self._latest()
                yield estimate
            else:
                self._wait(seen)

    async def __aiter__(self) -> AsyncIterator[_Answer]:
        seen = 0
        while not self.done() or self._improvements > seen:
            if self._improvements > seen:
                seen, estimate = self._latest()
                yield estimate
            else:
                await self._wait_in_loop(seen)

    def __await__(self) -> Generator[Any, None, _Answer]:
        while not self.done():
            yield from self._wait_in_loop(None).__await__()
        return self.best()

    @abstractmethod
    def _extend(self, seconds: float) -> bool: ...

    @abstractmethod
    def _make_answer(self) -> _Answer:
        """Called with the lock held."""

    def _announce(self, improved: bool) -> None:
        for wake, on_improvement in list(self._wakers.items()):
            if self._is_over or (improved and on_improvement):
                del self._wakers[wake]
                wake()

    def _enlist(self, wake: Callable[[], object], seen: int | None) -> bool:
        """Have ``wake`` called at the end, or after improvement ``seen``; False if that is past."""
        with self._lock:
            if self._is_over or (seen is not None and self._improvements > seen):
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
        import asyncio  # which an event loop has imported, and a command does not need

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

    def _latest(self) -> tuple[int, _Answer]:
        self._process.check()
        with self._lock:
            if self._answer is None:
                self._answer = self._make_answer()
            return self._improvements, self._answer


def wait_for(submit: Callable[[], Query[_Answer]]) -> _Answer:
    """The result of a new query, which a Ctrl-C cancels."""
    started: list[Query[_Answer]] = []
    context = copy_context()
    context.run(caller_waits.set, True)
    try:
        started.extend(map(context.run, [submit]))  # a Ctrl-C could come before an assignment
        return started[0].result()
    finally:
        for query in started:
            query.cancel()
