"""A query that outlives its callers' deadlines, and the short queries that look at it."""

import threading
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from anytime_mpe.actors.messages import Clock, Estimate, Request
from anytime_mpe.model.model import Model
from anytime_mpe.queries.solver_query import SolverQuery

# The deadline moves only when it is off by this part of `idle`, since on Ray that is a message.
SLACK = 0.25


class StandingQuery:
    """Keeps ``query`` running until ``idle`` seconds after the last of its followers has ended.

    It is their host: each gets its estimates, and ends at a deadline of its own.
    """

    def __init__(self, query: SolverQuery[Any], idle: float) -> None:
        self.query = query
        self.request = query.request
        self._idle = idle
        self._clocks: dict[int, Clock] = {}  # of the followers
        self._lock = threading.Lock()

    def can_serve(self, clock: Clock, idle: float) -> bool:
        """Whether it is complete, or now runs for long enough for a follower with this clock."""
        with self._lock:
            self._idle, estimate = idle, self.query.estimate
            if estimate.final:
                return estimate.is_complete(self.request.question)
            return self._keep_running(clock.left())

    def retire(self) -> None:
        """End with the last follower."""
        with self._lock:
            self._idle = 0.0
            self._keep_running()

    def submit(self, request: Request, model: Model, publish: Callable[[Estimate], None]) -> None:
        with self._lock:
            self._clocks[request.query] = request.clock
            self._keep_running()
        delay = request.clock.origin - self.request.clock.origin
        self.query.subscribe(request.query, partial(_publish_later, publish, delay))

    def set_deadline(self, query: int, seconds: float) -> None:
        with self._lock:
            self._keep_running()

    def stop(self, query: int) -> None:
        self.query.unsubscribe(query)
        with self._lock:
            if self._clocks.pop(query, None):
                self._keep_running()

    def _keep_running(self, seconds: float = 0.0) -> bool:
        wanted = max([seconds, *(clock.left() for clock in self._clocks.values())]) + self._idle
        if wanted <= 0:
            self.query.cancel()
        elif abs(wanted - self.request.clock.left()) > SLACK * self._idle:
            self.query.move_deadline(wanted - self.request.clock.left())
        return not self.query.done()


def _publish_later(publish: Callable[[Estimate], None], delay: float, estimate: Estimate) -> None:
    """Put the trace on a clock that began ``delay`` later. What was known by then is its start."""
    trace = estimate.trace
    first = max(sum(step.elapsed <= delay for step in trace) - 1, 0)
    trace = tuple(replace(step, elapsed=max(step.elapsed - delay, 0.0)) for step in trace[first:])
    publish(estimate._replace(trace=trace))
