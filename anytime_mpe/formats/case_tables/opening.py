"""A table's records from its header on, whichever form its file has."""

import io
import os
import re
from collections.abc import Callable, Generator, Iterator
from itertools import chain, islice

from anytime_mpe.formats.case_tables.delimited import (
    Record,
    UnsplitLine,
    as_record,
    bounded_lines,
    records_from_header,
)
from anytime_mpe.formats.case_tables.netica_numbers import NeticaNumber
from anytime_mpe.formats.case_tables.workbook import is_workbook, sheet_records
from anytime_mpe.formats.source import FilePath, format_suffix, open_bytes, reading, text_stream
from anytime_mpe.model.errors import InputError
from anytime_mpe.model.limits import MAX_WORKBOOK_BYTES
from anytime_mpe.model.names import NUMBER

IsColumn = Callable[[str], bool]
_NETICA_MARK = "~->[CASE-1]->~"
_NETICA_MARK_LINES = 3  # it stands in one of the first lines, if anywhere

_COMMENT = re.compile(r'("[^"\r\n]*")|//[^\r\n]*|/\*.*?\*/|(/\*)[^\r\n]*')
_NUMBER = re.compile(rf"#\d{{1,9}}|{NUMBER.pattern}", re.ASCII | re.IGNORECASE)


def file_records(
    path: FilePath,
    is_column: IsColumn,
    encoding: str | None,
    sheet: str | None,
    pipe: io.BufferedReader | None = None,
) -> Generator[Record | UnsplitLine, None, None]:
    """From a ``pipe``, the header is the first line that names a column, and waits for no other."""
    with reading(path), open_bytes(path, pipe) as stream:
        if is_workbook(stream.peek(4)):
            rows, header = sheet_records(stream.read(MAX_WORKBOOK_BYTES + 1), sheet, is_column)
            yield from islice(rows, header - 1, None)
            return
        check_no_sheet(sheet)
        with text_stream(stream, encoding) as text:
            if pipe:
                yield from records_from_header(bounded_lines(text), is_column, takes_first=True)
            else:
                yield from text_records(bounded_lines(text), path, is_column)


def text_records(
    lines: Iterator[str], path: FilePath, is_column: IsColumn
) -> Iterator[Record | UnsplitLine]:
    """A Netica case file adds comments to a table, and states by position or level."""
    head = list(islice(lines, _NETICA_MARK_LINES))
    lines = chain(head, lines)
    if format_suffix(path) != ".cas" and not any(_NETICA_MARK in line for line in head):
        return records_from_header(lines, is_column)
    records = records_from_header(_without_comments(lines), is_column, lined_up=True)
    return map(_with_numbers, map(as_record, records))


def line_count(path: FilePath) -> int | None:
    """None for a workbook, and for a pipe, which can be read only once."""
    if not os.path.isfile(path):
        return None
    with reading(path), open_bytes(path) as stream:
        if is_workbook(stream.peek(4)):
            return None
        return sum(block.count(b"\n") for block in iter(lambda: stream.read(2**20), b"")) or None


def check_no_sheet(sheet: str | None) -> None:
    if sheet is not None:
        raise InputError(f"This is not a workbook, so it has no sheet {sheet!r}.")


def _without_comments(lines: Iterator[str]) -> Iterator[str]:
    """As many lines, with the comments blank."""
    opened_at = None
    for number, line in enumerate(lines, 1):
        text = f"/*{line}" if opened_at else line
        unclosed = [match.start() for match in _COMMENT.finditer(text) if match[2]]
        opened_at = (opened_at or number) if unclosed else None
        yield _COMMENT.sub(lambda match: match[1] or " ", text)
    if opened_at:
        raise InputError("This comment is never closed.", line=opened_at)


def _with_numbers(record: Record) -> Record:
    cells = [NeticaNumber(cell) if _NUMBER.fullmatch(cell) else cell for cell in record.cells]
    return record._replace(cells=cells)
