"""Finding the name that a user meant, whatever YAML, pandas or a spreadsheet made of it."""

import math
import re
import unicodedata
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from decimal import Decimal
from itertools import islice
from numbers import Real
from typing import Any

import numpy as np

from anytime_mpe.model.errors import InputError, suggestion

NUMBER = re.compile(r"[-+]?(?:\d++\.?\d*+|\.\d++)(?:e[-+]?\d{1,4})?")
_TRUTHS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_NUMPY_SCALAR = re.compile(r"np\.\w+\(([^()]*)\)")
_SEVERAL = -1  # in an index, for a key that several names share


def folded(text: str) -> str:
    """``text`` without case, outer spaces, or a choice of how to encode an accent or a space."""
    text = text.strip().casefold()
    return text if text.isascii() else unicodedata.normalize("NFC", text).replace("\xa0", " ")


def unquoted(text: str) -> str:
    """``text`` without the one or two layers of single quotes that Weka puts around a name."""
    for _ in range(2):
        if len(text) > 2 and text[0] == text[-1] == "'":
            text = re.sub(r"\\(.)", r"\1", text[1:-1])
    return text


def as_number(value: Any) -> Decimal | int | None:
    """The finite number that ``value`` is or spells. A Boolean is none."""
    if type(value) is int:
        return value
    if isinstance(value, str | float | Decimal | Real):
        text = folded(str(value))
        return Decimal(text) if NUMBER.fullmatch(text) else None
    return None


def is_nan(value: Any) -> bool:
    """Whether ``value`` is one of the marks that NumPy and pandas have for a missing value."""
    if isinstance(value, float | np.floating):
        return math.isnan(value)
    return type(value).__name__ in ("NAType", "NaTType")  # pandas' own, without importing it


class Names:
    """The names of a model's variables, or of one variable's states.

    ``labels`` has the display names of some of them. Each index is built when it is first needed,
    and then never changes, so threads may share it.
    """

    __slots__ = ("_folded", "_labelled", "_positions", "_readings", "labels", "names")

    def __init__(self, names: Sequence[str], labels: Mapping[str, str] | None = None) -> None:
        self.names = names
        self.labels = labels
        self._labelled: tuple[Names, dict[str, list[str]]] | None = None
        self._positions: Mapping[str, int] | None = None
        self._folded: dict[Hashable, int] | None = None
        self._readings: dict[Hashable, int] | None = None

    @property
    def positions(self) -> Mapping[str, int]:
        """The position of each exact name."""
        if self._positions is None:
            self._positions = dict(zip(self.names, range(len(self.names)), strict=True))
        return self._positions

    def match(self, value: Any) -> str | None:
        """The name that ``value`` stands for, if any; never the name at position ``value``.

        Text matches exactly, then when `folded`, then as a number or `unquoted`. A number or a
        Boolean has lost its spelling, so it matches any name that reads as it. Any other object,
        such as a tuple, matches as its text. Where no name matches, the display names do in the
        same way. Several matches are an error.
        """
        position = self.locate(value)
        return None if position is None else self.names[position]

    def locate(self, value: Any, by_label: bool = True) -> int | None:
        """The position of the name that `match` gives; or would, without the display names."""
        key: Hashable
        if isinstance(value, str):
            if (position := self.positions.get(value)) is not None:
                return position
            key = text = folded(value)
            if (position := self._by_folded().get(key)) is None:
                key = Decimal(text) if NUMBER.fullmatch(text) else _bare(text)
                position = self._by_reading().get(key)
                if position is None and key != text and text.startswith("("):
                    position = self._by_folded().get(key)
        else:
            key = ("truth", bool(value)) if isinstance(value, bool | np.bool_) else as_number(value)
            if key is None:
                is_name = isinstance(value, Hashable) and value is not None and not is_nan(value)
                return self.locate(str(value), by_label) if is_name else None
            position = self._by_reading().get(key)
        if position is None and by_label and self.labels:
            return self.locate_label(value)
        if position == _SEVERAL:
            fits = (name for name in self.names if key in (folded(name), *_readings(name)))
            choices = " or ".join(map(repr, islice(fits, 5)))
            raise InputError(f"{value!r} could be {choices}. Give the exact name, as text.")
        return position

    def locate_label(self, value: Any) -> int | None:
        """The position of the one name whose display name ``value`` matches, if any."""
        labels, owners = self._by_label()
        if (label := labels.match(value)) is None:
            return None
        if len(owners[label]) > 1:
            choices = " and of ".join(map(repr, owners[label][:5]))
            raise InputError(
                f"{value!r} is the display name of {choices}. Give one of these names."
            )
        return self.positions[owners[label][0]]

    def locate_all(self, values: Sequence[Any]) -> Sequence[int | None]:
        """`locate` for each value; much quicker where all are names, in whatever case."""
        with suppress(KeyError, TypeError):
            return list(map(self.positions.__getitem__, values))
        with suppress(KeyError, TypeError):
            positions = list(map(self._by_folded().__getitem__, _all_folded(values)))
            if _SEVERAL not in positions:
                return positions
        return list(map(self.locate, values))

    def has_numbers(self) -> bool:
        """Whether any name or display name reads as a number."""
        if self.labels and self._by_label()[0].has_numbers():
            return True
        return any(isinstance(key, Decimal) for key in self._by_reading())

    def suggestion(self, word: str) -> str:
        """A sentence that names the nearest name, with a leading space; or nothing."""
        return suggestion(word, self.names) or suggestion(word, (self.labels or {}).values())

    def _by_label(self) -> tuple["Names", dict[str, list[str]]]:
        """The different display names, and whose each is."""
        if self._labelled is None:
            owners: dict[str, list[str]] = {}
            for name, label in (self.labels or {}).items():
                if label.strip() and name in self.positions:
                    owners.setdefault(label.strip(), []).append(name)
            self._labelled = Names(list(owners)), owners
        return self._labelled

    def _by_folded(self) -> dict[Hashable, int]:
        if self._folded is None:
            keys = list(_all_folded(self.names))
            index: dict[Hashable, int] = dict(zip(keys, range(len(keys)), strict=True))
            self._folded = index if len(index) == len(keys) else _index([key] for key in keys)
        return self._folded

    def _by_reading(self) -> dict[Hashable, int]:
        if self._readings is None:
            self._readings = _index(map(_readings, self.names))
        return self._readings


