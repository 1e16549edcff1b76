"""Checks on variables and tables that are given by name, in code or in a file."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence, Set
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from anytime_mpe.jit import Floats
from anytime_mpe.model.checks import first_unnormalised
from anytime_mpe.model.errors import InputError, suggestion
from anytime_mpe.model.limits import MAX_DOMAIN, MAX_ENTRIES, MAX_SCOPE

States = Mapping[str, Sequence[str]]


def distinct_names(names: Iterable[Any], what: str) -> tuple[str, ...]:
    """``names`` as strings. ``what`` says whose they are, such as "The states of 'Rain'"."""
    is_list = type(names) in (list, tuple)  # many times quicker than the abstract classes
    if not is_list and (isinstance(names, str | Set) or not isinstance(names, Iterable)):
        raise InputError(f"{what} must be a list of names, not {names!r}.")
    texts = tuple(map(str, names))
    if len(set(texts)) < len(texts):
        raise InputError(f"{what} include {Counter(texts).most_common(1)[0][0]!r} twice.")
    return texts


def checked_states(name: str, labels: Iterable[Any]) -> tuple[str, ...]:
    """A variable's states: at least one, and all different."""
    states = distinct_names(labels, f"The states of {name!r}")
    if not states:
        raise InputError(f"{name!r} has no states.")
    if len(states) > MAX_DOMAIN:
        raise InputError(f"{name!r} has more states than the limit of {MAX_DOMAIN:,}.")
    return states


def scope_sizes(scope: Sequence[str], states: States, what: str) -> tuple[int, ...]:
    """The number of states of each name in ``scope``, which must be distinct variables."""
    sizes = []
    for name in scope:
        if name not in states:
            raise InputError(
                f"{what} is over {name!r}, which is no variable.{suggestion(name, states)}"
            )
        sizes.append(len(states[name]))
    if len(set(scope)) < len(scope):
        raise InputError(f"{what} lists {Counter(scope).most_common(1)[0][0]!r} twice.")
    return tuple(sizes)


def table_shape(scope: Sequence[str], states: States, what: str) -> tuple[int, ...]:
    """The shape of a table over ``scope``, which must be within the limits."""
    if len(scope) > MAX_SCOPE:
        raise InputError(f"{what} is over more variables than the limit of {MAX_SCOPE}.")
    shape = scope_sizes(scope, states, what)
    if (entries := math.prod(shape)) > MAX_ENTRIES:
        raise InputError(f"{what} has {entries:,} entries; the limit is {MAX_ENTRIES:,}.")
    return shape


def checked_table(scope: Sequence[str], table: ArrayLike, states: States, what: str) -> Floats:
    """``table`` as an array with an axis per scope variable, and only usable entries."""
    shape = table_shape(scope, states, what)
    try:
        array = np.asarray(table).astype(np.float64, casting="same_kind", copy=False)
    except (TypeError, ValueError):
        raise InputError(f"{what} is not a rectangular array of real numbers.") from None
    if array.shape != shape:
        raise InputError(f"{what} has shape {array.shape}, but {list(scope)} call for {shape}.")
    usable = (array >= 0) & (array < np.inf)
    if not usable.all():
        raise InputError(f"{what} holds {array[~usable][0]}: entries must be finite and 0 or more.")
    return array


def row_name(parents: Sequence[str], row: int, states: States) -> str:
    """A row of a conditional table in words, with a leading space; nothing for a root."""
    places = np.unravel_index(row, [len(states[name]) for name in parents]) if parents else ()
    given = [
        f"{name!r} = {states[name][int(at)]!r}" for name, at in zip(parents, places, strict=True)
    ]
    return f" given {', '.join(given)}" if given else ""


def check_row_sums(child: str, parents: Sequence[str], table: Floats, states: States) -> None:
    """Refuse a row that misses 1 by more than rounding, unless it is all zeros."""
    row, total = first_unnormalised(table.ravel(), len(states[child]))
    if row >= 0:
        raise InputError(
            f"The row of {child!r}{row_name(parents, row, states)} sums to {total:.6g}, not 1."
        )
