"""The solver ``branch-and-bound``: rounds of cost shifting, mini-buckets and AND/OR search.

On a model of up to about a thousand variables, it first orders what the evidence and the zeros
leave. If that tree has under about three million entries, it eliminates at once, without
simplifying.

It orders the simplified network, after the root bound if that network is large. It reports the
clique tree's size to the selectors, and eliminates at once if that is cheap. Otherwise it works in
rounds, each with 3.5 times the effort of the last:

1. Cost shifting, as in ``dual``, lowers the bound. States that can't reach the best answer are
   removed, and the network is simplified again.
2. Moment-matched mini-buckets, as large as the round's effort and the memory allow, give a bound
   and an answer. If no bucket had to be split, that is the proof.
3. AND/OR search with a cache uses them as its estimate, and solves independent parts separately.
   *Probes* search against thresholds that step down from the bound: each either finds the optimum
   or lowers the bound. A *bottom-up pass* makes the best answer optimal on ever larger subtrees.

The size of a search varies tenfold with the order and the mini-buckets, by luck. So each round's
search races the *champion*, the quickest so far, and is dropped if it needs more work for the same
bound. The growth of the champion's probes predicts the size of its proof. Once that is under eight
times the round's effort, the search is run to its end, or split. If it takes twice that limit, the
rounds go on. The mini-buckets may take two fifths of the memory; once they can't double within
that, later rounds only search for longer.
"""

import math
from collections.abc import Generator, Iterator
from dataclasses import dataclass

from anytime_mpe.inference.bounds.cost_shifting import shift_costs
from anytime_mpe.inference.bounds.mini_buckets import (
    EFFORT_GROWTH,
    EXACT_ALLOWANCE,
    MESSAGE_MEMORY_SHARE,
    fit_mini_buckets,
    rounds_of_effort,
)
from anytime_mpe.inference.bounds.root_bound import root_bound
from anytime_mpe.inference.elimination.eliminator import Eliminator
from anytime_mpe.inference.elimination.ordering import EliminationOrder, OrderSearch
from anytime_mpe.inference.exact.tree_size import HOPELESS_ENTRIES, NO_TREE, first_tree
from anytime_mpe.inference.search.and_or import AndOrSearch
from anytime_mpe.inference.search.and_or_split import split_search
from anytime_mpe.inference.search.probing import ProbedSearch
from anytime_mpe.inference.search.splits import is_worth_splitting
from anytime_mpe.inference.simplify.lifting import is_settled, lifted_progress
from anytime_mpe.inference.simplify.pipeline import conditioned_once, is_small, simplified
from anytime_mpe.inference.simplify.reduction import Reduction
from anytime_mpe.inference.task import Progress, Task
from anytime_mpe.inference.traits import Traits
from anytime_mpe.kernels.network import score

SHIFTING_SHARE = 0.3
ORDERING_SHARE = 0.5
PROBING_SHARE, BOTTOM_UP_SHARE = 0.15, 0.1
CHAMPION_SHARE = 0.15
# A search that is predicted to take at most so many times a round's effort is run to its end,
NEAR_THE_END = 8.0
OVERRUN = 2.0  # unless it takes this many times as much again.
# Mini-buckets leave room for those of the champion, and of a proof that another worker splits.
MINI_BUCKET_MEMORY_SHARE = 0.4
EVEN_SWEEPS = 2
# From this size an order takes as long as the root bound, which gives answers sooner.
SLOW_TO_ORDER_SLOTS = 20_000


@dataclass(frozen=True, slots=True)
class BranchAndBound:
    """Each round spends more than the last, on a better order and larger mini-buckets.

    A search's size varies tenfold by luck, so each new one has to beat the *champion*, the quickest
    so far. That is run to its end once its predicted size is less than the next rounds would cost.
    """

    traits = Traits(proves=True, splits=True)

    def search(self, task: Task) -> Iterator[Progress | None]:
        return _rounds(task)


