"""A `Result`, from what the meta-reasoner knows or from a circuit."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from anytime_mpe.inference.objectives import Incumbent
from anytime_mpe.jit import Ints, read_only
from anytime_mpe.model.model import Model
from anytime_mpe.model.result import Alternative, FollowUp, Result, Status
from anytime_mpe.queries.compiled_answer import CompiledAnswer
from anytime_mpe.queries.solver_query import Snapshot
from anytime_mpe.questions.explanation.view import notebook


def capped_list(most: int, within: float) -> tuple[int, float]:
    """An objective's ``top_k`` and ``within``. The answer beyond ``most`` shows that it is cut."""
    return most + 1, within


def read_result(known: Snapshot) -> Result:
    estimate, request, model, elapsed, follow_up = known
    best, over = estimate.best, request.over
    if answer := estimate.compiled:
        answer = answer._replace(elapsed=estimate.trace[-1].elapsed)  # a monitor shifts the trace
        ranking: dict[str, Any] = {"top_k": request.question.top_k}
        if answer.runners_up is not None:
            ranking["alternatives_proved"] = True
            ranking["alternatives"] = _alternatives(known, answer.runners_up)
        return compiled_result(answer, model, elapsed, follow_up, request.seed, over, **ranking)
    within = request.question.within if request.question.within < math.inf else None
    top_k = request.question.top_k - (within is not None)
    is_cut = len(estimate.alternatives) >= top_k
    return Result(
        status=estimate.status,
        states=None if best.states is None else only_shown(best.states, model, over),
        log10_prob=best.log10_prob,
        log10_upper_bound=estimate.log10_upper_bound,
        score_is_exact=best.is_exact or estimate.status is Status.OPTIMAL,
        solver=estimate.solver,
        trace=estimate.trace,
        alternatives=_alternatives(known, estimate.alternatives[: top_k - 1]),
        alternatives_proved=estimate.alternatives_proved and not is_cut,
        alternatives_capped=estimate.alternatives_proved and is_cut,
        top_k=top_k,
        within=within,
        over=over,
        completion=best.states,
        notebook=notebook,
        **known.common_fields(),
    )


def compiled_result(
    answer: CompiledAnswer,
    model: Model,
    elapsed: float,
    follow_up: FollowUp,
    seed: int = 0,
    over: Ints | None = None,
    **ranking: Any,
) -> Result:
    score = answer.score
    found = answer.found if score > -math.inf else None
    return answer.outcome(
        Result,
        model=model,
        elapsed=elapsed,
        follow_up=follow_up,
        seed=seed,
        notebook=notebook,
        states=None if found is None else only_shown(found, model, over),
        log10_prob=score,
        log10_upper_bound=score,
        over=over,
        completion=found,
        **ranking,
    )


def _alternatives(known: Snapshot, answers: Sequence[Incumbent]) -> tuple[Alternative, ...]:
    show = _showing(known.model, known.request.over)
    return tuple(
        Alternative(known.model, show(states), log10_prob, is_exact, known.follow_up)
        for states, log10_prob, is_exact in answers
        if states is not None
    )


def only_shown(states: Ints, model: Model, shown: Ints | None) -> Ints:
    """Without the variables of chains, and with -1 for those that are not ``shown``."""
    return _showing(model, shown)(states)


def _showing(model: Model, shown: Ints | None) -> Callable[[Ints], Ints]:
    """`only_shown`, for many assignments."""
    variables = len(model.sizes)
    if shown is None:
        return lambda states: states[:variables]
    hidden = np.full(variables, -1)
    hidden[shown] = 0
    return lambda states: read_only(states[:variables] | hidden)
