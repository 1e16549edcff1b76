"""An engine's running queries, and the threads that call back for them and end overdue ones."""

import logging
import threading
from collections.abc import Callable
from typing import Any

from anytime_mpe.actors.hosts.host import CHECK_SECONDS, Host
from anytime_mpe.queries.options import Callback
from anytime_mpe.queries.query import Query
from anytime_mpe.queries.solver_query import OverloadedError, SolverQuery

CALLBACK_GRACE_SECONDS = 2.0
CLOSED = "The engine is closed."

_log = logging.getLogger("anytime_mpe")


class Keeper:
    """Looks after a host until it is closed, or ``engine`` returns None. Then it calls ``end``."""

    def __init__(
        self, engine: Callable[[], object], host: Host, end: Callable[[], object], max_queries: int
    ) -> None:
        self.running: dict[int, SolverQuery[Any]] = {}
        self.closing = threading.Event()
        self.max_queries = max_queries
        self._listeners: set[threading.Thread] = set()  # each has started
        self._admission = threading.Lock()
        self._thread = threading.Thread(
            target=self._keep, args=(engine, host, end), name="anytime-mpe-keeper", daemon=True
        )
        self._thread.start()

    def has_room(self) -> bool:
        return len(self.running) < self.max_queries and not self.closing.is_set()

    def admit(self, number: int, query: SolverQuery[Any]) -> None:
        if len(self.running) >= self.max_queries:
            self._end_overdue()
        with self._admission:
            if self.closing.is_set():
                raise RuntimeError(CLOSED)
            if len(self.running) >= self.max_queries:
                raise OverloadedError(
                    f"The engine is already running {self.max_queries} queries, its max_queries."
                )
            self.running[number] = query

    def call_back(self, query: Query[Any], on_estimate: Callback, on_result: Callback) -> None:
        def listen() -> None:
            if on_estimate is not None:
                for estimate in query:
                    _call(on_estimate, estimate)
            if on_result is not None:
                _call(on_result, query.result())

        with self._admission:
            if self.closing.is_set():
                raise RuntimeError(CLOSED)
            if sum(other.is_alive() for other in self._listeners.copy()) >= 2 * self.max_queries:
                raise OverloadedError(
                    "The callbacks of too many earlier queries have not returned."
                )
            listener = threading.Thread(target=listen, name="anytime-mpe-callbacks", daemon=True)
            listener.start()
            self._listeners.add(listener)

    def close(self) -> None:
        with self._admission:
            self.closing.set()
        self._thread.join()
        for listener in self._listeners.copy():
            if listener is not threading.current_thread():
                listener.join(CALLBACK_GRACE_SECONDS)

    def _keep(self, engine: Callable[[], object], host: Host, end: Callable[[], object]) -> None:
        while not self.closing.wait(CHECK_SECONDS) and engine() is not None:
            self._end_overdue()
            # Freeing a thread runs a callback, in which a caller's thread would lose a Ctrl-C.
            self._listeners -= {own for own in self._listeners.copy() if not own.is_alive()}
            try:
                host.check()
            except Exception:
                _log.exception("The workers could not be checked.")
        for query in list(self.running.values()):
            query.cancel()
        end()
        host.close()

    def _end_overdue(self) -> None:
        for query in list(self.running.values()):
            query.wind_up()


def _call(callback: Callable[[Any], object], result: object) -> None:
    try:
        callback(result)
    except Exception:
        _log.exception("A query's callback failed.")
