"""A quick rule for the next step, in the manner of Heckerman, Breese and Rommelse (1995).

It orders the repairs by how much the worlds need them, over their cost. A test comes first if that
makes the order cheaper, and cheaper than if the test came after the first repair (Jensen and
others, 2001). Of several such tests, the one that saves most for its cost comes first. Unlike in
their work, a world may need several repairs.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from anytime_mpe.jit import Flags, Floats, Ints, subroutine
from anytime_mpe.kernels.repairs.device import Device, FloatRows, IntRows
from anytime_mpe.kernels.repairs.worlds import GIVE_UP, Steps, Worlds

# Few worlds say little, so what was known a step earlier counts as so many more.
EARLIER_WORLDS = 6.0
LEAST_WORLDS_FOR_TESTS = 6
ROUNDING = 1e-9
MOST_OUTCOMES = 16  # the rule takes a test's further states as one


class QuickRule(NamedTuple):
    """The rule's working arrays. Most have a row for each outcome of a test."""

    tests: Ints  # that it considers
    values: Floats  # by step: what the latest choice expected it to cost
    members: Ints  # the worlds at hand; the next three go by their places here
    outcomes: Ints
    needs: IntRows  # those that are left, ended by -1
    portions: Floats  # the weight, divided among them
    wanted: Ints  # the repairs that some member needs, the most promising first
    shares: FloatRows  # by repair
    ranks: IntRows
    order: IntRows
    ends: FloatRows  # by rank: the weight that is mended there
    later_ends: FloatRows  # the same if the first repair of all is done before
    weights: Floats
    counts: Ints


@subroutine
def _sort(steps: Steps, shares: Floats, order: NDArray[np.integer]) -> None:
    """By share over cost. An insertion sort, since the order is short and often nearly right."""
    for place in range(1, len(order)):
        repair = order[place]
        share, cost = shares[repair], steps.costs[repair]
        while place and share * steps.costs[order[place - 1]] > shares[order[place - 1]] * cost:
            order[place] = order[place - 1]
            place -= 1
        order[place] = repair


@subroutine
def _order_cost(steps: Steps, order: NDArray[np.integer], ends: Floats, done: int) -> float:
    """Of following ``order`` without ``done``, and giving up at the best time."""
    weight = ends[len(order)]
    can_stop = steps.give_up < np.inf
    total = steps.give_up * weight if can_stop else 0.0
    for rank in range(len(order) - 1, -1, -1):
        weight += ends[rank]
        total += weight * steps.costs[order[rank]] * (order[rank] != done)
        if can_stop:
            total = min(total, steps.give_up * weight)
    return total


@subroutine
def _enlist(worlds: Worlds, rule: QuickRule, members: Ints, done: Flags) -> None:
    for place, world in enumerate(members):
        left = 0
        for repair in worlds.needs[world]:
            if repair < 0:
                break
            rule.needs[place, left] = repair
            left += not done[repair]
        rule.members[place], rule.needs[place, left] = world, -1
        rule.portions[place] = worlds.weights[world] / max(left, 1)


@subroutine
def _tally(worlds: Worlds, rule: QuickRule, count: int, variable: int, outcomes: int) -> None:
    """Add up the members' needs by their state of ``variable``."""
    for outcome in range(outcomes):
        rule.weights[outcome], rule.counts[outcome] = 0.0, 0
        for repair in range(rule.shares.shape[1]):
            rule.shares[outcome, repair] = 0.0
    for place in range(count):
        world = rule.members[place]
        outcome = rule.outcomes[place] = min(worlds.states[world, variable], outcomes - 1)
        rule.weights[outcome] += worlds.weights[world]
        rule.counts[outcome] += 1
        need = 0
        while rule.needs[place, need] >= 0:
            rule.shares[outcome, rule.needs[place, need]] += rule.portions[place]
            need += 1


@subroutine
def _blended(rule: QuickRule, outcome: int, repair: int, earlier: Floats) -> float:
    count = rule.counts[outcome]
    seen = count * rule.shares[outcome, repair] / rule.weights[outcome] if count else 0.0
    return (seen + EARLIER_WORLDS * earlier[repair]) / (count + EARLIER_WORLDS)


