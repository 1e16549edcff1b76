"""One running query as its caller will see it: what is known, and whether that is enough."""

import math
import threading
from collections.abc import Callable
from typing import Protocol

from anytime_mpe.actors.messages import Estimate, Report, Request, Slice
from anytime_mpe.actors.meta.best_known import BestKnown
from anytime_mpe.actors.meta.planned_query import PlannedQuery
from anytime_mpe.inference.work import WORK_PER_SECOND
from anytime_mpe.model.result import Activity, Status


class HeldReports(Protocol):
    """`Rounds`, which holds back a repeatable query's reports until a round's end."""

    def take(self, report: Report | None = None) -> None: ...
    def cut_short(self) -> None: ...
    def runs_again(self, number: int, culprit: Slice | None) -> bool: ...


class QueryState:
    """A request and all that has come of it. Hold ``lock`` to read or change it.

    It is pending until it has memory and a plan. Code that needs those takes the `PlannedQuery`.
    """

    def __init__(
        self,
        request: Request,
        publish: Callable[[Estimate], None],
        running: dict[int, "QueryState"],
    ) -> None:
        self.request = request
        self.lock = threading.Lock()
        self.known = BestKnown(request.question, math.inf)
        self.planned: PlannedQuery | None = None
        self.rounds: HeldReports | None = None  # if it is limited by work, and until it ends
        self.busy: dict[tuple[str, int], tuple[float, float, float]] = {}
        self.over_budget: list[str] = []  # why solvers retired, in case that leaves no answer
        self.closed = False
        self.is_repeatable = bool(request.work) and request.resumed is None
        self._work: dict[int, int] = {}  # as each worker last reported it
        self.published_at = -math.inf
        self._publish = publish
        self._running = running  # which it leaves when it ends

    @property
    def is_settled(self) -> bool:
        """Whether the caller has what it asked for."""
        request, known = self.request, self.known
        answer, beliefs = known.best.log10_prob, known.beliefs
        width = beliefs.doubt if beliefs and beliefs.ends is not None else math.inf
        return known.is_complete or (
            answer > -math.inf
            and (
                (request.target is not None and answer >= request.target - 1e-9)
                or (request.gap is not None and known.log10_upper_bound - answer <= request.gap)
                or (request.width is not None and width <= request.width)
            )
        )

    def seconds_left(self) -> float:
        """For decisions. A repeatable query goes by the work that each worker has left."""
        request = self.request
        if request.work is None:
            return request.clock.left()
        return max(request.work - self.known.work, 0) / request.workers / WORK_PER_SECOND

    def note_work(self, report: Report) -> None:
        before, self._work[report.worker] = self._work.get(report.worker, 0), report.work
        # A lineup that has begun again counts from nothing.
        self.known.work += report.work - before if report.work >= before else report.work

    def finish(self) -> None:
        """Stop the workers, and publish the last estimate."""
        if self.closed:
            return
        for worker in self.planned.workers().values() if self.planned else ():
            worker.stop(self.request.query)
        if self.planned and self.known.status is Status.FEASIBLE:
            self.planned.planning.remember(self.known.trace)
        has_estimate = self.known.beliefs or self.known.policy
        if self.over_budget and self.known.status is Status.UNKNOWN and not has_estimate:
            for fault in self.over_budget:
                self.known.note_fault(fault)
        # No call parts these two, so no Ctrl-C can, and `stop` completes what one cut short.
        self.closed, self.rounds = True, None
        del self._running[self.request.query]
        self.publish()

    def publish(self) -> None:
        known = self.known
        self.published_at = self.request.clock.elapsed()
        self._publish(
            Estimate(
                known.status,
                known.best,
                known.log10_upper_bound,
                known.solver,
                tuple(known.trace),
                self.planned.plan if self.planned else None,
                known.alternatives,
                known.ranking_proved,
                tuple([Activity(*who, *times) for who, times in self.busy.items()]),
                tuple(known.faults),
                self.closed,
                known.beliefs,
                known.source,
                known.conflict,
                None,
                known.work,
                self.closed and self.is_repeatable,
                known.policy,
            )
        )
