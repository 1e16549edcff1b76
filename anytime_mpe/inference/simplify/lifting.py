"""Turns what a solver finds on a reduced network into progress on the user's problem."""

import math
from functools import partial

from anytime_mpe.inference.objectives import tolerance
from anytime_mpe.inference.simplify.reduction import Reduction
from anytime_mpe.inference.task import Progress, Task
from anytime_mpe.inference.work import count_pass
from anytime_mpe.jit import Ints
from anytime_mpe.kernels.network import score

IMPOSSIBLE = Progress(log10_upper_bound=-math.inf)


def lifted_progress(
    task: Task, reduction: Reduction, states: Ints | None, bound: float = math.inf
) -> Progress:
    """Lifts ``states`` only if they beat the best answer, since lifting takes time."""
    if states is not None:
        count_pass(reduction.net, slots=10)
    best = task.best.log10_prob
    if states is not None and score(reduction.net, states) > best + tolerance(best) / 100:
        return Progress(reduction.lift(states), bound)
    if states is not None:
        offer(task, reduction, states)
    return Progress(None, bound)


def offer(task: Task, reduction: Reduction, states: Ints) -> None:
    """Leave an assignment for crossover: though worse as a whole, it may be better in places."""
    if (samples := task.workspace.samples) is not None:
        samples[task] = partial(reduction.lift, states.copy())


def is_settled(task: Task, bound: float) -> bool:
    """Whether ``bound`` proves the best answer optimal, or the evidence impossible."""
    return bound <= task.best.log10_prob + tolerance(task.best.log10_prob)
