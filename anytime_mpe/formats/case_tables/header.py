"""What each column of a table of cases holds."""

import re
from collections.abc import Container, Sequence

from anytime_mpe.formats.source import check_decoded
from anytime_mpe.model.errors import InputError, suggestion
from anytime_mpe.model.evidence import find_variable
from anytime_mpe.model.model import Model
from anytime_mpe.model.names import Names, folded
from anytime_mpe.model.selection import select_names

_ID_HEADER = re.compile(r"id|case(?:[ _-]?id)?|idnum")
_INDEX_HEADERS = ("", "Unnamed: 0")  # what R and pandas put above their row numbers
COUNT_HEADER = re.compile("numcases")  # Netica's weight of a case
_ADD_HEADER = "Put a row with the variables' names above the cases."


class Header:
    """A checked header. The columns of the variables in ``labels`` are carried.

    Attributes
    ----------
    id, id_column
        The position and the name of the id column, or None.
    carried, findings
        The position of each carried column by its name, and the variable at each other position.
    unnamed
        The columns without a header, which must be empty.
    """

    def __init__(
        self,
        model: Model,
        cells: list[str],
        id_column: str | None,
        carry: Sequence[str],
        may_lack_carried: bool = False,
        labels: Container[str] = (),
        also_carried: re.Pattern[str] = COUNT_HEADER,
    ) -> None:
        self.cells, cells = cells, _with_first_steps(model, cells)
        headers = [cell.strip() for cell in cells]
        for header in headers:
            check_decoded(header)
        if not any(_names_a_variable(model, cell) for cell in cells):
            raise InputError(_no_header(model, headers))
        names = Names(headers)
        asked = select_names(names, carry, None if may_lack_carried else "column")
        aside = {*asked, *([] if id_column is None else [_column(names, id_column)])}
        variables = [_variable(model, cell, at not in aside) for at, cell in enumerate(cells)]
        carried = {at for at in asked if headers[at]}
        carried |= {at for at, name in enumerate(variables) if name in labels}
        free = [at for at, name in enumerate(variables) if name is None and at not in carried]
        carried |= {at for at in free if also_carried.fullmatch(folded(headers[at]))}
        ids = [at for at in free if _ID_HEADER.fullmatch(folded(headers[at]))]
        index = [0] if free[:1] == [0] and headers[0] in _INDEX_HEADERS else []
        self.id = next(iter(ids + index), None) if id_column is None else _column(names, id_column)
        self.unnamed = []
        for at in free:
            if at == self.id or at in index or at in carried:
                continue
            if headers[at]:
                raise InputError(
                    f"The column {headers[at][:80]!r} names no variable."
                    f"{suggestion(headers[at][:80], model.variables)}"
                    " If it is not a finding, name it as the id column or as one to carry."
                )
            self.unnamed.append(at)
        seen = set()
        for name in filter(None, (v or h for v, h in zip(variables, headers, strict=True))):
            if name in seen:
                hint = f" If this row is a case, the header is missing. {_ADD_HEADER}"
                raise InputError(f"There are two columns for {name!r}.{hint * name.isdigit()}")
            seen.add(name)
        self.carried = {headers[at]: at for at in sorted(carried - {self.id})}
        self.findings = {
            at: name
            for at, name in enumerate(variables)
            if name is not None and at not in carried and at != self.id
        }
        if not self.findings:
            raise InputError("Each variable's column is the id or is carried: none holds findings.")
        self.full_width = 1 + max(at for at, header in enumerate(headers) if header)
        self.id_column = None if self.id is None else headers[self.id] or "id"


def is_known(model: Model, cell: str, asked: Container[str] = ()) -> bool:
    """Whether a cell could head a column. ``asked`` has further names, `folded`."""
    if folded(cell) in asked or _ID_HEADER.fullmatch(folded(cell)):
        return True
    return _names_a_variable(model, cell)


def _with_first_steps(model: Model, cells: list[str]) -> list[str]:
    """In GeNIe's time series, ``Rain`` beside ``Rain_1`` is ``Rain_0``."""
    headers = set(map(str.strip, cells))

    def spelled(cell: str) -> str:
        first = f"{cell.strip()}_0"
        is_series = f"{cell.strip()}_1" in headers and model.find(first) is not None
        return first if is_series and not _names_a_variable(model, cell) else cell

    return list(map(spelled, cells))


def _names_a_variable(model: Model, cell: str) -> bool:
    try:
        return find_variable(model, cell) is not None
    except InputError:  # it fits several, which the header's check will say
        return True


def _variable(model: Model, cell: str, by_label: bool) -> str | None:
    position = model.lookup.variables.locate(cell, by_label)
    return None if position is None else model.name_at(position)


def _no_header(model: Model, cells: list[str]) -> str:
    first = [cell[:80] for cell in cells if cell][:3]
    nearest = next(filter(None, (suggestion(cell, model.variables) for cell in first)), "")
    return (
        "No column names a variable of the model, so the table has no header, or is for another "
        f"model. Its first row has {', '.join(map(repr, first)) or 'no text'}.{nearest} "
        f"{_ADD_HEADER}"
    )


def _column(headers: Names, name: str) -> int:
    header = headers.match(name)
    if header is None:
        raise InputError(f"There is no column {name!r}.{suggestion(name, headers.names)}")
    return headers.positions[header]
