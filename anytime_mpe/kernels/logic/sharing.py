"""Rewrites gates so that whatever several of them compute is computed once.

Every step keeps the same assignments possible, whether or not the gates form a cycle.
"""

from typing import Annotated, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from anytime_mpe.jit import Flags, Ints, kernel, records, subroutine
from anytime_mpe.kernels.logic.gates import FALSE, NO_GATE

MOST_PASSES = 24
GATES, EDGES, VARIABLES, STAMP = range(4)
_NONE, _SEVERAL = -1, -2

GATE = np.dtype([("output", "i8"), ("head", "i8"), ("inputs", "i8")])
EDGE = np.dtype([("gate", "i8"), ("literal", "i8"), ("next", "i8"), ("next_use", "i8")])
LITERAL = np.dtype(
    [
        ("mark", "i8"),
        ("tally", "i8"),
        ("first_use", "i8"),
        ("uses", "i8"),
        ("gate", "i8"),  # the one whose output it is
    ]
)


class Circuit(NamedTuple):
    """An edge is one input of one gate. A gate that is gone has the output `NO_GATE`."""

    gates: Annotated[NDArray[Any], records(GATE)]
    edges: Annotated[NDArray[Any], records(EDGE)]
    literals: Annotated[NDArray[Any], records(LITERAL)]
    equals: Ints  # by literal: itself, one that stands for it, or NO_GATE if it is summed out
    counts: Ints  # GATES, EDGES, VARIABLES, STAMP
    scratch: Ints  # a power of two, over twice the gates


@subroutine
def _find(equals: Ints, literal: int) -> int:
    while equals[literal] != literal:
        equals[literal] = equals[equals[literal]]
        literal = equals[literal]
    return literal


@subroutine
def _tidy(circuit: Circuit, number: int) -> int:
    """Replace and mark a gate's inputs, and drop those that repeat or are gone. Returns a hash."""
    gate, edges = circuit.gates[number], circuit.edges
    circuit.counts[STAMP] += 1
    upcoming, gate["head"], gate["inputs"], key = gate["head"], _NONE, 0, 0
    while upcoming != _NONE:
        edge = edges[upcoming]
        place, upcoming = upcoming, edge["next"]
        if edge["gate"] == _NONE:
            continue
        literal = _find(circuit.equals, edge["literal"])
        if circuit.literals[literal]["mark"] == circuit.counts[STAMP]:
            edge["gate"] = _NONE
            continue
        circuit.literals[literal]["mark"] = circuit.counts[STAMP]
        edge["gate"], edge["literal"], edge["next"] = number, literal, gate["head"]
        gate["head"], gate["inputs"] = place, gate["inputs"] + 1
        key += (literal * 40_503 % 65_521 + 1) * (literal + 77)
    return key


@subroutine
def _twin(circuit: Circuit, number: int, key: int) -> int:
    """The output of an earlier gate with just the marked inputs. If none, this gate is entered."""
    table, mask = circuit.scratch, len(circuit.scratch) - 1
    while table[key & mask] != _NONE:
        other = table[key & mask]
        edge = circuit.gates[other]["head"]
        is_same = circuit.gates[other]["inputs"] == circuit.gates[number]["inputs"]
        while is_same and edge != _NONE:
            own = circuit.edges[edge]
            is_same = circuit.literals[own["literal"]]["mark"] == circuit.counts[STAMP]
            edge = own["next"]
        if is_same:
            return circuit.gates[other]["output"]
        key += 1
    table[key & mask] = number
    return NO_GATE


@subroutine
def _merge(circuit: Circuit, number: int, may_merge: bool) -> bool:
    gate, equals, key = circuit.gates[number], circuit.equals, _tidy(circuit, number)
    if gate["output"] == FALSE:
        return False
    gate["output"] = output = _find(equals, gate["output"])
    first = circuit.edges[gate["head"]]["literal"]
    twin = _twin(circuit, number, key) if gate["inputs"] > 1 else first
    if twin == NO_GATE or not may_merge:
        return False
    same = _find(equals, twin)
    if same == output ^ 1:  # a contradiction, which the sum will find
        return False
    equals[output], equals[output ^ 1], gate["output"] = same, same ^ 1, NO_GATE
    return True


