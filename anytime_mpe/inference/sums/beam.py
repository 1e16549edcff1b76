"""Drives the beam kernels over a mini-bucket elimination."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from anytime_mpe.inference.elimination.eliminator import Eliminator
from anytime_mpe.inference.elimination.ordering import EliminationOrder
from anytime_mpe.inference.memory import MemoryBudget, OverBudgetError, array_bytes
from anytime_mpe.inference.slicing import copy_into
from anytime_mpe.inference.task import Sliced
from anytime_mpe.inference.work import count, count_pass
from anytime_mpe.jit import Flags, Floats, Ints
from anytime_mpe.kernels.local.regions import spread_through
from anytime_mpe.kernels.network import positions_of
from anytime_mpe.kernels.search.pseudo_tree import build_pseudo_tree
from anytime_mpe.kernels.sums import beam_paths
from anytime_mpe.kernels.sums.beam import (
    ARC,
    VARIANCE,
    WIDEST,
    Beam,
    Layers,
    advance_beam,
    list_layers,
)
from anytime_mpe.kernels.sums.sampling import Paths

SLICE_WORK = 800_000
MOST_ARCS, MOST_SCORES = 2**22, 2**17  # in all layers, and in one
MOST_ENTRIES = 2**31  # of all messages, since an inlet has four bytes
WORK_PER_STATE, WORK_PER_LAYER = 25, 25  # a first guess, for each node
ROUNDING = 1e-10


class BeamSum(NamedTuple):
    """In log10, over the mini-buckets' bound: an unbiased estimate, and proved bounds."""

    estimate: float
    lower: float
    upper: float

    def bounds_of(self, marginals: Floats) -> Floats:
        """A row for each of the run's posteriors, with its least and most.

        Resampling has added the estimate less the lower bound to the paths that it kept, and the
        paths that it dropped weigh at most the upper bound less the lower.
        """
        if self.lower == self.upper:
            return marginals[:, None].repeat(2, axis=1)
        if self.lower < self.upper - 10 or self.estimate > self.upper + 10:
            return np.tile([0.0, 1.0], (len(marginals), 1))
        estimate, lower = 10 ** (self.estimate - self.upper), 10 ** (self.lower - self.upper)
        margins = lower - estimate - ROUNDING, 1 - lower + ROUNDING
        return (estimate * marginals[:, None] + margins).clip(0.0, 1.0)


