"""Run one solver in the calling thread, a slice at a time."""

import math
from collections.abc import Generator
from contextlib import closing
from typing import NamedTuple, TypeVar

from anytime_mpe.inference.candidates import accept
from anytime_mpe.inference.memory import MemoryBudget
from anytime_mpe.inference.objectives import BEST_EXPLANATION, Incumbent, Objective
from anytime_mpe.inference.problem import Problem
from anytime_mpe.inference.task import Progress, Sliced, Solver, Task, Workspace
from anytime_mpe.inference.work import take_count

_Value = TypeVar("_Value")


class SolverStep(NamedTuple):
    """Where a solver stands after a slice."""

    best: Incumbent
    log10_upper_bound: float  # the lowest that it has claimed
    progress: Progress | None  # of this slice
    held_bytes: int
    work: int  # counted so far


def finish(work: Sliced[_Value]) -> _Value:
    """Run all the slices of ``work``, and return its value."""
    while True:
        try:
            next(work)
        except StopIteration as stop:
            return stop.value


def step_through(
    solver: Solver,
    problem: Problem,
    seed: int = 0,
    memory_limit: int = 2**30,
    question: Objective = BEST_EXPLANATION,
) -> Generator[SolverStep, None, None]:
    """The one loop that runs a solver outside an engine.

    A caller that stops early must close it: a Ctrl-C would be lost in its finaliser.
    """
    bound, work = math.inf, 0
    take_count()
    with closing(Workspace(problem, MemoryBudget(memory_limit), question)) as workspace:
        for progress in solver.search(Task(workspace, seed)):
            if progress is not None:
                accept(progress, workspace)
                bound = min(bound, progress.log10_upper_bound)
            work += take_count()
            yield SolverStep(workspace.best, bound, progress, workspace.memory.held, work)
