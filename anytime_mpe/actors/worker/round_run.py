"""A lineup of a query that is limited by work, run so that nothing outside it can sway it."""

from anytime_mpe.actors.memory_pool import MemoryPool, PooledBudget
from anytime_mpe.actors.messages import Report, RoundOrder, RoundReport, WorkOrder
from anytime_mpe.actors.worker.lineup_run import LineupRun
from anytime_mpe.inference.memory import OverBudgetError
from anytime_mpe.inference.problem import Problem
from anytime_mpe.inference.shared_work import SharedWorkTable

LOOK_SECONDS = 0.05  # a run without a round is looked at this often, in case it was stopped


class _FixedBudget(PooledBudget):
    """Shows its whole allowance whatever other queries hold, until the pool refuses it."""

    def __init__(self, order: WorkOrder, problem: Problem, pool: MemoryPool) -> None:
        super().__init__(order.memory, pool, order.overdraft)
        self._model_bytes = problem.packed.nbytes
        if order.overdraft < 1:  # it fits the engine, of which a process on Ray has only a part
            self._ceiling = max(self._ceiling, order.memory + self._model_bytes)
        self.was_refused = self.fits_alone = False

    @property
    def available(self) -> int:
        return super().available if self.was_refused else self._allowance - self.held

    def _check(self, size: int) -> None:
        if super().available < size <= self._allowance - self.held:
            self._pool.reclaim()
            if size > super().available:
                self.was_refused = True
                self.fits_alone = self._model_bytes + self.held + size <= self._ceiling
                raise OverBudgetError("needs more memory than the engine has left")
        super()._check(size)


class RoundRun(LineupRun):
    """Hears only at the start of a round, and reports only at its end.

    It shares no work with other threads or earlier queries. If those hold memory that it needs,
    it frees its own, waits, and goes through the same rounds again.
    """

    memory: _FixedBudget
    _number: int
    _until: int  # the work at which the round ends
    _reports: list[Report] | None  # None between rounds

    def __init__(self, order: WorkOrder, problem: Problem, pool: MemoryPool, actor: object) -> None:
        self.rounds = {own.number: own for own in order.rounds}  # any thread may add one
        self._problem, self._pool, self._actor = problem, pool, actor
        self._pause = LOOK_SECONDS
        self._begin(order)

    def wait(self) -> float:
        return super().wait() if self._number in self.rounds else LOOK_SECONDS

    def step(self, preferred: str | None = None) -> Report | None:
        """Run a slice, and at the end of a round return all its reports in one."""
        current, order = self.rounds[self._number], self.order
        if self._reports is None:
            self._reports = []
            self._until += current.work
            for method, *arguments in current.messages:
                getattr(self._actor, method)(*arguments)
        reports = self._reports
        if self.work < self._until and (report := super().step()) is not None:
            reports.append(report)
        if self.memory.was_refused and self._starts_again(current):
            return None
        is_last = bool(reports) and reports[-1].last
        if self.work < self._until and not is_last:
            return None
        if not current.is_kept:
            self.rounds.pop(self._number - 1, None)
        self._number, self._reports = self._number + 1, None
        return RoundReport(
            *(order.query, order.worker, f"round {current.number}", (0.0, 0.0, 0.0)),
            work=self.work,
            last=is_last,
            number=current.number,
            reports=tuple(reports),
            is_repeatable=not self.memory.was_refused,
        )

    def _begin(self, order: WorkOrder) -> None:
        order = order._replace(shared_work=SharedWorkTable())
        memory = _FixedBudget(order, self._problem, self._pool)
        super().__init__(order, self._problem.apart(), self._pool, memory)
        self._number, self._until, self._reports = order.rounds[0].number, 0, None

    def _starts_again(self, current: RoundOrder) -> bool:
        clock = self.order.clock
        starts_at = clock.elapsed() + self._pause
        if not (self.memory.fits_alone and current.is_kept and starts_at < clock.seconds / 2):
            return False
        self.close()
        self._pause *= 2
        self._begin(self.order._replace(starts_at=starts_at))
        return True
