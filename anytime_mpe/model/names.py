"""Finding the name that a user meant, whatever YAML, pandas or a spreadsheet made of it."""

import re
import unicodedata
from collections.abc import Hashable, Sequence
from decimal import Decimal
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np

from anytime_mpe.model.errors import InputError

_NUMBER = re.compile(r"[-+]?(?:\d++\.?\d*+|\.\d++)(?:e[-+]?\d{1,4})?")
_TRUTHS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


def folded(text: str) -> str:
    """``text`` without case, outer spaces, or a choice of how to encode an accent or a space."""
    text = text.strip().casefold()
    return text if text.isascii() else unicodedata.normalize("NFC", text).replace("\xa0", " ")


class Names:
    """The names of a model's variables, or of one variable's states."""

    def __init__(self, names: Sequence[str]) -> None:
        self.names = names
        self.positions = {name: position for position, name in enumerate(names)}

    def match(self, value: Any) -> str | None:
        """The name that ``value`` stands for, if any; never the name at position ``value``.

        Text matches exactly, then when `folded`, then as a number. A number or a Boolean has lost
        its spelling, so it matches any name that reads as it. Several matches are an error.
        """
        if isinstance(value, str):
            if value in self.positions:
                return str(value)
            text = folded(value)
            fits = self._spellings.get(text) or self._spellings.get(_as_number(text))
        elif isinstance(value, bool | np.bool_):
            fits = self._spellings.get(("truth", bool(value)))
        elif isinstance(value, Real | Decimal):
            fits = self._spellings.get(_as_number(folded(str(value))))
        else:
            return None
        if fits and len(fits) > 1:
            choices = " or ".join(map(repr, fits[:5]))
            raise InputError(f"{value!r} could be {choices}. Give the exact name, as text.")
        return fits[0] if fits else None

    @cached_property
    def _spellings(self) -> dict[Hashable, list[str]]:
        spellings: dict[Hashable, list[str]] = {}
        for name in self.names:
            text = folded(name)
            truth = ("truth", _TRUTHS[text]) if text in _TRUTHS else None
            for key in (text, _as_number(text), truth):
                if key is not None:
                    spellings.setdefault(key, []).append(name)
        return spellings


def _as_number(text: str) -> Decimal | None:
    return Decimal(text) if _NUMBER.fullmatch(text) else None
