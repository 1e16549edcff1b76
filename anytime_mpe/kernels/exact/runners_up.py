"""The best few answers to a marginal MAP. Each splits the rest of its subspace (Lawler, 1972)."""

from typing import NamedTuple

import numpy as np

from anytime_mpe.jit import Floats, Ints, ReadFloats, ReadInts, kernel, subroutine
from anytime_mpe.kernels.exact.evaluation import BEST
from anytime_mpe.kernels.exact.lanes import LANES
from anytime_mpe.kernels.exact.variants import (
    Variants,
    copy,
    enter,
    evaluate,
    lane_of,
    row,
    states_of,
)


class Subspaces(NamedTuple):
    """Each agrees with its parent's best on the variables before its place, and differs there."""

    parents: Ints
    places: Ints
    scores: Floats  # of the best in each, or -inf once that is listed
    states: Ints  # of the best in each


@subroutine
def _restrict(variants: Variants, over: ReadInts, spaces: Subspaces, space: int, lane: int) -> None:
    observed = variants.observed[lane_of(variants.observed, lane)]
    weights = variants.weights[lane_of(variants.weights, lane)]
    place, parent = spaces.places[space], spaces.parents[space]
    for variable in over[:place]:
        observed[variable] = spaces.states[parent * variants.one + variable]
    while parent >= 0 and spaces.places[space] == place:
        excluded = spaces.states[parent * variants.one + over[place]]
        weights[states_of(variants, over[place])][excluded] = -np.inf
        space, parent = parent, spaces.parents[parent]


@subroutine
def _solve(
    variants: Variants,
    case: ReadInts,
    soft: ReadFloats,
    over: ReadInts,
    spaces: Subspaces,
    start: int,
    stop: int,
) -> bool:
    for first in range(start, stop, LANES):
        lanes = min(LANES, stop - first)
        for lane in range(lanes):
            enter(variants, case, soft, lane)
            _restrict(variants, over, spaces, first + lane, lane)
        if not evaluate(variants, BEST, lanes):
            return False
        copy(variants.scores[:lanes], spaces.scores[first:])
        copy(variants.states[: lanes * variants.one], spaces.states[first * variants.one :])
    return True


@subroutine
def _split(case: ReadInts, over: ReadInts, spaces: Subspaces, parent: int, count: int) -> int:
    for place in range(spaces.places[parent], len(over)):
        if case[over[place]] < 0:
            spaces.parents[count], spaces.places[count] = parent, place
            count += 1
    return count


@subroutine
def _best(scores: Floats) -> int:
    best = 0
    for space in range(len(scores)):
        best = space if scores[space] > scores[best] else best
    return best


@kernel
def rank_answers(
    variants: Variants,
    cases: ReadInts,
    soft: ReadFloats,
    over: ReadInts,
    spaces: Subspaces,
    top_k: int,
    states: Ints,
    scores: Floats,
) -> None:
    """Write ``top_k`` answers for each case. ``scores`` must hold -inf.

    A case that is too extreme gets NaN first.
    """
    one, length = variants.one, len(variants.observed) // LANES
    for number in range(len(scores) // top_k):
        case, solved, count = cases[row(number, length)], 0, 1
        spaces.parents[0], spaces.places[0] = -1, 0
        for rank in range(number * top_k, (number + 1) * top_k):
            if not _solve(variants, case, soft, over, spaces, solved, count):
                scores[number * top_k] = np.nan
                break
            best = _best(spaces.scores[:count])
            if spaces.scores[best] == -np.inf:
                break
            scores[rank], spaces.scores[best] = spaces.scores[best], -np.inf
            copy(spaces.states[row(best, one)], states[row(rank, one)])
            solved, count = count, _split(case, over, spaces, best, count)
