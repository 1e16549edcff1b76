"""Writes the instructions that run one slice of a stage, on the way up or on the way down.

A product is taken in plain numbers if the bounds on its factors show that nothing can underflow,
and else in logarithms. On the way down, a slice computes its inner products again.
"""

from typing import Annotated, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from anytime_mpe.jit import Floats, Ints, ReadInts, kernel, records, subroutine
from anytime_mpe.kernels.contraction.rows import WIDTH
from anytime_mpe.kernels.contraction.stages import ACTIVE, LANE, slice_shape
from anytime_mpe.kernels.contraction.tree import Contraction

LOAD, STORE, CONVERT, MULTIPLY = range(4)
MOST_BITS = 900.0  # between the bounds on plain numbers
SCRATCH = 4 * WIDTH  # entries at the start of a slice
LEAST, MOST = 2 * WIDTH, 3 * WIDTH  # the rows there that measure what is stored

INSTRUCTION = np.dtype(
    [
        ("kind", "i8"),
        ("node", "i8"),
        ("product", "i8"),  # that is worked on; for a conversion, the one that takes the node
        ("target", "i8"),  # places in the slice
        ("first", "i8"),
        ("second", "i8"),
        ("table", "i8"),  # offsets by row, and then by term or lane
        ("fan", "i8"),  # the terms of a row, or the lanes
        ("is_derivative", "?"),
        ("second_has_lanes", "?"),
        ("has_all_lanes", "?"),
        ("is_contiguous", "?"),
    ],
    align=True,
)


class StageProgram(NamedTuple):
    instructions: Annotated[NDArray[Any], records(INSTRUCTION)]
    offsets: Ints
    local: Floats  # the slice's values, and then their derivatives
    digits: Ints  # by variable: its state, if it is looped


@subroutine
def _place(sizes: ReadInts, plan: Contraction, top: int) -> int:
    """Give each node its place in the slice and its bounds. Returns the room that they take."""
    room, stage = SCRATCH, plan.nodes[top]
    for member in plan.steps[stage["first_step"] : stage["last_step"] + 1]:
        product, low, high = plan.nodes[member], 0.0, 0.0
        for number in (product["small"], product["large"], member):
            node, (rows, lanes) = plan.nodes[number], slice_shape(sizes, plan, number)
            if number == member:
                node["low"], node["high"] = low, high + np.log2(node["terms"] / node["entries"])
                node["in_logs"] = node["high"] - low > MOST_BITS
            elif node["top"] == number:
                least, most = node["least"], node["most"]
                node["low"] = least - most if node["in_logs"] else np.log2(least / most)
                node["high"] = 0.0
            low, high = low + node["low"], high + node["high"]
            if number == member or node["top"] == number:
                is_needed = number == product["large"]
                is_needed &= not plan.nodes[product["small"]]["has_lanes"]
                node["has_lanes"] = number == member or lanes > 1 or is_needed
                node["local"], node["rows"] = room, rows
                room += rows * WIDTH if node["has_lanes"] else rows + -rows % 4
    return room


@subroutine
def _emit(
    program: StageProgram, count: int, kind: int, node: int, product: int, is_down: bool
) -> int:
    instruction = program.instructions[count]
    instruction["kind"], instruction["node"] = kind, node
    instruction["product"], instruction["is_derivative"] = product, is_down
    return count + 1


@subroutine
def _list_instructions(plan: Contraction, program: StageProgram, top: int, is_down: bool) -> int:
    nodes, count = plan.nodes, 0
    members = plan.steps[nodes[top]["first_step"] : nodes[top]["last_step"] + 1]
    for member in members:
        for factor in (nodes[member]["large"], nodes[member]["small"]):
            if nodes[factor]["top"] == factor:
                count = _emit(program, count, LOAD, factor, top, False)
            if nodes[factor]["in_logs"] != nodes[member]["in_logs"]:
                count = _emit(program, count, CONVERT, factor, member, False)
        if member != top or not is_down:
            count = _emit(program, count, MULTIPLY, member, member, False)
    count = _emit(program, count, LOAD if is_down else STORE, top, top, is_down)
    for turn in range(len(members) * is_down):
        member = members[-1 - turn]
        for factor in (nodes[member]["small"], nodes[member]["large"]):
            if nodes[factor]["is_asked"]:
                count = _emit(program, count, MULTIPLY, factor, member, True)
                if nodes[factor]["in_logs"] != nodes[member]["in_logs"]:
                    count = _emit(program, count, CONVERT, factor, member, True)
                if nodes[factor]["top"] == factor:
                    count = _emit(program, count, STORE, factor, top, True)
    return count


