"""Turns a problem and a budget into a plan."""

from collections.abc import Sequence
from dataclasses import dataclass

from anytime_mpe.model.plan import Plan, Restarts
from anytime_mpe.solvers.problem import Problem
from anytime_mpe.solvers.registry import solver_named, solver_names


@dataclass(frozen=True, slots=True)
class Budget:
    """What a query may use: seconds, workers, and bytes over all workers."""

    seconds: float
    workers: int
    memory: int


class Planner:
    """Deals solvers to the workers in equal shares."""

    def plan(
        self, problem: Problem, budget: Budget, solvers: Sequence[str] | None = None, top_k: int = 1
    ) -> Plan:
        names = list(solvers or solver_names())
        hands = [names[worker % len(names) :: budget.workers] for worker in range(budget.workers)]
        return Plan(
            features={"nodes": len(problem.observed)},
            exact=False,
            lineups=tuple(dict.fromkeys(hand, 1 / len(hand)) for hand in hands),
            restarts={
                name: Restarts()
                for name in names
                if getattr(solver_named(name), "restarting", False)
            },
        )
