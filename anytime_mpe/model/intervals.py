"""States that stand for ranges of a measured value.

A variable has intervals if its file or its builder declares them or, failing that, if the name of
every state spells one and no two overlap:

- in brackets, which say what is held: ``(2.5, 6.0]``, ``[0,5)``, ``[0;10[``, ``]0;10]``, Weka's
  ``(-inf-2.5]`` with or without its quotes, and pyAgrum's ``(0;10[``, which holds 0;
- as a range, which does not say: ``10 to 20``, ``0 - 10``, ``1..5``, ``12+``;
- with one end: ``<5``, ``>=7.5``, ``under 18``, ``at least 3``, ``65 or more``;
- as a single number, beside states of the other kinds: ``0``, ``1``, ``2+``.

Ends are taken as written, even if the program that wrote them rounded them. The names may share a
unit, as in ``<40 °C`` and ``40-75 °C``. Names with decimal commas or thousands separators spell no
interval.

A number, or text that reads as one, then stands for the state whose interval holds it:

- Text that is a state's exact name is always that state.
- An end that a name leaves open belongs to that state if no other state can hold it.
- A state that is a single value comes before an interval that ends there.
- These are errors: a value that two states could hold, in a gap, or outside all intervals; and a
  number that reads as the name of one state but lies in another.
- A list of states, and likelihoods, take names only: ``[10, 50]`` could be meant as a range.
"""

import math
import re
from bisect import bisect_right
from collections.abc import Iterable, Mapping, Sequence, Set
from itertools import pairwise
from typing import Any, NamedTuple

from anytime_mpe.model.errors import InputError
from anytime_mpe.model.measured import UNIT
from anytime_mpe.model.names import NUMBER, folded, unquoted

_END = rf"({NUMBER.pattern}|[-+]?inf(?:inity)?)"
_BRACKETS = re.compile(rf"([\[\](]) ?{_END} ?([,;-]|to) ?{_END} ?([\[\])])")
_RANGE = re.compile(rf"{_END} ?(?:-|to) ?(<?) ?{_END}")
_ONE_END = re.compile(rf"([<>=a-z ]*?) ?({NUMBER.pattern}) ?([+a-z ]*)")
_UNIT_AFTER_A_NUMBER = re.compile(rf"\d[\])\[]? ?(?!to\b|[eE][-+]?\d)({UNIT})")
_END_OF_A_UNIT = re.compile(r"[-\u2013+;]\d.*|\.\..*|[-\u2013+;]\Z| (?:to|or|and)\b.*")
_PLAIN_SIGNS = str.maketrans(
    {"\u2212": "-", "\u2013": "-", "\u2264": "<=", "\u2265": ">=", "\u221e": "inf"}
)
# The words around a single end, with "#" for it, and whether they hold it.
_UP_TO: dict[str, bool | None] = {
    **dict.fromkeys(["<#", "under#", "below#", "less than#"], False),
    **dict.fromkeys(["<=#", "at most#", "#or less", "#or fewer", "#and under", "#and below"], True),
    "up to#": None,
}
_FROM: dict[str, bool | None] = {
    **dict.fromkeys([">#", "over#", "above#", "more than#", "greater than#"], False),
    **dict.fromkeys([">=#", "at least#", "#or more", "#and over", "#and above"], True),
    "#+": None,  # "5-12" and "12+" occur together
}


class Interval(NamedTuple):
    """The values of one state. Either end may be infinite; None leaves open whether it is held."""

    low: float
    high: float
    holds_low: bool | None = True
    holds_high: bool | None = False

    def holds(self, value: float) -> bool | None:
        if value == self.low:
            return self.holds_low
        return self.holds_high if value == self.high else self.low < value < self.high


# The edges of a variable's states, or a ``(low, high)`` pair or an `Interval` for each.
GivenIntervals = Mapping[str, Iterable[float] | Iterable[Sequence[float]] | Iterable[Interval]]


class Intervals:
    """The intervals of one variable's states, which do not overlap, sorted for look-up."""

    __slots__ = ("_intervals", "_lows", "_names", "_states")

    def __init__(self, intervals: Sequence[Interval], names: Sequence[str]) -> None:
        self._names = names
        self._states = sorted(range(len(intervals)), key=lambda state: intervals[state][:2])
        self._intervals = [intervals[state] for state in self._states]
        self._lows = [interval.low for interval in self._intervals]

    def ends(self) -> list[tuple[float, float]]:
        """The low and the high end of each state, in the states' order."""
        return [own[:2] for _, own in sorted(zip(self._states, self._intervals, strict=True))]

    def locate(self, value: float) -> int:
        """The position of the one state that holds ``value``."""
        place = bisect_right(self._lows, value) - 1
        if self._lows[place] < value < self._intervals[place].high:
            return self._states[place]
        states = self.candidates(value)
        if len(states) == 1:
            return states[0]
        if states:
            choices = " and ".join(repr(self._names[state]) for state in states[:2])
            raise InputError(f"{value!r} is on the boundary of {choices}. Give the state by name.")
        if self._lows[0] < value < self._intervals[-1].high:
            place -= value == self._lows[place]
            below, above = (self._names[state] for state in self._states[place : place + 2])
            raise InputError(f"{value!r} is in the gap between {below!r} and {above!r}.")
        first, last = self._intervals[0], self._intervals[-1]
        raise InputError(
            f"{value!r} is outside the intervals, which run from "
            f"{'above ' * (first.holds_low is False and first.low > -math.inf)}{first.low!r} to "
            f"{'below ' * (last.holds_high is False and last.high < math.inf)}{last.high!r}."
        )

    def with_ends(self, text: str) -> int | None:
        """The state with the same ends as the interval that ``text`` spells in brackets, if any."""
        if not text.startswith(("(", "[")) or (given := _spelled(text)) is None:
            return None
        place = bisect_right(self._lows, given.low) - 1
        interval, state = self._intervals[place], self._states[place]
        if interval[:2] != given[:2]:
            return None
        for end in filter(math.isfinite, given[:2]):
            if given.holds(end) and interval.holds(end) is False:
                raise InputError(
                    f"{text!r} holds {end!r}, and the state {self._names[state]!r} does not. "
                    "Cut with the other end closed, or give the measured value."
                )
        return state

    def candidates(self, value: float) -> list[int]:
        """The states with the best claim to ``value``."""
        claims = {}
        place = bisect_right(self._lows, value) - 1 if math.isfinite(value) else -1
        while place >= 0 and (interval := self._intervals[place]).high >= value:
            if (held := interval.holds(value)) is not False:
                claims[self._states[place]] = (interval.low == interval.high, bool(held))
            place -= 1
        best = max(claims.values(), default=None)
        return sorted(state for state, claim in claims.items() if claim == best)


