"""The CPU time of features and selection: on a model's first query, and once it is warm."""

import argparse
from pathlib import Path
from time import thread_time

import numpy as np

from anytime_mpe.actors.warm_up import warm_up_solvers
from anytime_mpe.policies.planner import Budget, Planner
from anytime_mpe.policies.training.sources import in_folder
from anytime_mpe.solvers.problem import PackedModel, Problem
from anytime_mpe.solvers.registry import solver_named
from anytime_mpe.solvers.stepping import step_through


def timed_plan(planner, problem, budget):
    began = thread_time()
    plan = planner.plan(problem, budget)
    return plan, 1e6 * (thread_time() - began)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="of models, with their cases or evidence")
    parser.add_argument("--deadlines", type=float, nargs="+", default=[0.01, 0.1, 1.0])
    arguments = parser.parse_args()

    warm_up_solvers()
    planner, seen = Planner(), set()
    print(
        f"{'microseconds, cold/warm':32}"
        + "".join(f"{f'at {own:g} s':>22}" for own in arguments.deadlines)
    )
    for source in in_folder(arguments.folder):
        if source.network in seen:
            continue
        seen.add(source.network)
        (model, findings), cells = source.instance(), []
        for deadline in arguments.deadlines:
            budget = Budget(deadline, 2, 2**32)
            problems = [Problem(PackedModel(model), findings) for _ in range(3)]
            cold = np.median([timed_plan(planner, problem, budget)[1] for problem in problems])
            if planner.plan(problems[0], budget).inline:  # its first query would leave an order
                list(step_through(solver_named("clique-tree"), problems[0]))
            plans, times = zip(
                *[timed_plan(planner, problems[0], budget) for _ in range(9)], strict=True
            )
            cells.append(f"{cold:.0f}/{np.median(times):.0f}{' inline' * plans[-1].inline}")
        print(f"{source.family:32}" + "".join(f"{cell:>22}" for cell in cells))


if __name__ == "__main__":
    main()
