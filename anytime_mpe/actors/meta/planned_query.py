"""A query that has a plan: the orders that its workers follow, and each change to them."""

import threading
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Protocol

from anytime_mpe.actors.messages import Report, RoundOrder, Slice, WorkOrder
from anytime_mpe.actors.meta.planning import Planning
from anytime_mpe.actors.meta.shared_proof import SharedProof
from anytime_mpe.actors.worker.lineup_run import LineupRun
from anytime_mpe.inference.objectives import Incumbent
from anytime_mpe.inference.problem import Problem
from anytime_mpe.inference.subproblems import Allotment
from anytime_mpe.inference.task import Split
from anytime_mpe.model.plan import Plan, Restarts
from anytime_mpe.policies.planning.allocation import FIRST_ANSWER
from anytime_mpe.policies.restarts.online import OnlineRestarts
from anytime_mpe.policies.teams import FIRST_ESTIMATE
from anytime_mpe.solvers.split_proof import SPLIT_PROOF

_FIRST = (FIRST_ANSWER, FIRST_ESTIMATE)


class Worker(Protocol):
    """A `SolverActor`, or the way to one. No method waits for it."""

    def assign(self, order: WorkOrder, problem: Problem, begun: LineupRun | None) -> None: ...
    def share(
        self, query: int, best: Incumbent, log10_upper_bound: float, solver: str | None
    ) -> None: ...
    def reallocate(self, query: int, lineup: Mapping[str, float]) -> None: ...
    def set_restarts(self, query: int, restarts: Mapping[str, Restarts]) -> None: ...
    def join_split(self, query: int, split: Split) -> None: ...
    def allot(self, query: int, allotment: Allotment) -> None: ...
    def add_round(self, query: int, granted: RoundOrder) -> None: ...
    def set_deadline(self, query: int, seconds: float) -> None: ...
    def stop(self, query: int) -> None: ...


@dataclass(slots=True, eq=False)
class PlannedQuery:
    """The second phase of a `QueryState`, whose lock guards it."""

    planning: Planning
    plan: Plan
    orders: dict[int, WorkOrder]  # by worker, for those that are not finished
    all_workers: Mapping[int, Worker]
    proof: SharedProof
    handed_over: bool = False
    fits: dict[str, OnlineRestarts] = field(default_factory=dict)
    # A lock apart, so that a fit never delays the result.
    fits_lock: threading.Lock = field(default_factory=threading.Lock)

    def first_answer_order(self) -> WorkOrder | None:
        """The order whose first slice is for a first answer, if any."""
        orders = self.orders.values()
        return next((own for own in orders if next(iter(own.lineup)) in _FIRST), None)

    def workers(self) -> dict[int, Worker]:
        """Those that are at work on the query."""
        if not self.handed_over:
            return {}
        return {number: own for number in self.orders if (own := self.all_workers.get(number))}

    def assign(self, number: int, best: Incumbent, begun: LineupRun | None = None) -> None:
        if worker := self.all_workers.get(number):
            order = self.orders[number]._replace(best=best, restarts=self.plan.restarts)
            worker.assign(order, self.planning.problem, begun)
            if split := self.proof.split:
                self._send_split(split, [number])

    def reassign(self, number: int, best: Incumbent, culprit: Slice | None) -> None:
        """Give a lost worker's order to its successor, without the solver that was to blame."""
        order = self.orders[number]
        lineup = dict(order.lineup)
        if culprit is not None and culprit.query == order.query:
            lineup.pop(culprit.solver, None)
            if culprit.solver == SPLIT_PROOF:
                order = order._replace(proof_workers=1)
        if lineup:
            self.orders[number] = order._replace(lineup=lineup)
            self.assign(number, best)
        else:
            del self.orders[number]

    def follow(self, better: Plan) -> None:
        """Change to ``better`` as far as a query under way can: its workers and memory are set."""
        running = self.plan
        same_workers = len(better.lineups) == len(running.lineups)
        lineups = better.lineups if same_workers else running.lineups
        self.plan = replace(better, lineups=lineups, head_start=running.head_start)
        self.set_restarts(running.restarts)
        if same_workers:
            for number, order in self.orders.items():
                self.orders[number] = order._replace(lineup=lineups[order.place])
            for number, worker in self.workers().items():
                worker.reallocate(self.planning.request.query, self.orders[number].lineup)

    def set_restarts(self, changed: Mapping[str, Restarts]) -> None:
        self.plan = replace(self.plan, restarts={**self.plan.restarts, **changed})
        for worker in self.workers().values():
            worker.set_restarts(self.planning.request.query, self.plan.restarts)

    def consider_split(self, worker: int, split: Split, work: int) -> None:
        """Share a worker's proof, unless the workers have one that is about as short."""
        if self.proof.takes_up(worker, split, work):
            self._send_split(split, self.orders)

    def take_outcomes(self, report: Report) -> float:
        """Keep a worker supplied with subproblems. Returns the query's bound by them."""
        self._send_allotments(self.proof.take(report))
        return self.proof.log10_upper_bound

    def _send_split(self, split: Split, numbers: Collection[int]) -> None:
        workers, query = self.workers(), self.planning.request.query
        sharing = [number for number in workers if self.orders[number].proof_workers > 1]
        for number in filter(numbers.__contains__, sharing):
            workers[number].join_split(query, split)
        self._send_allotments(self.proof.regroup(sharing, numbers))

    def _send_allotments(self, allotments: Mapping[int, Allotment]) -> None:
        for number, allotment in allotments.items():
            if worker := self.all_workers.get(number):
                worker.allot(self.planning.request.query, allotment)
