"""A Bayesian network in which each variable keeps one random number through all repairs.

The number lies in [0, 1). The variable takes the first state at which its row of the table, summed
from the left, exceeds the number. So it changes only if its parents do.
"""

from typing import Annotated, NamedTuple

import numpy as np
from numba import types
from numpy.typing import NDArray

from anytime_mpe.jit import (
    Flags,
    Ints,
    ReadFloats,
    ReadInts,
    kernel,
    subroutine,
    trailing_zeros,
)

FloatRows = Annotated[NDArray[np.float64], types.float64[:, ::1]]
IntRows = Annotated[NDArray[np.int32], types.int32[:, ::1]]
FlagRows = Annotated[NDArray[np.bool_], types.boolean[:, ::1]]
# What travels to the workers is read-only, as Ray delivers it.
ReadFloatRows = Annotated[NDArray[np.float64], types.Array(types.float64, 2, "C", readonly=True)]
ReadIntRows = Annotated[NDArray[np.int32], types.Array(types.int32, 2, "C", readonly=True)]
ReadFlagRows = Annotated[NDArray[np.bool_], types.Array(types.boolean, 2, "C", readonly=True)]


class Device(NamedTuple):
    """The variables are numbered so that parents come before their children."""

    sizes: ReadInts
    state_start: ReadInts
    parent_start: ReadInts
    parents: ReadInts
    child_start: ReadInts
    children: ReadInts
    table_start: ReadInts
    cumulative: ReadFloats  # each row ends with exactly 1
    bins: ReadFloatRows  # by variable: the ends of some intervals of its number, padded with 1


@subroutine
def row_of(device: Device, variable: int, states: IntRows, at: int) -> int:
    """Where the row that ``states[at]`` selects begins in ``cumulative``."""
    row = 0
    for arc in range(device.parent_start[variable], device.parent_start[variable + 1]):
        parent = device.parents[arc]
        row = row * device.sizes[parent] + states[at, parent]
    return device.table_start[variable] + row * device.sizes[variable]


@subroutine
def state_at(device: Device, row: int, number: float) -> int:
    state = 0
    while number >= device.cumulative[row + state]:
        state += 1
    return state


@subroutine
def mark_stale(stale: Ints, variable: int) -> None:
    """``stale`` has a bit for each variable that must be computed again."""
    stale[variable >> 6] |= 1 << (variable & 63)


@subroutine
def mark_children(device: Device, variable: int, matters: Flags, stale: Ints) -> None:
    for arc in range(device.child_start[variable], device.child_start[variable + 1]):
        if matters[device.children[arc]]:
            mark_stale(stale, device.children[arc])


@subroutine
def take_stale(stale: Ints, last: int) -> int:
    """The first stale variable, or -1. None comes before ``last``."""
    for word in range(last >> 6, len(stale)):
        if stale[word]:
            bit = trailing_zeros(stale[word])
            stale[word] ^= 1 << bit
            return 64 * word + bit
    return -1


@kernel
def spread(starts: ReadInts, neighbours: ReadInts, marked: Flags, step: int) -> None:
    """Mark all descendants, with a ``step`` of 1 and the children; or ancestors, with -1."""
    for place in range(len(marked)):
        variable = place if step > 0 else len(marked) - 1 - place
        if marked[variable]:
            for arc in range(starts[variable], starts[variable + 1]):
                marked[neighbours[arc]] = True
