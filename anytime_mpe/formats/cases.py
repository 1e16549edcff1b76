"""Tables of cases: a column for each variable and a row for each case, read as a stream."""

import re
from array import array
from collections.abc import Callable, Container, Generator, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain, compress, islice
from operator import getitem, itemgetter

import numpy as np

from anytime_mpe.formats.case_tables.cells import NO_STATE, Spellings, read_cell
from anytime_mpe.formats.case_tables.delimited import (
    CUT_OFF,
    DELIMITERS,
    Record,
    UnsplitLine,
    as_record,
)
from anytime_mpe.formats.case_tables.distinct import cells_of
from anytime_mpe.formats.case_tables.header import COUNT_HEADER, Header, is_known
from anytime_mpe.formats.case_tables.opening import IsColumn, file_records
from anytime_mpe.formats.models.builder import at_line
from anytime_mpe.formats.source import FilePath, check_decoded, reading
from anytime_mpe.jit import Flags, Ints
from anytime_mpe.model.errors import InputError
from anytime_mpe.model.evidence import UNOBSERVED, Evidence
from anytime_mpe.model.model import Model
from anytime_mpe.model.names import folded

_CONTENT = re.compile(rf'[^\s"{DELIMITERS}]')


@dataclass(frozen=True, slots=True)
class Case:
    """One row. It has either ``evidence``, in the model's exact names, or an ``error``.

    ``id`` is None if the table has no id column. ``carried`` has a cell for each carried column.
    ``cells`` has the text of a good row that was read by itself, and not in a block.
    """

    line: int
    id: str | None
    carried: dict[str, str]
    evidence: Evidence | None
    error: InputError | None
    cells: Sequence[str] = field(default=(), repr=False, compare=False)


@dataclass(frozen=True, slots=True)
class CaseBlock:
    """Consecutive rows: as columns, those whose findings are single states, and the ``others``.

    ``states`` has a row for each of ``lines``, with the state of each of ``variables`` or -1.
    """

    model: Model
    variables: Ints
    states: Ints
    lines: Ints
    ids: Sequence[str] | None
    carried: dict[str, Sequence[str]]
    others: list[Case]

    def __iter__(self) -> Iterator[Case]:
        return iter(self.setting_aside(np.ones(len(self.lines), bool)).others)

    def case(self, row: int) -> Case:
        is_seen = self.states[row] >= 0
        findings = self.variables[is_seen].tolist(), self.states[row, is_seen].tolist()
        identity = None if self.ids is None else self.ids[row]
        carried = {name: cells[row] for name, cells in self.carried.items()}
        evidence: Evidence = {**self.model.named_findings(*findings)}
        return Case(int(self.lines[row]), identity, carried, evidence, None)

    def row_ids(self) -> Sequence[str | None]:
        return [None] * len(self.lines) if self.ids is None else self.ids

    def carried_rows(self) -> list[dict[str, str]]:
        if not self.carried:
            return [{}] * len(self.lines)
        rows = zip(*self.carried.values(), strict=True)
        return [dict(zip(self.carried, cells, strict=True)) for cells in rows]

    def setting_aside(
        self, is_aside: Flags, case_of: Callable[[int], Case | None] | None = None
    ) -> "CaseBlock":
        """The same cases, with those rows among the ``others``."""
        if not is_aside.any():
            return self
        aside = filter(None, map(case_of or self.case, is_aside.nonzero()[0].tolist()))
        is_kept = (~is_aside).tolist()
        return replace(
            self,
            states=self.states[~is_aside],
            lines=self.lines[~is_aside],
            ids=self.ids and list(compress(self.ids, is_kept)),
            carried={name: list(compress(own, is_kept)) for name, own in self.carried.items()},
            others=sorted([*self.others, *aside], key=lambda case: case.line),
        )


