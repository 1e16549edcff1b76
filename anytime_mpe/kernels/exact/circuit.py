"""Compiles variable elimination to an arithmetic circuit (Chavira and Darwiche, 2007).

A *node* is a table. First come one for each variable's findings, the constant 1, and the model's
tables. Each later node is a *step*: the product of an outer and an inner node, less at most one
variable. Only the entries that can be above zero and can reach the last node get a *position* in
the buffer of values, and only their products become *terms*.
"""

from typing import Annotated

import numpy as np
from numba import types
from numpy.typing import NDArray

from anytime_mpe.jit import Flags, Floats, Ints, ReadFloats, ReadInts, kernel, records, subroutine
from anytime_mpe.kernels.network import Network

NODE = np.dtype(
    [
        *((name, np.int32) for name in ("outer", "inner", "variable", "summed")),
        *((name, np.uint32) for name in ("first", "end", "first_term")),  # positions, and terms
        *((name, np.int32) for name in ("scope", "scope_end", "dense", "entries", "next")),
    ]
)
Nodes = Annotated[NDArray[np.void], records(NODE)]
Indices = Annotated[NDArray[np.uint32], types.uint32[::1]]

LEAST, MOST = 1e-150, 1e150  # every value above zero stays within these, so no product is lost
ZERO = 0  # the position of the entries that are left out
_POSSIBLE, _NEEDED = 1, 2
_FORWARD, _BACKWARD, _WRITE = 0, 1, 2
_PARTNERS = 12  # how many of a bucket's next smallest nodes are tried for a product


@subroutine
def _begin(nodes: Nodes, number: int) -> None:
    node = nodes[number]
    node["outer"] = node["inner"] = node["variable"] = -1
    node["entries"], node["scope_end"] = 1, 0
    if number:
        before = nodes[number - 1]
        node["scope"] = node["scope_end"] = before["scope_end"]
        node["dense"] = before["dense"] + before["entries"]


@subroutine
def _extend(nodes: Nodes, scopes: Indices, number: int, variable: int, size: int) -> None:
    if size > 1:
        scopes[nodes[number]["scope_end"]] = variable
        nodes[number]["scope_end"] += 1
        nodes[number]["entries"] *= size


@subroutine
def scope_of(nodes: Nodes, number: int) -> slice:
    return slice(nodes[number]["scope"], nodes[number]["scope_end"])


@subroutine
def has(scope: Indices, variable: int) -> bool:
    found = False
    for place in range(len(scope)):
        found |= scope[place] == variable
    return found


@subroutine
def _product_entries(nodes: Nodes, scopes: Indices, sizes: ReadInts, one: int, other: int) -> float:
    entries, own = float(nodes[one]["entries"]), scopes[scope_of(nodes, one)]
    for variable in scopes[scope_of(nodes, other)]:
        entries *= 1 if has(own, variable) else sizes[variable]
    return entries


@subroutine
def _partner(
    nodes: Nodes, scopes: Indices, sizes: ReadInts, members: Ints, last: int
) -> tuple[int, float]:
    """The place of the member whose product with the last is smallest, and that one's entries."""
    place, least = 0, np.inf if last else float(nodes[members[last]]["entries"])
    for other in range(last - 1, max(last - _PARTNERS, 0) - 1, -1):
        entries = _product_entries(nodes, scopes, sizes, members[last], members[other])
        if entries < least:
            place, least = other, entries
    return place, least


@subroutine
def _file(nodes: Nodes, scopes: Indices, rank_of: Ints, heads: Ints, number: int) -> None:
    """Put a node in the bucket of its first variable, or else in the last bucket."""
    rank = rank_of[number] if number < len(rank_of) else len(heads) - 1
    for variable in scopes[scope_of(nodes, number)]:
        rank = min(rank, rank_of[variable])
    nodes[number]["next"], heads[rank] = heads[rank], number


@subroutine
def _sink(nodes: Nodes, members: Ints, place: int) -> None:
    """Keep the members in order of size, with the smallest last."""
    while place and nodes[members[place]]["entries"] > nodes[members[place - 1]]["entries"]:
        members[place], members[place - 1] = members[place - 1], members[place]
        place -= 1


@subroutine
def _join_scopes(
    sizes: ReadInts, nodes: Nodes, scopes: Indices, number: int, shared_first: bool
) -> None:
    """The outer node's variables come before those that only the inner has."""
    step = nodes[number]
    outer, inner = scopes[scope_of(nodes, step["outer"])], scopes[scope_of(nodes, step["inner"])]
    for turn in range(1 - shared_first, 3):
        for variable in outer if turn == 1 else inner:
            is_due = variable != step["variable"] and (turn > 0 or has(outer, variable))
            if is_due and not has(scopes[scope_of(nodes, number)], variable):
                _extend(nodes, scopes, number, variable, sizes[variable])


