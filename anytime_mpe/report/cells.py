"""The cells of a table of answers, and how CSV spells them."""

import math
import re
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import repeat
from typing import NamedTuple

import numpy as np

from anytime_mpe.report.labels import Labels

# A spreadsheet that expects another delimiter starts a cell after each of these marks too.
_FORMULA_START = re.compile(
    r'^(?=[\t\r])|(?:^|(?<=[;\t\r\n]))(?=(?:[^\S\t\r\n]|")*+[-+=@\uff0b\uff0d\uff1d\uff20])'
)
_NUMBER = re.compile(r"[-+]?(?:\d++[.,]?\d*+|\.\d++)(?:[eE][-+]?\d+)?", re.ASCII)
_NEEDS_QUOTES = re.compile(r'[,;"\t\r\n]')
_ANY_MARK = re.compile(r'[-+=@\uff0b\uff0d\uff1d\uff20,;"\t\r\n]')
_DIGITS = "%.12g"  # adding zero first takes the sign off a zero

Cell = str | int | float | bool | None  # None is empty, and so is an infinity


class Seconds(float):
    """Written to the microsecond."""


class StateNames(Labels):
    @cached_property
    def for_csv(self) -> Labels:
        return Labels([f"{csv_cell(text)}," for text in own] for own in self.each)


class States(NamedTuple):
    labels: StateNames
    states: np.ndarray


# One or more columns of many rows: one cell for all, texts, or an array with a row for each.
ManyCells = Cell | Sequence[str] | np.ndarray | States


def csv_text(text: str) -> str:
    """``text`` as a cell that no spreadsheet runs. A number stays a number."""
    if _FORMULA_START.search(text) and not _NUMBER.fullmatch(text.strip(" ")):
        text = _FORMULA_START.sub("'", text)
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text


def csv_cell(cell: Cell) -> str:
    if isinstance(cell, str):
        return csv_text(cell) if _ANY_MARK.search(cell) else cell
    if isinstance(cell, bool):
        return "true" if cell else "false"
    if cell is None or not math.isfinite(cell):
        return ""
    return f"{cell:.6f}" if isinstance(cell, Seconds) else _DIGITS % (cell + 0.0)


def csv_cells(cells: ManyCells) -> Iterable[str]:
    """The text for each row, without end if it is the same for all. Floats must be finite."""
    if isinstance(cells, States):
        return cells.labels.for_csv.joined(cells.states, len(","))
    if isinstance(cells, np.ndarray):
        if cells.dtype == object:
            return map(csv_cell, cells.tolist())
        if cells.ndim == 1:
            return map(_DIGITS.__mod__, (cells + 0).tolist())
        return map(",".join([_DIGITS] * cells.shape[1]).__mod__, map(tuple, (cells + 0).tolist()))
    if isinstance(cells, Cell):
        return repeat(csv_cell(cells))
    return map(csv_cell, cells) if _ANY_MARK.search("".join(cells)) else cells
