"""An exact sum by products of two tables at a time, few of which are ever stored.

It is many times as fast as `Eliminator`, and needs far less memory.
"""

import math
from typing import NamedTuple, TypeVar

import numpy as np

from anytime_mpe.inference.memory import MemoryBudget, OverBudgetError
from anytime_mpe.inference.task import Sliced
from anytime_mpe.inference.work import count, count_pass
from anytime_mpe.jit import Flags, Floats, Ints
from anytime_mpe.kernels.contraction import programs, running, stages
from anytime_mpe.kernels.contraction.rows import WIDTH
from anytime_mpe.kernels.contraction.tree import NODE, Contraction, plan_products
from anytime_mpe.kernels.network import Network, starts_of

SLICE_WORK = 1_000_000
MOST_SLOTS, MOST_ENTRIES = 100_000, 2**19
MOST_ROWS = 4096  # of terms in a slice, which should stay in the processor's cache
AXES_PER_PRODUCT = 44  # the most that one within the kernel's limit can have
_BITS_PER_DIGIT = math.log2(10)
_Count = TypeVar("_Count", int, Ints)


def is_small_enough(net: Network) -> bool:
    """A sum copies the network and plans its products in one step, which must be short."""
    return len(net.slot_variable) <= MOST_SLOTS and len(net.values) <= MOST_ENTRIES


