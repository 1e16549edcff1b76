"""A fault tree's events and gates, and the Bayesian network that they make."""

import math
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from anytime_mpe.formats.allowance import (
    TooLargeError,
    check_model_bytes,
    check_parts,
    least_model_bytes,
)
from anytime_mpe.formats.models.builder import at_line
from anytime_mpe.formats.source import check_decoded
from anytime_mpe.jit import Flags, Floats, Ints
from anytime_mpe.model.checks import TableError
from anytime_mpe.model.errors import InputError
from anytime_mpe.model.limits import MAX_ENTRIES
from anytime_mpe.model.marks import Marks
from anytime_mpe.model.model import Model
from anytime_mpe.model.noisy_max import NoisyTable, full_entries, stay_compact

STATES = ("ok", "failed")
NO_MISSION_TIME = (
    "The file has no probability that depends on a mission time. "
    "Leave out --mission-time or mission_time=."
)
# The most inputs of a full table: for an AND or OR, for nested formulas, and for a vote or parity.
MOST_PLAIN, MOST_NESTED, MOST_COUNTED = 6, 8, 12
_NUMBER = re.compile(r"[-+]?(\d++\.?\d*+|\.\d++)(?:[eE][-+]?\d++)?", re.ASCII)
_PLACES = tuple(map(str, range(MOST_COUNTED)))


class GateFormula(NamedTuple):
    """``fails[k]`` says whether it is true when ``k`` of its arguments are."""

    arguments: tuple["str | GateFormula", ...]
    fails: tuple[bool, ...]

    @classmethod
    def between(
        cls, least: int, most: int, arguments: Sequence["str | GateFormula"]
    ) -> "GateFormula":
        counts = range(len(arguments) + 1)
        return cls(tuple(arguments), tuple([least <= count <= most for count in counts]))

    @property
    def is_negation(self) -> bool:
        return self.fails == (True, False) and not isinstance(self.arguments[0], GateFormula)

    @property
    def is_and_or(self) -> bool:
        """Whether it depends only on whether all arguments are true, or only on whether any is."""
        fails = self.fails
        return fails[0] != fails[-1] and fails.count(fails[0]) in (1, len(fails) - 1)

    def events(self) -> Iterator[str]:
        for argument in self.arguments:
            yield from argument.events() if isinstance(argument, GateFormula) else (argument,)


class MissionTime:
    """The time that the user gave, and whether the file has asked for it."""

    def __init__(self, time: float | None) -> None:
        self._time, self._is_used = time, False

    def needed_on(self, line: int) -> float:
        if self._time is None:
            raise InputError(
                "This needs a mission time, which the file does not give. "
                "Give --mission-time or mission_time=, in the unit of time of the file's rates.",
                line=line,
            )
        self._is_used = True
        return self._time

    def check_used(self) -> None:
        if self._time is not None and not self._is_used:
            raise InputError(NO_MISSION_TIME)


