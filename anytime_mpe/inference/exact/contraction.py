"""An exact sum by products of two tables at a time, which skips the zeros of the smaller one.

It is several times as fast as `Eliminator`, whose logarithms it needs only for extreme tables.
"""

import math
from typing import NamedTuple

import numpy as np

from anytime_mpe.inference.elimination.eliminator import Eliminator
from anytime_mpe.inference.memory import MemoryBudget
from anytime_mpe.inference.task import Sliced
from anytime_mpe.inference.work import count, count_pass
from anytime_mpe.jit import Floats, Ints
from anytime_mpe.kernels.exact import products
from anytime_mpe.kernels.exact.contraction import NODE, Contraction, plan_products
from anytime_mpe.kernels.exact.products import LARGEST_BLOCK, MOST_AXES, Loops
from anytime_mpe.kernels.network import Network, starts_of

SLICE_WORK = 1_000_000
AXES_PER_PRODUCT = 44  # the most that one within the kernel's limit can have


class Sum(NamedTuple):
    """``marginals`` go by state. They mean nothing if the sum is zero, or if nobody asked."""

    log10_total: float
    marginals: Floats


class Arena:
    """Room for the products. It is used again, since fresh memory costs more than they do."""

    def __init__(self, memory: MemoryBudget) -> None:
        self.memory = memory
        self.entries: Floats = np.empty(0)

    @property
    def most_entries(self) -> int:
        return len(self.entries) + self.memory.available // 8

    def grow_to(self, entries: int) -> Floats:
        if entries > len(self.entries):
            self.entries = np.empty(0)
            self.entries = self.memory.empty(max(entries, min(2 * entries, self.most_entries // 2)))
        return self.entries


class PlannedSum:
    """The sum over a network, all of whose variables have two or more states and are in ``order``.

    Attributes
    ----------
    terms, entries
        The multiplications on the way up, and the room that it needs. Infinite if out of reach.
    """

    def __init__(self, net: Network, order: Ints, passes_down: bool, memory: MemoryBudget) -> None:
        self._net, self._order, self._passes_down = net, order, passes_down
        variables = len(net.sizes)
        self._leaves = leaves = len(net.table_start) + variables
        self._plan = plan = Contraction(
            nodes=memory.zeros(2 * leaves - 1, NODE, extra=48 * leaves + 32 * len(net.values)),
            axes=memory.empty(len(net.slot_variable) + (AXES_PER_PRODUCT + 1) * leaves, np.int64),
            steps=np.empty(leaves - 1, np.int64),
            holders=np.zeros(variables, np.int64),
            marks=np.zeros(variables, np.int64),
            members=np.empty(leaves, np.int64),
        )
        count_pass(net, slots=120, calls=20)
        self.terms = self.entries = math.inf
        if not plan_products(net, order, plan):
            return
        nodes = plan.nodes
        sizes, stacks = nodes["entries"], nodes["stack"]
        values = starts_of(sizes if passes_down else sizes[:leaves])
        tops = nodes["height"] + sizes
        lower = tops[stacks == 0].max()
        nodes["value"] = nodes["derivative"] = values[-1] + stacks * lower + nodes["height"]
        nodes["value"][: len(values) - 1] = values[:-1]
        # The variables' own derivatives outlast the stacks.
        end = values[-1] + lower + tops[stacks == 1].max(initial=0)
        nodes["derivative"][leaves - 1 - variables : leaves - 1] = end + net.state_start[:-1]
        self.terms, self.entries = float(nodes["terms"].sum()), float(end + len(net.unary))

    def run(self, arena: Arena) -> Sliced[Sum]:
        net, nodes, leaves = self._net, self._plan.nodes, self._leaves
        scores = np.concatenate((net.values, net.unary, [0.0]))
        starts, sizes = nodes["value"][:leaves], nodes["entries"][:leaves]
        peaks = np.maximum.reduceat(scores, starts)
        if peaks.min() == -np.inf:
            return Sum(-math.inf, net.unary)
        scores -= peaks.repeat(sizes)
        lows = np.minimum.reduceat(np.where(scores > -np.inf, scores, 0.0), starts)
        nodes["low"][:leaves], nodes["high"][:leaves] = 10**lows, 1.0
        entries = arena.grow_to(int(self.entries) + products.SPARE_ENTRIES)
        np.power(10.0, scores, out=entries[: len(scores)])
        count_pass(net, entries=20, slots=30, calls=20)
        if (status := (yield from self._multiply(entries))) == products.ZERO:
            return Sum(-math.inf, net.unary)
        marginals = np.ones(len(net.unary))
        if status == products.FINISHED and self._passes_down:
            marginals = self._marginals(entries)
        if status == products.FINISHED and np.isfinite(marginals).all():
            return Sum(net.constant + peaks.sum() + np.log10(nodes["high"]).sum(), marginals)
        del entries
        arena.entries = np.empty(0)
        return (yield from self._in_logarithms(arena.memory))

    def _multiply(self, entries: Floats) -> Sliced[int]:
        loops = Loops(
            cursor=np.zeros(4, np.int64),
            sizes=np.empty(MOST_AXES, np.int64),
            digits=np.empty(MOST_AXES, np.int64),
            strides=np.empty(3 * MOST_AXES, np.int64),
            patterns=np.empty(3, np.int64),
            offsets=np.empty(3 * LARGEST_BLOCK, np.int64),
        )
        while True:
            loops.cursor[products.WORK] = SLICE_WORK
            status = products.run_products(
                self._net.sizes, self._plan, loops, entries, self._passes_down
            )
            count(SLICE_WORK - loops.cursor[products.WORK])
            if status != products.UNFINISHED:
                return status
            yield

    def _marginals(self, entries: Floats) -> Floats:
        start, states, end = len(self._net.values), len(self._net.unary), int(self.entries)
        return entries[start : start + states] * entries[end - states : end]

    def _in_logarithms(self, memory: MemoryBudget) -> Sliced[Sum]:
        net, order = self._net, self._order
        eliminator = Eliminator(net, memory)
        yield from eliminator.lay_out(order, summed=np.full(len(order), True))
        yield from eliminator.send_messages()
        total = net.constant + eliminator.total()
        if total == -math.inf or not self._passes_down:
            return Sum(total, np.ones(len(net.unary)))
        return Sum(total, (yield from eliminator.marginals()))
