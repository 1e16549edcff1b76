"""What tests and repairs do in each world, and which repairs each world needs."""

from typing import NamedTuple

import numpy as np

from anytime_mpe.jit import Flags, Floats, Ints, ReadFlags, ReadFloats, ReadInts, kernel, subroutine
from anytime_mpe.kernels.repairs.device import (
    Device,
    FlagRows,
    FloatRows,
    IntRows,
    mark_children,
    row_of,
    state_at,
    take_stale,
)

# Beside the numbered steps: stopping, looking at the goal, and leaving the choice open.
MENDED, GIVE_UP, CHECK, ANY = -1, -2, -3, -4


class Steps(NamedTuple):
    """What can still be done. The repairs come first, parents before children, and then tests."""

    variables: ReadInts
    costs: ReadFloats
    success: ReadFloats  # by repair
    dearest_first: ReadInts  # the repairs
    normal: ReadInts  # by variable
    goal: ReadInts  # its variables
    meets_goal: ReadFlags  # by state
    above_goal: ReadFlags  # by variable, with the goal's own
    matters: ReadFlags  # above the goal or a test
    give_up: float  # its cost; if that is infinite, all repairs together mend every world


class Worlds(NamedTuple):
    """A row for each. Steps change ``states`` and ``held``."""

    weights: Floats
    numbers: FloatRows
    states: IntRows
    held: IntRows
    works: FlagRows  # by repair
    needs: IntRows  # a cheap set of repairs that mends it, ended by -1
    least: Floats  # the cheapest way to mend it or to give up; for a proof, a bound on that
    stale: Ints


@subroutine
def is_mended(device: Device, steps: Steps, worlds: Worlds, world: int) -> bool:
    mended = True
    for variable in steps.goal:
        mended &= steps.meets_goal[device.state_start[variable] + worlds.states[world, variable]]
    return mended


@subroutine
def would_change(steps: Steps, worlds: Worlds, world: int, repair: int) -> bool:
    variable = steps.variables[repair]
    return worlds.works[world, repair] and worlds.states[world, variable] != steps.normal[variable]


@subroutine
def apply_repair(
    device: Device, steps: Steps, worlds: Worlds, world: int, repair: int, sign: int, matters: Flags
) -> None:
    """Do it with a ``sign`` of 1, or undo it with -1. Only the variables that matter follow."""
    if not worlds.works[world, repair]:
        return
    variable = steps.variables[repair]
    worlds.held[world, variable] += sign
    while variable >= 0:
        state = steps.normal[variable]
        if not worlds.held[world, variable]:
            row = row_of(device, variable, worlds.states, world)
            state = state_at(device, row, worlds.numbers[world, variable])
        if state != worlds.states[world, variable]:
            worlds.states[world, variable] = state
            mark_children(device, variable, matters, worlds.stale)
        variable = take_stale(worlds.stale, variable)


@subroutine
def is_test(steps: Steps, step: int) -> bool:
    return step >= len(steps.success)


@subroutine
def outcome_of(device: Device, steps: Steps, worlds: Worlds, world: int, step: int) -> int:
    """A test shows its variable. Any other step shows the goal's, with the last one fastest."""
    if is_test(steps, step):
        return worlds.states[world, steps.variables[step]]
    outcome = 0
    for variable in steps.goal:
        outcome = outcome * device.sizes[variable] + worlds.states[world, variable]
    return outcome


@subroutine
def gather(device: Device, steps: Steps, worlds: Worlds, members: Ints, step: int) -> int:
    """Move the members with the first one's outcome to the front, and return how many they are."""
    outcome, count = outcome_of(device, steps, worlds, members[0], step), 1
    for place in range(1, len(members)):
        if outcome_of(device, steps, worlds, members[place], step) == outcome:
            members[count], members[place] = members[place], members[count]
            count += 1
    return count