@subroutine
def is_idle(net: Network, nodes: Nodes, number: int) -> bool:
    """Whether a table, or a variable's findings, can't favour one live state over another."""
    has_scores = number >= len(net.sizes)
    if not has_scores:
        for position in range(net.state_start[number], net.state_start[number + 1]):
            has_scores |= -np.inf < net.unary[position] != 0
    return nodes[number]["entries"] == 1 or not has_scores


@kernel
def plan_steps(
    net: Network,
    order: ReadInts,
    summed: Flags,
    rank_of: Ints,
    heads: Ints,
    members: Ints,
    nodes: Nodes,
    scopes: Indices,
    most_entries: float,
    is_one_case: bool,
) -> int:
    """Multiply each bucket pair by pair. Returns how many nodes that takes, or 0 past the limit.

    The steps of one case leave out its idle nodes, and the smaller node is always the outer.
    """
    sizes, one = net.sizes, len(net.sizes)
    count, entries = one + len(net.table_start), 0.0
    heads = heads[: len(order) + 1]
    heads[:] = -1
    for rank in range(len(order)):
        rank_of[order[rank]] = rank
    for number in range(count):
        _begin(nodes, number)
        if number < one:
            _extend(nodes, scopes, number, number, sizes[number])
        elif number > one:
            for slot in range(net.slot_start[number - one - 1], net.slot_start[number - one]):
                variable = net.slot_variable[slot]
                _extend(nodes, scopes, number, variable, sizes[variable])
        if number != one and not (is_one_case and is_idle(net, nodes, number)):
            _file(nodes, scopes, rank_of, heads, number)
    for rank in range(len(order) + 1):
        left, member = 0, heads[rank]
        while member >= 0:
            members[left] = member
            _sink(nodes, members, left)
            left, member = left + 1, nodes[member]["next"]
        while left:
            left -= 1
            place, product = _partner(nodes, scopes, sizes, members, left)
            smallest, other = members[left], members[place] if left else one
            entries += product
            if entries > most_entries:
                return 0
            # The outer node's zeros are skipped, and findings put none in the model's tables.
            is_table = one < smallest < one + len(net.table_start)
            swaps = is_table and left > 0 and product >= 2.0 * nodes[other]["entries"]
            swaps = other == one if is_one_case else swaps
            outer, inner = (other, smallest) if swaps else (smallest, other)
            _begin(nodes, count)
            step, gone = nodes[count], order[rank] if left <= 1 and rank < len(order) else -1
            step["outer"], step["inner"], step["variable"] = outer, inner, gone
            step["summed"] = gone >= 0 and summed[gone]
            _join_scopes(sizes, nodes, scopes, count, is_one_case)
            if left > 1:
                members[place] = count
                _sink(nodes, members, place)
            else:
                left = 0
                _file(nodes, scopes, rank_of, heads, count)
            count += 1
    return count


@subroutine
def stride_of(sizes: ReadInts, scope: Indices, variable: int) -> int:
    """In a table over ``scope``; 0 if that lacks the variable."""
    stride = 0
    for other in scope:
        stride = 1 if other == variable else stride * sizes[other]
    return stride


@subroutine
def locate(
    nodes: Nodes, scopes: Indices, number: int, states: Ints, variable: int
) -> tuple[int, int]:
    """The dense entry of a node with ``variable`` in its first state, and that one's stride."""
    entry = stride = 0
    for slot in range(nodes[number]["scope"], nodes[number]["scope_end"]):
        other = scopes[np.uint64(slot)]
        size, is_own = nodes[other]["entries"], other == variable
        entry = entry * size + (0 if is_own else states[other])
        stride = stride * size + is_own
    return nodes[number]["dense"] + entry, stride


@subroutine
def list_offsets(sizes: ReadInts, variables: Indices, target: Indices, out: Indices) -> int:
    """For each joint state of ``variables``, its offset in a table over ``target``."""
    count, out[0] = 1, 0
    for place in range(len(variables) - 1, -1, -1):
        stride = stride_of(sizes, target, variables[place])
        for state in range(1, sizes[variables[place]]):
            later = out[state * count :]
            for entry in range(count):
                later[entry] = out[entry] + state * stride
        count *= sizes[variables[place]]
    return count


