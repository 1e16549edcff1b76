"""Drives the elimination kernel: lay out, check the memory, send messages, decode."""

from typing import Any

import numpy as np

from anytime_mpe.inference import work
from anytime_mpe.inference.memory import MemoryBudget
from anytime_mpe.inference.task import Sliced
from anytime_mpe.jit import Flags, Floats, Ints
from anytime_mpe.kernels.elimination import blocks, buckets, decoding, marginals, messages
from anytime_mpe.kernels.elimination.blocks import Scratch
from anytime_mpe.kernels.elimination.buckets import Layout
from anytime_mpe.kernels.network import Network, positions_of
from anytime_mpe.kernels.random import random_state

SLICE_WORK = 2_000_000
NO_SPLITTING = 2.0**44  # past any memory, and small enough that offsets stay exact
_NOTHING = np.empty(0, np.int64)


class Eliminator:
    """Eliminates sets of one network's variables, one after another, reusing its buffers."""

    def __init__(self, net: Network, memory: MemoryBudget, seed: int = 0) -> None:
        self.net = net
        self.order = _NOTHING
        self.messages: Floats = np.empty(0)
        self._memory = memory
        self._count = 0
        self.limit = NO_SPLITTING
        self.rng = random_state(seed)
        self._largest_domain = int(net.sizes.max(initial=2))
        self.layout = self._new_layout(1)
        self.scratch = self._new_scratch(32)
        work.count_pass(net, calls=20)

    def __getstate__(self) -> dict[str, Any]:
        """In another process it can only decode."""
        return vars(self) | {"_memory": MemoryBudget(0), "scratch": None}

    @property
    def totals(self) -> Any:
        """The layout's record of `buckets.TOTALS`."""
        return self.layout.totals[0]

    @property
    def message_bytes(self) -> float:
        return 8 * float(self.totals["peak_entries"])

    def lay_out(
        self,
        order: Ints,
        states: Ints = _NOTHING,
        *,
        others: Ints | None = None,
        count: int | None = None,
        limit: float = NO_SPLITTING,
        summed: Flags | None = None,
    ) -> Sliced[None]:
        """Plan to eliminate the first ``count`` of ``order``: see `buckets.fill_buckets`.

        A bucket of more than ``limit`` entries is split into mini-buckets. The variables of
        ``order`` must have two or more states. Those that aren't ``summed`` are maximised.
        """
        count = len(order) if count is None else count
        others = _NOTHING if others is None else others
        self.order, self._count, self.limit, growth = order, count, limit, 1
        while True:
            layout = self.layout
            layout.totals.view(np.int64).fill(0)
            while not buckets.fill_buckets(
                self.net, order, states, others, layout, count, SLICE_WORK
            ):
                yield
            work.count_pass(self.net, calls=5)
            if summed is not None:
                layout.buckets["summed"][: len(order)] = summed[order]
            while not (status := buckets.lay_out_messages(layout, count, float(limit), SLICE_WORK)):
                yield
            work.count(min(110 * self.totals["views"], SLICE_WORK))
            if status == buckets.FINISHED:
                return
            growth *= 3
            self.layout = self._new_layout(growth)

    def send_messages(
        self,
    ) -> Sliced[None]:
        """Compute the messages that were laid out, or that have gone stale since."""
        totals, unit = self.totals, 0.35
        if totals["peak_entries"] > len(self.messages):
            self.release_messages()
            self.messages = self._memory.empty(int(totals["peak_entries"]))
            unit += self.message_bytes / 2 / max(totals["work"], 1)  # fresh pages are slow
        if totals["most_members"] >= len(self.scratch.operands):
            self.scratch = self._new_scratch(2 * int(totals["most_members"]))
        self.scratch.cursor.fill(0)
        values, layout = self.net.values, self.layout
        while True:
            left = messages.send_messages(values, layout, self.messages, self.scratch, SLICE_WORK)
            work.count(unit * (SLICE_WORK - left))
            if left >= 0:
                return
            yield

    def marginals(self) -> Sliced[Floats]:
        """By state of the network, the posteriors of the variables of an exact sum above zero.

        The messages are used up, and go stale.
        """
        ranks = np.arange(self.totals["operations"] - 1, -1, -1)
        return self.marginals_of(ranks, self.messages, float(self.totals["work"]))

    def marginals_of(self, ranks: Ints, beliefs: Floats, effort: float) -> Sliced[Floats]:
        """The same for ``ranks`` alone, whose messages took ``effort``: see `send_beliefs`."""
        net, layout, memory = self.net, self.layout, self._memory
        copies = memory.zeros(marginals.room_for_copies(layout, ranks), extra=32 * len(net.unary))
        by_rank, by_state = np.zeros(net.sizes[self.order].sum()), np.zeros(len(net.unary))
        self.scratch.cursor.fill(0)
        while not marginals.send_beliefs(
            net.values, layout, ranks, beliefs, self.scratch, copies, by_rank, SLICE_WORK
        ):
            work.count(0.3 * SLICE_WORK)
            yield
        work.count(0.5 * min(effort, SLICE_WORK))
        work.count_pass(net, calls=8)
        by_state[positions_of(net, self.order)] = by_rank
        return by_state

    def release_messages(self) -> None:
        self.messages = np.empty(0)

    def decode(self, choices: Ints | None = None) -> Ints:
        """The best choice at each rank, or at each negative entry of ``choices``, in place."""
        if choices is None:
            choices = np.full(len(self.order), -1)
        decoding.decode(
            self.net.values,
            self.layout,
            self.messages,
            self._count,
            choices,
            np.empty(self._largest_domain),  # its own, since threads lift answers at once
            self.rng,
        )
        work.count(
            130 * self._count + 6 * len(self.layout.unary) * self._count / len(self.layout.buckets)
        )
        return choices

    def decode_states(self) -> Ints:
        """The best assignment, when the order holds every variable."""
        states = np.empty_like(self.order)
        states[self.order] = self.decode()
        return states

    def total(self) -> float:
        """The sum of the messages with no variable left: the result, less the fixed tables."""
        return messages.total_of_roots(self.layout, self.messages)

    def _new_layout(self, growth: int) -> Layout:
        net, memory = self.net, self._memory
        count = len(net.sizes) + 1  # the spare bucket is for the root of a pseudo tree
        views = growth * (len(net.table_start) + 2 * count + 8)
        return Layout(
            buckets=memory.empty(count, buckets.BUCKET, extra=8 * (count + len(net.unary))),
            views=memory.empty(views, buckets.VIEW, extra=views * 32),
            slots=memory.empty(growth * (len(net.slot_variable) + 8 * count + 256), buckets.SLOT),
            operations=np.empty(views, buckets.OPERATION),
            totals=np.zeros(1, buckets.TOTALS),
            members=np.empty(views, np.int64),
            unary=np.empty(len(net.unary) + 1),
            rank_of=np.zeros(count, np.int64),
        )

    def _new_scratch(self, operands: int) -> Scratch:
        span = max(blocks.LARGEST_BLOCK, self._largest_domain)
        offsets = max(12 * blocks.LARGEST_BLOCK, operands * self._largest_domain)
        return Scratch(
            cursor=np.empty(3, np.int64),
            operands=np.empty(operands, blocks.OPERAND),
            strides=self._memory.empty(62 * operands, np.int64),
            offsets=np.empty(offsets, np.int64),
            sizes=np.empty(64, np.int64),
            digits=np.empty(64, np.int64),
            block=np.empty(span),
            constant=np.empty(span),
            totals=np.empty(blocks.LARGEST_BLOCK),
            along_first=np.empty(self._largest_domain),
        )
