"""A discrete Bayesian or Markov network."""

import sys
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from operator import getitem
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from anytime_mpe.jit import read_only
from anytime_mpe.model.checks import (
    TableError,
    checked_log10,
    find_cycle,
    has_one_table_each,
    table_starts,
)
from anytime_mpe.model.errors import InputError
from anytime_mpe.model.flattening import Factor, digest_of, flatten, full_digest
from anytime_mpe.model.intervals import GivenIntervals, Interval, checked_intervals
from anytime_mpe.model.limits import MAX_ENTRIES
from anytime_mpe.model.lookup import Lookup, naming_bytes
from anytime_mpe.model.marks import NO_MARKS, Marks
from anytime_mpe.model.noisy_in_code import NoisyMax, NoisyOr
from anytime_mpe.model.noisy_max import NoisyNodes, NoisyTable, full_entries
from anytime_mpe.model.tables import (
    States,
    check_row_sums,
    checked_states,
    checked_table,
    distinct_names,
    table_shape,
)

_BYTES_OF_AN_EMPTY_MODEL = 2500


class Model:
    """Named variables and the tables over them. A model never changes once it is built.

    Build one with `Model.bayesian`, `Model.markov` or `load`. The constructor takes the flat form
    that readers produce, and owns the arrays from then on.

    Parameters
    ----------
    sizes
        Number of states of each variable.
    scope_start, scope_variables
        Table ``t`` is over ``scope_variables[scope_start[t]:scope_start[t + 1]]``.
    probabilities
        All tables end to end, each with the last variable of its scope fastest.
    names, state_names
        By default the zero-based indices, as strings.
    directed
        Whether each table is that of its last variable, given the others. Each variable then has
        one table, and the graph no cycle. Rows are used as they are, whatever their sums.
    notes
        What the user should know about the file, such as findings that were saved in it.
    intervals
        For each variable that discretises a measured value: the edges of its states, rising or
        falling, or a ``(low, high)`` pair or an `Interval` for each. Between edges, and in a pair,
        a state holds its lower end; and its upper end too, unless another state starts there.
    noisy
        The noisy-MAX nodes, if there are any. `from_factors` makes them to match the tables.
    marks
        Display names, and the roles of variables in a diagnosis.

    Attributes
    ----------
    is_compact
        Whether the noisy nodes are too large to expand. Each one's place in the flat tables then
        holds ones over the child alone, and only `noisy`, `scope` and `table` tell the truth.
    nbytes
        An estimate of the most memory that the model will hold: arrays, names and their indexes.
    """

    def __init__(
        self,
        sizes: ArrayLike,
        scope_start: ArrayLike,
        scope_variables: ArrayLike,
        probabilities: ArrayLike,
        *,
        names: Sequence[str] | None = None,
        state_names: Sequence[Sequence[str]] | None = None,
        directed: bool = False,
        notes: Sequence[str] = (),
        intervals: GivenIntervals | None = None,
        noisy: NoisyNodes | None = None,
        marks: Marks = NO_MARKS,
    ) -> None:
        self.sizes = _owned(sizes, np.int64, "sizes")
        self.scope_start = _owned(scope_start, np.int64, "scope_start")
        self.scope_variables = _owned(scope_variables, np.int64, "scope_variables")
        self.probabilities = _owned(probabilities, np.float64, "probabilities")
        self.table_start = read_only(
            table_starts(self.sizes, self.scope_start, self.scope_variables)
        )
        self.log10_values = read_only(checked_log10(self.probabilities, self.table_start))
        self.directed = directed
        self.noisy = noisy
        self.is_compact = noisy is not None and bool(
            (np.diff(self.scope_start)[noisy.table] <= np.diff(noisy.arc_start)).any()
        )
        self.notes = tuple(notes)
        self.marks = marks
        self._names = None if names is None else distinct_names(names, "The variables")
        if self._names is not None and len(self._names) != len(self.sizes):
            raise InputError(f"There are {len(self._names)} names for {len(self.sizes)} variables.")
        lists: dict[tuple[str, ...], tuple[str, ...]] = {}  # like variables share one
        self._state_names = None
        if state_names is not None:
            checked = self._checked_states(state_names)
            self._state_names = tuple(map(lists.setdefault, checked, checked))
        self.intervals: dict[str, tuple[Interval, ...]] = {}
        if intervals is not None:
            self.intervals = self._checked_intervals(intervals)
            vars(self).pop("lookup", None)  # it was built without them
        if directed:
            self._check_graph()
        self.nbytes = (
            sum(value.nbytes for value in vars(self).values() if isinstance(value, np.ndarray))
            + (noisy.nbytes if noisy else 0)
            + marks.nbytes
            + sum(map(sys.getsizeof, self.notes))
            + naming_bytes(len(self.sizes), self._names, lists, self.intervals, marks)
            + _BYTES_OF_AN_EMPTY_MODEL
        )

    @classmethod
    def bayesian(
        cls,
        states: Mapping[str, Sequence[str]],
        tables: Mapping[str, tuple[Sequence[str], ArrayLike] | NoisyOr | NoisyMax],
        *,
        intervals: GivenIntervals | None = None,
    ) -> "Model":
        """A network from ``{child: (parents, table)}``; a table's last axis is the child.

        Each row must sum to 1, within rounding, or be all zeros. The tables are copied.
        A `NoisyOr` or `NoisyMax` may stand in place of a pair.
        ``intervals`` is as for `Model`, such as ``{"Temperature": [0, 40, 75, 120]}``.
        """
        states = _named_states(states)
        factors: list[tuple[Sequence[str], NDArray[np.float64] | NoisyTable]] = []
        for child, entry in zip(
            distinct_names([*tables], "The tables"), tables.values(), strict=True
        ):
            parents, table = _checked_family(child, entry, states)
            factors.append(((*parents, child), table))
        if missing := states.keys() - map(str, tables):
            raise InputError(f"{min(missing)!r} has no table.")
        return cls.from_factors(states, factors, directed=True, intervals=intervals)

    @classmethod
    def markov(
        cls,
        states: Mapping[str, Sequence[str]],
        factors: Iterable[tuple[Sequence[str], ArrayLike]],
        *,
        intervals: GivenIntervals | None = None,
    ) -> "Model":
        """A network from ``(scope, table)`` pairs; a table has an axis per scope variable."""
        states = _named_states(states)
        checked = []
        for number, entry in enumerate(factors):
            scope, table = _scope_and_table(entry, f"Table {number}")
            checked.append((scope, checked_table(scope, table, states, f"Table {number}")))
        return cls.from_factors(states, checked, directed=False, intervals=intervals)

    @classmethod
    def from_factors(
        cls,
        states: States,
        factors: Sequence[tuple[Sequence[str], NDArray[np.float64] | NoisyTable]],
        directed: bool,
        notes: Sequence[str] = (),
        intervals: GivenIntervals | None = None,
        marks: Marks = NO_MARKS,
    ) -> "Model":
        """Flatten tables whose names and shapes a reader has already checked."""
        positions = {name: position for position, name in enumerate(states)}
        sizes = [len(labels) for labels in states.values()]
        flat = flatten(sizes, [([positions[n] for n in scope], table) for scope, table in factors])
        model = cls(
            sizes,
            flat.scope_start,
            flat.scope_variables,
            flat.probabilities,
            names=list(states),
            state_names=list(states.values()),
            directed=directed,
            notes=notes,
            intervals=intervals,
            noisy=flat.noisy,
            marks=marks,
        )
        if flat.digest:
            model.digest = flat.digest
        return model

    @cached_property
    def variables(self) -> tuple[str, ...]:
        """The variables' names, in file order."""
        return tuple(self._names or map(str, range(len(self.sizes))))

    @cached_property
    def all_states(self) -> tuple[tuple[str, ...], ...]:
        """The names of each variable's states, in file order."""
        if self._state_names is not None:
            return self._state_names
        numerals = {size: tuple(map(str, range(size))) for size in set(self.sizes.tolist())}
        return tuple(map(numerals.__getitem__, self.sizes.tolist()))

    @property
    def table_count(self) -> int:
        """How many tables there are. A Bayesian network has one for each variable."""
        return len(self.scope_start) - 1

    def name_at(self, position: int) -> str:
        """``variables[position]``, without naming all the others."""
        return str(position) if self._names is None else self._names[position]

    def states_at(self, position: int) -> tuple[str, ...]:
        """The names of the states of the variable at ``position``."""
        if self._state_names is None:
            return tuple(map(str, range(self.sizes[position])))
        return self._state_names[position]

    def state_name(self, position: int, state: int) -> str:
        """``states_at(position)[state]``, without naming all the others."""
        return str(state) if self._state_names is None else self._state_names[position][state]

    def find(self, name: str) -> int | None:
        """The position of the variable with exactly this name, if there is one."""
        return self.lookup.variables.positions.get(name) if isinstance(name, str) else None

    def index(self, name: str) -> int:
        """The position of a variable in `variables`."""
        position = self.find(name)
        if position is None:
            nearest = self.lookup.variables.suggestion(str(name))
            raise InputError(f"There is no variable {name!r}.{nearest}")
        return position

    def states(self, name: str) -> tuple[str, ...]:
        """The names of a variable's states."""
        return self.states_at(self.index(name))

    def named_findings(self, variables: list[int], states: list[int]) -> dict[str, str]:
        """Some variables and their states, given as positions, in the model's own names."""
        if self._state_names is None:
            labels = list(map(str, states))
        else:
            labels = [self._state_names[v][s] for v, s in zip(variables, states, strict=True)]
        return dict(zip(map(self.name_at, variables), labels, strict=True))

    def parents(self, name: str) -> tuple[str, ...]:
        """The names of a variable's parents, in the order of its table."""
        if not self.directed:
            raise InputError("In a Markov network, a variable has no parents.")
        scope = self.scope(self.table_of(self.index(name)))
        return tuple(map(self.name_at, scope[:-1].tolist()))

    def table_of(self, position: int) -> int:
        """The number of a variable's own table, in a Bayesian network."""
        return int(self._table_of[position])

    def scope(self, number: int) -> NDArray[np.int64]:
        """The positions of a table's variables."""
        if self.noisy and (node := self.noisy.node_of(number)) is not None:
            return self.noisy.scope(node)
        return self.scope_variables[self.scope_start[number] : self.scope_start[number + 1]]

    def table(self, which: str | int) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
        """A table's scope, as positions, and its probabilities with an axis for each.

        Give a table's number or, in a Bayesian network, its variable's name. The axes are then
        those of `parents`, and last the variable's own. A compact node is expanded at each call,
        or refused if that is past the limits.
        """
        if isinstance(which, str) and not self.directed:
            raise InputError("In a Markov network, a table has a number and no name.")
        number = self.table_of(self.index(which)) if isinstance(which, str) else which
        scope, table = self.scope(number), self._stored(number)
        if not isinstance(table, NoisyTable):
            return scope, table.reshape(self.sizes[scope])
        states = {self.name_at(at): self.states_at(at) for at in scope.tolist()}
        what = f"The full table of {self.name_at(scope[-1])!r}"
        return scope, table.expanded(table_shape([*states], states, what)[:-1])

    @cached_property
    def fits_in_full(self) -> bool:
        """Whether the tables, with every noisy node expanded, are within the limits."""
        if not self.is_compact:
            return True
        scopes = map(self.scope, range(self.table_count))
        return full_entries([self.sizes[scope].tolist() for scope in scopes]) <= MAX_ENTRIES

    def named(self, states: NDArray[np.int64]) -> dict[str, str]:
        """An assignment given as state positions, in the model's own names."""
        if self._state_names is None:
            return dict(zip(self.variables, map(str, states.tolist()), strict=True))
        labels: Iterable[Any] = map(getitem, self._state_names, states.tolist())
        return dict(zip(self.variables, labels, strict=True))

    @cached_property
    def digest(self) -> str:
        """A digest of the structure and the tables, the same whichever file they came from."""
        if self.is_compact and self.fits_in_full:
            factors: list[Factor] = [
                (self.scope(number).tolist(), self._stored(number))
                for number in range(self.table_count)
            ]
            return full_digest(self.sizes.tolist(), factors)
        flat = (self.sizes, self.scope_start, self.scope_variables, self.probabilities)
        return digest_of(
            (*flat, *(self.noisy if self.noisy and self.is_compact else ()))
        ).hexdigest()

    @cached_property
    def lookup(self) -> Lookup:
        """What evidence is matched with. It is not pickled."""
        return Lookup(self.sizes, self._names, self._state_names, self.intervals, self.marks)

    @cached_property
    def _table_of(self) -> NDArray[np.int64]:
        return self.scope_variables[self.scope_start[1:] - 1].argsort()

    def _stored(self, number: int) -> NDArray[np.float64] | NoisyTable:
        if self.is_compact and self.noisy and (node := self.noisy.node_of(number)) is not None:
            return self.noisy.parameters(node)
        return self.probabilities[self.table_start[number] : self.table_start[number + 1]]

    def _checked_intervals(self, given: GivenIntervals) -> dict[str, tuple[Interval, ...]]:
        if not isinstance(given, Mapping):
            raise InputError("intervals must map a variable's name to the edges of its states.")
        names = distinct_names([*given], "The intervals")
        return {
            name: checked_intervals(name, own, int(self.sizes[self.index(name)]))
            for name, own in zip(names, given.values(), strict=True)
        }

    def _checked_states(self, lists: Sequence[Sequence[str]]) -> tuple[tuple[str, ...], ...]:
        if len(lists) != len(self.sizes):
            raise InputError(f"state_names has {len(lists)} lists for {len(self.sizes)} variables.")
        given = list(lists)
        by_identity: dict[int, tuple[str, ...]] = {}  # a list that is shared is checked once
        for name, labels in zip(self.variables, given, strict=True):
            if id(labels) not in by_identity:
                by_identity[id(labels)] = checked_states(name, labels)
        checked = tuple(map(by_identity.__getitem__, map(id, given)))
        for name, states, size in zip(self.variables, checked, self.sizes.tolist(), strict=True):
            if len(states) != size:
                raise InputError(f"{name!r} has {size} states, but {len(states)} names for them.")
        return checked

    def _check_graph(self) -> None:
        if not has_one_table_each(len(self.sizes), self.scope_start, self.scope_variables):
            raise InputError(
                "In a Bayesian network, each variable comes last in exactly one table."
            )
        starts, variables = self.scope_start, self.scope_variables
        if self.is_compact and (noisy := self.noisy):
            arcs, added = np.diff(noisy.arc_start), np.zeros_like(starts)
            added[noisy.table + 1] = arcs
            variables = np.insert(variables, starts[noisy.table].repeat(arcs), noisy.parent)
            starts = starts + added.cumsum()
        if cycle := find_cycle(starts, variables):
            path = [repr(self.name_at(variable)) for variable in cycle[:10]]
            path += ["..."] * (len(cycle) > 10) + path[:1]
            children = self.scope_variables[self.scope_start[1:] - 1]
            table = int((children == cycle[0]).argmax())
            raise TableError.at(table, f"The network has a cycle: {' -> '.join(path)}.")

    def __getstate__(self) -> dict[str, Any]:
        rebuilt = ("variables", "all_states", "lookup", "_table_of")
        return {key: value for key, value in vars(self).copy().items() if key not in rebuilt}

    def __setstate__(self, state: dict[str, Any]) -> None:
        for key, value in state.items():
            setattr(self, key, read_only(value) if isinstance(value, np.ndarray) else value)
        self.noisy = self.noisy and self.noisy.locked()

    def __repr__(self) -> str:
        kind = "Bayesian" if self.directed else "Markov"
        return f"<{kind} network: {len(self.sizes)} variables, {self.table_count} tables>"


