"""A model's look-up tables, from what users write to positions."""

import sys
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from decimal import Decimal
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from anytime_mpe.model.errors import InputError
from anytime_mpe.model.intervals import Interval, Intervals, spelled_with_unit
from anytime_mpe.model.marks import Marks
from anytime_mpe.model.measured import Measured, is_scale, read_measured, same_unit, unit_in_name
from anytime_mpe.model.names import NUMBER, Names, Numerals, as_number

# In a model up to this size, each variable that evidence names gets an entry in `Lookup.exact`.
FEW_VARIABLES = 5000
_FEW_STATES = 32

# Upper estimates from tracemalloc, apart from the characters.
_BYTES_PER_NUMERAL = 64
_BYTES_PER_NAME = 300  # the string, its folded copy, and their entries in the indexes
_BYTES_PER_NUMBER = 180
_BYTES_PER_INTERVAL = 200
_BYTES_PER_STATE_LIST = 800
_BYTES_PER_EXACT_ENTRY = 180


class StateLookup:
    """The states of a variable, by name or by measured value. Like variables share one.

    ``unit`` is the one that the file declares, and ``named_unit`` that in the variable's name.
    """

    __slots__ = (
        "_declared",
        "_has_numbers",
        "_intervals",
        "_named_unit",
        "_needs_unit",
        "_prepared",
        "_unit",
        "names",
    )

    def __init__(
        self,
        names: Names,
        declared: Sequence[Interval] | None = None,
        unit: str = "",
        named_unit: str = "",
    ) -> None:
        self.names = names
        self._declared, self._unit, self._named_unit = declared, unit, named_unit
        self._intervals: Intervals | None = None
        self._has_numbers = True
        self._needs_unit = self._prepared = False

    @property
    def intervals(self) -> Intervals | None:
        """The intervals that are declared or, failing that, spelled in the names."""
        if not self._prepared:
            self._prepare()
        return self._intervals

    @property
    def unit(self) -> str:
        """The unit of the variable's values, or "" if it is unknown."""
        if not self._prepared:
            self._prepare()
        return self._unit or self._named_unit

    def locate(self, value: Any) -> int | None:
        """The state that ``value`` names or, as a measured value, lies in; see `intervals.py`."""
        if not self._has_numbers and self._intervals is not None:
            kind = type(value)
            if (kind is float and value == value) or (kind is str and NUMBER.fullmatch(value)):
                return self._intervals.locate(float(value))
        if isinstance(value, str) and (exact := self.names.positions.get(value)) is not None:
            return exact
        named = self.names.locate(value)
        if (number := as_number(value)) is None:
            return self._locate_text(value) if named is None else named
        if self.intervals is None:
            return named
        if self._needs_unit and number and named is None:
            raise InputError(
                f"{value!r} needs a unit, since the states are in {self._unit!r}. "
                f"If that is its unit, write '{value} {self._unit}'."
            )
        return self._locate_number(value, named)

    def _locate_number(self, value: Any, named: int | None) -> int | None:
        if (intervals := self.intervals) is None:
            return named
        measured = float(Decimal(as_number(value) or 0))
        if named is None:
            return intervals.locate(measured)
        if (holders := intervals.candidates(measured)) and named not in holders:
            raise InputError(
                f"{value!r} could be the state {self.names.names[named]!r} or a measured value in "
                f"{self.names.names[holders[0]]!r}. Give the exact name, as text."
            )
        return named

    def _locate_text(self, value: Any) -> int | None:
        """A number as people type it, or an interval such as one of `pandas.cut`."""
        if not isinstance(value, str) and not hasattr(value, "closed"):
            return None
        text = str(value).strip()
        if (measured := read_measured(text)) is None:
            return self.intervals.with_ends(text) if self.intervals else None
        if measured.mark == ",":
            self.check_one_reading(measured)
        return self._locate_digits(measured.number, measured.unit)

    def check_one_reading(self, measured: Measured, prefers_decimal: bool = False) -> None:
        """Refuse ``1,250`` unless 1.25 and 1250 find the same state.

        With ``prefers_decimal``, it is enough that 1250 finds no other.
        """
        states: list[int | None] = [None, None]
        for at, digits in enumerate((measured.number, measured.whole)):
            with suppress(InputError):
                states[at] = self._locate_digits(digits, measured.unit)
        if states[0] != states[1] and (states[1] is not None or not prefers_decimal):
            text = measured.number.replace(".", measured.mark)
            raise InputError(
                f"{text!r} could be {measured.number} or {measured.whole}. "
                f"Write {text}0 or {measured.whole}."
            )

    def _locate_digits(self, digits: str, unit: str) -> int | None:
        if not unit:
            return self.locate(digits)
        if not same_unit(unit, self.unit):
            return None
        # With a unit it is a value, even if a state with an interval has that number for its name.
        return self._locate_number(digits, None if self._declared else self.names.locate(digits))

    def _prepare(self) -> None:
        intervals = self._declared
        if not isinstance(self.names, Numerals):
            spelled, unit = spelled_with_unit(self.names.names)
            if intervals is None:
                intervals, self._unit = spelled, unit or self._unit
                self._needs_unit = is_scale(unit)
            elif spelled and unit and all(map(_meet, intervals, spelled)):
                self._unit = self._unit or unit
        if intervals is not None:
            self._intervals = Intervals(intervals, self.names.names)
            self._has_numbers = self._needs_unit or self.names.has_numbers()
        self._prepared = True


