"""The solver ``marginal-search``: proves marginal MAP by elimination, or bounds it and searches."""

import math
from bisect import insort
from collections.abc import Generator, Iterator
from dataclasses import dataclass

import numpy as np

from anytime_mpe.inference.bounds.mini_buckets import (
    MESSAGE_MEMORY_SHARE,
    fit_mini_buckets,
    rounds_of_effort,
)
from anytime_mpe.inference.candidates import ListRoom
from anytime_mpe.inference.elimination.eliminator import SLICE_WORK, Eliminator
from anytime_mpe.inference.elimination.k_best import prove_ranking
from anytime_mpe.inference.elimination.ordering import (
    PLAIN_RULE,
    EliminationOrder,
    Orderer,
    OrderSearch,
)
from anytime_mpe.inference.exact.bucket_tree import CliqueLayout, lay_out_by_model_order
from anytime_mpe.inference.objectives import Incumbent, MarginalMap, search_floor, tolerance
from anytime_mpe.inference.simplify.lifting import IMPOSSIBLE
from anytime_mpe.inference.sums.projection import Projected, Projection, projected
from anytime_mpe.inference.task import Progress, Sliced, Task
from anytime_mpe.inference.traits import Traits
from anytime_mpe.inference.work import count
from anytime_mpe.kernels.network import score
from anytime_mpe.kernels.sums import conditioning
from anytime_mpe.solvers.branch_and_bound import BranchAndBound

ORDERING_SHARE = 0.1
WORK_PER_ENTRY = 3
SEARCH_SHARE = 2.0
# The tree for the search is made as tight as leaves the work for this many passes over it.
PASSES_PER_VARIABLE = 10


@dataclass(frozen=True, slots=True)
class MarginalSearch:
    """Each round spends more than the last, and takes the first of these that fits.

    It eliminates the summed variables and then the others; or it searches, with bounds from a tree
    that takes some maxima early; or it only bounds, by weighted mini-buckets.
    """

    traits = Traits(proves=True, answers=(MarginalMap,))

    def search(self, task: Task) -> Iterator[Progress | None]:
        problem, question, memory = task.problem, task.workspace.question, task.memory
        assert isinstance(question, MarginalMap)
        summed, barren = question.summed(problem), problem.barren(question.variables)
        if tree := (yield from lay_out_by_model_order(problem, memory, summed, barren)):
            yield from _solve_exactly(task, tree)
        elif (projection := (yield from projected(task))) is None:
            yield IMPOSSIBLE
        elif projection.is_mpe and question.top_k == 1:
            yield from Projected(BranchAndBound()).search(task)
        else:
            yield from _run_rounds(task, projection)


def _run_rounds(task: Task, projection: Projection) -> Iterator[Progress | None]:
    net, summed, memory = projection.problem.net, projection.summed, task.memory
    constrained = OrderSearch(net, memory, task.seed, late=~summed)
    unconstrained = OrderSearch(net, memory, task.seed)
    eliminator, is_full = Eliminator(net, memory, task.seed), False
    tree = CliqueLayout(eliminator, projection.reduction, np.zeros_like(net.sizes))
    for effort in rounds_of_effort(net):
        eliminator.release_messages()
        room = MESSAGE_MEMORY_SHARE * memory.available
        order = yield from constrained.improve(ORDERING_SHARE * effort)
        yield from fit_mini_buckets(eliminator, order, effort, room, summed)
        if not eliminator.totals["splits"]:
            yield from _solve_exactly(task, tree)
            return
        relaxed = yield from unconstrained.improve(ORDERING_SHARE * effort)
        task.can_prove = 8 * relaxed.cost <= room
        if WORK_PER_ENTRY * relaxed.cost <= effort and task.can_prove:
            yield from _lay_out_relaxed(task, projection, eliminator, relaxed, effort, room)
            if (yield from _search_relaxed(task, tree, SEARCH_SHARE * effort)):
                return
        elif not is_full:
            is_full = 2 * eliminator.message_bytes > room
            yield from eliminator.send_messages()
            projection.proposals.append(states := eliminator.decode_states())
            if projection.best.states is None:  # no MPE solver is at work
                projection.unsummed.append(states)
            yield Progress(projection.answer(states, score(net, states), False), tree.total())
        elif not task.can_prove:
            return


