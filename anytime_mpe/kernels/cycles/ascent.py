"""The proximal method of multipliers on the cycle relaxation, one inequality at a time.

An edge's *reduced weight* is what the multipliers leave of its weight. Its *target* is its last
product plus its step times its reduced weight; clipped to [-1, 1], that is its next product.
"""

from anytime_mpe.jit import Floats, arithmetic, kernel, subroutine
from anytime_mpe.kernels.cycles.pool import Cycles


@subroutine
def _sign(literal: int) -> float:
    return -1.0 if literal & 1 else 1.0


@subroutine
def _clipped(target: float) -> float:
    return min(max(target, -1.0), 1.0)


@arithmetic
def _update(cycles: Cycles, cycle: int, size: int, target: Floats, step: Floats) -> None:
    """Move the multiplier toward where the inequality is tight, and never past it."""
    literals, excess = cycles.literal[cycles.start[cycle] :], 2.0 - size
    for index in range(size):
        excess += _sign(literals[index]) * _clipped(target[literals[index] >> 1])
    # No target moves by more than the excess, so those beyond that reach stay clipped.
    reach, slope, largest = 1 + abs(excess), 0.0, 0.0
    for index in range(size):
        edge = literals[index] >> 1
        slope += step[edge] if abs(target[edge]) < reach else 0.0
        largest = max(largest, step[edge])
    change = max(excess / max(slope, largest), -cycles.multiplier[cycle])
    cycles.multiplier[cycle] += change
    for index in range(size):
        edge = literals[index] >> 1
        target[edge] -= change * step[edge] * _sign(literals[index])


@kernel
def update_multipliers(cycles: Cycles, first: int, end: int, target: Floats, step: Floats) -> None:
    for cycle in range(first, min(end, len(cycles.multiplier))):
        size = cycles.start[cycle + 1] - cycles.start[cycle]
        # Most cycles are this short, and a constant size unrolls the loops.
        if size == 3:
            _update(cycles, cycle, 3, target, step)
        elif size == 4:
            _update(cycles, cycle, 4, target, step)
        else:
            _update(cycles, cycle, size, target, step)


@kernel
def update_products(product: Floats, target: Floats) -> None:
    for edge in range(len(product)):
        moved = _clipped(target[edge])
        target[edge] += moved - product[edge]
        product[edge] = moved


@kernel
def subtract_multipliers(cycles: Cycles, weight: Floats) -> None:
    for cycle in range(len(cycles.multiplier)):
        for literal in cycles.literal[cycles.start[cycle] : cycles.start[cycle + 1]]:
            weight[literal >> 1] -= cycles.multiplier[cycle] * _sign(literal)