@subroutine
def _visit_terms(
    sizes: ReadInts,
    nodes: Nodes,
    scopes: Indices,
    number: int,
    marks: Indices,
    scratch: Indices,
    purpose: int,
    row_end: Indices,
    terms: Indices,
    count: int,
) -> int:
    """Go through a step's products whose factors are marked. Returns the new count of terms."""
    step, third = nodes[number], len(scratch) // 3
    outer, inner = nodes[step["outer"]], nodes[step["inner"]]
    own, first = scopes[scope_of(nodes, number)], scopes[scope_of(nodes, step["outer"])]
    second = scopes[scope_of(nodes, step["inner"])]
    in_inner, in_step, along = scratch[:third], scratch[third:], scratch[2 * third :]
    list_offsets(sizes, first, second, in_inner)
    list_offsets(sizes, first, own, in_step)
    width = list_offsets(sizes, own[len(first) - (step["variable"] >= 0) :], second, along)
    for entry in range(outer["entries"]):
        row, before = marks[outer["dense"] + entry], count
        if not row:
            continue
        factors = marks[inner["dense"] + in_inner[entry] :]
        results = marks[step["dense"] + in_step[entry] :]
        for place in range(width):
            factor = factors[along[place]]
            if purpose == _FORWARD:
                results[place] |= factor
            elif purpose == _BACKWARD:
                is_term = (factor != 0) & (results[place] > _POSSIBLE)
                factors[along[place]] = factor | (_NEEDED * is_term)
                count += is_term
            else:  # without a branch: what is no term is overwritten by the next
                terms[np.uint64(2 * count)] = factor
                terms[np.uint64(2 * count + 1)] = results[place]
                count += (factor != ZERO) & (results[place] != ZERO)
        if purpose == _WRITE:
            row_end[row] = count
        elif count > before:
            marks[outer["dense"] + entry] |= _NEEDED
    return count


@kernel
def place_entries(
    sizes: ReadInts,
    probabilities: ReadFloats,
    nodes: Nodes,
    scopes: Indices,
    first_step: int,
    positions: Indices,
    scratch: Indices,
) -> int:
    """Fill ``positions``, which starts as zeros, by dense entry. Returns the count of terms."""
    first_table, count = nodes[len(sizes)]["dense"] + 1, 0
    for entry in range(len(probabilities)):
        positions[first_table + entry] = probabilities[entry] > 0
    positions[:first_table] = _POSSIBLE
    for step in range(first_step, len(nodes)):
        _visit_terms(sizes, nodes, scopes, step, positions, scratch, _FORWARD, scratch, scratch, 0)
    positions[-1] |= _NEEDED
    for step in range(len(nodes) - 1, first_step - 1, -1):
        count += _visit_terms(
            sizes, nodes, scopes, step, positions, scratch, _BACKWARD, scratch, scratch, 0
        )
    position = ZERO + 1
    for node in nodes:
        node["first"], own = position, positions[node["dense"] :]
        for entry in range(node["entries"]):
            is_kept = (own[entry] > _POSSIBLE) | (node["dense"] < first_table)
            own[entry] = position * is_kept
            position += is_kept
        node["end"] = position
    return count


@kernel
def write_terms(
    sizes: ReadInts,
    nodes: Nodes,
    scopes: Indices,
    first_step: int,
    positions: Indices,
    scratch: Indices,
    row_end: Indices,
    terms: Indices,
) -> None:
    """A term is the positions of its inner factor and its result. They go by outer factor."""
    count = 0
    for step in range(first_step, len(nodes)):
        nodes[step]["first_term"] = count
        count = _visit_terms(
            sizes, nodes, scopes, step, positions, scratch, _WRITE, row_end, terms, count
        )


@kernel
def write_constants(
    probabilities: ReadFloats,
    nodes: Nodes,
    one: int,
    first_step: int,
    positions: Indices,
    values: Floats,
    ranges: Floats,
) -> bool:
    """Copy the tables, and note each one's least and most above zero. False if out of range."""
    first_table, fits = nodes[one]["dense"] + 1, True
    values[nodes[one]["first"]] = 1.0
    for number in range(one + 1, first_step):
        least = most = 1.0
        for entry in range(nodes[number]["entries"]):
            position = positions[nodes[number]["dense"] + entry]
            if position:
                value = probabilities[nodes[number]["dense"] - first_table + entry]
                values[position], least, most = value, min(least, value), max(most, value)
        ranges[3 * number], ranges[3 * number + 1] = least, most
        fits &= least >= LEAST and most <= MOST
    return fits
