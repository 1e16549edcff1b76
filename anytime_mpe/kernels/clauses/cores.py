"""Core-guided search: OLL (Andres et al.; Morgado, Dodaro and Marques-Silva).

Weighted atoms are assumed false. A *core* is a set of them that can't all be, so its least weight
moves into the lower bound, and a totaliser charges for each further true atom. Heavy atoms come
first, and those too heavy for the gap become false for good (Ansótegui et al.). Totalisers wait
until the assumptions that are left have a model (Berg and Järvisalo).

Before that, *probes* look for literals that every model has, since these would swell the cores.
"""

from typing import NamedTuple

from anytime_mpe.jit import Ints, kernel, subroutine
from anytime_mpe.kernels.clauses.formula import (
    CONTRADICTED,
    FINISHED,
    FULL,
    HEADER,
    NO_CEILING,
    PAUSED,
    PERMANENT,
    SATISFIED,
    Formula,
    add_clause,
    assign,
    backtrack,
    has_room,
    sort_by_weight,
)
from anytime_mpe.kernels.clauses.learning import solve
from anytime_mpe.kernels.clauses.totalisers import (
    NODES,
    build_postponed,
    postpone,
    start_totaliser,
)

# The last three stages search, and each of the others prepares a search.
ASSUMING, CHOOSING, BUILDING, PROBING, SEEKING, SHRINKING = range(6)
STRATUM_RATIO = 0.5
PROBES_PER_SUCCESS = 3


class SearchLimits(NamedTuple):
    """In conflicts, but for the last."""

    restart_unit: int
    clean_up_unit: int
    probing: int
    seeking: int  # after which lighter atoms are assumed too, which makes cores easier to find
    shrinking: int
    shrinking_level: int  # a search that gets so deep is likely to end in a model


@subroutine
def _begin(formula: Formula, stage: int, conflicts: int, deepest: int) -> None:
    run = formula.run[0]
    run["stage"], run["assumptions"], run["deepest"] = stage, 0, deepest
    run["give_up_at"] = run["conflicts"] + conflicts
    run["avoids_weights"] = stage != PROBING and run["stratum"] < NO_CEILING


@subroutine
def _assume(formula: Formula, literal: int) -> None:
    formula.assumptions[formula.run[0]["assumptions"]] = literal
    formula.run[0]["assumptions"] += 1


@subroutine
def _take_weight(formula: Formula, own: int, weight: int) -> None:
    atom = formula.atoms[own]
    atom["weight"] -= weight
    if atom["column"]:
        postpone(formula, atom["column"])
        atom["column"] = 0


@subroutine
def _begin_probing(formula: Formula, limits: SearchLimits) -> bool:
    """Assume the next literal that no model has had, and lean to all the others like it."""
    run, atoms = formula.run[0], formula.atoms
    while run["probes"] and run["probed"] < run["atoms"] - 1:
        own = run["probed"] = run["probed"] + 1
        if atoms[own]["shown"] != 3 and not formula.value[2 * own]:
            _begin(formula, PROBING, limits.probing, NO_CEILING)
            _assume(formula, 2 * own + (atoms[own]["shown"] & 1))
            run["probes"] -= 1
            for other in range(own, run["atoms"]):
                if atoms[other]["shown"] != 3:
                    atoms[other]["phase"] = atoms[other]["shown"] == 2
            return True
    run["probes"] = 0
    return False


@subroutine
def _begin_seeking(formula: Formula, limits: SearchLimits) -> None:
    run = formula.run[0]
    may_give_up = run["stratum"] > 1 and run["ceiling"] < NO_CEILING
    _begin(formula, SEEKING, limits.seeking if may_give_up else NO_CEILING, NO_CEILING)
    run["work"] -= run["atoms"]
    run["next_weight"] = 0
    for own in range(run["atoms"] - 1, 0, -1):
        weight = formula.atoms[own]["weight"]
        if not weight or formula.value[2 * own] < 0 or run["lower"] >= run["ceiling"]:
            continue
        if formula.value[2 * own] > 0:
            run["lower"] += weight
            _take_weight(formula, own, weight)
        elif weight >= run["ceiling"] - run["lower"]:
            assign(formula, 2 * own + 1, 0)
        elif weight >= run["stratum"]:
            _assume(formula, 2 * own + 1)
        else:
            run["next_weight"] = max(run["next_weight"], weight)


