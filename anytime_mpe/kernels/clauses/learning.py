"""Conflict-driven search under assumptions (Marques-Silva and Sakallah; Eén and Sörensson).

All assumptions share level 1, so that a restart keeps them and a conflict there is a core.
A learnt clause's rank is four times its glue, the number of levels in it (Audemard and Simon),
plus the number of clean-ups that it will survive unused.
"""

from anytime_mpe.jit import subroutine
from anytime_mpe.kernels.clauses.budget import keep_below_ceiling
from anytime_mpe.kernels.clauses.formula import (
    CONTRADICTED,
    FINISHED,
    FULL,
    HEADER,
    NO_CEILING,
    PAUSED,
    RANK,
    SATISFIED,
    UNDECIDED,
    Formula,
    add_clause,
    assign,
    attach,
    backtrack,
    has_room,
    open_level,
    propagate,
    span_of,
)
from anytime_mpe.kernels.clauses.heap import pop, push

ACTIVITY_DECAY = 0.93
LASTING_GLUE, GOOD_GLUE = 2, 6


@subroutine
def _bump(formula: Formula, atom: int) -> None:
    formula.activity.key[atom] += formula.run[0]["bump"]
    if formula.activity.place[atom]:
        push(formula.activity, atom)


@subroutine
def _decay(formula: Formula) -> None:
    run = formula.run[0]
    run["bump"] /= ACTIVITY_DECAY
    if run["bump"] > 1e100:
        run["bump"] *= 1e-100
        for atom in range(run["atoms"]):
            formula.activity.key[atom] *= 1e-100


@subroutine
def _first_uip(formula: Formula, first: int) -> int:
    """Resolve until one literal of this level is left, which comes first. Returns the length.

    The atoms of the other literals stay seen.
    """
    run, atoms = formula.run[0], formula.atoms
    length, open_here, place, resolved = 1, 0, run["assigned"], 0
    conflict = first
    while True:
        glue = formula.words[conflict + RANK] >> 2
        if glue:
            formula.words[conflict + RANK] = 4 * glue + 1 + (glue <= GOOD_GLUE)
        for literal in formula.words[span_of(formula, conflict)]:
            atom = atoms[literal >> 1]
            run["work"] -= 2
            if literal != resolved and atom["level"] and not atom["seen"]:
                atom["seen"] = True
                _bump(formula, literal >> 1)
                formula.clause[length] = literal
                length += atom["level"] < run["level"]
                open_here += atom["level"] == run["level"]
        place -= 1
        while not atoms[formula.trail[place] >> 1]["seen"]:
            place -= 1
        resolved = formula.trail[place]
        atoms[resolved >> 1]["seen"] = False
        conflict = atoms[resolved >> 1]["reason"]
        open_here -= 1
        if not open_here:
            formula.clause[0] = resolved ^ 1
            return length


@subroutine
def _mark_if_implied(formula: Formula, marked: int, start: int, levels: int) -> int:
    """If the seen atoms imply ``start``, add those on the way to ``stack[:marked]``.

    Returns its new length, or -1. ``levels`` has a bit for each level in the clause.
    """
    atoms, stack = formula.atoms, formula.stack
    done, top, reason = marked, marked, atoms[start]["reason"]
    while reason:
        for literal in formula.words[span_of(formula, reason)]:
            atom = atoms[literal >> 1]
            formula.run[0]["work"] -= 1
            if atom["level"] and not atom["seen"]:
                if not (atom["reason"] and levels >> (atom["level"] & 31) & 1):
                    for tried in stack[marked:top]:
                        atoms[tried]["seen"] = False
                    return -1
                atom["seen"], stack[top] = True, literal >> 1
                top += 1
        if done == top:
            return top
        reason = atoms[stack[done]]["reason"]
        done += 1
    return -1


@subroutine
def _minimise(formula: Formula, length: int) -> int:
    """Drop the literals that the others imply (Sörensson and Biere), and leave no atom seen."""
    levels, marked, kept = 0, length - 1, 1
    for place in range(1, length):
        formula.stack[place - 1] = atom = formula.clause[place] >> 1
        levels |= 1 << (formula.atoms[atom]["level"] & 31)
    for literal in formula.clause[1:length]:
        longer = _mark_if_implied(formula, marked, literal >> 1, levels)
        if longer >= 0:
            marked = longer
        else:
            formula.clause[kept] = literal
            kept += 1
    for atom in formula.stack[:marked]:
        formula.atoms[atom]["seen"] = False
    return kept


@subroutine
def _learn(formula: Formula, conflict: int) -> None:
    """Add the conflict's clause, and jump back to where it forces its first literal."""
    clause, atoms = formula.clause, formula.atoms
    length = _minimise(formula, _first_uip(formula, conflict))
    glue, target, in_clause = 1, 0, formula.stack
    for literal in clause[1:length]:
        in_clause[atoms[literal >> 1]["level"]] = 0
    for place in range(1, length):
        level = atoms[clause[place] >> 1]["level"]
        glue += not in_clause[level]
        in_clause[level] = 1
        if level > target:
            target, clause[1], clause[place] = level, clause[place], clause[1]
    backtrack(formula, target)
    rank = 4 * glue + (glue <= GOOD_GLUE)
    assign(formula, clause[0], attach(formula, length, rank) if length > 1 else 0)
    _decay(formula)