@subroutine
def _split_costs(
    steps: Steps,
    worlds: Worlds,
    rule: QuickRule,
    count: int,
    wanted: Ints,
    shares: Floats,
    size: int,
) -> tuple[float, float, float]:
    """The cost of an order for each outcome of the last tally.

    Then the same after the first of ``wanted``, and the weight that this repair does not mend.
    """
    first, never = wanted[0], len(wanted)
    for outcome in range(size):
        order = rule.order[outcome, :never]
        for rank in range(never):
            repair = order[rank] = wanted[rank]
            rule.shares[outcome, repair] = _blended(rule, outcome, repair, shares)
        _sort(steps, rule.shares[outcome], order)
        for rank in range(never + 1):
            rule.ends[outcome, rank] = rule.later_ends[outcome, rank] = 0.0
        for rank in range(never):
            rule.ranks[outcome, order[rank]] = rank
    now = later = left = 0.0
    for place in range(count):
        outcome, weight = rule.outcomes[place], worlds.weights[rule.members[place]]
        last = later_last = -1 if rule.needs[place, 0] >= 0 else never
        need = 0
        while rule.needs[place, need] >= 0:
            repair = rule.needs[place, need]
            last = max(last, rule.ranks[outcome, repair])
            later_last = max(later_last, rule.ranks[outcome, repair] if repair != first else -1)
            need += 1
        rule.ends[outcome, last] += weight
        if later_last >= 0:
            rule.later_ends[outcome, later_last] += weight
            left += weight
    for outcome in range(size):
        now += _order_cost(steps, rule.order[outcome, :never], rule.ends[outcome], -1)
        later += _order_cost(steps, rule.order[outcome, :never], rule.later_ends[outcome], first)
    return now, later, left


@subroutine
def choose(
    device: Device,
    steps: Steps,
    worlds: Worlds,
    rule: QuickRule,
    members: Ints,
    done: Flags,
    shares: Floats,
    doubt: float,
) -> tuple[int, int]:
    """The next step for ``members``, and the work.

    ``shares`` says by repair how much it was needed a step earlier, and is brought up to date.
    A test must save the part ``doubt`` of the cost, which chance alone could seem to save.
    """
    count, repairs = len(members), len(shares)
    _enlist(worlds, rule, members, done)
    _tally(worlds, rule, count, 0, 1)
    best, kept, weight, work = GIVE_UP, 0, rule.weights[0], len(members) + repairs
    for repair in range(repairs):
        if rule.shares[0, repair]:
            rule.wanted[kept], kept = repair, kept + 1
        shares[repair] = _blended(rule, 0, repair, shares)
        if not done[repair] and (
            best < 0 or shares[repair] * steps.costs[best] > shares[best] * steps.costs[repair]
        ):
            best = repair
    if best < 0:
        return GIVE_UP, work
    if not kept:
        return (GIVE_UP if shares[best] * steps.give_up < steps.costs[best] else best), work
    wanted = rule.wanted[:kept]
    _sort(steps, shares, wanted)
    plain, best_gain = np.inf, 0.0
    for place in range(-1, len(rule.tests) if count >= LEAST_WORLDS_FOR_TESTS else 0):
        step, size, price = best, 1, 0.0
        if place >= 0:
            step = rule.tests[place]
            size, price = min(device.sizes[steps.variables[step]], MOST_OUTCOMES), steps.costs[step]
            if price * weight >= plain:
                continue
            _tally(worlds, rule, count, steps.variables[step], size)
            work += count
            if rule.counts[rule.outcomes[0]] == count:
                continue
        else:
            _tally(worlds, rule, count, 0, 1)
        now, later, left = _split_costs(steps, worlds, rule, count, wanted, shares, size)
        work += count + size * kept * (2 + kept // 8)
        now += price * weight
        later += price * left + steps.costs[wanted[0]] * weight
        rule.values[step] = now / weight
        margin = (doubt + ROUNDING) * now
        gain = (min(plain - margin, later * (1 - ROUNDING)) - now) / (price * weight + margin)
        if place < 0:
            plain = now
            best = GIVE_UP if now >= steps.give_up * weight * (1 - ROUNDING) else best
        elif gain > best_gain:
            best, best_gain = step, gain
    return best, work
