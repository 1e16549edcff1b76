"""Lists such as ``[0, 0, 1]``, which pyAgrum and gRain take as a weight for each state."""

import reprlib
from collections.abc import Collection, Sequence
from decimal import Decimal
from itertools import islice
from numbers import Real
from typing import Any

import numpy as np

from anytime_mpe.model.errors import InputError
from anytime_mpe.model.names import Names

_ITEMS_SHOWN = 6


class Numeral(str):
    """A number that a file gives without quotes. It keeps its spelling, as 1.10 may be a name."""


def could_be_weights(states: Names, values: Collection[Any]) -> bool:
    """Whether there is a number, and no negative one, for each of several states."""
    return 1 < len(values) == len(states.names) and all(
        isinstance(value, Numeral | Real | Decimal | np.bool_) and not str(value).startswith("-")
        for value in values
    )


def weights_error(
    variable: str, states: Names, values: Sequence[Any], is_typed: bool = False
) -> InputError:
    """A refusal that spells each reading: as in Python and JSON, or else as after ``-e``."""
    weights = [int(value) if isinstance(value, bool | np.bool_) else value for value in values]
    pairs = zip(states.names, weights, strict=True)
    named = dict.fromkeys(map(states.match, values))
    if is_typed:
        as_weights = _joined([f"{state}:{weight}" for state, weight in pairs], ",")
        as_states = _joined(list(map(str, named)), "|")
    else:
        as_weights = "{" + _joined([f'"{state}": {weight}' for state, weight in pairs], ", ") + "}"
        as_states = "[" + _joined([f'"{state}"' for state in named], ", ") + "]"
    given = _joined([reprlib.repr(str(value))[1:-1] for value in values], ", ")
    if None in named:
        return InputError(
            f"For {variable!r}, [{given}] is no list of states. "
            f"For a weight of each state, write {as_weights}."
        )
    return InputError(
        f"For {variable!r}, [{given}] could be a weight for each state or a list of states. "
        f"For weights, write {as_weights}. For one of these states, write {as_states}."
    )


def _joined(items: Sequence[str], separator: str) -> str:
    return separator.join([*islice(items, _ITEMS_SHOWN), *["..."] * (len(items) > _ITEMS_SHOWN)])
