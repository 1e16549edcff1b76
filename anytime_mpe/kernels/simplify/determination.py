"""Finds the variables whose states follow from those of the known variables, by zeros alone.

A table determines its last unknown variable if each of its live rows allows that variable at most
one state. The variable is then known, which may let further tables determine theirs.
"""

from typing import NamedTuple

import numpy as np

from anytime_mpe.jit import Flags, Ints, ReadFloats, kernel, subroutine
from anytime_mpe.kernels.network import Network


class Closure(NamedTuple):
    is_known: Flags  # by variable
    unknown: Ints  # by table: how many of its variables are not known
    waiting: Ints  # a count, and then the tables that have come down to one unknown variable


@subroutine
def _is_live_row(net: Network, unary: ReadFloats, table: int, own_slot: int, row: int) -> bool:
    for slot in range(net.slot_start[table], net.slot_start[table + 1]):
        variable = net.slot_variable[slot]
        state = (row - net.table_start[table]) // net.slot_stride[slot] % net.sizes[variable]
        if slot != own_slot and unary[net.state_start[variable] + state] == -np.inf:
            return False
    return True


@subroutine
def _determines(net: Network, unary: ReadFloats, table: int, slot: int) -> bool:
    variable, stride = net.slot_variable[slot], net.slot_stride[slot]
    size, first = net.sizes[variable], net.state_start[variable]
    for block in range(net.table_start[table], net.table_start[table + 1], stride * size):
        for row in range(block, block + stride):
            allowed = 0
            for state in range(size):
                allowed += net.values[row + state * stride] + unary[first + state] > -np.inf
            if allowed > 1 and _is_live_row(net, unary, table, slot, row):
                return False
    return True


@kernel
def spread(net: Network, unary: ReadFloats, closure: Closure, work: int) -> int:
    """Go on while tables wait. ``unary`` has -inf for a dead state. Returns the work left."""
    waiting = closure.waiting
    while waiting[0] and work > 0:
        table = waiting[waiting[0]]
        waiting[0] -= 1
        work -= 20
        for slot in range(net.slot_start[table], net.slot_start[table + 1]):
            variable = net.slot_variable[slot]
            if closure.is_known[variable] or not _determines(net, unary, table, slot):
                continue
            closure.is_known[variable] = True
            work -= 3 * (net.table_start[table + 1] - net.table_start[table])
            for link in range(net.link_start[variable], net.link_start[variable + 1]):
                closure.unknown[net.link_table[link]] -= 1
                if closure.unknown[net.link_table[link]] == 1:
                    waiting[0] += 1
                    waiting[waiting[0]] = net.link_table[link]
    return work
