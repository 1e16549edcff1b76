"""Fuses products into *stages*, of which only the inputs and the last product are stored.

A stage runs in slices. Of the variables that all its products have, some are *looped* over, one
slice for each of their states, and some lie side by side in the *lanes* of a row. The others are
*active*, and number the rows. A role is positive if looped, negative in the lanes, and else 0.
"""

from anytime_mpe.jit import Floats, Ints, ReadInts, kernel, subroutine
from anytime_mpe.kernels.contraction.rows import WIDTH
from anytime_mpe.kernels.contraction.tree import Contraction

LANE, ACTIVE, LOOPED = -1, 0, 1
MOST_PRODUCTS, MOST_LANES = 128, 1024
ALIGNMENT = 8  # entries


@subroutine
def _merge(sizes: ReadInts, plan: Contraction, number: int, most_rows: int) -> None:
    """Join a stage to its consumer's, if they share enough variables for a slice to be small."""
    node, top = plan.nodes[number], plan.nodes[number]["consumer"]
    while plan.nodes[top]["top"] != top:
        top = plan.nodes[top]["top"]
    stage, shared = plan.nodes[top], 1
    for axis in range(node["first_axis"], node["end_axis"]):
        plan.marks[plan.axes[axis]] = -number * plan.roles[axis]
    for axis in range(stage["first_axis"], stage["end_summed"]):
        if plan.roles[axis] and plan.marks[plan.axes[axis]] == -number:
            shared *= sizes[plan.axes[axis]]
    terms = stage["stage_terms"] + node["stage_terms"]
    products = stage["products"] + node["products"]
    if shared >= WIDTH and terms <= most_rows * shared and products <= MOST_PRODUCTS:
        node["top"], stage["stage_terms"], stage["products"] = top, terms, products
        for axis in range(stage["first_axis"], stage["end_summed"]):
            plan.roles[axis] *= plan.marks[plan.axes[axis]] == -number


@kernel
def fuse_products(sizes: ReadInts, plan: Contraction, candidates: Ints, most_rows: int) -> None:
    """The ``candidates`` for not being stored come largest first. Every role starts as `LOOPED`."""
    nodes = plan.nodes
    for number in range(len(nodes)):
        node = nodes[number]
        node["top"], node["products"], node["stage_terms"] = number, 1, node["terms"]
    for number in candidates:
        _merge(sizes, plan, number, most_rows)
    for number in range(len(nodes) - 1, -1, -1):
        nodes[number]["top"] = nodes[nodes[number]["top"]]["top"]
    for variable in range(len(plan.marks)):
        plan.marks[variable] = ACTIVE


@subroutine
def mark_roles(plan: Contraction, top: int, is_on: bool) -> None:
    """Put a stage's roles into the marks, or take them out. They grow along the top's axes."""
    stage = plan.nodes[top]
    for axis in range(stage["first_axis"], stage["end_summed"]):
        place = stage["end_summed"] - axis if plan.roles[axis] < 0 else axis + 1
        plan.marks[plan.axes[axis]] = plan.roles[axis] * place * is_on


@subroutine
def slice_shape(sizes: ReadInts, plan: Contraction, number: int) -> tuple[int, int]:
    """The states of a node's active variables, and of those in the lanes."""
    rows = lanes = 1
    for axis in range(plan.nodes[number]["first_axis"], plan.nodes[number]["end_axis"]):
        variable = plan.axes[axis]
        rows *= sizes[variable] if plan.marks[variable] == ACTIVE else 1
        lanes *= sizes[variable] if plan.marks[variable] < 0 else 1
    return rows, lanes


