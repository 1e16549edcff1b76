"""Who solves each block of a table: the caller's threads, or the workers of a cluster.

The threads begin. Workers join in if the table lasts, and if what its blocks have cost shows that
they would make it quicker. The threads repeat any block that a worker loses or is late with.
"""

from collections import Counter, deque
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass
from math import inf
from queue import Empty, SimpleQueue
from time import monotonic
from typing import NamedTuple

from anytime_mpe.actors.background import Background
from anytime_mpe.actors.cores import usable_cpus
from anytime_mpe.actors.hosts.host import CALLS_AT_ONCE, Caller, Host, SharedFunction, Spread
from anytime_mpe.batch.block_solver import BlockOutcome, BlockSolver, to_send
from anytime_mpe.batch.costs import CaseCosts, CostMeter
from anytime_mpe.formats.cases import CaseBlock
from anytime_mpe.kernels.exact.lanes import LANES
from anytime_mpe.model.errors import InputError

BLOCK_SECONDS = 0.05  # for which a Ctrl-C may have to wait
START_SECONDS = 1.0  # a shorter table would not repay the workers' getting ready
SURVEY_SECONDS = 0.25  # between looks at the costs and at the workers
SECONDS_PER_BYTE = 5e-8  # a table first lasts ten times as long as storing its circuits takes
LEAST_GAIN_SECONDS = 0.004  # for each block; sending one takes about half of that
LATE_BLOCKS, LATE_SECONDS = 5, 0.05  # a worker has the time of so many blocks, and so much more
REST_FACTOR = 10  # a late worker gets nothing for so many times as long


