"""Tables with a row for each time step, from a file or from a pipe that is still being written."""

import io
import re
from collections.abc import Container, Iterable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

from anytime_mpe.formats.case_tables.cells import read_cell
from anytime_mpe.formats.case_tables.delimited import Record, UnsplitLine, as_record
from anytime_mpe.formats.case_tables.opening import file_records
from anytime_mpe.formats.cases import Case, CaseTable
from anytime_mpe.formats.source import FilePath, reading
from anytime_mpe.model.errors import InputError, suggestion
from anytime_mpe.model.evidence import find_variable
from anytime_mpe.model.model import Model
from anytime_mpe.model.names import Names

_DO = re.compile(r"do\s*\((.*)\)", re.IGNORECASE)
_WHOLE_NUMBER = re.compile(r"\s*([-+]?\d{1,18})(?:[.,]0*)?\s*")


class StreamRow(NamedTuple):
    """``number`` is from the step column. A row whose number can't be read is not a step."""

    case: Case
    number: int | None = None
    do: dict[str, Any] | None = None
    is_step: bool = True


class StepColumns:
    """Those of some carried ``columns`` that number the steps or, as ``do(Belt)``, set a part."""

    def __init__(self, model: Model, columns: Sequence[str], step_column: str | None) -> None:
        self._model, self.step = model, Names(columns).match(step_column or "step")
        if step_column and not self.step:
            raise InputError(f"There is no column {step_column!r} for the steps, beside the id.")
        self.set: dict[str, str] = {}
        for column in columns:
            if do := _DO.fullmatch(column):
                if (variable := find_variable(model, do[1])) is None:
                    hint = suggestion(do[1][:80], model.variables)
                    raise InputError(f"The column {column[:80]!r} names no variable.{hint}")
                self.set[column] = variable

    def rows(self, cases: Iterable[Case]) -> Iterator[StreamRow]:
        return map(self._row if self.step or self.set else StreamRow, cases)

    def _row(self, case: Case) -> StreamRow:
        number, is_step, do = None, not self.step, {}
        try:
            if self.step:
                if not (whole := _WHOLE_NUMBER.fullmatch(text := case.carried[self.step])):
                    raise InputError(f"The step must be a whole number, not {text[:40]!r}.")
                number, is_step = int(whole[1]), True
            for column, name in self.set.items():
                if (cell := case.carried[column]) and (state := read_cell(self._model, name, cell)):
                    do[name] = state
        except InputError as error:
            fault = case.error or InputError(error.reason, line=case.line)
            case = Case(case.line, case.id, case.carried, None, fault)
        return StreamRow(case, number, do or None, is_step)


class StreamTable(CaseTable):
    """A table of cases with `StepColumns`. With a ``pipe``, no row waits for a later one."""

    ALSO_CARRIED = re.compile(rf"step|{_DO.pattern}")

    def __init__(
        self,
        path: FilePath,
        model: Model,
        labels: Container[str] = (),
        id_column: str | None = None,
        carry: Sequence[str] = (),
        step_column: str | None = None,
        encoding: str | None = None,
        sheet: str | None = None,
        pipe: io.BufferedReader | None = None,
    ) -> None:
        self._is_pipe = pipe is not None
        carry = [*([carry] if isinstance(carry, str) else carry), *filter(None, [step_column])]
        records = partial(file_records, path, encoding=encoding, sheet=sheet, pipe=pipe)
        super().__init__(records, path, model, id_column, carry, labels=labels)
        try:
            with reading(path):
                self.columns = StepColumns(model, self.carried, step_column)
        except InputError:
            self.close()
            raise

    def steps(self) -> Iterator[StreamRow]:
        return self.columns.rows(self)

    def _rows(self) -> Iterator[Record | UnsplitLine]:
        """Time passes in an empty row, unless rows have numbers or ids.

        With one column, a blank line is such a row.
        """
        width, is_keyed = len(self.header.cells), self.columns.step or self.id_column
        if not (self._is_pipe or is_keyed or width == 1):
            yield from super()._rows()
            return
        for record in map(as_record, self._records):
            is_full = not is_keyed and max(1, len(record.cells)) >= width
            if is_full or record.fault or any(map(str.strip, record.cells)):
                yield record
