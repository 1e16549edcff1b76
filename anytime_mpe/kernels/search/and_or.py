"""AND/OR branch and bound with caching (Marinescu and Dechter, 2009), guided by mini-buckets.

There are two ways in. A *bottom-up pass* makes a known solution optimal from the leaves up: at each
node it asks whether another state, with any completion of the subtree, beats the solution's own.
So every improvement is a complete answer. A *probe* searches the whole problem against one
threshold: it finds the optimum if that is higher, and otherwise lowers the bound.

A subproblem is searched against a threshold. It returns its exact value with a solution if that is
above the threshold, and otherwise an upper bound. The cache keeps both kinds. Solutions are shared
lists of *cells*, which outlive cache entries.
"""

from typing import Annotated, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from anytime_mpe.jit import Floats, Ints, ReadFloats, kernel, records, subroutine
from anytime_mpe.kernels.elimination.buckets import Layout, view_entry
from anytime_mpe.kernels.search.pseudo_tree import PseudoTree
from anytime_mpe.kernels.tables.axes import best_of

UNFINISHED, FINISHED, OUT_OF_CELLS = range(3)
NO_CELL = -1
_TIE = 1e-11  # without this margin, rounding would have the search visit every tied solution

FRAME = np.dtype(
    [
        ("estimate", "f8"),  # of the subtree, given the ancestors
        ("threshold", "f8"),
        ("failed", "f8"),  # the highest bound among states that fell short
        ("total", "f8"),  # of the current state: children's values so far, and estimates after
        ("child", "i8"),
        ("chain", "i8"),  # the solutions of the children so far
        ("best", "i8"),
        ("key", "i8"),
        ("known_value", "f8"),  # of the subtree in the known solution
        ("known_estimate", "f8"),
    ],
    align=True,
)
ENTRY = np.dtype([("key", "i8"), ("value", "f8"), ("owner", "i4"), ("cell", "i4")], align=True)
CELL = np.dtype(
    [("first", "i4"), ("rest", "i4")], align=True
)  # first: a cell, or -1 - a position in unary
PLACE = np.dtype(
    [
        ("top", "i8"),  # the node being made optimal
        ("node", "i8"),  # the node in hand, or -1 before the top is opened
        ("cells", "i8"),
        ("probing", "i8"),  # the caller has set the root's estimate and threshold
        ("improved", "i8"),
    ],
    align=True,
)


class Search(NamedTuple):
    place: Annotated[NDArray[Any], records(PLACE)]
    frames: Annotated[NDArray[Any], records(FRAME)]
    cache: Annotated[NDArray[Any], records(ENTRY)]  # its length is a power of two
    cells: Annotated[NDArray[Any], records(CELL)]
    choices: Ints
    solution: Ints  # choices at the nodes that are split; the rest follow by decoding
    rank_of_state: Ints
    own_scores: Floats  # by state: from the network's tables in the bucket
    estimates: Floats  # by state: of the whole subtree; -inf once tried
    message_entries: Ints  # by view
    message_values: Floats
    stack: Ints


@subroutine
def _expand(values: ReadFloats, layout: Layout, messages: Floats, search: Search, rank: int) -> int:
    """Score the node's states on its own bucket. Returns the work done."""
    bucket, work = layout.buckets[rank], 40
    first, size, view = np.uint64(bucket["unary"]), np.uint64(bucket["size"]), bucket["head"]
    for state in range(first, first + size):
        search.own_scores[state], search.estimates[state] = layout.unary[state], 0.0
    while view >= 0:
        own, entry = layout.views[view], view_entry(layout, view, search.choices)
        source, out, stride = values, search.own_scores, layout.slots[own["start"]]["stride"]
        if own["sender"] >= 0:
            source, out, search.message_entries[view] = messages, search.estimates, entry
        for state in range(first, first + size):
            out[state] += source[np.uint64(entry)]
            entry += stride
        work += own["end"] - own["start"] + bucket["size"] + 8
        view = own["next"]
    return work


@subroutine
def _sum_crossing(tree: PseudoTree, search: Search, rank: int) -> float:
    total = 0.0
    for place in range(tree.crossing_start[rank], tree.crossing_start[rank + 1]):
        total += search.message_values[np.uint64(tree.crossing[np.uint64(place)])]
    return total


