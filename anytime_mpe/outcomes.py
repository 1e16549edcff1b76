"""Turns what the meta-reasoner knows into what the caller asked for."""

import math
from typing import Any

import numpy as np

from anytime_mpe.actors.messages import Estimate, Request
from anytime_mpe.actors.meta.compiled_queries import CompiledAnswer
from anytime_mpe.inference.questions import Conflict, Information, Marginals, Retraction
from anytime_mpe.jit import Ints, read_only
from anytime_mpe.model.model import Model
from anytime_mpe.model.posteriors import Posteriors
from anytime_mpe.model.result import Alternative, FollowUp, Result, Status
from anytime_mpe.policies.planning.sums import SUM_TREE
from anytime_mpe.policies.teams import SEARCH

_OPTIMAL = Status.OPTIMAL


def outcome_of(
    estimate: Estimate, request: Request, model: Model, elapsed: float, follow_up: FollowUp
) -> Any:
    """A `Result`, `Posteriors`, the variables of a conflict, or a part of a diagnosis."""
    if answer := estimate.compiled:
        answer = answer._replace(elapsed=estimate.trace[-1].elapsed)  # a monitor shifts the trace
        outcome = compiled_outcome(answer, model, request.over, elapsed, follow_up)
        outcome.__dict__["seed"] = request.seed
        return outcome
    question = request.question
    if isinstance(question, Conflict):
        return estimate.conflict
    if isinstance(question, Information | Retraction):
        return estimate.beliefs
    common: dict[str, Any] = {
        "model": model,
        "findings": request.findings,
        "elapsed": elapsed,
        "plan": estimate.plan,
        "activity": estimate.activity,
        "faults": estimate.faults,
        "follow_up": follow_up,
        **provenance_of(estimate, request, elapsed),
    }
    if isinstance(question, Marginals):
        return _posteriors(estimate, question.targets, common)
    best, over = estimate.best, request.over
    return Result(
        status=estimate.status,
        states=None if best.states is None else _shown(best.states, model, over),
        log10_prob=best.log10_prob,
        log10_upper_bound=estimate.log10_upper_bound,
        score_is_exact=best.is_exact or estimate.status is Status.OPTIMAL,
        solver=estimate.solver,
        trace=estimate.trace,
        alternatives=tuple(
            Alternative(model, _shown(states, model, over), log10_prob, is_exact)
            for states, log10_prob, is_exact in estimate.alternatives
            if states is not None
        ),
        alternatives_proved=estimate.alternatives_proved,
        over=request.over,
        completion=best.states,
        **common,
    )


def provenance_of(estimate: Estimate, request: Request, elapsed: float) -> dict[str, Any]:
    """The fields of `Provenance`."""
    return {
        "seed": request.seed,
        "workers": request.workers,
        "work": estimate.work,
        "work_limit": request.work,
        "repeatable": estimate.repeatable,
        "timed_out": estimate.final
        and not estimate.repeatable
        and elapsed >= request.clock.seconds,
    }


def compiled_outcome(
    answer: CompiledAnswer, model: Model, over: Ints | None, elapsed: float, follow_up: FollowUp
) -> Any:
    """Made without the dataclass's constructor, which takes as long as a small query."""
    found, score, solver = answer[:3]
    outcome = object.__new__(Posteriors if solver == SUM_TREE else Result)
    fields = outcome.__dict__
    fields.update(
        model=model, findings=answer.findings, elapsed=elapsed, follow_up=follow_up, _later=answer
    )
    if score > -math.inf:
        fields["status"], fields["solver"] = _OPTIMAL, answer.finder
    else:
        fields["status"], found = Status.IMPOSSIBLE, None
    if solver == SUM_TREE:
        fields.update(variables=answer.variables, values=found, exact=found is not None)
        fields.update(log10_evidence=score, log10_evidence_bounds=(score, score))
        fields["log10_evidence_interval"] = score, score
    else:
        is_whole = found is None or (over is None and solver != SEARCH)
        states = found if is_whole else _shown(found, model, over)
        fields.update(
            states=states, log10_prob=score, log10_upper_bound=score, over=over, completion=found
        )
    return outcome


def _shown(states: Ints, model: Model, over: Ints | None) -> Ints:
    if over is None:
        return states[: len(model.sizes)]
    shown = np.full(len(model.sizes), -1)
    shown[over] = states[over]
    return read_only(shown)


def _posteriors(estimate: Estimate, targets: Ints, common: dict[str, Any]) -> Posteriors:
    beliefs, status = estimate.beliefs, estimate.status
    lower, upper = estimate.best.log10_prob, estimate.log10_upper_bound
    log10_evidence = beliefs.log10_evidence if beliefs else None
    if exact := beliefs is not None and not beliefs.doubt:
        assert log10_evidence is not None
        lower = upper = log10_evidence
    if lower == upper or log10_evidence is not None:
        log10_evidence = min(max(lower, lower if log10_evidence is None else log10_evidence), upper)
    if status is Status.IMPOSSIBLE:
        beliefs = None
    elif exact:
        status = Status.OPTIMAL
    else:
        status = Status.FEASIBLE if beliefs and lower > -math.inf else Status.UNKNOWN
    low, high = beliefs.log10_evidence_interval if beliefs else (lower, upper)
    return Posteriors(
        status=status,
        solver=estimate.source,
        variables=targets,
        values=read_only(beliefs.probabilities) if beliefs else None,
        exact=exact,
        log10_evidence=log10_evidence,
        log10_evidence_bounds=(lower, upper),
        log10_evidence_interval=(min(max(lower, low), upper), max(min(upper, high), lower)),
        ends=None if beliefs is None or beliefs.ends is None else read_only(beliefs.ends),
        **common,
    )
