"""Existential directional soft arc consistency (de Givry, Zytnicki, Heras and Larrosa, 2005).

Revising a table absorbs its variables' scores and hands them back, first to last. Losses thus
gather at the first variables, and pass from there into the constant. A variable whose every state
would lose by its tables on two variables takes their losses, whatever its place.
"""

from typing import Any

import numpy as np

from anytime_mpe.jit import Floats, kernel, subroutine, trailing_zeros
from anytime_mpe.kernels.network import Network
from anytime_mpe.kernels.search.agenda import put_if
from anytime_mpe.kernels.search.blocks import (
    WIDTH,
    above,
    larger,
    load,
    minus,
    plus,
    spread,
    store,
    top_of,
    where_live,
)
from anytime_mpe.kernels.search.soft_arcs import (
    DEGREE,
    LIVE,
    SoftArcs,
    arcs_of,
    assign,
    fact,
    live_places,
    save,
    settle,
    signed,
)
from anytime_mpe.kernels.tables.axes import add_along, max_marginal

NOISE = 2e-14  # a loss that rounding explains


@kernel
def copy_rows(net: Network, soft: SoftArcs, link: int, work: int) -> int:
    """Lay out the tables on two variables for their arcs, from ``link`` on. Returns the next."""
    while link < len(soft.arcs) and work > 0:
        arc = soft.arcs[link]
        if arc["is_pair"]:
            first, size = net.table_start[arc["table"]], signed(arc["size"])
            stride = net.slot_stride[net.link_slot[link]]
            other_stride = net.slot_stride[net.link_slot[arc["next"]]]
            for rival in range(signed(soft.arcs[arc["next"]]["size"])):
                for state in range(size):
                    entry = net.values[np.uint64(first + rival * other_stride + state * stride)]
                    soft.rows[np.uint64(arc["rows"] + rival * size + state)] = entry
                work -= size + 5
        link += 1
    return link


@subroutine
def _losses(soft: SoftArcs, link: int, state: int, fully: bool) -> Any:
    """The best entries of a block of states, in a table on two variables.

    If ``fully``, the other variable's scores count too. Those of dead states mean nothing.
    """
    at, arc = np.uint64, soft.arcs[np.uint64(link)]
    other, best = soft.arcs[arc["next"]], spread(-np.inf)
    unary, row = signed(soft.variables[other["variable"]]["unary"]), arc["rows"] + state
    moved, size = signed(other["moved"]), signed(arc["size"])
    for place in live_places(soft, other["variable"]):
        rival = signed(soft.members[at(place)])
        amount = (soft.scores[at(unary + rival)] if fully else 0.0) - soft.scores[at(moved + rival)]
        best = larger(plus(load(soft.rows, row + rival * size), spread(amount)), best)
    soft.run[0]["work"] += int(fact(soft, other["variable"], LIVE)) + 8
    return minus(best, load(soft.scores, signed(arc["moved"]) + state))


@subroutine
def _hand_back(soft: SoftArcs, link: int, fully: bool) -> float:
    """Give a variable its best entries in a table on two. Returns the worst change, or 0."""
    arc, largest = soft.arcs[np.uint64(link)], spread(0.0)
    for state in range(0, signed(arc["size"]), WIDTH):
        own = signed(soft.variables[arc["variable"]]["unary"]) + state
        unary, moved = load(soft.scores, own), signed(arc["moved"]) + state
        if above(unary, spread(-np.inf)):
            losses = where_live(unary, _losses(soft, link, state, fully))
            negated = minus(spread(0.0), losses)
            if above(larger(losses, negated), spread(NOISE)):
                save(soft, own)
                save(soft, moved)
                store(soft.scores, own, plus(unary, losses))
                amounts = where_live(losses, losses)
                store(soft.scores, moved, plus(load(soft.scores, moved), amounts))
                largest = larger(larger(negated, spread(NOISE)), largest)
                soft.run[0]["work"] += 10
    return -top_of(largest)


@subroutine
def _close(soft: SoftArcs, first: int) -> None:
    """A table that is revised with one free variable at most has nothing more to give."""
    assign(soft, soft.arcs[first]["open"], 0.0)
    link = signed(first)
    while True:
        position = soft.variables[soft.arcs[link]["variable"]]["facts"] + DEGREE
        assign(soft, position, soft.scores[position] - 1)
        link = signed(soft.arcs[link]["next"])
        if link == first:
            return


@subroutine
def _settle_after(soft: SoftArcs, link: int, loss: float) -> bool:
    variable = signed(soft.arcs[np.uint64(link)]["variable"])
    return loss == 0 or settle(soft, variable, loss < -soft.run[0]["slack"], loss == -np.inf, link)


@subroutine
def revise_pair(soft: SoftArcs, first: int) -> bool:
    """Revise a table on two variables, this arc's first. False if that ends the branch."""
    arc = soft.arcs[np.uint64(first)]
    second, other = signed(arc["next"]), soft.arcs[arc["next"]]["variable"]
    if min(fact(soft, arc["variable"], LIVE), fact(soft, other, LIVE)) == 1:
        _close(soft, first)
    first_loss, second_loss = _hand_back(soft, first, True), _hand_back(soft, second, False)
    for link, loss in ((first, first_loss), (second, second_loss)):
        if not _settle_after(soft, link, loss):
            return False
    return True


