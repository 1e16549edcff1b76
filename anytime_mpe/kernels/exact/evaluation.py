"""Answers queries with a circuit, one case at a time or several side by side.

Each node has a bound on its least and its most value above zero. Where those would leave the safe
range, the node is measured and scaled by a power of two, which rounds nothing. If it is too wide
even so, the case is given up. So nothing ever underflows on the way up, and a zero is a true zero.
"""

import math
from typing import Any

import numpy as np

from anytime_mpe.jit import Floats, Ints, ReadFloats, ReadInts, kernel, subroutine
from anytime_mpe.kernels.exact.circuit import LEAST, MOST, ZERO, Indices, Nodes, locate
from anytime_mpe.kernels.exact.lanes import LANES, combine

BEST, EVIDENCE, POSTERIORS, ENTRY_POSTERIORS = range(4)
# By node and lane, `ranges` has these. The first lane's bounds hold for all lanes.
_LEAST, _MOST, _SCALE = 0, 1, 2
# After the nodes, it has by lane what the last node's value leaves out.
_EXPONENT, _LOG10 = 0, 1
_Arrays = tuple[Indices, Indices, Floats, Floats]  # row ends, terms, values and slopes


@subroutine
def _enter_findings(
    nodes: Nodes,
    observed: ReadInts,
    weights: ReadFloats,
    variables: int,
    values: Floats,
    ranges: Floats,
    lane: int,
    lanes: int,
) -> None:
    """The nodes of the findings must hold ones."""
    for variable in range(len(observed)):
        if observed[variable] >= 0:
            first, end = nodes[variable]["first"], nodes[variable]["end"]
            for position in range(first, end):
                values[position * lanes + lane] = position == first + observed[variable]
    left_out = 0.0
    for variable in range(variables if len(weights) else 0):
        first, end = nodes[variable]["first"], nodes[variable]["end"]
        largest = -np.inf
        for position in range(first, end):
            largest = max(largest, weights[position - 1])
        left_out += largest
        for position in range(first, end):
            weight = weights[position - 1]
            if weight == -np.inf:
                values[position * lanes + lane] = 0.0
            elif weight < largest:
                factor = 10.0 ** (weight - largest)
                if factor < LEAST:
                    left_out, factor = np.nan, 1.0
                values[position * lanes + lane] *= factor
                ranges[3 * variable * lanes] = min(ranges[3 * variable * lanes], factor)
    totals = ranges[3 * len(nodes) * lanes :]
    totals[_EXPONENT * lanes + lane], totals[_LOG10 * lanes + lane] = 0.0, left_out


@subroutine
def _rescale(own: Floats, bounds: Floats, totals: Floats, lanes: int) -> None:
    bounds[_LEAST * lanes] = bounds[_MOST * lanes] = 1.0
    for lane in range(lanes):
        least, most = np.inf, 0.0
        for place in range(lane, len(own), lanes):
            value = own[np.uint64(place)]
            least, most = min(least, value if value > 0 else np.inf), max(most, value)
        if most == 0:
            continue
        exponent = (math.frexp(least)[1] + math.frexp(most)[1]) // 2
        scale = math.ldexp(1.0, -exponent)
        if least * scale < LEAST or most * scale > MOST:
            scale, totals[_LOG10 * lanes + lane] = 0.0, np.nan
        else:
            bounds[_LEAST * lanes] = min(bounds[_LEAST * lanes], least * scale)
            bounds[_MOST * lanes] = max(bounds[_MOST * lanes], most * scale)
        for place in range(lane, len(own), lanes):
            own[np.uint64(place)] *= scale
        bounds[_SCALE * lanes + lane] = scale
        totals[_EXPONENT * lanes + lane] += exponent


@subroutine
def _clear(values: Floats, node: Any, lanes: int) -> None:
    for place in range(np.uint64(node["first"] * lanes), np.uint64(node["end"] * lanes)):
        values[place] = 0.0


@subroutine
def _multiply(
    nodes: Nodes,
    number: int,
    row_end: Indices,
    terms: Indices,
    values: Floats,
    summed: bool,
    lanes: int,
) -> None:
    outer, start = nodes[nodes[number]["outer"]], np.uint64(nodes[number]["first_term"])
    for row in range(np.uint64(outer["first"]), np.uint64(outer["end"])):
        end = np.uint64(row_end[row])
        if lanes > 1 or values[row] > 0:
            for term in range(start, end):
                factor, result = terms[term + term], terms[term + term + np.uint64(1)]
                combine(values, result, values, row, values, factor, summed, lanes)
        start = end


