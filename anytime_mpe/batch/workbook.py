"""Answers as an ``.xlsx`` workbook, whose rows wait on disk until it is saved."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, BinaryIO

from anytime_mpe.batch.block_solver import Solved
from anytime_mpe.batch.columns import AnswerColumns
from anytime_mpe.model.errors import InputError
from anytime_mpe.report.cells import Cell

MOST_ROWS, MOST_COLUMNS, MOST_CHARACTERS = 1_048_575, 16_384, 32_767  # below the header
# What XML can't hold or would change, and text that looks like the workbook's escape for that.
_ESCAPED = re.compile(r"[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")


def check_fits(count: int, most: int, what: str) -> None:
    if count > most:
        raise InputError(f"A sheet holds at most {most:,} {what}. Write to a .csv file instead.")


class Sheet:
    def __init__(self, columns: AnswerColumns, sheet: Any) -> None:
        from openpyxl.cell import WriteOnlyCell

        self._columns, self._sheet, self._new_cell = columns, sheet, WriteOnlyCell
        self._count = -1
        self.row = columns.row

    def rows(self, solved: Solved) -> list[Sequence[Cell]]:
        return list(zip(*(own.tolist() for own in self._columns.arrays(solved)), strict=True))

    def write(self, rows: Iterable[Sequence[Cell]]) -> None:
        for row in rows:
            self._count += 1
            check_fits(self._count, MOST_ROWS, "cases")
            self._sheet.append(list(map(self._cell, row)))

    def _cell(self, value: Cell) -> Any:
        if not isinstance(value, str):
            return value if value is None or math.isfinite(value) else None
        text = _ESCAPED.sub(lambda match: f"_x{ord(match[0]):04X}_", str(value))
        check_fits(len(text.encode("utf-16-le")) // 2, MOST_CHARACTERS, "characters in a cell")
        if not text.startswith(("=", "#")):
            return text or None
        cell = self._new_cell(self._sheet, text)
        cell.data_type = "s"  # or it would be a formula, or an error
        return cell


@contextmanager
def new_sheet(columns: AnswerColumns, file: BinaryIO) -> Iterator[Sheet]:
    """``file`` gets the workbook if the block succeeds."""
    from openpyxl import Workbook

    check_fits(len(columns.names), MOST_COLUMNS, "columns (--show chooses fewer)")
    book = Workbook(write_only=True)
    page = book.create_sheet("Answers")
    page.freeze_panes = "A2"
    try:
        sheet = Sheet(columns, page)
        sheet.write([columns.names])
        yield sheet
        book.save(file)
    except BaseException:
        with suppress(Exception):  # the library would keep its temporary file until Python ends
            page.close()
            page._writer.cleanup()
        raise
