"""Draws and crosses assignments of a glass by way of ever smaller glasses."""

from collections.abc import Callable
from functools import partial

import numpy as np

from anytime_mpe.inference.memory import MemoryBudget
from anytime_mpe.inference.task import Sliced
from anytime_mpe.inference.work import count
from anytime_mpe.kernels.random import random_state
from anytime_mpe.kernels.spins import pyramid
from anytime_mpe.kernels.spins.blocks import (
    Blocks,
    contract,
    group_agreeing,
    group_window,
    lift,
    project,
)
from anytime_mpe.kernels.spins.clusters import climb, start_climb
from anytime_mpe.kernels.spins.glass import Glass, Population, Spins, score_members

SLICE_WORK = 600_000
CALL_WORK = 15_000
COUNTED_WORK = 1.5  # for each unit of the kernels
PATIENCE = 8
LEAST_SHRINKAGE = 0.1


def spins_by_field(glass: Glass) -> Spins:
    """The best spins of a glass without couplings."""
    return np.where(glass.field < 0, -1, 1).astype(np.int8)


class Multilevel:
    """Works on the glass that it is given, and on any contraction of it."""

    def __init__(self, glass: Glass, memory: MemoryBudget, seed: int) -> None:
        nodes = len(glass.field)
        self._memory, self._rng, self._work = memory, random_state(seed), 0
        self._scratch = memory.empty(3 * nodes, np.int64, extra=64 * nodes)
        self._climb = start_climb(glass)

    def draw(self, glass: Glass, count: int, patience: int) -> Sliced[Population]:
        """Independent local optima."""
        members = self._population(count, len(glass.field))
        with self._memory.reserve(pyramid.pyramid_bytes(glass)):
            arguments = pyramid.start_pyramid(glass), members, self._climb, self._scratch, self._rng
            yield from self._run(partial(pyramid.draw_members, *arguments, patience))
        return members

    def cross(
        self, glass: Glass, *families: Population, shrinkage: float = LEAST_SHRINKAGE
    ) -> Sliced[Spins]:
        """A child that is no worse than any parent, of which there are under 64.

        The worst are left out until the blocks are fewer than the nodes by the share ``shrinkage``.
        """
        if not len(glass.neighbour):
            return spins_by_field(glass)
        nodes = len(glass.field)
        blocks = Blocks(self._memory.empty(nodes, np.int64, 2 * nodes), np.empty(nodes, np.int8))
        with self._memory.reserve(2 * sum(family.size for family in families)):
            parents = yield from self._ranked(glass, np.concatenate(families))
            most = nodes - shrinkage * np.count_nonzero(np.diff(glass.link_start))
            # One parent has a block for each component, which halves the linked nodes at least.
            while (count := group_agreeing(glass, parents, blocks, self._scratch)) > most:
                parents = parents[: 2 * len(parents) // 3]
                yield from self._spend(parents.size + 4 * len(glass.neighbour))
            members = self._population(len(parents), count)
            project(blocks, parents, members)
            del parents
        coarse = yield from self._contract(glass, blocks, count)
        yield from self._run(partial(climb, coarse, members, self._climb, PATIENCE))
        child = np.empty(nodes, np.int8)
        lift(blocks, (yield from self.cross(coarse, members)), child)
        yield from self._run(partial(climb, glass, child[None], self._climb, PATIENCE))
        return child

    def search_window(
        self, glass: Glass, spins: Spins, centre: int, size: int, draws: int, patience: int
    ) -> Sliced[Spins]:
        """Cross ``spins`` with new draws on the ``size`` nodes around ``centre``."""
        blocks = Blocks(self._memory.empty(len(spins), np.int64), spins)
        count = group_window(glass, centre, size, blocks.block, self._scratch)
        window = yield from self._contract(glass, blocks, count)
        members = yield from self.draw(window, draws, patience)
        unchanged, child = np.ones((1, count), np.int8), np.empty_like(spins)
        lift(blocks, (yield from self.cross(window, unchanged, members)), child)
        return child

    def _population(self, count: int, nodes: int) -> Population:
        return self._memory.empty(count * nodes, np.int8).reshape(count, nodes)

    def _ranked(self, glass: Glass, members: Population) -> Sliced[Population]:
        """The best first."""
        scores, step = np.empty(len(members)), 1 + SLICE_WORK // (2 * len(glass.neighbour))
        for first in range(0, len(members), step):
            part = members[first : first + step]
            score_members(glass, part, scores[first:])
            yield from self._spend(2 * len(part) * len(glass.neighbour))
        return members[np.argsort(-scores, kind="stable")]

    def _contract(self, glass: Glass, blocks: Blocks, count: int) -> Sliced[Glass]:
        links = len(glass.neighbour)
        coupling = self._memory.empty(links, extra=8 * links + 16 * count)
        field, link_start = np.empty(count), np.empty(count + 1, np.int64)
        coarse = Glass(field, link_start, np.empty(links, np.int64), coupling)
        used = contract(glass, blocks, coarse, self._scratch)
        yield from self._spend(pyramid.CONTRACTION_WORK * links)
        return Glass(field, link_start, coarse.neighbour[:used], coupling[:used])

    def _run(self, resume: Callable[[int], int]) -> Sliced[None]:
        """Call a kernel with what is left of each slice, until it uses less than that."""
        is_paused = True
        while is_paused:
            budget = SLICE_WORK - self._work
            work = resume(budget)
            is_paused = work >= budget
            yield from self._spend(work)

    def _spend(self, work: int) -> Sliced[None]:
        count(COUNTED_WORK * (work + CALL_WORK))
        self._work += work + CALL_WORK
        if self._work >= SLICE_WORK:
            self._work = 0
            yield
