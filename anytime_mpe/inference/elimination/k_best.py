"""The k best assignments of an exact elimination, by Lawler's partition of the search space."""

import heapq
import itertools
from collections.abc import Callable, Iterator

import numpy as np

from anytime_mpe.inference.candidates import ListRoom
from anytime_mpe.inference.elimination.eliminator import Eliminator
from anytime_mpe.inference.objectives import Incumbent, search_floor
from anytime_mpe.inference.task import Progress, Task
from anytime_mpe.inference.work import count
from anytime_mpe.jit import Ints
from anytime_mpe.kernels.elimination.decoding import find_regrets

ANSWERS_PER_REPORT = 16


def prove_ranking(
    task: Task, eliminator: Eliminator, lift: Callable[[Ints], Ints], best: float
) -> Iterator[Progress | None]:
    """Report all of `rank_assignments`, a few at a time, and then that none is missing."""
    scores: list[float] = []
    unsent: list[Incumbent] = []
    for answer in rank_assignments(task, eliminator, lift, best):
        scores.append(answer.log10_prob)
        unsent.append(answer)
        if len(unsent) < ANSWERS_PER_REPORT:
            yield None
        else:
            yield Progress(runners_up=tuple(unsent))
            unsent.clear()
    yield Progress(runners_up=tuple(unsent), ranked_scores=tuple(scores))


def rank_assignments(
    task: Task, eliminator: Eliminator, lift: Callable[[Ints], Ints], best: float
) -> Iterator[Incumbent]:
    """The assignments above zero that the question lists, best first. Each takes a slice.

    The first scores ``best``, which must be finite. They differ in the maximised variables, which
    must come last.

    Each assignment but the first copies an earlier one down to some rank, departs from it there,
    and is the best below. Its own successors depart at lower ranks still, so none comes twice.
    """
    net, ranks, question = eliminator.net, len(eliminator.order), task.workspace.question
    buckets = eliminator.layout.buckets[:ranks]
    rank_of_state = np.arange(ranks).repeat(buckets["size"])
    regrets = np.empty(len(rank_of_state))
    first_open = int(buckets["size"][buckets["summed"]].sum())
    serial = itertools.count()
    waiting: list[tuple[float, int, int, Ints]] = []
    loss, open_states, choices = 0.0, len(regrets), eliminator.decode()
    most_loss = best - search_floor(best, question.within)
    room = ListRoom(task, 8 * ranks + 500)
    for wanted in range(question.top_k - 1, -1, -1):
        room.hold(question.top_k - wanted)
        yield Incumbent(lift(choices), best - float(loss))
        if not wanted:
            return
        find_regrets(net.values, eliminator.layout, eliminator.messages, choices, regrets)
        count(50 * len(regrets) + 20_000)
        listed = first_open + (regrets[first_open:open_states] < most_loss - loss).nonzero()[0]
        for state in listed[np.argsort(regrets[listed])[:wanted]].tolist():
            heapq.heappush(waiting, (loss + regrets[state], next(serial), state, choices))
        if not waiting:
            return
        if len(waiting) > 2 * question.top_k:
            waiting = heapq.nsmallest(wanted, waiting)
        loss, _, state, earlier = heapq.heappop(waiting)
        rank = rank_of_state[state]
        open_states, choices = buckets["unary"][rank], earlier.copy()
        choices[:rank], choices[rank] = -1, state - open_states
        choices = eliminator.decode(choices)
