"""Ways to choose the next variable to move.

Each looks at a window of at most ``window`` candidates from a random place in the ranking, so its
cost does not grow with the network. With no more candidates than that, it sees them all.
"""

import numpy as np

from anytime_mpe.jit import Ints, subroutine
from anytime_mpe.kernels.landscape import UNSET
from anytime_mpe.kernels.random import random_below, random_unit
from anytime_mpe.kernels.walk import Gains


@subroutine
def best_variable(
    gains: Gains, count: int, window: int, released: Ints, now: int, record: float, rng: Ints
) -> int:
    """The highest gain among the first ``count`` ranked variables; UNSET if none may move.

    A variable is tabu until the time in ``released``, unless it gains more than ``record``.
    """
    chosen, highest, place = UNSET, -np.inf, random_below(rng, count)
    for _ in range(min(count, window)):
        variable = gains.ranked[np.uint64(place)]
        gain = gains.gain[np.uint64(variable)]
        if gain > highest and (released[variable] <= now or gain > record):
            chosen, highest = variable, gain
        place = place + 1 if place + 1 < count else 0
    return chosen


@subroutine
def weighted_variable(gains: Gains, window: int, rng: Ints) -> int:
    """An improving variable, drawn in proportion to its gain; UNSET if there is none."""
    count = gains.improving[0]
    chosen, total, place = UNSET, 0.0, random_below(rng, count)
    for _ in range(min(count, window)):
        variable = gains.ranked[place]
        total += gains.gain[variable]
        chosen = variable if total * random_unit(rng) < gains.gain[variable] else chosen
        place = place + 1 if place + 1 < count else 0
    return chosen
