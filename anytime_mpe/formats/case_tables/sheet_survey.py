"""What a sheet's XML says beside its values: its extent, formats and uncomputed formulas."""

from collections import defaultdict
from functools import lru_cache
from typing import IO
from xml.parsers import expat

from anytime_mpe.formats.case_tables.number_formats import Format
from anytime_mpe.model.errors import InputError
from anytime_mpe.model.limits import MAX_NESTING, MAX_SHEET_CELLS

_DIGITS = "0123456789"
_PLACEHOLDERS = ("", "0", "0.0")


class SheetSurvey:
    """One pass over a sheet, before its values are loaded. Damage raises ValueError or ExpatError.

    Parameters
    ----------
    styles
        As from `formats_of_styles`.
    awaits_calculation
        Whether the workbook asks to be calculated when it is opened. Libraries that write formulas
        do, and store a placeholder for each value.
    room
        How many cells the sheet may span.

    Attributes
    ----------
    formats
        For each column that has any, the `Format` of its cells by row. Both count from 0.
    uncomputed
        The first cell with a formula but no value of it, such as ``B2``.
    """

    def __init__(
        self, name: str, styles: dict[str, Format], awaits_calculation: bool, room: int
    ) -> None:
        self.formats: dict[int, bytearray] = defaultdict(bytearray)
        self.uncomputed: str | None = None
        self._name, self._styles, self._room = name, styles, room
        self._awaits_calculation = awaits_calculation
        self._row = self._column = self._height = self._width = self._depth = 0  # from 1
        self._cell: dict[str, str] = {}
        self._formula: dict[str, str] | None = None
        self._value: list[str] | None = None

    @property
    def extent(self) -> int:
        """The cells from A1 to the last filled row and column. All will be held in memory."""
        return self._height * self._width

    def read(self, xml: IO[bytes]) -> None:
        self._parser = parser = expat.ParserCreate()
        parser.StartElementHandler, parser.EndElementHandler = self._start, self._end
        parser.StartDoctypeDeclHandler = _refuse_doctype
        try:
            # Large pieces, since the parser starts a long token anew with each one.
            while piece := xml.read(2**24):
                parser.Parse(piece)
            parser.Parse(b"", True)
        finally:
            del self._parser  # its handlers would keep this alive in a cycle

    def _start(self, name: str, attributes: dict[str, str]) -> None:
        self._depth += 1
        if self._depth > MAX_NESTING:
            raise ValueError("The nesting is too deep.")
        tag = name.rpartition(":")[2]
        if tag == "c":
            self._cell = attributes
            if place := attributes.get("r"):
                letters = place.rstrip(_DIGITS)
                self._row, self._column = int(place[len(letters) :]), _column_number(letters)
            else:
                self._column += 1
        elif tag in ("v", "is"):
            self._add_filled()
            if self._formula is not None:
                self._value = []
                self._parser.CharacterDataHandler = self._value.append
        elif tag == "row":
            self._row, self._column = int(attributes.get("r", self._row + 1)), 0
        elif tag == "f" and self._depth == 5:  # in a cell; validations have formulas too
            self._formula, self._value = attributes, None

    def _end(self, name: str) -> None:
        self._depth -= 1
        if self._formula is not None and self._depth == 3:
            if not (self.uncomputed or self._is_computed(self._formula)):
                place = f"row {self._row}, column {self._column}"
                self.uncomputed = self._cell.get("r", place)[:40]
            self._formula = self._parser.CharacterDataHandler = None

    def _add_filled(self) -> None:
        row, column = self._row, self._column
        if row > self._height or column > self._width:
            self._height, self._width = max(self._height, row), max(self._width, column)
            if self.extent > self._room:  # a stray cell counts in full
                raise InputError(
                    f"With {self._name!r}, the sheets span more than the limit of "
                    f"{MAX_SHEET_CELLS:,} cells. Save the table as CSV UTF-8."
                )
        if row < 1 or column < 1:
            raise ValueError("A cell has no place.")
        if kind := self._styles.get(self._cell.get("s", "0")):
            formats = self.formats[column - 1]
            formats.extend(bytes(max(0, row - len(formats))))
            formats[row - 1] = kind

    def _is_computed(self, formula: dict[str, str]) -> bool:
        if self._value is None:
            return False
        value = "".join(self._value).strip()
        if self._awaits_calculation:
            # The further cells of an array formula hold placeholders, whatever its first holds.
            is_array = formula.get("t") == "array" and ":" in formula.get("ref", "")
            return value not in _PLACEHOLDERS and not is_array
        return bool(value) or self._cell.get("t") in ("str", "inlineStr")


@lru_cache(maxsize=2**14)
def _column_number(letters: str) -> int:
    if not (len(letters) <= 3 and letters.isascii() and letters.isalpha()):
        raise ValueError("No column has this name.")
    return sum((ord(letter) - 64) * 26**at for at, letter in enumerate(letters.upper()[::-1]))


def _refuse_doctype(*_: object) -> None:
    raise ValueError("A sheet has no DTD, which could declare entities.")
