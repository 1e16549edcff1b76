"""The UAI competition's model format."""

import numpy as np

from anytime_mpe.formats.scanner import Scanner
from anytime_mpe.jit import Floats, Ints, ReadBytes
from anytime_mpe.model.checks import TableError, find_cycle, has_one_table_each, table_starts
from anytime_mpe.model.limits import MAX_TABLES
from anytime_mpe.model.model import Model


def read_uai(text: ReadBytes, pyagrum_order: bool = False) -> Model:
    """Tables are used as written, so a BAYES file with no valid graph is a Markov network."""
    scanner = Scanner(text)
    if scanner.peek().upper() not in ("BAYES", "MARKOV"):
        raise scanner.expected("BAYES or MARKOV")
    bayes = scanner.word().upper() == "BAYES"
    sizes = scanner.sizes()
    count = scanner.count("tables", MAX_TABLES)
    scopes_position = scanner.position
    scope_start, scope_variables = scanner.lists(count, "the scope of table")
    try:
        table_start = table_starts(sizes, scope_start, scope_variables)
    except TableError as error:
        scanner.position = scopes_position
        scanner.lists(error.table, "the scope of table")
        raise scanner.error(error.reason) from None
    values = scanner.tables(table_start)
    if scanner.peek():
        raise scanner.expected("the end of the file after the last table")
    if pyagrum_order:
        _reorder_from_pyagrum(sizes, scope_start, scope_variables, table_start, values, bayes)
    directed = (
        bayes
        and has_one_table_each(len(sizes), scope_start, scope_variables)
        and not find_cycle(scope_start, scope_variables)
    )
    return Model(sizes, scope_start, scope_variables, values, directed=directed)


def _reorder_from_pyagrum(
    sizes: Ints,
    scope_start: Ints,
    scope_variables: Ints,
    table_start: Ints,
    values: Floats,
    bayes: bool,
) -> None:
    """pyAgrum has the first variable of a scope fastest, after the child if there is one."""
    for table in np.flatnonzero(np.diff(scope_start) > 1 + bayes):
        shape = sizes[scope_variables[scope_start[table] : scope_start[table + 1]]]
        axes = [*reversed(range(len(shape) - bayes)), *[len(shape) - 1] * bayes]
        entries = values[table_start[table] : table_start[table + 1]]
        entries[:] = entries.reshape(shape[axes]).transpose(axes).flatten()
