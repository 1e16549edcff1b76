"""A monitor's searches on one set of findings, which its callers' queries follow."""

import threading
from collections.abc import Callable, Hashable
from dataclasses import dataclass, fields, replace
from typing import Any, TypeVar

import numpy as np

from anytime_mpe.actors.messages import Clock, Request
from anytime_mpe.engine.dispatcher import Dispatcher
from anytime_mpe.model.evidence import Findings
from anytime_mpe.model.model import Model
from anytime_mpe.model.result import Result
from anytime_mpe.queries.solver_query import Snapshot, SolverQuery
from anytime_mpe.queries.standing import StandingQuery
from anytime_mpe.questions.explanation.answers import read_result
from anytime_mpe.questions.explanation.start import start_from

MOST_SEARCHES = 16
_Answer = TypeVar("_Answer")


@dataclass(slots=True)
class LastExplanation:
    """Where the next search for the same explanation starts, whatever its findings."""

    query: SolverQuery[Any]
    earlier: Result | None = None

    def result(self) -> Result | None:
        best = self.query.best()
        return self.earlier if best.states is None else best


class Searches:
    """A `Runner`. Each search goes on for ``idle`` seconds after its last follower."""

    def __init__(
        self, dispatcher: Dispatcher, findings: Findings, last: dict[Hashable, LastExplanation]
    ) -> None:
        self.findings, self.idle = findings, 0.0
        self.portfolio, self.profile = dispatcher.portfolio, dispatcher.profile
        self._dispatcher, self._last = dispatcher, last
        self._standing: dict[Hashable, StandingQuery] = {}
        self._lock = threading.Lock()

    def start(
        self, request: Request, model: Model, read: Callable[[Snapshot], _Answer]
    ) -> SolverQuery[_Answer]:
        if request.work:  # what went before must not change a repeatable query
            return self._dispatcher.start(request, model, read)
        key = self._key(request, model)
        with self._lock:
            standing = self._standing.get(key)
            if not (standing and standing.can_serve(request.clock, self.idle)):
                if len(self._standing) >= MOST_SEARCHES:
                    self._standing.pop(next(iter(self._standing))).retire()
                standing = self._standing[key] = self._search(request, model, read)
            follower = replace(standing.request, clock=request.clock)
            return self._dispatcher.start(follower, model, read, standing)

    def retire(self) -> None:
        """End each search with its last follower."""
        with self._lock:
            self.idle = 0.0
            for standing in self._standing.values():
                standing.retire()

    def _search(
        self, request: Request, model: Model, read: Callable[[Snapshot], Any]
    ) -> StandingQuery:
        clock = Clock(request.clock.seconds + self.idle, request.clock.elapsed())
        # Without a new seed, a search that begins again would repeat itself.
        request = replace(request, clock=clock, seed=request.seed or next(self._dispatcher.numbers))
        if read is not read_result:
            return StandingQuery(self._dispatcher.start(request, model, read), self.idle)
        key = model, _content(request.over)
        earlier = last.result() if (last := self._last.pop(key, None)) else None
        if earlier and not request.start:
            request.start = start_from(earlier, model, request.findings, request.over)
        query = self._dispatcher.start(request, model, read)
        if len(self._last) >= MOST_SEARCHES:
            self._last.clear()
        self._last[key] = LastExplanation(query, earlier)
        return StandingQuery(query, self.idle)

    def _key(self, request: Request, model: Model) -> tuple[Any, ...]:
        """Equal for the requests that one search can serve."""
        objective, findings, evidence = request.question, request.findings, None
        if findings is not self.findings:  # as in some parts of a diagnosis
            soft = ((at, row.tobytes()) for at, row in findings.likelihoods.items())
            evidence = findings.observed.tobytes(), *soft
        asked = (_content(getattr(objective, part.name)) for part in fields(objective))
        chosen = (request.solvers or request.profile) and repr(
            (request.solvers, request.members, request.profile)
        )
        limits = request.seed, request.memory_limit, request.gap, request.target, request.width
        start = request.start and _content(request.start.answer.states)
        return model, evidence, type(objective), *asked, request.over is None, chosen, limits, start


def _content(value: Any) -> Hashable:
    return value.tobytes() if isinstance(value, np.ndarray) else value
