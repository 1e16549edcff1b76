"""Multiplies two dense tables, and sums or maximises over some of their variables."""

import math
from typing import Annotated

import numpy as np
from numba import types
from numpy.typing import NDArray

from anytime_mpe.jit import Floats, kernel, records, subroutine

AXIS = np.dtype([(name, np.uint64) for name in ("size", "out", "a", "b")])  # and three strides
Axes = Annotated[NDArray[np.void], records(AXIS)]
Scratch = Annotated[NDArray[np.uint64], types.uint64[::1]]

SUM, LOG_SUM, LOG_MAX = 0, 1, 2  # the modes; the last two are on natural logarithms
MOST_AXES, LONGEST_BLOCK = 64, 64
SCRATCH = MOST_AXES + 3 * LONGEST_BLOCK  # a counter for each axis, and then a block's offsets


@subroutine
def accumulate(total: float, a: float, b: float, mode: int) -> float:
    if mode == SUM:
        return total + a * b
    term = a + b
    larger = term if term > total else total
    if mode == LOG_MAX:
        return larger
    difference = abs(term - total)
    return larger + math.log1p(math.exp(-difference)) if difference < 40.0 else larger


@subroutine
def _run(out: Floats, a: Floats, b: Floats, at: tuple, by: tuple, size: int, mode: int) -> None:
    """Along one axis. The commonest strides have a separate loop, which is vectorised."""
    o, i, j = at
    if mode != LOG_SUM and by[0] == 1 and by[1] == 1 and by[2] == 0:
        factor = b[j]
        for k in range(size):
            out[o + k] = accumulate(out[o + k], a[i + k], factor, mode)
    elif by[0] == 0:
        total = out[o]
        for _ in range(size):
            total = accumulate(total, a[i], b[j], mode)
            i, j = i + by[1], j + by[2]
        out[o] = total
    else:
        for _ in range(size):
            out[o] = accumulate(out[o], a[i], b[j], mode)
            o, i, j = o + by[0], i + by[1], j + by[2]


@subroutine
def _strides(axes: Axes, number: int, turn: int) -> tuple:
    axis = axes[number]
    if turn == 0:
        return axis["out"], axis["a"], axis["b"]
    return (axis["a"], axis["out"], axis["b"]) if turn == 1 else (axis["b"], axis["out"], axis["a"])


@subroutine
def _lay_block(axes: Axes, turn: int, offsets: Scratch) -> tuple:
    """List the three offsets of each term of the first axes, which are too short to loop over.

    Return how many axes and offsets that is. Two axes are left, so that the list is used again.
    """
    offsets[0] = offsets[1] = offsets[2] = 0
    axis, length = 0, np.int64(3)
    while axis < len(axes) - 2 and length * np.int64(axes[axis]["size"]) <= len(offsets):
        by, end = _strides(axes, axis, turn), length * np.int64(axes[axis]["size"])
        for k in range(0, end - length, 3):
            for table in range(3):
                offsets[np.uint64(k + length + table)] = offsets[np.uint64(k + table)] + by[table]
        axis, length = axis + 1, end
    return axis, length


@subroutine
def _walk(
    out: Floats, a: Floats, b: Floats, axes: Axes, turn: int, scratch: Scratch, mode: int
) -> None:
    o = i = j = np.uint64(0)
    inner, outer = _strides(axes, 0, turn), _strides(axes, 1, turn)
    inner_size, outer_size, axis = axes[0]["size"], axes[1]["size"], 0
    digits, offsets = scratch[:MOST_AXES], scratch[MOST_AXES:]
    inside, block = 2, 0
    if inner_size * outer_size <= 16 and len(axes) > 3:
        inside, block = _lay_block(axes, turn, offsets)
    while axis < len(axes):
        for k in range(0, block, 3):
            place = o + offsets[np.uint64(k)]
            one, other = a[i + offsets[np.uint64(k + 1)]], b[j + offsets[np.uint64(k + 2)]]
            out[place] = accumulate(out[place], one, other, mode)
        for k in range(np.uint64(0) if block else outer_size):
            at = o + k * outer[0], i + k * outer[1], j + k * outer[2]
            _run(out, a, b, at, inner, inner_size, mode)
        axis = inside
        while axis < len(axes):
            by, size = _strides(axes, axis, turn), axes[axis]["size"]
            o, i, j = o + by[0], i + by[1], j + by[2]
            digits[axis] += np.uint64(1)
            if digits[axis] < size:
                break
            o, i, j = o - size * by[0], i - size * by[1], j - size * by[2]
            digits[axis], axis = 0, axis + 1


@subroutine
def _is_binary_transition(axes: Axes) -> bool:
    """Whether it replaces the fastest variable of ``a`` by a slowest, and both have two states."""
    if len(axes) != 3 or _strides(axes, 0, 0) != (1, 2, 0):
        return False
    old, new = axes[1], axes[2]
    return old["size"] == new["size"] == 2 and old["out"] == new["a"] == 0 and old["a"] == 1


@subroutine
def _binary_transition(out: Floats, a: Floats, b: Floats, axes: Axes, mode: int) -> None:
    half, old, new = axes[0]["size"], axes[1]["b"], axes[2]["b"]
    stay, rise, fall, last = b[0], b[new], b[old], b[old + new]
    for k in range(half):
        one, other = a[k + k], a[k + k + np.uint64(1)]
        out[k] = accumulate(one * stay if mode == SUM else one + stay, other, fall, mode)
        out[half + k] = accumulate(one * rise if mode == SUM else one + rise, other, last, mode)


@kernel
def contract(
    out: Floats, a: Floats, b: Floats, axes: Axes, turn: int, scratch: Scratch, mode: int
) -> None:
    """With a ``turn`` of 1 or 2, ``out`` has the strides of that factor, and ``a`` the result's."""
    if turn == 0 and mode != LOG_SUM and _is_binary_transition(axes):
        if mode == SUM:
            _binary_transition(out, a, b, axes, SUM)
        else:
            _binary_transition(out, a, b, axes, LOG_MAX)
        return
    empty = 0.0 if mode == SUM else -np.inf
    for place in range(len(out)):
        out[place] = empty
    if mode == SUM:
        _walk(out, a, b, axes, turn, scratch, SUM)
    elif mode == LOG_MAX:
        _walk(out, a, b, axes, turn, scratch, LOG_MAX)
    else:
        _walk(out, a, b, axes, turn, scratch, LOG_SUM)
