"""Finds gates that compute the same function, by small decision diagrams (Kuehlmann and Krohm).

A *function* is twice a node, plus 1 if it is negated, and node 0 is false. A gate whose diagram
takes too many steps, or which lies on a cycle, counts as a free variable for the gates above it.
"""

from typing import Annotated, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from anytime_mpe.jit import Ints, kernel, records, subroutine
from anytime_mpe.kernels.logic.gates import NO_GATE

STEPS_PER_GATE = 1000
NODES, STEPS, TURN = range(3)
UNKNOWN, _TRUE = -1, 1

DECISION = np.dtype([(field, "i4") for field in ("level", "low", "high", "next", "literal")])
CONJUNCTION = np.dtype([(field, "i4") for field in ("first", "second", "result")])


class Diagrams(NamedTuple):
    """A node's ``literal`` is the first with its function, plus 1."""

    nodes: Annotated[NDArray[Any], records(DECISION)]
    buckets: Ints  # a power of two
    cache: Annotated[NDArray[Any], records(CONJUNCTION)]  # a power of two
    stack: Annotated[NDArray[Any], records(CONJUNCTION)]
    functions: Ints  # by variable, of its literal for state 0
    counts: Ints  # NODES, STEPS, TURN


class Definitions(NamedTuple):
    """By variable: one gate's output literal for it, and the slots of that gate."""

    outputs: Ints
    starts: Ints
    ends: Ints
    inputs: Ints  # by slot
    levels: Ints  # by variable: its place in a walk that ends each gate after its inputs


@kernel
def number_levels(gates: Definitions, roots: Ints, stack: Ints) -> None:
    """Depth first. The levels start as `UNKNOWN`, and ``roots`` has all the variables."""
    levels, count = gates.levels, 0
    for root in roots:
        stack[0], depth = root, int(levels[root] == UNKNOWN)
        while depth:
            variable = stack[depth - 1]
            slot = gates.starts[variable] + UNKNOWN - levels[variable]  # it counts down meanwhile
            levels[variable] -= 1
            if slot == gates.ends[variable]:
                levels[variable], count, depth = count, count + 1, depth - 1
            elif gates.inputs[slot] != NO_GATE and levels[gates.inputs[slot] >> 1] == UNKNOWN:
                stack[depth], depth = gates.inputs[slot] >> 1, depth + 1


@subroutine
def _hash(first: int, second: int, length: int) -> int:
    return (first * 12_582_917 + second * 4_256_249 >> 7) & (length - 1)


@subroutine
def _decision(diagrams: Diagrams, level: int, low: int, high: int) -> int:
    if low == high:
        return low
    negated, bucket = low & 1, _hash(low >> 1, (high ^ low & 1) + 77 * level, len(diagrams.buckets))
    low, high, number = low ^ negated, high ^ negated, diagrams.buckets[bucket]
    while number:
        node = diagrams.nodes[number]
        if node["level"] == level and node["low"] == low and node["high"] == high:
            return 2 * number + negated
        number = int(node["next"])
    number = diagrams.counts[NODES]
    node, diagrams.counts[NODES] = diagrams.nodes[number], number + 1
    node["level"], node["low"], node["high"] = level, low, high
    node["next"], diagrams.buckets[bucket] = diagrams.buckets[bucket], number
    return 2 * number + negated


@subroutine
def _cofactor(diagrams: Diagrams, function: int, other: int, state: int) -> int:
    """Given that state of the first variable that either function tests."""
    node = diagrams.nodes[function >> 1]
    if node["level"] > diagrams.nodes[other >> 1]["level"]:
        return function
    return int(node["high"] if state else node["low"]) ^ function & 1


@subroutine
def _known(diagrams: Diagrams, first: int, second: int) -> int:
    """The conjunction of two functions, of which the smaller comes first, or `UNKNOWN`."""
    if first == 0 or first == second ^ 1:
        return 0
    if first in (_TRUE, second):
        return second
    entry = diagrams.cache[_hash(first, second, len(diagrams.cache))]
    return (
        int(entry["result"]) if entry["first"] == first and entry["second"] == second else UNKNOWN
    )