@subroutine
def _sum_sent(layout: Layout, search: Search, rank: int) -> float:
    first, total = layout.buckets[rank]["first_message"], 0.0
    for message in range(first, first + layout.buckets[rank]["messages"]):
        total += search.message_values[np.uint64(message)]
    return total


@subroutine
def _open(layout: Layout, search: Search, rank: int) -> None:
    """Complete the estimates of an expanded node with the messages that pass it by."""
    frame, bucket = search.frames[rank], layout.buckets[rank]
    passing = frame["estimate"] - _sum_sent(layout, search, rank)
    for state in range(bucket["unary"], bucket["unary"] + bucket["size"]):
        search.estimates[np.uint64(state)] += search.own_scores[np.uint64(state)] + passing
    frame["best"], frame["failed"], frame["child"] = NO_CELL, -np.inf, -1


@subroutine
def _open_top(
    layout: Layout, messages: Floats, tree: PseudoTree, search: Search, rank: int
) -> None:
    """Open an expanded node under the known solution, whose own state needs no second search."""
    frame, bucket = search.frames[rank], layout.buckets[rank]
    if search.place[0]["probing"]:
        _open(layout, search, rank)
        return
    for message in range(bucket["first_message"], bucket["first_message"] + bucket["messages"]):
        view, entry = layout.views[message], view_entry(layout, message, search.choices)
        if view["end"] > view["start"]:
            entry += search.choices[layout.slots[view["start"]]["rank"]]
        search.message_values[message] = messages[entry]
    known = bucket["unary"] + search.solution[rank]
    value, estimate = search.own_scores[known], _sum_sent(layout, search, rank)
    if tree.nodes[rank]["split"]:
        estimate -= search.estimates[known]
        child = tree.nodes[rank]["first_child"]
        while child >= 0:
            value += search.frames[child]["known_value"]
            estimate += search.frames[child]["known_estimate"]
            child = tree.nodes[child]["next_sibling"]
    else:
        value = estimate
    frame["threshold"] = frame["known_value"] = value
    frame["estimate"] = frame["known_estimate"] = estimate
    _open(layout, search, rank)
    search.estimates[known] = -np.inf


@subroutine
def _next_state(
    layout: Layout, messages: Floats, tree: PseudoTree, search: Search, rank: int
) -> bool:
    """Take the best untried state and share its estimate among the children; False if none."""
    frame, bucket = search.frames[rank], layout.buckets[rank]
    choice = best_of(search.estimates[bucket["unary"] : bucket["unary"] + bucket["size"]])
    total = search.estimates[bucket["unary"] + choice]
    if total <= frame["threshold"] + _TIE:
        frame["failed"] = max(frame["failed"], total)
        return False
    search.estimates[bucket["unary"] + choice] = -np.inf
    search.choices[rank], frame["total"], frame["chain"] = choice, total, NO_CELL
    view = bucket["head"]
    while view >= 0 and layout.views[view]["sender"] >= 0:
        search.message_values[view] = messages[np.uint64(search.message_entries[view] + choice)]
        view = layout.views[view]["next"]
    rest = total - search.own_scores[bucket["unary"] + choice]
    child = frame["child"] = tree.nodes[rank]["first_child"]
    while child >= 0:
        following = tree.nodes[child]["next_sibling"]
        share = rest if following < 0 else _sum_crossing(tree, search, child)
        search.frames[child]["estimate"] = share
        rest -= share
        child = following
    return True


@subroutine
def _new_cell(search: Search, first: int, rest: int) -> int:
    cell = search.place[0]["cells"]
    search.place[0]["cells"] += 1
    search.cells[cell]["first"], search.cells[cell]["rest"] = first, rest
    return cell


@subroutine
def _cache_slot(search: Search, rank: int) -> int:
    mixed = (search.frames[rank]["key"] + rank * 0x2545F4914F6CDD1D) * 0x5851F42D4C957F2D
    return ((mixed ^ (mixed >> 29)) * 0x2545F4914F6CDD1D >> 30) & (len(search.cache) - 1)


@subroutine
def _context_key(layout: Layout, tree: PseudoTree, search: Search, rank: int) -> int:
    key = 0
    for place in range(tree.context_start[rank], tree.context_start[rank + 1]):
        ancestor = np.uint64(tree.contexts[np.uint64(place)])
        key = key * layout.buckets[ancestor]["size"] + search.choices[ancestor]
    return key


