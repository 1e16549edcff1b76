"""Splits an AND/OR search into subproblems for other workers (Otten and Dechter, 2017).

A subproblem fixes the first few variables on the pseudo tree's main path. All workers search with
the same order and mini-buckets, and each keeps its cache from one subproblem to the next.
"""

import pickle
from collections.abc import Generator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from anytime_mpe.inference.elimination.eliminator import Eliminator
from anytime_mpe.inference.elimination.ordering import EliminationOrder
from anytime_mpe.inference.search.and_or import AndOrSearch
from anytime_mpe.inference.simplify.lifting import lifted_progress
from anytime_mpe.inference.simplify.reduction import Reduction
from anytime_mpe.inference.task import Progress, Sliced, Split, SubproblemSearch, Task
from anytime_mpe.jit import Floats, Ints

SUBPROBLEMS_PER_WORKER, MOST_SUBPROBLEMS = 64, 16_384
LONGEST_PREFIX = 64
SPLIT_AT_ONCE = 8  # one in so many subproblems, those with the highest bounds


@dataclass(frozen=True, slots=True)
class _Subproblems:
    """Threads share the mini-buckets. Another process makes its own, which is quicker than a copy."""

    reduction: Reduction
    order: EliminationOrder
    mini_buckets: Eliminator | float  # or only their limit
    path: Ints
    prefixes: Ints
    bounds: Floats
    work: float  # for one worker

    def __call__(self, task: Task) -> Sliced[SubproblemSearch]:
        if not isinstance(eliminator := self.mini_buckets, Eliminator):
            limit, eliminator = eliminator, Eliminator(self.reduction.net, task.memory)
            yield from eliminator.lay_out(self.order.variables, limit=limit)
            yield from eliminator.send_messages()
        search = AndOrSearch(eliminator, self.order, task.memory, self.work)
        yield from search.clear_cache()
        return partial(self._solve, task, search)

    def __reduce__(self) -> tuple[Any, ...]:
        limit = getattr(self.mini_buckets, "limit", self.mini_buckets)
        fields = [getattr(replace(self, mini_buckets=limit), name) for name in self.__slots__]
        return _Sent, (pickle.dumps(fields, protocol=5),)

    def _solve(
        self, task: Task, search: AndOrSearch, number: int
    ) -> Generator[Progress | None, None, float]:
        search.confine(self.path, self.prefixes[number], float(self.bounds[number]))
        search.start_probe(task.best.log10_prob)
        while not search.finished and search.bound > task.best.log10_prob:
            states = search.step()
            if states is not None or not search.finished:
                yield lifted_progress(task, self.reduction, states)
        return search.bound


@dataclass(frozen=True, slots=True)
class _Sent:
    """As bytes, arrays stay writable on Ray, and the meta-reasoner passes them on unread."""

    pickled: bytes

    def __call__(self, task: Task) -> Sliced[SubproblemSearch]:
        task.memory.hold(subproblems := _Subproblems(*pickle.loads(self.pickled)), len(self.pickled))
        return subproblems(task)


def split_search(
    task: Task, reduction: Reduction, search: AndOrSearch, work: float, workers: int
) -> Sliced[Split | None]:
    """``search``, expected to take ``work``, in parts. None if it has too few to share."""
    floor, path = task.best.log10_prob, search.main_path(LONGEST_PREFIX)
    wanted = min(SUBPROBLEMS_PER_WORKER * workers, MOST_SUBPROBLEMS)
    prefixes = np.full((1, len(path)), -1)
    bounds = np.array([reduction.net.constant + search.eliminator.total()])
    while len(path) and len(bounds) < wanted and len(unfinished := (prefixes[:, -1] < 0).nonzero()[0]):
        chosen = unfinished[np.argsort(-bounds[unfinished])[: 1 + len(bounds) // SPLIT_AT_ONCE]]
        raised = bounds[chosen, None] + search.gains(path, prefixes[chosen])
        rows, states = (raised > floor).nonzero()
        longer = prefixes[chosen[rows]]
        longer[np.arange(len(rows)), (longer >= 0).sum(axis=1)] = states
        prefixes = np.concatenate((np.delete(prefixes, chosen, axis=0), longer))
        bounds = np.concatenate((np.delete(bounds, chosen), raised[rows, states]))
        yield
    if len(bounds) < 2:
        return None
    hardest = np.argsort(-bounds)
    prefixes, bounds = prefixes[hardest], bounds[hardest]
    subproblems = _Subproblems(
        reduction, search.order, search.eliminator, path, prefixes, bounds, work / workers
    )
    return Split(hash((task.seed, search.work, floor)), bounds, floor, work, subproblems)
