"""Keeps a search below the ceiling by propagation, where it has stopped looking for cores.

Two sums over the true atoms are limited: their prices by the ceiling, and their weights by what
the lower bound leaves of that. The first is exact. The second knows the cores, and so acts sooner.
"""

from anytime_mpe.jit import subroutine
from anytime_mpe.kernels.clauses.formula import (
    HEADER,
    LENGTH,
    PERMANENT,
    RANK,
    TRUE,
    Formula,
    assign,
)


@subroutine
def _charge(formula: Formula, atom: int, by_price: bool) -> int:
    return formula.atoms[atom]["price"] if by_price else formula.atoms[atom]["weight"]


@subroutine
def _store_reason(formula: Formula, by_price: bool) -> int:
    """A clause of the charged atoms, which is the one reason for all that they rule out.

    Nothing watches it. It has the literal `TRUE` too, so that the next clean-up drops it.
    """
    run, words = formula.run[0], formula.words
    clause, length = run["words"], 1
    words[clause + HEADER] = TRUE
    for place in formula.core[: run["charged"]]:
        if _charge(formula, formula.trail[place] >> 1, by_price):
            words[clause + HEADER + length] = formula.trail[place] ^ 1
            length += 1
    words[clause + LENGTH], words[clause + RANK] = length, PERMANENT
    run["words"] += HEADER + length + (length & 1)
    return clause


@subroutine
def _limit_sum(formula: Formula, by_price: bool) -> int:
    """Make false each atom that the sum has no room for. Returns a clause that is false, or 0."""
    run, reason = formula.run[0], 0
    spare = run["ceiling"] if by_price else run["ceiling"] - run["lower"]
    for place in formula.core[: run["charged"]]:
        spare -= _charge(formula, formula.trail[place] >> 1, by_price)
        if spare <= 0:
            return _store_reason(formula, by_price)
    run["work"] -= run["charged"] + run["atoms"] // 8
    for atom in range(1, run["atoms"]):
        if not formula.value[2 * atom] and _charge(formula, atom, by_price) >= spare:
            reason = reason or _store_reason(formula, by_price)
            assign(formula, 2 * atom + 1, reason)
    return 0


@subroutine
def keep_below_ceiling(formula: Formula) -> int:
    """Take in the literals that are new on the trail. Returns a clause that is false, or 0.

    ``core[:charged]`` has the places in the trail of the true atoms that cost anything.
    """
    run = formula.run[0]
    while run["charged"] and formula.core[run["charged"] - 1] >= run["counted"]:
        run["charged"] -= 1
    before = run["charged"]
    for place in range(run["counted"], run["assigned"]):
        literal = formula.trail[place]
        atom = formula.atoms[literal >> 1]
        if not literal & 1 and (atom["price"] or atom["weight"]):
            formula.core[run["charged"]] = place
            run["charged"] += 1
    run["counted"] = run["assigned"]
    if run["charged"] == before and run["level"]:
        return 0
    return _limit_sum(formula, False) or _limit_sum(formula, True)