def checked_intervals(variable: str, given: Any, size: int) -> tuple[Interval, ...]:
    """An interval for each of ``size`` states, from one entry of `GivenIntervals`.

    Between edges, and in a pair, a state holds its lower end; and its upper end too, unless
    another state starts there.
    """
    what = f"The intervals of {variable!r}"
    try:
        intervals = _as_intervals(given)
    except (TypeError, ValueError, OverflowError):
        raise InputError(f"{what} must be a list of edges, or of (low, high) pairs.") from None
    if len(intervals) != size:
        raise InputError(
            f"{what} are for {len(intervals)} states, but it has {size}: "
            f"that takes {size + 1} edges, or {size} pairs."
        )
    for low, high, *_ in intervals:
        if not low <= high:
            raise InputError(f"{what} include one from {low!r} to {high!r}.")
    if overlap := _overlap(intervals):
        raise InputError(f"{what} overlap: {overlap[0]} and {overlap[1]}.")
    return intervals


def spelled_intervals(names: Iterable[str]) -> list[Interval] | None:
    """The intervals that all of ``names`` spell, if they do."""
    intervals = []
    for name in names:
        interval = _spelled(name)
        if interval is None or not interval.low <= interval.high:
            return None
        intervals.append(interval)
    if all(interval.low == interval.high for interval in intervals) or _overlap(intervals):
        return None
    return intervals


def spelled_with_unit(names: Sequence[str]) -> tuple[list[Interval] | None, str]:
    """The intervals that ``names`` spell, if they do; and the unit that all but "0" have, or ""."""
    if intervals := spelled_intervals(names):
        return intervals, ""
    measured = [" ".join(name.split()) for name in names if name != "0"]
    match = _UNIT_AFTER_A_NUMBER.search(measured[0].replace("+ ", " ")) if measured else None
    if not match or not (unit := _END_OF_A_UNIT.sub("", match[1])):
        return None, ""
    after_number = re.compile(rf"(?<=[\d+\])\[]) ?{re.escape(unit)}(?![^\W\d])")
    if not all(map(after_number.search, measured)):
        return None, ""
    intervals = spelled_intervals(after_number.sub("", " ".join(name.split())) for name in names)
    return intervals, unit if intervals else ""


def _as_intervals(given: Any) -> tuple[Interval, ...]:
    if isinstance(given, str | Set | Mapping):
        raise TypeError
    items = list(given)
    if all(isinstance(item, Interval) for item in items):
        return tuple(
            Interval(float(low), float(high), *(end if end is None else bool(end) for end in held))
            for low, high, *held in items
        )
    if any(isinstance(item, str) for item in items):
        raise TypeError
    if isinstance(items[0], Iterable):
        pairs = [(float(low), float(high)) for low, high in items]
    else:
        edges = list(map(float, items))
        pairs = [(b, a) if edges[0] > edges[-1] else (a, b) for a, b in pairwise(edges)]
    lows = {low for low, _ in pairs}
    return tuple(Interval(low, high, True, low == high or high not in lows) for low, high in pairs)


def _overlap(intervals: Iterable[Interval]) -> tuple[object, object] | None:
    """The ends of two intervals that share more than an end."""
    ends = sorted((interval.low, interval.high) for interval in intervals)
    return next(((first, second) for first, second in pairwise(ends) if second[0] < first[1]), None)


def _spelled(name: str) -> Interval | None:
    if name == r"'\'All\''":  # Weka's name for a variable that it did not cut
        return Interval(-math.inf, math.inf)
    text = " ".join(unquoted(folded(name)).translate(_PLAIN_SIGNS).replace("..", " to ").split())
    if match := _BRACKETS.fullmatch(text):
        opening, low, separator, high, closing = match.groups()
        holds_low = opening == "[" or (opening, separator, closing) == ("(", ";", "[")
        return Interval(float(low), float(high), holds_low, closing == "]")
    if match := _RANGE.fullmatch(text):
        low, below, high = match.groups()
        return Interval(float(low), float(high), None, False if below else None)
    if match := _ONE_END.fullmatch(text):
        words, end = f"{match[1]}#{match[3]}", float(match[2])
        if words == "#":
            return Interval(end, end, True, True)
        if words in _UP_TO:
            return Interval(-math.inf, end, False, _UP_TO[words])
        if words in _FROM:
            return Interval(end, math.inf, _FROM[words], False)
    return None
