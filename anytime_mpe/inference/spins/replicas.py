"""Replicas of a glass, which are cooled together.

A node's neighbours lean its way, so that it seems more firmly held than it is, and a hub freezes
long before the rest have taken shape. So a flip's loss is discounted by a part of this reaction
(after Thouless, Anderson and Palmer, 1977), and the discount falls with the temperature.
"""

import math

import numpy as np

from anytime_mpe.inference.memory import MemoryBudget
from anytime_mpe.inference.spins.passes import over_nodes
from anytime_mpe.inference.task import Sliced
from anytime_mpe.inference.work import count, pause
from anytime_mpe.jit import Floats, Ints
from anytime_mpe.kernels.network import starts_of
from anytime_mpe.kernels.random import random_state
from anytime_mpe.kernels.spins.glass import Glass, Population
from anytime_mpe.kernels.spins.replicas import (
    LARGEST,
    NOISE,
    REPLICAS,
    NodeSizes,
    ReplicaGlass,
    Shorts,
    measure_nodes,
    round_links,
    run_sweeps,
    tally_losses,
)

WORK_PER_NODE, WORK_PER_LINK, WORK_PER_CALL = 3, 0.5, 25_000
COPYING_WORK = 20  # for each node
# The heat runs from 0 to 1. It sets the temperature, and the share of a reaction that is forgiven.
HEATS, TEMPERATURES, DISCOUNTS = (0, 0.1, 1), (0, 0.11, 0.42), (0, 0.02, 0.35)
WIDEST_RANGE = 64  # of a node's pull, in its units of temperature
CACHE_LINE = 64
_BITS = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1).astype(np.float64)


class Ensemble:
    """``unit`` is a temperature of 1 in the replicas' integers, and ``place`` each node's row."""

    def __init__(
        self, glass: Glass, replicas: ReplicaGlass, place: Ints, unit: float, seed: int
    ) -> None:
        self._glass, self._replicas, self._place, self._unit = glass, replicas, place, unit
        self._rows = replicas.spins.reshape(-1, REPLICAS)
        self._rng, self._state = np.random.default_rng(seed % 2**63), random_state(seed)
        links = len(replicas.neighbour)
        self.sweep_work = math.ceil(WORK_PER_NODE * len(place) + WORK_PER_LINK * links)

    def randomise(self) -> None:
        self._rows[:] = 2 * self._rng.integers(2, size=self._rows.shape, dtype=np.int8) - 1
        count(WORK_PER_CALL + COPYING_WORK * len(self._place))

    def start_from(self, members: Population) -> None:
        """The replicas take them in turn."""
        self._rows[self._place] = members[np.arange(REPLICAS) % len(members)].T
        count(WORK_PER_CALL + COPYING_WORK * len(self._place))

    def sweep(self, heat: float, sweeps: int) -> None:
        temperature = float(np.interp(heat, HEATS, TEMPERATURES)) * self._unit / 2
        discount = float(np.interp(heat, HEATS, DISCOUNTS))
        self._rng.standard_exponential(out=self._replicas.noise)
        run_sweeps(self._replicas, temperature, discount, sweeps, self._state)
        count(WORK_PER_CALL + len(self._place) + sweeps * self.sweep_work)

    def ranked(self) -> Sliced[Population]:
        """The replicas, the best first by the couplings as they were before rounding."""
        rows, losses = self._rows.take(self._place, axis=0).astype(np.int8), np.zeros((2, 256))
        count(2 * WORK_PER_CALL + COPYING_WORK * len(rows))
        yield from over_nodes(self._glass, 3, tally_losses, np.packbits(rows < 0), losses.ravel())
        return np.ascontiguousarray(rows.T[(losses @ _BITS).argsort(axis=None, kind="stable")])


def ensemble_of(glass: Glass, memory: MemoryBudget, seed: int) -> Sliced[Ensemble]:
    """``glass`` has some links."""
    nodes, pairs = len(glass.field), (np.diff(glass.link_start) + 1) // 2
    # The extra is for the other arrays, and for a few copies of the members.
    extra = 16 * int(pairs.sum()) + (96 + 6 * REPLICAS) * nodes
    spins = _aligned(memory.empty(nodes * REPLICAS + CACHE_LINE, np.int16, extra), nodes * REPLICAS)
    sizes = NodeSizes(*np.empty((2, nodes)))
    yield from over_nodes(glass, 2, measure_nodes, sizes)
    field, scale, unit = _scaled(glass, sizes, pairs)
    count(6 * WORK_PER_CALL + 40 * nodes)
    yield from pause()
    # The processor foresees the end of a loop as long as the last. On a lattice, it need not wait
    # for the node before if that is no neighbour.
    keys = 2 * np.minimum(pairs, 127) + (np.arange(nodes) & 1)
    order, place = keys.astype(np.uint8).argsort(kind="stable"), np.empty(nodes, np.int64)
    place[order] = np.arange(nodes)
    link_start = starts_of(2 * pairs[order]).astype(np.uint32)
    neighbour, coupling = np.zeros((2, link_start[-1]), np.uint32)
    replicas = ReplicaGlass(
        np.rint(field * scale).astype(np.int16)[order],
        link_start,
        neighbour,
        coupling,
        np.empty(nodes),
        spins,
        np.empty(NOISE + REPLICAS),
        np.empty(NOISE + REPLICAS, np.int16),
        np.empty(nodes, np.int16),
    )
    count(4 * WORK_PER_CALL + 25 * nodes)
    yield from over_nodes(glass, 5, round_links, sizes, scale, place, replicas)
    return Ensemble(glass, replicas, place, unit, seed)


def _scaled(glass: Glass, sizes: NodeSizes, pairs: Ints) -> tuple[Floats, Floats, float]:
    """The fields, each node's factor to its integers, and the unit of temperature in those.

    A node's own unit is the geometric mean of its usual pull and the median node's.
    """
    units = np.sqrt(sizes.usual * np.median(sizes.usual[pairs > 0]))
    units = np.maximum(units, sizes.total / WIDEST_RANGE)
    # A field that outweighs all couplings decides its spin, however much larger it is.
    deciding = sizes.total + 4 * units
    field = np.clip(glass.field, -deciding, deciding)
    # Rounding adds at most a half to a number, and at most doubles it.
    room = np.maximum(LARGEST - 1 - pairs, LARGEST / 2)
    unit = float((room * units / np.maximum(sizes.total + np.abs(field), units)).min())
    return field, unit / units, unit


def _aligned(array: Shorts, length: int) -> Shorts:
    """A part of it in which no row straddles two cache lines."""
    return array[-array.ctypes.data % CACHE_LINE // array.itemsize :][:length]