class CaseTable:
    """An iterator over the rows of a table whose header has been checked.

    Attributes
    ----------
    id_column
        The header of the id column, or None.
    carried
        The headers of the carried columns, in file order.
    variables
        The variables that have a column of findings, in file order.
    """

    ALSO_CARRIED = COUNT_HEADER

    def __init__(
        self,
        open_records: Callable[[IsColumn], Iterator[Record | UnsplitLine]],
        path: FilePath,
        model: Model,
        id_column: str | None = None,
        carry: Sequence[str] = (),
        may_lack_carried: bool = False,
        labels: Container[str] = (),
    ) -> None:
        self._labels = labels
        self.path, self._model, self._may_lack_carried = path, model, may_lack_carried
        carry = [carry] if isinstance(carry, str) else list(carry)
        asked = {folded(name) for name in (*carry, id_column) if name is not None}
        self._records: Iterator[Record | UnsplitLine] = iter(())
        self._fault: InputError | None = None
        try:
            with reading(path):
                self._records = open_records(lambda cell: is_known(model, cell, asked))
                self._read_header(next(map(as_record, self._records), None), id_column, carry)
        except InputError:
            self.close()
            raise
        self._unread = self._rows()
        self._cases = filter(None, map(self._case, self._unread))

    def __iter__(self) -> Iterator[Case]:
        return self

    def __next__(self) -> Case:
        return next(self._cases)

    def read_block(self, rows: int) -> CaseBlock | None:
        """Up to so many further rows, or None after the last."""
        if self._fault:
            raise self._fault
        records: list[Record | UnsplitLine] = []
        try:
            records.extend(islice(self._unread, rows))
        except InputError as error:
            self._fault = error  # the rows before it still get their answers
        if records:
            return self._block(records)
        return self.read_block(rows) if self._fault else None

    def close(self) -> None:
        """Close the file early. It closes by itself after the last row."""
        if isinstance(self._records, Generator):
            self._records.close()

    def _read_header(self, header: Record | None, id_column: str | None, carry: list[str]) -> None:
        if header is None:
            raise InputError("The file is empty: it needs a header that names variables.", line=1)
        with at_line(header.line):
            if header.fault:
                raise InputError(header.fault)
            self.header = columns = Header(
                self._model,
                header.cells,
                id_column,
                carry,
                self._may_lack_carried,
                self._labels,
                self.ALSO_CARRIED,
            )
        self.id_column, self.carried = columns.id_column, tuple(columns.carried)
        self.variables = tuple(columns.findings.values())
        self._positions = np.array(list(map(self._model.index, self.variables)))
        self._delimiter = header.delimiter
        self._findings = [
            (at, name, Spellings(self._model, name, header.delimiter))
            for at, name in columns.findings.items()
        ]
        self._spellings = np.full(len(header.cells), None, object)
        for at, _, spellings in self._findings:
            self._spellings[at] = spellings

    def _block(self, rows: list[Record | UnsplitLine]) -> CaseBlock:
        """Each distinct cell of a column is read once. Whatever is in doubt is left to `_case`."""
        header, width = self.header, len(self.header.cells)
        cells, columns = cells_of(rows, width), list(header.findings)
        is_finding = self._spellings.astype(bool)[cells.columns]
        distinct = self._spellings[cells.columns[is_finding]], cells.texts[is_finding]
        states = np.empty(len(is_finding), np.int64)
        states[is_finding] = np.fromiter(map(getitem, *distinct), np.int64)
        states = states[cells.numbers[:, columns]]

        is_odd = (states == NO_STATE).any(axis=1)
        is_odd |= [type(row) is Record and row.fault is not None for row in rows]
        for row in (cells.widths != width).nonzero()[0].tolist():
            is_odd[row] |= not self._fits_header(as_record(rows[row]))
        for at in header.unnamed:
            is_odd |= [bool(cell.strip()) for cell in cells.column(at)]
        ids = None if header.id is None else list(map(str.strip, cells.column(header.id)))
        carried: dict[str, Sequence[str]] = {
            name: cells.column(at) for name, at in header.carried.items()
        }
        try:
            check_decoded("".join(chain(ids or (), *carried.values())))
        except InputError:
            is_odd[:] = True
        lines = np.fromiter(map(itemgetter(0), rows), np.int64)
        block = CaseBlock(self._model, self._positions, states, lines, ids, carried, [])
        return block.setting_aside(is_odd, lambda row: self._case(rows[row]))

    def _fits_header(self, record: Record) -> bool:
        """Whether a row of another width only lacks or adds empty cells."""
        beyond = "".join(record.cells[len(self.header.cells) :])
        return len(record.cells) > 1 and record.ended and not beyond.strip()

    def _case(self, row: Record | UnsplitLine) -> Case | None:
        record = as_record(row)
        cells = record.cells + [""] * (len(self.header.cells) - len(record.cells))
        identity = None if self.header.id is None else cells[self.header.id].strip()
        carried = {name: cells[at] for name, at in self.header.carried.items()}
        try:
            if record.fault:
                raise InputError(record.fault)
            if self._is_cut_off(record):
                raise InputError(CUT_OFF)
            if identity and len(record.cells) == 1 < len(self.header.cells):
                raise InputError(
                    "The line has no delimiter, so it looks like a note and not a case."
                )
            for text in (identity or "", *carried.values()):
                check_decoded(text)
            return Case(record.line, identity, carried, self._evidence(cells), None, cells)
        except InputError as error:
            if record.cells == self.header.cells:  # as where files were joined
                return None
            reason = error.reason
        if record.last_line > record.line:
            reason += f" Its quotes make this row run on to line {record.last_line}."
        identity = identity and _writable(identity)
        carried = {name: _writable(text) for name, text in carried.items()}
        return Case(
            record.line, identity, carried, None, InputError(reason, self.path, record.line)
        )

    def _is_cut_off(self, record: Record) -> bool:
        return not record.ended and len(record.cells) < self.header.full_width

    def _rows(self) -> Iterator[Record | UnsplitLine]:
        """The records that are not blank.

        A full row of empty cells is a case with no findings, unless it lacks the id of one or is
        one of several at the very end, where spreadsheets leave them.
        """
        width, any_filled = len(self.header.cells), False
        empty_lines = array("q")
        for row in self._records:
            if type(row) is not UnsplitLine or not _CONTENT.search(row.text):
                row = as_record(row)
                cut_off = len(row.cells) > 1 and self._is_cut_off(row)
                if not (row.fault or cut_off or any(map(str.strip, row.cells))):
                    if self.header.id is None and len(row.cells) >= width:
                        empty_lines.append(row.line)
                    continue
            if empty_lines:
                yield from (Record(line, line, []) for line in empty_lines)
                del empty_lines[:]
            any_filled = True
            yield row
        if len(empty_lines) == 1 or width == 1 or not any_filled:
            yield from (Record(line, line, []) for line in empty_lines)

    def _evidence(self, cells: list[str]) -> Evidence:
        for at in (*self.header.unnamed, *range(len(self.header.cells), len(cells))):
            if cells[at].strip():
                raise InputError(f"Cell {at + 1}, {cells[at][:80]!r}, has no header above it.")
        evidence: Evidence = {}
        for at, variable, spellings in self._findings:
            if cell := cells[at]:
                if (state := spellings[cell]) >= 0:
                    evidence[variable] = spellings.states[state]
                elif state != UNOBSERVED and (
                    finding := read_cell(self._model, variable, cell, self._delimiter)
                ):
                    evidence[variable] = finding
        return evidence


def read_cases(
    path: FilePath,
    model: Model,
    id_column: str | None = None,
    carry: Sequence[str] = (),
    *,
    encoding: str | None = None,
    sheet: str | None = None,
    labels: Container[str] = (),
) -> CaseTable:
    """Open a table of cases. A bad header raises `InputError` now; a bad row carries its own.

    Import it from ``anytime_mpe.formats.cases``. It yields a `Case` for each row.

    Parameters
    ----------
    id_column
        By default a column called ``id``, ``case`` or ``case_id`` that is no variable, or else a
        first column without a header.
    carry
        Columns to pass through, as names or patterns. Like the id, they are never findings. Any
        other column must name a variable.
    encoding
        Such as ``"cp1252"``, for text that is not UTF-8 or UTF-16.
    sheet
        Of a workbook. By default the one sheet that names variables.
    labels
        Variables whose columns, if the table has them, are carried too.
    """
    records = partial(file_records, path, encoding=encoding, sheet=sheet)
    return CaseTable(records, path, model, id_column, carry, labels=labels)


def _writable(text: str) -> str:
    return text.encode(errors="replace").decode()
