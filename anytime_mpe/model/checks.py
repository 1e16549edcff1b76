"""What makes flat arrays a model. Kernels check no bounds, so nothing may get past these."""

import numpy as np

from anytime_mpe.jit import Floats, Ints, ReadFloats, ReadInts, kernel
from anytime_mpe.model.errors import InputError
from anytime_mpe.model.limits import (
    MAX_DOMAIN,
    MAX_ENTRIES,
    MAX_SCOPE,
    MAX_STATES,
    ROW_SUM_TOLERANCE,
)

_BLOCK = 2**15
_LARGEST_MISS = ROW_SUM_TOLERANCE + 1e-9
_SOUND, _BAD_START, _TOO_WIDE, _UNKNOWN_VARIABLE, _REPEATED_VARIABLE, _TOO_LARGE = range(6)
_FAULTS = {
    _BAD_START: "has a scope that does not lie within scope_variables",
    _TOO_WIDE: f"is over more variables than the limit of {MAX_SCOPE}",
    _UNKNOWN_VARIABLE: "is over a variable that does not exist",
    _REPEATED_VARIABLE: "lists a variable twice",
    _TOO_LARGE: f"takes the model past the limit of {MAX_ENTRIES:,} table entries",
}


class TableError(InputError):
    """A fault in one table. A reader turns the table's number into a line."""

    table: int

    @classmethod
    def at(cls, table: int, reason: str) -> "TableError":
        error = cls(reason)
        error.table = table
        return error


def check_sizes(sizes: Ints) -> None:
    """Refuse a variable without states, and more states than the limit."""
    if sizes.min(initial=1) < 1:
        raise InputError(f"Variable {sizes.argmin()} has no states.")
    if sizes.max(initial=0) > MAX_DOMAIN:
        raise InputError(
            f"Variable {sizes.argmax()} has more states than the limit of {MAX_DOMAIN:,}."
        )
    if sizes.sum() > MAX_STATES:
        raise InputError(f"The variables have more states than the limit of {MAX_STATES:,}.")


def table_starts(sizes: Ints, scope_start: Ints, scope_variables: Ints) -> Ints:
    """Check the scopes, and return where each table begins and then the total."""
    check_sizes(sizes)
    if not len(scope_start) or scope_start[0] != 0 or scope_start[-1] != len(scope_variables):
        raise InputError("scope_start must run from 0 to the length of scope_variables.")
    starts = np.empty(len(scope_start), np.int64)
    fault, table = _measure_tables(sizes, scope_start, scope_variables, starts)
    if fault:
        raise TableError.at(table, f"Table {table} {_FAULTS[fault]}.")
    return starts


def checked_log10(probabilities: Floats, table_start: Ints) -> Floats:
    """The logarithms of the entries, which must be finite and not negative."""
    if len(probabilities) != table_start[-1]:
        raise InputError(
            f"The scopes call for {table_start[-1]:,} table entries, not {len(probabilities):,}."
        )
    logarithms = np.empty(len(probabilities))
    # np.log10 is vectorised, but many times slower on zeros. A block stays in cache between steps.
    for start in range(0, len(probabilities), _BLOCK):
        block, out = probabilities[start : start + _BLOCK], logarithms[start : start + _BLOCK]
        zeros, unusable = _copy_zeros_as_ones(block, out)
        if unusable:
            bad = int(((block >= 0) & (block < np.inf)).argmin())
            table = int(table_start.searchsorted(start + bad, "right")) - 1
            reason = f"Table {table} holds {block[bad]}: entries must be finite and 0 or more."
            raise TableError.at(table, reason)
        np.log10(out, out=out)
        if zeros:
            _restore_zeros(block, out)
    return logarithms


def is_unnormalised(row_sums: Floats) -> np.ndarray:
    """Which rows are neither a distribution, up to rounding, nor all zeros."""
    return (np.abs(row_sums - 1) > _LARGEST_MISS) & (row_sums != 0)


