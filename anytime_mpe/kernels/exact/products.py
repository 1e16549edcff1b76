"""Carries out a `Contraction` in plain probabilities: up for the sum, and down for its derivatives.

Each node has bounds on its entries. They scale the products, and they show before it happens that
something possible could underflow to zero.
"""

from typing import NamedTuple

import numpy as np

from anytime_mpe.jit import Floats, Ints, ReadInts, arithmetic, kernel, subroutine
from anytime_mpe.kernels.exact.contraction import Contraction

UNFINISHED, FINISHED, ZERO, TOO_EXTREME = range(4)
STEP, PHASE, PLACE, WORK = range(4)
_CLEAR, _MULTIPLY, _MEASURE = range(3)
CONSTANT, CONTIGUOUS, SCATTERED = range(3)
MOST_AXES, LARGEST_BLOCK, LEAST_BLOCK = 64, 512, 32
SPARE_ENTRIES = 3 * LARGEST_BLOCK  # at the end of the arena, for a block of each operand
LEAST_RATIO, LOOSE_RATIO = 1e-280, 1e-100  # of the smallest entry to the largest
_CHUNK = 2**14


class Loops(NamedTuple):
    """One product's. Its three *operands* are the result, the large factor and the small one."""

    cursor: Ints  # STEP, PHASE, PLACE, WORK
    sizes: Ints  # by axis: those of a block first
    digits: Ints
    strides: Ints  # by axis and operand
    patterns: Ints  # by operand: how it moves within a block
    offsets: Ints  # by operand and place in the block


@subroutine
def _list_axes(sizes: ReadInts, plan: Contraction, loops: Loops, number: int) -> tuple[int, int]:
    """Returns the axes, and how many come first because only the large factor has them."""
    node = plan.nodes[number]
    large, small = plan.nodes[node["large"]], plan.nodes[node["small"]]
    for axis in range(small["first_axis"], small["end_axis"]):
        plan.marks[plan.axes[axis]] = -2
    count = own = 0
    for group in range(3):
        factor = small if group == 2 else large
        for axis in range(factor["first_axis"], factor["end_axis"]):
            variable = plan.axes[axis]
            if (plan.marks[variable] == -2) == (group > 0):
                plan.marks[variable] = count
                loops.sizes[count], loops.digits[count] = sizes[variable], 0
                loops.strides[3 * count] = loops.strides[3 * count + 1] = 0
                loops.strides[3 * count + 2], count, own = 0, count + 1, own + (group == 0)
    for operand in range(3):
        factor, stride = (node if operand == 0 else large if operand == 1 else small), 1
        for axis in range(factor["first_axis"], factor["end_axis"]):
            loops.strides[3 * plan.marks[plan.axes[axis]] + operand] = stride
            stride *= sizes[plan.axes[axis]]
    return count, own


@subroutine
def _choose_block(loops: Loops, count: int, own: int) -> tuple[int, int]:
    """Returns its axes and its span. It is cut short where that keeps an operand simple."""
    inner, span, is_contiguous = 0, 1, True
    while inner < count and span * loops.sizes[inner] <= LARGEST_BLOCK:
        goes_on = loops.strides[3 * inner + 1] == span
        if span >= (8 if inner == own else LEAST_BLOCK) and (
            inner == own or (is_contiguous and not goes_on)
        ):
            break
        is_contiguous &= goes_on
        inner, span = inner + 1, span * loops.sizes[inner]
    for operand in range(3):
        offsets, known = loops.offsets[operand * LARGEST_BLOCK :], 1
        is_constant = is_contiguous = True
        for axis in range(inner):
            is_constant &= loops.strides[3 * axis + operand] == 0
            is_contiguous &= loops.strides[3 * axis + operand] == known
            known *= loops.sizes[axis]
        loops.patterns[operand] = (
            CONSTANT if is_constant else CONTIGUOUS if is_contiguous else SCATTERED
        )
        offsets[0], known = 0, 1
        for axis in range(inner * (loops.patterns[operand] == SCATTERED)):
            for place in range(known * (loops.sizes[axis] - 1)):
                offsets[np.uint64(known + place)] = (
                    offsets[place] + loops.strides[3 * axis + operand]
                )
            known *= loops.sizes[axis]
    return inner, span


