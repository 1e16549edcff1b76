"""Draws worlds that fit a history: by importance sampling, or by a Markov chain.

A *world* fixes every random number. Each repair of the history begins a new *period*, and a
variable has a *copy* for each period in which it may have changed.
"""

from typing import NamedTuple

from anytime_mpe.jit import Flags, Floats, Ints, ReadFlags, ReadFloats, ReadInts, kernel, subroutine
from anytime_mpe.kernels.random import random_unit
from anytime_mpe.kernels.repairs.device import (
    Device,
    FloatRows,
    IntRows,
    ReadFlagRows,
    ReadFloatRows,
    ReadIntRows,
    mark_children,
    mark_stale,
    state_at,
    take_stale,
)

BELOW_ONE = 1 - 2.0**-53
# A finding that the chain contradicts counts as this unlikely, and less the longer that lasts.
LARGEST_FLOOR, SMALLEST_FLOOR, FLOOR_FALL = 1e-3, 1e-30, 0.7


class Past(NamedTuple):
    """A history. A finding belongs to the period in which its variable last could have changed."""

    repaired: ReadInts  # by period: the variable, or -1 for the first
    success: ReadFloats
    normal: ReadInts  # by variable: the state that a repair gives it
    may_change: ReadFlagRows  # by period and variable; all may in the first
    observed: ReadIntRows  # the state, or -1
    likelihoods: ReadFloatRows  # by period and state, for findings of every kind
    has_finding: ReadFlags
    copy_start: ReadInts  # by variable
    periods: ReadInts  # by copy
    copies: ReadIntRows  # by period and variable: the latest


class Draft(NamedTuple):
    """The world that is being drawn."""

    order: Ints  # the variables that matter, parents first
    matters: Flags
    is_aimed: Flags  # by variable: whether its uniform is drawn from the proposal
    proposal: FloatRows  # by variable and bin: the chance of that bin and those before it
    masses: FloatRows  # by variable and bin: the weight of the worlds that were kept
    uniforms: Floats  # by variable and then by period; see `_settle`
    numbers: Floats
    states: Ints  # by copy
    held: Flags  # by a repair that worked
    fits: Floats  # by variable: the likelihood of its findings
    stale: Ints
    floor: Floats
    rng: Ints


class DrawnWorlds(NamedTuple):
    """A row for each world, as it is after the history."""

    weights: Floats
    numbers: FloatRows
    states: IntRows
    held: IntRows  # by how many repairs


@subroutine
def _is_set(past: Past, draft: Draft, period: int, variable: int) -> bool:
    luck = draft.uniforms[len(draft.numbers) + period]
    return past.repaired[period] == variable and luck < past.success[period]


@subroutine
def _row_in(device: Device, past: Past, draft: Draft, period: int, variable: int) -> int:
    """Where the row that the parents select in this period begins."""
    row = 0
    for arc in range(device.parent_start[variable], device.parent_start[variable + 1]):
        parent = device.parents[arc]
        row = row * device.sizes[parent] + draft.states[past.copies[period, parent]]
    return device.table_start[variable] + row * device.sizes[variable]


@subroutine
def _settle(device: Device, past: Past, draft: Draft, variable: int) -> bool:
    """Compute a variable's copies, and return whether any has changed.

    Its uniform is scaled into the interval that its findings leave, whose length is their chance.
    """
    low, high, held = 0.0, 1.0, False
    first, end = past.copy_start[variable], past.copy_start[variable + 1]
    for copy in range(first, end if past.has_finding[variable] else first):
        period = past.periods[copy]
        held |= _is_set(past, draft, period, variable)
        seen = past.observed[period, variable]
        if seen >= 0 and not held:
            entry = _row_in(device, past, draft, period, variable) + seen
            low = max(low, device.cumulative[entry - 1] if seen else 0.0)
            high = min(high, device.cumulative[entry])
    fit = max(high - low, 0.0)
    number = low + draft.uniforms[variable] * fit
    number = number if number < high else min(low, BELOW_ONE)
    held, changed = False, False
    for copy in range(first, end):
        period, state = past.periods[copy], past.normal[variable]
        held |= _is_set(past, draft, period, variable)
        if not held:
            state = state_at(device, _row_in(device, past, draft, period, variable), number)
        fit *= past.likelihoods[period, device.state_start[variable] + state]
        changed |= draft.states[copy] != state
        draft.states[copy] = state
    draft.numbers[variable], draft.held[variable], draft.fits[variable] = number, held, fit
    return changed


@subroutine
def _bin_of(ends: FloatRows, variable: int, uniform: float) -> int:
    at = 0
    while uniform >= ends[variable, at]:
        at += 1
    return at


