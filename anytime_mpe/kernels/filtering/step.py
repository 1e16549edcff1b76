"""One step of a filter: a fixed list of products and sums over dense tables.

The *arena* holds every table end to end. A *contraction* multiplies two of them, and sums or
maximises over some variables. A *region* is a run of contractions that takes one cluster's belief
to the next step. Running it backwards gives the posteriors (Darwiche, 2003).

The cell before each table bounds its least value above zero. Where a product could underflow, the
region is done in logarithms instead. So a zero is a true zero, and no state is ever lost. A belief
that is kept in logarithms has 0 in that cell.

A *state* has each variable's posterior, laid out as `Program.first` says, and then the beliefs.
"""

import math
from typing import Annotated, NamedTuple

import numpy as np
from numpy.typing import NDArray

from anytime_mpe.jit import Floats, Ints, ReadFloats, ReadInts, kernel, records, subroutine
from anytime_mpe.kernels.filtering.contraction import (
    LOG_MAX,
    LOG_SUM,
    SUM,
    Axes,
    Scratch,
    accumulate,
    contract,
)

_TABLES = ("out", "a", "b", "out_size", "a_size", "b_size")
CONTRACTION = np.dtype(
    [(n, np.int64) for n in (*_TABLES, "axis", "axis_end", "a_slope", "b_slope")]
)
REGION = np.dtype(
    [
        *((name, np.int64) for name in ("first", "end")),  # its contractions
        *((name, np.int64) for name in ("leaf", "leaf_end")),  # findings and posteriors they use
        *((name, np.int64) for name in ("read", "read_end")),  # whose posteriors it writes
        ("source", np.int64),  # where in the arena it takes the earlier belief, or 0
        ("belief", np.int64),  # where in a state its belief is, or 0
        ("forecast", np.int64),  # where in the arena it leaves its result for others, or 0
        ("is_counted", np.int64),  # whether its sum is a factor of P(e)
    ]
)
Contractions = Annotated[NDArray[np.void], records(CONTRACTION)]
Regions = Annotated[NDArray[np.void], records(REGION)]

LEAST = 1e-280
LEAST_BELIEF = 1e-200
FLOOR = 1e-12  # of a probability that one region takes from another, so that it rules nothing out
_LN10 = math.log(10.0)


class Program(NamedTuple):
    """The arena opens with three blocks that are laid out by `first`.

    They have each variable's findings, its posterior at the step before, and its forecast.
    """

    first: Ints  # variable -> its first state, with a cell before it; then the width, plus 1
    regions: Regions
    contractions: Contractions
    axes: Axes
    leaves: Ints  # the place and the size of each
    reads: Ints


@subroutine
def _lower(least: float, value: float) -> float:
    positive = value if value > 0 else 1.0
    return positive if positive < least else least