@subroutine
def _begin_shrinking(formula: Formula, limits: SearchLimits) -> None:
    """Try the core without the lightest atom that may not be needed."""
    run = formula.run[0]
    _begin(formula, SHRINKING, limits.shrinking, limits.shrinking_level)
    for place in range(run["core"]):
        if place != run["core"] - 1 - run["needed"]:
            _assume(formula, 2 * formula.core[place] + 1)


@subroutine
def _relax_core(formula: Formula) -> None:
    run, least = formula.run[0], NO_CEILING
    for own in formula.core[: run["core"]]:
        least = min(least, formula.atoms[own]["weight"])
    run["lower"] += least
    for place in range(run["core"]):
        formula.clause[place] = 2 * formula.core[place]
        _take_weight(formula, formula.core[place], least)
    add_clause(formula, run["core"], PERMANENT)
    if run["core"] > 1:
        start_totaliser(formula, run["core"], least)


@subroutine
def _weigh_model(formula: Formula) -> tuple[int, int]:
    """The model's cost, and the largest weight in it."""
    cost = heaviest = 0
    for own in range(formula.run[0]["atoms"]):
        formula.atoms[own]["shown"] |= 1 if formula.value[2 * own] > 0 else 2
        if formula.value[2 * own] > 0:
            cost += formula.atoms[own]["price"]
            heaviest = max(heaviest, formula.atoms[own]["weight"])
    return cost, heaviest


@subroutine
def _prepare(formula: Formula, limits: SearchLimits) -> bool:
    """Take one step toward the next search. False if there is no room."""
    run = formula.run[0]
    backtrack(formula, 0)
    if run["stage"] == ASSUMING:
        if run["is_listing"]:
            _begin(formula, SEEKING, NO_CEILING, NO_CEILING)
        elif run["stratum"] == NO_CEILING or not _begin_probing(formula, limits):
            _begin_seeking(formula, limits)
    elif run["stage"] == BUILDING:
        if run["postponed"]:
            return build_postponed(formula)
        run["stage"] = ASSUMING
    elif run["core"] > max(run["needed"], 1):
        _begin_shrinking(formula, limits)
    elif has_room(formula, 0, run["core"] + 2 * HEADER, NODES + 2 * run["core"]):
        _relax_core(formula)
        run["stage"] = ASSUMING
    else:
        return False
    return True


@subroutine
def _conclude(formula: Formula, status: int) -> bool:
    """Act on the end of a search. Returns whether it found a model below the ceiling."""
    run = formula.run[0]
    cost, heaviest = NO_CEILING, run["next_weight"]
    if status == SATISFIED:
        cost, heaviest = _weigh_model(formula)
    if run["stage"] == PROBING:
        run["stage"] = ASSUMING
        if status == CONTRADICTED:
            run["probes"] += PROBES_PER_SUCCESS
            backtrack(formula, 0)
            formula.clause[0] = formula.assumptions[0] ^ 1
            add_clause(formula, 1, PERMANENT)
    elif status == CONTRADICTED:
        sort_by_weight(formula, formula.core[: run["core"]])
        run["stage"], run["needed"] = CHOOSING, run["needed"] if run["stage"] == SHRINKING else 0
    elif run["stage"] == SHRINKING:
        run["stage"], run["needed"] = CHOOSING, run["needed"] + 1
    else:
        run["stage"] = BUILDING
        if not run["postponed"]:
            run["stratum"] = max(1, int(heaviest * STRATUM_RATIO))
    is_better = cost < run["ceiling"]
    run["ceiling"] = min(cost, run["ceiling"])
    return is_better


@kernel
def advance(formula: Formula, limits: SearchLimits, work: int) -> int:
    """Work on, at most up to a model below the ceiling, which is left in ``formula.value``."""
    run = formula.run[0]
    run["work"] = work
    while run["lower"] < run["ceiling"]:
        if run["work"] <= 0:
            return PAUSED
        if run["stage"] < PROBING:
            if not _prepare(formula, limits):
                return FULL
            continue
        status = solve(formula, limits.restart_unit, limits.clean_up_unit)
        if status in (PAUSED, FULL, FINISHED):
            return status
        if _conclude(formula, status):
            return SATISFIED
    return FINISHED


@kernel
def fix(formula: Formula, literals: Ints) -> None:
    """Make literals true for good."""
    backtrack(formula, 0)
    for literal in literals:
        formula.clause[0] = literal
        add_clause(formula, 1, PERMANENT)
