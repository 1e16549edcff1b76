"""The states that numbers stand for in a Netica case file, by its manual's "Case File Format"."""

from anytime_mpe.model.errors import InputError
from anytime_mpe.model.model import Model
from anytime_mpe.model.names import as_number


class NeticaNumber(str):
    """A cell such as ``#2``, which is the third state, or a bare number."""


def find_numbered_state(model: Model, variable: str, cell: NeticaNumber) -> str | None:
    """For a cell that is no state's name, title or measured value.

    A bare number is a state's level. It is a position only if no state goes by a number.
    """
    states = model.states(variable)
    if not cell.startswith("#"):
        if levels := model.marks.levels.get(variable):
            found = [s for s, level in zip(states, levels, strict=True) if level == float(cell)]
            if len(found) > 1:
                raise InputError(f"For {variable!r}, {cell} could be {found[0]!r} or {found[1]!r}.")
            return found[0] if found else None
        names = *states, *model.marks.state_labels.get(variable, {}).values()
        if not cell.isdigit() or len(cell) > 9 or any(as_number(n) is not None for n in names):
            return None
    if (position := int(cell.removeprefix("#"))) >= len(states):
        raise InputError(f"{variable!r} has no state #{position}: the last is #{len(states) - 1}.")
    return states[position]
