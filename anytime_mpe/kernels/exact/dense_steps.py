"""Finds one case's MPE by the steps of `plan_steps`, over the states that its findings leave.

Every node is in log10, and lies whole at its ``dense`` entry. Sizes count the live states alone.
"""

import numpy as np

from anytime_mpe.jit import Floats, Ints, ReadInts, kernel, subroutine
from anytime_mpe.kernels.exact.circuit import (
    Indices,
    Nodes,
    has,
    is_idle,
    list_offsets,
    locate,
    scope_of,
    stride_of,
)
from anytime_mpe.kernels.exact.max_plus import ROW, maximise_row
from anytime_mpe.kernels.network import Network

COLUMNS = 8 * ROW  # of an inner node, that are copied side by side at once
PANEL_STRIDE = COLUMNS + 8  # no power of two, whose rows would share lines of the cache


@subroutine
def _copy_table(net: Network, live: ReadInts, table: int, offsets: Indices, out: Floats) -> None:
    first, count, offsets[0] = net.table_start[table], 1, 0
    for slot in range(net.slot_start[table + 1] - 1, net.slot_start[table] - 1, -1):
        variable, stride = net.slot_variable[slot], net.slot_stride[slot]
        states = live[net.state_start[variable] :]
        first += states[0] * stride
        for place in range(1, net.sizes[variable]):
            step = (states[place] - states[0]) * stride
            for entry in range(count):
                offsets[np.uint64(place * count + entry)] = offsets[entry] + step
        count *= net.sizes[variable]
    for entry in range(count):
        out[entry] = net.values[np.uint64(first + offsets[entry])]


@subroutine
def _list_matrices(
    sizes: ReadInts, nodes: Nodes, scopes: Indices, number: int, scratch: Indices
) -> tuple[int, int, int]:
    """A step is a product of matrices for each joint state of the variables that both nodes keep.

    Lists the offsets of all the outer rows, of the inner matrices, and of the columns within such
    a one. Returns where each list ends.
    """
    step, own, shared = nodes[number], scopes[scope_of(nodes, number)], 0
    outer, inner = scopes[scope_of(nodes, step["outer"])], scopes[scope_of(nodes, step["inner"])]
    leading = len(outer) - has(outer, step["variable"])
    while shared < leading and has(inner, own[shared]):
        shared += 1
    rows = list_offsets(sizes, own[:leading], outer, scratch)
    matrices = rows + list_offsets(sizes, own[:shared], inner, scratch[rows:])
    return rows, matrices, matrices + list_offsets(sizes, own[leading:], inner, scratch[matrices:])


@subroutine
def _side_by_side(
    values: Floats,
    source: int,
    stride: int,
    size: int,
    offsets: Indices,
    first: int,
    count: int,
    panel: int,
) -> tuple[int, int]:
    """Copy ``count`` columns to the panel, unless they lie so already. Returns start and stride."""
    start = source + offsets[np.uint64(first)]
    if source + offsets[np.uint64(first + count - 1)] < start + count:
        return start, stride
    for target in range(panel, panel + size * PANEL_STRIDE, PANEL_STRIDE):
        for place in range(count):
            offset = source + offsets[np.uint64(first + place)]
            values[np.uint64(target + place)] = values[np.uint64(offset)]
        source += stride
    return panel, PANEL_STRIDE


@subroutine
def _maximise(
    sizes: ReadInts, nodes: Nodes, scopes: Indices, number: int, scratch: Indices, values: Floats
) -> None:
    step, gone = nodes[number], nodes[number]["variable"]
    rows, matrices, end = _list_matrices(sizes, nodes, scopes, number, scratch)
    height, width, size = rows // (matrices - rows), end - matrices, sizes[gone] if gone >= 0 else 1
    outer_stride = stride_of(sizes, scopes[scope_of(nodes, step["outer"])], gone)
    inner_stride = stride_of(sizes, scopes[scope_of(nodes, step["inner"])], gone)
    outer, inner, own = nodes[step["outer"]]["dense"], nodes[step["inner"]]["dense"], step["dense"]
    panel = (nodes[-1]["dense"] + 2 * ROW) // ROW * ROW
    for matrix in range(matrices - rows):
        # The last columns go first, since a row that ends too soon overwrites the next one's start.
        for first in range((width - 1) // COLUMNS * COLUMNS, -1, -COLUMNS):
            columns, source = matrices + first, inner + scratch[np.uint64(rows + matrix)]
            count = min(COLUMNS, width - first)
            start, stride = _side_by_side(
                values, source, inner_stride, size, scratch, columns, count, panel
            )
            for row in range(matrix * height, (matrix + 1) * height):
                numbers, target = outer + scratch[np.uint64(row)], own + row * width + first
                for place in range(0, count, ROW):
                    starts = target + place, numbers, start + place
                    maximise_row(values, starts, (outer_stride, stride), size)


@subroutine
def _decode(nodes: Nodes, scopes: Indices, number: int, values: Floats, choices: Ints) -> None:
    variable, best = nodes[number]["variable"], -np.inf
    outer, outer_stride = locate(nodes, scopes, nodes[number]["outer"], choices, variable)
    inner, inner_stride = locate(nodes, scopes, nodes[number]["inner"], choices, variable)
    for choice in range(nodes[variable]["entries"]):
        value = values[outer + choice * outer_stride] + values[inner + choice * inner_stride]
        choices[variable], best = choice if value > best else choices[variable], max(best, value)


@kernel
def find_best(
    net: Network,
    live: ReadInts,
    nodes: Nodes,
    scopes: Indices,
    scratch: Indices,
    values: Floats,
    states: Ints,
) -> None:
    """Write a best assignment, which is any if all are impossible.

    ``values`` and ``scratch`` have room for all nodes and two rows more. After those, ``values``
    has `PANEL_STRIDE` entries for each state of the largest variable.
    """
    one = len(net.sizes)
    first_step, values[nodes[one]["dense"]] = one + len(net.table_start), 0.0
    for variable in range(one):
        first, states[variable] = net.state_start[variable], 0
        for place in range(net.sizes[variable]):
            values[nodes[variable]["dense"] + place] = net.unary[first + live[first + place]]
    for number in range(one + 1, first_step):
        if not is_idle(net, nodes, number):
            _copy_table(net, live, number - one - 1, scratch, values[nodes[number]["dense"] :])
    for number in range(first_step, len(nodes)):
        _maximise(net.sizes, nodes, scopes, number, scratch, values)
    for number in range(len(nodes) - 1, first_step - 1, -1):
        if nodes[number]["variable"] >= 0:
            _decode(nodes, scopes, number, values, states)
    for variable in range(one):
        states[variable] = live[net.state_start[variable] + states[variable]]
