"""Set-up that the local-search and sampling solvers share, done in slices."""

import math
from typing import NamedTuple

import numpy as np

from anytime_mpe.inference.objectives import tolerance
from anytime_mpe.inference.problem import CacheKey, PackedModel
from anytime_mpe.inference.task import Sliced
from anytime_mpe.inference.work import count_part, count_pass
from anytime_mpe.jit import Floats, Ints, read_only
from anytime_mpe.kernels.local.landscape import UNSET, Ancestry, Landscape, widen_ranges
from anytime_mpe.kernels.network import Network, score

LARGE = 20_000
"""From this many slots or states, a few NumPy passes over them fill a slice."""


class Ranges(NamedTuple):
    """Each table's lowest and highest finite entry; 0 if it has none."""

    lowest: Floats
    highest: Floats


_RANGES, _OWNERS = CacheKey[Ranges](), CacheKey[Ints]()


def pause_if_large(net: Network) -> Sliced[None]:
    """End the slice after NumPy passes over a large network."""
    count_pass(net, slots=4, calls=15)
    if len(net.slot_variable) + len(net.unary) > LARGE:
        yield


def walk_bytes(net: Network) -> int:
    """Room for a landscape, a walk, two sets of gains and a forest."""
    tables = len(net.table_start)
    return 8 * (26 * len(net.sizes) + 7 * len(net.unary) + 7 * tables + 3 * len(net.slot_variable))


def table_ranges(net: Network) -> Sliced[Ranges]:
    tables = len(net.table_start) - 1
    lowest, highest = np.full(tables, np.inf), np.full(tables, -np.inf)
    entry = 0
    while entry < len(net.values):
        if entry:
            yield
        table = int(net.table_start.searchsorted(entry, "right")) - 1
        entry = widen_ranges(net, table, entry, lowest, highest)
        count_part(net, entries=1, slots=2)
    all_zero = highest == -np.inf
    lowest[all_zero] = highest[all_zero] = 0.0
    yield from pause_if_large(net)
    return Ranges(lowest, highest)


def model_ranges(packed: PackedModel) -> Sliced[Ranges]:
    return packed.cached(_RANGES) or packed.keep(_RANGES, (yield from table_ranges(packed.net)))


def model_ancestry(packed: PackedModel) -> Sliced[Ancestry]:
    if (owner := packed.cached(_OWNERS)) is None:
        net, order = packed.net, packed.sampling_order
        yield from pause_if_large(net)
        position = np.empty_like(order)
        position[order] = np.arange(len(order))
        scoped = np.diff(net.slot_start) > 0
        owner = np.full(len(scoped), UNSET)
        last = np.maximum.reduceat(position[net.slot_variable], net.slot_start[:-1][scoped])
        owner[scoped] = order[last]
        owner = packed.keep(_OWNERS, read_only(owner))
        yield from pause_if_large(net)
    return Ancestry(packed.sampling_order, owner)


def unary_maxima(net: Network) -> Floats:
    """Each variable's highest unary score; 0 if it has no finite one."""
    return np.nan_to_num(np.maximum.reduceat(net.unary, net.state_start[:-1]), neginf=0.0)


def build_landscape(net: Network, ranges: Ranges) -> Sliced[Landscape]:
    """Find the free variables, and price a zero above the whole range of the finite scores."""
    starts, allowed = net.state_start[:-1], net.unary > -np.inf
    is_free = np.add.reduceat(allowed, starts, dtype=np.int64) > 1
    last_allowed = np.maximum.reduceat(allowed * np.arange(len(allowed)), starts)
    fixed = np.where(is_free, UNSET, np.maximum(last_allowed - starts, 0))
    yield from pause_if_large(net)
    unary_minima = np.minimum.reduceat(np.where(allowed, net.unary, np.inf), starts)
    minima = np.concatenate((ranges.lowest, np.nan_to_num(unary_minima, posinf=0.0)))
    lowest = float(minima.sum())
    span = float(ranges.highest.sum() + unary_maxima(net).sum()) - lowest
    floor = float(minima.min(initial=0.0)) - span - 1.0
    land = Landscape(
        free=is_free.nonzero()[0],
        fixed=fixed,
        unary=np.maximum(net.unary, floor),
        floor=floor,
        feasible_above=net.constant + lowest - 0.5,
        slack=1e-10 + 1e-13 * abs(floor),
    )
    yield from pause_if_large(net)
    return land


class SolverBest:
    """A solver's best answer, scored afresh, since a running score drifts and hides zeros."""

    def __init__(self, net: Network) -> None:
        self._net = net
        self._claimed = -math.inf
        self.log10_prob = -math.inf

    def improved_by(self, states: Ints, claimed: float) -> Ints | None:
        """A copy of ``states``, whose running score is ``claimed``, if they are the best yet."""
        if claimed == self._claimed:
            return None
        self._claimed = claimed
        log10_prob = score(self._net, states)
        if log10_prob <= self.log10_prob + tolerance(self.log10_prob):
            return None
        self.log10_prob = log10_prob
        return states.copy()
