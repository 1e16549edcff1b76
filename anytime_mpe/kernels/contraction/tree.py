"""Plans an exact sum as products of two tables at a time.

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
        ("end_summed", "i8"),  # the variables that a product sums out follow its axes
        ("entries", "i8"),
        ("terms", "f8"),  # in the product, before any sum
        ("large", "i8"),  # its factors
        ("small", "i8"),
        ("consumer", "i8"),  # the product of which it is a factor
        ("merged", "i8"),  # a node that has taken it in, or itself
        ("steps", "i8"),  # the products in its subtree
        ("last_step", "i8"),
        ("top", "i8"),  # the last product of its stage; itself if it is stored
        ("products", "i8"),  # of the stage whose top it is
        ("first_step", "i8"),
        ("stage_terms", "f8"),
        ("stage_rows", "i8"),  # the same, in a slice and a lane
        ("lanes", "i8"),
        ("stack", "i8"),  # 0 or 1, by the depth of its stage
        ("height", "i8"),  # where it lies on that stack
        ("other_height", "i8"),
        ("filled", "i8"),  # by its stage's inputs
        ("value", "i8"),  # where its entries are stored
        ("derivative", "i8"),
        ("least", "f8"),  # bounds on the stored entries that are not zero
        ("most", "f8"),
        ("low", "f8"),  # log2 of such bounds within a stage, whose inputs are scaled to 1
        ("high", "f8"),
        ("local", "i8"),  # where its slice lies
        ("rows", "i8"),  # in that slice
        ("has_lanes", "?"),
        ("in_logs", "?"),
        ("is_asked", "?"),  # it takes in a variable whose marginals are wanted
    ],
    align=True,
)


class Contraction(NamedTuple):
    nodes: Annotated[NDArray[Any], records(NODE)]
    axes: Ints  # variables
    roles: Ints  # beside the axes of a stage's top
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
    if plan.nodes[first]["entries"] < plan.nodes[second]["entries"]:
        first, second = second, first
    node, large, small = plan.nodes[number], plan.nodes[first], plan.nodes[second]
    start = plan.nodes[number - 1]["end_summed"]
    node["first_axis"], kept, end, terms, entries = start, start, start, 1.0, 1.0
    for side in range(2):
        factor = small if side else large
        for axis in range(factor["first_axis"], factor["end_axis"]):
            variable = plan.axes[axis]
            if plan.marks[variable] == number:
                plan.holders[variable] -= 1
                continue
            terms *= sizes[variable]
            if terms > MOST_ENTRIES:
                return False
            plan.marks[variable], plan.axes[end], end = number, variable, end + 1
    for axis in range(start, end):
        variable = plan.axes[axis]
        if plan.holders[variable] > 1:
            plan.axes[axis], plan.axes[kept] = plan.axes[kept], variable
            kept, entries = kept + 1, entries * sizes[variable]
    node["end_axis"], node["end_summed"] = kept, end
    node["entries"], node["terms"] = int(entries), terms
    node["large"], node["small"], node["steps"] = first, second, 1 + large["steps"] + small["steps"]
    node["merged"] = large["merged"] = small["merged"] = number
    node["consumer"] = large["consumer"] = small["consumer"] = number
    node["is_asked"] = large["is_asked"] or small["is_asked"]
    return True


@subroutine
def _take_smallest(plan: Contraction, count: int) -> int:
    """Remove one of the ``count`` members. Equals pair off, so that their ranges grow slowly."""
    members, best = plan.members, count - 1
    for place in range(max(0, count - WINDOW), count - 1):
        node, other = plan.nodes[members[place]], plan.nodes[members[best]]
        if (node["entries"], node["steps"]) < (other["entries"], other["steps"]):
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
        node["end_axis"] = node["end_summed"] = end
        for axis in range(node["first_axis"], end):
            node["entries"] *= net.sizes[plan.axes[axis]]
            plan.holders[plan.axes[axis]] += 1


@subroutine
def _schedule(plan: Contraction, leaves: int) -> None:
    """Depth first."""
    plan.nodes[-1]["last_step"] = len(plan.steps) - 1
    for number in range(len(plan.nodes) - 1, leaves - 1, -1):
        node = plan.nodes[number]
        large, small = plan.nodes[node["large"]], plan.nodes[node["small"]]
        plan.steps[node["last_step"]] = number
        small["last_step"] = node["last_step"] - 1
        large["last_step"] = small["last_step"] - small["steps"]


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
