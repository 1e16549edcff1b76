"""Records of a delimited text file as people save it: any common delimiter, under any title."""

import csv
from collections import deque
from collections.abc import Callable, Iterator
from itertools import chain, islice
from typing import NamedTuple, TextIO

from anytime_mpe.model.errors import InputError
from anytime_mpe.model.limits import MAX_LINE_CHARACTERS, MAX_LINES_IN_A_ROW, MAX_TITLE_LINES

DELIMITERS = ",;\t|"


class Record(NamedTuple):
    line: int
    last_line: int
    cells: list[str]
    fault: str | None = None


def bounded_lines(text: TextIO) -> Iterator[str]:
    """The lines of ``text``, none of them past the limit."""
    for number, line in enumerate(iter(lambda: text.readline(MAX_LINE_CHARACTERS + 1), ""), 1):
        if len(line) > MAX_LINE_CHARACTERS:
            reason = f"The line is longer than the limit of {MAX_LINE_CHARACTERS:,} characters."
            raise InputError(reason, line=number)
        yield line


def records_from_header(lines: Iterator[str], is_column: Callable[[str], bool]) -> Iterator[Record]:
    """The header and the records after it. The header is the line that names known columns."""
    head: list[str] = []
    tries: list[tuple[int, int, str]] = []  # columns named, line, delimiter
    for number, line in enumerate(islice(lines, MAX_TITLE_LINES + 1), 1):
        head.append(line)
        if not line.strip():
            continue
        splits = {mark: next(records(iter([line]), mark)).cells for mark in DELIMITERS}
        for mark in sorted(DELIMITERS, key=lambda mark: -len(splits[mark])):
            cells = set(splits[mark])
            tries.append((sum(map(is_column, cells)), number, mark))
        if 2 * max(tries[-len(DELIMITERS) :])[0] > max(2, *map(len, splits.values())):
            break
    if not tries:
        raise InputError("The file is empty: it needs a header that names variables.", line=1)
    # A title may name a variable, and so may a row: take the first line that is nearly the best.
    most = max(named for named, _, _ in tries)
    first = next((number for named, number, _ in tries if 2 * named > most), tries[0][1])
    _, _, delimiter = max((one for one in tries if one[1] == first), key=lambda one: one[0])
    return records(chain(head[first - 1 :], lines), delimiter, first)


def records(lines: Iterator[str], delimiter: str, line: int = 1) -> Iterator[Record]:
    """A quote that is never closed spoils its own line, and does not swallow those after it."""
    again: deque[str] = deque()
    taken: list[str] = []
    ran_out = False

    def next_line() -> str | None:
        nonlocal ran_out
        text = None
        if len(taken) < MAX_LINES_IN_A_ROW:
            text = again.popleft() if again else next(lines, None)
        if text is None:
            ran_out = True
        else:
            taken.append(text)
        return text

    while True:
        ran_out = False
        try:
            for cells in csv.reader(
                iter(next_line, None), delimiter=delimiter, skipinitialspace=True
            ):
                if ran_out:
                    break
                yield Record(line, line + len(taken) - 1, cells)
                line += len(taken)
                taken.clear()
            fault = f"A quote is not closed within {MAX_LINES_IN_A_ROW} lines, the limit."
        except csv.Error:
            cells = []
            limit = csv.field_size_limit()
            fault = f"A quote is never closed, or a cell is past the limit of {limit:,} characters."
        if not taken:
            return
        yield Record(line, line, cells if len(taken) == 1 else [], fault)
        line += 1
        again.extendleft(reversed(taken[1:]))
        taken.clear()
