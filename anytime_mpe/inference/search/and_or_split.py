"""Splits an AND/OR search among workers, who all use the same order and mini-buckets.

A subproblem fixes the first few variables on the pseudo tree's main path. No estimate tells which
are hard, so a worker sheds the untried states near the top of the one that it is searching.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from anytime_mpe.inference.elimination.eliminator import Eliminator
from anytime_mpe.inference.elimination.ordering import EliminationOrder
from anytime_mpe.inference.search.and_or import AndOrSearch
from anytime_mpe.inference.search.splits import new_split, sent
from anytime_mpe.inference.simplify.lifting import lifted_progress
from anytime_mpe.inference.simplify.reduction import Reduction
from anytime_mpe.inference.subproblems import WHOLE, Subproblem, SubproblemOutcome
from anytime_mpe.inference.task import Progress, Sliced, Split, SubproblemSearch, Task

MANY_PARTS = 64  # so many are listed at once, and shuffled so that each worker gets a fair sample
CACHE_ROOM = 3  # the caches are made for so many times the predicted work


def split_search(task: Task, reduction: Reduction, search: AndOrSearch, work: float) -> Split:
    """``search``, which is expected to take ``work``, for all workers to carry out."""
    each = CACHE_ROOM * work / task.workspace.workers
    return new_split(
        task, work, partial(_Heuristic, reduction, search.order, search.eliminator, each)
    )


@dataclass(frozen=True, slots=True)
class _Heuristic:
    """Threads share the mini-buckets. Another process makes its own, which beats sending them."""

    reduction: Reduction
    order: EliminationOrder
    mini_buckets: Eliminator | float  # or only their limit
    work: float
    key: int

    def __call__(self, task: Task) -> Sliced[SubproblemSearch]:
        if not isinstance(eliminator := self.mini_buckets, Eliminator):
            limit, eliminator = eliminator, Eliminator(self.reduction.net, task.memory)
            yield from eliminator.lay_out(self.order.variables, limit=limit)
            yield from eliminator.send_messages()
        search = AndOrSearch(eliminator, self.order, task.memory, self.work)
        yield from search.clear_cache()
        return _SheddingSearch(task, self, search)

    def __reduce__(self) -> tuple[Any, ...]:
        limit = getattr(self.mini_buckets, "limit", self.mini_buckets)
        return sent(_Heuristic, self.reduction, self.order, limit, self.work, self.key)


class _SheddingSearch:
    def __init__(self, task: Task, heuristic: _Heuristic, search: AndOrSearch) -> None:
        self._task, self._heuristic, self._search = task, heuristic, search
        self._in_hand: Subproblem | None = None
        self._parts: tuple[Subproblem, ...] = ()
        self._threshold = 0.0

    def advance(self, subproblem: Subproblem, wanted: int) -> Progress | None:
        search, key = self._search, self._heuristic.key
        if subproblem == WHOLE and wanted >= MANY_PARTS:
            listed = np.random.default_rng(0).permutation(search.prefixes(wanted))
            if len(parts := tuple(map(np.ndarray.tobytes, listed.astype(np.uint32)))) > 1:
                return Progress(outcome=SubproblemOutcome(key, WHOLE, parts, -np.inf))
        prefix = np.frombuffer(subproblem, np.uint32)
        if subproblem != self._in_hand:
            self._in_hand, self._parts, self._threshold = subproblem, (), self._task.best.log10_prob
            search.start_subproblem(prefix, self._threshold)
        states = search.step()
        if search.finished:
            self._in_hand = None
            found = lifted_progress(self._task, self._heuristic.reduction, states)
            return replace(
                found, outcome=SubproblemOutcome(key, subproblem, self._parts, search.bound)
            )
        if wanted <= 0 or self._parts:
            return None
        prefixes, goes_on = search.shed(prefix, wanted)
        parts = tuple([own.astype(np.uint32).tobytes() for own in prefixes])
        if not goes_on:  # the outcome has to wait for the better answer that it implies
            self._parts = parts
        if not goes_on or parts == (subproblem,):
            return None
        self._in_hand = parts[0]
        return Progress(outcome=SubproblemOutcome(key, subproblem, parts, self._threshold))
