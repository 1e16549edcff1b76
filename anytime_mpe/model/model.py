"""A discrete Bayesian or Markov network."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

from anytime_mpe.jit import read_only
from anytime_mpe.model.errors import InputError, suggestion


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
        Whether each table is that of its last variable, given the others.
    notes
        What the user should know about the file, such as findings that were saved in it.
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
    ) -> None:
        self.sizes = read_only(np.ascontiguousarray(sizes, np.int64))
        self.scope_start = read_only(np.ascontiguousarray(scope_start, np.int64))
        self.scope_variables = read_only(np.ascontiguousarray(scope_variables, np.int64))
        self.probabilities = read_only(np.ascontiguousarray(probabilities, np.float64))
        self.table_start = read_only(self._table_starts())
        with np.errstate(divide="ignore"):
            self.log10_values = read_only(np.log10(self.probabilities))
        self.directed = directed
        self.notes = tuple(notes)
        self._names = names
        self._state_names = state_names

    @classmethod
    def bayesian(
        cls,
        states: Mapping[str, Sequence[str]],
        tables: Mapping[str, tuple[Sequence[str], ArrayLike]],
    ) -> "Model":
        """A network from ``{child: (parents, table)}``; a table's last axis is the child."""
        factors = [((*parents, child), table) for child, (parents, table) in tables.items()]
        return cls._from_factors(states, factors, directed=True)

    @classmethod
    def markov(
        cls,
        states: Mapping[str, Sequence[str]],
        factors: Iterable[tuple[Sequence[str], ArrayLike]],
    ) -> "Model":
        """A network from ``(scope, table)`` pairs; a table has an axis per scope variable."""
        return cls._from_factors(states, list(factors), directed=False)

    @classmethod
    def _from_factors(
        cls,
        states: Mapping[str, Sequence[str]],
        factors: Sequence[tuple[Sequence[str], ArrayLike]],
        directed: bool,
    ) -> "Model":
        positions = {name: position for position, name in enumerate(states)}
        return cls(
            [len(labels) for labels in states.values()],
            np.cumsum([0, *(len(scope) for scope, _ in factors)]),
            [positions[name] for scope, _ in factors for name in scope],
            np.concatenate([np.empty(0), *(np.ravel(table) for _, table in factors)]),
            names=list(states),
            state_names=[tuple(labels) for labels in states.values()],
            directed=directed,
        )

    @cached_property
    def variables(self) -> tuple[str, ...]:
        """The variables' names, in file order."""
        return tuple(self._names or map(str, range(len(self.sizes))))

    @property
    def table_count(self) -> int:
        return len(self.scope_start) - 1

    def index(self, name: str) -> int:
        """The position of a variable in `variables`."""
        if name not in self._positions:
            raise InputError(f"There is no variable {name!r}.{suggestion(name, self.variables)}")
        return self._positions[name]

    def states(self, name: str) -> tuple[str, ...]:
        """The names of a variable's states."""
        position = self.index(name)
        if self._state_names is None:
            return tuple(map(str, range(self.sizes[position])))
        return tuple(self._state_names[position])

    def table(self, number: int) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
        """A table's scope, as positions, and its probabilities with an axis for each."""
        scope = self.scope_variables[self.scope_start[number] : self.scope_start[number + 1]]
        entries = self.probabilities[self.table_start[number] : self.table_start[number + 1]]
        return scope, entries.reshape(self.sizes[scope])

    def named(self, states: NDArray[np.int64]) -> dict[str, str]:
        """An assignment given as state positions, in the model's own names."""
        if self._state_names is None:
            return dict(zip(self.variables, map(str, states.tolist()), strict=True))
        labels = (own[state] for own, state in zip(self._state_names, states.tolist(), strict=True))
        return dict(zip(self.variables, labels, strict=True))

    @cached_property
    def digest(self) -> str:
        """A digest of the structure and the tables, the same whichever file they came from."""
        digest = hashlib.sha256()
        for array in (self.sizes, self.scope_start, self.scope_variables, self.probabilities):
            digest.update(len(array).to_bytes(8, "little"))
            digest.update(array.data)
        return digest.hexdigest()

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {name: position for position, name in enumerate(self.variables)}

    def _table_starts(self) -> NDArray[np.int64]:
        axes = np.append(self.sizes[self.scope_variables], 1)
        entries = np.multiply.reduceat(axes, self.scope_start[:-1])
        entries[np.diff(self.scope_start) == 0] = 1
        return np.concatenate(([0], np.cumsum(entries)))

    def __repr__(self) -> str:
        kind = "Bayesian" if self.directed else "Markov"
        return f"<{kind} network: {len(self.sizes)} variables, {self.table_count} tables>"
