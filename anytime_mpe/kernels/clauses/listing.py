"""Lists every assignment below the ceiling: each model is written down and then blocked.

The search keeps its learnt clauses, since blocking only takes models away (as in RC2). It seeks no
further cores: one that has a blocking clause in it has nearly every atom, and splits every weight.
"""

from typing import NamedTuple

from anytime_mpe.jit import Floats, Ints, kernel, subroutine
from anytime_mpe.kernels.clauses.cores import SearchLimits, advance
from anytime_mpe.kernels.clauses.formula import (
    PAUSED,
    PERMANENT,
    SATISFIED,
    Formula,
    add_clause,
    backtrack,
)
from anytime_mpe.kernels.network import Network, score


class Listing(NamedTuple):
    literal: Ints  # by state
    deciding: Ints  # variables that determine all the others
    states: Ints  # room for some assignments, end to end
    scores: Floats  # one for each of those


@subroutine
def _read_model(net: Network, formula: Formula, literal: Ints, states: Ints) -> None:
    for variable in range(len(states)):
        state = 0
        while formula.value[literal[net.state_start[variable] + state]] < 0:
            state += 1
        states[variable] = state


@subroutine
def _block(net: Network, formula: Formula, listing: Listing, states: Ints) -> None:
    """Forbid the assignment. The clause leaves out each change that would reach the ceiling.

    Among ties, only the faults are then left. They come first, as the watches that rarely move.
    """
    clause, length, spare = formula.clause, 0, formula.run[0]["ceiling"]
    for variable in listing.deciding:
        literal = listing.literal[net.state_start[variable] + states[variable]]
        if not literal & 1:
            spare -= formula.atoms[literal >> 1]["price"]
            clause[length] = literal ^ 1
            length += 1
    for variable in listing.deciding:
        literal = listing.literal[net.state_start[variable] + states[variable]]
        if literal & 1 and formula.atoms[literal >> 1]["price"] < spare:
            clause[length] = literal ^ 1
            length += 1
    backtrack(formula, 0)
    add_clause(formula, length, PERMANENT)


@kernel
def list_models(
    net: Network, formula: Formula, limits: SearchLimits, listing: Listing, work: int
) -> tuple[int, int]:
    """Work on, at most until ``listing`` is full. Returns the status, and how many it holds."""
    run, variables = formula.run[0], len(net.sizes)
    ceiling = run["ceiling"]
    for found in range(len(listing.scores)):
        status = advance(formula, limits, work)
        if status != SATISFIED:
            return status, found
        run["ceiling"] = ceiling
        states = listing.states[found * variables : (found + 1) * variables]
        _read_model(net, formula, listing.literal, states)
        _block(net, formula, listing, states)
        listing.scores[found] = score(net, states)
        work = run["work"] = run["work"] - variables - len(net.slot_variable) // 2
    return PAUSED, len(listing.scores)
