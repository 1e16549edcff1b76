"""One solver's run, timed by the thread's CPU clock so that load distorts little."""

import math
from bisect import bisect_right
from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from time import thread_time

import msgspec

from anytime_mpe.inference.driver import step_through
from anytime_mpe.inference.memory import OverBudgetError
from anytime_mpe.inference.objectives import BEST_EXPLANATION, Objective, tolerance
from anytime_mpe.inference.problem import PackedModel, Problem
from anytime_mpe.inference.task import Progress, Solver, Task
from anytime_mpe.model.generators.building import Instance
from anytime_mpe.policies.teams import PROJECTION, members
from anytime_mpe.solvers.registry import adapted, solver_named

PROJECTED_SOLVERS = ("branch-and-bound", "gls", "lns")  # what runs as `PROJECTION`
BOUND_SPACING = 1.2


class Trace(msgspec.Struct):
    """When a run found each better answer, when it had a proof, and the most bytes that it held.

    It also has some of its bounds, with their times, and when it had nothing left to do.
    """

    times: list[float] = []
    values: list[float] = []
    proved_at: float | None = None
    peak_bytes: int = 0
    bound_times: list[float] = []
    bounds: list[float] = []
    ended_at: float | None = None

    def answer(self, deadline: float) -> tuple[float, float]:
        """The best value by then, and when it was found."""
        found = bisect_right(self.times, deadline)
        return (self.values[found - 1], self.times[found - 1]) if found else (-math.inf, deadline)

    def bound(self, seconds: float) -> float:
        known = bisect_right(self.bound_times, seconds)
        return self.bounds[known - 1] if known else math.inf

    def note_bound(self, bound: float, seconds: float) -> None:
        """One that soon follows two others replaces the last."""
        if -math.inf < bound < self.bound(math.inf):
            if len(self.bounds) > 1 and seconds < BOUND_SPACING * self.bound_times[-2]:
                del self.bounds[-1], self.bound_times[-1]
            self.bounds.append(bound)
            self.bound_times.append(seconds)

    def proved_by(self, deadline: float) -> bool:
        return self.proved_at is not None and self.proved_at <= deadline


class TracedRun:
    """A solver or a team on a model that is new to it. It can be paused, and must be closed."""

    def __init__(
        self, instance: Instance, name: str, memory: int, question: Objective = BEST_EXPLANATION
    ) -> None:
        began, problem = thread_time(), cold_problem(instance)
        self.trace, self.is_over = Trace(), False
        self.best, self.bound = -math.inf, question.loose_upper_bound(problem)
        self._steps = step_through(_Team(members(name)), problem, 0, memory, question)
        self._seconds = thread_time() - began

    def advance(self, seconds: float, optimum: float = math.inf) -> None:
        """Go on until a proof, the ``optimum``, or ``seconds`` in all."""
        origin, trace = thread_time() - self._seconds, self.trace
        while self._seconds < seconds and not self.is_over and not self._reaches(optimum):
            try:
                step = next(self._steps)
            except (StopIteration, OverBudgetError):
                trace.ended_at = thread_time() - origin
                self.close()
                return
            self._seconds = thread_time() - origin
            trace.peak_bytes = max(trace.peak_bytes, step.held_bytes)
            self.bound = min(self.bound, step.log10_upper_bound)
            trace.note_bound(step.log10_upper_bound, self._seconds)
            if step.best.log10_prob > self.best:
                self.best = step.best.log10_prob
                trace.times.append(self._seconds)
                trace.values.append(self.best)
            if self._reaches(self.bound):
                trace.proved_at = self._seconds
                self.close()

    def close(self) -> None:
        self.is_over = True
        self._steps.close()

    def _reaches(self, value: float) -> bool:
        return self.best + tolerance(self.best) >= value


@dataclass(frozen=True, slots=True)
class _Team:
    """Solvers that share a worker's time equally."""

    names: Sequence[str]

    def search(self, task: Task) -> Iterator[Progress | None]:
        with ExitStack() as stack:
            slices = {
                name: stack.enter_context(closing(_search(name, task))) for name in self.names
            }
            used = dict.fromkeys(slices, 0.0)
            while used:
                name, began = min(used, key=used.__getitem__), thread_time()
                try:
                    yield next(slices[name])
                    used[name] += thread_time() - began
                except (StopIteration, OverBudgetError):
                    del used[name]


def _search(name: str, task: Task) -> Generator[Progress | None, None, None]:
    solver: Solver = _Team(PROJECTED_SOLVERS)
    if name != PROJECTION:
        solver = adapted(name, solver_named(name), task.workspace.question)
    yield from solver.search(Task(task.workspace, task.seed))


def cold_problem(instance: Instance) -> Problem:
    return Problem(PackedModel(instance.model), instance.findings)
