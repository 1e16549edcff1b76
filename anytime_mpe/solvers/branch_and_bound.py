"""The solver ``branch-and-bound``: rounds of cost shifting, mini-buckets and AND/OR search."""

import math
from collections.abc import Generator, Iterator
from dataclasses import dataclass

import numpy as np

from anytime_mpe.kernels.network import score
from anytime_mpe.solvers import and_or_search
from anytime_mpe.solvers.and_or_search import AndOrSearch
from anytime_mpe.solvers.base import Progress, Sliced, Task, tolerance
from anytime_mpe.solvers.dual import tighten
from anytime_mpe.solvers.elimination import NO_SPLITTING, Eliminator
from anytime_mpe.solvers.ordering import Order, OrderSearch
from anytime_mpe.solvers.reduction import Reduction
from anytime_mpe.solvers.reporting import IMPOSSIBLE, is_settled, report
from anytime_mpe.solvers.simplify import simplified
from anytime_mpe.solvers.tightening import Tightening

# Effort counts table entries added up, about 3 billion a second. Other work is scaled to match.
FIRST_EFFORT = 1_000_000
EFFORT_GROWTH = 3.5
SHIFTING_SHARE = 0.3
ORDERING_SHARE = 0.15
SEARCH_SHARE = 0.35
EXACT_ALLOWANCE = 3  # an exact elimination ends the job, so it may take this many times the effort
MESSAGE_MEMORY_SHARE = 0.7
EVEN_SWEEPS = 2


@dataclass(frozen=True, slots=True)
class BranchAndBound:
    """Each round spends more than the last, so the mini-buckets grow with the time at hand.

    Once they fill the memory, the last search runs without a limit.
    """

    def search(self, task: Task) -> Iterator[Progress | None]:
        reduction = yield from simplified(task)
        if reduction is None:
            yield IMPOSSIBLE
            return
        effort = float(max(FIRST_EFFORT, 8 * len(reduction.net.values)))
        orders = OrderSearch(reduction.net, task.memory, task.seed)
        if order := (yield from orders.within(effort / 2)):
            eliminator = Eliminator(reduction.net, task.memory)
            eliminator.lay_out(order.variables)
            if eliminator.message_bytes < MESSAGE_MEMORY_SHARE * task.memory.available:
                yield from _solve_exactly(task, reduction, eliminator)
                return
        tightening = Tightening(reduction, task.memory)
        while True:
            if (yield from tighten(task, tightening, SHIFTING_SHARE * effort)):
                orders = OrderSearch(tightening.reduction.net, task.memory, task.seed)
            for _ in range(EVEN_SWEEPS):
                yield from tightening.sweep(task.best.log10_prob, evenly=True)
            if is_settled(task, tightening.bound):
                yield Progress(log10_upper_bound=tightening.bound)
                return
            order = yield from orders.improve(ORDERING_SHARE * effort)
            if (yield from _round(task, tightening.reduction, order, effort)):
                return
            effort *= EFFORT_GROWTH


def _solve_exactly(
    task: Task, reduction: Reduction, eliminator: Eliminator
) -> Iterator[Progress | None]:
    yield from eliminator.send_messages()
    states = eliminator.decode_states()
    yield report(task, reduction, states, score(reduction.net, states))


def _round(
    task: Task, reduction: Reduction, order: Order, effort: float
) -> Generator[Progress | None, None, bool]:
    """Bound by mini-buckets, then search. Returns whether the problem is solved."""
    eliminator = Eliminator(reduction.net, task.memory, task.seed)
    room = MESSAGE_MEMORY_SHARE * task.memory.available
    yield from _fit_layout(eliminator, order, effort, room)
    if not eliminator.totals["splits"]:
        yield from _solve_exactly(task, reduction, eliminator)
        return True
    yield from eliminator.send_messages()
    bound = reduction.net.constant + eliminator.total()
    yield report(task, reduction, eliminator.decode_states(), bound)
    if is_settled(task, bound):
        return True
    is_last = 2 * eliminator.message_bytes > room
    work = math.inf if is_last else SEARCH_SHARE * effort
    return (
        yield from _search(task, reduction, AndOrSearch(eliminator, order, task.memory, work), work)
    )


def _fit_layout(eliminator: Eliminator, order: Order, effort: float, room: float) -> Sliced[None]:
    """Lay out about the largest mini-buckets that fit in ``effort`` and in ``room`` bytes."""
    if order.cost < EXACT_ALLOWANCE * effort / 3:
        eliminator.lay_out(order.variables, limit=NO_SPLITTING)
        if eliminator.message_bytes <= room:
            return
    fitting, too_large = 1.0, math.inf
    limit = max(4.0, effort / (4 * len(order.variables)))
    while True:
        eliminator.lay_out(order.variables, limit=limit)
        yield
        load = max(eliminator.totals["work"] / effort, eliminator.message_bytes / room)
        if load <= 1.4 and eliminator.message_bytes <= room:
            fitting = limit
            if load > 0.6 or not eliminator.totals["splits"] or too_large <= 2.1 * limit:
                return
            limit = min(limit / load, math.sqrt(limit * too_large), NO_SPLITTING)
        elif limit <= 2.1 * fitting:
            eliminator.lay_out(order.variables, limit=fitting)
            return
        else:
            too_large, limit = (
                limit,
                max(limit / max(load, 2), math.sqrt(limit * fitting) / 8, 1.5 * fitting),
            )


def _search(
    task: Task, reduction: Reduction, search: AndOrSearch, work: float
) -> Generator[Progress | None, None, bool]:
    heard = math.nan
    while work > 0:
        if not task.best.log10_prob <= heard:
            heard = task.best.log10_prob + tolerance(task.best.log10_prob)
            known = None if task.best.states is None else reduction.project(task.best.states)
            if known is not None and score(reduction.net, known) == -np.inf:
                known = None
            search.start_from(known)
        states = search.step()
        if search.impossible:
            yield IMPOSSIBLE
            return True
        value = -math.inf if states is None else score(reduction.net, states)
        yield report(task, reduction, states, value if search.finished else math.inf)
        if search.finished:
            return True
        heard = max(heard, value + tolerance(value))
        work -= and_or_search.SLICE_WORK
    return False