class FaultTree:
    """Declare every name, then give each its probability or its formula, and `build`."""

    def __init__(self) -> None:
        self.lines: dict[str, int] = {}
        self._states: dict[str, tuple[str, ...]] = {}
        self._labels: dict[str, str] = {}
        self._faults: dict[str, Sequence[str]] = {}
        self._tables: dict[str, tuple[Sequence[str], Floats | NoisyTable]] = {}
        self._known_tables: dict[GateFormula, Floats] = {}
        self._parts: list[str] = []
        self._entries = 0

    def declare(self, name: str, line: int, label: str = "") -> None:
        if name in self.lines:
            raise InputError(f"{name!r} was already defined on line {self.lines[name]}.", line=line)
        if not name:
            raise InputError("An event has no name.", line=line)
        if not name.isascii():
            with at_line(line):
                check_decoded(name)
        self.lines[name], self._states[name] = line, STATES
        if label and (label := " ".join(label.split())) not in ("", name) and label.isprintable():
            self._labels[name] = label

    def add_basic_event(self, name: str, probability: float) -> None:
        if not 0 <= probability <= 1:
            reason = f"The probability of {name!r} is {probability:g}, which is not from 0 to 1."
            raise InputError(reason, line=self.lines[name])
        self._faults[name] = STATES[1:]
        self._tables[name] = (name,), np.array([1 - probability, probability])

    def add_gate(self, name: str, formula: GateFormula) -> None:
        """A house event is a gate without arguments."""
        events = list(dict.fromkeys(formula.events()))
        if name in events:
            raise InputError(f"{name!r} is its own input.", line=self.lines[name])
        is_flat = all(isinstance(own, str) or _is_negation(own) for own in formula.arguments)
        most = MOST_NESTED if not is_flat else MOST_PLAIN if formula.is_and_or else MOST_COUNTED
        if len(events) <= most:
            self._add_table(name, events, self._full_table(formula, events))
        elif not is_flat:
            arguments = tuple(self._as_literal(name, own) for own in formula.arguments)
            self.add_gate(name, formula._replace(arguments=arguments))
        elif formula.is_and_or:
            self._tables[name] = (*events, name), _noisy_table(formula, events)
        else:
            self._add_counters(name, formula)

    def build(self) -> Model:
        if not self.lines:
            raise InputError("The file defines no events.", line=1)
        factors = [self._tables[name] for name in self._states]
        noisy = [[2] * len(scope) for scope, table in factors if isinstance(table, NoisyTable)]
        self._check_size(4 * sum(map(len, noisy)) if stay_compact(noisy) else full_entries(noisy))
        notes, observable = [], []
        if self._parts:
            notes = [
                f"Parts of large gates are variables of their own, such as {self._parts[0]!r}."
            ]
            untestable = {*self._parts, *self._faults}
            observable = [name for name in self._states if name not in untestable]
        marks = Marks(labels=self._labels, faults=self._faults, observable=observable)
        try:
            return Model.from_factors(self._states, factors, True, notes, marks=marks)
        except TableError as error:
            raise InputError(error.reason, line=[*self.lines.values()][error.table]) from None

    def _full_table(self, formula: GateFormula, events: list[str]) -> Floats:
        """Gates of one kind share it, since a tree has thousands of them and few kinds."""
        numbered = _numbered(formula, dict(zip(events, _PLACES, strict=False)))
        if (table := self._known_tables.get(numbered)) is None:
            fails = _truth(numbered, np.arange(2 ** len(events)), len(events))
            table = self._known_tables[numbered] = np.eye(2)[fails.astype(np.int64)]
        return table

    def _as_literal(self, gate: str, argument: str | GateFormula) -> str | GateFormula:
        if not isinstance(argument, GateFormula) or argument.is_negation:
            return argument
        self.add_gate(part := self._new_part(gate), argument)
        return part

    def _add_counters(self, name: str, formula: GateFormula) -> None:
        """A chain of variables that count the arguments so far, for as long as more can matter."""
        fails, counts_ok, length = np.array(formula.fails), False, len(formula.arguments)
        changes = np.append(0, np.diff(fails).nonzero()[0] + 1)
        if is_parity := len(changes) == len(fails):
            highest = 1
        elif (highest := int(changes[-1])) and length + 1 - changes[1] < highest:
            fails, counts_ok, highest = fails[::-1], True, int(length + 1 - changes[1])
        before: list[str] = []
        for place, argument in enumerate(formula.arguments, 1):
            event, is_negated = _literal(argument)
            steps = (1, 0) if is_negated != counts_ok else (0, 1)
            counts = np.arange(min(place, highest + 1))[:, None] + steps
            counts = counts % 2 if is_parity else np.minimum(counts, highest)
            child, states = name, fails[counts]
            if place < length:
                child, states = self._new_part(name), counts
                self._states[child] = tuple(map(str, range(min(place, highest) + 1)))
            is_state = states[..., None] == np.arange(len(self._states[child]))
            self._add_table(child, [*before, event], is_state.astype(float))
            before = [child]

    def _new_part(self, gate: str) -> str:
        name = f"{gate}_part{len(self._parts) + 1}"
        while name in self.lines:
            name += "_"
        self.declare(name, self.lines[gate])
        self._parts.append(name)
        return name

    def _add_table(self, child: str, parents: list[str], table: Floats) -> None:
        self._tables[child] = (*parents, child), table
        self._entries += table.size
        if table.size > 2 ** (MOST_PLAIN + 1):
            with at_line(self.lines[child]):
                self._check_size()

    def _check_size(self, more: float = 0) -> None:
        if (entries := self._entries + math.ceil(more)) > MAX_ENTRIES:
            raise TooLargeError(f"The tables have more entries than the limit of {MAX_ENTRIES:,}.")
        check_parts(2 * len(self.lines), "states")
        check_model_bytes(least_model_bytes(len(self.lines), 2 * len(self.lines), entries))


def number(text: str, line: int) -> float:
    """A finite number, which is 0 only if it is written as 0."""
    if not (found := _NUMBER.fullmatch(text)) or not math.isfinite(value := float(text)):
        raise InputError(f"Expected a number, but found {text[:40]!r}.", line=line)
    if not value and found[1].strip("0."):
        raise InputError(f"{text[:40]} is too small to be told from 0.", line=line)
    return value


def _is_negation(argument: str | GateFormula) -> bool:
    return isinstance(argument, GateFormula) and argument.is_negation


def _literal(argument: str | GateFormula) -> tuple[str, bool]:
    """An event, and whether it is negated."""
    if isinstance(argument, GateFormula):
        return str(argument.arguments[0]), True
    return argument, False


def _numbered(formula: GateFormula, places: dict[str, str]) -> GateFormula:
    arguments = [
        _numbered(own, places) if isinstance(own, GateFormula) else places[own]
        for own in formula.arguments
    ]
    return GateFormula(tuple(arguments), formula.fails)


def _truth(numbered: GateFormula, rows: Ints, events: int) -> Flags:
    """Its value in each row of a table whose first event is slowest."""
    counts = np.zeros_like(rows)
    for own in numbered.arguments:
        if isinstance(own, GateFormula):
            counts += _truth(own, rows, events)
        else:
            counts += rows >> (events - 1 - int(own)) & 1
    return np.array(numbered.fails)[counts]


def _noisy_table(formula: GateFormula, events: list[str]) -> NoisyTable:
    """As a noisy-OR without noise: one true argument decides an OR, and one false one an AND."""
    fails = formula.fails
    is_or = fails[0] != fails[1]
    rows = {event: 2 * place for place, event in enumerate(events)}
    literals = map(_literal, formula.arguments)
    deciding = [rows[event] + (is_negated != is_or) for event, is_negated in literals]
    effects = np.tile([1.0, 0.0], (2 * len(events), 1))
    effects[deciding] = 0.0, 1.0
    undecided = int(fails[0] if is_or else fails[-1])
    return NoisyTable(np.array([undecided, 1 - undecided]), np.array([1.0, 0.0]), effects)