@subroutine
def _least(table: Floats) -> float:
    """The least value above zero, or 1. Four at a time, so that none waits for the one before."""
    a = b = c = d = 1.0
    for k in range(0, len(table) - 3, 4):
        a, b = _lower(a, table[k]), _lower(b, table[k + 1])
        c, d = _lower(c, table[k + 2]), _lower(d, table[k + 3])
    for k in range(len(table) // 4 * 4, len(table)):
        a = _lower(a, table[k])
    return min(a, b, c, d)


@subroutine
def _total(table: Floats, mode: int) -> float:
    """The sum or the maximum, four at a time too."""
    a = b = c = d = 0.0 if mode == SUM else -np.inf
    one = 1.0 if mode == SUM else 0.0
    for k in range(0, len(table) - 3, 4):
        a, b = accumulate(a, table[k], one, mode), accumulate(b, table[k + 1], one, mode)
        c, d = accumulate(c, table[k + 2], one, mode), accumulate(d, table[k + 3], one, mode)
    for k in range(len(table) // 4 * 4, len(table)):
        a = accumulate(a, table[k], one, mode)
    return accumulate(accumulate(a, b, one, mode), accumulate(c, d, one, mode), one, mode)


@subroutine
def _pass_up(steps: Contractions, axes: Axes, values: Floats, scratch: Scratch, mode: int) -> bool:
    """False if a product could underflow."""
    for number in range(len(steps)):
        step = steps[number]
        out, a, b = step["out"], step["a"], step["b"]
        one, other = values[a : a + step["a_size"]], values[b : b + step["b_size"]]
        if mode == SUM:
            values[out - 1] = values[a - 1] * values[b - 1]
            if values[out - 1] < LEAST:
                values[out - 1] = _least(one) * _least(other)
                if values[out - 1] < LEAST:
                    return False
        along = axes[step["axis"] : step["axis_end"]]
        contract(values[out : out + step["out_size"]], one, other, along, 0, scratch, mode)
    return True


@subroutine
def _pass_down(
    steps: Contractions, axes: Axes, values: Floats, slopes: Floats, scratch: Scratch, mode: int
) -> None:
    last = steps[len(steps) - 1]
    slopes[last["out"] : last["out"] + last["out_size"]] = 1.0 if mode == SUM else 0.0
    for number in range(len(steps) - 1, -1, -1):
        step = steps[number]
        a, b, along = step["a"], step["b"], axes[step["axis"] : step["axis_end"]]
        above = slopes[step["out"] :]
        if step["a_slope"]:
            contract(slopes[a : a + step["a_size"]], above, values[b:], along, 1, scratch, mode)
        if step["b_slope"]:
            contract(slopes[b : b + step["b_size"]], above, values[a:], along, 2, scratch, mode)


@subroutine
def _normalise(table: Floats, out: Floats, mode: int) -> float:
    """Return the logarithm of the sum, or of the maximum. A table in logarithms stays so."""
    total = _total(table, mode)
    scale, shift = (1.0 / total, 0.0) if mode == SUM else (1.0, total)
    for place in range(len(table)):
        out[place] = table[place] * scale - shift
    return np.log(total) if mode == SUM else total


@subroutine
def _exponentiate(table: Floats) -> None:
    for place in range(len(table)):
        table[place] = math.exp(table[place])


@subroutine
def _store(table: Floats, belief: Floats, mode: int) -> float:
    """``belief`` begins with its bound. It is left linear, if that loses nothing."""
    entries = belief[1 : 1 + len(table)]
    total, belief[0] = _normalise(table, entries, mode), 0.0
    if mode == SUM:
        belief[0] = _least(entries)
    elif mode == LOG_SUM:
        least = 0.0
        for place in range(len(entries)):
            if -np.inf < entries[place] < least:
                least = entries[place]
        if least > math.log(LEAST_BELIEF):
            _exponentiate(entries)
            belief[0] = math.exp(least)
    return total


@subroutine
def _write_posterior(findings: Floats, slopes: Floats, out: Floats, mode: int) -> None:
    for state in range(len(out)):
        out[state] = accumulate(
            0.0 if mode == SUM else -np.inf, findings[state], slopes[state], mode
        )
    if mode != SUM:
        _normalise(out, out, mode)
        _exponentiate(out)
    total = 0.0
    for state in range(len(out)):
        total += out[state]
    for state in range(len(out)):
        out[state] /= total  # which leaves a certain state at exactly 1


@subroutine
def _with_floor(table: Floats, out: Floats) -> None:
    """``out`` begins with its bound."""
    out[0] = 1.0
    for place in range(len(table)):
        out[place + 1] = table[place] if table[place] > FLOOR else FLOOR
        out[0] = min(out[0], out[place + 1])


@subroutine
def _enter(first: Ints, observed: ReadInts, weights: ReadFloats, values: Floats) -> float:
    """Likelihoods are scaled to a largest of 1. Return the log10 of what that leaves out."""
    left_out = 0.0
    for variable in range(len(observed)):
        start, size = first[variable], first[variable + 1] - first[variable] - 1
        values[start - 1] = 1.0
        for state in range(size):
            values[start + state] = observed[variable] < 0 or observed[variable] == state
        if len(weights):
            largest = -np.inf
            for place in range(start, start + size):
                largest = max(largest, weights[place])
            left_out += largest
            for place in range(start, start + size):
                if weights[place] < largest:
                    values[place] *= 10.0 ** max(weights[place] - largest, -320.0)
                    values[place] *= weights[place] > -np.inf
            values[start - 1] = _least(values[start : start + size])
    return left_out


@subroutine
def _copy(table: Floats, out: Floats, takes_logs: bool) -> None:
    if takes_logs:
        for place in range(len(table)):
            out[place] = np.log(table[place])
    else:
        for place in range(len(table)):
            out[place] = table[place]


@kernel
def advance(
    first: Ints,
    regions: Regions,
    contractions: Contractions,
    axes: Axes,
    leaves: Ints,
    reads: Ints,
    arena: Floats,
    scratch: Scratch,
    before: Floats,
    after: Floats,
    observed: ReadInts,
    weights: ReadFloats,
    maximises: bool,
) -> float:
    """Write the next state to ``after``, and return the log10 probability of the step's findings.

    ``arena`` has the values, their logarithms and their slopes. ``weights`` is empty, or has log10
    likelihoods laid out by ``first``. If the result is ``-inf``, ``after`` means nothing.
    """
    third, width = len(arena) // 3, first[len(first) - 1] - 1
    values, logs, slopes = arena[:third], arena[third : 2 * third], arena[2 * third :]
    score = _enter(first, observed, weights, values) * _LN10
    for variable in range(len(observed) if regions[0]["forecast"] else 0):
        start, end = first[variable], first[variable + 1] - 1
        _with_floor(before[start:end], values[width + start - 1 :])
    for number in range(len(regions)):
        region = regions[number]
        steps, source = contractions[region["first"] : region["end"]], region["source"]
        root, size = steps[len(steps) - 1]["out"], steps[len(steps) - 1]["out_size"]
        earlier = before[region["belief"] - 1 : region["belief"] + size]
        is_linear = not source or earlier[0] > 0
        mode, tables = LOG_MAX if maximises else SUM if is_linear else LOG_SUM, values
        while True:
            tables = values if mode == SUM else logs
            if source:
                _copy(earlier, tables[source - 1 :], mode != SUM and is_linear)
            for leaf in range(region["leaf"], region["leaf_end"] if mode != SUM else 0, 2):
                start = leaves[leaf]
                _copy(values[start : start + leaves[leaf + 1]], logs[start:], True)
            if _pass_up(steps, axes, tables, scratch, mode):
                break
            mode = LOG_SUM
        result = tables[root : root + size]
        if region["belief"]:
            total = _store(result, after[region["belief"] - 1 :], mode)
        else:
            total = _normalise(result, result, mode)
        if not total > -np.inf:
            return -np.inf
        score += total if region["is_counted"] else 0.0
        if region["forecast"]:
            if mode != SUM:
                _exponentiate(result)
            _with_floor(result, values[region["forecast"] - 1 :])
        if maximises or region["read"] == region["read_end"]:
            continue
        _pass_down(steps, axes, tables, slopes, scratch, mode)
        for read in range(region["read"], region["read_end"]):
            start, end = first[reads[read]], first[reads[read] + 1] - 1
            _write_posterior(tables[start:end], slopes[start:end], after[start:end], mode)
    return score / _LN10
