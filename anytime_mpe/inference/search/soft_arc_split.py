"""Splits a search under soft arc consistency among workers. A subproblem is a list of decisions."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from anytime_mpe.inference.driver import finish
from anytime_mpe.inference.objectives import tolerance
from anytime_mpe.inference.search.soft_arc_dfs import SoftArcDescent, start_descent
from anytime_mpe.inference.search.splits import new_split, sent
from anytime_mpe.inference.simplify.lifting import lifted_progress
from anytime_mpe.inference.simplify.reduction import Reduction
from anytime_mpe.inference.subproblems import Subproblem, SubproblemOutcome
from anytime_mpe.inference.task import Progress, Sliced, Split, SubproblemSearch, Task
from anytime_mpe.jit import Floats, Ints


def split_descent(
    task: Task, reduction: Reduction, descent: SoftArcDescent, direction: Ints, work: float
) -> Split:
    """A probe against the best answer, expected to take ``work``, for all workers to carry out."""
    return new_split(task, work, partial(_Guidance, reduction, direction, descent.weights.copy()))


@dataclass(frozen=True, slots=True)
class _Guidance:
    """Each worker starts with the direction and the conflict weights that the probes came to."""

    reduction: Reduction
    direction: Ints
    weights: Floats
    key: int

    def __call__(self, task: Task) -> Sliced[SubproblemSearch]:
        descent = yield from start_descent(self.reduction.net, task.memory, self.weights.copy())
        return _SheddingDescent(task, self, descent)

    def __reduce__(self) -> tuple[Any, ...]:
        return sent(_Guidance, self.reduction, self.direction, self.weights, self.key)


class _SheddingDescent:
    def __init__(self, task: Task, guidance: _Guidance, descent: SoftArcDescent) -> None:
        self._task, self._guidance, self._descent = task, guidance, descent
        self._in_hand: Subproblem | None = None

    def advance(self, subproblem: Subproblem, wanted: int) -> Progress | None:
        descent, guidance, best = self._descent, self._guidance, self._task.best.log10_prob
        if subproblem != self._in_hand:
            self._in_hand, gap = subproblem, guidance.reduction.net.constant - best
            decisions = np.frombuffer(subproblem, np.int32).reshape(-1, 4)
            descent.start_subproblem(guidance.direction, gap, decisions)
        states = finish(descent.step(best + tolerance(best) / 2))
        found = lifted_progress(self._task, guidance.reduction, states)
        parts = tuple([own.tobytes() for own in descent.shed(wanted)])
        if not (parts or descent.finished):
            return None if states is None else found
        self._in_hand = parts[0] if parts else None
        return replace(
            found, outcome=SubproblemOutcome(guidance.key, subproblem, parts, descent.cut)
        )
