"""The cases beside a folder's models. A table may have only some of the columns to carry."""

from collections.abc import Sequence
from contextlib import closing
from functools import partial
from pathlib import Path

from anytime_mpe.formats.case_tables.opening import file_records
from anytime_mpe.formats.cases import Case, CaseTable
from anytime_mpe.formats.evidence.loading import evidence_beside, load_evidence
from anytime_mpe.formats.folders import file_beside
from anytime_mpe.formats.source import reading
from anytime_mpe.model.errors import InputError
from anytime_mpe.model.model import Model
from anytime_mpe.model.names import Names
from anytime_mpe.model.selection import select_names


class FolderCases:
    def __init__(self, carry: Sequence[str], encoding: str | None) -> None:
        self._carry, self._encoding = carry, encoding
        self._columns: dict[Path, list[str] | None] = {}  # None for a bad header

    def beside(self, path: Path, model: Model) -> dict[str, Case]:
        """The rows of ``NAME.cases.csv``, by id or line.

        Without that table there is one case, named "", with ``NAME.evid`` if there is that.
        """
        if not (table := file_beside(path, ".cases.csv")):
            evidence = load_evidence(file, model) if (file := evidence_beside(path)) else {}
            return {"": Case(0, None, {}, evidence, None)}
        if not (cases := self._read(table, model)):
            raise InputError("The table has no case.", table)
        by_id = {case.id: case for case in cases if case.id}
        return by_id if len(by_id) == len(cases) else {f"line {case.line}": case for case in cases}

    def _read(self, path: Path, model: Model) -> list[Case]:
        records = partial(file_records, path, encoding=self._encoding, sheet=None)
        self._columns.setdefault(path, None)
        with closing(CaseTable(records, path, model, None, self._carry, True)) as table:
            self._columns[path] = [cell.strip() for cell in table.header.cells]
            return list(table)

    def check_carried(self, folder: Path) -> None:
        """A misspelt name that no table has would leave its column among the findings."""
        if self._columns and all(self._columns.values()):
            names = {name for own in self._columns.values() for name in own or ()}
            with reading(folder):
                select_names(Names(sorted(names)), self._carry, "column of a case table")