@subroutine
def _gather(net: Network, soft: SoftArcs, first: int) -> tuple[int, int]:
    """List the live entries with their variables' scores, the first variable fastest.

    Returns the number of entries, and of variables that are free.
    """
    at, count, free, link = np.uint64, 1, 0, first
    soft.entries[0], soft.positions[0] = 0.0, net.table_start[soft.arcs[at(first)]["table"]]
    while True:
        arc = soft.arcs[at(link)]
        unary, moved = signed(soft.variables[arc["variable"]]["unary"]), signed(arc["moved"])
        live = int(fact(soft, arc["variable"], LIVE))
        stride = net.slot_stride[at(net.link_slot[at(link)])]
        for index in range(live - 1, -1, -1):
            state = signed(soft.members[at(unary + index)])
            amount = soft.scores[at(unary + state)] - soft.scores[at(moved + state)]
            for entry in range(count):
                place = at(index * count + entry)
                soft.entries[place] = soft.entries[at(entry)] + amount
                soft.positions[place] = soft.positions[at(entry)] + state * stride
        count, free, link = count * live, free + (live > 1), signed(arc["next"])
        if link == first:
            break
    for entry in range(count):
        soft.entries[at(entry)] += net.values[at(soft.positions[at(entry)])]
    return count, free


@subroutine
def _hand_back_wide(soft: SoftArcs, link: int, entries: Floats, stride: int) -> float:
    """Give a variable its states' best gathered entries. Returns the worst change, or 0."""
    at, arc, lowest = np.uint64, soft.arcs[np.uint64(link)], 0.0
    unary, moved = signed(soft.variables[arc["variable"]]["unary"]), signed(arc["moved"])
    shift = soft.shift[: int(fact(soft, arc["variable"], LIVE))]
    max_marginal(entries, stride, shift)
    for index in range(len(shift)):
        state = signed(soft.members[at(unary + index)])
        loss = shift[index] - soft.scores[at(unary + state)]
        if abs(loss) > NOISE:
            lowest = min(lowest, loss, -NOISE)
            assign(soft, unary + state, shift[index])
            if loss > -np.inf:
                assign(soft, moved + state, soft.scores[at(moved + state)] + loss)
        shift[index] = -shift[index] if shift[index] > -np.inf else 0.0
    if not soft.arcs[arc["next"]]["is_first"]:
        add_along(entries, stride, shift)
    soft.run[0]["work"] += 3 * len(entries) + 30
    return lowest


@subroutine
def revise_wide(net: Network, soft: SoftArcs, first: int) -> bool:
    """Revise a table on any number of variables. False if that ends the branch."""
    count, free = _gather(net, soft, first)
    if free <= 1:
        _close(soft, first)
    link, stride = first, 1
    while True:
        live = int(fact(soft, soft.arcs[link]["variable"], LIVE))
        if not _settle_after(soft, link, _hand_back_wide(soft, link, soft.entries[:count], stride)):
            return False
        link, stride = signed(soft.arcs[link]["next"]), stride * live
        if link == first:
            return True


@subroutine
def may_lose(soft: SoftArcs, link: int) -> bool:
    """Whether the table is an open one on two variables, whose losses go to the other."""
    arc = soft.arcs[np.uint64(link)]
    return arc["is_pair"] & (not arc["is_first"]) & (soft.scores[arc["open"]] > 0)


@subroutine
def doubt_around(soft: SoftArcs, variable: int) -> None:
    put_if(soft.doubted, variable, True)
    for link in arcs_of(soft, variable):
        arc = soft.arcs[np.uint64(link)]
        is_upset = arc["is_pair"] & (soft.scores[arc["open"]] > 0)
        put_if(soft.doubted, signed(soft.arcs[arc["next"]]["variable"]), is_upset)
        soft.run[0]["work"] += 2


@subroutine
def _loss(soft: SoftArcs, link: int, state: int) -> float:
    """One state's best entry in a table on two variables, with the other's scores."""
    arc, best = soft.arcs[np.uint64(link)], spread(-np.inf)
    other = soft.arcs[arc["next"]]
    unary, size = signed(soft.variables[other["variable"]]["unary"]), signed(other["size"])
    for rival in range(0, size, WIDTH):
        moved = load(soft.scores, signed(other["moved"]) + rival)
        amounts = minus(load(soft.scores, unary + rival), moved)
        best = larger(plus(load(soft.rows, other["rows"] + state * size + rival), amounts), best)
    soft.run[0]["work"] += size // 4 + 10
    return top_of(best) - soft.scores[np.uint64(signed(arc["moved"]) + state)]


@subroutine
def find_favourite(soft: SoftArcs, variable: int) -> bool:
    """Whether some state would lose nothing by the tables on two variables."""
    own, slack = soft.variables[np.uint64(variable)], soft.run[0]["slack"]
    first, size = signed(own["unary"]), signed(own["facts"]) - signed(own["unary"])
    total = soft.scores[np.uint64(first + own["favourite"])]
    for link in arcs_of(soft, variable):
        if total < -slack:
            break
        if may_lose(soft, link):
            total += _loss(soft, link, signed(own["favourite"]))
    if total >= -slack:
        return True
    for state in range(0, size, WIDTH):
        totals = load(soft.scores, first + state)
        for link in arcs_of(soft, variable):
            if not above(totals, spread(-slack)):
                break
            if may_lose(soft, link):
                totals = plus(totals, _losses(soft, link, state, True))
        lossless = above(totals, spread(-slack))
        if lossless:
            own["favourite"] = state + trailing_zeros(lossless)
            return True
    return False