@subroutine
def _toggle(device: Device, steps: Steps, worlds: Worlds, world: int, at: int, sign: int) -> bool:
    """Do or undo a repair for the goal alone, and return whether the world is then mended."""
    if steps.above_goal[steps.variables[at]]:
        apply_repair(device, steps, worlds, world, at, sign, steps.above_goal)
    return is_mended(device, steps, worlds, world)


@subroutine
def _note_need(worlds: Worlds, world: int, chosen: Ints, count: int) -> None:
    count = min(count, worlds.needs.shape[1] - 1)
    for place in range(count):
        worlds.needs[world, place] = chosen[place]
    worlds.needs[world, count] = -1


@subroutine
def _thin_out(
    device: Device, steps: Steps, worlds: Worlds, world: int, chosen: Ints, may_matter: Flags
) -> float:
    """Do all repairs, and undo each that can be spared. Returns the cost of the rest, or inf."""
    mendable, count, cost = is_mended(device, steps, worlds, world), 0, 0.0
    for repair in range(len(steps.success)):
        if may_matter[repair]:
            mendable = _toggle(device, steps, worlds, world, repair, 1)
    for repair in steps.dearest_first:
        if not may_matter[repair]:
            continue
        if not _toggle(device, steps, worlds, world, repair, -1) and mendable:
            _toggle(device, steps, worlds, world, repair, 1)
            chosen[count], count, cost = repair, count + 1, cost + steps.costs[repair]
    for repair in chosen[:count]:
        _toggle(device, steps, worlds, world, repair, -1)
    _note_need(worlds, world, chosen, count)
    return cost if mendable else np.inf


@subroutine
def _cheapest_cure(
    device: Device, steps: Steps, worlds: Worlds, world: int, chosen: Ints, best: float, tries: int
) -> tuple[float, int]:
    """Branch and bound over sets of repairs. Returns the least cost found, and the tries left."""
    count, repair, cost, repairs = 0, 0, 0.0, len(steps.success)
    while count or repair < repairs:
        if repair >= repairs:
            count -= 1
            repair = chosen[count]
            cost -= steps.costs[repair]
            _toggle(device, steps, worlds, world, repair, -1)
        elif (
            would_change(steps, worlds, world, repair)
            and steps.above_goal[steps.variables[repair]]
            and cost + steps.costs[repair] < best
            and tries
        ):
            tries -= 1
            chosen[count], count, cost = repair, count + 1, cost + steps.costs[repair]
            if _toggle(device, steps, worlds, world, repair, 1):
                _note_need(worlds, world, chosen, count)
                best, repair = cost, repairs
        repair += 1
    return best, tries


@kernel
def survey(
    device: Device,
    steps: Steps,
    worlds: Worlds,
    first: int,
    end: int,
    tries: int,
    is_for_proof: bool,
    mends: FlagRows,
    chosen: Ints,
    may_matter: Flags,
) -> None:
    """Find these worlds' ``needs`` and ``least``, and whether each repair ``mends`` them alone.

    The last column of ``mends`` is for all repairs together, or for none. One repair may undo
    another's good, so a proof looks for a cure even where all together are none.
    ``chosen`` and ``may_matter`` are working arrays, by repair.
    """
    repairs = len(steps.success)
    for world in range(first, end):
        mended = is_mended(device, steps, worlds, world)
        for repair in range(repairs):
            mends[world, repair] = mended
            variable = steps.variables[repair]
            may_matter[repair] = device.parent_start[variable] < device.parent_start[variable + 1]
            if would_change(steps, worlds, world, repair):
                may_matter[repair] = True
                mends[world, repair] = _toggle(device, steps, worlds, world, repair, 1)
                _toggle(device, steps, worlds, world, repair, -1)
        cost = 0.0 if mended else _thin_out(device, steps, worlds, world, chosen, may_matter)
        mends[world, repairs] = cost < np.inf
        best = min(cost, steps.give_up)
        if best < np.inf or is_for_proof:
            best, left = _cheapest_cure(device, steps, worlds, world, chosen, best, tries)
            worlds.least[world] = best if left or not is_for_proof else 0.0