class TablePlan(NamedTuple):
    solver: BlockSolver
    threads: int
    case_seconds: float  # expected at most
    most_rows: int  # of a block
    most_ahead: int  # rows that are read and not yet written
    sent_bytes: int  # of the model and the circuits
    worker_bytes: int  # with their buffers
    memory_share: float  # the part of a worker's memory that those may take

    def rows(self, case_seconds: float) -> int:
        """For a block of cases that take so long."""
        rows = min(self.most_rows, BLOCK_SECONDS / case_seconds if case_seconds else inf)
        return LANES * max(1, int(rows) // LANES)


@dataclass(eq=False)
class _PendingBlock:
    block: CaseBlock
    worker: Caller | None = None  # None once the threads have it
    due: float = inf
    outcome: BlockOutcome | Exception | None = None


class _Attempt(NamedTuple):
    pending: _PendingBlock
    worker: Caller | None  # None for the threads
    outcome: BlockOutcome | Exception | None  # None if the worker lost it


class BlockSchedule:
    """The threads and workers work ahead, while the caller reads and writes.

    Attributes
    ----------
    rows
        The most that the next block should have. With workers it goes by measured times, since
        small blocks would not repay their sending.
    """

    def __init__(self, plan: TablePlan, host: Host) -> None:
        self._plan, self._host, self.rows = plan, host, plan.rows(plan.case_seconds)
        self._window: deque[_PendingBlock] = deque()
        self._ended: SimpleQueue[_Attempt] = SimpleQueue()
        self._unformatted: deque[_Attempt] = deque()
        self._held: Counter[Caller | None] = Counter()  # unfinished blocks; None is the threads
        self._resting: dict[Caller, float] = {}  # until when
        self._meter, self._costs, self._patience = CostMeter(), CaseCosts(), inf
        self._spread: Spread | None = None
        self._workers: list[Caller] = []
        self._survey_at = monotonic() + max(START_SECONDS, SECONDS_PER_BYTE * plan.sent_bytes)

    def outcomes(
        self, blocks: Iterator[CaseBlock]
    ) -> Generator[tuple[CaseBlock, BlockOutcome], None, None]:
        """In order."""
        with ExitStack() as self._stack:
            self._threads = Background(self._plan.threads, "anytime-mpe-blocks")
            self._stack.enter_context(closing(self._threads))
            try:
                for block in blocks:
                    self._meter.note_read(block)
                    self._start(block)
                    yield from self._finished(until=self._has_room)
            except InputError:  # the rows before the fault still get their answers
                yield from self._finished(until=lambda: not self._window)
                raise
            yield from self._finished(until=lambda: not self._window)

    def _start(self, block: CaseBlock) -> None:
        if monotonic() >= self._survey_at and len(block.lines):
            self._survey(block)
        self._window.append(pending := _PendingBlock(block))
        worker = min(self._usable_workers(), key=self._held.__getitem__, default=None)
        if worker and self._held[worker] < CALLS_AT_ONCE and len(block.lines):
            pending.worker, pending.due = worker, monotonic() + self._patience
            self._held[worker] += 1
            self._workers.sort(key=lambda other: other is worker)  # so that equals take turns
            ended = self._ended
            worker.start(
                to_send(block), lambda outcome: ended.put(_Attempt(pending, worker, outcome))
            )
        else:
            self._give_to_threads(pending)

    def _survey(self, sample: CaseBlock) -> None:
        plan, costs = self._plan, self._meter.costs()
        rows = plan.rows(min(plan.case_seconds, costs.finding + costs.formatting))
        self._costs, self._patience = costs, LATE_SECONDS + LATE_BLOCKS * rows * costs.elapsed
        self._survey_at = monotonic() + SURVEY_SECONDS
        if not self._spread and rows * costs.gain(plan.threads, inf) >= LEAST_GAIN_SECONDS:
            # Workers on the caller's node have only its cores, but a GIL each.
            cores = min(self._host.workers, usable_cpus())
            is_for_near = rows * costs.gain(plan.threads, cores) >= LEAST_GAIN_SECONDS
            function, memory = plan.solver.with_own_buffers(), plan.worker_bytes
            shared = SharedFunction(
                function, to_send(sample), memory, plan.memory_share, is_for_near
            )
            if spread := self._host.spread(shared):
                self._spread = self._stack.enter_context(closing(spread))
            else:
                self._survey_at = inf
        if self._spread:
            self._workers = list(self._spread.callers())
            self.rows = rows if self._usable_workers() else plan.rows(plan.case_seconds)

    def _usable_workers(self) -> list[Caller]:
        at, resting = monotonic(), self._resting
        return [one for one in self._workers if one.is_ready and resting.get(one, at) <= at]

    def _has_room(self) -> bool:
        """For one more block. Each worker on the caller's node takes the place of a thread."""
        workers, threads = self._usable_workers(), self._plan.threads
        if not workers:
            return len(self._window) < threads + 2
        most = min((LATE_BLOCKS + 1) * (threads + len(workers)), self._plan.most_ahead // self.rows)
        threads -= sum(worker.is_near for worker in workers)
        is_free = self._held[None] < CALLS_AT_ONCE * min(threads, self._costs.most_threads)
        is_free |= any(self._held[worker] < CALLS_AT_ONCE for worker in workers)
        return is_free and len(self._window) < max(most, self._plan.threads + 2)

    def _finished(self, until: Callable[[], bool]) -> Iterator[tuple[CaseBlock, BlockOutcome]]:
        """New blocks go out before old ones are written, so that nobody waits for the caller."""
        while True:
            while not self._ended.empty():
                self._note(self._ended.get())
            if until():
                return
            if self._window and (outcome := self._window[0].outcome):
                if isinstance(outcome, Exception):
                    raise outcome
                yield self._window.popleft().block, outcome
            elif self._unformatted:
                self._format(self._unformatted.popleft())
            else:
                self._wait()

    def _wait(self) -> None:
        due = min((pending.due for pending in self._window), default=inf)
        try:
            self._note(self._ended.get(timeout=min(max(due - monotonic(), 0), SURVEY_SECONDS)))
        except Empty:
            for pending in self._window:
                if pending.worker and pending.due <= monotonic():
                    self._resting[pending.worker] = inf
                    self._give_to_threads(pending)

    def _note(self, attempt: _Attempt) -> None:
        pending, worker, outcome = attempt
        if not worker:
            self._unformatted.append(attempt)
            return
        self._held[worker] -= 1
        if not pending.worker:
            self._resting[worker] = monotonic() + REST_FACTOR * self._patience
        if outcome:
            pending.outcome, pending.due = outcome, inf
        elif pending.worker:
            self._give_to_threads(pending)

    def _give_to_threads(self, pending: _PendingBlock) -> None:
        pending.worker, pending.due = None, inf
        self._held[None] += 1
        self._threads.run(self._find, pending)

    def _find(self, pending: _PendingBlock) -> None:
        try:
            with self._meter.finding(pending.block):
                outcome: BlockOutcome | Exception = self._plan.solver.find(pending.block)
        except Exception as error:
            outcome = error
        self._ended.put(_Attempt(pending, None, outcome))

    def _format(self, attempt: _Attempt) -> None:
        """The caller does this for its threads, which would only queue for the GIL."""
        pending, _, outcome = attempt
        self._held[None] -= 1
        if isinstance(outcome, BlockOutcome) and not pending.outcome:
            with self._meter.formatting(pending.block):
                outcome = self._plan.solver.with_texts(pending.block, outcome)
        pending.outcome = pending.outcome or outcome
