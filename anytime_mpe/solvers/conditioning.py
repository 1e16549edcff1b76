"""The solver ``conditioning``: exact posteriors where no clique tree fits."""

import math
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, replace

import numpy as np

from anytime_mpe.inference.elimination.ordering import OrderSearch
from anytime_mpe.inference.exact.bucket_tree import known_order, thorough_order
from anytime_mpe.inference.exact.contraction import Arena, PlannedSum, is_small_enough
from anytime_mpe.inference.objectives import Incumbent, Marginals
from anytime_mpe.inference.problem import Problem
from anytime_mpe.inference.simplify.gates import WIDEST
from anytime_mpe.inference.simplify.lifting import IMPOSSIBLE
from anytime_mpe.inference.sums.branches import (
    Branch,
    asked_variables,
    restricted_sources,
    rewritten,
    split,
)
from anytime_mpe.inference.sums.open_branches import OpenBranches
from anytime_mpe.inference.sums.relevance import RelevantPart, relevant
from anytime_mpe.inference.task import Beliefs, Progress, Sliced, Task
from anytime_mpe.inference.traits import Traits
from anytime_mpe.kernels.network import Network, positions_of, starts_of

WIDEST_WITHOUT_ZEROS = 2.0**56
WORK_PER_ENTRY = 0.4  # of the cliques, on the way up
HOPELESS_WORK = 1e14
ON_TIME_PROMISE, LATE_PROMISE = 40.0, 0.05
PATIENCE = 8  # with no deadline to go by, it is on time if it needs so many times the work so far
ORDERING_SHARE, ORDERING_ROUND, MOST_ORDERING_WORK = 0.7, 2e8, 6e9
REWRITE_COST, MOST_PLANNED_COST = 2.0**24, 2.0**46
# The parts of a split may cost so many times the whole: more if a thread would else be idle,
SPLIT_MAY_COST = (1.0, 1.5)
LONG_COST = 2.0**32  # or if the sum would take seconds, which the next splits may yet save


@dataclass(frozen=True, slots=True)
class ConditionedSum:
    """Fixes one variable after another, until what the zeros leave is narrow enough to be summed.

    The workers of one process share the branches. Those of others each go their own way.

    Parameters
    ----------
    leaf_cost
        A branch with fewer entries in its cliques is never split if it fits in the memory.
    """

    leaf_cost: float = 2.0**29

    traits = Traits(answers=(Marginals,))

    def search(self, task: Task) -> Iterator[Progress | None]:
        if (part := (yield from relevant(task, with_targets=True))) is None:
            yield IMPOSSIBLE
            return
        if not is_small_enough(part.reduction.net):
            return
        if not (branches := (yield from task.workspace.once("branches", _begin(task, part)))):
            return
        branches.threads += 1
        try:
            with closing(self._sum(task, branches)) as slices:
                yield from _reports(task, part, branches, slices)
        finally:
            branches.threads -= 1

    def _sum(self, task: Task, branches: OpenBranches) -> Sliced[None]:
        yield from _race_orders(task, branches)
        arena = Arena(task.memory)
        while not branches.is_done:
            with branches.take() as branch:
                task.is_idle = branch is None
                if branch:
                    yield from self._advance(task, branches, branch, arena)
            if not branches.is_done:
                yield

    def _advance(
        self, task: Task, branches: OpenBranches, branch: Branch, arena: Arena
    ) -> Sliced[None]:
        """Sum the branch, or split it."""
        planned, cost = _planned(branch, arena), branch.order.cost
        is_wanted = branches.has_idle_threads
        may_pay = cost > self.leaf_cost and (is_wanted or branches.has_zeros)
        if not planned or (may_pay and len(branch.net.sizes)):
            parts = yield from split(branch, task.memory, task.seed)
            allowed = cost * SPLIT_MAY_COST[is_wanted or cost > LONG_COST] if planned else math.inf
            if sum(own.order.cost for own in parts) < allowed:
                branches.replace(branch, parts)
                return
        assert planned
        total, marginals = (yield from planned.total(arena)), branch.net.unary
        branches.add_total(branch, total)
        if total > -math.inf:
            marginals = yield from planned.marginals(arena)
        branches.finish(branch, total, marginals)


def _planned(branch: Branch, arena: Arena) -> PlannedSum | None:
    """None if it does not fit in the memory."""
    net, order, sources = branch
    if order.cost > MOST_PLANNED_COST:
        return None
    planned = PlannedSum(net, order.variables, asked_variables(net, sources), arena.memory)
    return planned if planned.entries <= arena.most_entries / 2 or not len(net.sizes) else None


