"""Arc consistency for the many cases of one model, by sets of bits (Demeulenaere et al., 2016).

The *supports* of a table with zeros have a bit for each of its other entries. For each word of such
bits, they have a row that says which of them select each state of each of the table's variables.
"""

from typing import NamedTuple

import numpy as np

from anytime_mpe.jit import Flags, Floats, Ints, ReadFloats, ReadInts, kernel, subroutine
from anytime_mpe.kernels.network import Network


class Supports(NamedTuple):
    start: Ints  # by table; one without zeros has no bits
    bits: Ints


class Pruning(NamedTuple):
    sizes: Ints  # by variable: how many states are live
    live: Ints  # those states, ascending from the variable's `state_start` on
    supported: Ints  # beside them
    unary: Floats  # the case's likelihoods
    queue: Ints  # a ring of tables to revise
    is_idle: Flags  # by table: it has supports, and is not in the queue


@kernel
def write_supports(net: Network, supports: Supports) -> None:
    """The bits start as zeros."""
    for table in range(len(net.table_start) - 1):
        row, first, bit = supports.start[table], net.table_start[table], 0
        if row == supports.start[table + 1]:
            continue
        for entry in range(net.table_start[table + 1] - first):
            if net.values[first + entry] > -np.inf:
                place = row
                for slot in range(net.slot_start[table], net.slot_start[table + 1]):
                    size = net.sizes[net.slot_variable[slot]]
                    state = entry // net.slot_stride[slot] % size
                    supports.bits[place + state] |= np.int64(1) << bit
                    place += size
                row, bit = (place, 0) if bit == 63 else (row, bit + 1)


@subroutine
def _places(net: Network, pruning: Pruning, variable: int) -> range:
    """Where its live states are listed."""
    first = net.state_start[np.uint64(variable)]
    return range(np.uint64(first), np.uint64(first + pruning.sizes[np.uint64(variable)]))


@subroutine
def _mark_supported(net: Network, supports: Supports, pruning: Pruning, table: int) -> None:
    scope = net.slot_variable[net.slot_start[table] : net.slot_start[table + 1]]
    row, bits, live = supports.start[table], supports.bits, pruning.live
    while row < supports.start[table + 1]:
        entries, first = -1, row
        for variable in scope:
            selected = 0
            for place in _places(net, pruning, variable):
                selected |= bits[np.uint64(row + live[place])]
            entries, row = entries & selected, row + net.sizes[np.uint64(variable)]
        for variable in scope:
            for place in _places(net, pruning, variable):
                pruning.supported[place] |= entries & bits[np.uint64(first + live[place])]
            first += net.sizes[np.uint64(variable)]


@subroutine
def _keep_supported(net: Network, pruning: Pruning, variable: int) -> bool:
    """Clears the marks. True if a state died."""
    first, before, count = net.state_start[variable], pruning.sizes[variable], 0
    for place in _places(net, pruning, variable):
        pruning.live[np.uint64(first + count)] = pruning.live[place]
        count += pruning.supported[place] != 0
        pruning.supported[place] = 0
    pruning.sizes[variable] = count
    return count < before


@subroutine
def _enter_findings(
    net: Network, observed: ReadInts, weights: ReadFloats, pruning: Pruning
) -> bool:
    for variable in range(len(observed)):
        first, count, seen = net.state_start[variable], 0, observed[variable]
        for state in range(net.sizes[variable]):
            weight = weights[first + state] if len(weights) else 0.0
            pruning.unary[first + state], pruning.live[first + count] = weight, state
            count += (weight > -np.inf) & ((seen < 0) | (seen == state))
        pruning.sizes[variable] = count
        if not count:
            return False
    return True


@kernel
def prune(
    net: Network, supports: Supports, observed: ReadInts, weights: ReadFloats, pruning: Pruning
) -> bool:
    """List the states that the findings and the zeros leave. False if some variable has none.

    ``weights`` go by state, or are empty. ``supported`` starts as zeros, and ends so.
    """
    queue, head, tail = pruning.queue, 0, 0
    is_possible = _enter_findings(net, observed, weights, pruning)
    # Findings are mostly on the children, whose tables mostly come last.
    for table in range(len(pruning.is_idle) - 1, -1, -1):
        queue[tail], pruning.is_idle[table] = table, False
        tail += supports.start[table] < supports.start[table + 1]
    while is_possible and head != tail:
        table, head = queue[head], head + 1 if head + 1 < len(queue) else 0
        _mark_supported(net, supports, pruning, table)
        for variable in net.slot_variable[net.slot_start[table] : net.slot_start[table + 1]]:
            if _keep_supported(net, pruning, variable):
                is_possible &= pruning.sizes[variable] > 0
                for link in range(net.link_start[variable], net.link_start[variable + 1]):
                    queue[tail] = other = net.link_table[link]
                    tail += pruning.is_idle[other]
                    tail, pruning.is_idle[other] = tail if tail < len(queue) else 0, False
        pruning.is_idle[table] = True
    return is_possible
