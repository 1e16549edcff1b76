"""Depth-first branch and bound that keeps soft arc consistency at every node.

It branches on the variable of the last conflict (Lecoutre, Saïs, Tabary and Vidal, 2009), or else
on the one whose open tables have had most (Boussemart, Hemery, Lecoutre and Saïs, 2004).
"""

from typing import Annotated, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from anytime_mpe.jit import Floats, Ints, kernel, records, subroutine
from anytime_mpe.kernels.network import Network
from anytime_mpe.kernels.search.agenda import put_if, take
from anytime_mpe.kernels.search.soft_arc_revision import (
    doubt_around,
    find_favourite,
    may_lose,
    revise_pair,
    revise_wide,
)
from anytime_mpe.kernels.search.soft_arcs import (
    CONSTANT,
    DEGREE,
    LIVE,
    WORST,
    SoftArcs,
    arcs_of,
    assign,
    fact,
    live_places,
    settle,
    signed,
    undo,
)
from anytime_mpe.kernels.tables.axes import best_of

UNFINISHED, ENDED, SOLUTION, OUT_OF_TRAIL = range(4)
LOSS_OF_A_ZERO = 10.0
MOST_UNSPLIT = 4  # live states
WORK_BETWEEN_DIVES = 50_000  # in Python

DECISION = np.dtype(
    [
        *((name, "i4") for name in ("variable", "low", "high")),  # it keeps the states in between
        ("is_refuted", "?"),  # or all the others
        ("mark", "i8"),
        ("bound", "f8"),  # before it
    ],
    align=True,
)
PATH = np.dtype(
    [
        ("depth", "i8"),  # -1 asks to go back to the root
        ("given", "i8"),  # the decisions that lead to where this dive starts
        ("failed", "i8"),
        ("conflict", "i8"),  # the variable of the last decision that failed, or -1
        ("link", "i8"),  # the next to be revised of a variable that takes all losses
        ("last_link", "i8"),
        ("root", "i8"),  # the length of the trail before any decision
        ("began", "i8"),  # the run's work at the start of the dive
        ("end_at", "f8"),  # and that after which the next failure ends it; 0 until it branches
        ("patience", "f8"),  # the work of a dive over that of getting to its start
    ],
    align=True,
)


class Descent(NamedTuple):
    path: Annotated[NDArray[Any], records(PATH)]
    decisions: Annotated[NDArray[Any], records(DECISION)]
    weights: Floats  # by table: a first guess, plus its conflicts
    totals: Floats  # by variable: the weights of all its tables
    preferred: Ints  # by variable: a state to try first among equals, or -1
    solution: Ints


@subroutine
def _choose_variable(soft: SoftArcs, descent: Descent) -> int:
    """-1 when every variable is down to one state."""
    run, conflict = soft.run[0], descent.path[0]["conflict"]
    if conflict >= 0 and fact(soft, conflict, LIVE) > 1 and fact(soft, conflict, DEGREE) > 0:
        return conflict
    descent.path[0]["conflict"] = -1
    run["work"] += 3 * len(soft.variables)
    chosen, most = -1, -1.0
    for variable in range(len(soft.variables)):
        if descent.totals[variable] > most and fact(soft, variable, LIVE) > 1:
            weight = 0.0
            for link in arcs_of(soft, variable):
                arc = soft.arcs[np.uint64(link)]
                weight += descent.weights[arc["table"]] * soft.scores[arc["open"]]
                run["work"] += 1
            if weight > most:
                chosen, most = variable, weight
    return chosen


@subroutine
def _states_to_keep(soft: SoftArcs, descent: Descent, variable: int) -> tuple[int, int]:
    """The most promising state, or of many states the half of their range that it is in."""
    own, slack = soft.variables[variable], soft.run[0]["slack"]
    unary, state = soft.scores[own["unary"] : own["facts"]], descent.preferred[variable]
    if state < 0 or unary[state] < -slack:
        state = signed(own["favourite"])
    if unary[state] < -slack:
        state = best_of(unary)
    if fact(soft, variable, LIVE) <= MOST_UNSPLIT:
        return state, state
    low = high = state
    for place in live_places(soft, variable):
        member = signed(soft.members[place])
        low, high = min(low, member), max(high, member)
    middle = (low + high) // 2
    return (low, middle) if state <= middle else (middle + 1, high)


@subroutine
def _decide(soft: SoftArcs, descent: Descent, variable: int) -> None:
    run, path = soft.run[0], descent.path[0]
    low, high = _states_to_keep(soft, descent, variable)
    decision = descent.decisions[path["depth"]]
    decision["variable"], decision["low"], decision["high"] = variable, low, high
    decision["is_refuted"], decision["mark"] = False, run["trail"]
    decision["bound"] = soft.scores[CONSTANT]
    if not path["depth"]:
        path["root"] = run["trail"]
    if not path["end_at"]:
        spent = run["work"] - path["began"] + WORK_BETWEEN_DIVES
        path["end_at"] = run["work"] + path["patience"] * spent