@subroutine
def _conjoin(diagrams: Diagrams, first: int, second: int) -> int:
    """`UNKNOWN` if the steps run out. On the stack, a result is that for state 0."""
    stack, nodes, depth = diagrams.stack, diagrams.nodes, 0
    while diagrams.counts[STEPS] > 0:
        first, second = min(first, second), max(first, second)
        result = _known(diagrams, first, second)
        if result == UNKNOWN:
            stack[depth]["first"], stack[depth]["second"], depth = first, second, depth + 1
            diagrams.counts[STEPS] -= 1
        while result != UNKNOWN and depth and stack[depth - 1]["result"] != UNKNOWN:
            depth -= 1
            first, second = int(stack[depth]["first"]), int(stack[depth]["second"])
            level = min(nodes[first >> 1]["level"], nodes[second >> 1]["level"])
            result = _decision(diagrams, int(level), int(stack[depth]["result"]), result)
            entry = diagrams.cache[_hash(first, second, len(diagrams.cache))]
            entry["first"], entry["second"], entry["result"] = first, second, result
        if not depth:
            return result
        frame, state = stack[depth - 1], int(result != UNKNOWN)
        frame["result"], left, right = result, int(frame["first"]), int(frame["second"])
        first = _cofactor(diagrams, left, right, state)
        second = _cofactor(diagrams, right, left, state)
    return UNKNOWN


@subroutine
def _function(gates: Definitions, diagrams: Diagrams, literal: int) -> int:
    """A variable that has none yet is free."""
    variable = literal >> 1
    if diagrams.functions[variable] == UNKNOWN:
        diagrams.functions[variable] = function = _decision(diagrams, gates.levels[variable], 0, 1)
        diagrams.nodes[function >> 1]["literal"] = 2 * variable + 1
    return diagrams.functions[variable] ^ literal & 1


@subroutine
def _sweep_gate(gates: Definitions, diagrams: Diagrams, variable: int) -> None:
    inputs, function = gates.inputs[gates.starts[variable] : gates.ends[variable]], _TRUE
    for literal in inputs:
        if literal != NO_GATE and function != UNKNOWN:
            function = _conjoin(diagrams, function, _function(gates, diagrams, literal))
    if function == UNKNOWN or diagrams.functions[variable] != UNKNOWN:
        _function(gates, diagrams, 2 * variable)
        return
    node, output = diagrams.nodes[function >> 1], gates.outputs[variable]
    diagrams.functions[variable] = function ^ output & 1
    for slot in range(len(inputs)):
        literal = inputs[slot]
        if node["literal"] or (
            literal >= 0 and diagrams.functions[literal >> 1] ^ literal & 1 == 1
        ):
            inputs[slot] = NO_GATE
    if node["literal"]:
        inputs[0] = (node["literal"] - 1) ^ function & 1
    else:
        node["literal"] = (output ^ function & 1) + 1


@kernel
def sweep(gates: Definitions, diagrams: Diagrams, turns: Ints, steps: int) -> int:
    """Go on through the variables in ``turns`` for about so many steps. Returns those taken.

    A gate with an earlier literal's function gets that as its only input, and others lose the
    inputs that always hold. It ends early when the nodes run out.
    """
    counts, taken = diagrams.counts, 0
    while taken < steps and counts[TURN] < len(turns):
        counts[STEPS] = STEPS_PER_GATE
        if counts[NODES] + STEPS_PER_GATE + len(gates.levels) > len(diagrams.nodes):
            counts[TURN] = len(turns)
            break
        _sweep_gate(gates, diagrams, turns[counts[TURN]])
        counts[TURN], taken = counts[TURN] + 1, taken + 2 + STEPS_PER_GATE - counts[STEPS]
    return taken
