"""One query as the service sees it: who is watching, and what they are told."""

import asyncio
import logging
import secrets
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from concurrent.futures import Executor
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

import msgspec
from fastapi import HTTPException

from anytime_mpe.engine.engine import Engine
from anytime_mpe.model.errors import InputError
from anytime_mpe.queries.query import Query
from anytime_mpe.queries.solver_query import OverloadedError
from anytime_mpe.service.asking import Asking, Start
from anytime_mpe.service.schemas import State

RECONNECT_SECONDS = 2.0
HEARTBEAT_SECONDS = 15.0
_SECONDS_BETWEEN_ESTIMATES = 0.02
_LONGEST_PAUSE = 0.5

_Value = TypeVar("_Value")
_log = logging.getLogger("anytime_mpe")


class ServedQuery:
    """Use it from the event loop only.

    Only `run` waits on the query, because cancelling such a wait cancels the query: one follower
    who left would end it for all. ``patience`` is how long it may go unwatched; None is for ever.
    Without ``threads``, its work is so short that the event loop does it.
    """

    def __init__(
        self, query: Query[Any], asking: Asking, threads: Executor | None, patience: float | None
    ) -> None:
        self.id = secrets.token_hex(16)
        self.state = State.RUNNING
        self.final = b""
        self.delivered = False
        self._query: Query[Any] | None = query
        self._asking: Asking | None = asking
        self._follow_up: Query[Any] | None = None
        self._has_estimate = self._stopped = False
        self._threads = threads
        self._patience = patience
        self._watchers = 0
        self._abandonment: asyncio.TimerHandle | None = None
        self._encoded: tuple[object, asyncio.Future[bytes]] | None = None
        self._news = asyncio.Event()  # replaced each time that it is set
        self._ended = asyncio.Event()
        self._await_interest(patience)

    async def run(self, engine: Engine) -> Any:
        """See the query to its end, and return its result."""
        query, asking, later = self._query, self._asking, None
        assert query is not None and asking is not None
        try:
            async for _ in query:
                self._has_estimate = True
                self._announce()
            result = query.best()
            if not self._stopped and (start := asking.follow_up(result)):
                later = await self._follow(start, engine)
            if self.state is State.RUNNING:
                self.state = State.FINISHED
            self.final = await self._encode(self.state, result, later)
        finally:
            # A kept result must not keep its model or its evidence alive.
            self._query = self._asking = self._follow_up = self._encoded = None
            self._await_interest(None)
            self._ended.set()
            self._announce()
        return result

    def stop(self, why: State) -> None:
        """End the query now, with what it has."""
        if self._query is not None and self.state is State.RUNNING:
            if not self._query.done():
                self.state = why
                self._query.cancel()
            self._stopped = True
            if self._follow_up is not None:
                self._follow_up.cancel()

    def extend(self, seconds: float, longest: float) -> None:
        """``longest`` limits the whole deadline."""
        query = self._query
        if query is not None and not query.done() and query.deadline + seconds > longest:
            raise InputError(
                f"The deadline is {query.deadline:g} seconds, and may reach {longest:g} here."
            )
        if query is None or not query.extend(seconds):
            raise HTTPException(409, "The search is over, so it can't be extended.")

    async def best(self) -> bytes:
        """The latest answer, without waiting for a better one."""
        if self._query is None:
            return await self.result()
        self._await_interest(self._patience)
        result = self._query.best()
        if self._encoded is None or self._encoded[0] is not result:
            self._encoded = result, self._encode(State.RUNNING, result)
        return await asyncio.shield(self._encoded[1])

    async def result(self) -> bytes:
        await self._ended.wait()
        if not self.final:
            raise RuntimeError("The query's result could not be written.")
        self.delivered = True
        return self.final

    async def events(self) -> AsyncIterator[bytes]:
        """Server-sent events. Nothing is queued: each is the latest when the client can take it."""
        sent = b""
        while self._query is not None:
            news, began = self._news, time.monotonic()
            if self._has_estimate and (estimate := await self.best()) != sent:
                # Writing large estimates holds the GIL, so it gets a small share of the time.
                sent, pause = estimate, min(4 * (time.monotonic() - began), _LONGEST_PAUSE)
                yield b"event: estimate\ndata: %b\n\n" % estimate
                await _within(max(pause, _SECONDS_BETWEEN_ESTIMATES), self._ended.wait())
            if not await _within(HEARTBEAT_SECONDS, news.wait()):
                yield b": running\n\n"
        yield b"event: result\ndata: %b\n\n" % await self.result()

    @contextmanager
    def watched(self) -> Iterator[None]:
        """The query is not abandoned meanwhile. Afterwards there is just time to reconnect."""
        self._watchers += 1
        self._await_interest(None)
        try:
            yield
        finally:
            self._watchers -= 1
            self._await_interest(self._patience and min(self._patience, RECONNECT_SECONDS))

    def _await_interest(self, seconds: float | None) -> None:
        if self._abandonment is not None:
            self._abandonment.cancel()
        if seconds is not None and not self._watchers and self._query is not None:
            loop = asyncio.get_running_loop()
            self._abandonment = loop.call_later(seconds, self.stop, State.ABANDONED)

    def _announce(self) -> None:
        self._news.set()
        self._news = asyncio.Event()

    def _encode(self, state: State, result: Any, later: Any = None) -> "asyncio.Future[bytes]":
        asking = self._asking
        assert asking is not None

        def encode() -> bytes:
            fields = asking.fields(result, state is State.RUNNING, later)
            return msgspec.json.encode({"id": self.id, "state": state, **fields})

        return run_on(self._threads, encode)

    async def _follow(self, start: Start, engine: Engine) -> Any:
        """The follow-up's result, or None if it can't start: the answer doesn't need it."""
        try:
            query = await run_on(self._threads, start, engine)
        except OverloadedError:
            return None
        except Exception:
            _log.exception("The posterior or the conflict could not be asked for.")
            return None
        self._follow_up = query
        if self._stopped:
            query.cancel()
        return await query


def run_on(
    threads: Executor | None, work: Callable[..., _Value], *arguments: Any
) -> "asyncio.Future[_Value]":
    """Without ``threads``, here and now: handing over takes longer than a small query."""
    loop = asyncio.get_running_loop()
    if threads is not None:
        return loop.run_in_executor(threads, work, *arguments)
    done = loop.create_future()
    done.set_result(work(*arguments))
    return done


async def _within(seconds: float, waiting: Awaitable[object]) -> bool:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await waiting
            return True
    return False