@subroutine
def _clean_up(formula: Formula, ageing: bool) -> None:
    """At level 0, drop the satisfied clauses and, if ``ageing``, the learnt ones that go unused."""
    run = formula.run[0]
    clause, end = 2, run["words"]
    run["words"], run["cleaned"] = clause, run["assigned"]
    run["work"] -= end
    formula.watch[:] = 0
    while clause < end:
        literals, rank = formula.words[span_of(formula, clause)], formula.words[clause + RANK]
        clause += HEADER + len(literals) + (len(literals) & 1)
        if rank >> 2 <= LASTING_GLUE or rank & 3 or not ageing:
            for place in range(len(literals)):
                formula.clause[place] = literals[place]
            add_clause(formula, len(literals), rank - ageing if rank & 3 else rank)


@subroutine
def _luby(index: int) -> int:
    """1, 1, 2, 1, 1, 2, 4, ... from index 0 (Luby, Sinclair and Zuckerman)."""
    span = 1
    while span <= index:
        span = 2 * span + 1
    while span - 1 != index:
        span >>= 1
        index %= span
    return (span + 1) >> 1


@subroutine
def _trace_core(formula: Formula, length: int) -> None:
    """Extend ``core[:length]`` by the assumptions that the seen atoms follow from."""
    run, atoms = formula.run[0], formula.atoms
    for place in range(run["assigned"] - 1, formula.level_start[0] - 1, -1):
        own = formula.trail[place] >> 1
        if atoms[own]["seen"]:
            if atoms[own]["reason"]:
                _see(formula, atoms[own]["reason"])
            else:
                formula.core[length] = own
                length += 1
            atoms[own]["seen"] = False
    run["core"] = length


@subroutine
def _see(formula: Formula, clause: int) -> None:
    for literal in formula.words[span_of(formula, clause)]:
        formula.atoms[literal >> 1]["seen"] = formula.atoms[literal >> 1]["level"] > 0


@subroutine
def _decision(formula: Formula) -> int:
    """The most active free atom, as it last was unless its weight is to be avoided."""
    while formula.activity.items[0]:
        own = pop(formula.activity)
        formula.run[0]["work"] -= 8
        if not formula.value[2 * own]:
            atom = formula.atoms[own]
            is_avoided = atom["weight"] > 0 and formula.run[0]["avoids_weights"]
            return 2 * own + (is_avoided or not atom["phase"])
    return 0


@subroutine
def solve(formula: Formula, restart_unit: int, clean_up_unit: int) -> int:
    """Seek a model in which the ``assumptions`` hold, within ``give_up_at`` and ``deepest``.

    CONTRADICTED leaves in ``core`` the atoms of some that can't all hold.
    """
    run = formula.run[0]
    while run["work"] > 0:
        clauses = 3 if run["is_listing"] else 1  # a learnt one, and the reasons of the two sums
        if not has_room(formula, 0, clauses * (run["atoms"] + 2 * HEADER), 0):
            return FULL
        conflict = propagate(formula)
        if run["is_listing"] and not conflict:
            conflict = keep_below_ceiling(formula)
            if not conflict and run["propagated"] < run["assigned"]:
                continue
        if conflict:
            if run["level"] == 0:
                run["lower"] = NO_CEILING
                return FINISHED
            if run["level"] == 1:
                _see(formula, conflict)
                _trace_core(formula, 0)
                return CONTRADICTED
            _learn(formula, conflict)
            run["conflicts"] += 1
        elif run["level"] == 0:
            ageing = run["conflicts"] >= run["clean_up_at"]
            if ageing or run["assigned"] > run["cleaned"] + run["atoms"] // 20:
                _clean_up(formula, ageing)
            if ageing:
                run["clean_ups"] += 1
                run["clean_up_at"] = run["conflicts"] + clean_up_unit * (8 + run["clean_ups"])
            open_level(formula)
            run["assumed"] = 0
        elif run["assumed"] < run["assumptions"]:
            literal = formula.assumptions[run["assumed"]]
            run["assumed"] += 1
            if formula.value[literal] < 0:
                formula.core[0] = atom = literal >> 1
                formula.atoms[atom]["seen"] = formula.atoms[atom]["level"] > 0
                _trace_core(formula, 1)
                return CONTRADICTED
            if not formula.value[literal]:
                assign(formula, literal, 0)
        elif run["conflicts"] >= run["give_up_at"] or run["level"] > run["deepest"]:
            return UNDECIDED
        elif run["conflicts"] >= run["restart_at"]:
            run["restart_at"] = run["conflicts"] + restart_unit * _luby(run["restarts"])
            run["restarts"] += 1
            backtrack(formula, 0 if run["conflicts"] >= run["clean_up_at"] else 1)
        elif run["assigned"] < run["atoms"] - 1:
            literal = _decision(formula)
            open_level(formula)
            assign(formula, literal, 0)
        else:
            return SATISFIED
    return PAUSED