@subroutine
def _span(ends: FloatRows, variable: int, at: int) -> tuple[float, float]:
    """Where a bin begins, and its width."""
    low = ends[variable, at - 1] if at else 0.0
    return low, ends[variable, at] - low


@subroutine
def _propose(device: Device, draft: Draft, variable: int) -> tuple[float, float]:
    """A uniform, and the weight that makes up for how it was drawn."""
    uniform = random_unit(draft.rng)
    if not draft.is_aimed[variable]:
        return uniform, 1.0
    at = _bin_of(draft.proposal, variable, uniform)
    start, chance = _span(draft.proposal, variable, at)
    low, width = _span(device.bins, variable, at)
    return min(low + (uniform - start) * (width / chance), BELOW_ONE), width / chance


@subroutine
def _keep(
    device: Device, past: Past, draft: Draft, drawn: DrawnWorlds, world: int, weight: float
) -> None:
    drawn.weights[world] = weight
    for variable in range(len(draft.numbers)):
        drawn.numbers[world, variable] = draft.numbers[variable]
        drawn.states[world, variable] = draft.states[past.copy_start[variable + 1] - 1]
        drawn.held[world, variable] = draft.held[variable]
        if draft.is_aimed[variable]:
            at = _bin_of(device.bins, variable, draft.uniforms[variable])
            draft.masses[variable, at] += weight


@kernel
def draw_worlds(
    device: Device,
    past: Past,
    draft: Draft,
    drawn: DrawnWorlds,
    count: int,
    tries: int,
    given: FloatRows,
) -> tuple[int, int]:
    """Fills rows from ``count``, and returns their new count and the tries.

    If uniforms are ``given``, a row for each try, then those that don't fit are kept too.
    """
    variables, tried = len(draft.numbers), 0
    while tried < tries and count < len(drawn.weights):
        weight = 1.0
        for at in range(variables, len(draft.uniforms)):
            draft.uniforms[at] = given[tried, at] if len(given) else random_unit(draft.rng)
        for variable in draft.order:
            if len(given):
                draft.uniforms[variable] = given[tried, variable]
            else:
                draft.uniforms[variable], factor = _propose(device, draft, variable)
                weight *= factor
            _settle(device, past, draft, variable)
            weight *= draft.fits[variable]
            if not weight:
                break
        if weight or len(given):
            _keep(device, past, draft, drawn, count, weight)
            count += 1
        tried += 1
    return count, tried


@subroutine
def _pass_on(device: Device, past: Past, draft: Draft, variable: int) -> float:
    """Settle ``variable`` and what that changes. Returns the factor by which the fit has grown."""
    gain = 1.0
    while variable >= 0:
        gain /= draft.fits[variable] or draft.floor[0]
        if _settle(device, past, draft, variable):
            mark_children(device, variable, draft.matters, draft.stale)
        gain *= draft.fits[variable] or draft.floor[0]
        variable = take_stale(draft.stale, variable)
    return gain


@subroutine
def _move(device: Device, past: Past, draft: Draft, at: int, variable: int) -> None:
    """A Metropolis-Hastings step on the uniform ``at``, which acts on ``variable``."""
    old, new, odds = draft.uniforms[at], random_unit(draft.rng), 1.0
    if at == variable and draft.is_aimed[variable]:
        new, odds = _propose(device, draft, variable)
        was = _bin_of(device.bins, variable, old)
        odds *= _span(draft.proposal, variable, was)[1] / _span(device.bins, variable, was)[1]
    for uniform in (new, old):
        draft.uniforms[at] = uniform
        if random_unit(draft.rng) < odds * _pass_on(device, past, draft, variable):
            break


@kernel
def sweep_worlds(
    device: Device, past: Past, draft: Draft, drawn: DrawnWorlds, count: int, sweeps: int
) -> int:
    """Keep the chain's world after each sweep, with a weight of 0 unless it fits.

    Returns the new count of rows.
    """
    for variable in draft.order:
        mark_stale(draft.stale, variable)
    _pass_on(device, past, draft, take_stale(draft.stale, 0))
    for _ in range(sweeps):
        for place in range(1 - len(past.repaired), len(draft.order)):
            at = draft.order[place] if place >= 0 else len(draft.numbers) - place
            _move(device, past, draft, at, at if place >= 0 else past.repaired[-place])
        fits = True
        for variable in draft.order:
            fits &= draft.fits[variable] > 0
        if not fits:
            floor = draft.floor[0] * FLOOR_FALL
            draft.floor[0] = floor if floor > SMALLEST_FLOOR else LARGEST_FLOOR
        if count < len(drawn.weights):
            _keep(device, past, draft, drawn, count, 1.0 * fits)
            count += 1
    return count