def _solve_exactly(task: Task, tree: CliqueLayout) -> Iterator[Progress | None]:
    eliminator, top_k = tree.eliminator, task.workspace.top_k
    yield from eliminator.send_messages()
    if (total := tree.total()) == -math.inf:
        yield IMPOSSIBLE
        return
    yield Progress(Incumbent(tree.lift(eliminator.decode()), total), total)
    if top_k > 1:
        yield from prove_ranking(task, eliminator, tree.lift, total)


def _lay_out_relaxed(
    task: Task,
    projection: Projection,
    eliminator: Eliminator,
    unconstrained: EliminationOrder,
    effort: float,
    room: float,
) -> Sliced[None]:
    """Put off the maxima for as long as the tree stays cheap."""
    summed, order = projection.summed, unconstrained.variables
    passes = PASSES_PER_VARIABLE * max(1, int(np.count_nonzero(~summed)))
    most = min(max(effort / (WORK_PER_ENTRY * passes), 2 * unconstrained.cost), room / 8)
    orderer = Orderer(eliminator.net, task.memory, task.seed)
    rule = PLAIN_RULE._replace(cutoff=float(most), lenient=True)
    for slack in (3, 5, 7):
        allowance = np.full(len(order), math.log2(most) - slack)
        tighter = yield from orderer.order(order, allowance, rule, late=~summed)
        if tighter is not None:
            order = tighter
            break
    yield from eliminator.lay_out(order, summed=summed)


def _search_relaxed(
    task: Task, tree: CliqueLayout, work: float
) -> Generator[Progress | None, None, bool]:
    """Returns whether the search ended within ``work``."""
    eliminator, top_k = tree.eliminator, task.workspace.top_k
    layout, constant = eliminator.layout, eliminator.net.constant
    ranks = (~layout.buckets["summed"][: len(eliminator.order)]).nonzero()[0][::-1].copy()
    if not len(ranks):
        yield from _solve_exactly(task, tree)
        return True
    yield from eliminator.send_messages()
    bounds = np.full(len(layout.unary), -np.inf)
    search = conditioning.Conditioning(
        np.zeros(1, conditioning.PLACE), ranks, layout.unary.copy(), bounds
    )
    place, status = search.place[0], conditioning.UNFINISHED
    place["bound"] = eliminator.total()
    found: list[Incumbent] = []
    room = ListRoom(task)
    while status != conditioning.FINISHED and (work := work - SLICE_WORK) > -SLICE_WORK:
        last = found[-1] if len(found) == top_k > 1 else task.best if top_k == 1 else Incumbent()
        # Just below a lower bound, so that the sum that it stands for is found.
        floor = last.log10_prob + tolerance(last.log10_prob) * (0.5 if last.is_exact else -1)
        floor = max(floor, search_floor(task.best.log10_prob, task.workspace.question.within))
        status = conditioning.search_conditioned(
            eliminator.net.values,
            layout,
            eliminator.messages,
            eliminator.scratch,
            search,
            floor - constant,
            SLICE_WORK,
        )
        count(SLICE_WORK / 6)
        leaf = None
        if status == conditioning.LEAF:
            yield from eliminator.send_messages()
            leaf = Incumbent(tree.lift(eliminator.decode()), tree.total())
            insort(found, leaf, key=lambda one: -one.log10_prob)
            del found[top_k:]
            room.hold(len(found))
            work += 0.9 * SLICE_WORK
        waiting = max(
            bounds.max(), -math.inf if status == conditioning.FINISHED else place["bound"]
        )
        known = max([task.best.log10_prob, *(one.log10_prob for one in found[:1])])
        yield Progress(leaf, max(constant + float(waiting), known))
    if status == conditioning.FINISHED and found and top_k > 1:
        yield Progress(ranking=tuple(found))
    return status == conditioning.FINISHED
