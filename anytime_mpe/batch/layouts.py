"""An answer as a row of CSV or a line of JSON, and reading such rows back to resume."""

import csv
import json
from typing import Any, Protocol

import msgspec

from anytime_mpe.batch.answers import CaseAnswer
from anytime_mpe.batch.block_solver import Solved
from anytime_mpe.batch.checksums import Checksums
from anytime_mpe.batch.columns import AnswerColumns
from anytime_mpe.model.result import RESULT_VERSION, Status
from anytime_mpe.questions.columns import Columns
from anytime_mpe.report.cells import csv_cell, csv_cells


class RowLayout(Protocol):
    header: str
    row_opening: str

    def row(self, answer: CaseAnswer) -> str:
        """The text for one answer, without its line ending."""

    def rows(self, solved: Solved) -> list[str]: ...

    def crosses_quote(self, line: bytes) -> bool:
        """Whether ``line`` opens or closes a cell that holds a line break."""

    def status_and_checksum(self, row: str) -> tuple[str, str]:
        """Raises ValueError for a row that is not of this layout."""


class CsvLayout:
    row_opening = ""

    def __init__(self, columns: AnswerColumns) -> None:
        self._columns = columns
        self.header = ",".join(map(csv_cell, columns.names)) + "\n"

    def row(self, answer: CaseAnswer) -> str:
        return ",".join(map(csv_cell, self._columns.row(answer)))

    def rows(self, solved: Solved) -> list[str]:
        columns = map(csv_cells, self._columns.many(solved))
        return list(map(",".join, zip(*columns, strict=False)))

    def crosses_quote(self, line: bytes) -> bool:
        return line.count(b'"') % 2 == 1

    def status_and_checksum(self, row: str) -> tuple[str, str]:
        try:
            cells = next(csv.reader([row]))
        except csv.Error as error:
            raise ValueError(error) from None
        if len(cells) != len(self._columns.names):
            raise ValueError("The row has other columns.")
        return cells[self._columns.copied], cells[-1]


class JsonLinesLayout:
    header = ""
    row_opening = f'{{"version": {RESULT_VERSION}, "line": '

    def __init__(self, columns: Columns[Any], checksums: Checksums) -> None:
        self._columns, self._checksums = columns, checksums

    def row(self, answer: CaseAnswer) -> str:
        case, result = answer.case, answer.result
        outcome = answer.status, answer.reason, self._columns.fields(result), answer.solver
        elapsed, conflict = (result.elapsed, result.conflict) if result else (None, None)
        rest = elapsed, conflict, self._checksums.of(case)
        return _line(case.line, case.id, case.carried, *outcome, *rest)

    def rows(self, solved: Solved) -> list[str]:
        block, found, blocks, solver, elapsed = solved
        cases = zip(
            block.lines.tolist(),
            block.row_ids(),
            block.carried_rows(),
            blocks.many_fields(found),
            self._checksums.of_block(block),
            strict=True,
        )
        status = Status.OPTIMAL.value
        return [
            _line(line, identity, carried, status, None, fields, solver, elapsed, None, checksum)
            for line, identity, carried, fields, checksum in cases
        ]

    def crosses_quote(self, line: bytes) -> bool:
        return False

    def status_and_checksum(self, row: str) -> tuple[str, str]:
        stamp = msgspec.json.decode(row, type=_Stamp)
        return stamp.status, stamp.checksum


def _line(
    line: int,
    identity: str | None,
    carried: dict[str, str],
    status: str,
    reason: str | None,
    fields: dict[str, Any],
    solver: str | None,
    elapsed: float | None,
    conflict: Any,
    checksum: str,
) -> str:
    case = {"version": RESULT_VERSION, "line": line, "id": identity, "carried": carried}
    rest = {"solver": solver, "elapsed": elapsed, "conflict": conflict, "checksum": checksum}
    return json.dumps({**case, "status": status, "reason": reason, **fields, **rest})


class _Stamp(msgspec.Struct):
    status: str
    checksum: str
