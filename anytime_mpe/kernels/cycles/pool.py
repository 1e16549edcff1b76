"""The cycle inequalities in use (Barahona and Mahjoub, 1986).

An edge's *product* is that of its two spins, relaxed to [-1, 1]. A *literal* is ``2 * edge`` for
the product and ``2 * edge + 1`` for its negative. Around a cycle with an odd number of negatives
some literal is -1, so they sum to at most their number less 2.
"""

from typing import Annotated, NamedTuple

import numpy as np
from numba import types
from numpy.typing import NDArray

from anytime_mpe.jit import Floats, Ints, kernel, subroutine

Literals = Annotated[NDArray[np.uint32], types.uint32[::1]]
# What a literal becomes when its edge is contracted. One is the other's negative.
TRUE, FALSE = -2, -1
_MIX = 0x2545F4914F6CDD1D


class Cycles(NamedTuple):
    start: Ints  # cycle -> its first literal
    literal: Literals
    multiplier: Floats
    idle: Ints  # cycle -> the rounds for which its multiplier has been 0


class Pool(NamedTuple):
    """Room for cycles, with a hash table that keeps them distinct."""

    used: Ints  # one entry: the number of cycles
    cycles: Cycles
    key: Ints  # by cycle
    table: Ints  # cycles, or -1; its length is a power of 2, and it is at most half full

    def emptied(self, cycles: int) -> "Pool":
        """The same room, for no more than so many cycles."""
        table = self.table[: _table_size(cycles)]
        self.used[0], table[:] = 0, -1
        return Pool(self.used, self.cycles, self.key[:cycles], table)


def _table_size(cycles: int) -> int:
    return 2 << cycles.bit_length()


def pool_bytes(cycles: int, literals: int) -> int:
    return 32 * cycles + 4 * literals + 8 * _table_size(cycles)


def start_pool(cycles: int, literals: int) -> Pool:
    """Call `Pool.emptied` before adding to it."""
    start, idle, key = np.zeros((3, cycles + 1), np.int64)
    room = Cycles(start, np.empty(literals, np.uint32), np.empty(cycles), idle)
    return Pool(np.zeros(1, np.int64), room, key[:cycles], np.empty(_table_size(cycles), np.int64))


@subroutine
def add_cycle(pool: Pool, literals: Ints, multiplier: float, idle: int) -> bool:
    """Whether it was new and found room. Two with one key count as the same, which is safe."""
    cycles, cycle, key, mask = pool.cycles, pool.used[0], 0, len(pool.table) - 1
    for literal in literals:
        mixed = (literal + 1) * _MIX
        key += (mixed ^ mixed >> 29) * _MIX
    place = key >> 32 & mask
    while pool.table[place] >= 0:
        if pool.key[pool.table[place]] == key:
            cycles.multiplier[pool.table[place]] += multiplier
            return False
        place = (place + 1) & mask
    first = cycles.start[cycle]
    if cycle == len(pool.key) or first + len(literals) > len(cycles.literal):
        return False
    for index in range(len(literals)):
        cycles.literal[first + index] = literals[index]
    cycles.start[cycle + 1] = first + len(literals)
    cycles.multiplier[cycle], cycles.idle[cycle] = multiplier, idle
    pool.table[place], pool.key[cycle], pool.used[0] = cycle, key, cycle + 1
    return True


@subroutine
def _map_cycle(literals: Literals, image: Ints, mapped: Ints, place: Ints) -> int:
    """The length of the cycle after a contraction, or 0 if it then says nothing.

    An edge that it passes twice drops out. That may leave several cycles, one of which is odd, so
    the inequality holds. ``place`` is -1 for each edge, before and after.
    """
    size, is_void = 0, False
    for old in literals:
        literal = image[old >> 1] ^ (old & 1)
        if literal < 0:
            is_void |= literal == FALSE
        elif place[literal >> 1] < 0:
            mapped[size], place[literal >> 1] = literal, size
            size += 1
        else:
            twin = place[literal >> 1]
            is_void |= mapped[twin] != literal
            size -= 1
            mapped[twin] = mapped[size]
            place[mapped[twin] >> 1] = twin
            place[literal >> 1] = -1
    for literal in mapped[:size]:
        place[literal >> 1] = -1
    return 0 if is_void else size


@kernel
def add_mapped(
    pool: Pool, old: Cycles, chosen: Ints, image: Ints, mapped: Ints, place: Ints
) -> None:
    """Add the ``chosen`` cycles of ``old``. ``image`` has the new literal for each old product."""
    for cycle in chosen:
        size = _map_cycle(
            old.literal[old.start[cycle] : old.start[cycle + 1]], image, mapped, place
        )
        if size:
            add_cycle(pool, mapped[:size], old.multiplier[cycle], old.idle[cycle])
