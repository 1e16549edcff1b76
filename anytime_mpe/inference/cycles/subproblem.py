"""What is left of a glass once the products of some edges are fixed."""

from typing import NamedTuple

import numpy as np

from anytime_mpe.inference.memory import MemoryBudget
from anytime_mpe.inference.objectives import tolerance
from anytime_mpe.inference.task import Sliced
from anytime_mpe.inference.work import count
from anytime_mpe.jit import Floats, Ints
from anytime_mpe.kernels.cycles.graph import ApexGraph, join_edges
from anytime_mpe.kernels.cycles.pool import TRUE
from anytime_mpe.kernels.network import starts_of
from anytime_mpe.kernels.spins.glass import Glass, Spins

_BYTES_PER_EDGE = 72
_EDGE_WORK, _CALL_WORK = 30, 50_000  # for each half of a contraction


class Subproblem(NamedTuple):
    """A node of the whole glass has its ``sign`` times the spin of its ``block`` in ``graph``."""

    graph: ApexGraph
    constant: float
    block: Ints
    sign: Spins

    @property
    def nodes(self) -> int:
        return len(self.graph.glass.field)

    @property
    def typical_weight(self) -> float:
        return float(np.abs(self.graph.weight).sum() / np.count_nonzero(self.graph.weight))

    def spacing(self) -> float:
        """The least difference between scores, if all weights are multiples of one. Otherwise 0."""
        graph, rounding = self.graph, tolerance(0.0)
        strength = np.abs(graph.weight)
        if (unit := float(strength[strength > rounding].min(initial=np.inf))) == np.inf:
            return 0.0
        multiple, size = np.rint(strength / unit), self.nodes + 1
        if np.abs(strength - unit * multiple).sum() > rounding / 10:
            return 0.0
        # Where each node's multiples have an even sum, so do those of every cut.
        load = np.bincount(graph.one, multiple, size) + np.bincount(graph.other, multiple, size)
        return 2 * unit if (load % 2).any() else 4 * unit

    def products(self, spins: Spins) -> Spins:
        spins = _with_apex(spins)
        return spins[self.graph.one] * spins[self.graph.other]

    def score(self, spins: Spins) -> float:
        return self.constant + float((self.graph.weight * self.products(spins)).sum())

    def lift(self, spins: Spins) -> Spins:
        return self.sign * _with_apex(spins)[self.block]

    def project(self, whole: Spins) -> Spins:
        """Each block follows one of its nodes."""
        spins = np.empty(self.nodes + 1, np.int8)
        spins[self.block] = self.sign * whole
        return spins[:-1]

    def joined(self, edges: Ints, wanted: Floats) -> tuple[Ints, Spins]:
        """See `join_edges`."""
        root, sign = np.empty(self.nodes + 1, np.int64), np.empty(self.nodes + 1, np.int8)
        join_edges(self.graph, edges, wanted, root, sign)
        return root, sign

    def contracted(
        self, edges: Ints, wanted: Floats, memory: MemoryBudget
    ) -> Sliced[tuple["Subproblem", Ints]]:
        """With the signs of ``wanted`` as the products of ``edges``; and each edge's new literal.

        Where they contradict each other, the earlier edges hold.
        """
        root, sign = self.joined(edges, wanted)
        block = starts_of(root == np.arange(len(root)))[root]
        one, other = block[self.graph.one], block[self.graph.other]
        signs = sign[self.graph.one] * sign[self.graph.other]
        weight, is_kept = self.graph.weight * signs, one != other
        graph, merged = yield from _merged(
            int(block[-1]), one[is_kept], other[is_kept], weight[is_kept], memory
        )
        image = np.full(len(weight), TRUE)
        image[is_kept] = 2 * merged
        constant = self.constant + float(weight[~is_kept].sum())
        blocks = memory.hold(block[self.block], 9 * len(self.block))
        return Subproblem(graph, constant, blocks, self.sign * sign[self.block]), image + (
            signs < 0
        )


def whole_problem(glass: Glass, constant: float, memory: MemoryBudget) -> Sliced[Subproblem]:
    nodes = np.arange(len(glass.field))
    owner = nodes.repeat(np.diff(glass.link_start))
    is_first = owner < glass.neighbour
    one = np.concatenate((nodes, owner[is_first]))
    other = np.concatenate((np.full_like(nodes, len(nodes)), glass.neighbour[is_first]))
    weight = np.concatenate((glass.field, glass.coupling[is_first]))
    graph, _ = yield from _merged(len(nodes), one, other, weight, memory)
    return Subproblem(graph, constant, nodes, np.ones(len(nodes), np.int8))


def _with_apex(spins: Spins) -> Spins:
    return np.append(spins, np.int8(1))


def _merged(
    nodes: int, one: Ints, other: Ints, weight: Floats, memory: MemoryBudget
) -> Sliced[tuple[ApexGraph, Ints]]:
    """The graph of these edges, which include one from each node to the apex; and their numbers."""
    with memory.reserve(2 * _BYTES_PER_EDGE * len(weight)):
        lower, higher = np.minimum(one, other), np.maximum(one, other)
        keys, merged = np.unique((nodes - higher) * nodes + lower, return_inverse=True)
        count(work := _EDGE_WORK * len(weight) + _CALL_WORK)
        yield
        one, other = keys % max(nodes, 1), nodes - keys // max(nodes, 1)
        weight = np.bincount(merged, weight, len(keys)).astype(np.float64)
        owners = np.concatenate((one[nodes:], other[nodes:]))
        links = owners.argsort(kind="stable")
        count(work)
        yield
        link_edge = np.tile(np.arange(nodes, len(keys)), 2)[links]
        neighbour = np.concatenate((other[nodes:], one[nodes:]))[links]
        link_start = starts_of(np.bincount(owners, minlength=nodes))
    glass = Glass(weight[:nodes], link_start, neighbour, weight[link_edge])
    memory.hold(link_edge, _BYTES_PER_EDGE * len(keys))
    return ApexGraph(one, other, weight, glass, link_edge), merged
