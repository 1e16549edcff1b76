"""The entropy of each test given the faults, by a pass for each joint state of its border."""

from typing import NamedTuple

import numpy as np

from anytime_mpe.jit import Flags, Floats, Ints, ReadFlags, ReadFloats, ReadInts, kernel, subroutine
from anytime_mpe.kernels.exact.evaluation import POSTERIORS
from anytime_mpe.kernels.exact.lanes import LANES
from anytime_mpe.kernels.exact.variants import Variants, enter, evaluate, lane_of, row, states_of
from anytime_mpe.kernels.network import Network
from anytime_mpe.kernels.powers import log10
from anytime_mpe.kernels.sums.diagnosis import BITS_PER_DIGIT, find_borders
from anytime_mpe.kernels.tables.directed_graph import Leaves


class Borders(NamedTuple):
    """Room for the borders of one case's tests."""

    rows: Flags  # by test and fault
    counts: Floats  # by test, the joint states of its border
    homes: Ints  # by test, the one in whose border it is summed
    listed: Ints  # the faults of one border, and its tests
    flags: Flags  # four for each variable
    numbers: Ints  # two for each variable


@subroutine
def _possible_states(marginals: ReadFloats) -> int:
    count = 0
    for marginal in marginals:
        count += marginal > 0
    return count


@subroutine
def _observe(
    variants: Variants, border: ReadInts, marginals: ReadFloats, joint: int, lane: int
) -> None:
    observed = variants.observed[lane_of(variants.observed, lane)]
    for variable in border:
        own = marginals[states_of(variants, variable)]
        joint, choice = divmod(joint, _possible_states(own))
        while choice >= 0:
            observed[variable] += 1
            choice -= own[observed[variable]] > 0


@subroutine
def _entropy(chances: Floats) -> float:
    digits = 0.0
    for chance in chances:
        if chance > 1e-300:
            digits -= chance * log10(chance)
    return digits * BITS_PER_DIGIT


@kernel
def add_entropies(
    variants: Variants,
    case: ReadInts,
    soft: ReadFloats,
    marginals: ReadFloats,
    evidence: float,
    border: ReadInts,
    start: int,
    stop: int,
    tests: ReadInts,
    bits: Floats,
) -> bool:
    """Add by variable each test's entropy in these joint states, weighted by their posteriors.

    Only states with a marginal above zero count. Returns False if a case is too extreme.
    """
    for first in range(start, stop, LANES):
        lanes = min(LANES, stop - first)
        for lane in range(lanes):
            enter(variants, case, soft, lane)
            _observe(variants, border, marginals, first + lane, lane)
        if not evaluate(variants, POSTERIORS, lanes):
            return False
        for lane in range(lanes):
            weight = 10.0 ** (variants.scores[lane] - evidence)
            posteriors = variants.posteriors[lane_of(variants.posteriors, lane)]
            for test in tests[: len(tests) if weight > 0 else 0]:
                bits[test] += weight * _entropy(posteriors[states_of(variants, test)])
    return True


@subroutine
def _find_borders(
    net: Network,
    leaves: Leaves,
    case: ReadInts,
    is_soft: ReadFlags,
    faults: ReadInts,
    tests: ReadInts,
    room: Borders,
) -> None:
    count = len(net.sizes)
    known, needed, column = room.flags[:count], room.flags[count : 2 * count], room.numbers[:count]
    for variable in range(count):
        known[variable] = net.sizes[variable] == 1 or (variable < len(case) and case[variable] >= 0)
        column[variable] = -1
    for place in range(len(faults)):
        column[faults[place]] = -1 if known[faults[place]] else place
        known[faults[place]] = True
    for variable in range(count):
        needed[variable] = known[variable] or (variable < len(case) and is_soft[variable])
    room.rows[:] = False
    flags, queue = room.flags[2 * count :], room.numbers[count:]
    find_borders(net, leaves, known, needed, column, tests, room.rows, flags, queue)


@subroutine
def _count_states(
    variants: Variants, marginals: ReadFloats, faults: ReadInts, border: Flags
) -> float:
    count = 1.0
    for place in range(len(faults)):
        if border[place]:
            count *= _possible_states(marginals[states_of(variants, faults[place])])
    return count


@subroutine
def _holds(wide: Flags, narrow: Flags) -> bool:
    holds = True
    for place in range(len(wide)):
        holds &= wide[place] or not narrow[place]
    return holds


@subroutine
def _choose_homes(room: Borders, faults: int) -> float:
    """The largest border takes all that it holds, and so on. Returns the joint states of all."""
    counts, homes, total = room.counts, room.homes, 0.0
    homes[:] = -1
    while True:
        home = -1
        for test in range(len(homes)):
            if homes[test] < 0 and counts[test] > (0.0 if home < 0 else counts[home]):
                home = test
        if home < 0:
            return total
        total += counts[home]
        for test in range(len(homes)):
            is_open = homes[test] < 0 and counts[test] > 0
            if is_open and _holds(room.rows[row(home, faults)], room.rows[row(test, faults)]):
                homes[test] = home


@subroutine
def _list_group(room: Borders, faults: ReadInts, tests: ReadInts, home: int) -> tuple[int, int]:
    """Returns where its border ends in ``room.listed``, and where its tests do."""
    count = 0
    for place in range(len(faults)):
        room.listed[count] = faults[place]
        count += room.rows[home * len(faults) + place]
    middle = count
    for place in range(len(tests)):
        room.listed[count] = tests[place]
        count += room.homes[place] == home
    return middle, count


@kernel
def find_entropies(
    variants: Variants,
    cases: ReadInts,
    soft: ReadFloats,
    is_soft: ReadFlags,
    net: Network,
    leaves: Leaves,
    faults: ReadInts,
    tests: ReadInts,
    most_passes: float,
    room: Borders,
    posteriors: ReadFloats,
    scores: Floats,
    bits: Floats,
) -> None:
    """Add by case and variable the entropy of each test that is not observed.

    The cases have these ``posteriors``, and these ``scores`` as log10 P(e). A score becomes NaN if
    the case is too extreme, or takes too many passes.
    """
    length, width = len(cases) // len(scores), len(posteriors) // len(scores)
    for number in range(len(scores)):
        case, marginals = cases[row(number, length)], posteriors[row(number, width)]
        if not scores[number] > -np.inf:
            continue
        _find_borders(net, leaves, case, is_soft, faults, tests, room)
        for test in range(len(tests)):
            count = _count_states(variants, marginals, faults, room.rows[row(test, len(faults))])
            room.counts[test] = count if case[tests[test]] < 0 else 0.0
        is_found = _choose_homes(room, len(faults)) <= most_passes
        for home in range(len(tests)):
            if is_found and room.homes[home] == home:
                middle, end = _list_group(room, faults, tests, home)
                is_found = add_entropies(
                    variants,
                    case,
                    soft,
                    marginals,
                    scores[number],
                    room.listed[:middle],
                    0,
                    int(room.counts[home]),
                    room.listed[middle:end],
                    bits[row(number, length)],
                )
        scores[number] = scores[number] if is_found else np.nan