class BeamSearch:
    """Independent runs of a beam, with a layer for each rank whose messages are inexact.

    ``is_linked`` marks the variables that are connected with a layer. The others' sums are exact.
    """

    def __init__(
        self, eliminator: Eliminator, order: EliminationOrder, memory: MemoryBudget
    ) -> None:
        self._eliminator, self._memory = eliminator, memory
        net, layout, ranks = eliminator.net, eliminator.layout, len(order.variables)
        memory.hold(self, array_bytes(net, variables=16, states=6, tables=8))
        tree = build_pseudo_tree(layout, order.context_start, order.contexts)
        is_layer = tree.nodes["split"][:-1].copy()
        self._others = (~is_layer).nonzero()[0][::-1].copy()
        sizes = layout.buckets["size"][:ranks][is_layer]
        self._size = int(sizes.max(initial=2))
        if self._size > WIDEST or eliminator.totals["entries"] > MOST_ENTRIES:
            raise OverBudgetError("needs larger numbers than its beam can hold")
        last_use, field = np.zeros((2, ranks), np.int64)
        bits = (self._size - 1).bit_length()
        self._layers = layers = Layers(np.empty_like(sizes), last_use, field, bits, is_layer)
        fields = list_layers(layout, tree, layers, np.empty(ranks + 3, np.int64))
        self._words = fields // (63 // bits) + 1
        views = layout.views[: eliminator.totals["views"]]
        views = views[(views["sender"] >= 0) & (views["end"] > views["start"])]
        exact = views[~is_layer[views["sender"]]]
        self._inlets = int(is_layer[layout.slots["rank"][exact["start"]]].sum())
        self._effort_of_others = float(exact["entries"] @ (2.0 * exact["members"] + 2))
        self._beliefs = memory.empty(int(eliminator.totals["entries"]))
        self._beam = self._new_beam(1)
        self.work_per_node = WORK_PER_STATE * int(sizes.sum()) + WORK_PER_LAYER * len(sizes) + 1
        self.is_linked = self._linked()
        count_pass(net, slots=40, calls=40)

    def widest(self, room: float) -> int:
        """The width that fits in so many more bytes, and whose layers are short enough."""
        layers = len(self._layers.ranks)
        each = (ARC.itemsize + 8) * layers + 4 * self._inlets + self._bytes_per_node()
        most = min(WIDEST, MOST_ARCS / (layers + 1), MOST_SCORES / self._size)
        return max(2, int(min(most, self._beam.width + room / each)))

    def run(self, width: int, guide: Ints | None) -> Sliced[BeamSum | None]:
        """None if no path reaches the end. That of the assignment ``guide`` is never dropped."""
        if width != self._beam.width:
            self._beam = self._new_beam(1)  # frees the memory
            self._beam = self._new_beam(width)
        beam, eliminator, layer = self._beam, self._eliminator, 0
        beam.words[::width], beam.counts[0], beam.weights[0], beam.proved[0] = 0, 1, 1.0, 1.0
        beam.totals[:] = 0.0, -math.inf, 0.0, 0.0
        beam.guide[-1] = -1
        if guide is not None:
            beam.guide[:] = np.append(guide[eliminator.order[self._layers.ranks]], 0)
        tables = eliminator.net.values, eliminator.layout, eliminator.messages
        while layer < len(self._layers.ranks) and beam.counts[layer]:
            if layer:
                yield
            layer, work = advance_beam(*tables, self._layers, beam, layer, SLICE_WORK)
            count(work)
        if not beam.counts[layer]:
            return None
        unit, dropped, has_underflowed, _ = beam.totals.tolist()
        estimate = unit + math.log10(beam.weights[0])
        if has_underflowed:
            kept = math.log10(beam.proved[0]) if beam.proved[0] > 1e-200 else -math.inf
            return BeamSum(estimate, estimate + kept, math.inf)
        if dropped == -math.inf:
            return BeamSum(estimate, estimate, estimate)
        lower = estimate + math.log10(beam.proved[0])
        upper = max(lower, dropped) + math.log10(1 + 10 ** -abs(lower - dropped))
        return BeamSum(estimate, lower, upper + ROUNDING)

    def marginals(self) -> Sliced[tuple[Floats, float]]:
        """By state, the posteriors of the last run; and the relative variance of its sum."""
        eliminator, beam, layers = self._eliminator, self._beam, self._layers
        layout, net, beliefs = eliminator.layout, eliminator.net, self._beliefs
        yield from copy_into(beliefs, eliminator.messages[: len(beliefs)])
        beam_paths.clear_inlets(layout, layers, beliefs)
        by_rank, beam.weights[0] = np.zeros(len(net.unary)), 1.0
        for last, first in self._backwards(5 + 2 * self._inlets / max(1, len(layers.ranks)), 0):
            beam_paths.send_flows(layout, layers, beam, last, first, beliefs, by_rank)
            if first:
                yield
        effort = self._effort_of_others + 300 * len(self._others)
        marginals = yield from eliminator.marginals_of(self._others, beliefs, effort)
        marginals[positions_of(net, eliminator.order)] += by_rank
        return marginals, float(beam.totals[VARIANCE])

    def paths(self, draws: int) -> Sliced[Paths]:
        """Draws from the last run. With any layers, there are no more than its width."""
        beam, ranks = self._beam, self._layers.ranks
        draws = min(draws, beam.width) if len(ranks) else draws
        paths = Paths(ranks, self._others, draws, self._memory.empty(draws * len(ranks), np.int64))
        if len(ranks):
            nodes, shuffled = np.zeros(draws, np.int64), np.arange(draws)
            for last, first in self._backwards(2, 20 * draws):
                beam_paths.draw_paths(beam, last, first, nodes, shuffled, paths.states)
                if first:
                    yield
        return paths

    def _backwards(self, per_arc: float, per_layer: int) -> Iterator[tuple[int, int]]:
        """The last and first layers of each slice, whose work it counts."""
        beam, starts = self._beam, self._beam.arc_start
        step = max(1, int(SLICE_WORK / (per_arc * beam.width + per_layer + 50)))
        for last in range(len(self._layers.ranks), 0, -step):
            first = max(0, last - step)
            count(per_arc * int(starts[last] - starts[first]) + (per_layer + 50) * (last - first))
            yield last, first

    def _linked(self) -> Flags:
        net, ranks = self._eliminator.net, self._layers.ranks
        region, is_linked = np.empty_like(net.sizes), np.zeros(len(net.sizes), np.bool_)
        region[: len(ranks)] = self._eliminator.order[ranks]
        is_linked[region[: len(ranks)]] = True
        spread_through(net, region, len(ranks), is_linked)
        return is_linked

    def _bytes_per_node(self) -> int:
        return 8 * (2 * self._words + self._size + 15)

    def _new_beam(self, width: int) -> Beam:
        layers, memory = len(self._layers.ranks), self._memory
        return Beam(
            width=width,
            counts=np.zeros(layers + 1, np.int64),
            arc_start=np.zeros(layers + 1, np.int64),
            arcs=memory.empty(width * layers + 1, ARC, extra=width * self._bytes_per_node()),
            inlet_start=np.zeros(layers + 1, np.int64),
            inlets=memory.empty(width * self._inlets, np.int32),
            words=np.empty(width * self._words, np.int64),
            new_words=np.empty(width * self._words, np.int64),
            masks=np.full(self._words, -1),
            weights=np.empty(width),
            proved=np.empty(width),
            scores=np.empty(width * self._size),
            arc_weights=np.empty(width + 1),
            arc_proved=np.empty(width + 1),
            entries=np.empty(width, np.int64),
            slots=np.empty(8 * width, np.int64),
            guide=np.zeros(layers + 1, np.int64),
            totals=np.zeros(4),
            rng=self._eliminator.rng,
        )
