"""Carries out a `Contraction`: up for the sum, and down for its derivatives.

A stored node is scaled to at most 1 as it is loaded, and its stored derivative is by that scale.
"""

from typing import Any

import numpy as np

from anytime_mpe.jit import Floats, Ints, ReadInts, arithmetic, kernel, subroutine
from anytime_mpe.kernels.contraction import programs
from anytime_mpe.kernels.contraction.programs import LEAST, MOST, StageProgram, write_program
from anytime_mpe.kernels.contraction.rows import (
    WIDTH,
    at,
    log_sum,
    logarithm,
    power,
    sum_log_products,
    sum_products,
)
from anytime_mpe.kernels.contraction.stages import mark_roles
from anytime_mpe.kernels.contraction.tree import Contraction

UNFINISHED, FINISHED, ZERO = range(3)
STAGE, SLICE, INSTRUCTIONS, WORK = range(4)


@subroutine
def _zero(node: Any) -> float:
    return -np.inf if node["in_logs"] else 0.0


@subroutine
def _largest_derivative(node: Any) -> float:
    """Only those of zeros can be larger. They don't matter, as long as they stay finite."""
    return power(1 - node["low"])


@subroutine
def _slice_start(
    sizes: ReadInts, plan: Contraction, program: StageProgram, node: Any
) -> tuple[int, int]:
    """Its offset in the stored node, and the sum of the digits that give it."""
    start, stride, digits = 0, 1, 0
    for axis in range(node["first_axis"], node["end_axis"]):
        digit = program.digits[plan.axes[axis]]
        start, digits = start + digit * stride, digits + digit
        stride *= sizes[plan.axes[axis]]
    return start, digits


@arithmetic
def _load(
    program: StageProgram, instruction: Any, node: Any, stored: Floats, first_lane: int, lanes: int
) -> int:
    local, offsets, table = program.local, program.offsets, instruction["table"]
    scale, shift, most = 1.0, -node["most"], np.inf
    if not node["in_logs"]:
        scale, shift = 1 / node["most"], 0.0
        most = _largest_derivative(node) if instruction["is_derivative"] else most
    if not node["has_lanes"]:
        for row in range(node["rows"]):
            value = stored[np.uint64(offsets[at(table, row)])]
            local[at(instruction["target"], row)] = value * scale + shift
        return node["rows"]
    for row in range(node["rows"]):
        source, target = offsets[table + row], instruction["target"] + row * WIDTH
        if instruction["is_contiguous"]:
            for lane in range(lanes):
                value = stored[at(source + first_lane, lane)] * scale + shift
                local[at(target, lane)] = value if value < most else most
        else:
            for lane in range(lanes):
                offset = offsets[at(table + node["rows"] + first_lane, lane)]
                value = stored[at(source, offset)] * scale + shift
                local[at(target, lane)] = value if value < most else most
        for lane in range(lanes, WIDTH):
            local[at(target, lane)] = _zero(node)
    return node["rows"] * (20 if instruction["is_contiguous"] else 35)


@subroutine
def _store(
    program: StageProgram,
    instruction: Any,
    node: Any,
    stored: Floats,
    first_lane: int,
    is_new: bool,
) -> int:
    """Add to the stored node. If ``is_new``, no other states of the looped variables have yet."""
    local, table, fan = program.local, instruction["table"], instruction["fan"]
    places, width = program.offsets[table + node["rows"] :][:fan], WIDTH
    is_whole, must_clear = instruction["has_all_lanes"], is_new and not first_lane
    if not node["has_lanes"]:
        places, first_lane, width = places[:1], 0, 1
    lanes, is_contiguous = min(width, fan - first_lane), instruction["is_contiguous"]
    for row in range(node["rows"]):
        target, source = program.offsets[table + row], instruction["target"] + row * width
        if is_whole and is_new and is_contiguous:
            for lane in range(lanes):
                stored[at(target + first_lane, lane)] = local[at(source, lane)]
        elif is_whole and is_new:
            for lane in range(lanes):
                stored[at(target, places[at(first_lane, lane)])] = local[at(source, lane)]
        elif is_contiguous and not node["in_logs"]:
            for lane in range(lanes):
                stored[at(target + first_lane, lane)] += local[at(source, lane)]
        else:
            for lane in range(len(places) * must_clear):
                stored[at(target, places[lane])] = _zero(node)
            for lane in range(lanes):
                place, value = at(target, places[at(first_lane, lane)]), local[at(source, lane)]
                old = stored[place]
                stored[place] = log_sum(old, value) if node["in_logs"] else old + value
    return node["rows"] * (5 + lanes * (1 if is_contiguous else 2 + 10 * node["in_logs"]))


@subroutine
def _measure(local: Floats, node: Any, lanes: int) -> None:
    zero = _zero(node)
    for row in range(node["rows"]):
        for lane in range(lanes):
            value = local[at(node["local"] + row * WIDTH, lane)]
            least, most = local[at(LEAST, lane)], local[at(MOST, lane)]
            local[at(LEAST, lane)] = value if (value > zero) & (value < least) else least
            local[at(MOST, lane)] = value if value > most else most


