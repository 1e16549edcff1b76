"""`Posteriors`, from what the meta-reasoner knows or from a circuit."""

import math

import numpy as np

from anytime_mpe.inference.objectives import Marginals
from anytime_mpe.inference.task import Beliefs
from anytime_mpe.jit import Ints, read_only
from anytime_mpe.kernels.network import starts_of
from anytime_mpe.model.evidence import Findings
from anytime_mpe.model.model import Model
from anytime_mpe.model.posteriors import Posteriors
from anytime_mpe.model.result import FollowUp, Status
from anytime_mpe.queries.compiled_answer import CompiledAnswer
from anytime_mpe.queries.solver_query import Snapshot
from anytime_mpe.questions.posteriors.view import notebook

_DOUBT = 0.1  # the part of a rough estimate that is spread over all states


def read_posteriors(known: Snapshot) -> Posteriors:
    estimate, request, model, elapsed, follow_up = known
    if estimate.compiled:
        return compiled_posteriors(estimate.compiled, model, elapsed, follow_up, request.seed)
    assert isinstance(request.question, Marginals)
    beliefs, status = estimate.beliefs, estimate.status
    if beliefs is None and estimate.best.states is not None and not request.solvers:
        targets = request.question.targets
        beliefs = (
            _rough(estimate.best.states, model, request.findings, targets) if len(targets) else None
        )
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
        solver=estimate.source or (estimate.solver if beliefs else None),
        variables=request.question.targets,
        values=read_only(beliefs.probabilities) if beliefs else None,
        exact=exact,
        log10_evidence=log10_evidence,
        log10_evidence_bounds=(lower, upper),
        log10_evidence_interval=(min(max(lower, low), upper), max(min(upper, high), lower)),
        ends=None if beliefs is None or beliefs.ends is None else read_only(beliefs.ends),
        notebook=notebook,
        **known.common_fields(),
    )


def _rough(states: Ints, model: Model, findings: Findings, targets: Ints) -> Beliefs:
    """Until a solver has an estimate, the states of the best explanation count as probable."""
    sizes = model.sizes[targets]
    chosen = np.zeros(sizes.sum())
    chosen[starts_of(sizes)[:-1] + states[targets]] = 1.0
    is_fixed = ((findings.observed[targets] >= 0) | (sizes == 1)).repeat(sizes)
    chances = np.where(is_fixed, chosen, chosen + _DOUBT * (1 / sizes.repeat(sizes) - chosen))
    return Beliefs(
        chances, None, 1.0, ends=np.where(is_fixed[:, None], chosen[:, None], [0.0, 1.0])
    )


def compiled_posteriors(
    answer: CompiledAnswer, model: Model, elapsed: float, follow_up: FollowUp, seed: int = 0
) -> Posteriors:
    score = answer.score
    return answer.outcome(
        Posteriors,
        model=model,
        elapsed=elapsed,
        follow_up=follow_up,
        seed=seed,
        notebook=notebook,
        variables=answer.variables,
        values=answer.found if score > -math.inf else None,
        exact=score > -math.inf,
        log10_evidence=score,
        log10_evidence_bounds=(score, score),
        log10_evidence_interval=(score, score),
    )
