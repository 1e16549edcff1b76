"""The solver ``conflict``: which findings of impossible evidence are impossible together."""

import math
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass

import numpy as np

from anytime_mpe.inference.candidates import accept
from anytime_mpe.inference.memory import MemoryBudget
from anytime_mpe.inference.objectives import Conflict
from anytime_mpe.inference.problem import Problem, problem_bytes
from anytime_mpe.inference.task import Progress, Sliced, Task, Workspace
from anytime_mpe.inference.traits import Traits
from anytime_mpe.inference.work import count_pass
from anytime_mpe.model.evidence import UNOBSERVED, Findings
from anytime_mpe.solvers.branch_and_bound import BranchAndBound


@dataclass(frozen=True, slots=True)
class ConflictSearch:
    """Removes the findings that the others don't need to be impossible.

    They go in runs that halve in length, down to one, so that at the end none can be spared.
    """

    traits = Traits(answers=(Conflict,))

    def search(self, task: Task) -> Iterator[Progress | None]:
        problem, net = task.problem, task.problem.net
        conflict = problem.findings.variables()
        run = max(1, len(conflict) // 2)
        with task.memory.reserve(problem_bytes(len(net.sizes), len(net.unary))):
            while run:
                start = 0
                while start < len(conflict):
                    rest = conflict[:start] + conflict[start + run :]
                    if (yield from _is_impossible(_with_only(problem, rest), task.memory)):
                        yield Progress(conflict=tuple(conflict := rest))
                    else:
                        start += run
                run //= 2


def _with_only(problem: Problem, variables: list[int]) -> Problem:
    count_pass(problem.net, slots=10, calls=20)
    observed = np.full_like(problem.observed, UNOBSERVED)
    observed[variables] = problem.observed[variables]
    soft = problem.findings.likelihoods
    likelihoods = {variable: soft[variable] for variable in soft.keys() & variables}
    return Problem(problem.packed, Findings(observed, likelihoods))


def _is_impossible(problem: Problem, memory: MemoryBudget) -> Sliced[bool]:
    with closing(Workspace(problem, memory)) as workspace:
        for progress in BranchAndBound().search(Task(workspace)):
            if progress is not None:
                accept(progress, workspace)
                if workspace.best.states is not None or progress.log10_upper_bound == -math.inf:
                    return workspace.best.states is None
            yield
    return False
