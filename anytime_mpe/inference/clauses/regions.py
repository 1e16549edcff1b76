"""Chooses the part of an assignment that a repair must keep."""

import numpy as np

from anytime_mpe.inference.clauses.core_search import Encoded
from anytime_mpe.jit import Ints
from anytime_mpe.kernels.local.regions import grow_region
from anytime_mpe.kernels.random import random_state

FIRST_SHARE, GROWTH = 0.3, 1.1
COVERS_WHEN_STUCK = 5  # how often failed repairs have then covered a variable, on average


class Regions:
    """Connected regions, of a size at which about half of the repairs finish."""

    def __init__(self, clauses: Encoded, seed: int) -> None:
        self._clauses, self._rng = clauses, random_state(seed)
        self._share, self._covers = FIRST_SHARE, 0.0

    @property
    def are_stuck(self) -> bool:
        return self._covers > COVERS_WHEN_STUCK

    def fixed(self, states: Ints, kicks: bool) -> Ints:
        """The literals of ``states`` outside a new region, whose centre must move if ``kicks``."""
        net = self._clauses.net
        region = np.empty(1 + int(self._share * (len(states) - 1)), np.int64)
        inside = np.zeros(len(states), np.bool_)
        inside[region[: grow_region(net, states, -1, 1, region, inside, self._rng)]] = True
        literals = self._clauses.literal[net.state_start[:-1] + states]
        return np.append(literals[~inside], literals[region[: int(kicks)]] ^ 1)

    def record(self, finished: bool, moved: bool) -> None:
        self._covers = 0.0 if moved else self._covers + self._share
        self._share = min(1.0, self._share * GROWTH) if finished else self._share / GROWTH
