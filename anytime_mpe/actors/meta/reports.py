"""Acts on a worker's report: takes its answers, plans again, and refits restart cutoffs."""

import math
from functools import partial

from anytime_mpe.actors.messages import Report
from anytime_mpe.actors.meta.planned_query import PlannedQuery
from anytime_mpe.actors.meta.query_state import QueryState
from anytime_mpe.inference.task import TreeSize
from anytime_mpe.model.plan import Plan
from anytime_mpe.policies.planning.planner import needs_selectors
from anytime_mpe.policies.restarts.online import OnlineRestarts
from anytime_mpe.solvers.split_proof import SPLIT_PROOF

# A better answer goes to the caller at once; other news at most this often.
NEWS_SECONDS = 0.02


def consider(state: QueryState, planned: PlannedQuery, report: Report) -> None:
    """Only a lineup that runs inline is believed about its candidates' scores."""
    check = partial(state.request.question.checked, planned.planning.problem)
    try:
        if planned.handed_over:
            report.candidates = tuple(map(check, report.candidates))
            report.ranking = report.ranking and tuple(map(check, report.ranking))
    except ValueError as error:
        report.fault = f"{report.solver} failed on worker {report.worker}: {error!r}"
        report.candidates, report.log10_upper_bound = (), math.inf
        report.ranking = report.ranked_scores = None
    if report.tree is not None:
        _plan_again(state, planned, report.tree)
    with state.lock:
        if not state.closed:
            _take(state, planned, report)
    if state.known.best.states is not None and not state.closed and not state.known.faults:
        _follow(state, planned, planned.planning.plan_once_answered())
    if report.tries and not state.closed:
        _refit_restarts(state, planned, report)


def _take(state: QueryState, planned: PlannedQuery, report: Report) -> None:
    request, known = state.request, state.known
    best, bound, faults = known.best, known.log10_upper_bound, len(known.faults)
    elapsed = request.clock.elapsed()
    state.note_work(report)
    state.busy[report.solver, report.worker] = report.busy
    is_first = report.beliefs is not None and known.beliefs is None
    is_first |= report.policy is not None and not (known.policy and known.policy.worlds)
    if report.split is not None:
        planned.consider_split(report.worker, report.split, known.work)
    if report.solver == SPLIT_PROOF and not report.fault:
        report.log10_upper_bound = planned.take_outcomes(report)
    known.take_report(report, elapsed)
    if report.fault and (not report.over_budget or report.solver in request.solvers):
        known.note_fault(report.fault)
    elif report.fault:
        state.over_budget.append(report.fault)
    if report.last:
        planned.orders.pop(report.worker, None)
    if state.is_settled or not planned.orders:
        state.finish()
        return
    if known.best is not best:
        for worker in planned.workers().values():
            worker.share(request.query, known.best, known.log10_upper_bound, known.solver)
    has_news = known.log10_upper_bound != bound or report.candidates or report.beliefs
    pause = min(NEWS_SECONDS, elapsed / 10) if has_news or report.policy else NEWS_SECONDS
    urgent = is_first or known.best is not best or len(known.faults) > faults
    if urgent or (planned.handed_over and elapsed - state.published_at >= pause):
        state.publish()


def _plan_again(state: QueryState, planned: PlannedQuery, tree: TreeSize) -> None:
    # After a fault, a new lineup could bring back the solver that was to blame.
    if needs_selectors(planned.plan, tree, planned.planning.budget) and not state.known.faults:
        _follow(state, planned, planned.planning.plan(tree))


def _follow(state: QueryState, planned: PlannedQuery, better: Plan | None) -> None:
    if better is not None:
        with state.lock:
            if not state.closed:
                planned.follow(better)


def _refit_restarts(state: QueryState, planned: PlannedQuery, report: Report) -> None:
    name, left = report.solver, state.seconds_left()
    with planned.fits_lock:
        if name not in planned.fits:
            if (initial := planned.plan.restarts.get(name)) is None:
                return
            planned.fits[name] = OnlineRestarts(initial)
        workers = sum(name in lineup for lineup in planned.plan.lineups)
        for tries in report.tries:
            if policy := planned.fits[name].observe(tries, left, workers):
                with state.lock:
                    planned.set_restarts({name: policy})
