"""What is known of a query before any worker has begun on it."""

from contextlib import closing

import numpy as np

from anytime_mpe.actors.messages import Estimate, Request
from anytime_mpe.actors.meta.best_beliefs import nothing_known
from anytime_mpe.actors.meta.best_known import BestKnown
from anytime_mpe.inference.driver import finish, step_through
from anytime_mpe.inference.objectives import Marginals
from anytime_mpe.inference.problem import PackedModel, Problem
from anytime_mpe.inference.simplify.pipeline import zero_tables
from anytime_mpe.inference.task import Beliefs
from anytime_mpe.model.evidence import UNOBSERVED, Findings
from anytime_mpe.policies.planning.allocation import FIRST_ANSWER
from anytime_mpe.policies.teams import FIRST_ESTIMATE
from anytime_mpe.solvers.greedy import Greedy, usual_states
from anytime_mpe.solvers.sum_product import SumProduct

# Within such a deadline, the way to a worker and back may leave no time for an answer.
SHORT_SECONDS = 0.05
FIRST_ANSWER_SECONDS = 0.005  # that the caller spends on one
MOST_SLOTS_FOR_BELIEFS = 30_000  # with more, a sweep would not end in that time


def known_at_first(request: Request, problem: Problem) -> BestKnown:
    question = request.question
    known = nothing_known(question, problem)
    if (earlier := request.resumed) is not None:
        answers = [own for own in (earlier.best, *earlier.alternatives) if own.states is not None]
        known.resume(earlier, [question.checked(problem, own) for own in answers])
    if (start := request.start) is not None:
        known.take("start", request.clock.elapsed(), start.answers(question, problem), start.bound)
    return known


def prepare_first_answers(packed: PackedModel) -> None:
    """Do the work on a model that its first `first_estimate` would."""
    problem = Problem(packed, Findings(np.full(len(packed.net.sizes), UNOBSERVED)))
    _ = (
        problem.packed.sum_of_maxima,
        problem.packed.leaves,
        zero_tables(problem),
        finish(usual_states(problem.packed)),
    )


def first_estimate(request: Request, problem: Problem) -> Estimate:
    """The start, or else what `Greedy` finds quickly; for posteriors, a first estimate too."""
    known, clock = known_at_first(request, problem), request.clock
    if known.best.states is None and (not request.solvers or FIRST_ANSWER in request.solvers):
        until = min(clock.elapsed() + FIRST_ANSWER_SECONDS, clock.seconds)
        with closing(step_through(Greedy(), problem, question=request.question)) as steps:
            for step in steps:
                known.take(FIRST_ANSWER, clock.elapsed(), [step.best])
                if known.best.states is not None or clock.elapsed() >= until:
                    break
    trace = tuple(known.trace)
    first = Estimate(known.status, known.best, known.log10_upper_bound, known.solver, trace)
    is_small = len(problem.net.slot_variable) <= MOST_SLOTS_FOR_BELIEFS
    if type(request.question) is Marginals and is_small and not request.solvers:
        return first._replace(beliefs=_first_beliefs(request, problem), source=FIRST_ESTIMATE)
    return first


def _first_beliefs(request: Request, problem: Problem) -> Beliefs | None:
    clock = request.clock
    until = min(clock.elapsed() + FIRST_ANSWER_SECONDS, clock.seconds)
    with closing(step_through(SumProduct(), problem, question=request.question)) as steps:
        for step in steps:
            if step.progress and step.progress.beliefs:
                return step.progress.beliefs
            if clock.elapsed() >= until:
                break
    return None
