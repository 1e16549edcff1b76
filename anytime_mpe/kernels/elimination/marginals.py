"""The downward pass of an exact sum: every variable's posterior from one set of messages.

Each message gives way to its *belief*, the posterior of its variables. A bucket's belief is that
of its message times the bucket's normalised rows, and it hands a marginal of that to each message
that it received. Beliefs are plain probabilities: one too small for a float is truly negligible.
Fresh memory costs more than the arithmetic, which is why they take the messages' place.
"""

import numpy as np

from anytime_mpe.jit import Floats, ReadFloats, ReadInts, kernel, subroutine
from anytime_mpe.kernels.elimination.blocks import (
    ALONG_FIRST,
    BLOCK,
    CONTIGUOUS,
    COPIED,
    OPERATION,
    Scratch,
    add_up_block,
    maximise_rows,
    next_block,
    prepare_blocks,
    scale_rows,
)
from anytime_mpe.kernels.elimination.buckets import Layout
from anytime_mpe.kernels.powers import power_of_ten

_IN_PLACE = -(2**62)


@subroutine
def _is_read_once(layout: Layout, member: int, message: int) -> bool:
    """A member with all of its bucket's variables can be overwritten block by block."""
    own, sent = layout.views[member], layout.views[message]
    return own["end"] - own["start"] > sent["end"] - sent["start"]


@kernel
def room_for_copies(layout: Layout, ranks: ReadInts) -> int:
    """The entries that the beliefs of one bucket's other messages take, until it is done."""
    most = 0
    for rank in ranks:
        message, entries = layout.buckets[rank]["first_message"], 0
        first = layout.views[message]["first_member"]
        for place in range(first, first + layout.views[message]["members"]):
            member = layout.members[place]
            if layout.views[member]["sender"] >= 0 and not _is_read_once(layout, member, message):
                entries += int(layout.views[member]["entries"])
        most = max(most, entries)
    return most


@subroutine
def _believe_binary(block: Floats, along: Floats, belief: Floats) -> None:
    lead = along[0] - along[1]
    for row in range(len(belief)):
        apart = block[np.uint64(2 * row)] - block[np.uint64(2 * row + 1)] + lead
        odds = power_of_ten(-abs(apart))
        larger = belief[row] / (1.0 + odds)
        block[np.uint64(2 * row)] = larger if apart > 0 else larger * odds
        block[np.uint64(2 * row + 1)] = larger * odds if apart > 0 else larger


@subroutine
def _believe(block: Floats, along: Floats, belief: Floats, totals: Floats) -> None:
    size = len(along)
    maximise_rows(block, along, len(totals), totals)
    scale_rows(block, along, totals, 1.0, totals)
    for row in range(len(totals)):
        totals[row] = belief[row] / max(totals[row], 1.0)
    for row in range(len(totals)):
        factor = totals[row]
        for state in range(size):
            block[np.uint64(row * size + state)] *= factor


