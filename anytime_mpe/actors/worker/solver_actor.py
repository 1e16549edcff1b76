"""A worker: one thread that interleaves the lineups of all running queries."""

import logging
import threading
from collections import deque
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from operator import itemgetter
from time import sleep

from anytime_mpe.actors.memory_pool import MemoryPool
from anytime_mpe.actors.messages import Message, Report, RoundOrder, Slice, WorkOrder
from anytime_mpe.actors.worker.lineup_run import LineupRun
from anytime_mpe.actors.worker.round_run import RoundRun
from anytime_mpe.inference.objectives import Incumbent
from anytime_mpe.inference.problem import Problem
from anytime_mpe.inference.subproblems import Allotment
from anytime_mpe.inference.task import Split
from anytime_mpe.jit.clock import now
from anytime_mpe.model.plan import Restarts

# A query's share of a worker is inverse to its time left, but at least this part of the largest.
LEAST_SHARE = 1 / 8
# Freeing memory holds the GIL, so freeing this much waits until the caller has its result.
SLOW_TO_FREE_BYTES = 2**22
FREE_AFTER_SECONDS = 0.01
# At a deadline the caller needs a core and the GIL, even if other queries keep every worker busy.
STEP_ASIDE_SECONDS = 0.0003

_by_service_and_deadline = itemgetter(0, 1)
_log = logging.getLogger("anytime_mpe")


@dataclass(slots=True, eq=False)
class _ActiveQuery:
    run: LineupRun
    served: float  # seconds of work, weighted by the inverse of the query's share
    stopped: bool = False


class SolverActor:
    """Runs orders and sends reports. Every method returns at once, and any thread may call it."""

    def __init__(self, send: Callable[[Report], None], pool: MemoryPool) -> None:
        self._send = send
        self._pool = pool
        self._active: dict[int, _ActiveQuery] = {}
        self._to_free: deque[tuple[float, LineupRun]] = deque()
        # Callers take the lock itself: a Ctrl-C in a condition's `__enter__` leaves it held.
        self._lock = threading.RLock()
        self._changed = threading.Condition(self._lock)
        self._closed = self._has_new_round = False
        self._slices = 0
        self._current: _ActiveQuery | None = None
        self._thread = threading.Thread(target=self._work, name="anytime-mpe-worker", daemon=True)
        self._thread.start()

    def assign(
        self,
        order: WorkOrder,
        problem: Problem,
        begun: LineupRun | None = None,
        mail: Iterable[Message] = (),
    ) -> None:
        """Start on an order, or carry on with a run that has ``begun`` it. ``mail`` came since."""
        if order.rounds:
            begun = RoundRun(order, problem, self._pool, self)
        run = begun or LineupRun(order, problem, self._pool)
        run.lineup, run.restarts = order.lineup, order.restarts  # the plan may have changed since
        with self._lock:
            self._changed.notify()
            served = min((active.served for active in self._active.values()), default=0.0)
            if superseded := self._active.get(order.query):
                self._to_free.append((0.0, superseded.run))
            self._active[order.query] = _ActiveQuery(run, served)
            for method, *arguments in mail:  # before the thread sees a deadline that has moved
                getattr(self, method)(*arguments)

    def share(
        self, query: int, best: Incumbent, log10_upper_bound: float, solver: str | None
    ) -> None:
        if active := self._active.get(query):
            active.run.hear(best, log10_upper_bound, solver)

    def reallocate(self, query: int, lineup: Mapping[str, float]) -> None:
        if active := self._active.get(query):
            active.run.lineup = lineup

    def set_restarts(self, query: int, restarts: Mapping[str, Restarts]) -> None:
        if active := self._active.get(query):
            active.run.restarts = restarts

    def add_round(self, query: int, granted: RoundOrder) -> None:
        if (active := self._active.get(query)) and isinstance(active.run, RoundRun):
            active.run.rounds[granted.number] = granted
            with self._lock:
                self._has_new_round = True
                self._changed.notify()

    def join_split(self, query: int, split: Split) -> None:
        if active := self._active.get(query):
            active.run.split_part.heard = split

    def allot(self, query: int, allotment: Allotment) -> None:
        if active := self._active.get(query):
            active.run.split_part.allotment = allotment

    def set_deadline(self, query: int, seconds: float) -> None:
        if active := self._active.get(query):
            active.run.order.clock.seconds = seconds

    def stop(self, query: int) -> None:
        if active := self._active.get(query):
            active.stopped = True

    def stop_all(self) -> None:
        for query in list(self._active):
            self.stop(query)

    def current_slice(self) -> Slice | None:
        """What the worker is in the middle of; None when it is idle."""
        number, active = self._slices, self._current
        if active is None:
            return None
        run = active.run
        wanted = not active.stopped and run.order.clock.left() > 0
        blocking = run.has_others_waiting or len(self._active) > 1
        return Slice(number, run.order.query, run.solver, wanted, blocking)

    def close(self) -> None:
        """Drop all work after the present slice, and send nothing more."""
        with self._changed:
            self._closed = True
            self._changed.notify()

    def join(self, seconds: float) -> bool:
        """Wait for a closed worker's thread, and say whether it has ended."""
        self._thread.join(seconds)
        return not self._thread.is_alive()

    def _work(self) -> None:
        while not self._closed:
            self._take_turn()
        for active in list(self._active.values()):
            active.run.close()
        for _, run in self._to_free:
            run.close()
        self._active.clear()
        self._to_free.clear()

    def _take_turn(self) -> None:
        with self._changed:
            if not self._active and not self._closed:
                self._changed.wait(FREE_AFTER_SECONDS if self._to_free else None)
            queries, self._has_new_round = list(self._active.values()), False
        running, waits, expired = [], [], False
        for active in queries:
            left = active.run.order.clock.left()
            if active.stopped or left <= 0:
                self._drop(active)
                expired |= left <= 0
            elif (wait := active.run.wait()) > 0:
                waits.append(wait)
            else:
                running.append((active.served, left, active))
        if expired and running:
            sleep(STEP_ASIDE_SECONDS)
        if self._to_free:
            self._free_memory(for_newcomer=any(not entry[2].run.solver for entry in running))
        if running:
            _, left, active = min(running, key=_by_service_and_deadline)
            weight = min(left / min(entry[1] for entry in running), 1 / LEAST_SHARE)
            active.served += weight * self._run_slice(active)
        elif waits:
            with self._changed:
                if len(self._active) == len(waits) and not (self._closed or self._has_new_round):
                    self._changed.wait(min(waits))

    def _free_memory(self, for_newcomer: bool) -> None:
        needed_now = for_newcomer and self._pool.used > self._pool.capacity // 4
        while self._to_free and (needed_now or self._to_free[0][0] <= now()):
            self._to_free.popleft()[1].close()

    def _run_slice(self, active: _ActiveQuery) -> float:
        began = now()
        self._slices += 1
        self._current = active
        try:
            report = active.run.step()
            self._current = None
            if report is not None and not self._closed:
                active.stopped |= report.last
                self._send(report)
        except Exception:
            _log.exception("A worker dropped a query.")
            self._current, active.stopped = None, True
        return now() - began

    def _drop(self, active: _ActiveQuery) -> None:
        run = active.run
        with self._changed:
            if self._active.get(run.order.query) is not active:
                return
            del self._active[run.order.query]
        if run.memory.held < SLOW_TO_FREE_BYTES:
            run.close()
        else:
            self._to_free.append((now() + FREE_AFTER_SECONDS, run))
