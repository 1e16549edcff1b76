"""Draws worlds that fit a history: by weighted draws, or by a Markov chain.

A *world* fixes every random number. Each repair of the history begins a new *period*.
"""

from typing import NamedTuple

from anytime_mpe.jit import Flags, Floats, Ints, kernel, subroutine
from anytime_mpe.kernels.random import random_below, random_unit
from anytime_mpe.kernels.repairs.device import (
    Device,
    FlagRows,
    FloatRows,
    IntRows,
    mark_children,
    mark_stale,
    row_of,
    state_at,
    take_stale,
)

BELOW_ONE = 1 - 2.0**-53
EVEN_PROPOSALS = 0.5  # of the chain's, which choose among the possible states alike
# A finding that the chain contradicts counts as this unlikely, and less the longer that lasts.
LARGEST_FLOOR, SMALLEST_FLOOR, FLOOR_FALL = 1e-3, 1e-30, 0.7


class Past(NamedTuple):
    """A history. A finding belongs to the period in which its variable last could have changed."""

    repaired: Ints  # by period: the variable, or -1 for the first
    success: Floats
    normal: Ints  # by variable: the state that a repair gives it
    may_change: FlagRows  # by period and variable; all may in the first
    observed: IntRows  # the state, or -1
    likelihoods: FloatRows  # by period and state, for findings of every kind
    has_finding: Flags


class Draft(NamedTuple):
    """The world that is being drawn."""

    order: Ints  # the variables that matter, parents first
    matters: Flags
    evenness: Floats  # by variable: how often a draw chooses among its possible states alike
    uniforms: Floats  # by variable and then by period; see `_settle`
    numbers: Floats
    states: IntRows  # by period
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
def _settle(device: Device, past: Past, draft: Draft, variable: int) -> bool:
    """Compute a variable in all periods, and return whether it has changed.

    Its uniform is scaled into the interval that its findings leave, whose length is their chance.
    """
    low, high, held, periods = 0.0, 1.0, False, len(past.repaired)
    for period in range(periods if past.has_finding[variable] else 0):
        held |= _is_set(past, draft, period, variable)
        seen = past.observed[period, variable]
        if seen >= 0 and not held:
            entry = row_of(device, variable, draft.states, period) + seen
            low = max(low, device.cumulative[entry - 1] if seen else 0.0)
            high = min(high, device.cumulative[entry])
    fit = max(high - low, 0.0)
    number = low + draft.uniforms[variable] * fit
    number = number if number < high else min(low, BELOW_ONE)
    held, changed, state = False, False, 0
    for period in range(periods):
        if past.may_change[period, variable]:
            held |= _is_set(past, draft, period, variable)
            if held:
                state = past.normal[variable]
            else:
                state = state_at(device, row_of(device, variable, draft.states, period), number)
            fit *= past.likelihoods[period, device.state_start[variable] + state]
        changed |= draft.states[period, variable] != state
        draft.states[period, variable] = state
    draft.numbers[variable], draft.held[variable], draft.fits[variable] = number, held, fit
    return changed


@subroutine
def _interval(device: Device, row: int, state: int) -> tuple[float, float]:
    low = device.cumulative[row + state - 1] if state else 0.0
    return low, device.cumulative[row + state] - low


@subroutine
def _propose(device: Device, draft: Draft, variable: int, row: int, evenness: float) -> float:
    """A uniform, which with the chance ``evenness`` is aimed at any state, however rare."""
    uniform = random_unit(draft.rng)
    if uniform >= evenness:
        return min((uniform - evenness) / (1 - evenness), BELOW_ONE)
    low, width = _interval(device, row, random_below(draft.rng, device.sizes[variable]))
    uniform /= evenness
    return min(low + uniform * width if width else uniform, BELOW_ONE)


@subroutine
def _density(device: Device, variable: int, row: int, evenness: float, uniform: float) -> float:
    """That of `_propose`."""
    aimed = 1 / _interval(device, row, state_at(device, row, uniform))[1]
    for state in range(device.sizes[variable]):
        aimed += _interval(device, row, state)[1] == 0
    return 1 - evenness + evenness * aimed / device.sizes[variable]


@subroutine
def _keep(draft: Draft, drawn: DrawnWorlds, world: int, weight: float) -> None:
    drawn.weights[world] = weight
    for variable in range(len(draft.numbers)):
        drawn.numbers[world, variable] = draft.numbers[variable]
        drawn.states[world, variable] = draft.states[len(draft.states) - 1, variable]
        drawn.held[world, variable] = draft.held[variable]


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
    """Likelihood weighting. Fills rows from ``count``, and returns their new count and the tries.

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
            elif draft.evenness[variable]:
                evenness = draft.evenness[variable]
                row = row_of(device, variable, draft.states, 0)
                uniform = draft.uniforms[variable] = _propose(
                    device, draft, variable, row, evenness
                )
                weight /= _density(device, variable, row, evenness, uniform)
            else:
                draft.uniforms[variable] = random_unit(draft.rng)
            _settle(device, past, draft, variable)
            weight *= draft.fits[variable]
            if not weight:
                break
        if weight or len(given):
            _keep(draft, drawn, count, weight)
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
    if at == variable and not past.has_finding[variable]:
        row = row_of(device, variable, draft.states, 0)
        new = _propose(device, draft, variable, row, EVEN_PROPOSALS)
        odds = _density(device, variable, row, EVEN_PROPOSALS, old)
        odds /= _density(device, variable, row, EVEN_PROPOSALS, new)
    for uniform in (new, old):
        draft.uniforms[at] = uniform
        if random_unit(draft.rng) < odds * _pass_on(device, past, draft, variable):
            break


@kernel
def sweep_worlds(
    device: Device, past: Past, draft: Draft, drawn: DrawnWorlds, count: int, sweeps: int
) -> int:
    """Keep the chain's world after each sweep, if it fits. Returns the new count of rows."""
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
        elif count < len(drawn.weights):
            _keep(draft, drawn, count, 1.0)
            count += 1
    return count
