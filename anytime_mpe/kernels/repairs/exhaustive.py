"""The best policy, by depth-first branch and bound over what may become known.

A node is a set of worlds and the repairs that are done. Its value is the sum over those worlds of
weight times cost, and is kept in a hash table under the exclusive or of their keys.
"""

from typing import Annotated, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from anytime_mpe.jit import Flags, Floats, Ints, kernel, records, subroutine
from anytime_mpe.kernels.repairs.device import Device
from anytime_mpe.kernels.repairs.worlds import (
    ANY,
    GIVE_UP,
    Steps,
    Worlds,
    apply_repair,
    gather,
    is_mended,
    is_test,
    outcome_of,
    would_change,
)

FRAME = np.dtype(
    [(name, np.int64) for name in ("start", "end", "key", "repairs_key", "step", "next", "choice")]
    + [(name, np.float64) for name in ("weight", "spent", "total", "rest", "best")]
)
DEPTH, FILLED = range(2)
PAUSED, FINISHED, FULL = range(3)


class SolvedNodes(NamedTuple):
    """The nodes whose best step is known. A key of 0 is a free slot."""

    world_keys: Ints
    repair_keys: Ints
    keys: Ints
    values: Floats
    choices: Ints


class PolicyStack(NamedTuple):
    """A frame's ``total`` is the cost of its ``step`` so far.

    ``rest`` bounds that of the outcomes from ``next`` on, and ``spent`` is that of earlier repairs.
    """

    frames: Annotated[NDArray[Any], records(FRAME)]
    members: Ints
    done: Flags
    counters: Ints


@subroutine
def slot_of(solved: SolvedNodes, key: int) -> int:
    mask = len(solved.keys) - 1
    slot = (key >> 8) & mask
    while solved.keys[slot] and solved.keys[slot] != key:
        slot = (slot + 1) & mask
    return slot


@subroutine
def key_of(solved: SolvedNodes, members: Ints, repairs_key: int) -> int:
    for world in members:
        repairs_key ^= solved.world_keys[world]
    return repairs_key | 1


@subroutine
def _bound(worlds: Worlds, members: Ints, spent: float) -> float:
    total = 0.0
    for world in members:
        total += worlds.weights[world] * max(worlds.least[world] - spent, 0.0)
    return total


@subroutine
def _is_useful(device: Device, steps: Steps, worlds: Worlds, members: Ints, step: int) -> bool:
    """A repair that changes nothing now can wait at no loss."""
    first = outcome_of(device, steps, worlds, members[0], step)
    for world in members:
        if is_test(steps, step):
            if outcome_of(device, steps, worlds, world, step) != first:
                return True
        elif would_change(steps, worlds, world, step):
            return True
    return False


@subroutine
def _switch(
    device: Device, steps: Steps, worlds: Worlds, search: PolicyStack, at: int, on: bool
) -> None:
    """Do or undo the step of a frame, if it is a repair."""
    frame = search.frames[at]
    if frame.step >= 0 and not is_test(steps, frame.step):
        search.done[frame.step] = on
        for world in search.members[frame.start : frame.end]:
            apply_repair(device, steps, worlds, world, frame.step, 2 * on - 1, steps.matters)


@subroutine
def _open(steps: Steps, worlds: Worlds, search: PolicyStack, at: int, start: int, end: int) -> None:
    frame = search.frames[at]
    frame.start, frame.end, frame.next, frame.weight = start, end, end, 0.0
    for world in search.members[start:end]:
        frame.weight += worlds.weights[world]
    frame.step, frame.total = ANY, np.inf
    frame.choice, frame.best = GIVE_UP, steps.give_up * frame.weight if at else np.inf


@subroutine
def _next_outcome(
    device: Device, steps: Steps, worlds: Worlds, solved: SolvedNodes, search: PolicyStack, at: int
) -> int:
    """Add its value to the frame's total, or open a frame for it. Returns the new depth."""
    frame, child = search.frames[at], search.frames[at + 1]
    start = frame.next
    frame.next += gather(device, steps, worlds, search.members[start : frame.end], frame.step)
    members = search.members[start : frame.next]
    if is_mended(device, steps, worlds, members[0]):
        return at
    child.spent, child.repairs_key = frame.spent, frame.repairs_key
    if frame.step >= 0 and not is_test(steps, frame.step):
        child.spent += steps.costs[frame.step]
        child.repairs_key ^= solved.repair_keys[frame.step]
    frame.rest -= _bound(worlds, members, child.spent)
    child.key = key_of(solved, members, child.repairs_key)
    slot = slot_of(solved, child.key)
    if solved.keys[slot]:
        frame.total += solved.values[slot]
        return at
    _open(steps, worlds, search, at + 1, start, frame.next)
    return at + 1


@subroutine
def _next_step(device: Device, steps: Steps, worlds: Worlds, search: PolicyStack, at: int) -> int:
    """The frame's next step that might be better than its best, or `ANY`."""
    frame = search.frames[at]
    members = search.members[frame.start : frame.end]
    bound = _bound(worlds, members, frame.spent)
    for step in range(max(frame.step + 1, 0), len(steps.costs)):
        cost = steps.costs[step] * frame.weight
        least = cost + bound if is_test(steps, step) else max(cost, bound)
        is_open = least < frame.best and not search.done[step]
        if is_open and _is_useful(device, steps, worlds, members, step):
            return step
    return ANY


@kernel
def search_policies(
    device: Device,
    steps: Steps,
    worlds: Worlds,
    solved: SolvedNodes,
    search: PolicyStack,
    first: int,
    visits: int,
) -> tuple[int, int]:
    """Go on with the best policy that starts with ``first``, for so many visits to worlds.

    Returns the status and the visits left. Once `FINISHED`, the first frame has the value.
    """
    at = search.counters[DEPTH]
    if at < 0:
        at = 0
        _open(steps, worlds, search, 0, 0, len(search.members))
    while visits > 0:
        frame = search.frames[at]
        visits -= frame.end - frame.start + 2
        if frame.next < frame.end and frame.total + frame.rest < frame.best:
            at = _next_outcome(device, steps, worlds, solved, search, at)
            continue
        if frame.next == frame.end and frame.total < frame.best:
            frame.best, frame.choice = frame.total, frame.step
        _switch(device, steps, worlds, search, at, False)
        if not at and frame.step == first:
            search.counters[DEPTH] = -1
            return FINISHED, visits
        frame.step = _next_step(device, steps, worlds, search, at) if at else first
        if frame.step != ANY:
            _switch(device, steps, worlds, search, at, True)
            cost = steps.costs[frame.step] if frame.step >= 0 else 0.0
            spent = frame.spent + (0.0 if is_test(steps, frame.step) else cost)
            frame.rest = _bound(worlds, search.members[frame.start : frame.end], spent)
            frame.next, frame.total = frame.start, cost * frame.weight
            continue
        search.counters[FILLED] += 1
        if 4 * search.counters[FILLED] > 3 * len(solved.keys):
            return FULL, visits
        slot = slot_of(solved, frame.key)
        solved.keys[slot], solved.values[slot] = frame.key, frame.best
        solved.choices[slot] = frame.choice
        at -= 1
        search.frames[at].total += frame.best
    search.counters[DEPTH] = at
    return PAUSED, visits