def _rounds(task: Task) -> Generator[Progress | None, None, None]:
    if is_small(task.problem.net) and (yield from _solve_unsimplified(task)):
        return
    reduction = yield from simplified(task)
    if reduction is None:
        yield Progress(log10_upper_bound=-math.inf, tree=NO_TREE)
        return
    is_large = len(reduction.net.slot_variable) > SLOW_TO_ORDER_SLOTS
    if is_large and (yield from root_bound(task, reduction)) is None:
        return
    efforts = rounds_of_effort(reduction.net)
    effort = next(efforts)
    orders = OrderSearch(reduction.net, task.memory, task.seed)
    yield Progress(tree=(yield from first_tree(reduction.net, orders)))
    order = orders.best
    if order and order.cost <= effort / 2 and (yield from _try_order(task, reduction, order)):
        return
    if (root := (yield from root_bound(task, reduction))) is None:
        return
    shifter, champion = (yield from root.fork(task.memory)), None
    while True:
        yield from shift_costs(task, shifter, SHIFTING_SHARE * effort)
        if shifter.reduction.steps is not reduction.steps:
            reduction = shifter.reduction
            orders = OrderSearch(reduction.net, task.memory, task.seed)
        for _ in range(EVEN_SWEEPS):
            yield from shifter.sweep(task.best.log10_prob, evenly=True)
        if is_settled(task, shifter.bound):
            yield Progress(log10_upper_bound=shifter.bound)
            return
        order = yield from orders.improve(ORDERING_SHARE * effort)
        newest, is_last = yield from _new_search(task, shifter.reduction, order, effort)
        if newest is None:
            return
        if champion is None or newest.is_quicker_than(champion):
            champion = newest
        del newest
        if (yield from _advance(task, champion, effort)):
            return
        effort = next(efforts)
        if is_last:
            while not (champion.is_split or (yield from _advance(task, champion, effort))):
                effort *= EFFORT_GROWTH
            return
        if 8 * len(reduction.net.values) < MINI_BUCKET_MEMORY_SHARE * task.memory.available / 2:
            shifter = yield from shifter.fork(task.memory)  # a sweep would change its tables
        else:
            champion = None


def _solve_unsimplified(task: Task) -> Generator[Progress | None, None, bool]:
    """Evidence and zeros often leave a tree that is quicker to solve than to simplify."""
    if (reduction := (yield from conditioned_once(task))) is None:
        return False
    most = EXACT_ALLOWANCE * next(rounds_of_effort(reduction.net))
    order = yield from OrderSearch(reduction.net, task.memory, task.seed).within(most)
    return order is not None and (yield from _try_order(task, reduction, order))


def _try_order(
    task: Task, reduction: Reduction, order: EliminationOrder
) -> Generator[Progress | None, None, bool]:
    """Solve exactly, if the messages fit."""
    eliminator = Eliminator(reduction.net, task.memory)
    yield from eliminator.lay_out(order.variables)
    if fits := eliminator.message_bytes < MESSAGE_MEMORY_SHARE * task.memory.available:
        yield from _solve_exactly(task, reduction, eliminator)
    return fits


def _solve_exactly(
    task: Task, reduction: Reduction, eliminator: Eliminator
) -> Iterator[Progress | None]:
    yield from eliminator.send_messages()
    states = eliminator.decode_states()
    yield lifted_progress(task, reduction, states, score(reduction.net, states))


def _new_search(
    task: Task, reduction: Reduction, order: EliminationOrder, effort: float
) -> Generator[Progress | None, None, tuple[ProbedSearch | None, bool]]:
    """Bound by mini-buckets, and probe with them.

    Returns the search, or None if the problem is solved; and whether no round can follow.
    """
    eliminator = Eliminator(reduction.net, task.memory, task.seed)
    room = MINI_BUCKET_MEMORY_SHARE * task.memory.available
    yield from fit_mini_buckets(eliminator, order, effort, room)
    if not eliminator.totals["splits"]:
        yield from _solve_exactly(task, reduction, eliminator)
        return None, True
    yield from eliminator.send_messages()
    bound = reduction.net.constant + eliminator.total()
    yield lifted_progress(task, reduction, eliminator.decode_states(), bound)
    if is_settled(task, bound):
        return None, True
    is_last = 2 * eliminator.message_bytes > room
    search = AndOrSearch(
        eliminator, order, task.memory, math.inf if is_last else NEAR_THE_END * effort
    )
    yield from search.clear_cache()
    probed = ProbedSearch(task, reduction, search)
    is_solved = yield from probed.probe(PROBING_SHARE * effort)
    return None if is_solved else probed, is_last


def _advance(
    task: Task, champion: ProbedSearch, effort: float
) -> Generator[Progress | None, None, bool]:
    """A round's search. Returns whether the problem is solved."""
    if champion.is_split:
        return False
    if (yield from champion.improve_bottom_up(BOTTOM_UP_SHARE * effort)):
        return True
    work = champion.growth.work_to(task.best.log10_prob)
    is_wide = champion.search.order.cost >= HOPELESS_ENTRIES
    task.can_prove = not (is_wide and champion.growth.is_hopeless(task.best.log10_prob))
    if is_worth_splitting(task, work, NEAR_THE_END * effort):
        split = split_search(task, champion.reduction, champion.search, work)
        yield Progress(split=split)
        if task.workspace.split is split:  # and not another's, which may never end
            champion.is_split = True
            return False
    if work <= NEAR_THE_END * effort:
        return (yield from champion.finish(OVERRUN * NEAR_THE_END * effort))
    return (yield from champion.probe(CHAMPION_SHARE * effort))
