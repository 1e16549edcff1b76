"""Plans for the questions other than the MPE. Those of marginal MAP and posteriors are learned."""

from collections.abc import Sequence
from dataclasses import replace

from anytime_mpe.inference.exact.contraction import is_small_enough
from anytime_mpe.inference.objectives import (
    Conflict,
    Information,
    MarginalMap,
    Marginals,
    Objective,
    Retraction,
)
from anytime_mpe.inference.policy import HISTORY_SUMS, POLICY_SEARCH, ROLLOUTS, LeastCost
from anytime_mpe.inference.problem import Problem
from anytime_mpe.inference.task import TreeSize
from anytime_mpe.model.plan import Plan
from anytime_mpe.policies.features.costs import Budget
from anytime_mpe.policies.planning.allocation import (
    CROSSOVER,
    FIRST_ANSWER,
)
from anytime_mpe.policies.planning.planner import (
    SMALL_REASON,
    Planner,
    plans_as_mpe,
    quick_tree,
    small_tree,
    tree_plan,
)
from anytime_mpe.policies.teams import CONDITIONING, NEIGHBOURHOODS, SEARCH, SUM_TREE
from anytime_mpe.solvers.noisy_max import is_two_layered

NOISY = "noisy-max"
_STANDBY = {FIRST_ANSWER: 20.0, NEIGHBOURHOODS: 0.6, CROSSOVER: 0.4}
_TWO_LAYERS = (({NOISY: 0.9, SEARCH: 0.1},), ({NOISY: 1.0}, {SEARCH: 1.0}))

_OWN_SOLVERS: dict[type, str] = {Information: "information", Retraction: "retraction"}
_FEW_ENTRIES, _FEW_ENTRIES_OF_GATES = 2**22, 2**16  # up to these, a clique tree is as quick
_EXACT_POLICY = {ROLLOUTS: 1.0, HISTORY_SUMS: 1.0, POLICY_SEARCH: 1.0}

_POLICY_REASON = "Steps are tried on drawn worlds, until a search of all policies is done."
_TWO_LAYERS_REASON = f"Independent causes explain observed noisy nodes, which {NOISY} can prove."
_MARGINAL_MAP_REASON = (
    f"The MPE solvers' answers are summed exactly. {NEIGHBOURHOODS} improves on them, and {SEARCH} "
    "bounds and proves."
)


def plan_sums(
    planner: Planner,
    problem: Problem,
    budget: Budget,
    question: Objective,
    solvers: Sequence[str],
    measured: TreeSize | None = None,
) -> Plan:
    """As `Planner.plan` does for an MPE."""
    if isinstance(question, Conflict):
        return Plan({}, True, ({"conflict": 1.0},), inline=True)
    packed, workers = problem.packed, budget.workers
    if isinstance(question, LeastCost):
        rollouts = ({ROLLOUTS: 1.0},) * (workers - 1)
        return Plan({}, False, (_EXACT_POLICY, *rollouts), True, (_POLICY_REASON,))
    if own := _OWN_SOLVERS.get(type(question)):
        is_small = small_tree(packed, budget) is not None
        chains = 1 if is_small or type(question) is Retraction else workers
        return Plan({}, True, ({own: 1.0},) * chains, inline=is_small)
    if type(question) is MarginalMap and not solvers and is_two_layered(problem, question):
        return Plan({}, True, _TWO_LAYERS[workers > 1], True, (_TWO_LAYERS_REASON,))
    if type(question) is MarginalMap and not solvers and plans_as_mpe(problem, budget, question):
        return planner.plan(problem, budget, None, question.top_k, measured)
    tree = None if measured else small_tree(packed, budget) or quick_tree(packed, budget)
    if isinstance(question, Marginals):
        few = _FEW_ENTRIES_OF_GATES if packed.has_rewritten_gates else _FEW_ENTRIES
        if tree and not solvers and tree.entries > few and is_small_enough(problem.net):
            return tree_plan(problem, budget, tree, ({CONDITIONING: 1.0},), SMALL_REASON)
        if tree and (not solvers or list(solvers) == [SUM_TREE]):
            return tree_plan(problem, budget, tree, ({SUM_TREE: 1.0},), SMALL_REASON)
        return planner.plan_posteriors(problem, budget, solvers, question.targets)
    if tree and not solvers:
        return tree_plan(problem, budget, tree, ({SEARCH: 1.0}, _STANDBY)[:workers], SMALL_REASON)
    assert isinstance(question, MarginalMap)
    top_k, over = question.top_k, question.variables
    plan = planner.plan_by_selectors(problem, budget, solvers, top_k, measured, over)
    if solvers:
        return plan
    first, *others = plan.lineups
    if packed.unchained:
        plan = replace(plan, lineups=({NOISY: 1.0, **first}, *others))
    return replace(plan, exact=False, reasons=(_MARGINAL_MAP_REASON, *plan.reasons))