class Numerals(Names):
    """The names "0", "1" and so on, which are neither stored nor indexed."""

    __slots__ = ()

    def __init__(self, count: int) -> None:
        super().__init__(_NumeralNames(count))
        self._positions = _NumeralPositions(count)

    def locate(self, value: Any, by_label: bool = True) -> int | None:
        number = as_number(value)
        if number is None or not 0 <= number < len(self.names) or number != int(number):
            return None
        return int(number)

    def locate_all(self, values: Sequence[Any]) -> Sequence[int | None]:
        with suppress(TypeError, ValueError):
            if set(map(type, values)) <= {int, np.int64} or "".join(values).isdecimal():
                positions = list(map(int, values))
                if min(positions) >= 0 and max(positions) < len(self.names):
                    return positions
        return list(map(self.locate, values))

    def has_numbers(self) -> bool:
        return True

    def suggestion(self, word: str) -> str:
        return ""


class _NumeralNames(Sequence[str]):
    def __init__(self, count: int) -> None:
        self._numbers = range(count)

    def __len__(self) -> int:
        return len(self._numbers)

    def __getitem__(self, at: Any) -> Any:
        numbers = self._numbers[at]
        return tuple(map(str, numbers)) if isinstance(numbers, range) else str(numbers)


class _NumeralPositions(Mapping[str, int]):
    def __init__(self, count: int) -> None:
        self._count = count

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[str]:
        return map(str, range(self._count))

    def __getitem__(self, name: str) -> int:
        if isinstance(name, str) and name.isdecimal() and len(name) < 19:
            position = int(name)
            if position < self._count and str(position) == name:
                return position
        raise KeyError(name)


def _all_folded(texts: Sequence[str]) -> Iterator[str]:
    if all(map(str.isascii, texts)):
        return map(str.lower, map(str.strip, texts))
    return map(folded, texts)


def _readings(name: str) -> tuple[Hashable, ...]:
    """What else a name reads as: a number, a Boolean, or itself without quotes."""
    text = folded(name)
    if NUMBER.fullmatch(text):
        return (Decimal(text),)
    if text in _TRUTHS:
        return (("truth", _TRUTHS[text]),)
    if text.startswith(("'", "(")) and (bare := _bare(text)) != text:
        return (bare, Decimal(bare)) if NUMBER.fullmatch(bare) else (bare,)
    return ()


def _bare(text: str) -> str:
    """Without Weka's quotes, or the types that NumPy's numbers show inside a tuple."""
    return _NUMPY_SCALAR.sub(r"\1", text) if text.startswith("(") else unquoted(text)


def _index(keys_of_each: Iterable[Iterable[Hashable]]) -> dict[Hashable, int]:
    index: dict[Hashable, int] = {}
    for position, keys in enumerate(keys_of_each):
        for key in keys:
            index[key] = _SEVERAL if key in index else position
    return index
