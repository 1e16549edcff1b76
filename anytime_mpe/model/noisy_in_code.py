"""Noisy-OR and noisy-MAX nodes as users give them to `Model.bayesian`."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from anytime_mpe.jit import Floats
from anytime_mpe.model.checks import is_unnormalised
from anytime_mpe.model.errors import InputError
from anytime_mpe.model.noisy_max import NoisyTable
from anytime_mpe.model.tables import States, checked_table, distinct_names, scope_sizes


@dataclass(frozen=True)
class NoisyOr:
    """A variable of two states that each cause, and a leak, can make present on its own.

    Parameters
    ----------
    causes
        For each parent, its strength: the chance that it alone makes the variable present, apart
        from the leak. A number is the strength of the parent's state that is also named
        ``present``. Otherwise give ``{state: strength}``; a state that is left out has no effect.
    present
        The state that the causes bring about.
    leak
        The chance of that state when no cause acts.
    """

    causes: Mapping[str, float | Mapping[str, float]]
    _: KW_ONLY
    present: str
    leak: float = 0.0

    def checked(self, child: str, states: States) -> tuple[tuple[str, ...], NoisyTable]:
        """The parents and the parameters."""
        what, present = f"The noisy-OR of {child!r}", str(self.present)
        parents = _parents(child, self.causes, states, what)
        if len(states[child]) != 2:
            raise InputError(f"{what} needs 2 states, not {len(states[child])}. Use NoisyMax.")
        on = _position(child, present, states, what)
        rows = [_chance(self.leak, f"{what}: the leak")]
        for parent, given in zip(parents, self.causes.values(), strict=True):
            if not isinstance(given, Mapping):
                if present not in states[parent]:
                    reason = f"{what}: {parent!r} has no state {present!r}."
                    raise InputError(f"{reason} Give its strengths as {{state: strength}}.")
                given = {present: given}
            own = [0.0] * len(states[parent])
            for state, strength in given.items():
                at = _position(parent, state, states, what)
                own[at] = _chance(strength, f"{what}: the strength of {parent!r}")
            rows += own
        table = np.column_stack((np.subtract(1, rows), rows))
        return parents, NoisyTable(np.array([1 - on, on]), table[0], table[1:])


@dataclass(frozen=True)
class NoisyMax:
    """A graded variable that takes the most severe of the levels that its causes bring about.

    Parameters
    ----------
    causes
        For each parent, ``{state: distribution}``: the chances of the ``levels``, in their order,
        if that state alone acts. A state that is left out has no effect. Or an array with a row
        for each of the parent's states.
    levels
        The variable's states, from the mildest to the most severe.
    leak
        The chances of the ``levels`` when no cause acts. By default the mildest is certain.

    Examples
    --------
    >>> fever = mpe.NoisyMax(
    ...     {"Flu": {"yes": [0.1, 0.3, 0.6]}}, levels=["none", "low", "high"], leak=[0.99, 0.01, 0]
    ... )
    >>> states = {"Flu": ["no", "yes"], "Fever": ["none", "low", "high"]}
    >>> clinic = mpe.Model.bayesian(states, {"Flu": ([], [0.95, 0.05]), "Fever": fever})
    >>> mpe.solve(clinic, {"Fever": "high"}).assignment["Flu"]
    'yes'
    """

    causes: Mapping[str, Mapping[str, ArrayLike] | ArrayLike]
    _: KW_ONLY
    levels: Sequence[str]
    leak: ArrayLike | None = None

    def checked(self, child: str, states: States) -> tuple[tuple[str, ...], NoisyTable]:
        """The parents and the parameters."""
        what = f"The noisy-MAX of {child!r}"
        parents = _parents(child, self.causes, states, what)
        levels = distinct_names(self.levels, f"{what}: its levels")
        position = {state: at for at, state in enumerate(states[child])}
        if position.keys() != set(levels):
            raise InputError(f"{what}: its levels must be the states {list(states[child])}.")
        none = np.eye(1, len(levels))
        leak = none[0] if self.leak is None else self.leak
        rows = [_distributions([child], leak, states, f"{what}: the leak")]
        for parent, given in zip(parents, self.causes.values(), strict=True):
            whose = f"{what}: the effect of {parent!r}"
            if isinstance(given, Mapping):
                own = none.repeat(len(states[parent]), axis=0)
                for state, row in given.items():
                    at = _position(parent, state, states, what)
                    own[at] = _distributions([child], row, states, whose)
            else:
                own = _distributions([parent, child], given, states, whose)
            rows.append(own)
        table = np.vstack(rows)
        return parents, NoisyTable(np.array([position[s] for s in levels]), table[0], table[1:])


def _parents(child: str, causes: Any, states: States, what: str) -> tuple[str, ...]:
    if not isinstance(causes, Mapping):
        raise InputError(f"{what}: causes must map each parent's name to its effect.")
    parents = distinct_names([*causes], f"{what}: its causes")
    scope_sizes((*parents, child), states, what)
    return parents


def _position(name: str, state: Any, states: States, what: str) -> int:
    if str(state) not in states[name]:
        raise InputError(f"{what}: {name!r} has no state {str(state)!r}.")
    return states[name].index(str(state))


def _chance(value: Any, what: str) -> float:
    if not isinstance(value, int | float | np.integer | np.floating) or not 0 <= value <= 1:
        raise InputError(f"{what} must be a number from 0 to 1, not {value!r}.")
    return float(value)


def _distributions(scope: Sequence[str], given: Any, states: States, what: str) -> Floats:
    rows = checked_table(scope, given, states, what)
    with np.errstate(over="ignore"):
        sums = np.atleast_1d(rows.sum(axis=-1))
    if (wrong := is_unnormalised(sums) | (sums == 0)).any():
        raise InputError(f"{what} sums to {sums[wrong][0]:.6g}, not 1.")
    return rows