def _owned(values: ArrayLike, dtype: type, what: str) -> NDArray[Any]:
    """A locked flat array. A view is copied, since its base could still be written to."""
    try:
        array = np.asarray(values)
        array = array.astype(dtype, "C", "same_kind" if array.size else "unsafe", copy=False)
    except (TypeError, ValueError):
        raise InputError(f"{what} must be an array of {dtype.__name__}.") from None
    if array.ndim != 1:
        raise InputError(f"{what} must have one axis, not {array.ndim}.")
    return read_only(array if array.flags.owndata else array.copy())


def _named_states(states: States) -> dict[str, tuple[str, ...]]:
    if not isinstance(states, Mapping):
        raise InputError("states must map each variable's name to the names of its states.")
    names = distinct_names([*states], "The variables")
    return dict(zip(names, map(checked_states, names, states.values()), strict=True))


def _checked_family(
    child: str, entry: Any, states: States
) -> tuple[tuple[str, ...], NDArray[np.float64] | NoisyTable]:
    if isinstance(entry, NoisyOr | NoisyMax):
        return entry.checked(child, states)
    what = f"The table of {child!r}"
    parents, table = _scope_and_table(entry, what)
    if isinstance(table, NoisyOr | NoisyMax):
        raise InputError(f"{what}: give the {type(table).__name__} alone, as it names the parents.")
    if isinstance(table, NoisyTable):  # from a library
        return parents, table
    array = checked_table((*parents, child), table, states, what)
    check_row_sums(child, parents, array, states)
    return parents, array


def _scope_and_table(entry: Any, what: str) -> tuple[tuple[str, ...], ArrayLike]:
    if not isinstance(entry, tuple | list) or len(entry) != 2:
        raise InputError(f"{what} must be a pair: a list of variables, and the numbers.")
    return distinct_names(entry[0], f"{what}: its variables"), entry[1]