class Lookup:
    """Finds a model's variables and states. It grows with use, up to `naming_bytes`.

    ``exact`` is where `resolve_evidence` keeps, for a model of `FEW_VARIABLES`, each variable's
    position and the positions of its states. ``selections`` has what the last patterns matched.
    """

    def __init__(
        self,
        sizes: NDArray[np.int64],
        names: Sequence[str] | None,
        state_names: Sequence[tuple[str, ...]] | None,
        intervals: Mapping[str, tuple[Interval, ...]],
        marks: Marks,
    ) -> None:
        self.variables = Numerals(len(sizes)) if names is None else Names(names, marks.labels)
        self.exact: dict[str, tuple[int, Mapping[str, int]]] = {}
        self.selections: dict[str, NDArray[np.int64]] = {}
        self._sizes = sizes
        self._state_names = state_names
        self._intervals = intervals
        self._marks = marks
        self._is_plain = not (intervals or marks.labels or marks.state_labels or marks.units)
        self._numbered = state_names is None and not intervals
        self._states: list[StateLookup | None] = [] if self._numbered else [None] * len(sizes)
        self._shared: dict[object, StateLookup] = {}

    def states(self, position: int) -> StateLookup:
        if self._numbered:
            return _numbered_states(int(self._sizes[position]))
        return self._states[position] or self._add_states(position)

    def states_of_all(self, positions: list[int]) -> list[StateLookup]:
        if self._numbered:
            return list(map(_numbered_states, self._sizes[positions].tolist()))
        known = self._states
        return [known[position] or self._add_states(position) for position in positions]

    def _add_states(self, position: int) -> StateLookup:
        listed = (
            int(self._sizes[position]) if self._state_names is None else self._state_names[position]
        )
        name = self.variables.names[position]
        is_plain = self._is_plain and name[-1:] not in ")]"
        states = self._shared.get(listed) if is_plain else None
        if states is None:
            states = self._described_states(name, listed)
            if is_plain:
                self._shared[listed] = states
        self._states[position] = states
        return states

    def _described_states(self, name: str, listed: int | tuple[str, ...]) -> StateLookup:
        marks = self._marks
        declared, labels = self._intervals.get(name), marks.state_labels.get(name) or None
        units = marks.units.get(name, ""), unit_in_name(marks.label(name)) or unit_in_name(name)
        key = listed, declared, labels and tuple(labels.items()), units
        if (states := self._shared.get(key)) is None:
            names = Numerals(listed) if isinstance(listed, int) else Names(listed, labels)
            states = self._shared[key] = StateLookup(names, declared, *units)
        return states


def naming_bytes(
    count: int,
    names: Sequence[str] | None,
    state_lists: Collection[Sequence[str]],
    intervals: Mapping[str, Sequence[Interval]],
    marks: Marks,
) -> int:
    """The most that the names of ``count`` variables and their `Lookup` will take.

    ``state_lists`` has each different list of states once.
    """
    states = [state for listed in state_lists for state in listed]
    # Each display name has an index, and its variable may have a `StateLookup` to itself.
    labels = [
        text for texts in (marks.labels, *marks.state_labels.values()) for text in texts.values()
    ]
    unshared = len(marks.state_labels) + len(marks.units)
    return (
        (_BYTES_PER_NUMERAL * count if names is None else _indexed_bytes(names))
        + _indexed_bytes(states)
        + 2 * _indexed_bytes(labels) * bool(labels)
        + _BYTES_PER_INTERVAL * (len(states) + sum(map(len, intervals.values())))
        + _BYTES_PER_STATE_LIST * (len(state_lists) + len(intervals) + 2 * unshared)
        + 16 * count * bool(state_lists or intervals)
        + _BYTES_PER_EXACT_ENTRY * count * (count <= FEW_VARIABLES)
    )


def _meet(first: Interval, second: Interval) -> bool:
    return max(first.low, second.low) <= min(first.high, second.high)


def _indexed_bytes(names: Sequence[str]) -> int:
    numbers = sum(not name[:1].isalpha() for name in names)
    characters = sys.getsizeof("".join(names))
    return _BYTES_PER_NAME * len(names) + _BYTES_PER_NUMBER * numbers + 2 * characters


@lru_cache(maxsize=1024)
def _numbered_states(size: int) -> StateLookup:
    """Shared by all models. A few names are quicker to look up than to parse."""
    few = size <= _FEW_STATES
    return StateLookup(Names(tuple(map(str, range(size)))) if few else Numerals(size))
