"""Arithmetic on rows of `WIDTH` lanes, in plain numbers or in their logarithms to base 2.

The C library's logarithm and power take one number at a time, so these are polynomials.
"""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

from anytime_mpe.jit import Floats, Ints, arithmetic, intrinsic, subroutine

HALVINGS = 5
WIDTH = 2**HALVINGS
_POWER_TERMS = np.array([math.log(2) ** n / math.factorial(n) for n in range(11, -1, -1)])
_LOG_TERMS = np.array([2 / math.log(2) / n for n in range(17, 0, -2)])
_ROUNDER = 2.0**52 + 1023  # added to a number, it leaves a double's exponent in the lowest bits
_ONE, _ROOT_HALF, _INTEGERS = np.array([1.0, 0.5**0.5, 2.0**52]).view(np.uint64)
_SHIFT, _FRACTION = np.uint64(52), np.uint64(2**52 - 1)


def _interpreted(
    local: Floats, starts: tuple[int, int, int], offsets: Ints, has_lanes: tuple[bool, bool]
) -> None:
    """Set the first of ``starts`` to a sum of products of the others, each moved by ``offsets``.

    Those have one half for each factor. The first factor is a row, and ``has_lanes`` says whether
    the result and the second factor are.
    """
    first, second = (offsets.reshape(2, -1) + np.array(starts[1:])[:, None])[..., None]
    lanes = np.arange(WIDTH)
    row = (local[first + lanes] * local[second + lanes * has_lanes[1]]).sum(axis=0)
    local[starts[0] + lanes * has_lanes[0]] = row if has_lanes[0] else row.sum()


@extending.intrinsic
def _compiled(_: Any, local: Any, starts: Any, offsets: Any, has_lanes: Any) -> Any:
    """Numba would keep the sum in memory, since it can't tell that the rows don't overlap."""

    def generate(context: Any, builder: Any, signature: Any, given: Any) -> None:
        row, index = ir.VectorType(ir.DoubleType(), WIDTH), ir.IntType(32)
        values, table = (
            context.make_array(signature.args[at])(context, builder, given[at]) for at in (0, 2)
        )
        target, first, second = (
            builder.gep(values.data, [start]) for start in cgutils.unpack_tuple(builder, given[1])
        )
        total = cgutils.alloca_once_value(builder, row(None))
        fan = builder.lshr(table.nitems, table.nitems.type(1))

        def as_row(pointer: Any) -> Any:
            return builder.bitcast(pointer, row.as_pointer())

        def moved(pointer: Any, place: Any) -> Any:
            return builder.gep(pointer, [builder.load(builder.gep(table.data, [place]))])

        def add_terms(is_row: bool) -> None:
            with cgutils.for_range(builder, fan) as loop:
                left = builder.load(as_row(moved(first, loop.index)), align=8)
                place = moved(second, builder.add(loop.index, fan))
                if is_row:
                    right = builder.load(as_row(place), align=8)
                else:
                    right = builder.insert_element(row(None), builder.load(place), index(0))
                    right = builder.shuffle_vector(right, right, ir.VectorType(index, WIDTH)(None))
                term = builder.fmul(left, right, flags=["contract"])
                builder.store(builder.fadd(builder.load(total), term, flags=["contract"]), total)

        with builder.if_else(builder.extract_value(given[3], 1)) as branches:
            for branch, is_row in zip(branches, (True, False), strict=True):
                with branch:
                    add_terms(is_row)
        with builder.if_else(builder.extract_value(given[3], 0)) as (with_lanes, without):
            with with_lanes:
                builder.store(builder.load(total), as_row(target), 8)
            with without:
                builder.store(_sum_of_lanes(builder, builder.load(total)), target)

    return types.none(local, starts, offsets, has_lanes), generate


def _sum_of_lanes(builder: Any, row: Any) -> Any:
    index = ir.IntType(32)
    while half := row.type.count // 2:
        masks = (ir.VectorType(index, half)(list(range(at, at + half))) for at in (0, half))
        row = builder.fadd(*(builder.shuffle_vector(row, row, mask) for mask in masks))
    return builder.extract_element(row, index(0))


sum_products = intrinsic(_compiled, _interpreted)


@subroutine
def at(start: int, place: int) -> np.uint64:
    """An index that is known not to count from the end, so that loops are vectorised."""
    return np.uint64(start + place)


@arithmetic
def power(exponent: float) -> float:
    """2 to this power, which is taken as at most 1000. Below -1000 it is 0."""
    clipped = -1000.0 if not exponent > -1000.0 else 1000.0 if exponent > 1000.0 else exponent
    rounded = clipped + _ROUNDER
    fraction, total = clipped - (rounded - _ROUNDER), 0.0
    for place in range(len(_POWER_TERMS)):
        total = total * fraction + _POWER_TERMS[place]
    whole = np.uint64(np.float64(rounded).view(np.uint64) << _SHIFT).view(np.float64)
    return total * whole if exponent > -1000.0 else 0.0


@arithmetic
def logarithm(value: float) -> float:
    bits = np.float64(value).view(np.uint64) + (_ONE - _ROOT_HALF)
    whole = np.uint64(bits >> _SHIFT | _INTEGERS).view(np.float64) - _ROUNDER
    near_one = np.uint64((bits & _FRACTION) + _ROOT_HALF).view(np.float64)
    ratio, total = (near_one - 1) / (near_one + 1), 0.0
    for place in range(len(_LOG_TERMS)):
        total = total * (ratio * ratio) + _LOG_TERMS[place]
    return whole + total * ratio if value > 0 else -np.inf


@arithmetic
def log_sum(first: float, second: float) -> float:
    larger = first if first > second else second
    return larger + logarithm(1 + power(-abs(first - second)))


@subroutine
def sum_log_products(
    local: Floats, starts: tuple[int, int, int], offsets: Ints, has_lanes: tuple[bool, bool]
) -> None:
    """As `sum_products`, in logarithms. The first two rows of ``local`` are scratch."""
    fan, total, lanes = len(offsets) // 2, starts[0] * has_lanes[0], min(WIDTH, len(local))
    for term in range(fan + (0 if has_lanes[0] else HALVINGS)):
        other = WIDTH if term else total
        if term >= fan:  # the halves of the row are added, until one lane is left
            other = lanes = lanes // 2
        elif has_lanes[1]:
            first, second = starts[1] + offsets[term], starts[2] + offsets[fan + term]
            for lane in range(lanes):
                local[at(other, lane)] = local[at(first, lane)] + local[at(second, lane)]
        else:
            first, score = starts[1] + offsets[term], local[starts[2] + offsets[fan + term]]
            for lane in range(lanes):
                local[at(other, lane)] = local[at(first, lane)] + score
        for lane in range(lanes if term else 0):
            local[at(total, lane)] = log_sum(local[at(total, lane)], local[at(other, lane)])
    local[starts[0]] = local[total]
