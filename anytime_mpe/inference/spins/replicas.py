"""Replicas of a glass, which are cooled together."""

import math

import numpy as np

from anytime_mpe.inference.memory import MemoryBudget
from anytime_mpe.inference.work import count
from anytime_mpe.kernels.random import random_state
from anytime_mpe.kernels.spins.glass import Glass, Population, Spins
from anytime_mpe.kernels.spins.replicas import LARGEST, NOISE, REPLICAS, ReplicaGlass, run_sweeps

WORK_PER_NODE, WORK_PER_LINK, WORK_PER_CALL = 4, 0.7, 15_000


class Ensemble:
    """Its unit of temperature is the usual pull of a node's neighbours, when they are at random."""

    def __init__(self, glass: Glass, memory: MemoryBudget, seed: int) -> None:
        nodes, degrees = len(glass.field), np.diff(glass.link_start)
        spins = memory.empty(nodes * REPLICAS, np.int16, extra=38 * len(glass.neighbour))
        owners = np.arange(nodes).repeat(degrees)
        pulls = np.bincount(owners, np.abs(glass.coupling), nodes)
        usual = float(np.sqrt(np.bincount(owners, glass.coupling**2, nodes))[degrees > 0].mean())
        # A field that outweighs all couplings decides its spin, however much larger it is.
        field = np.clip(glass.field, -pulls - 4 * usual, pulls + 4 * usual)
        scale = LARGEST / 2 / (pulls + np.abs(field)).max()  # rounding at most doubles a number
        self._replicas = ReplicaGlass(
            np.rint(field * scale).astype(np.int16),
            glass.link_start.astype(np.uint32),
            glass.neighbour.astype(np.uint32),
            np.rint(glass.coupling * scale).astype(np.int16),
            spins,
            np.empty(NOISE + REPLICAS),
            np.empty(NOISE + REPLICAS, np.int16),
        )
        self._unit, self._rows = usual * scale, spins.reshape(nodes, REPLICAS)
        self._rng, self._state = np.random.default_rng(seed % 2**63), random_state(seed)
        self.sweep_work = math.ceil(WORK_PER_NODE * nodes + WORK_PER_LINK * len(owners))

    def randomise(self) -> None:
        self._rows[:] = 2 * self._rng.integers(2, size=self._rows.shape, dtype=np.int8) - 1

    def start_from(self, spins: Spins) -> None:
        self._rows[:] = spins[:, None]

    def sweep(self, temperature: float, sweeps: int) -> None:
        self._rng.standard_exponential(out=self._replicas.noise)
        run_sweeps(self._replicas, temperature * self._unit / 2, sweeps, self._state)
        count(WORK_PER_CALL + sweeps * self.sweep_work)

    def members(self) -> Population:
        return np.ascontiguousarray(self._rows.T, np.int8)