@subroutine
def _at(start: int, place: int) -> np.uint64:
    """An index that is known not to count from the end, so that loops are vectorised."""
    return np.uint64(start + place)


@subroutine
def _read(arena: Floats, loops: Loops, operand: int, start: int, span: int) -> int:
    """Where an operand's entries in a block lie side by side."""
    if loops.patterns[operand] == CONTIGUOUS:
        return start
    first, moves = operand * LARGEST_BLOCK, loops.patterns[operand] == SCATTERED
    copy = len(arena) - SPARE_ENTRIES + first
    for place in range(span):
        arena[_at(copy, place)] = arena[_at(start, loops.offsets[_at(first, place * moves)])]
    return copy


@arithmetic
def _dot(arena: Floats, first: int, second: int, span: int) -> float:
    """Four sums, since each addition waits for the one before."""
    a = b = c = d = 0.0
    for place in range(0, span - 3, 4):
        a += arena[_at(first, place)] * arena[_at(second, place)]
        b += arena[_at(first, place + 1)] * arena[_at(second, place + 1)]
        c += arena[_at(first, place + 2)] * arena[_at(second, place + 2)]
        d += arena[_at(first, place + 3)] * arena[_at(second, place + 3)]
    for rest in range(span - span % 4, span):
        a += arena[_at(first, rest)] * arena[_at(second, rest)]
    return (a + b) + (c + d)


@arithmetic
def _add_block(
    arena: Floats,
    loops: Loops,
    roles: tuple[int, int, int],
    starts: tuple[int, int, int],
    scales: tuple[float, float],
    span: int,
) -> None:
    """Add the scaled product of the last two of ``roles`` to the first."""
    target, out, factor = roles[0], starts[0], scales[1]
    first, pattern = _read(arena, loops, roles[1], starts[1], span), loops.patterns[target]
    if loops.patterns[roles[2]] == CONSTANT:
        factor *= arena[starts[2]] * scales[0]
    else:
        second = _read(arena, loops, roles[2], starts[2], span)
        if pattern == CONSTANT and target:  # a derivative may underflow, so it is scaled last
            arena[out] += _dot(arena, first, second, span) * scales[0] * factor
            return
        product = len(arena) - SPARE_ENTRIES + target * LARGEST_BLOCK
        for place in range(span):
            scaled = arena[_at(second, place)] * scales[0] * factor
            arena[_at(product, place)] = arena[_at(first, place)] * scaled
        first, factor = product, 1.0
    if pattern == CONTIGUOUS:
        for place in range(span):
            arena[_at(out, place)] += factor * arena[_at(first, place)]
    elif pattern == SCATTERED:
        for place in range(span):
            offset = loops.offsets[_at(target * LARGEST_BLOCK, place)]
            arena[_at(out, offset)] += factor * arena[_at(first, place)]
    else:
        total = 0.0
        for place in range(span):
            total += arena[_at(first, place)]
        arena[out] += factor * total


