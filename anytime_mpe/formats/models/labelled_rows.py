"""What BIF and DSC share: a table as labelled rows in any order, and a default for the rest."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from operator import itemgetter

import numpy as np

from anytime_mpe.formats.text.rows import NumberError, scan_rows
from anytime_mpe.jit import Floats
from anytime_mpe.model.checks import first_unnormalised
from anytime_mpe.model.errors import InputError
from anytime_mpe.model.tables import States, row_name

RowMatch = re.Match[str]  # with the group "numbers" and, unless it is a default, the labels first

_label = itemgetter(1)


@dataclass(slots=True)
class RowBlock:
    """A ``probability`` block. It is read last, because its variables may be declared after it."""

    line: int
    child: str = ""
    parents: list[str] = field(default_factory=list)
    rows: list[RowMatch] = field(default_factory=list)
    default: RowMatch | None = None

    def table(self, places: list[int], shape: tuple[int, ...], states: States) -> Floats:
        """``places`` has the place of each row in the table."""
        rows, size, count = self.rows, shape[-1], math.prod(shape[:-1])
        is_in_order = len(places) == count and places == list(range(count))
        if not is_in_order:
            self._check_places(places, count, states)
        listed = self.numbers(rows, size)
        row, total = first_unnormalised(listed, size)
        if row >= 0:  # the builder would refuse it too, but on the block's line
            raise sum_error(self._named(places[row], states), total, rows[row])
        if is_in_order and not self.default:
            return listed
        table = np.empty((count, size))
        if self.default:
            table[:] = self.numbers([self.default], size)
        table[places] = listed.reshape(-1, size)
        return table

    def numbers(self, rows: list[RowMatch], size: int) -> Floats:
        try:
            values, lengths = scan_rows([row["numbers"] for row in rows])
        except NumberError as error:
            raise row_error(error.reason, rows[error.row], error.lines_in) from None
        if lengths.tolist().count(size) < len(rows):
            row = int((lengths != size).argmax())
            reason = f"The row has {lengths[row]} numbers, but {self.child!r} has {size} states."
            raise row_error(reason, rows[row])
        return values

    def label_count_error(self, count: int, row: RowMatch) -> InputError:
        reason = f"The row has {count} labels, but {self.child!r} has {len(self.parents)} parents."
        return row_error(reason, row)

    def _check_places(self, places: list[int], count: int, states: States) -> None:
        given = set(places)
        if len(given) < len(places):
            firsts = np.unique(places, return_index=True)[1]
            row = int(np.setdiff1d(np.arange(len(places)), firsts)[0])
            raise row_error(f"{self._named(places[row], states)} is listed twice.", self.rows[row])
        if len(places) < count and not self.default:
            name = row_name(
                self.parents, next(at for at in range(count) if at not in given), states
            )
            raise InputError(f"{self.child!r} has no row{name}, and no default.", line=self.line)

    def _named(self, place: int, states: States) -> str:
        return f"The row of {self.child!r}{row_name(self.parents, place, states)}"


class Places:
    """The place of each row in its table. Blocks with like parents and labels share the work."""

    def __init__(self, find: Callable[[RowBlock, States], list[int]], states: States) -> None:
        self._find, self._states = find, states
        self._known: dict[tuple[object, ...], list[int]] = {}

    def of(self, block: RowBlock) -> list[int]:
        key = (*map(self._states.__getitem__, block.parents), *map(_label, block.rows))
        if (places := self._known.get(key)) is None:
            places = self._known[key] = self._find(block, self._states)
        return places


def sum_error(what: str, total: float, row: RowMatch) -> InputError:
    return row_error(f"{what} sums to {total:.6g}, not 1.", row)


def row_error(reason: str, row: RowMatch, lines_in: int = 0) -> InputError:
    return InputError(reason, line=1 + row.string.count("\n", 0, row.start()) + lines_in)
