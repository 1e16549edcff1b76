"""Guided local search.

It and ``annealing`` run on the simplified network. Where the current assignment differs from the
best one, they keep each connected part that is better, so gains in different parts of a large model
add up. They take over the query's best answer for this purpose whenever it beats their own.

``gls`` is GLS+ (Hutter, Hoos and Stützle, 2005), with a tournament tree in place of the scan for
the costliest entry. A penalty weighs between 0.06 and 2.5 times the mean range of a table. When the
search stalls, the penalties are cleared and the weight changes. It goes on from another solver's
answer if that is nearer to the bound than to its own assignment's score. Otherwise it stays where
it is, since crossover needs parents that differ.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from anytime_mpe.inference.local.grafting import GraftingWalk
from anytime_mpe.inference.local.landscape import (
    Ranges,
    build_landscape,
    pause_if_large,
    table_ranges,
    unary_maxima,
    walk_bytes,
)
from anytime_mpe.inference.simplify.pipeline import for_local_search
from anytime_mpe.inference.task import Progress, Sliced, Task
from anytime_mpe.inference.work import count, count_part
from anytime_mpe.kernels.local.guided import PEAKS, RATED, Guide, fade_penalties, guided_steps
from anytime_mpe.kernels.local.landscape import SLICE_WORK, Landscape
from anytime_mpe.kernels.local.walk import BEST, new_gains
from anytime_mpe.kernels.network import Network
from anytime_mpe.kernels.random import random_state
from anytime_mpe.model.validation import check_number

ZERO_COST = 1.5
"""In the penalised objective, how far a zero lies below its table, in units of the mean range."""
PEAKS_PER_FEATURE = 3
ENTRIES_PER_PEAK = 50  # so that fading takes a small share of the time
FIRST_PATIENCE = 3.0
PATIENCE_GROWTH = 1.1
GOLDEN_RATIO = 0.618033988749895


@dataclass(frozen=True, slots=True)
class GuidedLocalSearch:
    """GLS+ (Hutter, Hoos and Stützle, 2005) on the simplified network.

    No one weight of a penalty suits all models, so it is changed whenever the search stalls.

    Parameters
    ----------
    lightest, heaviest
        The limits of a penalty's weight, in units of the mean range of a table's finite scores.
    retention
        The share of the penalties that is kept after each few peaks per table.
    """

    lightest: float = 0.06
    heaviest: float = 2.5
    retention: float = 0.8

    def __post_init__(self) -> None:
        check_number("lightest", self.lightest, 1e-6, 1e6)
        check_number("heaviest", self.heaviest, self.lightest, 1e6)
        check_number("retention", self.retention, 0.0, 1.0)

    def search(self, task: Task) -> Iterator[Progress | None]:
        reduction = yield from for_local_search(task)
        if reduction is None:
            return
        net = reduction.net
        if not len(net.sizes):
            yield Progress(reduction.lift(np.empty(0, np.int64)))
            return
        with task.memory.reserve(walk_bytes(net) + net.values.nbytes):
            ranges = yield from table_ranges(net)
            land = yield from build_landscape(net, ranges)
            guide = _new_guide(net, land, ranges, task.seed)
            yield from pause_if_large(net)
            yield from self._guide(net, land, guide, GraftingWalk(task, reduction, land))

    def _guide(
        self, net: Network, land: Landscape, guide: Guide, walker: GraftingWalk
    ) -> Iterator[Progress | None]:
        scale = np.ones(len(net.table_start) - 1)
        gains = new_gains(land, guide.values, scale, -np.inf, land.unary.copy())
        period = PEAKS_PER_FEATURE * len(guide.highest) + len(net.values) // ENTRIES_PER_PEAK
        patience = FIRST_PATIENCE
        for weight in self._weights(guide.weight):
            guide, kept, stalled = guide._replace(weight=weight), 0.0, 0
            while stalled < patience:
                gains.unary[:] = land.unary - kept * (land.unary - gains.unary)
                yield from _fade(net, guide, kept)
                yield from walker.rebuild(gains)
                kept, stalled = float(self.retention), stalled + 1
                while guide.counts[PEAKS] < period:
                    if walker.adopt_shared_best() and walker.is_far_behind():
                        yield from walker.catch_up(gains)
                        guide.counts[RATED] = 0
                    before = walker.walk.totals[BEST]
                    guided_steps(net, land, walker.walk, gains, guide)
                    count(1.7 * SLICE_WORK)
                    yield (yield from walker.after_slice())
                    stalled *= walker.walk.totals[BEST] <= before + land.slack
            patience *= PATIENCE_GROWTH

    def _weights(self, unit: float) -> Iterator[float]:
        """Weights that cover their range evenly on a log scale, however few are used."""
        place = 0.6
        while True:
            yield unit * self.lightest * (self.heaviest / self.lightest) ** place
            place = (place + GOLDEN_RATIO) % 1.0


def _new_guide(net: Network, land: Landscape, ranges: Ranges, seed: int) -> Guide:
    """A guide whose weight is the mean range of a feature's finite scores."""
    lowest = np.concatenate((ranges.lowest, np.minimum.reduceat(land.unary, net.state_start[:-1])))
    highest = np.concatenate((ranges.highest, unary_maxima(net)))
    spans = (highest - lowest)[highest - lowest > land.slack]
    unit = float(spans.mean()) if len(spans) else 1.0
    return Guide(
        values=np.empty(len(net.values)),
        zero=np.maximum(lowest - ZERO_COST * unit, land.floor),
        highest=highest,
        tournament=np.zeros(2 * len(highest)),
        weight=unit,
        counts=np.zeros(2, np.int64),
        rng=random_state(seed),
    )


def _fade(net: Network, guide: Guide, kept: float) -> Sliced[None]:
    guide.counts[:] = entry = 0
    while entry < len(net.values):
        if entry:
            yield
        table = int(net.table_start.searchsorted(entry, "right")) - 1
        entry = fade_penalties(net, guide, kept, table, entry)
        count_part(net, entries=2, slots=5)
