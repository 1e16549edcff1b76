"""Splits branch and cut among workers. A subproblem is an open branch of its tree.

It is written as the edges of the root that it contracts, and their products. A worker that did not
open the branch starts from the root's cycles and multipliers, which hold everywhere.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from anytime_mpe.inference.cycles.branching import Brancher, OpenBranch, ReducedGlass
from anytime_mpe.inference.cycles.relaxation import CycleRelaxation
from anytime_mpe.inference.search.splits import new_split, sent
from anytime_mpe.inference.subproblems import WHOLE, Subproblem, SubproblemOutcome
from anytime_mpe.inference.task import Progress, Sliced, Split, SubproblemSearch, Task
from anytime_mpe.inference.work import count
from anytime_mpe.kernels.spins.glass import Spins

_CALL_WORK, _EDGE_WORK = 30_000, 10  # to write a branch


def split_branches(
    task: Task,
    glass: ReducedGlass,
    root: CycleRelaxation,
    branches: list[OpenBranch],
    best: Spins,
    work: float,
) -> Split:
    """The open ``branches`` below ``root``, which hold all that beats the spins ``best``."""
    by_bound = sorted(branches, key=lambda branch: branch.bound)
    written = {_written(root, branch): branch for branch in by_bound}
    return new_split(task, work, partial(_OpenTree, glass, root, best, tuple(written), written))


def _written(root: CycleRelaxation, branch: OpenBranch) -> Subproblem:
    part, graph = branch.parent.part, root.part.graph
    count(_CALL_WORK + _EDGE_WORK * (len(graph.weight) + len(part.block)))
    joined, flip = part.joined(branch.edges, branch.wanted)
    # For each node of the root: its block in the branch, and its sign there. The apex comes last.
    block, sign = np.full(root.part.nodes + 1, part.nodes), np.ones(root.part.nodes + 1, np.int8)
    block[root.part.block] = joined[part.block]
    sign[root.part.block] = root.part.sign * part.sign * flip[part.block]
    is_fixed = block[graph.one] == block[graph.other]
    return np.packbits([is_fixed, is_fixed & (sign[graph.one] != sign[graph.other])]).tobytes()


def _read(root: CycleRelaxation, subproblem: Subproblem) -> OpenBranch:
    bits = np.unpackbits(np.frombuffer(subproblem, np.uint8), count=2 * len(root.product))
    is_fixed, is_negative = bits.reshape(2, -1).astype(np.int8)
    edges = np.flatnonzero(is_fixed)
    return OpenBranch(math.inf, root, edges, 1 - 2 * is_negative[edges])


@dataclass(frozen=True, slots=True)
class _OpenTree:
    """Threads share the branches' own cycles. Finding them again beats sending them."""

    glass: ReducedGlass
    root: CycleRelaxation
    best: Spins
    parts: tuple[Subproblem, ...]
    branches: dict[Subproblem, OpenBranch]
    key: int

    def __call__(self, task: Task) -> Sliced[SubproblemSearch]:
        search = _SheddingTree(task, self)
        count(_CALL_WORK + 10 * _EDGE_WORK * len(self.glass.whole.graph.weight))
        yield
        return search

    def __reduce__(self) -> tuple[Any, ...]:
        return sent(_OpenTree, self.glass, self.root, self.best, self.parts, {}, self.key)


class _SheddingTree:
    """Goes depth first, so that few branches are open, and sheds them all."""

    def __init__(self, task: Task, tree: _OpenTree) -> None:
        self._task, self._tree = task, tree
        self._brancher = self._new_brancher(tree.best)
        self._in_hand: Subproblem | None = None
        self._stack: list[OpenBranch] = []  # the last is being expanded
        self._shed: dict[Subproblem, OpenBranch] = {}  # which may come back, oldest first
        self._slices = self._depth_first()

    def advance(self, subproblem: Subproblem, wanted: int) -> Progress | None:
        if subproblem == WHOLE:
            return self._outcome(subproblem, self._tree.parts)
        if subproblem != self._in_hand:
            self._take_up(subproblem)
        elif wanted > 0 and len(self._stack) > 1:
            return self._outcome(subproblem, self._shed_stack())
        progress = next(self._slices, None)
        return progress if self._stack else self._outcome(subproblem, ())

    def _new_brancher(self, best: Spins) -> Brancher:
        brancher = Brancher(self._task, self._tree.glass)
        brancher.best, brancher.score = best, self._tree.glass.whole.score(best)
        return brancher

    def _take_up(self, subproblem: Subproblem) -> None:
        if self._stack:  # a step that is left halfway leaves its scratch arrays in use
            self._brancher = self._new_brancher(self._brancher.best)
        known = self._shed.pop(subproblem, None) or self._tree.branches.get(subproblem)
        self._stack = [known or _read(self._tree.root, subproblem)]
        self._in_hand, self._slices = subproblem, self._depth_first()

    def _depth_first(self) -> Iterator[Progress | None]:
        while stack := self._brancher.unpruned(self._stack):
            self._stack = stack
            children = yield from self._brancher.expand(stack[-1], elsewhere=math.inf)
            self._stack[-1:] = children
        self._in_hand, self._stack = None, []

    def _shed_stack(self) -> tuple[Subproblem, ...]:
        parts = [_written(self._tree.root, branch) for branch in self._stack]
        self._shed.update(zip(parts[:-1], self._stack, strict=False))
        while len(self._shed) > self._tree.glass.most_open:
            del self._shed[next(iter(self._shed))]
        self._in_hand, self._stack = parts[-1], self._stack[-1:]
        return tuple(reversed(parts))

    def _outcome(self, subproblem: Subproblem, parts: tuple[Subproblem, ...]) -> Progress:
        count(_CALL_WORK)
        bound = self._brancher.pruned_bound
        return Progress(outcome=SubproblemOutcome(self._tree.key, subproblem, parts, bound))
