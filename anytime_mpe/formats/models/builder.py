"""Collects the nodes that a reader finds, checks them, and builds the Bayesian network."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from anytime_mpe.formats.allowance import (
    TooLargeError,
    check_model_bytes,
    check_parts,
    has_allowance,
    least_model_bytes,
    most_parts,
)
from anytime_mpe.formats.source import check_decoded, placed
from anytime_mpe.formats.text.rows import NumberError, scan_rows
from anytime_mpe.jit import Floats
from anytime_mpe.model.checks import TableError
from anytime_mpe.model.errors import InputError
from anytime_mpe.model.intervals import Interval
from anytime_mpe.model.limits import MAX_ENTRIES
from anytime_mpe.model.marks import Marks
from anytime_mpe.model.model import Model
from anytime_mpe.model.noisy_max import NoisyTable, full_entries, stay_compact
from anytime_mpe.model.tables import check_row_sums, checked_states, scope_sizes, table_shape


@contextmanager
def at_line(line: int) -> Iterator[None]:
    """Give this line to an error that has none."""
    try:
        yield
    except InputError as error:
        raise placed(error, None, line) from None


def unsupported(kind: str, evidence: str, line: int | None) -> InputError:
    """The refusal of a whole file, since part of a model would give wrong answers."""
    reason = f"This is {kind}: {evidence}. Only discrete Bayesian and Markov networks are read."
    return InputError(reason, line=line)


def unsupported_dynamic(program: str, evidence: str, line: int) -> InputError:
    reason = (
        f"This is a dynamic network: {evidence}. {program}'s dynamic networks are not read. "
        "GeNIe's are, and two slices with names such as 'Rain_0' and 'Rain_1'."
    )
    return InputError(reason, line=line)


def read_numbers(text: str, line: int) -> Floats:
    """All the probabilities in ``text``, which begins on ``line``."""
    try:
        return scan_rows([text])[0]
    except NumberError as error:
        raise InputError(error.reason, line=line + error.lines_in) from None


def from_first_parent_fastest(values: Floats, shape: Sequence[int]) -> Floats:
    """Reorder a table as pyAgrum writes it: the child fastest, and then the first parent."""
    axes = [*reversed(range(len(shape) - 1)), len(shape) - 1]
    return values.reshape([shape[axis] for axis in axes]).transpose(axes)


class NetworkBuilder:
    """Add every variable, then for each one call `reserve` and `add_table`.

    For a noisy-MAX node, call `reserve_noisy` and `add_noisy` instead.

    `add_variable` and `reserve` enforce the limits. A reader that expands a short description into
    a table should reserve all tables before it makes the first.
    """

    def __init__(self) -> None:
        self.states: dict[str, tuple[str, ...]] = {}
        self.saved_findings: list[str] = []
        self.conditional_costs: list[str] = []
        self.faults: dict[str, list[str]] = {}  # this and the next nine are as in `Marks`
        self.observable: list[str] = []
        self.costs: dict[str, float] = {}
        self.defaults: dict[str, str] = {}
        self.mandatory: list[str] = []
        self.unranked: list[str] = []
        self.units: dict[str, str] = {}
        self.levels: dict[str, list[float]] = {}
        self.labels: dict[str, str] = {}
        self.state_labels: dict[str, dict[str, str]] = {}
        self._lines: dict[str, int] = {}
        self._tables: dict[str, tuple[Sequence[str], Floats | NoisyTable]] = {}
        self._noisy_shapes: list[tuple[int, ...]] = []
        self._intervals: dict[str, Sequence[Interval]] = {}
        self._without_table: list[str] = []
        self._state_lists: dict[tuple[str, ...], tuple[str, ...]] = {}  # like variables share one
        self._state_count = self._entries = 0
        self._most_states, self._has_allowance = most_parts(), has_allowance()

    def add_variable(
        self,
        name: str,
        states: Sequence[str],
        line: int,
        intervals: Sequence[Interval] | None = None,
    ) -> None:
        """``intervals`` has one for each state, if the variable discretises a measured value."""
        try:  # `at_line` would take longer than all the rest
            self._state_count += len(states)
            if self._state_count > self._most_states:
                check_parts(self._state_count, "states")
            if self._has_allowance:
                self._check_memory()
            if not name:
                raise InputError("A variable has no name.")
            if name in self.states:
                raise InputError(f"{name!r} was already declared on line {self._lines[name]}.")
            if not name.isascii():
                check_decoded(name)
            listed = tuple(states)
            self.states[name] = self._state_lists.get(listed) or self._new_states(name, listed)
            self._lines[name] = line
            if intervals:
                if len(intervals) != len(states):
                    counts = f"{len(states)} states, but {len(intervals)} intervals"
                    raise InputError(f"{name!r} has {counts}.")
                self._intervals[name] = intervals
        except InputError as error:
            raise placed(error, None, line) from None

    def add_labels(self, name: str, label: str, state_labels: Sequence[str] = ()) -> None:
        """A variable's display names. One that is blank, or that was not decoded, is left out."""
        if label and (label := " ".join(label.split())) not in ("", name) and label.isprintable():
            self.labels[name] = label
        if not any(state_labels):
            return
        for state, own in zip(self.states[name], state_labels, strict=False):
            if (text := " ".join(own.split())) not in ("", state) and text.isprintable():
                self.state_labels.setdefault(name, {})[state] = text

    def reserve(self, child: str, parents: Sequence[str], line: int) -> tuple[int, ...]:
        """The shape of a table that fits within the limits, with the child last."""
        try:
            shape = table_shape((*parents, child), self.states, f"The table of {child!r}")
            self._add_entries(math.prod(shape))
        except InputError as error:
            raise placed(error, None, line) from None
        return shape

    def reserve_noisy(self, child: str, parents: Sequence[str], line: int) -> tuple[int, ...]:
        """The shape that the node's full table would have. Only its parameters must fit."""
        with at_line(line):
            shape = scope_sizes((*parents, child), self.states, f"The table of {child!r}")
            self._add_entries((sum(shape[:-1]) + 1) * shape[-1])
        self._noisy_shapes.append(shape)
        return shape

    def add_table(self, child: str, parents: Sequence[str], values: Floats, line: int) -> None:
        """``values`` has the child fastest and the first parent slowest."""
        self._add(child, parents, values, line)
        self.check_count(child, parents, values, line)
        try:
            check_row_sums(child, parents, values, self.states)
        except InputError as error:
            raise placed(error, None, line) from None

    def add_noisy(self, child: str, parents: Sequence[str], table: NoisyTable, line: int) -> None:
        """The reader has checked the parameters."""
        self._add(child, parents, table, line)

    def check_count(self, child: str, parents: Sequence[str], values: Floats, line: int) -> None:
        wanted = len(self.states[child])
        for parent in parents:
            wanted *= len(self.states[parent])
        if values.size != wanted:
            reason = f"The table of {child!r} has {values.size:,} numbers, but needs {wanted:,}."
            raise InputError(reason, line=line)

    def from_child_slowest(
        self, child: str, parents: Sequence[str], values: Floats, line: int
    ) -> Floats:
        """Reorder a table that lists all rows' first entries, then all their second ones."""
        self.check_count(child, parents, values, line)
        return np.transpose(values.reshape(len(self.states[child]), -1))

    def deterministic(
        self, child: str, parents: Sequence[str], results: Sequence[str], line: int
    ) -> Floats:
        """The table of a node that takes the state ``results[row]`` in each row."""
        positions = {state: position for position, state in enumerate(self.states[child])}
        wanted = math.prod(len(self.states[name]) for name in parents)
        if len(results) != wanted:
            reason = f"{child!r} lists {len(results):,} resulting states, but needs {wanted:,}."
            raise InputError(reason, line=line)
        if unknown := set(results) - positions.keys():
            raise InputError(f"{child!r} has no state {min(unknown)!r}.", line=line)
        table = np.zeros((wanted, len(positions)))
        table[np.arange(wanted), [positions[state] for state in results]] = 1.0
        return table

    def add_missing_table(self, child: str, parents: Sequence[str], line: int) -> None:
        """A uniform table, and a note that the file has none."""
        shape = [len(self.states[name]) for name in (*parents, child)]
        self.add_table(child, parents, np.full(shape, 1 / shape[-1]), line)
        self._without_table.append(child)

    def build(self) -> Model:
        if not self.states:
            raise InputError("The file declares no variables.", line=1)
        try:
            factors = list(map(self._tables.__getitem__, self.states))
        except KeyError as error:
            name = error.args[0]
            raise InputError(f"{name!r} has no table.", line=self._lines[name]) from None
        if not stay_compact(self._noisy_shapes):
            self._check_memory(expanded=int(full_entries(self._noisy_shapes)))
        try:
            return Model.from_factors(
                self.states, factors, True, self._notes(), self._intervals, self._marks()
            )
        except TableError as error:
            child = list(self.states)[error.table]
            raise InputError(error.reason, line=self._lines[child]) from None

    def _new_states(self, name: str, states: tuple[str, ...]) -> tuple[str, ...]:
        if not "".join(states).isascii():
            for state in states:
                check_decoded(state)
        if "" in states:
            raise InputError(f"A state of {name!r} has no name.")
        return self._state_lists.setdefault(states, checked_states(name, states))

    def _add(
        self, child: str, parents: Sequence[str], table: Floats | NoisyTable, line: int
    ) -> None:
        if child in self._tables:
            reason = f"{child!r} already has a table, on line {self._lines[child]}."
            raise InputError(reason, line=line)
        self._tables[child] = ((*parents, child), table)
        self._lines[child] = line

    def _add_entries(self, count: int) -> None:
        self._entries += count
        if self._entries > MAX_ENTRIES:
            raise TooLargeError(f"The tables have more entries than the limit of {MAX_ENTRIES:,}.")
        if self._has_allowance:
            self._check_memory()

    def _check_memory(self, expanded: int = 0) -> None:
        entries = self._entries + expanded
        check_model_bytes(least_model_bytes(len(self.states), self._state_count, entries))

    def _marks(self) -> Marks:
        return Marks(
            labels=self.labels,
            state_labels=self.state_labels,
            faults=self.faults,
            observable=self.observable,
            costs=self.costs,
            defaults=self.defaults,
            mandatory=self.mandatory,
            unranked=self.unranked,
            units=self.units,
            levels=self.levels,
        )

    def _notes(self) -> list[str]:
        notes = []
        if found := self.saved_findings:
            notes.append(f"The file has saved findings on {_listed(found)}. They are not applied.")
        if found := self._without_table:
            notes.append(f"The file has no table for {_listed(found)}. Each is taken as uniform.")
        if found := self.conditional_costs:
            notes.append(
                f"The cost of testing {_listed(found)} depends on other variables. "
                "Each is taken at its highest."
            )
        return notes


def _listed(names: list[str]) -> str:
    names = list(dict.fromkeys(names))
    return ", ".join(map(repr, names[:10])) + f" and {len(names) - 10} more" * (len(names) > 10)