@subroutine
def _cheapest(
    sizes: ReadInts, plan: Contraction, stored: Ints, costs: Floats, role: int, largest: float
) -> int:
    """The looped axis of at most so many states that adds least copying in ``role``, or -1.

    ``stored`` has the stage's inputs and then its top, whose fastest axes are best as lanes.
    """
    top, rows = plan.nodes[stored[-1]], 0
    for axis in range(top["first_axis"], top["end_summed"]):
        costs[plan.axes[axis]] = 0.0
    for number in stored:
        rows, lanes = slice_shape(sizes, plan, number)
        if role == ACTIVE or (lanes == 1 and number != stored[-1]):
            for axis in range(plan.nodes[number]["first_axis"], plan.nodes[number]["end_axis"]):
                costs[plan.axes[axis]] += rows
    best, least, stride = -1, 1e300, 1
    for axis in range(top["first_axis"], top["end_summed"]):
        variable, is_fast = plan.axes[axis], stride < WIDTH and axis < top["end_axis"]
        cost = costs[variable] + rows * (is_fast == (role == ACTIVE)) - 1e-3 * axis * (1 + 2 * role)
        if plan.roles[axis] == LOOPED and sizes[variable] <= largest and cost < least:
            best, least = axis, cost
        stride *= sizes[variable]
    return best


@subroutine
def _choose_roles(
    sizes: ReadInts, plan: Contraction, stored: Ints, costs: Floats, most_rows: int
) -> None:
    """As many rows as fit, and then lanes until they fill whole rows well enough."""
    stage, shared, lanes, role = plan.nodes[stored[-1]], 1, 1, ACTIVE
    for axis in range(stage["first_axis"], stage["end_summed"]):
        shared *= sizes[plan.axes[axis]] if plan.roles[axis] else 1
    while -lanes % WIDTH > lanes // 8:
        room = min(shared / WIDTH, most_rows * shared / stage["stage_terms"])
        largest = room if role == ACTIVE else MOST_LANES / lanes
        axis = _cheapest(sizes, plan, stored, costs, role, largest) if largest >= 2 else -1
        if axis >= 0:
            plan.roles[axis] = plan.marks[plan.axes[axis]] = role
            shared //= sizes[plan.axes[axis]] if role == ACTIVE else 1
            lanes *= sizes[plan.axes[axis]] if role == LANE else 1
        elif role == ACTIVE:
            role = LANE
        else:
            break
    stage["stage_rows"], stage["lanes"] = round(stage["stage_terms"] / shared), lanes


@subroutine
def _sort_axes(plan: Contraction, number: int) -> None:
    """By the marked roles, so that each slice of the node is stored in one piece."""
    axes, roles, first = plan.axes, plan.roles, plan.nodes[number]["first_axis"]
    for axis in range(first + 1, plan.nodes[number]["end_axis"]):
        variable, role, place = axes[axis], roles[axis], axis
        while place > first and plan.marks[axes[place - 1]] > plan.marks[variable]:
            axes[place], roles[place], place = axes[place - 1], roles[place - 1], place - 1
        axes[place], roles[place] = variable, role


@subroutine
def _list_stored(plan: Contraction, top: int) -> int:
    count, stage = 0, plan.nodes[top]
    for member in plan.steps[stage["first_step"] : stage["last_step"] + 1]:
        for factor in (plan.nodes[member]["large"], plan.nodes[member]["small"]):
            if plan.nodes[factor]["top"] == factor:
                plan.members[count], count = factor, count + 1
    plan.members[count] = top
    return count + 1


@kernel
def shape_stages(
    sizes: ReadInts, plan: Contraction, tops: Ints, costs: Floats, most_rows: int
) -> None:
    """Choose the roles, and put the tops on two stacks by turns, so that none lies over its inputs.

    The steps of each stage must be together, and ``tops`` in their order.
    """
    nodes = plan.nodes
    for top in tops[:-1]:
        stage = nodes[nodes[nodes[top]["consumer"]]["top"]]
        nodes[top]["height"] = stage["filled"]
        stage["filled"] += nodes[top]["entries"] + -nodes[top]["entries"] % ALIGNMENT
    for turn in range(len(tops) - 1, -1, -1):
        stored, stage = plan.members[: _list_stored(plan, tops[turn])], nodes[tops[turn]]
        mark_roles(plan, tops[turn], True)
        _choose_roles(sizes, plan, stored, costs, most_rows)
        mark_roles(plan, tops[turn], True)
        for number in stored[:-1]:
            node = nodes[number]
            if node["steps"]:
                _sort_axes(plan, number)
                node["stack"], node["other_height"] = 1 - stage["stack"], stage["height"]
                node["height"] += stage["other_height"]
        mark_roles(plan, tops[turn], False)