@subroutine
def _convert(local: Floats, instruction: Any, node: Any) -> int:
    """Between the node's own numbers and those of the product that takes it."""
    start, count = instruction["target"], node["rows"] * (WIDTH if node["has_lanes"] else 1)
    if node["in_logs"] == instruction["is_derivative"]:
        for place in range(count):
            local[at(start, place)] = logarithm(local[at(start, place)])
    else:
        most = _largest_derivative(node) if instruction["is_derivative"] else np.inf
        for place in range(count):
            value = power(local[at(start, place)])
            local[at(start, place)] = value if value < most else most
    return count


@subroutine
def _multiply(program: StageProgram, instruction: Any, node: Any, in_logs: bool) -> int:
    rows, fan, offsets = node["rows"], instruction["fan"], program.offsets[instruction["table"] :]
    terms, target = offsets[2 * rows : 2 * (rows + fan)], instruction["target"]
    first, second = instruction["first"], instruction["second"]
    has_lanes = node["has_lanes"], instruction["second_has_lanes"]
    for row in range(rows):
        starts = target, first + offsets[at(0, row)], second + offsets[at(rows, row)]
        if in_logs:
            sum_log_products(program.local, starts, terms, has_lanes)
        else:
            sum_products(program.local, starts, terms, has_lanes)
        target += WIDTH if has_lanes[0] else 1
    return rows * (3 + 3 * fan + in_logs * 70 * (fan - 1 + 2 * (not has_lanes[0])))


@subroutine
def _run_slice(
    sizes: ReadInts, plan: Contraction, program: StageProgram, arena: Floats, top: int, cursor: Ints
) -> bool:
    """Run the slice at the cursor. True if it is the stage's last."""
    stage, all_digits = plan.nodes[top], 0
    rest, chunk = divmod(cursor[SLICE], (stage["lanes"] + WIDTH - 1) // WIDTH)
    first_lane = chunk * WIDTH
    lanes = min(WIDTH, stage["lanes"] - first_lane)
    is_last = first_lane + lanes == stage["lanes"]
    for variable in plan.axes[stage["first_axis"] : stage["end_summed"]]:
        if plan.marks[variable] > 0:
            rest, program.digits[variable] = divmod(rest, sizes[variable])
            all_digits += program.digits[variable]
            is_last &= program.digits[variable] == sizes[variable] - 1
    for instruction in program.instructions[: cursor[INSTRUCTIONS]]:
        node, kind = plan.nodes[instruction["node"]], instruction["kind"]
        if kind == programs.MULTIPLY:
            work = _multiply(
                program, instruction, node, plan.nodes[instruction["product"]]["in_logs"]
            )
        elif kind == programs.CONVERT:
            work = _convert(program.local, instruction, node)
        else:
            start, digits = _slice_start(sizes, plan, program, node)
            start += node["derivative"] if instruction["is_derivative"] else node["value"]
            if kind == programs.LOAD:
                work = _load(program, instruction, node, arena[start:], first_lane, lanes)
            else:
                is_new = digits == all_digits
                work = _store(program, instruction, node, arena[start:], first_lane, is_new)
                if not instruction["is_derivative"]:
                    _measure(program.local, node, lanes)
        cursor[WORK] -= work + 30
    return is_last


@subroutine
def _note_bounds(plan: Contraction, program: StageProgram, top: int) -> bool:
    """False if the top is all zeros. An entry may be a sum of what was measured."""
    stage, least, most = plan.nodes[top], np.inf, -np.inf
    for lane in range(min(WIDTH, stage["lanes"])):
        least, most = min(least, program.local[LEAST + lane]), max(most, program.local[MOST + lane])
    parts = stage["terms"] / stage["entries"]
    stage["least"] = least
    stage["most"] = most + np.log2(parts) if stage["in_logs"] else most * parts
    return least < np.inf


@kernel
def run_stages(
    sizes: ReadInts,
    plan: Contraction,
    program: StageProgram,
    arena: Floats,
    tops: Ints,
    is_down: bool,
    cursor: Ints,
) -> int:
    """Go on from the cursor until its work is spent."""
    while cursor[STAGE] < len(tops):
        if cursor[WORK] <= 0:
            return UNFINISHED
        top = tops[cursor[STAGE]]
        if not cursor[SLICE]:
            mark_roles(plan, top, True)
            cursor[INSTRUCTIONS] = write_program(sizes, plan, program, top, is_down)
            cursor[WORK] -= 100 * cursor[INSTRUCTIONS]
            for lane in range(WIDTH):
                program.local[LEAST + lane], program.local[MOST + lane] = np.inf, -np.inf
        if not _run_slice(sizes, plan, program, arena, top, cursor):
            cursor[SLICE] += 1
            continue
        mark_roles(plan, top, False)
        for axis in range(plan.nodes[top]["first_axis"], plan.nodes[top]["end_summed"]):
            program.digits[plan.axes[axis]] = 0
        cursor[STAGE], cursor[SLICE] = cursor[STAGE] + 1, 0
        if not is_down and not _note_bounds(plan, program, top):
            return ZERO
    return FINISHED