class Arena:
    """Room for the products. It is used again, since fresh memory costs more than they do."""

    def __init__(self, memory: MemoryBudget) -> None:
        self.memory = memory
        self.entries: Floats = np.empty(0)

    @property
    def most_entries(self) -> int:
        return len(self.entries) + self.memory.available // 8

    def grow_to(self, entries: int) -> Floats:
        """It starts at a line of the processor's cache."""
        if (entries := entries + stages.ALIGNMENT) > len(self.entries):
            self.entries = np.empty(0)
            self.entries = self.memory.empty(max(entries, min(2 * entries, self.most_entries // 2)))
        return self.entries[-self.entries.ctypes.data // 8 % stages.ALIGNMENT :]


class _Room(NamedTuple):
    """What the largest stage needs."""

    instructions: int
    offsets: int
    local: int


class PlannedSum:
    """The sum over a network, all of whose variables have two or more states and are in ``order``.

    Attributes
    ----------
    entries
        The room that it needs. Infinite if it is out of reach.
    """

    def __init__(self, net: Network, order: Ints, asked: Flags, memory: MemoryBudget) -> None:
        """Only the variables that are ``asked`` for will have marginals."""
        self._net, self._asked, variables = net, asked, len(net.sizes)
        self._leaves = leaves = len(net.table_start) + variables
        axes = len(net.slot_variable) + (AXES_PER_PRODUCT + 1) * leaves
        self._plan = plan = Contraction(
            nodes=memory.zeros(2 * leaves - 1, NODE, extra=80 * leaves + 32 * len(net.values)),
            axes=memory.empty(axes, np.int64),
            roles=memory.empty(axes, np.int64),
            steps=np.empty(leaves - 1, np.int64),
            holders=np.zeros(variables, np.int64),
            marks=np.zeros(variables, np.int64),
            members=np.empty(leaves + 1, np.int64),
        )
        self._variables = slice(leaves - 1 - variables, leaves - 1)
        plan.nodes["is_asked"][self._variables] = asked
        count_pass(net, slots=300, calls=50)
        self.entries = math.inf
        if plan_products(net, order, plan):
            self._tops = self._group(min(MOST_ROWS, memory.available // 2**14 + 16))
            self.entries = float(self._lay_out())

    def total(self, arena: Arena) -> Sliced[float]:
        """log10 of the sum."""
        net, nodes, leaves = self._net, self._plan.nodes, self._leaves
        if self.entries == math.inf:
            raise OverBudgetError("needs a product that is far too large")
        scores = np.concatenate((net.values, net.unary, [0.0]))
        starts, sizes = nodes["value"][:leaves], nodes["entries"][:leaves]
        peaks = np.maximum.reduceat(scores, starts)
        if peaks.min() == -np.inf:
            return -math.inf
        scores = (scores - peaks.repeat(sizes)) * _BITS_PER_DIGIT
        lows = np.minimum.reduceat(np.where(scores > -np.inf, scores, 0.0), starts)
        nodes["in_logs"][:leaves] = in_logs = lows < -programs.MOST_BITS
        nodes["least"][:leaves] = np.exp2(lows, out=lows, where=~in_logs)
        nodes["most"][:leaves] = ~in_logs
        entries = arena.grow_to(int(self.entries))
        entries[: len(scores)] = np.exp2(scores, out=scores, where=~in_logs.repeat(sizes))
        count_pass(net, entries=20, slots=30, calls=30)
        if not (yield from self._run(entries, self._tops, is_down=False)):
            return -math.inf
        bits, in_logs = nodes["most"][self._tops], nodes["in_logs"][self._tops]
        if len(bits):
            bits[-1] = entries[nodes["value"][-1]]
        bits = np.log2(bits, out=bits, where=~in_logs)
        return float(net.constant + peaks.sum() + bits.sum() / _BITS_PER_DIGIT)

    def marginals(self, arena: Arena) -> Sliced[Floats]:
        """By state. This follows a `total` that is not zero, in the same arena."""
        net, nodes, entries = self._net, self._plan.nodes, arena.grow_to(int(self.entries))
        marginals, is_asked = np.zeros(len(net.unary)), self._asked.repeat(net.sizes)
        if is_asked.any():
            root, tops = nodes[-1], self._tops[nodes["is_asked"][self._tops]][::-1].copy()
            most, total = root["most"], entries[root["value"]]
            entries[root["derivative"]] = most - total if root["in_logs"] else most / total
            yield from self._run(entries, tops, is_down=True)
            first = nodes[self._variables][0]
            values = entries[first["value"] :][: len(marginals)]
            slopes = entries[first["derivative"] :][: len(marginals)]
            in_logs = nodes["in_logs"][self._variables].repeat(net.sizes)
            np.multiply(values, slopes, out=marginals, where=is_asked & ~in_logs)
            chosen = is_asked & in_logs
            marginals[chosen] = np.exp2(values[chosen] + slopes[chosen])
        return marginals

    def _group(self, most_rows: int) -> Ints:
        """Fuse the products into stages. Returns their tops, in the order of the way up."""
        plan, sizes, nodes = self._plan, self._net.sizes, self._plan.nodes
        plan.roles[: nodes["end_summed"][-1]] = stages.LOOPED
        large = self._leaves + (nodes["entries"][self._leaves :] >= WIDTH).nonzero()[0]
        large = large[(-nodes["entries"][large]).argsort(kind="stable")]
        stages.fuse_products(sizes, plan, large, most_rows)
        turns = nodes["last_step"][nodes["top"][plan.steps]].argsort(kind="stable")
        plan.steps[:] = plan.steps[turns]
        nodes["last_step"][plan.steps] = np.arange(len(turns))
        nodes["first_step"] = nodes["last_step"] + 1 - nodes["products"]
        tops = plan.steps[nodes["top"][plan.steps] == plan.steps]
        stages.shape_stages(sizes, plan, tops, np.zeros(len(sizes)), most_rows)
        return tops

    def _lay_out(self) -> int:
        """The leaves, the tops that the way down needs, two stacks, and the room for a slice."""
        net, nodes, tops = self._net, self._plan.nodes, self._tops
        nodes["value"][: self._leaves] = starts_of(nodes["entries"][: self._leaves])[:-1]
        # The variables' own derivatives outlast the stacks.
        end = len(net.values) + len(net.unary) + 1
        nodes["derivative"][self._variables] = end + net.state_start[:-1]
        sizes = _aligned(nodes["entries"][tops])
        kept = _aligned(end + len(net.unary)) + starts_of(sizes * self._asked.any())
        stacks, heights = nodes["stack"][tops], nodes["height"][tops]
        lower, upper = ((heights + sizes)[stacks == side].max(initial=0) for side in (0, 1))
        nodes["derivative"][tops] = places = kept[-1] + stacks * lower + heights
        nodes["value"][tops] = kept[:-1] if self._asked.any() else places
        self._end = int(kept[-1] + lower + upper)
        products, rows, lanes = (
            nodes[field][tops] for field in ("products", "stage_rows", "lanes")
        )
        self._room = _Room(
            instructions=11 * int(products.max(initial=0)) + 1,
            offsets=int((11 * rows + (4 * products + 1) * (lanes + 2)).max(initial=0)),
            local=2 * (programs.SCRATCH + 3 * WIDTH * int(rows.max(initial=0))),
        )
        return self._end + self._room.local + self._room.offsets

    def _run(self, entries: Floats, tops: Ints, is_down: bool) -> Sliced[bool]:
        """False if the sum is zero."""
        room, sizes, cursor = self._room, self._net.sizes, np.zeros(4, np.int64)
        program = programs.StageProgram(
            instructions=np.zeros(room.instructions, programs.INSTRUCTION),
            offsets=entries[self._end + room.local :][: room.offsets].view(np.int64),
            local=entries[self._end :][: room.local],
            digits=np.zeros(len(sizes), np.int64),
        )
        while True:
            cursor[running.WORK] = SLICE_WORK
            status = running.run_stages(sizes, self._plan, program, entries, tops, is_down, cursor)
            count(SLICE_WORK - cursor[running.WORK])
            if status != running.UNFINISHED:
                return status == running.FINISHED
            yield


def _aligned(entries: _Count) -> _Count:
    return entries + -entries % stages.ALIGNMENT
