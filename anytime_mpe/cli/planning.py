"""The plan that a question would get, without running it."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from anytime_mpe.actors.messages import Request
from anytime_mpe.inference.exact.tree_size import simplified_tree
from anytime_mpe.inference.memory import MemoryBudget
from anytime_mpe.inference.objectives import Marginals
from anytime_mpe.inference.problem import Problem
from anytime_mpe.inference.simplify.gate_form import pack
from anytime_mpe.jit.kernels import expect_job
from anytime_mpe.model.model import Model
from anytime_mpe.model.plan import Plan
from anytime_mpe.policies.features.costs import Budget
from anytime_mpe.policies.planning.compiling import is_tiny
from anytime_mpe.policies.planning.planner import Planner, needs_selectors
from anytime_mpe.policies.planning.sums import plan_sums
from anytime_mpe.queries.kept_circuits import circuit_plans

LATER_COMPILED = "An engine that is asked this again compiles the model, and then needs no solver."


def expected_plan(model: Model, request: Request, budget: Budget, selectors: Path | None) -> Plan:
    """That of a model's first query, once a worker has measured the clique tree if one would."""
    expect_job(is_tiny(model))
    compiled, is_at_once = circuit_plans(model, request, budget, MemoryBudget(budget.memory))
    if compiled and is_at_once:
        return compiled
    plan = _solvers_plan(model, request, budget, Planner(selectors))
    return replace(plan, reasons=(*plan.reasons, LATER_COMPILED)) if compiled else plan


def _solvers_plan(model: Model, request: Request, budget: Budget, planner: Planner) -> Plan:
    objective = request.question
    problem = Problem(pack(model), request.findings, objective.has_sums)
    plan = partial(planner.plan, problem, budget, None, objective.top_k)
    if objective.has_sums:
        plan = partial(plan_sums, planner, problem, budget, objective, ())
    first = plan()
    if type(objective) is Marginals or (first.inline and not first.head_start):
        return first
    tree = simplified_tree(problem, budget.memory // len(first.lineups))
    return plan(tree) if tree and needs_selectors(first, tree, budget) else first