@kernel
def merge_equals(circuit: Circuit) -> None:
    """Take out the gates that only repeat a literal or another gate, noting that in ``equals``."""
    count = circuit.counts[GATES]
    for turn in range(MOST_PASSES + 1):
        merged = 0
        for slot in range(len(circuit.scratch)):
            circuit.scratch[slot] = _NONE
        for place in range(count):
            number = count - 1 - place if turn % 2 else place
            if circuit.gates[number]["output"] != NO_GATE:
                merged += _merge(circuit, number, turn < MOST_PASSES)
        if not merged:
            break
    for literal in range(len(circuit.equals)):
        if circuit.equals[literal] != NO_GATE:
            circuit.equals[literal] = _find(circuit.equals, literal)


@subroutine
def _is_unused(circuit: Circuit, is_free: Flags, output: int, but_for: int) -> bool:
    """Whether a gate's output is free, and an input so many times, all without negation."""
    own, negated = circuit.literals[output], circuit.literals[output ^ 1]
    is_alone = output >= 0 and own["gate"] >= 0 and negated["gate"] == _NONE
    return is_alone and is_free[output >> 1] and own["uses"] == but_for and not negated["uses"]


@subroutine
def _remove(circuit: Circuit, output: int) -> int:
    """Take out a variable and its gate. Returns the gate's first edge."""
    gate = circuit.gates[circuit.literals[output]["gate"]]
    gate["output"] = circuit.equals[output] = circuit.equals[output ^ 1] = NO_GATE
    return gate["head"]


@subroutine
def _drop_unused(circuit: Circuit, is_free: Flags) -> None:
    stack, depth = circuit.scratch, 0
    for number in range(circuit.counts[GATES]):
        if _is_unused(circuit, is_free, circuit.gates[number]["output"], 0):
            stack[depth], depth = circuit.gates[number]["output"], depth + 1
    while depth:
        place, depth = _remove(circuit, stack[depth - 1]), depth - 1
        while place != _NONE:
            literal, place = circuit.edges[place]["literal"], circuit.edges[place]["next"]
            circuit.literals[literal]["uses"] -= 1
            output = literal ^ (circuit.literals[literal]["gate"] == _NONE)
            if _is_unused(circuit, is_free, output, 0):
                stack[depth], depth = output, depth + 1


@kernel
def sum_out(circuit: Circuit, is_free: Flags) -> None:
    """Take out the free outputs that nothing uses, or that only widen the one gate that uses them.

    A free variable has no weights, is not asked for, and is in no other table.
    """
    gates, edges, literals = circuit.gates, circuit.edges, circuit.literals
    for literal in range(len(literals)):
        literals[literal]["gate"], literals[literal]["uses"] = _NONE, 0
    for number in range(circuit.counts[GATES]):
        output = gates[number]["output"]
        if output >= 0:
            literals[output]["gate"] = number if literals[output]["gate"] == _NONE else _SEVERAL
    for place in range(circuit.counts[EDGES]):
        if edges[place]["gate"] != _NONE and gates[edges[place]["gate"]]["output"] != NO_GATE:
            literals[edges[place]["literal"]]["uses"] += 1
    _drop_unused(circuit, is_free)
    for number in range(circuit.counts[GATES]):
        output, place = gates[number]["output"], gates[number]["head"]
        if output == NO_GATE or _is_unused(circuit, is_free, output, 1):
            continue
        while place != _NONE:
            edge = edges[place]
            if _is_unused(circuit, is_free, edge["literal"], 1):
                first = last = _remove(circuit, edge["literal"])
                while edges[last]["next"] != _NONE:
                    last = edges[last]["next"]
                edges[last]["next"], edge["next"], edge["gate"] = edge["next"], first, _NONE
            place = edge["next"]


@subroutine
def _add_edge(circuit: Circuit, number: int, literal: int) -> None:
    place, gate, own = circuit.counts[EDGES], circuit.gates[number], circuit.literals[literal]
    edge, circuit.counts[EDGES] = circuit.edges[place], place + 1
    edge["gate"], edge["literal"], edge["next"] = number, literal, gate["head"]
    edge["next_use"], own["first_use"], gate["head"] = own["first_use"], place, place
    gate["inputs"] += 1
    own["uses"] += 1


