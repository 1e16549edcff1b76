"""Clauses over weighted atoms, and unit propagation with two watched literals.

Atom ``a`` has the literals ``2a`` and, negated, ``2a + 1``. An atom costs its weight when it is
true. Weights are integers, so that sums of them are exact.

A clause lies in ``words`` at an even position: two links, its length, its rank, and its literals.
The first two literals are watched. The link at ``w`` belongs to the literal at ``w + HEADER``, and
leads to the next watch on that literal, or is 0.
"""

from typing import Annotated, Any, NamedTuple

import numpy as np
from numba import types
from numpy.typing import NDArray

from anytime_mpe.jit import Ints, records, subroutine
from anytime_mpe.kernels.clauses.heap import Heap, push

FALSE, TRUE = 0, 1  # the literals of atom 0
LENGTH, RANK, HEADER = 2, 3, 4
PERMANENT = 0  # a rank
NO_CEILING = 2**62
PAUSED, FULL, SATISFIED, CONTRADICTED, UNDECIDED, FINISHED = range(6)

_COUNTERS = (
    "work",  # left in this slice
    *("atoms", "words", "columns", "postponed", "assumptions", "core"),  # how many are in use
    *("wanted_atoms", "wanted_words", "wanted_columns"),  # when the status is FULL
    *("assigned", "propagated", "assumed", "level"),
    *("conflicts", "restarts", "restart_at", "clean_ups", "clean_up_at"),
    "cleaned",  # the literals at level 0 at the last clean-up
    *("give_up_at", "deepest"),  # the count of conflicts and the level that end a search
    "avoids_weights",  # whether decisions make weighted atoms false, whatever their phase
    "lower",  # no assignment that costs less than the ceiling costs less than this
    "ceiling",  # only assignments that cost less are of interest
    "stage",
    *("stratum", "next_weight"),  # the least weight to be assumed, and the largest below it
    "needed",  # the atoms at the end of the core that could not be dropped
    *("probed", "probes"),  # the last atom that was probed, and the tries left
    "is_listing",  # whether any model below the ceiling will do, so that no core is sought
    *("counted", "charged"),  # then: literals of the trail that were seen, and those with a cost
)
RUN = np.dtype([*((name, "i8") for name in _COUNTERS), ("bump", "f8")], align=True)
ATOM = np.dtype(
    [
        ("price", "i8"),  # its weight as encoded
        ("weight", "i8"),  # what cores have left of that, or have given it
        ("column", "i8"),  # of the totaliser that it is the last output of, or 0
        ("reason", "i4"),
        ("level", "i4"),
        ("phase", "?"),
        ("seen", "?"),
        ("shown", "i1"),  # by the models so far: 1 for true, plus 2 for false
    ],
    align=True,
)


class Formula(NamedTuple):
    run: Annotated[NDArray[Any], records(RUN)]
    words: Annotated[NDArray[np.int32], types.int32[::1]]
    columns: Ints  # of totalisers
    atoms: Annotated[NDArray[Any], records(ATOM)]
    watch: Annotated[NDArray[np.int32], types.int32[::1]]  # by literal: its first watch
    value: Annotated[NDArray[np.int8], types.int8[::1]]  # by literal: 1, -1, or 0 if unassigned
    postponed: Ints  # columns whose next column is yet to be built
    trail: Ints
    level_start: Ints  # level -> where the next level begins in the trail
    assumptions: Ints
    core: Ints  # atoms
    clause: Ints  # the one that is being made
    stack: Ints
    activity: Heap


@subroutine
def has_room(formula: Formula, atoms: int, words: int, columns: int) -> bool:
    run = formula.run[0]
    run["wanted_atoms"] = run["atoms"] + atoms
    run["wanted_words"] = run["words"] + words
    run["wanted_columns"] = run["columns"] + columns
    return (
        run["wanted_atoms"] <= len(formula.atoms)
        and run["wanted_words"] <= len(formula.words)
        and run["wanted_columns"] <= len(formula.columns)
    )


@subroutine
def new_literal(formula: Formula) -> int:
    """The positive literal of a new atom."""
    atom = formula.run[0]["atoms"]
    formula.run[0]["atoms"] += 1
    push(formula.activity, atom)
    return 2 * atom


@subroutine
def assign(formula: Formula, literal: int, reason: int) -> None:
    run, atom = formula.run[0], formula.atoms[literal >> 1]
    formula.value[literal], formula.value[literal ^ 1] = 1, -1
    atom["reason"], atom["level"] = reason, run["level"]
    formula.trail[run["assigned"]] = literal
    run["assigned"] += 1


