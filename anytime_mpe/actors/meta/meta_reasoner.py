"""The meta-reasoner: admits and plans each query, and routes every message to it."""

import logging
from collections.abc import Callable, Hashable

from anytime_mpe.actors.memory_pool import MemoryPool
from anytime_mpe.actors.messages import Estimate, Report, Request, Slice
from anytime_mpe.actors.meta.admission import NeverFitsError, Packers, admit, repeatable_memory
from anytime_mpe.actors.meta.first_answer import known_at_first
from anytime_mpe.actors.meta.inline import hand_over, order_to_run_inline, run_inline
from anytime_mpe.actors.meta.planned_query import PlannedQuery, Worker
from anytime_mpe.actors.meta.planning import Planning, repair_for
from anytime_mpe.actors.meta.query_state import QueryState
from anytime_mpe.actors.meta.reports import consider
from anytime_mpe.actors.meta.rounds import Rounds
from anytime_mpe.actors.meta.shared_proof import SharedProof
from anytime_mpe.actors.packed_models import PackedModels
from anytime_mpe.inference.memory import OverBudgetError
from anytime_mpe.model.model import Model
from anytime_mpe.model.plan import Plan
from anytime_mpe.policies.features.costs import Budget
from anytime_mpe.policies.features.model import has_model_features
from anytime_mpe.policies.planning.compiling import is_tiny
from anytime_mpe.policies.planning.planner import Planner

NO_ROOM = "The query could not start: other queries held the memory that memory_limit allows."

_log = logging.getLogger("anytime_mpe")


class MetaReasoner:
    """Serves any number of queries. It has no loop of its own: any thread may call any method.

    Parameters
    ----------
    pool
        The memory for packed models, for each query's own state, and for lineups that run inline.
    memory
        The bytes that all workers have together.
    inline_seconds
        How long a lineup may run inline before it goes to a worker.
    """

    def __init__(
        self, planner: Planner, pool: MemoryPool, memory: int, inline_seconds: float
    ) -> None:
        self.workers: dict[int, Worker] = {}
        self._relays: dict[int, Hashable] = {}  # by worker
        self._planner = planner
        self._pool = pool
        self.memory = memory
        self._inline_seconds = inline_seconds
        self._running: dict[int, QueryState] = {}
        self.packed = PackedModels(pool)
        self._packers = Packers()

    def submit(self, request: Request, model: Model, publish: Callable[[Estimate], None]) -> None:
        """Start a query. ``publish`` gets its estimates, in order, and must not block."""
        state = self._running[request.query] = QueryState(request, publish, self._running)
        packed, has_sums = self.packed.get(model), request.question.has_sums
        form = packed.form(has_sums) if packed and packed.has_form(has_sums) else None
        if is_tiny(model) or (form and has_model_features(form)):
            self._launch(state, model)
        else:
            self._packers.run(self._launch, state, model)

    def report(self, report: Report) -> None:
        """Take a worker's news, checking every assignment in it."""
        state = self._running.get(report.query)
        if state and (rounds := state.rounds):
            rounds.take(report)
        elif state and state.planned and state.planned.handed_over:
            consider(state, state.planned, report)

    def set_deadline(self, query: int, seconds: float) -> None:
        if state := self._running.get(query):
            with state.lock:
                state.request.clock.seconds = seconds
                for worker in state.planned.workers().values() if state.planned else ():
                    worker.set_deadline(query, seconds)

    def stop(self, query: int, fault: str = "") -> None:
        """End a query now, and publish its last estimate."""
        if state := self._running.get(query):
            if rounds := state.rounds:
                rounds.cut_short()
            with state.lock:
                state.known.note_fault(fault)
                state.is_repeatable = False
                state.finish()

    def replace_worker(
        self,
        number: int,
        worker: Worker | None,
        fault: str = "",
        culprit: Slice | None = None,
        relay: Hashable = None,
    ) -> None:
        """Give a lost worker's orders to ``worker``, leaving out the solver that was to blame."""
        if worker is None:
            self.workers.pop(number, None)
        else:
            self.workers[number], self._relays[number] = worker, relay
        for state in list(self._running.values()):
            with state.lock:
                planned = None if state.closed else state.planned
                if planned and planned.handed_over and number in planned.orders:
                    if state.rounds and state.rounds.runs_again(number, culprit):
                        continue
                    state.known.note_fault(fault)
                    planned.reassign(number, state.known.best, culprit)
                    if planned.orders:
                        state.publish()
                    else:
                        state.finish()
            if rounds := state.rounds:
                rounds.take()  # the others may have waited for this worker alone

    def close(self) -> None:
        for query in list(self._running):
            self.stop(query)
        self._packers.close()
        self.packed.clear()

    def _launch(self, state: QueryState, model: Model) -> None:
        try:
            if state.closed or not (planned := self._plan(state, model)):
                return
            if order := order_to_run_inline(state, planned):
                run_inline(state, planned, order, self._pool, self._inline_seconds)
            else:
                hand_over(state, planned)
        except NeverFitsError as error:
            self.stop(state.request.query, str(error))
        except OverBudgetError:
            with state.lock:
                if not state.closed and not state.known.faults:
                    state.known.note_fault(NO_ROOM)
                    state.publish()
            self._packers.retry(self._launch, state, model)
        except Exception as error:
            _log.exception("A query could not be planned.")
            self.stop(state.request.query, f"The query could not be planned: {error!r}")

    def _plan(self, state: QueryState, model: Model) -> PlannedQuery | None:
        """Apply the evidence and make the plan. Returns None if nothing is left to do."""
        request = state.request
        limit, actors = request.memory_limit or self.memory, 1 + len(self.workers)
        problem, memory = admit(
            model,
            request.findings,
            request.question,
            actors,
            self.packed,
            limit,
            limit / self.memory,
        )
        known = known_at_first(request, problem)
        with state.lock:
            state.known = known
            if known.trace and not state.closed:
                state.publish()

        if request.work:
            problem, memory = problem.apart(), repeatable_memory(model, problem, request)
            state.is_repeatable &= len(self.workers) == request.workers
        budget = Budget(max(state.seconds_left(), 1e-6), max(1, len(self.workers)), memory)
        planning = Planning(
            self._planner, request, problem, budget, repair_for(request, problem, known.best)
        )
        if request.work and not request.solvers and known.best.states is None:
            planning.seek_answer()
        plan = planning.plan()
        with state.lock:
            orders = planning.orders(plan, self._workers_for(plan), known.best, self.memory)
            relays = {} if request.work else self._relays  # rounds pass through them unread
            state.planned = PlannedQuery(planning, plan, orders, self.workers, SharedProof(relays))
            if request.work and not state.closed:
                state.rounds = Rounds(state, state.planned, request.work)
            if state.is_settled or not orders:
                state.finish()
            return None if state.closed else state.planned

    def _workers_for(self, plan: Plan) -> list[int]:
        """The least busy come first, if the plan leaves some out."""
        numbers = sorted(self.workers) or [0]
        if len(plan.lineups) < len(numbers) and len(self._running) > 1:
            others = [own.planned.orders for own in list(self._running.values()) if own.planned]
            numbers.sort(key=lambda number: sum(number in orders for orders in others))
        return numbers