@subroutine
def _tally(circuit: Circuit, count: int, apart: int) -> tuple[int, int, int]:
    """Count the inputs of the gates in ``scratch``. Returns the most common but ``apart``, how
    many have it, and the edges visited."""
    circuit.counts[STAMP] += 1
    best = most = visited = 0
    for at in range(count):
        place = circuit.gates[circuit.scratch[at]]["head"]
        while place != _NONE:
            edge, visited = circuit.edges[place], visited + 1
            own, place = circuit.literals[edge["literal"]], edge["next"]
            if edge["gate"] != _NONE:
                own["tally"] = own["tally"] + 1 if own["mark"] == circuit.counts[STAMP] else 1
                own["mark"] = circuit.counts[STAMP]
                if own["tally"] > most and edge["literal"] != apart:
                    best, most = edge["literal"], own["tally"]
    return best, most, visited


@subroutine
def _users(circuit: Circuit, literal: int, among: int) -> int:
    """List in ``scratch`` the gates with this input. With ``among``, only of so many there now."""
    count, place = 0, circuit.literals[literal]["first_use"]
    listed = circuit.scratch[len(circuit.scratch) // 2 :]
    for at in range(among):
        listed[circuit.scratch[at]] = -2 - circuit.counts[STAMP]
    while place != _NONE:
        gate, place = circuit.edges[place]["gate"], circuit.edges[place]["next_use"]
        if gate != _NONE and (not among or listed[gate] == -2 - circuit.counts[STAMP]):
            circuit.scratch[count], count = gate, count + 1
    return count


@subroutine
def _extract(circuit: Circuit, count: int) -> None:
    """Give the inputs that all the tallied gates have to one gate, whose output the others take."""
    gates, edges, literals, counts = circuit.gates, circuit.edges, circuit.literals, circuit.counts
    shared = counts[GATES]
    gates[shared]["output"], gates[shared]["inputs"] = 2 * counts[VARIABLES] + 1, 0
    common, place = 0, gates[circuit.scratch[0]]["head"]
    while place != _NONE:
        common += (
            edges[place]["gate"] != _NONE and literals[edges[place]["literal"]]["tally"] == count
        )
        place = edges[place]["next"]
    for at in range(count):
        if (
            gates[circuit.scratch[at]]["inputs"] == common
            and gates[circuit.scratch[at]]["output"] >= 0
        ):
            shared = circuit.scratch[at]
    is_new = shared == counts[GATES]
    if is_new:
        counts[GATES] += 1
        counts[VARIABLES] += 1
    output = gates[shared]["output"]
    for at in range(count):
        number, has_output = circuit.scratch[at], False
        place = _NONE if number == shared else gates[number]["head"]
        while place != _NONE:
            edge, place = edges[place], edges[place]["next"]
            if edge["gate"] != _NONE and literals[edge["literal"]]["tally"] == count:
                edge["gate"] = _NONE
                gates[number]["inputs"] -= 1
                if is_new and at == 0:
                    _add_edge(circuit, shared, edge["literal"])
            has_output |= edge["gate"] != _NONE and edge["literal"] == output
        if number != shared and not has_output:
            _add_edge(circuit, number, output)


@kernel
def share_inputs(circuit: Circuit, work: int) -> int:
    """Extract common inputs, those of the most gates first. Returns the work that is left.

    A literal's ``uses`` become a bound on how many gates have it together with any other.
    """
    edges, literals, counts, level = circuit.edges, circuit.literals, circuit.counts, 0
    for literal in range(len(literals)):
        literals[literal]["uses"] = 0
    for number in range(counts[GATES]):
        place = _NONE
        if circuit.gates[number]["output"] != NO_GATE:
            _tidy(circuit, number)
            place = circuit.gates[number]["head"]
        while place != _NONE:
            own = literals[edges[place]["literal"]]
            edges[place]["next_use"], own["first_use"] = own["first_use"], place
            own["uses"] += 1
            place, level = edges[place]["next"], max(level, own["uses"])
    room = len(edges) - counts[EDGES]
    while level > 1:
        for literal in range(2 * counts[VARIABLES]):
            while literals[literal]["uses"] >= level:
                count = _users(circuit, literal, 0)
                partner, most, visited = _tally(circuit, count, literal)
                literals[literal]["uses"], work = most, work - visited
                if work < 0 or counts[EDGES] + room // 4 > len(edges):
                    return work
                if most >= level:
                    count = _users(circuit, partner, count)
                    _tally(circuit, count, literal)
                    _extract(circuit, count)
        level, work = 0, work - counts[VARIABLES]
        for literal in range(2 * counts[VARIABLES]):
            level = max(level, literals[literal]["uses"])
    return work
