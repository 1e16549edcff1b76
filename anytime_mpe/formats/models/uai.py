"""The UAI competition's model format."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from anytime_mpe.formats.models.table_order import (
    COARSEST_ROUNDING,
    COUNTED_NOTE,
    PYAGRUM_MARKOV,
    OrderDoubt,
    TableOrder,
    counts_from_one,
    order_by_comments,
    order_by_sums,
)
from anytime_mpe.formats.text.scanner import Scanner
from anytime_mpe.jit import Floats, Ints, ReadBytes, ReadFloats, kernel
from anytime_mpe.model.checks import TableError, find_cycle, has_one_table_each, table_starts
from anytime_mpe.model.errors import InputError
from anytime_mpe.model.limits import MAX_TABLES
from anytime_mpe.model.model import Model


class _Scopes(NamedTuple):
    sizes: Ints
    start: Ints
    variables: Ints
    table_start: Ints


def scan_uai(
    text: ReadBytes, order: TableOrder | None = None, logarithms: bool = False
) -> Callable[[], Model]:
    """Returns what builds the model, so that the caller can let go of a large text first.

    Tables are used as written, so a BAYES file with no valid graph is a Markov network.
    """
    scanner = Scanner(text)
    if scanner.peek().upper() not in ("BAYES", "MARKOV"):
        raise scanner.expected("BAYES or MARKOV")
    bayes = scanner.word().upper() == "BAYES"
    if not bayes and (order == "pyagrum" or (order is None and PYAGRUM_MARKOV.match(text.data))):
        raise InputError(
            "The scopes in pyAgrum's MARKOV files don't give the order of their tables. Convert "
            "the network with from_pyagrum. If the tables do follow their scopes, give "
            "table_order (--table-order) as 'standard'.",
            line=1,
        )
    sizes = scanner.sizes()
    count = scanner.count("tables", MAX_TABLES)
    scopes_position = scanner.position
    scope_start, scope_variables = scanner.lists(count, "the scope of table")
    scope_lines = text[scopes_position : scanner.line_end()]
    try:
        table_start = table_starts(sizes, scope_start, scope_variables)
    except TableError as error:
        scanner.position = scopes_position
        scanner.lists(error.table, "the scope of table")
        raise scanner.error(error.reason) from None
    values = scanner.tables(sizes, table_start, logarithms)
    if scanner.peek():
        raise scanner.expected("the end of the file after the last table")
    directed = (
        bayes
        and has_one_table_each(len(sizes), scope_start, scope_variables)
        and not find_cycle(scope_start, scope_variables)
    )
    scopes = _Scopes(sizes, scope_start, scope_variables, table_start)
    notes = []
    if bayes and order:
        values = _in_standard_order(scopes, values, order)
    elif directed and not logarithms:
        found = order_by_comments(scope_lines)
        if found == "standard" and (miss := _worst_miss(scopes, values, True)) <= COARSEST_ROUNDING:
            found = order_by_sums(text, _worst_miss(scopes, values, False), miss)
        values = _in_standard_order(scopes, values, found)
        if counts_from_one(scope_lines) and _order_matters(scopes, values, "pyagrum"):
            notes.append(COUNTED_NOTE)
    return partial(
        Model, sizes, scope_start, scope_variables, values, directed=directed, notes=notes
    )


def _order_matters(scopes: _Scopes, values: Floats, order: TableOrder) -> bool:
    return not np.array_equal(values, _in_standard_order(scopes, values, order))


def _in_standard_order(scopes: _Scopes, values: Floats, order: TableOrder | OrderDoubt) -> Floats:
    if isinstance(order, OrderDoubt):
        if _order_matters(scopes, values, order.order):
            raise order
        return values
    if order == "standard":
        return values
    reordered = np.empty_like(values)
    _reorder(scopes, values, order == "pgmpy", reordered)
    return reordered


@kernel
def _reorder(scopes: _Scopes, values: ReadFloats, child_slowest: bool, out: Floats) -> None:
    """Put in standard order tables whose first parent is the fastest of the parents."""
    for table in range(len(scopes.start) - 1):
        first, child = scopes.start[table], scopes.start[table + 1] - 1
        start, end = scopes.table_start[table], scopes.table_start[table + 1]
        size = scopes.sizes[scopes.variables[child]] if child >= first else 1
        rows = (end - start) // size
        for row in range(rows):
            written, rest = 0, row
            for slot in range(child - 1, first - 1, -1):
                rest, state = divmod(rest, scopes.sizes[scopes.variables[slot]])
                written = written * scopes.sizes[scopes.variables[slot]] + state
            for state in range(size):
                source = state * rows + written if child_slowest else written * size + state
                out[start + row * size + state] = values[start + source]


@kernel
def _worst_miss(scopes: _Scopes, values: ReadFloats, child_slowest: bool) -> float:
    """How far a row's sum is from 1 at most. It stops at a miss that no rounding explains."""
    worst = 0.0
    for table in range(len(scopes.start) - 1):
        start, end = scopes.table_start[table], scopes.table_start[table + 1]
        size = scopes.sizes[scopes.variables[scopes.start[table + 1] - 1]]
        rows = (end - start) // size
        for row in range(rows):
            total = 0.0
            for state in range(size):
                total += values[
                    start + (state * rows + row if child_slowest else row * size + state)
                ]
            worst = max(worst, abs(total - 1))
            if worst > COARSEST_ROUNDING:
                return worst
    return worst
