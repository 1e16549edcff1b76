"""Splits a search for cores among workers, by cube and conquer (Heule et al., 2011).

A subproblem is a *cube*: literals that are taken as true. Every worker starts from the clauses and
cores that the whole search had learnt. What it learns in a cube holds only there, so it keeps that
for the cube's parts. Cubes are divided on the atoms that were most active in recent conflicts.
"""

import math
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from anytime_mpe.inference.clauses.core_search import OPERATIONS_PER_WORK, CoreSearch, Encoded
from anytime_mpe.inference.elimination.ordering import OrderSearch
from anytime_mpe.inference.memory import MemoryBudget
from anytime_mpe.inference.search.splits import new_split, sent
from anytime_mpe.inference.simplify.lifting import lifted_progress
from anytime_mpe.inference.simplify.reduction import Reduction
from anytime_mpe.inference.subproblems import WHOLE, Subproblem, SubproblemOutcome
from anytime_mpe.inference.task import Progress, Sliced, Split, SubproblemSearch, Task
from anytime_mpe.inference.work import count
from anytime_mpe.kernels.network import Network

# Empirical, in bits: the width at which cubes pay, as a share of the network's size or at any size.
LEAST_WIDTH_SHARE, AMPLE_WIDTH = 1 / 6, 300
MOST_FIRST_ATOMS = 10  # that divide the whole at once; each part then chooses its own next atom
LEAST_SLICES = 16  # in a cube, before its activities say how to divide it
MOST_KEPT = 6  # cubes around the one in hand, whose clauses a worker keeps


def suits_cubes(net: Network, memory: MemoryBudget) -> Sliced[bool]:
    """A network that is narrow for its size has separate hard places, which each cube repeats."""
    width = min(LEAST_WIDTH_SHARE * float(np.log2(net.sizes).sum()), AMPLE_WIDTH)
    return (yield from OrderSearch(net, memory).within(2.0**width)) is None


def split_cores(task: Task, reduction: Reduction, search: CoreSearch, work: float) -> Split:
    """The rest of ``search``, which is expected to take ``work``, for all workers to carry out."""
    return new_split(task, work, partial(_LearntClauses, reduction, search.learnt()))


@dataclass(frozen=True, slots=True)
class _LearntClauses:
    """Threads share them, since a search changes only its own copy."""

    reduction: Reduction
    clauses: Encoded
    key: int

    def __call__(self, task: Task) -> Sliced[SubproblemSearch]:
        count(0)
        yield
        return _CubeSearch(task, self)

    def __reduce__(self) -> tuple[Any, ...]:
        return sent(_LearntClauses, self.reduction, self.clauses, self.key)


class _CubeSearch:
    def __init__(self, task: Task, whole: _LearntClauses) -> None:
        self._task, self._whole = task, whole
        self._around: list[tuple[Subproblem, Encoded]] = []  # each lies in the one before
        self._in_hand: tuple[Subproblem, CoreSearch] | None = None
        self._slices = 0

    def advance(self, subproblem: Subproblem, wanted: int) -> Progress | None:
        if self._in_hand is not None and self._in_hand[0] == subproblem:
            search = self._in_hand[1]
            before = search.work
        else:
            search, before = self._take_up(subproblem), 0
        states = search.step(self._task.best.log10_prob)
        count(OPERATIONS_PER_WORK * (search.work - before))
        self._slices += 1
        found, key = lifted_progress(self._task, self._whole.reduction, states), self._whole.key
        if search.finished:
            return replace(found, outcome=SubproblemOutcome(key, subproblem, (), search.bound))
        is_ready = self._slices >= LEAST_SLICES or subproblem == WHOLE
        if wanted > 0 and is_ready and (parts := self._divide(subproblem, search, wanted)):
            return replace(found, outcome=SubproblemOutcome(key, subproblem, parts, -math.inf))
        return None if states is None else found

    def _take_up(self, cube: Subproblem) -> CoreSearch:
        self._in_hand = None  # which frees its memory first
        self._around = [kept for kept in self._around if cube.startswith(kept[0])][-MOST_KEPT:]
        clauses = self._around[-1][1] if self._around else self._whole.clauses
        literals = np.frombuffer(cube, np.int32).astype(np.int64)
        search = CoreSearch(clauses, self._task.memory, literals)
        self._in_hand, self._slices = (cube, search), 0
        return search

    def _divide(self, cube: Subproblem, search: CoreSearch, wanted: int) -> tuple[Subproblem, ...]:
        """Only the atoms that the whole search had made mean the same to every worker."""
        clauses, shared = search.learnt(), self._whole.clauses.formula.run[0]["atoms"]
        formula = clauses.formula
        free = np.flatnonzero(formula.value[: 2 * shared : 2] == 0)
        by_activity = free[np.argsort(-formula.activity.key[free], kind="stable")]
        most = MOST_FIRST_ATOMS if cube == WHOLE else 1
        atoms = by_activity[: min(max(wanted - 1, 1).bit_length(), most)]
        count(100 * len(free) + len(formula.words) + 100_000)
        if not len(atoms):
            return ()
        self._around.append((cube, clauses))
        sides = [(2 * atom + 1, 2 * atom) for atom in atoms]
        return tuple([cube + np.array(side, np.int32).tobytes() for side in product(*sides)])