@subroutine
def _sum_columns(block: Floats, out: Floats) -> None:
    """Adds half of the rows to the other half until one is left, which uses the block up."""
    size = len(out)
    rows = len(block) // size
    while rows > 1:
        upper = block[(rows - rows // 2) * size : rows * size]
        for place in range(len(upper)):
            block[place] += upper[place]
        rows -= rows // 2
    for state in range(size):
        out[state] = block[state]


@subroutine
def _hand_down(
    block: Floats, scratch: Scratch, number: int, messages: Floats, copies: Floats
) -> None:
    operand = scratch.operands[number]
    if operand["copy"] == _IN_PLACE:
        belief = messages[operand["entry"] :]
        for place in range(len(block)):
            belief[place] = block[place]
        return
    belief = copies[operand["entry"] + operand["copy"] :]
    if operand["pattern"] == CONTIGUOUS or len(block) == scratch.sizes[0]:
        for place in range(len(block)):
            belief[place] += block[place]
    else:
        offsets = scratch.offsets[number * len(block) :]
        for place in range(len(block)):
            belief[np.uint64(offsets[place])] += block[place]


@subroutine
def _place_copies(layout: Layout, scratch: Scratch, message: int, count: int) -> int:
    used = 0
    for number in range(count):
        operand = scratch.operands[number]
        operand["copy"] = _IN_PLACE
        if operand["is_message"] and not _is_read_once(layout, operand["view"], message):
            operand["copy"] = used - layout.views[operand["view"]]["offset"]
            used += int(layout.views[operand["view"]]["entries"])
    return used


@subroutine
def _copy_back(
    layout: Layout,
    scratch: Scratch,
    count: int,
    copies: Floats,
    messages: Floats,
    first: int,
    last: int,
) -> None:
    """Put these entries of the copies where their messages were, and clear them."""
    for number in range(count):
        view, shift = (
            layout.views[scratch.operands[number]["view"]],
            scratch.operands[number]["copy"],
        )
        if shift != _IN_PLACE:
            start = view["offset"] + shift
            for entry in range(max(first, start), min(last, start + int(view["entries"]))):
                messages[np.uint64(entry - shift)] = copies[np.uint64(entry)]
                copies[np.uint64(entry)] = 0.0


@subroutine
def _send_block(
    scratch: Scratch, count: int, span: int, belief: Floats, messages: Floats, copies: Floats
) -> None:
    """Hand down the block that was added up, and leave the sum of its rows in ``along_first``."""
    block, along = scratch.block[:span], scratch.along_first[: scratch.sizes[0]]
    if len(along) == 2:
        _believe_binary(block, along, belief)
    else:
        _believe(block, along, belief, scratch.totals[: len(belief)])
    is_one_row = span == len(along)
    for number in range(count):
        operand = scratch.operands[number]
        if operand["is_message"] and (is_one_row or operand["pattern"] != ALONG_FIRST):
            _hand_down(block, scratch, number, messages, copies)
    _sum_columns(block, along)
    for number in range(count):
        operand = scratch.operands[number]
        if operand["is_message"] and not is_one_row and operand["pattern"] == ALONG_FIRST:
            _hand_down(along, scratch, number, messages, copies)


@kernel
def send_beliefs(
    values: ReadFloats,
    layout: Layout,
    ranks: ReadInts,
    messages: Floats,
    scratch: Scratch,
    copies: Floats,
    marginals: Floats,
    work: int,
) -> bool:
    """Add the posteriors of ``ranks`` to ``marginals``, laid out as ``layout.unary``. True if done.

    The ranks descend, none is split, and the sum is above zero. A message from one of them to any
    other rank already holds its belief. ``copies`` and the cursor start as zeros.
    """
    cursor = scratch.cursor
    while cursor[OPERATION] < len(ranks):
        bucket = layout.buckets[ranks[cursor[OPERATION]]]
        number, size = bucket["first_message"], bucket["size"]
        message, bucket["stale"] = layout.views[number], True
        axes = message["end"] - message["start"] + 1
        if axes == 1:
            messages[message["offset"]] = 1.0
        count, inner, span = message["members"], 0, size
        if not cursor[COPIED]:
            count, inner, span = prepare_blocks(
                values, layout, messages, scratch, number, -1, False
            )
        used, rows = _place_copies(layout, scratch, number, count), span // size
        while not cursor[COPIED]:
            if work <= 0:
                return False
            add_up_block(values, layout, messages, scratch, number, count, span)
            first = message["offset"] + cursor[BLOCK] * rows
            _send_block(scratch, count, span, messages[first : first + rows], messages, copies)
            for state in range(size):
                marginals[bucket["unary"] + state] += scratch.along_first[state]
            cursor[BLOCK] += 1
            work -= (span + 40) * (2 * count + 6)
            cursor[COPIED] = not next_block(scratch, count, inner, axes)
        while cursor[COPIED] <= used:  # it counts from 1
            if work <= 0:
                return False
            first, last = cursor[COPIED] - 1, min(used, cursor[COPIED] + 2**16)
            _copy_back(layout, scratch, count, copies, messages, first, last)
            cursor[COPIED], work = last + 1, work - 4 * (last - first)
        cursor[OPERATION], cursor[BLOCK], cursor[COPIED] = cursor[OPERATION] + 1, 0, 0
    return True
