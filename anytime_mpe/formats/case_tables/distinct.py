"""The cells of many rows, with each column's repeated texts made only once."""

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
from numba import int64, uint64

from anytime_mpe.formats.case_tables.delimited import Record, UnsplitLine, as_record
from anytime_mpe.jit import Ints, ReadBytes, kernel, subroutine

_SPACE, _QUOTE, _RETURN, _FEED = b' "\r\n'
_MIXER = 0x9E3779B97F4A7C15


class DistinctCells(NamedTuple):
    """``numbers`` has a place in ``texts`` and ``columns`` for each row and column.

    ``widths`` says how many cells each row really had. Those that it lacked are empty.
    """

    numbers: Ints
    texts: np.ndarray
    columns: Ints
    widths: Ints

    def column(self, at: int) -> list[str]:
        return self.texts[self.numbers[:, at]].tolist()


def cells_of(rows: Sequence[Record | UnsplitLine], width: int) -> DistinctCells:
    lines = [row.text for row in rows if type(row) is UnsplitLine]
    if len(lines) == len(rows):
        return _cells_of_lines(lines, rows[0].delimiter, width)
    split = [as_record(row).cells for row in rows]
    full = (cells if len(cells) == width else (cells + [""] * width)[:width] for cells in split)
    texts, widths = np.fromiter(chain.from_iterable(full), object), np.array(list(map(len, split)))
    numbers = np.arange(len(texts))
    return DistinctCells(numbers.reshape(-1, width), texts, numbers % width, widths)


def _cells_of_lines(lines: list[str], delimiter: str, width: int) -> DistinctCells:
    text = "".join([*lines, "\n"]).encode(errors="surrogatepass")
    size = len(lines) * width
    numbers, widths = np.empty(size, np.int64), np.empty(len(lines), np.int64)
    spans, slots = np.empty(3 * size, np.int64), np.zeros(2 << size.bit_length(), np.int64)
    data = np.frombuffer(text, np.uint8)
    count = _number_cells(data, ord(delimiter), numbers, widths, spans, slots)
    columns, starts, ends = spans[: 3 * count].reshape(-1, 3).T
    distinct = b"\n".join(map(text.__getitem__, map(slice, starts.tolist(), ends.tolist())))
    texts = np.array(distinct.decode(errors="surrogatepass").split("\n"), object)
    return DistinctCells(numbers.reshape(-1, width), texts, columns, widths)


@subroutine
def _scan_cell(text: ReadBytes, at: int, delimiter: int) -> tuple[int, int, int]:
    """The start and the end of a cell's content, and where the mark after the cell is."""
    while text[uint64(at)] == _SPACE:
        at += 1
    start = at
    if text[uint64(at)] == _QUOTE:
        at += 1
        while text[uint64(at)] != _QUOTE:
            at += 1
        return start + 1, at, at + 1
    byte = text[uint64(at)]
    while byte != delimiter and byte != _FEED and byte != _RETURN:
        at += 1
        byte = text[uint64(at)]
    return start, at, at


@subroutine
def _slot_of(text: ReadBytes, column: int, start: int, end: int, spans: Ints, slots: Ints) -> int:
    """The slot that holds such a cell's number plus one, or else a free one."""
    mixed, mask = uint64(column + 1) * uint64(_MIXER), len(slots) - 1
    for at in range(start, end):
        mixed = mixed * uint64(131) + uint64(text[uint64(at)])
    slot = int(int64(mixed * uint64(_MIXER) >> uint64(32))) & mask
    while slots[slot]:
        span = 3 * (slots[slot] - 1)
        other, at = spans[span + 1] - start, start
        if spans[span] == column and spans[span + 2] - other == end:
            while at < end and text[uint64(at)] == text[uint64(at + other)]:
                at += 1
            if at == end:
                break
        slot = (slot + 1) & mask
    return slot


@kernel
def _number_cells(
    text: ReadBytes, delimiter: int, numbers: Ints, widths: Ints, spans: Ints, slots: Ints
) -> int:
    """Returns the count of distinct cells. ``spans`` gets each one's column, start and end.

    Each of ``widths`` stands for a `UnsplitLine` that is not blank. The text ends in a line feed.
    """
    width, at, count = len(numbers) // len(widths), 0, 0
    for row in range(len(widths)):
        while text[at] == _FEED or text[at] == _RETURN:
            at += 1
        column, widths[row], has_more = 0, 0, True
        while has_more or column < width:
            start = end = at
            if has_more:
                start, end, at = _scan_cell(text, at, delimiter)
                has_more = text[uint64(at)] == delimiter
                at += has_more
                widths[row] += 1
            if column < width:
                slot = _slot_of(text, column, start, end, spans, slots)
                if not slots[slot]:
                    span = spans[3 * count :]
                    span[0], span[1], span[2] = column, start, end
                    count = slots[slot] = count + 1
                numbers[row * width + column] = slots[slot] - 1
            column += 1
    return count
