"""What one cell of a table says of its variable."""

from contextlib import suppress

from anytime_mpe.formats.case_tables.netica_numbers import NeticaNumber, find_numbered_state
from anytime_mpe.formats.case_tables.shown_values import find_shown_state
from anytime_mpe.formats.evidence.typed import parse_value
from anytime_mpe.formats.source import check_decoded
from anytime_mpe.model.errors import InputError
from anytime_mpe.model.evidence import UNOBSERVED, Finding, checked_finding, find_state
from anytime_mpe.model.measured import read_measured
from anytime_mpe.model.model import Model
from anytime_mpe.model.names import NUMBER, folded

NO_STATE = -2  # a cell that is bad, or has a finding other than one state
_SPELLINGS_KEPT = 1000
_LONGEST_KEPT = 200
_MISSING = frozenset(["", "na", "n/a", "#n/a", "<na>", "nan", "null", "?", "*"])


class Typed(str):
    """A workbook's number or Boolean. It has lost its spelling, so it matches by ``value``."""

    value: float


class Spellings(dict[str, int]):
    """What each cell of one column says: a state's position, `UNOBSERVED` or `NO_STATE`."""

    def __init__(self, model: Model, variable: str, delimiter: str = "") -> None:
        self._model, self._variable, self._delimiter = model, variable, delimiter
        self.states = model.states(variable)
        self[""] = UNOBSERVED

    def __missing__(self, cell: str) -> int:
        state = NO_STATE
        with suppress(InputError):
            finding = read_cell(self._model, self._variable, cell, self._delimiter)
            if finding != cell or self._delimiter or self._is_same_as_number(cell):
                state = self.position(finding)
        if len(self) < _SPELLINGS_KEPT and len(cell) < _LONGEST_KEPT:
            self[cell] = state
        return state

    def _is_same_as_number(self, name: str) -> bool:
        """A `Typed` cell has the same key as this state's name, but may fit another state too."""
        is_number = NUMBER.fullmatch(name)
        return not is_number or find_state(self._model, self._variable, float(name)) == name

    def position(self, finding: Finding | None) -> int:
        if not isinstance(finding, str):
            return UNOBSERVED if finding is None else NO_STATE
        return self._model.lookup.states(self._model.index(self._variable)).names.positions[finding]


def read_cell(model: Model, variable: str, cell: str, delimiter: str = "") -> Finding | None:
    """What a cell says of ``variable``. A state's name comes before every other reading."""
    check_decoded(cell)
    if isinstance(cell, Typed):
        return checked_finding(model, variable, cell.value)
    if delimiter == ";" and (state := _with_decimal_mark(model, variable, cell)) is not None:
        return state
    text, state = folded(cell), find_state(model, variable, cell)
    if state is not None or text in _MISSING:
        return state
    if isinstance(cell, NeticaNumber) and (state := find_numbered_state(model, variable, cell)):
        return state
    if state := find_shown_state(model, variable, text):
        return state
    if cell.startswith("'"):  # a spreadsheet's mark for text
        state = find_state(model, variable, cell[1:])
    return parse_value(model, variable, cell, "|") if state is None else state


def _with_decimal_mark(model: Model, variable: str, cell: str) -> str | None:
    """Where semicolons delimit, ``1,250`` and ``1.250`` are 1.25, unless 1250 has another state."""
    states, measured = model.lookup.states(model.index(variable)), read_measured(cell)
    if not (measured and measured.mark) or cell.strip() in states.names.positions:
        return None
    try:
        states.check_one_reading(measured, prefers_decimal=True)
    except InputError as error:
        raise InputError(f"For {variable!r}, {error.reason}") from None
    return find_state(model, variable, f"{measured.number} {measured.unit}".strip())
