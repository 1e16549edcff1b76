"""A circuit's answers to many variants of one case, which differ in a few findings."""

import math
from typing import NamedTuple

import numpy as np

from anytime_mpe.jit import Floats, Ints, ReadFloats, ReadInts, kernel, subroutine
from anytime_mpe.kernels.exact.circuit import Indices, Nodes
from anytime_mpe.kernels.exact.evaluation import POSTERIORS, answer
from anytime_mpe.kernels.exact.lanes import LANES


class Variants(NamedTuple):
    """The arguments of `answer`. Those after ``buffer`` have room for `LANES` cases."""

    nodes: Nodes
    scopes: Indices
    positions: Indices
    row_end: Indices
    terms: Indices
    one: int
    first_step: int
    buffer: Floats
    observed: Ints
    weights: Floats
    scores: Floats
    states: Ints
    posteriors: Floats


@subroutine
def row(number: int, length: int) -> slice:
    return slice(number * length, (number + 1) * length)


@subroutine
def lane_of(rows: np.ndarray, lane: int) -> slice:
    return row(lane, len(rows) // LANES)


@subroutine
def states_of(variants: Variants, variable: int) -> slice:
    return slice(variants.nodes[variable]["first"] - 1, variants.nodes[variable]["end"] - 1)


@subroutine
def copy(source: np.ndarray, target: np.ndarray) -> None:
    for at in range(len(source)):
        target[at] = source[at]


@subroutine
def enter(variants: Variants, case: ReadInts, soft: ReadFloats, lane: int) -> None:
    """``soft`` has the case's weights, or nothing."""
    weights = variants.weights[lane_of(variants.weights, lane)]
    weights[len(soft) :] = 0.0
    copy(soft, weights)
    copy(case, variants.observed[lane_of(variants.observed, lane)])


@subroutine
def evaluate(variants: Variants, goal: int, lanes: int) -> bool:
    """Returns False if a case is too extreme."""
    scores, is_extreme = variants.scores[:lanes], False
    answer(
        variants.nodes,
        variants.scopes,
        variants.positions,
        variants.row_end,
        variants.terms,
        variants.one,
        variants.first_step,
        variants.buffer,
        goal,
        variants.observed[: lane_of(variants.observed, lanes).start],
        variants.weights,
        scores,
        variants.states,
        variants.posteriors,
    )
    for score in scores:
        is_extreme |= math.isnan(score)
    return not is_extreme


@kernel
def retract_findings(
    variants: Variants,
    case: ReadInts,
    soft: ReadFloats,
    variables: ReadInts,
    marginals: Floats,
    scores: Floats,
) -> bool:
    """Write each variable's posterior, and log10 P(e), without its own finding.

    ``marginals`` goes by state, and ``scores`` by variable. Returns False if a case is too extreme.
    """
    observed, weights, posteriors = variants.observed, variants.weights, variants.posteriors
    for first in range(0, len(variables), LANES):
        block = variables[first : first + LANES]
        for lane in range(len(block)):
            enter(variants, case, soft, lane)
            observed[lane_of(observed, lane)][block[lane]] = -1
            weights[lane_of(weights, lane)][states_of(variants, block[lane])] = 0.0
        if not evaluate(variants, POSTERIORS, len(block)):
            return False
        for lane in range(len(block)):
            states = states_of(variants, block[lane])
            copy(posteriors[lane_of(posteriors, lane)][states], marginals[states])
            scores[block[lane]] = variants.scores[lane]
    return True
