"""Takes every world through a policy, and notes what it costs there and the tree that results."""

from typing import Annotated, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from anytime_mpe.jit import Floats, Ints, kernel, records, subroutine
from anytime_mpe.kernels.repairs.device import Device, FlagRows, FloatRows
from anytime_mpe.kernels.repairs.exhaustive import SolvedNodes, key_of, slot_of
from anytime_mpe.kernels.repairs.greedy import QuickRule, choose
from anytime_mpe.kernels.repairs.worlds import (
    ANY,
    GIVE_UP,
    MENDED,
    Steps,
    Worlds,
    apply_repair,
    gather,
    is_mended,
    is_test,
    outcome_of,
)

# A node's ``outcome`` is that of its parent's step.
NODE = np.dtype([("parent", int), ("outcome", int), ("step", int), ("weight", float)])
BRANCH = np.dtype([(name, int) for name in ("start", "end", "parent", "outcome", "repairs_key")])
OPEN, NOTED = range(2)


class Course(NamedTuple):
    """A stack of open branches, each with its part of ``members`` and a row of the next two."""

    branches: Annotated[NDArray[Any], records(BRANCH)]
    done: FlagRows
    shares: FloatRows
    members: Ints
    spent: Floats  # by world
    nodes: Annotated[NDArray[Any], records(NODE)]
    least_weight: float  # of a node that is noted
    doubt: float  # of the first step; see `choose`
    counters: Ints


@subroutine
def _note(worlds: Worlds, course: Course, at: int, step: int) -> int:
    """Add a branch to the tree, and return its number there. One that is left out has -2."""
    branch, weight, number = course.branches[at], 0.0, course.counters[NOTED]
    if branch.parent < -1 or number == len(course.nodes):
        return -2
    for world in course.members[branch.start : branch.end]:
        weight += worlds.weights[world]
    if weight < course.least_weight:
        return -2
    node = course.nodes[number]
    node.parent, node.outcome, node.step, node.weight = branch.parent, branch.outcome, step, weight
    course.counters[NOTED] += 1
    return number


@subroutine
def _branch_out(
    device: Device, steps: Steps, worlds: Worlds, course: Course, at: int, step: int, node: int
) -> int:
    """Replace the top branch by one for each outcome of ``step``. Returns the stack's height."""
    start, end, top = course.branches[at].start, course.branches[at].end, at
    while start < end:
        branch = course.branches[top]
        branch.start, branch.parent = start, node
        branch.outcome = outcome_of(device, steps, worlds, course.members[start], step)
        start = branch.end = start + gather(device, steps, worlds, course.members[start:end], step)
        branch.repairs_key = course.branches[at].repairs_key
        for repair in range(len(steps.success) if top > at else 0):
            course.done[top, repair] = course.done[at, repair]
            course.shares[top, repair] = course.shares[at, repair]
        top += 1
    return top


@kernel
def follow_policy(
    device: Device,
    steps: Steps,
    worlds: Worlds,
    rule: QuickRule,
    solved: SolvedNodes,
    course: Course,
    first: int,
    work: int,
) -> int:
    """Go on for so much ``work``, and return what is left of it.

    After the step ``first``, the policy is that of ``solved``, or the rule's if that is empty.
    """
    while work > 0 and course.counters[OPEN]:
        at = course.counters[OPEN] = course.counters[OPEN] - 1
        branch = course.branches[at]
        members, is_root = course.members[branch.start : branch.end], branch.parent == -1
        if not is_root and is_mended(device, steps, worlds, members[0]):
            step = MENDED
        elif len(solved.keys):
            step = solved.choices[slot_of(solved, key_of(solved, members, branch.repairs_key))]
        elif not is_root or first == ANY:
            done, shares = course.done[at], course.shares[at]
            doubt = course.doubt * is_root
            step, used = choose(device, steps, worlds, rule, members, done, shares, doubt)
            work -= used
        if is_root and first != ANY:
            step = first
        node = _note(worlds, course, at, step)
        is_repair = step >= 0 and not is_test(steps, step)
        cost = steps.costs[step] if step >= 0 else steps.give_up if step == GIVE_UP else 0.0
        for world in members:
            course.spent[world] += cost
            if is_repair:
                apply_repair(device, steps, worlds, world, step, 1, steps.matters)
        work -= len(members) * (2 + 4 * is_repair)
        if is_repair:
            course.done[at, step] = True
            branch.repairs_key ^= solved.repair_keys[step]
        if step not in (MENDED, GIVE_UP):
            course.counters[OPEN] = _branch_out(device, steps, worlds, course, at, step, node)
    return work
