"""What runs first on the first worker, and what joins it if an exact solver is late or fails."""

from collections.abc import Mapping
from typing import NamedTuple

from anytime_mpe.inference.exact.bucket_tree import shrinking_work
from anytime_mpe.inference.objectives import MarginalMap, Marginals, Mpe, Objective
from anytime_mpe.inference.problem import PackedModel
from anytime_mpe.model.plan import Plan
from anytime_mpe.policies.features.costs import AMPLE_SHARE, Budget
from anytime_mpe.policies.planning.allocation import CROSSOVER, FIRST_ANSWER, PROVER
from anytime_mpe.policies.teams import FIRST_ESTIMATE, NEIGHBOURHOODS, SAMPLER

LONGEST_WAIT_SECONDS = 0.01  # for a first answer, however long the deadline
LEAST_PATIENCE_SECONDS = 0.004  # within this, other solvers would hardly have set themselves up
_FIRST: dict[type, tuple[str, ...]] = {
    Mpe: (FIRST_ANSWER,),
    MarginalMap: (FIRST_ANSWER,),
    Marginals: (FIRST_ANSWER, FIRST_ESTIMATE, SAMPLER),
}
_OTHERS: dict[type, dict[str, float]] = {
    Mpe: {CROSSOVER: 0.25},
    MarginalMap: {NEIGHBOURHOODS: 0.15, CROSSOVER: 0.1},
    Marginals: {SAMPLER: 1.0},
}
# MPE solvers find the main mode, which every run of the sampler then keeps. They are slow to begin.
_MODES = {CROSSOVER: 0.05, "annealing": 0.03, PROVER: 0.05}
MODES_AFTER_SECONDS = 0.015


class Fallback(NamedTuple):
    """Solvers that join a lineup once it has run for so many seconds, or when its own have failed.

    Those of ``first`` join only if there is no answer, and have every slice until they give one.
    `SAMPLER` has them until its first run, which gives the intervals, or until the others are due.
    """

    first: tuple[str, ...]
    first_after: float
    others: Mapping[str, float]
    others_after: float


def fallback_for(
    plan: Plan, question: Objective, packed: PackedModel, budget: Budget, is_repeatable: bool
) -> Fallback | None:
    """None if the plan begins with a first answer anyway."""
    kind = type(question)
    if kind is Marginals and not plan.inline:
        return Fallback(_FIRST[kind], 0.0, _MODES, MODES_AFTER_SECONDS)
    if kind not in _FIRST or not (plan.inline or plan.head_start):
        return None
    patience = AMPLE_SHARE * budget.seconds
    # A smaller budget has a plan that answers first. This one may wait only with work to spare.
    is_tight = is_repeatable and AMPLE_SHARE * budget.work < 2 * shrinking_work(packed)
    return Fallback(
        _FIRST[kind],
        0.0 if is_tight else min(patience, LONGEST_WAIT_SECONDS),
        _OTHERS[kind] if len(plan.lineups) == 1 else {},
        max(patience, LEAST_PATIENCE_SECONDS),
    )
