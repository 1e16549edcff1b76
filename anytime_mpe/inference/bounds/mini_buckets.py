"""Sizes mini-buckets to the work and the memory at hand."""

import math
from collections.abc import Iterator
from functools import partial

from anytime_mpe.inference.elimination.eliminator import NO_SPLITTING, Eliminator
from anytime_mpe.inference.elimination.ordering import EliminationOrder
from anytime_mpe.inference.task import Sliced
from anytime_mpe.jit import Flags
from anytime_mpe.kernels.network import Network

# Effort counts table entries added up, about 3 billion a second. Other work is scaled to match.
FIRST_EFFORT, FIRST_EFFORT_PER_ENTRY = 1_000_000, 8
EFFORT_GROWTH = 3.5
EXACT_ALLOWANCE = 3  # an exact elimination ends the job, so it may take this many times the effort
MESSAGE_MEMORY_SHARE = 0.7


def rounds_of_effort(net: Network, least: float = 0) -> Iterator[float]:
    """The effort for each of a solver's rounds, without end."""
    effort = float(max(least, FIRST_EFFORT, FIRST_EFFORT_PER_ENTRY * len(net.values)))
    while True:
        yield effort
        effort *= EFFORT_GROWTH


def fit_mini_buckets(
    eliminator: Eliminator,
    order: EliminationOrder,
    effort: float,
    room: float,
    summed: Flags | None = None,
) -> Sliced[None]:
    """Lay out about the largest mini-buckets that fit in ``effort`` and in ``room`` bytes."""
    lay_out = partial(eliminator.lay_out, order.variables, summed=summed)
    if order.cost < EXACT_ALLOWANCE * effort / 3:
        yield from lay_out(limit=NO_SPLITTING)
        if eliminator.message_bytes <= room:
            return
    fitting, too_large = 1.0, math.inf
    limit = max(4.0, effort / (4 * len(order.variables) or 1))
    while True:
        yield from lay_out(limit=limit)
        yield
        load = max(eliminator.totals["work"] / effort, eliminator.message_bytes / room)
        if load <= 1.4 and eliminator.message_bytes <= room:
            fitting = limit
            if load > 0.6 or not eliminator.totals["splits"] or too_large <= 2.1 * limit:
                return
            limit = min(limit / load, math.sqrt(limit * too_large), NO_SPLITTING)
        elif limit <= 2.1 * fitting:
            yield from lay_out(limit=fitting)
            return
        else:
            too_large, limit = (
                limit,
                max(limit / max(load, 2), math.sqrt(limit * fitting) / 8, 1.5 * fitting),
            )
