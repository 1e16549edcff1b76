"""A glass as a list of edges, in which a field is an edge to one more node, the apex."""

from typing import NamedTuple

from anytime_mpe.jit import Floats, Ints, kernel, subroutine
from anytime_mpe.kernels.spins.glass import Glass, Spins


class ApexGraph(NamedTuple):
    """The apex comes after the nodes and has spin 1. Edge ``i`` joins node ``i`` to it.

    No two edges have the same ends.
    """

    one: Ints
    other: Ints  # the higher end
    weight: Floats
    glass: Glass
    link_edge: Ints


@subroutine
def _find_root(root: Ints, sign: Spins, node: int) -> tuple[int, int]:
    """The root of the node's tree, and the product of their spins. It halves the path."""
    product = 1
    while root[node] != node:
        parent = root[node]
        sign[node] *= sign[parent]
        root[node] = root[parent]
        product *= sign[node]
        node = root[node]
    return node, product


@kernel
def join_edges(graph: ApexGraph, edges: Ints, wanted: Floats, root: Ints, sign: Spins) -> None:
    """Give each of ``edges`` in turn the sign of ``wanted`` as its product, if it is still free.

    Each node, the apex too, gets the highest node that it is joined to, and their spins' product.
    """
    for node in range(len(root)):
        root[node], sign[node] = node, 1
    for edge in edges:
        one, one_sign = _find_root(root, sign, graph.one[edge])
        other, other_sign = _find_root(root, sign, graph.other[edge])
        if one != other:
            lower = min(one, other)
            root[lower] = max(one, other)
            sign[lower] = one_sign * other_sign * (-1 if wanted[edge] < 0 else 1)
    for node in range(len(root)):
        root[node], sign[node] = _find_root(root, sign, node)