@subroutine
def _apply(soft: SoftArcs, descent: Descent) -> bool:
    """Take the next decision. False if that fails at once."""
    decision = descent.decisions[descent.path[0]["depth"]]
    variable = signed(decision["variable"])
    descent.path[0]["depth"] += 1
    soft.run[0]["epoch"] += 1
    for place in live_places(soft, variable):
        state = signed(soft.members[place])
        if (decision["low"] <= state <= decision["high"]) == decision["is_refuted"]:
            assign(soft, soft.variables[variable]["unary"] + state, -np.inf)
    return settle(soft, variable, False, True, -1)


@subroutine
def _backtrack(soft: SoftArcs, descent: Descent) -> bool:
    """Take back the last decision that has an opposite left. False if the dive ends instead."""
    path = descent.path[0]
    while path["depth"] > path["given"] and descent.decisions[path["depth"] - 1]["is_refuted"]:
        path["depth"] -= 1
    if path["depth"] <= path["given"] or soft.run[0]["work"] > path["end_at"]:
        return False
    path["depth"] -= 1
    decision = descent.decisions[path["depth"]]
    undo(soft, decision["mark"])
    decision["is_refuted"], path["conflict"], path["last_link"] = True, decision["variable"], 0
    return True


@subroutine
def _kill_hopeless(soft: SoftArcs) -> bool:
    """Hold every state against the threshold. False if the constant itself falls short."""
    run = soft.run[0]
    gap = run["checked"] = soft.scores[CONSTANT] - run["threshold"]
    run["work"] += 3 * len(soft.variables)
    for variable in range(len(soft.variables)):
        if fact(soft, variable, WORST) >= gap and not settle(soft, variable, False, True, -1):
            return False
    return True


@subroutine
def _revise(net: Network, soft: SoftArcs, descent: Descent, first: int) -> bool:
    """Blames the table if that ends the branch."""
    arc = soft.arcs[np.uint64(first)]
    if not soft.scores[arc["open"]]:
        return True
    if revise_pair(soft, first) if arc["is_pair"] else revise_wide(net, soft, first):
        return True
    table = arc["table"]
    descent.weights[table] += 1
    for slot in range(net.slot_start[table], net.slot_start[table + 1]):
        descent.totals[net.slot_variable[slot]] += 1
    return False


@subroutine
def _propagate(net: Network, soft: SoftArcs, descent: Descent) -> bool:
    """Take one step toward consistency. False if there is none left to take."""
    run, path, first = soft.run[0], descent.path[0], -1
    if path["link"] < path["last_link"]:
        if may_lose(soft, path["link"]):
            first = path["link"]
            put_if(soft.unrevised, signed(soft.arcs[first]["turn"]), True)
        path["link"] += 1
    elif soft.unrevised.cursor[0]:
        first = soft.first_arcs[np.uint64(take(soft.unrevised))]
    elif soft.changed.cursor[0]:
        doubt_around(soft, take(soft.changed))
    elif soft.doubted.cursor[0]:
        variable = take(soft.doubted)
        if not find_favourite(soft, variable):
            own = soft.variables[variable]
            path["link"], path["last_link"] = own["first_arc"], own["end_arc"]
    elif soft.scores[CONSTANT] - run["threshold"] != run["checked"]:
        path["failed"] = not _kill_hopeless(soft)
    else:
        return False
    if first >= 0:
        path["failed"] = not _revise(net, soft, descent, first)
    return True


@kernel
def descend(net: Network, soft: SoftArcs, descent: Descent, work: int) -> int:
    """Dive on for so much ``work``, and return the status.

    The caller may raise the threshold between calls, and should after a SOLUTION. Once the dive
    has ENDED, the opposites of its own decisions that are not refuted are what it has left out.
    """
    run, path = soft.run[0], descent.path[0]
    until = run["work"] + work
    if path["depth"] < 0:
        undo(soft, path["root"])
        path["depth"] = 0
    while run["work"] < until:
        run["work"] += 10
        if run["trail"] + len(soft.saved) >= len(soft.trail_starts):
            return OUT_OF_TRAIL
        if path["failed"]:
            if not _backtrack(soft, descent):
                return ENDED
        elif path["depth"] >= path["given"]:
            if _propagate(net, soft, descent):
                continue
            variable = _choose_variable(soft, descent)
            if variable < 0:
                for variable in range(len(net.sizes)):
                    descent.solution[variable] = soft.members[soft.variables[variable]["unary"]]
                run["cut"], path["failed"] = max(run["cut"], soft.scores[CONSTANT]), 1
                return SOLUTION
            _decide(soft, descent, variable)
        path["failed"] = not _apply(soft, descent)
    return UNFINISHED


@kernel
def mean_losses(net: Network, losses: Floats, table: int, work: int) -> int:
    """From ``table`` on, write each one's mean loss. Returns the next."""
    while table < len(losses) and work > 0:
        entries, total = net.values[net.table_start[table] : net.table_start[table + 1]], 0.0
        for entry in entries:
            total += min(abs(entry), LOSS_OF_A_ZERO)
        losses[table], table, work = total / len(entries), table + 1, work - len(entries) - 5
    return table
