"""Exact moves on many variables at once: re-solving a region, and crossing two answers."""

import math

import numpy as np

from anytime_mpe.inference.elimination.eliminator import Eliminator
from anytime_mpe.inference.elimination.ordering import Orderer
from anytime_mpe.inference.memory import MemoryBudget
from anytime_mpe.inference.task import Sliced
from anytime_mpe.inference.work import count
from anytime_mpe.jit import Flags, Ints
from anytime_mpe.kernels.elimination.min_fill import Rule
from anytime_mpe.kernels.local.regions import grow_region, score_region
from anytime_mpe.kernels.network import Network
from anytime_mpe.kernels.random import random_state

CROSSOVER_BITS = 10


class Neighbourhoods:
    """Moves on a restricted network. Unless some variables are ``summed``, none does harm."""

    def __init__(
        self,
        net: Network,
        memory: MemoryBudget,
        seed: int,
        summed: Flags | None = None,
        noise: float = 0.5,
    ) -> None:
        self.net = net
        self._summed, self._maximised = summed, None if summed is None else ~summed
        self._rule = Rule(0.5, 2 * noise, noise, cutoff=math.inf, condition=True)
        self.eliminator = Eliminator(net, memory, seed)
        self._orderer = Orderer(net, memory, seed)
        self._inside = np.zeros(len(net.sizes), np.bool_)
        self._counted = np.zeros(len(net.table_start), np.bool_)
        self.work = 0.0
        self._rng = random_state(seed + 1)

    def region(self, states: Ints, size: int, rivals: int = 1, centre: int = -1) -> Ints:
        """Up to ``size`` connected variables, nearest to their centre first."""
        count(10_000 + 200 * min(size, len(states)))
        region = np.empty(min(size, len(states)), np.int64)
        return region[
            : grow_region(self.net, states, centre, rivals, region, self._inside, self._rng)
        ]

    def score(self, states: Ints, region: Ints) -> float:
        count(6_000 + 100 * len(region))
        return score_region(self.net, states, region, self._counted)

    def eliminate(
        self, states: Ints, region: Ints, bits: float, others: Ints | None = None
    ) -> Sliced[Ints]:
        """Fix part of ``region`` so that no message exceeds 2**bits; eliminate the rest.

        A variable with a state in ``others`` chooses between that and its own.
        """
        order = yield from self.lay_out(states, region, bits, others)
        yield from self.eliminator.send_messages()
        return order

    def lay_out(
        self, states: Ints, region: Ints, bits: float, others: Ints | None = None
    ) -> Sliced[Ints]:
        """The first half of `eliminate`."""
        sizes = None if others is None else np.where(others < 0, self.net.sizes, 2)
        allowance = np.full(len(region), bits + 1e-6)
        order = yield from self._orderer.order(
            region, allowance, self._rule, sizes=sizes, late=self._maximised
        )
        assert order is not None
        yield from self.eliminator.lay_out(order, states, others=others, summed=self._summed)
        self.work += self._orderer.work + self.eliminator.totals["work"] + 100_000
        return order

    def resolve(self, states: Ints, region: Ints, bits: float) -> Sliced[bool]:
        """Set most of ``region`` to its best states given the rest, in place. True if all of it."""
        order = yield from self.eliminate(states, region, bits)
        self.decode_into(states)
        return len(order) == len(region)

    def cross(self, states: Ints, others: Ints) -> Sliced[None]:
        """Optimal crossover (Chicano, Ochoa, Whitley and Tinós, 2022), in place.

        Each variable takes its state from one parent or the other. Where the differences are too
        tangled to solve exactly, some keep theirs from ``states``.
        """
        differing = (states != others).nonzero()[0]
        if not len(differing):
            return
        yield from self.eliminate(states, differing, CROSSOVER_BITS, others)
        self.decode_into(states, others)

    def decode_into(self, states: Ints, others: Ints | None = None) -> None:
        """Set the variables of the last elimination, which had these ``others``, to its best."""
        order, choices = self.eliminator.order, self.eliminator.decode()
        if others is not None:
            offered = others[order]
            choices = np.where(offered < 0, choices, np.where(choices, offered, states[order]))
        states[order] = choices