def _reports(
    task: Task, part: RelevantPart, branches: OpenBranches, slices: Sliced[None]
) -> Iterator[Progress | None]:
    """The total so far is a lower bound. It is exact before the marginals are."""
    reported, is_exact = -math.inf, False
    for _ in slices:
        if not _set_promise(task, branches):
            return
        is_summed, total, progress = branches.is_summed, branches.log10_total, None
        if is_summed and not is_exact:
            progress, is_exact = _total(task, part, branches), True
        elif total > reported and task.best.states is not None and not is_exact:
            progress = Progress(Incumbent(task.best.states, total, is_exact=False))
        reported = total
        yield progress
    task.is_idle = False
    yield _answer(task, part, branches)


def _begin(task: Task, part: RelevantPart) -> Sliced[OpenBranches | None]:
    """The whole sum with a first order. None if it is far out of reach."""
    problem, net, memory = task.problem, part.reduction.net, task.memory
    asked = positions_of(problem.net, part.targets)
    sources = restricted_sources(problem.net, part.restriction, asked)
    has_zeros = bool(net.values.min(initial=0.0) == -np.inf)
    orders, root = OrderSearch(net, memory, task.seed), None
    if _has_most_of(problem, net) and problem.packed.has_rewritten_gates:
        yield from thorough_order(problem.packed, memory)
    if whole := known_order(problem.packed):
        yield from orders.follow(part.restriction.order_among_kept(whole.variables))
    widest = WIDEST if has_zeros else WIDEST_WITHOUT_ZEROS
    if order := (yield from orders.within(orders.best.cost if orders.best else widest)):
        root = Branch(net, order, sources)
    if (
        has_zeros
        and not (order and order.cost < REWRITE_COST)
        and not problem.packed.has_rewritten_gates
    ):
        other = yield from rewritten(net, sources, 0.0, memory, task.seed)
        root = other if other and not (order and order.cost <= other.order.cost) else root
    if root is None:
        return None
    branches = OpenBranches(root, has_zeros)
    branches.ordering_work = (
        root.order.cost * ORDERING_SHARE * bool(whole and _is_as_good(whole.cost, root))
    )
    return branches


def _is_as_good(cost: float, root: Branch) -> bool:
    return root.order.cost > cost / 8 and cost < 2**28


def _has_most_of(problem: Problem, net: Network) -> bool:
    """Then the whole model's order serves this query, and later ones too."""
    return len(net.sizes) > 0.8 * len(problem.net.sizes)


def _race_orders(task: Task, branches: OpenBranches) -> Sliced[None]:
    """Each thread looks for an order of its own, for as long as a better one could repay that."""
    orders = None
    while root := branches.root:
        budget = min(ORDERING_SHARE * branches.cost_left, MOST_ORDERING_WORK)
        if (work := min(budget - branches.ordering_work, ORDERING_ROUND + budget / 8)) < 1e6:
            return
        if orders is None:
            orders = OrderSearch(root.net, task.memory, task.seed)
            yield from orders.follow(root.order.variables)
        before = orders.work
        order = yield from orders.improve(before + work, 2 * ORDERING_SHARE)
        branches.offer(root._replace(order=order), orders.work - before)
        if orders.work == before:
            return


def _set_promise(task: Task, branches: OpenBranches) -> bool:
    """It takes most of its worker while P(e) can be had in time. False if it never could."""
    needed, left = WORK_PER_ENTRY * branches.cost_left, task.workspace.work_left
    left = PATIENCE * (task.work + 1e8) if left == math.inf else left * branches.threads
    task.promise = ON_TIME_PROMISE if needed < left else max(LATE_PROMISE, (left / needed) ** 2)
    return needed < HOPELESS_WORK


def _total(task: Task, part: RelevantPart, branches: OpenBranches) -> Progress:
    if (total := branches.log10_total) == -math.inf:
        return IMPOSSIBLE
    if (states := task.best.states) is None:
        states = part.reduction.lift(np.zeros(len(part.reduction.net.sizes), np.int64))
    return Progress(Incumbent(states, total), total)


def _answer(task: Task, part: RelevantPart, branches: OpenBranches) -> Progress:
    if (progress := _total(task, part, branches)) is IMPOSSIBLE:
        return progress
    sizes = task.problem.net.sizes[part.targets]
    sums = np.add.reduceat(branches.weighted, starts_of(sizes)[:-1]).repeat(sizes)
    return replace(progress, beliefs=Beliefs(branches.weighted / sums, branches.log10_total, 0.0))
