"""The intervals of a filter's estimates. ``benchmarks/streams.py`` measures how well they hold."""

from typing import NamedTuple

import numpy as np

from anytime_mpe.jit import Floats, Ints

# Half the width, in log odds, was fitted to generated models whose posteriors are known.
LEAST_WIDTH, WIDTH_OF_NO_CLUSTER, MOST_FOR_A_CLUSTER = 0.03, 7.0, 2.5
PER_OWN_CHANGE, PER_NEARBY_CHANGE = 0.5, 1.5
MOST_CHANGE = 3.0  # a larger one is mostly between probabilities that are both tiny
LEAST_LEFT_OUT, MOST_LEFT_OUT = 0.002, 0.2
NEVER_FADING = 4  # what is left out counts so many times for a variable that never changes
NEIGHBOURS = 12
_LEAST_ODDS, _LEAST_TELLING = 1e-9, 1e-6


class Doubts(NamedTuple):
    """By variable, what is known beforehand of its estimate."""

    members: Ints  # how many variables its cluster has, or -1 if it is exact
    left_out: Floats  # how strongly the variables outside that cluster bear on it, together
    neighbours: Ints  # a row of `NEIGHBOURS` variables


def half_widths(doubts: Doubts, variables: Ints, changes: Floats) -> Floats:
    """``changes`` has how far the clusters moved each variable from its coarsest estimate.

    A small cluster, strong ties across its border, and large changes nearby all mean more error.
    """
    members = np.maximum(doubts.members[variables], 1)
    widths = LEAST_WIDTH + np.minimum(WIDTH_OF_NO_CLUSTER / 2.0**members, MOST_FOR_A_CLUSTER)
    widths += PER_OWN_CHANGE * changes[variables]
    widths += PER_NEARBY_CHANGE / NEIGHBOURS * changes[doubts.neighbours[variables]].sum(axis=1)
    left_out = doubts.left_out[variables].clip(LEAST_LEFT_OUT, MOST_LEFT_OUT)
    return widths * np.sqrt(left_out / MOST_LEFT_OUT)


def mean_changes(posteriors: Floats, coarse: Floats, first: Ints) -> Floats:
    """By variable, in log odds. Both are laid out by ``first``, with a zero before each."""
    changes = np.abs(_log_odds(posteriors, _LEAST_TELLING) - _log_odds(coarse, _LEAST_TELLING))
    return np.add.reduceat(changes.clip(max=MOST_CHANGE), first[:-1] - 1) / (
        first[1:] - first[:-1] - 1
    )


def interval_ends(values: Floats, widths: Floats) -> Floats:
    """A row for each probability. A width of zero makes it exact."""
    odds, ends = _log_odds(values, _LEAST_ODDS), np.empty((len(values), 2))
    ends[:, 0] = np.maximum(1 / (1 + np.exp(widths - odds)) - _LEAST_ODDS, 0.0)
    ends[:, 1] = np.minimum(1 / (1 + np.exp(-widths - odds)) + _LEAST_ODDS, 1.0)
    ends[widths == 0] = values[widths == 0, None]
    return ends


def _log_odds(probabilities: Floats, least: float) -> Floats:
    return np.log((probabilities + least) / (1 + least - probabilities))
