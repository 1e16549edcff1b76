"""The k best assignments of an exact elimination, by Lawler's partition of the search space."""

import heapq
import itertools
from collections.abc import Callable

import numpy as np

from anytime_mpe.inference.elimination.eliminator import Eliminator
from anytime_mpe.inference.memory import MemoryBudget
from anytime_mpe.inference.task import Sliced
from anytime_mpe.inference.work import count
from anytime_mpe.jit import Ints
from anytime_mpe.kernels.elimination.decoding import find_regrets


def rank_assignments(
    eliminator: Eliminator, top_k: int, lift: Callable[[Ints], Ints], memory: MemoryBudget
) -> Sliced[list[tuple[Ints, float]]]:
    """Up to ``top_k`` assignments above zero, best first, each with its loss against the best.

    The best must be above zero. They differ in the maximised variables, which must come last.

    Each assignment but the first copies an earlier one down to some rank, departs from it there,
    and is the best below. Its own successors depart at lower ranks still, so none comes twice.
    """
    net, ranks = eliminator.net, len(eliminator.order)
    buckets = eliminator.layout.buckets[:ranks]
    rank_of_state = np.arange(ranks).repeat(buckets["size"])
    regrets = np.empty(len(rank_of_state))
    first_open = int(buckets["size"][buckets["summed"]].sum())
    serial = itertools.count()
    waiting: list[tuple[float, int, int, Ints]] = []
    loss, open_states, choices = 0.0, len(regrets), eliminator.decode()
    ranking = [(lift(choices), loss)]
    with memory.reserve(top_k * (8 * (ranks + len(ranking[0][0])) + 500)):
        while (wanted := top_k - len(ranking)) > 0:
            find_regrets(net.values, eliminator.layout, eliminator.messages, choices, regrets)
            count(50 * len(regrets) + 20_000)
            cheapest = first_open + np.argsort(regrets[first_open:open_states])[:wanted]
            for state in cheapest[regrets[cheapest] < np.inf].tolist():
                heapq.heappush(waiting, (loss + regrets[state], next(serial), state, choices))
            if not waiting:
                break
            if len(waiting) > 2 * top_k:
                waiting = heapq.nsmallest(wanted, waiting)
            loss, _, state, earlier = heapq.heappop(waiting)
            rank = rank_of_state[state]
            open_states, choices = buckets["unary"][rank], earlier.copy()
            choices[:rank], choices[rank] = -1, state - open_states
            ranking.append((lift(eliminator.decode(choices)), float(loss)))
            yield
    return ranking
