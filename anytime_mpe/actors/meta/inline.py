"""Starts a planned query: in the calling thread if that is quicker, then on the workers."""

from contextvars import ContextVar

from anytime_mpe.actors.memory_pool import MemoryPool
from anytime_mpe.actors.messages import Clock, WorkOrder
from anytime_mpe.actors.meta.first_answer import FIRST_ANSWER_SECONDS, SHORT_SECONDS
from anytime_mpe.actors.meta.planned_query import PlannedQuery
from anytime_mpe.actors.meta.query_state import QueryState
from anytime_mpe.actors.meta.reports import consider
from anytime_mpe.actors.worker.lineup_run import LineupRun
from anytime_mpe.inference.objectives import Marginals
from anytime_mpe.jit.clock import now
from anytime_mpe.policies.planning.allocation import FIRST_ANSWER

# A caller that only waits for the result may as well do the work, for this part of its deadline.
caller_waits = ContextVar("caller_waits", default=False)
WAITING_SHARE, LONGEST_WAITING_SECONDS = 0.05, 0.03


def waiting_seconds(clock: Clock) -> float:
    """How much longer the caller's thread may work in place of waiting."""
    spare = min(WAITING_SHARE * clock.seconds, LONGEST_WAITING_SECONDS)
    return spare - clock.elapsed() if caller_waits.get() else 0.0


def order_to_run_inline(state: QueryState, planned: PlannedQuery) -> WorkOrder | None:
    if state.request.work:
        return None
    if planned.plan.inline:
        return next(iter(planned.orders.values()))
    is_urgent = state.request.clock.seconds <= SHORT_SECONDS and state.known.best.states is None
    return planned.first_answer_order() if is_urgent else None


def run_inline(
    state: QueryState, planned: PlannedQuery, order: WorkOrder, pool: MemoryPool, seconds: float
) -> None:
    """Run ``order`` here for up to ``seconds``, and hand over what is left.

    A plan that is not inline runs here only until its first answer.
    """
    seconds = max(seconds, waiting_seconds(order.clock))
    only, seconds = (None, seconds) if planned.plan.inline else (FIRST_ANSWER, FIRST_ANSWER_SECONDS)
    needs_beliefs = isinstance(order.question, Marginals)
    run = LineupRun(order, planned.planning.problem, pool)
    try:
        until = now() + min(seconds, order.clock.left())
        while True:
            if (report := run.step(only)) is not None:
                consider(state, planned, report)
            if state.closed:
                return
            if order.worker not in planned.orders or now() >= until:
                break
            if only and report and (report.beliefs or (report.candidates and not needs_beliefs)):
                break
        if order.worker not in planned.orders:
            run.close()  # now, since the standby needs its memory
        hand_over(state, planned, run)
    finally:
        if not planned.handed_over:
            run.close()


def hand_over(state: QueryState, planned: PlannedQuery, begun: LineupRun | None = None) -> None:
    with state.lock:
        if not state.closed:
            planned.handed_over = True
            if not planned.all_workers:
                state.known.note_fault("Every worker was being replaced when the query began.")
            state.publish()
            for number in planned.orders:
                own = begun if begun and begun.order.worker == number else None
                planned.assign(number, state.known.best, own)
