"""Drives the replicas' kernel, and tells the error of their mean from their differences."""

import math
from typing import NamedTuple

import numpy as np

from anytime_mpe.inference.memory import MemoryBudget
from anytime_mpe.inference.task import Sliced
from anytime_mpe.inference.work import count
from anytime_mpe.jit import Floats, Ints, read_only
from anytime_mpe.kernels.network import Network, score
from anytime_mpe.kernels.random import random_state
from anytime_mpe.kernels.sums.replicas import REPLICAS, Replicas, redraw

SLICE_WORK = 800_000
WORK_PER_VARIABLE, WORK_PER_STATE, WORK_PER_LINK, WORK_PER_SCORE = 5.0, 2.5, 0.8, 0.6
WORK_PER_MEAN = 12
COPIES_OF_SUMS = 16  # that a solver keeps at most, with those for its arithmetic
CLEAR_CORRELATION = 0.5  # three standard errors


class ReplicaBatch:
    """Replicas that are annealed from random states, and then sample."""

    def __init__(self, net: Network, memory: MemoryBudget, seed: int) -> None:
        self._net, self._step, self._annealing = net, 0, 1
        most = int(net.sizes.max()) * REPLICAS
        states = len(net.unary) * REPLICAS
        self._replicas = Replicas(
            states=memory.empty(len(net.sizes) * REPLICAS, np.int64),
            entries=memory.empty((len(net.table_start) - 1) * REPLICAS, np.int64),
            log10_scores=np.empty(REPLICAS),
            log10_weights=np.empty(REPLICAS),
            sums=memory.empty(states, extra=8 * COPIES_OF_SUMS * states),
            scores=memory.empty(most),
            chances=memory.empty(most),
            peaks=np.empty(REPLICAS),
            totals=np.empty(REPLICAS),
            moves=np.empty(REPLICAS, np.int64),
            rng=random_state(seed),
        )
        links = np.diff(net.link_start)
        each = WORK_PER_VARIABLE + WORK_PER_STATE * net.sizes
        self.sweep_work = REPLICAS * float(
            (each + links * (WORK_PER_LINK + WORK_PER_SCORE * net.sizes)).sum()
        )

    def anneal(self, sweeps: int) -> Sliced[Floats]:
        """Begin again. Returns each replica's unbiased estimate of the sum, in log10."""
        net, replicas = self._net, self._replicas
        replicas.states[:], replicas.sums[:] = 0, 0.0
        replicas.entries.reshape(-1, REPLICAS)[:] = net.table_start[:-1, None]
        replicas.log10_scores[:] = score(net, read_only(np.zeros_like(net.sizes)))
        replicas.log10_weights[:] = np.log10(net.sizes).sum()
        self._step, self._annealing = 0, sweeps
        yield from self._sweep(sweeps + 1)
        replicas.sums[:] = 0.0
        return replicas.log10_weights.copy()

    def sample(self, sweeps: int, positions: Ints) -> Sliced[Floats]:
        """For these states and each replica, the sum of its probabilities since the annealing."""
        yield from self._sweep(sweeps)
        count(WORK_PER_MEAN * REPLICAS * len(positions))
        return self._replicas.sums.reshape(-1, REPLICAS)[positions]

    def best_states(self) -> Ints:
        return self._replicas.states[self._replicas.log10_scores.argmax() :: REPLICAS].copy()

    def _sweep(self, sweeps: int) -> Sliced[None]:
        variables = len(self._net.sizes)
        at_once = max(1, int(SLICE_WORK * variables / self.sweep_work))
        end = self._step + sweeps * variables
        while (first := self._step) < end:
            self._step = min(first + at_once, end)
            redraw(self._net, self._replicas, first, self._step, self._annealing)
            count((self._step - first) * self.sweep_work / variables)
            yield


class ReplicaMean(NamedTuple):
    """By state, an estimate and the square of its error; and the mass that may be unseen."""

    probabilities: Floats
    squares: Floats
    unseen: float


def plain_mean(early: Floats, late: Floats, sweeps: int) -> tuple[ReplicaMean, float]:
    """From each replica's means over two spans of time, and how much of them persists.

    The mean is right if the replicas have forgotten where they were. What persists from one span
    to the next may be a mode that holds the wrong number of them, so it counts as error.
    """
    first, second = early.mean(axis=1), late.mean(axis=1)
    early, late = early - first[:, None], late - second[:, None]
    within = (np.einsum("sr,sr->s", early, early) + np.einsum("sr,sr->s", late, late)) / 2
    shared = np.einsum("sr,sr->s", early, late)
    between = (within + shared) / 2 / (REPLICAS - 1)
    persistence = max(float(shared.sum() / (within.sum() + 1e-300)), 0.0)
    is_stuck = shared > CLEAR_CORRELATION * within
    drift = np.maximum((second - first) ** 2 / 4 - 2 * between / REPLICAS, 0.0)
    squares = between * (1 / REPLICAS + persistence**3 / 4) + drift
    squares += is_stuck * shared / (REPLICAS - 1) / 8
    unseen = 1 / (REPLICAS * sweeps) + 3 * persistence**3 / REPLICAS
    return ReplicaMean((first + second) / 2, squares, unseen), persistence


class WeightedReplicas:
    """The mean of all batches' replicas, each by its weight, which is right even if they are stuck.

    A batch counts by the length of its annealing.
    """

    def __init__(self, states: int) -> None:
        self._unit, self._shares = -math.inf, 0.0
        self._first = np.zeros(1 + states)  # by weight: 1, and the probabilities
        self._second = np.zeros((2, 1 + states))  # by its square: those, and their squares

    def add(self, log10_weights: Floats, means: Floats, annealing: int) -> None:
        unit = max(self._unit, float(log10_weights.max()))
        factor, self._unit = 10 ** (self._unit - unit), unit
        weights = annealing * 10 ** (log10_weights - unit)
        rows = np.vstack((np.ones(REPLICAS), means))
        self._first = factor * self._first + (rows * weights).sum(axis=1)
        squares = rows * weights**2
        self._second = factor**2 * self._second + [
            squares.sum(axis=1),
            (squares * rows).sum(axis=1),
        ]
        self._shares += annealing * REPLICAS

    @property
    def effective(self) -> float:
        """How many replicas of equal weight they are worth."""
        return float(self._first[0] ** 2 / self._second[0, 0])

    @property
    def log10_total(self) -> float:
        return self._unit + math.log10(self._first[0] / self._shares)

    def mean(self) -> ReplicaMean:
        chances, effective = self._first[1:] / self._first[0], self.effective
        sums, squares = self._second[:, 1:] / self._first[0] ** 2
        spread = np.maximum(squares - 2 * chances * sums + chances**2 / effective, 0.0)
        return ReplicaMean(chances, spread * (1 + 4 / effective), (3 / effective) ** 1.5)
