"""Lays out the regions of a step for the kernel."""

import math
from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from anytime_mpe.filtering.products import ONE, ProductOrder
from anytime_mpe.filtering.slices import TwoSlices
from anytime_mpe.jit import Floats, Ints
from anytime_mpe.kernels.filtering.contraction import AXIS
from anytime_mpe.kernels.filtering.step import CONTRACTION, REGION, Program
from anytime_mpe.kernels.network import starts_of

_FINDINGS, _EARLIER, _FORECAST = range(3)  # the arena's first blocks


class Placed(NamedTuple):
    """A table in the arena. Its last node is the fastest."""

    at: int
    nodes: tuple[int, ...]
    has_slope: bool = False


class Region(NamedTuple):
    """Some of a step's tables. Other parents are taken as independent, with their own posteriors.

    ``cluster`` has the variables whose joint belief it carries, and ``owned`` those whose tables
    and findings it uses. With a ``cluster``, the first of ``leaves`` is the earlier belief.
    """

    cluster: tuple[int, ...]
    owned: frozenset[int]
    leaves: list[Placed]
    order: ProductOrder
    forecast: int | None = None


class StepArena:
    """Where a model's tables lie, and how a region of them is multiplied."""

    def __init__(self, slices: TwoSlices) -> None:
        self.slices = slices
        self.sizes: list[int] = slices.model.sizes.tolist()
        self.first = starts_of(slices.model.sizes + 1) + 1
        self.width = int(self.first[-1]) - 1
        self.one = 3 * self.width + 1
        self.end = self.one + 1
        self.table_at: tuple[dict[int, int], ...] = ({}, {})
        for step, places in enumerate(self.table_at):
            for variable, (_, table) in slices.tables(step).items():
                places[variable], self.end = self.end + 1, self.end + 1 + table.size
        self.node_sizes = {node: self.sizes[node // 2] for node in range(2 * len(self.sizes))}

    def positions(self, variables: Ints) -> Ints:
        """Where the states of ``variables`` lie in a block, one variable after another."""
        sizes = self.slices.model.sizes[variables]
        return (self.first[variables] - starts_of(sizes)[:-1]).repeat(sizes) + np.arange(
            sizes.sum()
        )

    def allocate(self, length: int) -> Floats:
        """Rows for the values, their logarithms and their slopes, with the tables filled in."""
        rows = np.zeros((3, length))
        rows[0, self.one - 1 : self.one + 1] = 1.0
        for step, places in enumerate(self.table_at):
            self.write_tables(rows, step, dict.fromkeys(places))
        return rows

    def write_tables(self, rows: Floats, step: int, states: dict[int, int | None]) -> None:
        """Make each variable certain to have its state, or for None give it its own table."""
        for variable, state in states.items():
            table, at = self.slices.tables(step)[variable].table, self.table_at[step > 0][variable]
            if state is not None:
                table = np.broadcast_to(1.0 * (np.arange(table.shape[-1]) == state), table.shape)
            rows[0, at - 1] = table.min(initial=1.0, where=table > 0)
            rows[0, at : at + table.size] = table.ravel()
            with np.errstate(divide="ignore"):
                rows[1, at : at + table.size] = np.log(table.ravel())

    def region(
        self,
        step: int,
        cluster: tuple[int, ...],
        variables: Collection[int],
        most_terms: float = math.inf,
        splits: bool = False,
    ) -> Region:
        """It owns ``variables``. If it ``splits``, each table has its own copy of other parents."""
        tables, leaves = self.slices.tables(step), []
        owned = frozenset({*cluster, *variables})
        if step and cluster:
            leaves.append(Placed(0, tuple(2 * at + (at in tables) for at in cluster)))
        inside = {*(2 * at for at in owned), *(leaves[0].nodes if leaves else ())}
        inputs: dict[int, int] = {}
        for variable in sorted(owned):
            leaves.append(self._in_block(_FINDINGS, 2 * variable))
            if variable in tables:
                nodes = list(tables[variable].nodes)
                for place, node in enumerate(nodes):
                    if node not in inside:
                        nodes[place] = self._copy_of(node) if splits else node
                        inputs[nodes[place]] = node
                leaves.append(Placed(self.table_at[step][variable], tuple(nodes)))
            elif variable not in cluster:
                leaves.append(self._in_block(_EARLIER, 2 * variable))
        for alias, node in inputs.items():
            at = self._in_block(_EARLIER if node % 2 else _FORECAST, node).at
            leaves.append(Placed(at, (alias,)))
        return self._ordered(cluster, owned, leaves, cluster, most_terms)

    def forecast(self, step: int, variable: int) -> Region:
        """A variable's probabilities from its own finding and its parents' forecasts."""
        _, owned, leaves, *_ = self.region(step, (), [variable], 0)
        return self._ordered((), owned, leaves, [variable], math.inf)._replace(forecast=variable)

    def _ordered(
        self,
        cluster: tuple[int, ...],
        owned: frozenset[int],
        leaves: list[Placed],
        kept: Sequence[int],
        most_terms: float,
    ) -> Region:
        scopes = [frozenset(leaf.nodes) for leaf in leaves]
        order = ProductOrder(scopes, frozenset(2 * at for at in kept), self.node_sizes, most_terms)
        return Region(cluster, owned, leaves, order)

    def _in_block(self, block: int, node: int) -> Placed:
        return Placed(block * self.width + int(self.first[node // 2]), (node,))

    def _copy_of(self, node: int) -> int:
        self.node_sizes[len(self.node_sizes)] = self.node_sizes[node]
        return len(self.node_sizes) - 1


class ProgramWriter:
    """Adds regions in the order in which they run. ``length`` is the arena that they need."""

    def __init__(self, arena: StepArena) -> None:
        self.length = arena.end
        self._arena = arena
        self._regions: list[tuple[int, ...]] = []
        self._contractions: list[tuple[int, ...]] = []
        self._axes: list[tuple[int, ...]] = []
        self._leaves: list[int] = []
        self._reads: list[int] = []

    def add(self, region: Region, belief: int, reads: Sequence[int], is_counted: bool) -> None:
        """``belief`` is where in a state its cluster's belief is."""
        arena, begun = self._arena, (len(self._contractions), len(self._leaves), len(self._reads))
        self._end, self._free = arena.end, defaultdict[int, list[int]](list)
        sloped = set(arena.first[list(reads)].tolist())
        tables = [leaf._replace(has_slope=leaf.at in sloped) for leaf in region.leaves]
        source = 0 if tables[0].at else self._take(self._size(tables[0].nodes))
        tables[0] = tables[0]._replace(at=tables[0].at or source)
        for leaf in tables:
            if leaf.at < arena.one:
                self._leaves += leaf.at, self._size(leaf.nodes)
        for left, (a, b, scope) in enumerate(region.order.products, -len(region.order.products)):
            other, nodes = Placed(arena.one, ()) if b == ONE else tables[b], sorted(scope)
            if left < -1 and not scope.issuperset(tables[a].nodes):
                # New nodes go first, so that the next to be summed out is the fastest.
                kept = [node for node in tables[a].nodes if node in scope]
                nodes = [*sorted(scope.difference(kept)), *kept]
            tables.append(self._contract(tables[a], other, tuple(nodes)))
        self._reads += reads
        ends = len(self._contractions), len(self._leaves), len(self._reads)
        forecast = 0
        if region.forecast is not None:
            forecast = _FORECAST * arena.width + int(arena.first[region.forecast])
        ranges = (end for pair in zip(begun, ends, strict=True) for end in pair)
        self._regions.append((*ranges, source, belief, forecast, is_counted))

    def program(self) -> Program:
        return Program(
            self._arena.first,
            np.array(self._regions, REGION),
            np.array(self._contractions, CONTRACTION),
            np.array(self._axes, AXIS),
            np.array(self._leaves, np.int64),
            np.array(self._reads, np.int64),
        )

    def _size(self, nodes: Collection[int]) -> int:
        return math.prod(map(self._arena.node_sizes.__getitem__, nodes))

    def _take(self, size: int) -> int:
        if self._free[size]:
            return self._free[size].pop()
        self._end += size + 1
        self.length = max(self.length, self._end)
        return self._end - size

    def _contract(self, a: Placed, b: Placed, nodes: tuple[int, ...]) -> Placed:
        sizes = self._size(nodes), self._size(a.nodes), self._size(b.nodes)
        out = Placed(self._take(sizes[0]), nodes, a.has_slope or b.has_slope)
        begun = len(self._axes)
        self._axes += self._axes_of(out, a, b)
        flags = a.has_slope, b.has_slope
        self._contractions.append((out.at, a.at, b.at, *sizes, begun, len(self._axes), *flags))
        for table, size in zip((a, b), sizes[1:], strict=True):
            if table.at > self._arena.end and not out.has_slope:  # the way back doesn't read it
                self._free[size].append(table.at)
        return out

    def _axes_of(self, *tables: Placed) -> list[tuple[int, ...]]:
        """Nodes that lie side by side in every table are one axis. The longest come first."""
        sizes = self._arena.node_sizes
        strides: dict[int, list[int]] = defaultdict(lambda: [0, 0, 0])
        for place, table in enumerate(tables):
            stride = 1
            for node in reversed(table.nodes):
                strides[node][place], stride = stride, stride * sizes[node]
        axes: list[list[int]] = []
        for node in sorted(strides, key=lambda node: (not strides[node][1], strides[node][1:])):
            if axes and strides[node] == [axes[-1][0] * stride for stride in axes[-1][1:]]:
                axes[-1][0] *= sizes[node]
            elif sizes[node] > 1:
                axes.append([sizes[node], *strides[node]])
        axes.sort(key=lambda axis: -axis[0] * (4 if axis[0] > 4 and axis[1:] == [1, 1, 0] else 1))
        return [*map(tuple, axes), *[(1, 0, 0, 0)] * (2 - len(axes))]
