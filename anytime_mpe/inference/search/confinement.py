"""Confines search to where the root bound is loose (Savchynskyy, Kappes, Swoboda and Schnörr).

After cost shifting no score is positive, so leaving tables out keeps a bound. A region of the
variables keeps its own tables, and its connected parts are solved one by one. If the assignment
then loses nothing outside the region, it is optimal. Otherwise the region grows where it loses.
"""

import math
from collections.abc import Callable, Generator
from contextlib import closing

import numpy as np

from anytime_mpe.inference.candidates import accept
from anytime_mpe.inference.memory import MemoryBudget
from anytime_mpe.inference.objectives import Incumbent
from anytime_mpe.inference.problem import problem_of
from anytime_mpe.inference.simplify.lifting import is_settled, lifted_progress
from anytime_mpe.inference.simplify.pipeline import simplify
from anytime_mpe.inference.simplify.reduction import Reduction, restrict, without
from anytime_mpe.inference.task import Progress, Sliced, Task, Workspace
from anytime_mpe.inference.work import count_pass
from anytime_mpe.jit import Flags, Floats, Ints
from anytime_mpe.kernels.local.regions import spread_through
from anytime_mpe.kernels.network import Network

LARGEST_SHARE = 1 / 3  # of the variables: a larger part saves too little
NOISE = 1e-13  # a loss that rounding explains

Prover = Callable[[Task], Generator[Progress | None, None, None]]


def search_confined(
    task: Task, reduction: Reduction, states: Ints, prover: Prover
) -> Generator[Progress | None, None, None]:
    """Grow the region from where ``states`` lose, up to a proof or until a part is too large."""
    net, doubt = reduction.net, 0.0
    region = np.zeros(len(net.sizes), np.bool_)
    while True:
        unary, entries = _scores_at(net, states)
        is_inside = np.logical_and.reduceat(region[net.slot_variable], net.slot_start[:-1])
        bound = net.constant + unary[region].sum() + entries[is_inside].sum() + doubt
        count_pass(net, slots=20, calls=30)
        yield lifted_progress(task, reduction, states.copy(), float(bound))
        losing = _variables_of(net, ~is_inside & (entries < -NOISE)) | ~region & (unary < -NOISE)
        added = np.flatnonzero(losing & ~region)
        region |= losing
        if is_settled(task, bound) or not len(added):
            return
        doubt += yield from _solve_parts(
            net, _reach(net, added, ~region), states, prover, task.memory
        )
        if doubt == math.inf:
            return


def _scores_at(net: Network, states: Ints) -> tuple[Floats, Floats]:
    offsets = np.add.reduceat(states[net.slot_variable] * net.slot_stride, net.slot_start[:-1])
    return net.unary[net.state_start[:-1] + states], net.values[net.table_start[:-1] + offsets]


def _variables_of(net: Network, tables: Flags) -> Flags:
    flags = np.zeros(len(net.sizes), np.bool_)
    flags[net.slot_variable[tables.repeat(np.diff(net.slot_start))]] = True
    return flags


def _reach(net: Network, starts: Ints, closed: Flags) -> Ints:
    """The variables connected to ``starts`` outside ``closed``, which they join."""
    reached = np.resize(starts, len(closed))
    closed[starts] = True
    return reached[: spread_through(net, reached, len(starts), closed)]


def _only(net: Network, variables: Ints, memory: MemoryBudget) -> Sliced[Reduction | None]:
    leaving = np.ones(len(net.sizes), np.bool_)
    leaving[variables] = False
    unary, dropped = without(net, net.unary, leaving)
    return restrict(Reduction(net._replace(constant=0.0)), unary, memory, dropped=dropped)


def _solve_parts(
    net: Network, variables: Ints, states: Ints, prover: Prover, memory: MemoryBudget
) -> Sliced[float]:
    """Give ``variables`` the ``states`` that are best for the tables within them.

    Returns the most by which others can be better: ``-inf`` if none are possible, and ``inf`` if a
    part is too large. Simplifying them all together first removes the many parts that are easy.
    """
    whole = yield from _only(net, variables, memory)
    if not (whole := whole and (yield from simplify(whole, memory))):
        return -math.inf
    solution, doubt = np.empty(len(whole.net.sizes), np.int64), 0.0
    done = np.zeros(len(solution), np.bool_)
    while not done.all():
        members = _reach(whole.net, np.argmin(done, keepdims=True), done)
        if len(members) > LARGEST_SHARE * len(net.sizes):
            return math.inf
        if (part := (yield from _only(whole.net, members, memory))) is None:
            return -math.inf
        best, bound = yield from _prove(part.net, prover, memory)
        if best.states is None:
            return -math.inf
        solution[members] = part.lift(best.states)[members]
        doubt += max(0.0, bound - best.log10_prob)
    states[variables] = whole.lift(solution)[variables]
    return doubt


def _prove(net: Network, prover: Prover, memory: MemoryBudget) -> Sliced[tuple[Incumbent, float]]:
    bound = math.inf
    with (
        closing(Workspace(problem_of(net), memory)) as workspace,
        closing(prover(Task(workspace))) as slices,
    ):
        for progress in slices:
            if progress is not None:
                accept(progress, workspace)
                bound = min(bound, progress.log10_upper_bound)
            yield
        return workspace.best, bound
