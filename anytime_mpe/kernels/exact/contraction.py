"""Plans an exact sum as products of two tables at a time, for `products` to carry out.

A *node* is a table of the network, a variable's own scores, or the product of two earlier nodes
with each variable summed out that no other node has. Its *axes* are listed fastest first.
"""

from typing import Annotated, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from anytime_mpe.jit import Ints, ReadInts, kernel, records, subroutine
from anytime_mpe.kernels.network import Network

MOST_ENTRIES = 2.0**44
WINDOW = 48  # of a variable's nodes, among which the smallest are found

NODE = np.dtype(
    [
        ("first_axis", "i8"),
        ("end_axis", "i8"),
        ("entries", "i8"),
        ("large", "i8"),  # its factors
        ("small", "i8"),
        ("terms", "f8"),  # in the product, before any sum
        ("merged", "i8"),  # a node that has taken it in, or itself
        ("steps", "i8"),  # the products in its subtree
        ("last_step", "i8"),
        ("stack", "i8"),  # 0 or 1, by its depth
        ("height", "i8"),  # where it lies on that stack
        ("other_height", "i8"),
        ("value", "i8"),  # where its entries lie
        ("derivative", "i8"),
        ("low", "f8"),  # bounds on its entries that are not zero
        ("high", "f8"),
    ]
)


class Contraction(NamedTuple):
    nodes: Annotated[NDArray[Any], records(NODE)]
    axes: Ints  # variables
    steps: Ints  # the products, each after its factors, and with a subtree's together
    holders: Ints  # by variable: the nodes that have it and are not yet factors
    marks: Ints  # by variable
    members: Ints


@subroutine
def _holder(plan: Contraction, node: int) -> int:
    while plan.nodes[node]["merged"] != node:
        own = plan.nodes[node]
        own["merged"] = node = plan.nodes[own["merged"]]["merged"]
    return node


@subroutine
def _multiply(sizes: ReadInts, plan: Contraction, number: int, first: int, second: int) -> bool:
    """The axes that only the larger factor has stay fastest, so that most loops are contiguous."""
    if plan.nodes[first]["entries"] < plan.nodes[second]["entries"]:
        first, second = second, first
    node, large, small = plan.nodes[number], plan.nodes[first], plan.nodes[second]
    node["first_axis"] = end = plan.nodes[number - 1]["end_axis"]
    for axis in range(small["first_axis"], small["end_axis"]):
        plan.marks[plan.axes[axis]] = 2 * number
    terms = entries = 1.0
    for group in range(3):
        factor = small if group == 2 else large
        for axis in range(factor["first_axis"], factor["end_axis"]):
            variable = plan.axes[axis]
            if (plan.marks[variable] == 2 * number) != (group > 0):
                continue
            if group == 1:
                plan.marks[variable] += 1
                plan.holders[variable] -= 1
            terms *= sizes[variable]
            if terms > MOST_ENTRIES or end == len(plan.axes):
                return False
            if plan.holders[variable] > 1:
                plan.axes[end], end, entries = variable, end + 1, entries * sizes[variable]
    node["end_axis"], node["entries"], node["terms"] = end, int(entries), terms
    node["large"], node["small"], node["steps"] = first, second, 1 + large["steps"] + small["steps"]
    node["merged"] = large["merged"] = small["merged"] = number
    return True


@subroutine
def _take_smallest(plan: Contraction, count: int) -> int:
    """Remove one of the ``count`` members."""
    members, best = plan.members, count - 1
    for place in range(max(0, count - WINDOW), count - 1):
        if plan.nodes[members[place]]["entries"] < plan.nodes[members[best]]["entries"]:
            best = place
    smallest, members[best] = members[best], members[count - 1]
    return smallest


@subroutine
def _gather(net: Network, plan: Contraction, variable: int, stamp: int) -> int:
    """List the nodes that have taken in the variable's tables, each once."""
    count = 0
    for link in range(net.link_start[variable], net.link_start[variable + 1]):
        node = _holder(plan, net.link_table[link])
        if plan.nodes[node]["last_step"] != stamp:
            plan.nodes[node]["last_step"], plan.members[count], count = stamp, node, count + 1
    return count


@subroutine
def _lay_out_leaves(net: Network, plan: Contraction) -> None:
    """The tables, then the variables, and then the number 1."""
    tables, end = len(net.table_start) - 1, 0
    for number in range(tables + len(net.sizes) + 1):
        node = plan.nodes[number]
        node["first_axis"], node["merged"], node["entries"] = end, number, 1
        if number < tables:
            for slot in range(net.slot_start[number + 1] - 1, net.slot_start[number] - 1, -1):
                plan.axes[end], end = net.slot_variable[slot], end + 1
        elif number < tables + len(net.sizes):
            plan.axes[end], end = number - tables, end + 1
        node["end_axis"] = end
        for axis in range(node["first_axis"], end):
            node["entries"] *= net.sizes[plan.axes[axis]]
            plan.holders[plan.axes[axis]] += 1


@subroutine
def _schedule(plan: Contraction, leaves: int) -> None:
    """Depth first, on two stacks by turns, so that no product lies over its factors."""
    plan.nodes[-1]["last_step"] = len(plan.steps) - 1
    for number in range(len(plan.nodes) - 1, leaves - 1, -1):
        node = plan.nodes[number]
        large, small = plan.nodes[node["large"]], plan.nodes[node["small"]]
        plan.steps[node["last_step"]] = number
        small["last_step"] = node["last_step"] - 1
        large["last_step"] = small["last_step"] - small["steps"]
        large["stack"] = small["stack"] = 1 - node["stack"]
        large["other_height"] = small["other_height"] = node["height"]
        large["height"] = node["other_height"]
        small["height"] = node["other_height"] + large["entries"]


@kernel
def plan_products(net: Network, order: ReadInts, plan: Contraction) -> bool:
    """Eliminate all variables in ``order``, into the last node. False if a product is too large."""
    _lay_out_leaves(net, plan)
    tables, variables = len(net.table_start) - 1, len(net.sizes)
    number = leaves = tables + variables + 1
    # Each variable's scores go into one of its tables, then the order, then the sums that are left.
    for turn in range(2 * variables + 1):
        count = 0
        if turn < variables:
            count = _gather(net, plan, turn, turn + 1)
            plan.members[0] = _take_smallest(plan, count) if count else _holder(plan, leaves - 1)
            plan.members[1], count = tables + turn, 2
        elif turn < 2 * variables:
            count = _gather(net, plan, order[turn - variables], turn + 1)
        else:
            for node in range(number):
                if plan.nodes[node]["merged"] == node:
                    plan.members[count], count = node, count + 1
        while count > 1:
            first, second = _take_smallest(plan, count), _take_smallest(plan, count - 1)
            if not _multiply(net.sizes, plan, number, first, second):
                return False
            plan.members[count - 2], count, number = number, count - 1, number + 1
    _schedule(plan, leaves)
    return True