@subroutine
def _pass_up(
    nodes: Nodes,
    first_step: int,
    row_end: Indices,
    terms: Indices,
    values: Floats,
    ranges: Floats,
    sums_all: bool,
    lanes: int,
) -> None:
    for number in range(first_step, len(nodes)):
        step, bounds = nodes[number], ranges[3 * number * lanes :]
        _clear(values, step, lanes)
        outer, inner = ranges[3 * step["outer"] * lanes :], ranges[3 * step["inner"] * lanes :]
        least, most = outer[0] * inner[0], outer[_MOST * lanes] * inner[_MOST * lanes]
        if step["variable"] >= 0 and (sums_all or step["summed"]):
            _multiply(nodes, number, row_end, terms, values, True, lanes)
            most *= nodes[step["variable"]]["entries"]
        else:
            _multiply(nodes, number, row_end, terms, values, False, lanes)
        bounds[_LEAST * lanes], bounds[_MOST * lanes] = least, most
        for lane in range(lanes):
            bounds[_SCALE * lanes + lane] = 1.0
        if least < LEAST or most > MOST:
            own = values[step["first"] * lanes : step["end"] * lanes]
            _rescale(own, bounds, ranges[3 * len(nodes) * lanes :], lanes)


@subroutine
def _scale_slopes(step: Any, values: Floats, slopes: Floats, scales: Floats, lanes: int) -> None:
    """Those of zeros become 0, since they might overflow."""
    first, end = np.uint64(step["first"] * lanes), np.uint64(step["end"] * lanes)
    for place in range(first, end):
        slope = slopes[place]
        slopes[place] = slope if values[place] > 0 else 0.0
    for lane in range(lanes):
        if scales[lane] != 1:
            for row in range(step["first"], step["end"]):
                slopes[np.uint64(row * lanes + lane)] *= scales[lane]


@subroutine
def _hand_down(outer: Any, start: Any, arrays: _Arrays, to_outer: bool, to_inner: bool) -> None:
    row_end, terms, values, slopes = arrays
    for row in range(np.uint64(outer["first"]), np.uint64(outer["end"])):
        end, value, total = np.uint64(row_end[row]), values[row], 0.0
        if value > 0:
            for term in range(start, end):
                factor, slope = terms[term + term], slopes[terms[term + term + np.uint64(1)]]
                if to_outer:
                    total += slope * values[factor]
                if to_inner:
                    slopes[factor] += slope * value
        if to_outer:
            slopes[row] = total
        start = end


@subroutine
def _hand_down_lanes(
    outer: Any, start: Any, arrays: _Arrays, to_outer: bool, to_inner: bool
) -> None:
    row_end, terms, values, slopes = arrays
    if to_outer:
        _clear(slopes, outer, LANES)
    for row in range(np.uint64(outer["first"]), np.uint64(outer["end"])):
        end = np.uint64(row_end[row])
        for term in range(start, end):
            factor, result = terms[term + term], terms[term + term + np.uint64(1)]
            if to_outer:
                combine(slopes, row, slopes, result, values, factor, True, LANES)
            if to_inner:
                combine(slopes, factor, slopes, result, values, row, True, LANES)
        start = end


@subroutine
def _pass_down(
    nodes: Nodes,
    first_step: int,
    first_unasked: int,
    row_end: Indices,
    terms: Indices,
    values: Floats,
    slopes: Floats,
    ranges: Floats,
    lanes: int,
) -> None:
    """Where a value is above zero, its slope becomes its posterior divided by it.

    The nodes from ``first_unasked`` up to the steps get no slopes.
    """
    for place in range(nodes[-1]["first"] * lanes, nodes[-1]["end"] * lanes):
        slopes[place] = 1.0 / values[place]
    for number in range(len(nodes) - 1, first_step - 1, -1):
        step, scales = nodes[number], ranges[(3 * number + _SCALE) * lanes :]
        _scale_slopes(step, values, slopes, scales, lanes)
        outer, inner = nodes[step["outer"]], nodes[step["inner"]]
        to_outer = not first_unasked <= step["outer"] < first_step
        to_inner = not first_unasked <= step["inner"] < first_step
        if to_inner:
            _clear(slopes, inner, lanes)
        arrays, start = (row_end, terms, values, slopes), np.uint64(step["first_term"])
        if lanes > 1:
            _hand_down_lanes(outer, start, arrays, to_outer, to_inner)
        elif not to_inner:  # with constants, each call has a loop without these tests
            _hand_down(outer, start, arrays, True, False)
        elif not to_outer:
            _hand_down(outer, start, arrays, False, True)
        else:
            _hand_down(outer, start, arrays, True, True)


