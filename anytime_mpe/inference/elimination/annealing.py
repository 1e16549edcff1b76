"""Improves an elimination order by annealing its contraction tree."""

import numpy as np

from anytime_mpe.inference.memory import MemoryBudget
from anytime_mpe.inference.task import Sliced
from anytime_mpe.inference.work import count, count_pass
from anytime_mpe.jit import Ints
from anytime_mpe.kernels.elimination import rotations
from anytime_mpe.kernels.elimination.rotations import ContractionTree
from anytime_mpe.kernels.network import Network, starts_of
from anytime_mpe.kernels.random import random_state

SLICE_WORK = 2_000_000
HOT, COLD, LEAST_STEPS = 0.4, 0.03, 8
FOCUS = 0.3  # joins with less than this part of the largest one's bits are left as they are
CLASS_RATIO = 1.15  # variables whose bits are about this close share words
LEAST_SWEEPS = 30
MOST_BYTES = 2**22  # a larger tree misses the processor's cache at every rotation


class OrderAnnealer:
    """Works on orders of all the variables of a network that have two or more states."""

    def __init__(self, net: Network, memory: MemoryBudget, seed: int) -> None:
        self._net, self._memory, self._rng = net, memory, random_state(seed)
        # Those with one state weigh nothing, in a class of their own.
        bits = np.log2(net.sizes)
        levels = np.rint(np.log(np.maximum(bits, 0.5)) / np.log(CLASS_RATIO))
        _, class_of, counts = np.unique(levels, return_inverse=True, return_counts=True)
        words = (counts + 63) // 64
        padding = (64 * starts_of(words) - starts_of(counts))[:-1].repeat(counts)
        self._place_of = np.empty(len(bits), np.int64)
        self._place_of[class_of.argsort(kind="stable")] = np.arange(len(bits)) + padding
        self._word_bits = (np.bincount(class_of, bits) / counts).repeat(words)
        self._nodes = 2 * len(net.table_start) - 3
        self._try_work = 80 + 7 * len(self._word_bits)

    @property
    def least_work(self) -> float:
        """In the units of elimination work; infinite where there is no tree to anneal."""
        size = 8 * self._nodes * (len(self._word_bits) + 4)
        if self._nodes < 5 or size > min(MOST_BYTES, self._memory.available / 4):
            return np.inf
        return LEAST_SWEEPS * self._nodes / 2 * self._try_work

    def anneal(self, order: Ints, context_start: Ints, contexts: Ints, work: float) -> Sliced[Ints]:
        """The variables in a new order, which is likely but not sure to be cheaper."""
        tree = self._tree(order, context_start, contexts)
        steps, spent = max(LEAST_STEPS, int(work // SLICE_WORK)), 0.0
        for temperature in np.linspace(HOT, COLD, steps):
            least = tree.entries.max() ** FOCUS
            rotations.rotate(tree, temperature, least, int(work / steps / self._try_work))
            count(work / steps / 3)
            if (spent := spent + work / steps) >= SLICE_WORK:
                spent = 0.0
                yield
        step_of = np.zeros(64 * len(self._word_bits), np.int64)
        rotations.last_steps(tree, step_of)
        return order[step_of[self._place_of[order]].argsort(kind="stable")]

    def _tree(self, order: Ints, context_start: Ints, contexts: Ints) -> ContractionTree:
        nodes, end = self._nodes, len(order)
        count_pass(self._net, slots=30, calls=25)
        tree = ContractionTree(
            children=np.empty(2 * nodes, np.int64),
            boundaries=self._memory.zeros(nodes * len(self._word_bits), np.int64, 32 * nodes),
            entries=np.zeros(nodes),
            place_of=self._place_of,
            word_bits=self._word_bits,
            stack=np.empty(nodes + 1, np.int64),
            rng=self._rng,
        )
        rank_of, parents = np.full(len(self._place_of), end), np.full(end, end)
        rank_of[order] = np.arange(end)
        np.minimum.at(parents, np.arange(end).repeat(np.diff(context_start)), contexts)
        rotations.link_tree(self._net, rank_of, parents, np.full(end + 1, -1), tree)
        rotations.find_boundaries(tree)
        return tree