@subroutine
def _multiply(
    sizes: ReadInts, plan: Contraction, loops: Loops, arena: Floats, number: int, target: int
) -> bool:
    """Add to the product, or to the derivative of one of its factors. True when that is done."""
    node, cursor, strides = plan.nodes[number], loops.cursor, loops.strides
    large, small = plan.nodes[node["large"]], plan.nodes[node["small"]]
    count, own = _list_axes(sizes, plan, loops, number)
    inner, span = _choose_block(loops, count, own)
    roles, scales = (0, 1, 2), (1 / small["high"], 1 / large["high"])
    bases = node["value"], large["value"], small["value"]
    if target == 1:
        roles, bases = (1, 0, 2), (node["derivative"], large["derivative"], small["value"])
    elif target == 2:
        roles, scales = (2, 0, 1), (scales[1], scales[0])
        bases = node["derivative"], large["value"], small["derivative"]
    # The last axes move first. They are the small factor's, so the large one's block stays cached.
    rest, at_node, at_large, at_small = cursor[PLACE], 0, 0, 0
    for axis in range(count - 1, inner - 1, -1):
        if rest:
            rest, digit = divmod(rest, loops.sizes[axis])
            loops.digits[axis], at_node = digit, at_node + digit * strides[3 * axis]
            at_large += digit * strides[3 * axis + 1]
            at_small += digit * strides[3 * axis + 2]
    may_skip, work, place = loops.patterns[2] == CONSTANT, cursor[WORK] - 200, cursor[PLACE]
    cost = 12 + span * (1 + (loops.patterns[1] == SCATTERED) + (not may_skip)) // 3
    while True:
        if not may_skip or arena[small["value"] + at_small]:
            at = bases[0] + at_node, bases[1] + at_large, bases[2] + at_small
            _add_block(
                arena, loops, roles, (at[roles[0]], at[roles[1]], at[roles[2]]), scales, span
            )
            work -= cost
        axis, place, work = count - 1, place + 1, work - 3
        while axis >= inner:
            step = 1 if loops.digits[axis] + 1 < loops.sizes[axis] else -loops.digits[axis]
            loops.digits[axis] += step
            at_node += step * strides[3 * axis]
            at_large += step * strides[3 * axis + 1]
            at_small += step * strides[3 * axis + 2]
            if step == 1:
                break
            axis -= 1
        if axis < inner or work <= 0:
            cursor[PLACE], cursor[WORK] = place, work
            return axis < inner


@kernel
def run_products(
    sizes: ReadInts, plan: Contraction, loops: Loops, arena: Floats, passes_down: bool
) -> int:
    """Go on from the cursor until its work is spent."""
    cursor, count = loops.cursor, len(plan.steps)
    while cursor[STEP] < (3 * count if passes_down else count):
        if cursor[WORK] <= 0:
            return UNFINISHED
        down = cursor[STEP] - count
        target = 0 if down < 0 else 1 + down % 2
        number = plan.steps[cursor[STEP] if down < 0 else count - 1 - down // 2]
        node, is_done = plan.nodes[number], True
        large, small = plan.nodes[node["large"]], plan.nodes[node["small"]]
        written = node if target == 0 else large if target == 1 else small
        start = written["derivative"] if target else written["value"]
        chunk = arena[start : start + written["entries"]][cursor[PLACE] : cursor[PLACE] + _CHUNK]
        low = large["low"] / large["high"] * (small["low"] / small["high"])
        high = node["terms"] / node["entries"]
        if cursor[PHASE] == _MULTIPLY:
            if low < LEAST_RATIO:
                return TOO_EXTREME
            is_done = _multiply(sizes, plan, loops, arena, number, target)
        elif cursor[PHASE] == _MEASURE and (
            target or (low > LOOSE_RATIO * high and len(chunk) > 64)
        ):
            if not target:
                node["low"], node["high"] = low, high
        else:
            if cursor[PHASE] == _CLEAR:
                for place in range(len(chunk)):
                    chunk[place] = 0.0
            else:
                low, high = (node["low"], node["high"]) if cursor[PLACE] else (np.inf, 0.0)
                for value in chunk:
                    low, high = value if 0 < value < low else low, value if value > high else high
                node["low"], node["high"] = low, high
                cursor[WORK] -= len(chunk)
            cursor[PLACE], cursor[WORK] = cursor[PLACE] + _CHUNK, cursor[WORK] - len(chunk) // 3
            is_done = cursor[PLACE] >= written["entries"]
        if is_done:
            cursor[PHASE], cursor[PLACE] = (cursor[PHASE] + 1) % 3, 0
            cursor[STEP] += cursor[PHASE] == _CLEAR
            if cursor[PHASE] == _CLEAR and not node["high"]:
                return ZERO
            if cursor[PHASE] == _CLEAR and cursor[STEP] == count and passes_down:
                arena[node["derivative"]] = 1 / node["high"]
    return FINISHED
