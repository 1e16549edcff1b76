"""The state that a cell such as ``85%`` or ``08:00`` stands for, when it is not a state's name."""

import math
import re
from collections.abc import Callable, Hashable
from contextlib import suppress
from decimal import Decimal

from anytime_mpe.model.errors import InputError
from anytime_mpe.model.evidence import find_state
from anytime_mpe.model.measured import read_measured
from anytime_mpe.model.model import Model
from anytime_mpe.model.names import as_number, folded

_TIME = re.compile(r"(\d{1,4}):([0-5]\d)(?::([0-5]\d))?\s?(?:([ap])m)?", re.ASCII)


def find_shown_state(model: Model, variable: str, text: str) -> str | None:
    """None unless ``text``, which is `folded`, is a percentage or a time."""
    if (percentage := _percentage(text)) is not None:
        named = _state_alike(model, variable, text, _percentage)
        return named or _measured_state(model, variable, percentage)
    if _time(text) is None:
        return None
    state = _state_alike(model, variable, text, _time)
    if state is None:
        raise InputError(f"{variable!r} has no state {text!r}. A time is no measured value.")
    in_minutes = f"0:{text.zfill(5)}"  # 08:00 is also how eight minutes are shown
    if state.count(":") == 2 and _time(in_minutes):
        other = _state_alike(model, variable, in_minutes, _time)
        if other not in (None, state):
            raise InputError(f"For {variable!r}, {text!r} could be {state!r} or {other!r}.")
    return state


def _percentage(text: str) -> Decimal | None:
    measured = read_measured(text)
    is_percentage = measured and measured.unit == "%" and measured.mark != ","
    return Decimal(measured.number) if measured and is_percentage else None


def _time(text: str) -> tuple[int, int, int] | None:
    if not (found := _TIME.fullmatch(text)):
        return None
    hours, minutes, seconds = (int(part or 0) for part in found.groups()[:3])
    return (hours % 12 + 12 * (found[4] == "p") if found[4] else hours), minutes, seconds


def _state_alike(
    model: Model, variable: str, text: str, value_of: Callable[[str], Hashable]
) -> str | None:
    value = value_of(text)
    alike = [state for state in model.states(variable) if value_of(folded(state)) == value]
    if len(alike) > 1:
        raise InputError(f"For {variable!r}, {text!r} could be {alike[0]!r} or {alike[1]!r}.")
    return alike[0] if alike else None


def _measured_state(model: Model, variable: str, percentage: Decimal) -> str | None:
    """A variable without a unit may count 85% as 85 or as 0.85."""
    if model.lookup.states(model.index(variable)).unit:
        return None
    shown, fraction = float(percentage), float(percentage / 100)
    states: list[str | None] = [None, None]
    for at, reading in enumerate((shown, fraction)):
        with suppress(InputError):
            states[at] = find_state(model, variable, reading)
    if states[1] in (None, states[0]):
        return find_state(model, variable, shown)
    # Against edges of 0 to 100, 150% is out of range, and not 1.5.
    if states[0] is None and _are_fractions(model, variable):
        return states[1]
    raise InputError(
        f"For {variable!r}, {shown:.15g}% could be {shown:.15g} or {fraction:.15g}. "
        "Give the one that is meant as a plain number, without a percent sign or format."
    )


def _are_fractions(model: Model, variable: str) -> bool:
    intervals = model.lookup.states(model.index(variable)).intervals
    if intervals:
        return all(abs(end) <= 1 for ends in intervals.ends() for end in ends if math.isfinite(end))
    return all(-1 <= (as_number(state) or 0) <= 1 for state in model.states(variable))
