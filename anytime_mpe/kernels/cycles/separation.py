"""Finds the cycle inequalities that the relaxed products violate.

A literal's *length* is 1 less its value. An odd cycle is violated if it is shorter than 2.
"""

from typing import NamedTuple

import numpy as np

from anytime_mpe.jit import Flags, Floats, Ints, kernel, subroutine
from anytime_mpe.kernels.clauses.heap import Heap, pop, push
from anytime_mpe.kernels.cycles.graph import ApexGraph
from anytime_mpe.kernels.cycles.pool import Pool, add_cycle

LONGEST = 1.98  # a cycle that is violated by less is not worth having
EDGE_COST = 0.01  # added to each length in the search, which so prefers cycles of few edges
NEAR = 0.05  # a search from this close to the root of one that failed would fail too
LINKS_PER_CYCLE = 7  # of its root, for each further cycle that a search adds
MOST_MET = 4  # cycles, new or not, for each new one that is wanted
MOST_NODES = 2**15
NODE_WORK, LINK_WORK = 60, 8


class PathTree(NamedTuple):
    """Shortest paths from one root, each along the literals that are not negative."""

    heap: Heap
    length: Floats
    depth: Ints  # -1 outside the tree
    parent: Ints
    literal: Ints  # of the edge to the parent
    parity: Ints  # of the negatives on the path
    reached: Ints
    cycle: Ints


def start_tree(nodes: int) -> PathTree:
    items, place, parent, literal, parity, reached, cycle = np.zeros((7, nodes + 3), np.int64)
    heap, depth = Heap(np.zeros(nodes), items, place), np.full(nodes, -1)
    return PathTree(heap, np.zeros(nodes), depth, parent, literal, parity, reached, cycle)


@kernel
def add_triangles(graph: ApexGraph, product: Floats, pool: Pool, cycle: Ints) -> None:
    """Those through the apex. Together they imply every longer cycle through it."""
    for edge in range(len(graph.glass.field), len(product)):
        cycle[0], cycle[1], cycle[2] = edge, graph.one[edge], graph.other[edge]
        length, least, weakest, parity = 3.0, np.inf, 0, 0
        for index in range(3):
            value = product[cycle[index]]
            cycle[index] = 2 * cycle[index] + (value < 0)
            parity ^= value < 0
            length -= abs(value)
            if abs(value) < least:
                least, weakest = abs(value), index
        if not parity:
            cycle[weakest] ^= 1
            length += 2 * least
        if length < LONGEST:
            add_cycle(pool, cycle[:3], 0.0, 0)


@subroutine
def _close_cycle(tree: PathTree, one: int, other: int, literal: int) -> int:
    """Write the cycle that ``literal`` makes with the paths to its ends. Returns its size."""
    tree.cycle[0], size = literal, 1
    while one != other:
        if tree.depth[one] < tree.depth[other]:
            one, other = other, one
        tree.cycle[size], one = tree.literal[one], tree.parent[one]
        size += 1
    return size


@subroutine
def _extend(tree: PathTree, node: int, other: int, edge: int, value: float) -> bool:
    """Reach ``other`` from ``node``, if that is shorter. Returns whether it is new to the tree."""
    length, is_new = tree.length[node] + 1 - abs(value), tree.depth[other] < 0
    key = -length - EDGE_COST * (tree.depth[node] + 1)
    if 2 * length >= LONGEST or not (is_new or key > tree.heap.key[other]):
        return False
    tree.heap.key[other], tree.length[other] = key, length
    tree.depth[other], tree.parent[other] = tree.depth[node] + 1, node
    tree.literal[other] = 2 * edge + (value < 0)
    tree.parity[other] = tree.parity[node] ^ (value < 0)
    push(tree.heap, other)
    return is_new


@subroutine
def _search(
    graph: ApexGraph, product: Floats, pool: Pool, tree: PathTree, root: int
) -> tuple[int, int, int]:
    """Dijkstra's search, until its paths have closed enough new cycles, at most one at a node.

    Returns the numbers of nodes that it reached, links that it followed and cycles that it added.
    """
    start, heap = graph.glass.link_start, tree.heap
    wanted = 1 + (start[root + 1] - start[root]) // LINKS_PER_CYCLE
    tree.length[root] = heap.key[root] = 0.0
    tree.depth[root] = tree.parity[root] = 0
    tree.reached[0], count, links, met, added = root, 1, 0, 0, 0
    push(heap, root)
    while heap.items[0] and count < MOST_NODES and met < MOST_MET * wanted and added < wanted:
        node, has_added = pop(heap), False
        links += start[node + 1] - start[node]
        for link in range(start[node], start[node + 1]):
            other, edge = graph.glass.neighbour[link], graph.link_edge[link]
            if tree.depth[other] < 0 or heap.place[other]:
                if _extend(tree, node, other, edge, product[edge]):
                    tree.reached[count] = other
                    count += 1
            elif other != tree.parent[node] and not has_added:
                is_negative = 1 ^ tree.parity[node] ^ tree.parity[other]
                length = 1 + product[edge] if is_negative else 1 - product[edge]
                if tree.length[node] + length + tree.length[other] < LONGEST:
                    size = _close_cycle(tree, node, other, 2 * edge + is_negative)
                    has_added = add_cycle(pool, tree.cycle[:size], 0.0, 0)
                    met += 1
        added += has_added
    return count, links, added


@kernel
def add_cycles(
    graph: ApexGraph,
    product: Floats,
    pool: Pool,
    tree: PathTree,
    roots: Ints,
    is_due: Flags,
    budget: int,
) -> tuple[int, int]:
    """Search from those of ``roots`` that are still due. Returns how many it passed, and work."""
    passed = work = 0
    while passed < len(roots) and work < budget:
        root = roots[passed]
        passed += 1
        if not is_due[root]:
            continue
        count, links, added = _search(graph, product, pool, tree, root)
        for node in tree.reached[:count]:
            if tree.length[node] < NEAR and not added:
                is_due[node] = False
            tree.depth[node], tree.heap.place[node] = -1, 0
        tree.heap.items[0] = 0
        work += NODE_WORK * count + LINK_WORK * links
    return passed, work