@subroutine
def _decode(
    nodes: Nodes,
    first_step: int,
    scopes: Indices,
    positions: Indices,
    values: Floats,
    states: Ints,
    lanes: int,
) -> None:
    for number in range(len(nodes) - 1, first_step - 1, -1):
        variable = nodes[number]["variable"]
        if variable < 0:
            continue
        outer, outer_stride = locate(nodes, scopes, nodes[number]["outer"], states, variable)
        inner, inner_stride = locate(nodes, scopes, nodes[number]["inner"], states, variable)
        best, choice = 0.0, 0
        for state in range(nodes[variable]["entries"]):
            value = values[np.uint64(positions[np.uint64(outer + state * outer_stride)] * lanes)]
            value *= values[np.uint64(positions[np.uint64(inner + state * inner_stride)] * lanes)]
            choice, best = state if value > best else choice, max(best, value)
        states[variable] = choice


@subroutine
def _write_posteriors(
    nodes: Nodes, variables: int, values: Floats, slopes: Floats, out: Floats, lanes: int
) -> None:
    for variable in range(variables):
        first, end, total = nodes[variable]["first"], nodes[variable]["end"], 0.0
        for position in range(first, end):
            value = values[position * lanes]
            out[position - 1] = value * slopes[position * lanes] if value > 0 else 0.0
            total += out[position - 1]
        for position in range(first, end):
            out[position - 1] = out[position - 1] / total if total > 0 else 0.0


@subroutine
def _log10_result(value: float, totals: Floats, lanes: int) -> float:
    """It does not depend on which nodes were scaled, so a case gives the same in any company."""
    fraction, exponent = math.frexp(value)
    exponent += int(totals[_EXPONENT * lanes])
    beyond = exponent if abs(exponent) > 1000 else 0
    log10 = np.log10(math.ldexp(fraction, exponent - beyond)) + beyond * math.log10(2.0)
    return log10 + totals[_LOG10 * lanes]


@subroutine
def _answer(
    nodes: Nodes,
    scopes: Indices,
    positions: Indices,
    row_end: Indices,
    terms: Indices,
    one: int,
    first_step: int,
    buffer: Floats,
    goal: int,
    observed: ReadInts,
    weights: ReadFloats,
    scores: Floats,
    states: Ints,
    posteriors: Floats,
    lanes: int,
) -> float:
    size, cases, score = len(row_end) * lanes, len(scores), 0.0
    values, slopes, ranges = buffer[:size], buffer[size : 2 * size], buffer[2 * size :]
    variables = len(observed) // cases
    width = nodes[variables]["first"] - 1
    for first in range(0, cases, lanes):
        values[(ZERO + 1) * lanes : nodes[one]["first"] * lanes] = 1.0
        for variable in range(variables):
            ranges[3 * variable * lanes] = 1.0
        for case in range(first, min(first + lanes, cases)):
            own, soft = observed[case * variables :], weights[case * width : (case + 1) * width]
            _enter_findings(
                nodes, own[:variables], soft, variables, values, ranges, case - first, lanes
            )
        _pass_up(nodes, first_step, row_end, terms, values, ranges, goal != BEST, lanes)
        if goal >= POSTERIORS:
            unasked = one if goal == POSTERIORS else first_step
            _pass_down(nodes, first_step, unasked, row_end, terms, values, slopes, ranges, lanes)
        for case in range(first, min(first + lanes, cases)):
            lane, totals = values[case - first :], ranges[3 * len(nodes) * lanes + case - first :]
            score = scores[case] = _log10_result(lane[nodes[-1]["first"] * lanes], totals, lanes)
            if goal == BEST:
                _decode(nodes, first_step, scopes, positions, lane, states[case * one :], lanes)
            elif goal >= POSTERIORS:
                out = posteriors[case * width :]
                _write_posteriors(nodes, variables, lane, slopes[case - first :], out, lanes)
    return score


@kernel
def answer(
    nodes: Nodes,
    scopes: Indices,
    positions: Indices,
    row_end: Indices,
    terms: Indices,
    one: int,
    first_step: int,
    buffer: Floats,
    goal: int,
    observed: ReadInts,
    weights: ReadFloats,
    scores: Floats,
    states: Ints,
    posteriors: Floats,
) -> float:
    """Answer a case for each of ``scores``, and return the last score.

    ``buffer`` has the values, their slopes and the ranges, for one lane or for all. The arrays
    after it have their cases end to end; ``weights`` may be empty, and so may unused outputs.
    """
    circuit = nodes, scopes, positions, row_end, terms, one, first_step
    cases = goal, observed, weights, scores, states, posteriors
    if len(buffer) == 2 * len(row_end) + 3 * len(nodes) + 2:
        return _answer(*(circuit + (buffer,) + cases + (1,)))  # noqa: RUF005
    return _answer(*(circuit + (buffer,) + cases + (LANES,)))  # noqa: RUF005
