"""Takes some variables out of a network by eliminating them."""

from dataclasses import dataclass

import numpy as np

from anytime_mpe.inference.elimination.eliminator import Eliminator
from anytime_mpe.inference.memory import MemoryBudget, array_bytes
from anytime_mpe.inference.simplify.reduction import Reduction, restrict, without
from anytime_mpe.inference.slicing import copy_into
from anytime_mpe.inference.task import Sliced
from anytime_mpe.inference.work import count_pass
from anytime_mpe.jit import Flags, Floats, Ints
from anytime_mpe.kernels.network import Network, build_network, starts_of

# A variable is cheap if the table that replaces it has at most this many entries,
CHEAP_ENTRIES = 8
# or no more than its own largest table has, up to this many.
CHEAP_ENTRIES_AT_MOST = 4096


@dataclass(frozen=True, slots=True)
class _Elimination:
    """Eliminated variables keep their numbers until the restriction that follows drops them."""

    eliminator: Eliminator
    count: int

    def lift(self, states: Ints) -> Ints:
        order = self.eliminator.order
        choices = states[order]
        choices[: self.count] = -1
        states[order] = self.eliminator.decode(choices)
        return states

    def project(self, states: Ints) -> Ints:
        return states

    def select(self, flags: Flags) -> Flags:
        return flags


def eliminate(
    reduction: Reduction, cheap: Ints, memory: MemoryBudget, summed: Flags | None = None
) -> Sliced[Reduction | None]:
    """Replace the ``cheap`` variables, in that order, by their messages. None if impossible."""
    net = reduction.net
    if not len(cheap):
        return reduction
    count_pass(net, slots=10, calls=10)
    variables = np.arange(len(net.sizes))
    is_cheap = np.zeros(len(variables), np.bool_)
    is_cheap[cheap] = True
    eliminator = Eliminator(net, memory)
    yield from eliminator.lay_out(
        np.concatenate((cheap, variables[~is_cheap])), count=len(cheap), summed=summed
    )
    yield from eliminator.send_messages()
    yield
    extended = yield from _with_messages(eliminator, len(cheap), memory)
    count_pass(net, slots=50, calls=10)
    unary, dropped = without(extended, net.unary, is_cheap)
    steps = (*reduction.steps, _Elimination(eliminator, len(cheap)))
    return (yield from restrict(Reduction(extended, steps), unary, memory, dropped=dropped))


def cheap_allowance(net: Network) -> Floats:
    """For each variable, log2 of the largest table that may replace it."""
    entries = net.table_start[1:] - net.table_start[:-1]
    largest = np.maximum.reduceat(np.append(entries[net.link_table], 0), net.link_start[:-1])
    in_one_table = net.link_start[1:] - net.link_start[:-1] == 1
    capped = np.where(in_one_table, largest, np.minimum(largest, CHEAP_ENTRIES_AT_MOST))
    return np.log2(np.maximum(capped, CHEAP_ENTRIES)) + 1e-6


def _with_messages(eliminator: Eliminator, count: int, memory: MemoryBudget) -> Sliced[Network]:
    """The network with a table added for each message of an exact elimination."""
    net, layout = eliminator.net, eliminator.layout
    first = int(eliminator.totals["views"]) - count
    views = layout.views[first : first + count]
    views = views[views["end"] > views["start"]]
    arity, entries = views["end"] - views["start"], views["entries"].astype(np.int64)
    slot_start, table_start = starts_of(arity), starts_of(entries)
    index = array_bytes(net, 2, 1, 2, 4) + 32 * int(slot_start[-1]) + 16 * len(views)
    values = memory.empty(len(net.values) + table_start[-1], extra=index)
    with memory.reserve(24 * int(slot_start[-1] + table_start[-1])):
        # A table has its last variable fastest, and a message its first.
        slots = (views["end"] - 1 + slot_start[:-1]).repeat(arity) - np.arange(slot_start[-1])
        places = (views["offset"] - table_start[:-1]).repeat(entries) + np.arange(table_start[-1])
        yield from copy_into(values, net.values)
        values[len(net.values) :] = eliminator.messages[places]
        return build_network(
            net.sizes,
            np.concatenate((net.slot_start, net.slot_start[-1] + slot_start[1:])),
            np.concatenate((net.slot_variable, eliminator.order[layout.slots["rank"][slots]])),
            np.concatenate((net.table_start, net.table_start[-1] + table_start[1:])),
            values,
            constant=net.constant + eliminator.total(),
        )
