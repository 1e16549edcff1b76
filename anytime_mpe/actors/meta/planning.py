"""A query's plan, with what its caller asked for, and the workers' orders that follow from it."""

import math
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace

from anytime_mpe.actors.messages import Request, WorkOrder
from anytime_mpe.inference.driver import step_through
from anytime_mpe.inference.objectives import Incumbent, MarginalMap, Mpe
from anytime_mpe.inference.problem import CacheKey, Problem
from anytime_mpe.inference.shared_work import SharedWorkTable
from anytime_mpe.inference.simplify.pipeline import zero_tables
from anytime_mpe.inference.task import TreeSize
from anytime_mpe.inference.traits import traits_of
from anytime_mpe.model.plan import Plan
from anytime_mpe.model.result import Improvement
from anytime_mpe.policies.features.costs import Budget
from anytime_mpe.policies.planning.allocation import (
    CROSSOVER,
    FAVOURITE_SHARE,
    FIRST_ANSWER,
    with_probes,
)
from anytime_mpe.policies.planning.fallback import Fallback, fallback_for
from anytime_mpe.policies.planning.planner import Planner
from anytime_mpe.policies.planning.portfolio import with_members, with_tuned
from anytime_mpe.policies.planning.prospects import SolverGains
from anytime_mpe.policies.planning.sums import plan_sums
from anytime_mpe.solvers.greedy import Greedy
from anytime_mpe.solvers.registry import is_registered
from anytime_mpe.solvers.repair import StartRepair

REPAIR = "start"
REPAIR_SHARE = 20.0  # it is short, and the others start from its answer
# After a small change most of the start is right, and crossover is what keeps those parts.
EXTRA_CROSSOVER_SHARE = 0.5
FEW_VARIABLES = 128  # an inline plan solves so few in the time that a repair takes
SEEKING_SECONDS = 0.1
_FAVOURITES = CacheKey[list[str]]()


def repair_for(request: Request, problem: Problem, best: Incumbent) -> StartRepair | None:
    """What adapts the caller's start. Beside named solvers, only one that is impossible."""
    if request.start is None or (states := request.start.states_in(problem)) is None:
        return None
    changed = request.start.changed[:0] if request.solvers else request.start.changed
    return StartRepair(states, changed) if len(changed) or best.states is None else None


def _with_repair(plan: Plan, repair: StartRepair) -> Plan:
    lineups = [dict(lineup) for lineup in plan.lineups]
    for lineup in lineups:
        if CROSSOVER in lineup and len(repair.changed):
            lineup[CROSSOVER] += EXTRA_CROSSOVER_SHARE
    return replace(plan, lineups=({REPAIR: REPAIR_SHARE, **lineups[0]}, *lineups[1:]))


@dataclass(slots=True)
class Planning:
    """All that a query's plans are made from."""

    planner: Planner
    request: Request
    problem: Problem
    budget: Budget
    repair: StartRepair | None
    _tree: TreeSize | None = None  # that the last plan was made for
    _own_budget: Budget | None = None  # while ``budget`` stands in for it

    def seek_answer(self) -> None:
        """If a first answer takes a search, plan alike for any work until `plan_once_answered`.

        Or a larger amount of work could change the search, and miss what a smaller one finds.
        """
        question, problem = self.request.question, self.problem
        if type(question) in (Mpe, MarginalMap) and len(zero_tables(problem)):
            with closing(step_through(Greedy(), problem, question=question)) as steps:
                if any(step.best.states is not None for step in steps):
                    return
            self._own_budget = self.budget
            self.budget = replace(self.budget, seconds=SEEKING_SECONDS)

    def plan_once_answered(self) -> Plan | None:
        """Go by the query's own budget from now on. Returns a new plan, if one is due."""
        if self._own_budget is None:
            return None
        self.budget, self._own_budget = self._own_budget, None
        return self._tree and self.plan(self._tree)

    def plan(self, tree: TreeSize | None = None) -> Plan:
        request, self._tree = self.request, tree
        named = [] if request.members else list(request.solvers)
        if type(question := request.question) is Mpe:
            plan = self.planner.plan(self.problem, self.budget, named, question.top_k, tree)
        else:
            plan = plan_sums(self.planner, self.problem, self.budget, question, named, tree)
        if self._explores and not plan.inline:
            least = self.planner.weights.least_shares(self.budget.seconds)
            for name in [] if request.work else self.problem.packed.cached(_FAVOURITES) or []:
                least[name] = max(least.get(name, 0.0), FAVOURITE_SHARE)
            plan = replace(plan, lineups=with_probes(plan.lineups, least))
        if request.members:
            plan = with_members(plan, request.members, self.budget.workers)
        if profile := request.profile:
            plan = with_tuned(plan, profile.solver, profile.restarts, add=not request.solvers)
        if self.repair and not (plan.inline and len(self.problem.observed) <= FEW_VARIABLES):
            plan = _with_repair(plan, self.repair)
        return plan

    def orders(
        self, plan: Plan, workers: Sequence[int], best: Incumbent, engine_memory: int
    ) -> dict[int, WorkOrder]:
        """An order for each lineup of ``plan``, for the first of ``workers``."""
        request, memory, shared_work = self.request, self.budget.memory, SharedWorkTable()
        solvers = {**request.solvers, REPAIR: self.repair} if self.repair else request.solvers
        overdraft = memory / engine_memory
        if request.work and request.memory_limit is None:  # nobody allowed it to overdraw
            overdraft = min(overdraft, 1.0)
        sharing = [self._shares_proofs(lineup) for lineup in plan.lineups]
        proof_workers = sum(sharing)
        may_grow = plan.head_start or not plan.inline  # or else the selectors need not be read
        return {
            worker: WorkOrder(
                request.query,
                worker,
                place,
                request.clock,
                lineup,
                solvers,
                plan.restarts,
                request.seed,
                request.question,
                memory // len(plan.lineups),
                overdraft,
                best,
                shared_work,
                plan.head_start if place else 0.0,
                proof_workers=proof_workers if sharing[place] else 1,
                fallback=None if place else self._fallback(plan),
                work_limit=(request.work or math.inf) / len(plan.lineups),
                weights=self.planner.weights if self._explores and may_grow else None,
            )
            for place, (worker, lineup) in enumerate(zip(workers, plan.lineups, strict=False))
        }

    def remember(self, trace: Sequence[Improvement]) -> None:
        """Hosts ask about one model again and again, so the next query favours this leader."""
        leader = SolverGains(trace).leader() if self._explores and not self.request.work else None
        if leader and leader != FIRST_ANSWER and is_registered(leader):
            self.problem.packed.keep(_FAVOURITES, [])[:] = [leader]

    @property
    def _explores(self) -> bool:
        request, question = self.request, self.request.question
        is_default = not (request.solvers or request.members)
        return is_default and type(question) is Mpe and question.top_k == 1

    def _fallback(self, plan: Plan) -> Fallback | None:
        """Solvers that were named run alone."""
        request, packed = self.request, self.problem.packed
        if request.solvers:
            return None
        return fallback_for(plan, request.question, packed, self.budget, bool(request.work))

    def _shares_proofs(self, lineup: Mapping[str, float]) -> bool:
        """A worker whose solvers were named keeps to them, unless one of them splits proofs."""
        named = self.request.solvers
        declared = (traits_of(named.get(name)) for name in lineup)
        return not named or any(traits.splits or traits.races for traits in declared)
