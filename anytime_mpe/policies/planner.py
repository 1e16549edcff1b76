"""Turns a problem and a budget into a plan."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from anytime_mpe.model.plan import Plan, Restarts
from anytime_mpe.solvers.exact_layout import known_order
from anytime_mpe.solvers.problem import Problem
from anytime_mpe.solvers.registry import solver_named, solver_names

INLINE_ENTRIES = 300_000


@dataclass(frozen=True, slots=True)
class Budget:
    """What a query may use: seconds, workers, and bytes over all workers."""

    seconds: float
    workers: int
    memory: int


class Planner:
    """Runs a small clique tree inline, and otherwise branch and bound beside local search."""

    def plan(
        self, problem: Problem, budget: Budget, solvers: Sequence[str] | None = None, top_k: int = 1
    ) -> Plan:
        order, inline = known_order(problem.packed), False
        lineups: list[Mapping[str, float]]
        if solvers:
            workers = budget.workers
            hands = [solvers[worker % len(solvers) :: workers] for worker in range(workers)]
            lineups = [dict.fromkeys(hand, 1 / len(hand)) for hand in hands]
        elif order and order.cost <= min(INLINE_ENTRIES, budget.memory / 1000):
            lineups, inline = [{"clique-tree": 1.0}], True
        else:
            exact = {"clique-tree": 0.3, "branch-and-bound": 0.7}
            local = {"greedy": 0.1, "lns": 0.6, "annealing": 0.15, "gls": 0.15}
            local = {name: share for name, share in local.items() if name in solver_names()}
            lineups = [exact, *[local] * (budget.workers - 1)]
            lineups = lineups if budget.workers > 1 else [local | exact]
        return Plan(
            features={"nodes": len(problem.observed)},
            exact=inline,
            lineups=tuple(lineups),
            inline=inline,
            restarts={
                name: Restarts()
                for name in solvers or ()
                if getattr(solver_named(name), "restarting", False)
            },
        )