@subroutine
def _take_result(tree: PseudoTree, search: Search, child: int, value: float, cell: int) -> None:
    """Give the parent a child's value. It goes on to the next child, or gives up its state."""
    frame = search.frames[tree.nodes[child]["parent"]]
    frame["total"] += value - search.frames[child]["estimate"]
    frame["child"] = tree.nodes[child]["next_sibling"]
    if cell == NO_CELL or frame["total"] <= frame["threshold"]:
        frame["failed"] = max(frame["failed"], frame["total"])
        frame["child"], frame["total"] = -1, -np.inf
    else:
        frame["chain"] = _new_cell(search, cell, frame["chain"])


@subroutine
def _adopt(layout: Layout, search: Search, rank: int) -> None:
    """Copy the best solution found for the top node into the known solution."""
    search.frames[rank]["known_value"] = search.frames[rank]["threshold"]
    search.place[0]["improved"] = 1
    search.stack[0], depth = search.frames[rank]["best"], 1
    while depth:
        depth -= 1
        cell = search.stack[depth]
        while cell != NO_CELL:
            first, cell = search.cells[cell]["first"], search.cells[cell]["rest"]
            if first >= 0:
                search.stack[depth] = first
                depth += 1
            else:
                owner = search.rank_of_state[-1 - first]
                search.solution[owner] = -1 - first - layout.buckets[owner]["unary"]


@subroutine
def _close(tree: PseudoTree, search: Search, rank: int) -> None:
    frame = search.frames[rank]
    value = frame["failed"] if frame["best"] == NO_CELL else frame["threshold"]
    if tree.nodes[rank]["cached"]:
        entry = search.cache[_cache_slot(search, rank)]
        entry["key"], entry["value"] = frame["key"], value
        entry["owner"], entry["cell"] = rank + 1, frame["best"]
    _take_result(tree, search, rank, value, frame["best"])


@subroutine
def _needs_search(layout: Layout, tree: PseudoTree, search: Search, child: int) -> bool:
    """Set the child's threshold. If its result is known without search, hand that up."""
    frame, above = search.frames[child], search.frames[tree.nodes[child]["parent"]]
    if not tree.nodes[child]["split"]:
        above["child"] = tree.nodes[child]["next_sibling"]
        return False
    frame["threshold"] = above["threshold"] - (above["total"] - frame["estimate"])
    if tree.nodes[child]["cached"]:
        frame["key"] = _context_key(layout, tree, search, child)
        entry = search.cache[_cache_slot(search, child)]
        known = entry["owner"] == child + 1 and entry["key"] == frame["key"]
        if known and (entry["cell"] != NO_CELL or entry["value"] <= frame["threshold"] + _TIE):
            _take_result(tree, search, child, entry["value"], entry["cell"])
            return False
    return True


@kernel
def search_tree(
    values: ReadFloats,
    layout: Layout,
    messages: Floats,
    tree: PseudoTree,
    search: Search,
    work: int,
) -> tuple[int, int]:
    """Go on from ``search.place``, and return the status and the work left.

    For a bottom-up pass, ``search.choices`` starts as a copy of the known solution.
    """
    place = search.place[0]
    while work > 0:
        if place["cells"] + 2 > len(search.cells):
            return OUT_OF_CELLS, work
        rank = entering = place["node"]
        if rank < 0:
            entering = place["top"]
            if entering == len(tree.nodes):
                return FINISHED, work
        elif search.frames[rank]["child"] >= 0:
            entering = search.frames[rank]["child"]
            work -= 10
            if not _needs_search(layout, tree, search, entering):
                continue
        else:
            frame, at_top = search.frames[rank], rank == place["top"]
            if frame["total"] > frame["threshold"]:
                state = layout.buckets[rank]["unary"] + search.choices[rank]
                frame["best"] = _new_cell(search, -1 - state, frame["chain"])
                frame["threshold"] = frame["total"]
                if at_top:
                    _adopt(layout, search, rank)
            work -= 20
            if _next_state(layout, messages, tree, search, rank):
                continue
            if at_top:
                place["top"], place["node"] = rank + 1, -1
            else:
                _close(tree, search, rank)
                place["node"] = tree.nodes[rank]["parent"]
            continue
        work -= _expand(values, layout, messages, search, entering)
        if rank < 0:
            _open_top(layout, messages, tree, search, entering)
        else:
            _open(layout, search, entering)
        search.frames[entering]["total"], place["node"] = -np.inf, entering
    return UNFINISHED, work
