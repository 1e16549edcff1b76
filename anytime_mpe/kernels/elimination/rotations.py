"""Simulated annealing on a contraction tree (Kalachev, Panteleev and Yung, 2021).

The leaves are the network's tables, and each inner node joins two subtrees. A node's *boundary* is
the set of variables that occur both under it and elsewhere. Eliminating each variable where it
leaves the boundary gives an order whose cliques are no larger than the joins.

Sets are rows of 64-bit words. The variables of one word have about as many states.
"""

from typing import NamedTuple

import numpy as np

from anytime_mpe.jit import Floats, Ints, ReadInts, kernel, subroutine
from anytime_mpe.kernels.network import Network
from anytime_mpe.kernels.random import random_bits


class ContractionTree(NamedTuple):
    """Nodes are the tables and then the joins. The last is the root."""

    children: Ints  # two for each node
    boundaries: Ints  # a row for each node
    entries: Floats  # by node: of its join
    place_of: Ints  # by variable: its bit in a row
    word_bits: Floats  # log2 of the states of each variable in a word
    stack: Ints
    rng: Ints


@subroutine
def _count_bits(word: int) -> int:
    """LLVM makes one instruction of this."""
    bits = np.uint64(word)
    bits -= (bits >> np.uint64(1)) & np.uint64(0x5555555555555555)
    pairs = np.uint64(0x3333333333333333)
    bits = (bits & pairs) + ((bits >> np.uint64(2)) & pairs)
    bits = (bits + (bits >> np.uint64(4))) & np.uint64(0x0F0F0F0F0F0F0F0F)
    return np.int64((bits * np.uint64(0x0101010101010101)) >> np.uint64(56))  # type: ignore[return-value]


@subroutine
def _at(tree: ContractionTree, node: int, word: int) -> np.uint64:
    return np.uint64(node * len(tree.word_bits) + word)


@subroutine
def _join(tree: ContractionTree, pending: Ints, rank: int, node: int, joins: int) -> int:
    """Add a subtree to a bucket. Returns the next free node."""
    if pending[rank] < 0:
        pending[rank] = node
        return joins
    tree.children[2 * joins], tree.children[2 * joins + 1] = pending[rank], node
    pending[rank] = joins
    return joins + 1


@kernel
def link_tree(
    net: Network, rank_of: ReadInts, parents: ReadInts, pending: Ints, tree: ContractionTree
) -> None:
    """The tree of an order. By rank, ``parents`` has the bucket that gets its message.

    ``pending`` starts as -1, with a last entry for the messages without a variable.
    """
    tables = joins = len(net.table_start) - 1
    for table in range(tables):
        lowest = len(parents)
        for slot in range(net.slot_start[table], net.slot_start[table + 1]):
            lowest = min(lowest, rank_of[net.slot_variable[slot]])
            place = tree.place_of[net.slot_variable[slot]]
            tree.boundaries[_at(tree, table, place >> 6)] |= 1 << (place & 63)
        joins = _join(tree, pending, lowest, table, joins)
    for rank in range(len(parents)):
        if pending[rank] >= 0:
            joins = _join(tree, pending, parents[rank], pending[rank], joins)


@kernel
def find_boundaries(tree: ContractionTree) -> None:
    """For a tree just linked, in which children come before their parents."""
    nodes, sets = len(tree.entries), tree.boundaries
    for node in range(nodes // 2 + 1, nodes - 1):
        left, right = tree.children[2 * node], tree.children[2 * node + 1]
        for word in range(len(tree.word_bits)):
            sets[_at(tree, node, word)] = sets[_at(tree, left, word)] | sets[_at(tree, right, word)]
    for node in range(nodes - 1, nodes // 2, -1):
        bits = 0.0
        for word in range(len(tree.word_bits)):
            left = _at(tree, tree.children[2 * node], word)
            right = _at(tree, tree.children[2 * node + 1], word)
            kept = sets[_at(tree, node, word)] | (sets[left] & sets[right])
            sets[left] &= kept
            sets[right] &= kept
            bits += tree.word_bits[word] * _count_bits(sets[left] | sets[right])
        tree.entries[node] = np.exp2(bits)


@subroutine
def _union(tree: ContractionTree, first: int, second: int, word: int) -> int:
    return tree.boundaries[_at(tree, first, word)] | tree.boundaries[_at(tree, second, word)]


@subroutine
def _try_rotation(tree: ContractionTree, node: int, draw: int, temperature: float) -> None:
    """Swap a child of ``node`` with a child of its other child, by Metropolis's rule."""
    children, side = tree.children, draw & 1
    if children[2 * node + side] <= len(tree.entries) // 2:
        side ^= 1
    inner = children[2 * node + side]
    if inner <= len(tree.entries) // 2:
        return
    up, down = 2 * inner + ((draw >> 1) & 1), 2 * node + (side ^ 1)
    staying, rising, sinking = children[up ^ 1], children[up], children[down]
    inner_bits = outer_bits = 0.0
    for word in range(len(tree.word_bits)):
        inner_bits += tree.word_bits[word] * _count_bits(_union(tree, staying, sinking, word))
        outer_bits += tree.word_bits[word] * _count_bits(_union(tree, rising, node, word))
    inner_entries, outer_entries = np.exp2(inner_bits), np.exp2(outer_bits)
    growth = (inner_entries + outer_entries) / (tree.entries[inner] + tree.entries[node])
    if growth > 1 and np.log(growth) > -temperature * np.log(((draw >> 2) + 1) * 2.0**-51):
        return
    for word in range(len(tree.word_bits)):
        shared = _union(tree, staying, sinking, word) & _union(tree, rising, node, word)
        tree.boundaries[_at(tree, inner, word)] = shared
    tree.entries[inner], tree.entries[node] = inner_entries, outer_entries
    children[up], children[down] = children[down], children[up]


@kernel
def rotate(tree: ContractionTree, temperature: float, least: float, tries: int) -> None:
    """Sweep over the joins of at least so many entries, until ``tries`` are used up."""
    nodes = len(tree.entries)
    while tries > 0:
        tries -= 1 + nodes // 64
        for node in range(nodes // 2 + 1, nodes):
            if tree.entries[node] >= least:
                _try_rotation(tree, node, random_bits(tree.rng), temperature)
                tries -= 1


@kernel
def last_steps(tree: ContractionTree, step_of: Ints) -> None:
    """By bit, write the step of a walk from the leaves up at which its variable is last seen."""
    nodes = len(tree.entries)
    tree.stack[0], depth, step = nodes - 1, 1, nodes
    while depth:
        depth, step = depth - 1, step - 1
        node = tree.stack[depth]
        if node <= nodes // 2:
            continue
        left, right = tree.children[2 * node], tree.children[2 * node + 1]
        tree.stack[depth], tree.stack[depth + 1] = left, right
        depth += 2
        for word in range(len(tree.word_bits)):
            leaving = (
                tree.boundaries[_at(tree, left, word)] & ~tree.boundaries[_at(tree, node, word)]
            )
            while leaving:
                step_of[64 * word + _count_bits(~leaving & (leaving - 1))] = step
                leaving &= leaving - 1