@subroutine
def _stride(sizes: ReadInts, plan: Contraction, number: int, variable: int, is_local: bool) -> int:
    """In the node's slice or where it is stored; 0 if it lacks the variable."""
    node = plan.nodes[number]
    stride = WIDTH if is_local and node["has_lanes"] else 1
    for axis in range(node["first_axis"], node["end_axis"]):
        if plan.axes[axis] == variable:
            return stride
        if not is_local or plan.marks[plan.axes[axis]] == ACTIVE:
            stride *= sizes[plan.axes[axis]]
    return 0


@subroutine
def _extend(table: Ints, length: int, size: int, stride: int) -> int:
    """Give a table of offsets another, slower axis."""
    for place in range(length * (size - 1)):
        table[np.uint64(length + place)] = table[np.uint64(place)] + stride
    return length * size


@subroutine
def _tabulate(
    sizes: ReadInts, plan: Contraction, instruction: Any, table: Ints, operand: int, by_row: bool
) -> int:
    """The offsets in ``operand`` of the instruction's rows, or else of a row's terms or lanes."""
    number, is_local = instruction["node"], instruction["kind"] == MULTIPLY
    source = plan.nodes[number if by_row else instruction["product"]]
    role, table[0], length = ACTIVE if by_row or is_local else LANE, 0, 1
    end = source["end_axis"] if by_row else source["end_summed"]
    for axis in range(source["first_axis"], end):
        variable = plan.axes[axis]
        if np.sign(plan.marks[variable]) != role:
            continue
        if by_row or not is_local or not _stride(sizes, plan, number, variable, True):
            stride = _stride(sizes, plan, operand, variable, is_local)
            length = _extend(table, length, sizes[variable], stride)
    return length


@subroutine
def _operands(plan: Contraction, instruction: Any, room: int) -> tuple[int, int]:
    """Note where a product's two operands lie, and return them. The first has lanes."""
    product = plan.nodes[instruction["product"]]
    first, second, is_down = product["large"], product["small"], instruction["is_derivative"]
    if is_down:
        first, second = instruction["product"], first + second - instruction["node"]
    elif not plan.nodes[first]["has_lanes"]:
        first, second = second, first
    instruction["first"] = plan.nodes[first]["local"] + room * is_down
    instruction["second"] = plan.nodes[second]["local"]
    instruction["second_has_lanes"] = plan.nodes[second]["has_lanes"]
    return first, second


@kernel
def write_program(
    sizes: ReadInts, plan: Contraction, program: StageProgram, top: int, is_down: bool
) -> int:
    """Returns how many instructions it has. The stage's roles must be marked."""
    room, end = _place(sizes, plan, top), 0
    count = _list_instructions(plan, program, top, is_down)
    for instruction in program.instructions[:count]:
        number, kind, length = instruction["node"], instruction["kind"], 1
        node, operands, tables = plan.nodes[number], (number, number), 1 if kind != CONVERT else 0
        instruction["target"] = node["local"] + room * instruction["is_derivative"]
        instruction["table"] = end
        if kind == MULTIPLY:
            operands, tables = _operands(plan, instruction, room), 2
        for part in range(2 * tables):
            table, operand = program.offsets[end:], operands[part % tables]
            length = _tabulate(sizes, plan, instruction, table, operand, part < tables)
            end += length
        instruction["fan"] = length
        if tables == 1:
            has_all = is_contiguous = True
            for lane in range(1, length):
                has_all &= program.offsets[end - length + lane] != 0
                is_contiguous &= program.offsets[end - length + lane] == lane
            instruction["has_all_lanes"], instruction["is_contiguous"] = has_all, is_contiguous
    return count
