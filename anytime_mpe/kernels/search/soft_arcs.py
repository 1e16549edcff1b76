"""What soft arc consistency changes during a search, and the trail that undoes it.

The tables stay as they are. Each slot instead records, by state, the score that has moved from its
table to its variable. Less those amounts no live entry is positive, and neither is any state's
score, so the constant is an upper bound. All of it lies in one array, so that one trail undoes it.
"""

from typing import Annotated, Any, NamedTuple

import numpy as np
from numba import types
from numpy.typing import NDArray

from anytime_mpe.jit import Floats, Ints, records, subroutine
from anytime_mpe.kernels.search.agenda import Agenda, clear, put_if
from anytime_mpe.kernels.search.blocks import (
    WIDTH,
    larger,
    load,
    minus,
    spread,
    store,
    top_of,
    where_live,
)

signed: Any = np.int64  # since a sum of unsigned and signed numbers may become a float

CONSTANT = 0  # its position in the scores
# After a variable's states: how many are live, their largest loss, and its open tables.
LIVE, WORST, DEGREE = range(3)
RUN = np.dtype(
    [
        ("threshold", "f8"),  # what can't beat this is cut
        ("cut", "f8"),  # the highest bound among all that was cut
        ("slack", "f8"),  # a smaller loss wakes no table
        ("checked", "f8"),  # the constant less the threshold, when all states were last checked
        ("trail", "i8"),
        ("epoch", "i8"),  # a block is saved once in each
        ("work", "i8"),  # done so far
    ],
    align=True,
)
# Positions are unsigned, since such an index is not checked for being negative.
VARIABLE = np.dtype(
    [
        ("unary", "u4"),  # in the scores, where dead states fill its last block
        ("facts", "u4"),
        ("first_arc", "u4"),
        ("end_arc", "u4"),
        ("favourite", "u4"),  # the last state seen to lose nothing by the tables on two variables
    ],
    align=True,
)
# A table as one of its variables sees it, in the order of the network's links.
ARC = np.dtype(
    [
        *((name, "u4") for name in ("variable", "size", "table", "turn")),
        ("moved", "u4"),  # in the scores
        ("open", "u4"),  # in the scores: whether the table may still have a loss to give
        ("next", "u4"),  # the arc of the table's next variable; from the last, that of the first
        ("is_first", "?"),
        ("is_pair", "?"),
        ("rows", "i8"),  # of a pair: for each state of the other, the entries by this one's state
    ],
    align=True,
)


class SoftArcs(NamedTuple):
    run: Annotated[NDArray[Any], records(RUN)]
    variables: Annotated[NDArray[Any], records(VARIABLE)]
    arcs: Annotated[NDArray[Any], records(ARC)]
    first_arcs: Ints  # by turn: the arc of the table's first variable
    rows: Floats
    scores: Floats
    members: Annotated[NDArray[np.uint32], types.uint32[::1]]  # as unary: the live states first
    trail: Floats  # blocks of scores
    trail_starts: Ints  # where each belongs
    saved: Ints  # by block: the epoch of its last saving
    unrevised: Agenda  # turns of tables
    changed: Agenda  # variables that have had a loss
    doubted: Agenda  # variables whose favourite may have one
    shift: Floats  # by state
    entries: Floats  # of one table
    positions: Ints


@subroutine
def save(soft: SoftArcs, position: int) -> None:
    """Call this before changing the block of scores that has ``position``."""
    run, block = soft.run[0], np.uint64(position) // np.uint64(WIDTH)
    top, start = run["trail"], WIDTH * signed(block)
    store(soft.trail, WIDTH * top, load(soft.scores, start))
    soft.trail_starts[np.uint64(top)] = start
    run["trail"] = top + (soft.saved[block] != run["epoch"])
    soft.saved[block] = run["epoch"]


@subroutine
def assign(soft: SoftArcs, position: int, score: float) -> None:
    save(soft, position)
    soft.scores[np.uint64(position)] = score