@subroutine
def open_level(formula: Formula) -> None:
    run = formula.run[0]
    formula.level_start[run["level"]] = run["assigned"]
    run["level"] += 1


@subroutine
def backtrack(formula: Formula, level: int) -> None:
    run = formula.run[0]
    if run["level"] <= level:
        return
    start = formula.level_start[level]
    for literal in formula.trail[start : run["assigned"]]:
        formula.value[literal] = formula.value[literal ^ 1] = 0
        formula.atoms[literal >> 1]["phase"] = not literal & 1
        if not formula.activity.place[literal >> 1]:
            push(formula.activity, literal >> 1)
    run["work"] -= run["assigned"] - start
    run["assigned"], run["propagated"], run["level"] = start, start, level
    run["counted"] = min(run["counted"], start)


@subroutine
def attach(formula: Formula, length: int, rank: int) -> int:
    """Store ``formula.clause[:length]``, and return its position."""
    words, clause = formula.words, formula.run[0]["words"]
    words[clause + LENGTH], words[clause + RANK] = length, rank
    for place in range(length):
        words[clause + HEADER + place] = formula.clause[place]
    for side in range(2):
        literal = formula.clause[side]
        words[clause + side], formula.watch[literal] = formula.watch[literal], clause + side
    formula.run[0]["words"] += HEADER + length + (length & 1)
    return clause


@subroutine
def add_clause(formula: Formula, length: int, rank: int) -> None:
    """Add ``formula.clause[:length]`` at level 0, less what is known there."""
    kept = 0
    for literal in formula.clause[:length]:
        if formula.value[literal] > 0:
            return
        formula.clause[kept] = literal
        kept += formula.value[literal] == 0
    if kept > 1:
        attach(formula, kept, rank)
    elif kept:
        assign(formula, formula.clause[0], 0)
    else:
        formula.run[0]["lower"] = NO_CEILING


@subroutine
def add_implication(formula: Formula, first: int, second: int, consequence: int) -> None:
    formula.clause[0], formula.clause[1], formula.clause[2] = first ^ 1, second ^ 1, consequence
    add_clause(formula, 3, PERMANENT)


@subroutine
def propagate(formula: Formula) -> int:
    """Assign what the clauses force. Returns a clause that is false, or 0."""
    run, words, value, watch = formula.run[0], formula.words, formula.value, formula.watch
    visits, at = 0, np.uint64  # an unsigned index is not checked for being negative
    while run["propagated"] < run["assigned"]:
        false = formula.trail[run["propagated"]] ^ 1
        run["propagated"] += 1
        visits += 2
        before, following = 0, watch[false]
        while following:
            own, following = following, words[at(following)]
            other = words[at((own ^ 1) + HEADER)]
            visits += 1
            if value[at(other)] > 0:
                before = own
                continue
            clause = own & -2
            place, end = clause + HEADER + 2, clause + HEADER + words[at(clause + LENGTH)]
            while place < end and value[at(words[at(place)])] < 0:
                place += 1
            visits += (place - clause) >> 2
            if place < end:
                literal = words[at(place)]
                words[at(own + HEADER)], words[at(place)] = literal, false
                words[at(own)], watch[at(literal)] = watch[at(literal)], own
                if before:
                    words[at(before)] = following
                else:
                    watch[at(false)] = following
            elif value[at(other)] < 0:
                run["work"] -= visits
                return clause
            else:
                assign(formula, other, clause)
                before = own
    run["work"] -= visits
    return 0


@subroutine
def span_of(formula: Formula, clause: int) -> slice:
    """Where the clause's literals are in ``words``."""
    return slice(clause + HEADER, clause + HEADER + formula.words[clause + LENGTH])


@subroutine
def sort_by_weight(formula: Formula, atoms: Ints) -> None:
    """Heaviest first, by Shell's method."""
    gap = len(atoms)
    while gap > 1:
        gap = gap // 3 + 1
        formula.run[0]["work"] -= len(atoms)
        for end in range(gap, len(atoms)):
            own, place = atoms[end], end
            weight = formula.atoms[own]["weight"]
            while place >= gap and formula.atoms[atoms[place - gap]]["weight"] < weight:
                atoms[place] = atoms[place - gap]
                place -= gap
            atoms[place] = own
