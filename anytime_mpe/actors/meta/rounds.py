"""Runs a query that is limited by work in rounds, so that no timing can change its course.

Reports are considered when every worker has ended the round, in the order of their work. Whatever
that has to tell a worker goes with the next round that is granted. Workers are granted a round in
advance, so that they need not wait for each other or for the network.
"""

import threading
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from operator import attrgetter
from typing import Any, cast

from anytime_mpe.actors.mailbox import Mailbox
from anytime_mpe.actors.messages import Report, RoundOrder, RoundReport, Slice, WorkOrder
from anytime_mpe.actors.meta.planned_query import PlannedQuery, Worker
from anytime_mpe.actors.meta.query_state import QueryState
from anytime_mpe.actors.meta.reports import consider
from anytime_mpe.inference.problem import Problem
from anytime_mpe.inference.work import WORK_PER_SECOND

OPEN_ROUNDS = 2
# A worker's round is this part of all before it, within these amounts of work.
ROUND_SHARE, SHORTEST_ROUND, LONGEST_ROUND = 8, 2_000_000, 50_000_000
MOST_KEPT_BYTES = 2**26  # of answers in past rounds, with which a lineup can be run again


class _RoundPort:
    """Stands in for a worker. Any message that has no method here waits for its next round."""

    def __init__(self, number: int, workers: Mapping[int, Worker], starts_at: float) -> None:
        self._number, self._workers = number, workers
        self.starts_at = starts_at  # in work
        self.granted = 0
        self.order: WorkOrder | None = None
        self.rounds: list[RoundOrder] = []
        self.mail = Mailbox()
        self.received: dict[int, RoundReport] = {}

    def __getattr__(self, method: str) -> Callable[..., None]:
        return partial(self._post, method)

    def assign(self, order: WorkOrder, problem: Problem, begun: object = None) -> None:
        self.order = order
        self._send(
            "assign", order._replace(rounds=tuple(self.rounds), starts_at=0.0), problem, None
        )

    def set_deadline(self, query: int, seconds: float) -> None:
        self._send("set_deadline", query, seconds)

    def stop(self, query: int) -> None:
        self._send("stop", query)

    def grant(self, number: int, work: int, is_kept: bool) -> None:
        self.rounds.append(
            granted := RoundOrder(number, work, tuple(self.mail.messages()), is_kept)
        )
        self.granted, self.mail = self.granted + work, Mailbox()
        if not is_kept:
            del self.rounds[:-OPEN_ROUNDS]
        if self.order:
            self._send("add_round", self.order.query, granted)

    def _post(self, method: str, *arguments: Any) -> None:
        self.mail.add((method, *arguments))

    def _send(self, method: str, *arguments: Any) -> None:
        if worker := self._workers.get(self._number):
            getattr(worker, method)(*arguments)


class Rounds:
    """Comes between a `PlannedQuery` and its workers. Make it with the query's lock held."""

    def __init__(self, state: QueryState, planned: PlannedQuery, work: int) -> None:
        self._state, self._planned, self._left = state, planned, work
        alone = SHORTEST_ROUND * planned.plan.inline  # in place of running inline
        self._ports = {
            number: _RoundPort(
                number,
                planned.all_workers,
                max(order.starts_at * WORK_PER_SECOND, alone * (order.place > 0)),
            )
            for number, order in planned.orders.items()
        }
        planned.all_workers = cast(Mapping[int, Worker], dict(self._ports))
        self._turn = threading.Lock()  # taken before the query's lock
        self._considered = self._granted = self._position = self._kept_bytes = 0
        self._grant()

    def take(self, report: Report | None = None) -> None:
        """Note a report, if any, and consider each round that all workers have now ended."""
        state = self._state
        with self._turn:
            if isinstance(report, RoundReport):
                port = self._ports.get(report.worker)
                if port and self._considered <= report.number < self._granted:
                    port.received[report.number] = report
            elif report is not None:  # the worker could not start
                state.is_repeatable = False
                consider(state, self._planned, report)
            while not state.closed and (ended := self._ended()):
                self._consider(ended)

    def cut_short(self) -> None:
        """Consider what has come of rounds that some worker has not ended."""
        with self._turn:
            self._state.is_repeatable = False
            for port in self._ports.values():
                self._take_reports(port.received.values())

    def runs_again(self, number: int, culprit: Slice | None) -> bool:
        """Have a lost worker's successor go through the same rounds, if that can be done."""
        port = self._ports[number]
        is_blamed = culprit is not None and culprit.query == self._state.request.query
        if port.order and self._state.is_repeatable and port.rounds[-1].is_kept and not is_blamed:
            port.assign(port.order, self._planned.planning.problem)
            return True
        self._state.is_repeatable = False
        port.received = {}
        del port.rounds[: -max(self._granted - self._considered, 1)]
        return False

    def _ended(self) -> list[RoundReport]:
        with self._state.lock:
            ports = [self._ports[number] for number in self._planned.orders]
            if not all(self._considered in port.received for port in ports):
                return []
            ended = [port.received.pop(self._considered) for port in ports]
            self._considered += 1
            self._state.is_repeatable &= all(own.is_repeatable for own in ended)
            return ended

    def _consider(self, ended: list[RoundReport]) -> None:
        state, best = self._state, self._state.known.best
        self._take_reports(ended)
        with state.lock:
            if state.closed:
                return
            for own in ended:
                state.note_work(own)
                if own.last:
                    self._left += self._ports[own.worker].granted - own.work
            if state.known.best is not best and state.known.best.states is not None:
                self._kept_bytes += state.known.best.states.nbytes
            self._grant()
            if self._considered == self._granted:
                state.finish()

    def _take_reports(self, ended: Iterable[RoundReport]) -> None:
        reports = [report for own in ended for report in own.reports]
        for report in sorted(reports, key=attrgetter("work")):  # ties stay in the plan's order
            if not self._state.closed:
                consider(self._state, self._planned, report)

    def _grant(self) -> None:
        ports = [self._ports[number] for number in self._planned.orders]
        while ports and self._left > 0 and self._granted < self._considered + OPEN_ROUNDS:
            begun = [port for port in ports if port.starts_at <= self._position] or ports
            length = min(max(self._position // ROUND_SHARE, SHORTEST_ROUND), LONGEST_ROUND)
            length = min(length, -(-self._left // len(begun)))
            is_kept = self._kept_bytes <= MOST_KEPT_BYTES
            for port in ports:
                port.grant(self._granted, length * (port in begun), is_kept)
            self._left -= length * len(begun)
            self._position += length
            self._granted += 1