@kernel
def first_unnormalised(values: ReadFloats, size: int) -> tuple[int, float]:
    """The first such row of ``size`` entries, or -1; and its sum."""
    for row in range(len(values) // size):
        total = 0.0
        for entry in range(row * size, (row + 1) * size):
            total += values[entry]
        if abs(total - 1) > _LARGEST_MISS and total != 0:
            return row, total
    return -1, 1.0


def has_one_table_each(variables: int, scope_start: Ints, scope_variables: Ints) -> bool:
    """Whether each variable comes last in exactly one scope, and no scope is empty."""
    if len(scope_start) != variables + 1 or not np.diff(scope_start).all():
        return False
    return bool(np.bincount(scope_variables[scope_start[1:] - 1], minlength=variables).all())


def find_cycle(scope_start: Ints, scope_variables: Ints) -> list[int]:
    """The variables of a directed cycle, parents first, or none. Needs one table each."""
    count = len(scope_start) - 1
    table_of, leaves = np.empty((2, count), np.int64)
    table_of[scope_variables[scope_start[1:] - 1]] = np.arange(count)
    children_left = np.bincount(scope_variables, minlength=count) - 1
    if _peel_leaves(scope_start, scope_variables, table_of, children_left, leaves) == count:
        return []
    # Every variable that is left has a child that is left, so a walk downwards must repeat.
    child_at_slot = scope_variables[scope_start[1:] - 1].repeat(np.diff(scope_start))
    arcs = (children_left[child_at_slot] > 0) & (child_at_slot != scope_variables)
    child_of = dict(zip(scope_variables[arcs].tolist(), child_at_slot[arcs].tolist(), strict=True))
    variable, walk = int(children_left.argmax()), dict[int, int]()
    while variable not in walk:
        walk[variable] = len(walk)
        variable = child_of[variable]
    return list(walk)[walk[variable] :]


@kernel
def _measure_tables(
    sizes: ReadInts, scope_start: ReadInts, scope_variables: ReadInts, starts: Ints
) -> tuple[int, int]:
    """Fill ``starts``. Returns the first fault and its table."""
    total = starts[0] = 0
    for table in range(len(scope_start) - 1):
        first, end = scope_start[table], scope_start[table + 1]
        if end < first or end > len(scope_variables):
            return _BAD_START, table
        if end - first > MAX_SCOPE:
            return _TOO_WIDE, table
        entries = 1
        for slot in range(first, end):
            variable = scope_variables[slot]
            if variable < 0 or variable >= len(sizes):
                return _UNKNOWN_VARIABLE, table
            earlier = first
            while scope_variables[earlier] != variable:
                earlier += 1
            if earlier < slot:
                return _REPEATED_VARIABLE, table
            entries *= sizes[variable]
            if entries > MAX_ENTRIES:
                return _TOO_LARGE, table
        total += entries
        if total > MAX_ENTRIES:
            return _TOO_LARGE, table
        starts[table + 1] = total
    return _SOUND, 0


@kernel
def _copy_zeros_as_ones(probabilities: ReadFloats, copy: Floats) -> tuple[int, int]:
    """Returns the number of zeros, and of entries that are negative or not finite."""
    zeros = unusable = 0
    for entry in range(len(probabilities)):
        value = probabilities[entry]
        zeros += value == 0.0
        unusable += 1 - ((value >= 0.0) & (value < np.inf))
        copy[entry] = 1.0 if value == 0.0 else value
    return zeros, unusable


@kernel
def _restore_zeros(probabilities: ReadFloats, logarithms: Floats) -> None:
    for entry in range(len(probabilities)):
        logarithms[entry] = -np.inf if probabilities[entry] == 0.0 else logarithms[entry]


@kernel
def _peel_leaves(
    scope_start: ReadInts,
    scope_variables: ReadInts,
    table_of: ReadInts,
    children_left: Ints,
    leaves: Ints,
) -> int:
    """Remove childless variables until there is none. Returns how many went."""
    found = 0
    for variable in range(len(leaves)):
        if children_left[variable] == 0:
            leaves[found] = variable
            found += 1
    peeled = 0
    while peeled < found:
        table = table_of[leaves[peeled]]
        peeled += 1
        for slot in range(scope_start[table], scope_start[table + 1] - 1):
            parent = scope_variables[slot]
            children_left[parent] -= 1
            if children_left[parent] == 0:
                leaves[found] = parent
                found += 1
    return peeled
