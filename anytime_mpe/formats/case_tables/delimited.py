"""Records of a delimited text file as people save it: any common delimiter, under any title."""

import csv
import re
from collections import deque
from collections.abc import Callable, Iterator
from itertools import chain, islice
from typing import NamedTuple, TextIO

from anytime_mpe.model.errors import InputError
from anytime_mpe.model.limits import MAX_LINE_CHARACTERS, MAX_LINES_IN_A_ROW, MAX_TITLE_LINES

DELIMITERS = ",;\t|"
BLANKS = " "  # as a delimiter, any run of spaces and tabs
CUT_OFF = "The last row is short and has no line ending, so the file looks cut off."


class Record(NamedTuple):
    line: int
    last_line: int
    cells: list[str]
    fault: str | None = None
    ended: bool = True  # by a line ending
    delimiter: str = ""


class UnsplitLine(NamedTuple):
    """A record that is not yet split. It is one line, and any quotes are around whole cells."""

    line: int
    text: str
    delimiter: str


def as_record(row: Record | UnsplitLine) -> Record:
    if isinstance(row, Record):
        return row
    line, text, delimiter = row
    cells = next(csv.reader([text], delimiter=delimiter, skipinitialspace=True))
    return Record(line, line, cells, None, text.endswith(("\n", "\r")), delimiter)


def bounded_lines(text: TextIO) -> Iterator[str]:
    """The lines of ``text``, none of them past the limit."""
    for number, line in enumerate(iter(lambda: text.readline(MAX_LINE_CHARACTERS + 1), ""), 1):
        if len(line) > MAX_LINE_CHARACTERS:
            reason = f"The line is longer than the limit of {MAX_LINE_CHARACTERS:,} characters."
            raise InputError(reason, line=number)
        yield line


def header_line(named: dict[int, int]) -> int:
    """Which line is the header, given how many columns each names.

    A title may name a variable, and so may a row: it is the first line that is nearly the best.
    """
    most = max(named.values())
    return next((line for line, count in named.items() if 2 * count > most), min(named))


def records_from_header(
    lines: Iterator[str],
    is_column: Callable[[str], bool],
    lined_up: bool = False,
    takes_first: bool = False,
) -> Iterator[Record | UnsplitLine]:
    """The header and the records after it. With ``lined_up``, tabs may be mere padding."""
    head: list[str] = []
    marked: dict[int, tuple[int, str]] = {}  # for a line: the columns named, and the delimiter
    spaced: dict[int, int] = {}
    all_named = False
    for number, line in enumerate(islice(lines, MAX_TITLE_LINES + 1), 1):
        head.append(line)
        if not line.strip():
            continue
        splits = {mark: next(records(iter([line]), mark)).cells for mark in DELIMITERS}
        named, width, mark = max(
            ((sum(map(is_column, set(cells))), len(cells), mark) for mark, cells in splits.items()),
            key=lambda one: one[:2],
        )
        marked[number] = named, mark
        if width == 1 or mark == "\t":
            words = set(_words(line))
            spaced[number] = sum(map(is_column, words))
            all_named |= spaced[number] == len(words) > named
        is_enough = takes_first and (named or spaced.get(number))
        if is_enough or 2 * named > max(2, *map(len, splits.values())):
            break
    if not marked:
        return iter(())
    counts = {number: named for number, (named, _) in marked.items()}
    most, most_spaced = max(counts.values()), max(spaced.values(), default=0)
    # Titles have spaces too, so blanks must do better than every delimiter.
    if (most_spaced > most and (all_named or not most)) or (lined_up and most_spaced >= most > 0):
        first = header_line(spaced)
        return _spaced_records(chain(head[first - 1 :], lines), first)
    first = header_line(counts)
    return _rows(chain(head[first - 1 :], lines), marked[first][1], first)


def _words(line: str) -> list[str]:
    return _spaced_record(line, 1).cells


def _spaced_record(line: str, number: int) -> Record:
    record = next(records(iter([line.replace("\t", BLANKS).strip()]), BLANKS, number))
    return record._replace(ended=line.endswith(("\n", "\r")))


def _spaced_records(lines: Iterator[str], first: int) -> Iterator[Record]:
    """Blanks can't show which cell is empty, so each row must be full."""
    filled = ((number, line) for number, line in enumerate(lines, first) if line.strip())
    head = list(islice(filled, 2))
    header = _spaced_record(head[0][1], first)
    quoted = len(head) == 2 and all(line.startswith('"') for _, line in head)
    if quoted and len(_words(head[1][1])) == len(header.cells) + 1:  # R's row names
        header.cells.insert(0, "")
    width = len(header.cells)
    yield header
    for number, line in chain(head[1:], filled):
        record = _spaced_record(line, number)
        if len(record.cells) != width:
            tabbed = next(records(iter([line]), "\t", number))
            if len(tabbed.cells) == width > 1:
                record = tabbed
            elif not record.fault:
                record = record._replace(
                    fault=f"The header has {width} cells, and this row {len(record.cells)}. "
                    "Write * for an unobserved one, and put quotes around one with a space."
                )
        yield record


def records(lines: Iterator[str], delimiter: str, line: int = 1) -> Iterator[Record]:
    return map(as_record, _rows(lines, delimiter, line))


def _rows(lines: Iterator[str], delimiter: str, line: int) -> Iterator[Record | UnsplitLine]:
    """A quote that is never closed spoils its own line, and does not swallow those after it."""
    again: deque[str] = deque()
    longest, mark = csv.field_size_limit(), re.escape(delimiter)
    is_simple = re.compile(rf'(?:[^"]*+(?<![^{mark}])"[^"]*+"(?![^{mark}\r\n]))*+[^"]*+').fullmatch
    while (text := again.popleft() if again else next(lines, None)) is not None:
        if len(text) < longest and ('"' not in text or is_simple(text)):
            yield UnsplitLine(line, text, delimiter)
            line += 1
        else:
            record = _record_from(text, again, lines, delimiter, line)
            yield record
            line = record.last_line + 1


def _record_from(
    text: str, again: deque[str], lines: Iterator[str], delimiter: str, line: int
) -> Record:
    """It takes further lines from ``again`` first, and after a fault puts them back there."""
    taken, ran_out = [text], False

    def further_lines() -> Iterator[str]:
        nonlocal ran_out
        yield text
        while len(taken) < MAX_LINES_IN_A_ROW:
            if (following := again.popleft() if again else next(lines, None)) is None:
                break
            taken.append(following)
            yield following
        ran_out = True

    try:
        cells = next(csv.reader(further_lines(), delimiter=delimiter, skipinitialspace=True))
        if not ran_out:
            ended = taken[-1].endswith(("\n", "\r"))
            return Record(line, line + len(taken) - 1, cells, None, ended, delimiter)
        fault = f"A quote is not closed within {MAX_LINES_IN_A_ROW} lines, the limit."
    except csv.Error:
        cells = []
        limit = csv.field_size_limit()
        fault = f"A quote is never closed, or a cell is past the limit of {limit:,} characters."
    again.extendleft(reversed(taken[1:]))
    return Record(line, line, cells if len(taken) == 1 else [], fault)