@subroutine
def undo(soft: SoftArcs, mark: int) -> None:
    """Restore the scores to when the trail had this length, and empty the agendas."""
    run = soft.run[0]
    for top in range(run["trail"] - 1, mark - 1, -1):
        store(soft.scores, soft.trail_starts[np.uint64(top)], load(soft.trail, WIDTH * top))
    run["work"] += 2 * (run["trail"] - mark)
    run["trail"], run["checked"] = mark, np.nan
    clear(soft.unrevised)
    clear(soft.changed)
    clear(soft.doubted)


@subroutine
def fact(soft: SoftArcs, variable: int, kind: int) -> float:
    return soft.scores[np.uint64(soft.variables[np.uint64(variable)]["facts"] + kind)]


@subroutine
def live_places(soft: SoftArcs, variable: int) -> range:
    """Where the variable's live states are among the members."""
    first = signed(soft.variables[np.uint64(variable)]["unary"])
    return range(first, first + int(fact(soft, variable, LIVE)))


@subroutine
def arcs_of(soft: SoftArcs, variable: int) -> range:
    own = soft.variables[np.uint64(variable)]
    return range(signed(own["first_arc"]), signed(own["end_arc"]))


@subroutine
def _wake(soft: SoftArcs, variable: int, has_shrunk: bool, source: int) -> None:
    put_if(soft.changed, variable, True)
    for link in arcs_of(soft, variable):
        arc = soft.arcs[np.uint64(link)]
        is_upset = has_shrunk | ((link != source) & (not arc["is_first"]))
        put_if(soft.unrevised, signed(arc["turn"]), is_upset & (soft.scores[arc["open"]] > 0))
        soft.run[0]["work"] += 2


@subroutine
def _kill_below(soft: SoftArcs, variable: int, floor: float) -> None:
    """Its blocks must have been saved."""
    run, own, at = soft.run[0], soft.variables[np.uint64(variable)], np.uint64
    first, worst, best_killed = signed(own["unary"]), 0.0, -np.inf
    end = first + int(fact(soft, variable, LIVE))
    run["work"] += 3 * (end - first) + 10
    for place in range(end - 1, first - 1, -1):
        state = soft.members[at(place)]
        score = soft.scores[at(first + state)]
        if score > floor:
            worst = max(worst, -score)
        else:
            best_killed, soft.scores[at(first + state)] = max(best_killed, score), -np.inf
            end -= 1
            soft.members[at(place)], soft.members[at(end)] = soft.members[at(end)], state
    run["cut"] = max(run["cut"], soft.scores[CONSTANT] + best_killed)
    soft.scores[own["facts"] + LIVE], soft.scores[own["facts"] + WORST] = end - first, worst


@subroutine
def settle(soft: SoftArcs, variable: int, has_lost: bool, has_dead: bool, source: int) -> bool:
    """Move a variable's best score to the constant, kill its hopeless states, and wake its tables.

    Returns False if the constant no longer beats the threshold.
    """
    run, own = soft.run[0], soft.variables[np.uint64(variable)]
    starts = range(signed(own["unary"]), signed(own["facts"]), WIDTH)
    best, losses = spread(-np.inf), spread(0.0)
    for start in starts:
        unary = load(soft.scores, start)
        best = larger(best, unary)
        losses = larger(losses, where_live(unary, minus(spread(0.0), unary)))
        run["work"] += 4
    top = top_of(best)
    if soft.scores[CONSTANT] + top <= run["threshold"]:
        run["cut"] = max(run["cut"], soft.scores[CONSTANT] + top)
        return False
    floor = run["threshold"] - soft.scores[CONSTANT] - top
    worst, live = top_of(losses) + top, fact(soft, variable, LIVE)
    has_dead |= (-worst <= floor) | (fact(soft, variable, WORST) == np.inf)  # as at the start
    assign(soft, own["facts"] + WORST, worst)
    if top < 0 or has_dead:
        assign(soft, CONSTANT, soft.scores[CONSTANT] + top)
        for start in starts:
            save(soft, start)
            store(soft.scores, start, minus(load(soft.scores, start), spread(top)))
    if has_dead:
        _kill_below(soft, variable, floor)
    has_shrunk = fact(soft, variable, LIVE) < live
    if has_shrunk or (has_lost and live > 1):
        _wake(soft, variable, has_shrunk, source)
    run["work"] += 15
    return True
