"""A pandas frame as a table of cases."""

from collections.abc import Container, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from anytime_mpe.formats.case_tables.cells import NO_STATE, Spellings, read_cell
from anytime_mpe.formats.case_tables.header import Header
from anytime_mpe.formats.cases import Case, CaseBlock
from anytime_mpe.jit import Ints
from anytime_mpe.model.errors import InputError
from anytime_mpe.model.evidence import Evidence, Finding, checked_finding
from anytime_mpe.model.model import Model


class FrameTable:
    """Text is read as a file's cell is, and any other value as in a dict of evidence."""

    def __init__(
        self,
        frame: Any,
        model: Model,
        id_column: str | None,
        carry: Sequence[str],
        labels: Container[str] = (),
    ) -> None:
        self._frame, self._model, self._next = frame, model, 0
        self.header = header = Header(
            model, list(map(str, frame.columns)), id_column, carry, labels=labels
        )
        for at in header.unnamed:
            if any(map(str.strip, self._texts(at))):
                raise InputError(f"Column {at + 1} has no name.")
        self._ids = None if header.id is None else list(map(str.strip, self._texts(header.id)))
        self._carried = {name: self._texts(at) for name, at in header.carried.items()}
        self._values = {name: frame.iloc[:, at].array for at, name in header.findings.items()}
        self._variables = np.array(list(map(model.index, self._values)))
        self._states = np.empty((len(self._values), len(frame)), np.int32)
        for states, variable in zip(self._states, self._values, strict=True):
            states[:] = self._read_column(variable)

    def read_block(self, rows: int) -> CaseBlock | None:
        part = slice(self._next, self._next + rows)
        lines = np.arange(*part.indices(len(self._frame))) + 1
        if not len(lines):
            return None
        self._next += rows
        states, ids = self._states[:, part].T.astype(np.int64), self._ids and self._ids[part]
        carried: dict[str, Sequence[str]] = {n: own[part] for n, own in self._carried.items()}
        block = CaseBlock(self._model, self._variables, states, lines, ids, carried, [])
        is_odd = (states == NO_STATE).any(axis=1)
        return block.setting_aside(is_odd, lambda row: self._case(part.start + row))

    def _texts(self, at: int) -> list[str]:
        column = self._frame.iloc[:, at]
        return list(map(str, column.astype(object).where(column.notna(), "").tolist()))

    def _read_column(self, variable: str) -> Ints:
        spellings, values = Spellings(self._model, variable), self._values[variable]

        def state(value: Any) -> int:
            if isinstance(value, str):
                return spellings[value]
            with suppress(InputError):
                return spellings.position(self._finding(variable, value))
            return NO_STATE

        if values.dtype.name != "object":
            codes, distinct = values.factorize(use_na_sentinel=False)
            return np.fromiter(map(state, distinct), np.int64)[codes]
        # Here True equals 1 and a list has no hash, so only the same object is read once.
        objects = values.to_numpy().tolist()
        known = {key: state(own) for key, own in {id(own): own for own in objects}.items()}
        return np.fromiter(map(known.__getitem__, map(id, objects)), np.int64)

    def _finding(self, variable: str, value: Any) -> Finding | None:
        read = read_cell if isinstance(value, str) else checked_finding
        return read(self._model, variable, value)

    def _case(self, row: int) -> Case:
        identity = None if self._ids is None else self._ids[row]
        carried = {name: own[row] for name, own in self._carried.items()}
        evidence: Evidence = {}
        states = self._states[:, row].tolist()
        try:
            for (name, values), state in zip(self._values.items(), states, strict=True):
                if state >= 0:
                    evidence[name] = self._model.states(name)[state]
                elif state == NO_STATE and (finding := self._finding(name, values[row])):
                    evidence[name] = finding
        except InputError as error:
            return Case(row + 1, identity, carried, None, error)
        return Case(row + 1, identity, carried, evidence, None)
