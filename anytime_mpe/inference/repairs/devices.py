"""A model in the form that the kernels of troubleshooting read."""

from dataclasses import dataclass
from graphlib import TopologicalSorter
from typing import Any, TypeVar

import numpy as np

from anytime_mpe.jit import Flags, Floats, Ints, read_only
from anytime_mpe.kernels.network import starts_of
from anytime_mpe.kernels.repairs.device import Device, spread
from anytime_mpe.model.errors import InputError
from anytime_mpe.model.model import Model
from anytime_mpe.model.noisy_max import full_entries

ROW_TOLERANCE = 0.02  # a row that misses 1 by no more was rounded, and is scaled
MOST_EXPANDED_ENTRIES, MOST_BINS = 2**24, 8

_Arrays = TypeVar("_Arrays", bound=tuple[Any, ...])


@dataclass(frozen=True)
class NumberedDevice:
    """``positions`` has the device's variables in the model, and ``numbers`` the reverse."""

    device: Device
    positions: Ints
    numbers: Ints

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in (*self.device, self.positions, self.numbers))


def device_of(model: Model) -> NumberedDevice:
    """Refuses a model whose tables don't say what a repair would change."""
    if not model.directed:
        raise InputError(
            "Troubleshooting needs a Bayesian network. A Markov network does not show causes."
        )
    scopes = [model.scope(model.table_of(at)).tolist() for at in range(len(model.sizes))]
    if model.is_compact:
        shapes = [model.sizes[scope].tolist() for scope in scopes]
        if full_entries(shapes) > MOST_EXPANDED_ENTRIES:
            raise InputError(
                "Troubleshooting needs full tables, and this model's noisy nodes would have more "
                f"than {MOST_EXPANDED_ENTRIES:,} entries."
            )
    order = list(TopologicalSorter({scope[-1]: scope[:-1] for scope in scopes}).static_order())
    positions = np.array(order, np.int64)
    numbers, sizes = positions.argsort(), model.sizes[positions]
    parents = numbers[[parent for at in order for parent in scopes[at][:-1]]]
    counts = np.array([len(scopes[at]) - 1 for at in order], np.int64)
    tables = [_cumulative(model, at) for at in order]
    device = Device(
        *(sizes, starts_of(sizes), starts_of(counts), parents),
        child_start=starts_of(np.bincount(parents, minlength=len(order))),
        children=np.arange(len(order)).repeat(counts)[parents.argsort()],
        table_start=starts_of(np.array(list(map(len, tables)))),
        cumulative=np.concatenate(tables),
        bins=_bins(tables),
    )
    return NumberedDevice(locked(device), positions, numbers)


def locked(arrays: _Arrays) -> _Arrays:
    """The same tuple, with its arrays read-only."""
    for array in arrays:
        if isinstance(array, np.ndarray):
            read_only(array)
    return arrays


def _cumulative(model: Model, position: int) -> Floats:
    sums = model.table(model.table_of(position))[1].reshape(-1, model.sizes[position]).cumsum(1)
    if abs(sums[:, -1] - 1).max() > ROW_TOLERANCE:
        raise InputError(
            f"A row in the table of {model.name_at(position)!r} does not sum to 1, so the model "
            "does not say what a repair would do to it."
        )
    return (sums / sums[:, -1:]).ravel()


def _bins(tables: list[Floats]) -> Floats:
    """They end where a row's state changes. Of many such places, the outermost are kept."""
    bins = np.ones((len(tables), MOST_BINS))
    for row, table in zip(bins, tables, strict=True):
        if len(ends := np.unique(table[(table > 1e-15) & (table < 1 - 1e-15)])) >= MOST_BINS:
            ends = ends[np.linspace(0, len(ends) - 1, MOST_BINS - 1).round().astype(int)]
        row[: len(ends)] = ends
    return bins


def above(device: Device, variables: Ints | Flags | list[int]) -> Flags:
    """These variables and their ancestors."""
    marked = np.zeros(len(device.sizes), np.bool_)
    marked[variables] = True
    spread(device.parent_start, device.parents, marked, -1)
    return marked


def below(device: Device, variable: int) -> Flags:
    """This variable and its descendants."""
    marked = np.arange(len(device.sizes)) == variable
    spread(device.child_start, device.children, marked, 1)
    return marked


def parents_of(device: Device, variable: int) -> Ints:
    return device.parents[device.parent_start[variable] : device.parent_start[variable + 1]]


def states_of(device: Device, variable: int) -> slice:
    """Its part of an array by state."""
    return slice(*device.state_start[variable : variable + 2])


def rows_of(device: Device, variable: int) -> Floats:
    """Its cumulative table, with a row for each state of its parents."""
    table = device.cumulative[slice(*device.table_start[variable : variable + 2])]
    return table.reshape(-1, device.sizes[variable])


def intervals_of(rows: Floats) -> Floats:
    """Where the intervals begin within which the random number gives one state in every row."""
    return np.unique(np.append(rows, 0.0))[:-1]


def states_by_interval(rows: Floats, lows: Floats) -> Flags:
    """By row, interval and state: whether the variable has that state."""
    states = (rows[:, None, :] <= lows[:, None]).sum(axis=2)
    return states[..., None] == np.arange(rows.shape[1])
