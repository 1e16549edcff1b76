"""Marks and intervals as the ``property`` lines of a BIF file.

Each has the form ``property key = "item,item";``, which pgmpy and pyAgrum both accept. Their
readers stop at quotes, semicolons and further equals signs, so items are percent-encoded UTF-8.
Other programs write properties too: marks are read only from a network that has `VERSION_LINE`.
"""

import math
import re
from collections.abc import Iterator, Sequence
from urllib.parse import quote, unquote

from anytime_mpe.formats.allowance import split_words
from anytime_mpe.formats.models.builder import NetworkBuilder, at_line
from anytime_mpe.formats.source import check_decoded
from anytime_mpe.formats.text.cursor import Value
from anytime_mpe.model.errors import InputError
from anytime_mpe.model.intervals import Interval, checked_intervals
from anytime_mpe.model.marks import Marks

MARKS_VERSION = 1
_VERSION_KEY = "anytime_mpe_marks"
VERSION_LINE = f'  property {_VERSION_KEY} = "{MARKS_VERSION}";'

_KEY = re.compile(r"\s*+(\w*+)")
_PROPERTY = re.compile(r'\s*+\w++\s*+=\s*+"([^"]*+)"\s*+;')
_FLAGS = ("observable", "mandatory", "unranked")
_KEYS = ("label", "state_labels", "unit", "levels", "faulty", "default_state", "cost", *_FLAGS)

# Files from before there were marks have the key inside the quotes.
_INTERVALS = re.compile(r'\s*+(?:intervals\s*+=\s*+"|"intervals )(?=[\[(?])([^"]*+)"')
_INTERVAL = re.compile(r"([\[(?])([^,]++),([^\])?]++)([\])?])")
_OPENING = {True: "[", False: "(", None: "?"}
_CLOSING = {True: "]", False: ")", None: "?"}
_HOLDS = {bracket: holds for end in (_OPENING, _CLOSING) for holds, bracket in end.items()}


def intervals_line(intervals: Sequence[Interval]) -> str:
    """As in ``[0.0,5.0) [5.0,inf]``. A ``?`` leaves open whether its end is held."""
    spelled = " ".join(
        f"{_OPENING[holds_low]}{float(low)!r},{float(high)!r}{_CLOSING[holds_high]}"
        for low, high, holds_low, holds_high in intervals
    )
    return f'  property intervals = "{spelled}";'


def read_intervals(name: str, size: int, properties: list[Value]) -> Sequence[Interval] | None:
    for written in properties:
        if found := _INTERVALS.match(written.text):
            with at_line(written.line):
                return checked_intervals(name, map(_interval, split_words(found[1])), size)
    return None


def _interval(text: str) -> Interval:
    if not (found := _INTERVAL.fullmatch(text)):
        raise ValueError(text)
    opening, low, high, closing = found.groups()
    return Interval(float(low), float(high), _HOLDS[opening], _HOLDS[closing])


class MarkLines:
    """The lines that hold each variable's marks."""

    def __init__(self, marks: Marks) -> None:
        self._marks = marks
        self._flagged = {flag: set(getattr(marks, flag)) for flag in _FLAGS}

    def of(self, name: str, states: Sequence[str]) -> Iterator[str]:
        for key, items in self._items(name, states):
            try:
                listed = ",".join(quote(item, safe=" ()[]<>+:?!&'") for item in items)
            except UnicodeEncodeError:
                raise InputError(f"BIF can't hold the {key} of {name!r}: {items!r}.") from None
            yield f'  property {key} = "{listed}";'

    def _items(self, name: str, states: Sequence[str]) -> Iterator[tuple[str, Sequence[str]]]:
        marks = self._marks
        if name in marks.labels:
            yield "label", [marks.labels[name]]
        if name in marks.state_labels:
            yield "state_labels", [marks.state_label(name, state) for state in states]
        if name in marks.units:
            yield "unit", [marks.units[name]]
        if name in marks.levels:
            yield "levels", [repr(float(level)) for level in marks.levels[name]]
        if name in marks.faults:
            yield "faulty", marks.faults[name]
        yield from ((flag, ["true"]) for flag in _FLAGS if name in self._flagged[flag])
        if name in marks.defaults:
            yield "default_state", [marks.defaults[name]]
        if name in marks.costs:
            yield "cost", [repr(float(marks.costs[name]))]


def declares_marks(network_property: Value) -> bool:
    """Whether this is `VERSION_LINE`. Another version is refused."""
    text, line = network_property.text, network_property.line
    if _key(text) != _VERSION_KEY:
        return False
    with at_line(line):
        if (version := ",".join(_items(text))) != str(MARKS_VERSION):
            raise InputError(
                f"The marks in this file have version {version[:20]!r}, but this release reads "
                f"only version {MARKS_VERSION}. Upgrade anytime-mpe."
            )
    return True


def read_marks(name: str, properties: list[Value], builder: NetworkBuilder) -> None:
    """The builder must have the variable already."""
    seen = set()
    for written in properties:
        if (key := _key(written.text)) in _KEYS:
            with at_line(written.line):
                if key in seen:
                    raise InputError(f"{name!r} has a second property {key}.")
                seen.add(key)
                _add_mark(name, key, _items(written.text), builder)


def _key(text: str) -> str:
    found = _KEY.match(text)
    assert found is not None
    return found[1]


def _items(text: str) -> list[str]:
    if not (found := _PROPERTY.fullmatch(text)):
        raise InputError(f'This property must have the form {_key(text)} = "...";.')
    check_decoded(found[1])
    try:
        return [unquote(item, errors="strict") for item in found[1].split(",")]
    except UnicodeDecodeError:
        raise InputError(f"The % codes of the property {_key(text)} are not UTF-8.") from None


def _add_mark(name: str, key: str, items: list[str], builder: NetworkBuilder) -> None:
    states, whole, what = builder.states[name], ",".join(items), f"The property {key} of {name!r}"
    if key in ("state_labels", "levels") and len(items) != len(states):
        raise InputError(f"{what} must have {len(states)} items, one for each state.")
    if key == "label":
        builder.labels[name] = whole
    elif key == "unit":
        builder.units[name] = whole
    elif key == "state_labels":
        pairs = zip(states, items, strict=True)
        builder.state_labels[name] = {state: label for state, label in pairs if label != state}
    elif key == "levels":
        builder.levels[name] = [_number(item, what) for item in items]
    elif key == "faulty":
        builder.faults[name] = _known(items if whole else [], states, what)
    elif key == "default_state":
        (builder.defaults[name],) = _known([whole], states, what)
    elif key == "cost":
        builder.costs[name] = _number(whole, what)
        if not 0 <= builder.costs[name] < math.inf:
            raise InputError(f"{what} must be a finite number, 0 or more.")
    elif whole == "true":
        getattr(builder, key).append(name)
    elif whole != "false":
        raise InputError(f"{what} must be true or false, not {whole[:40]!r}.")


def _number(text: str, what: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise InputError(f"{what} has {text[:40]!r}, which is no number.") from None


def _known(listed: list[str], states: Sequence[str], what: str) -> list[str]:
    if unknown := set(listed).difference(states):
        raise InputError(f"{what} has {min(unknown)[:80]!r}, which is none of its states.")
    return listed
