"""All the service's queries: admitting them, finding them, and ending them."""

import asyncio
import logging
from concurrent.futures import ThreadPoolExecutor

from fastapi import HTTPException

from anytime_mpe.engine.engine import Engine
from anytime_mpe.service.asking import Asking
from anytime_mpe.service.kept import KeptResults
from anytime_mpe.service.limits import Limits
from anytime_mpe.service.metrics import Metrics
from anytime_mpe.service.refusals import too_busy
from anytime_mpe.service.schemas import Detachable, State
from anytime_mpe.service.served_query import ServedQuery, run_on

_QUICK_BODY_BYTES = 2**14

_log = logging.getLogger("anytime_mpe")


class ServedQueries:
    """Use it from the event loop only."""

    def __init__(self, engine: Engine, limits: Limits, metrics: Metrics) -> None:
        self.kept = KeptResults(limits)
        self._engine = engine
        self._limits = limits
        self._metrics = metrics
        self._running: dict[str, ServedQuery] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._starting = 0
        self._stopping = False
        # Made on demand. With one for each query, none waits behind another's large result.
        self._threads = ThreadPoolExecutor(limits.queries, "anytime-mpe-service")

    @property
    def running(self) -> int:
        return self._starting + len(self._running)

    async def start(self, asking: Asking, body_bytes: int) -> ServedQuery:
        """Only a `Detachable` question can be abandoned in silence, and has its result kept."""
        if self._stopping:
            raise HTTPException(503, "The service is shutting down.")
        if self.running >= self._limits.queries:
            raise too_busy(f"{self.running} queries are running, which is the limit.")
        is_quick = body_bytes <= _QUICK_BODY_BYTES and asking.is_quick(self._engine)
        threads = None if is_quick else self._threads
        self._starting += 1
        try:
            query = await run_on(threads, asking.submit, self._engine)
        finally:
            self._starting -= 1
        needs_interest = isinstance(asking.body, Detachable) and not asking.body.detach
        patience = self._limits.abandon_seconds if needs_interest else None
        is_over = is_quick and query.done()
        served = ServedQuery(query, asking, None if is_over else self._threads, patience)
        self._running[served.id] = served
        if is_over and asking.follow_up(query.best()) is None:
            await self._see_through(served, asking)  # which has nothing to wait for
            return served
        task = asyncio.create_task(self._see_through(served, asking))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        if self._stopping:
            served.stop(State.SHUTDOWN)
        return served

    def get(self, query_id: str) -> ServedQuery:
        served = self._running.get(query_id) or self.kept.get(query_id)
        if served is None:
            raise HTTPException(404, "There is no such query, or its result is no longer kept.")
        return served

    def stop(self) -> None:
        """Take no more queries, and end the running ones with what they have."""
        self._stopping = True
        for served in self._running.values():
            served.stop(State.SHUTDOWN)

    def close(self) -> None:
        self._threads.shutdown(wait=False)

    async def _see_through(self, served: ServedQuery, asking: Asking) -> None:
        try:
            result = await served.run(self._engine)
        except Exception:
            _log.exception("A query failed.")
            return
        finally:
            del self._running[served.id]
        if isinstance(asking.body, Detachable):
            self.kept.add(served)
        for fault in result.errors:
            _log.warning("Query %s: %r", served.id, fault)
            self._metrics.faults.inc()
        self._metrics.queries.labels(served.state, result.status).inc()
        self._metrics.query_seconds.observe(result.elapsed)
