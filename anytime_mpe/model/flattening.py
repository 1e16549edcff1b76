"""Tables end to end, with the noisy nodes either expanded or kept compact."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from anytime_mpe.jit import Floats, Ints
from anytime_mpe.model.limits import MAX_ENTRIES
from anytime_mpe.model.noisy_max import NoisyNodes, NoisyTable, full_entries, stay_compact

Factor = tuple[Sequence[int], Floats | NoisyTable]

_NO_ENTRIES = np.empty(0)


class Flat(NamedTuple):
    scope_start: Ints
    scope_variables: Ints
    probabilities: Floats
    noisy: NoisyNodes | None
    digest: str | None  # if the model could not work it out later


def flatten(sizes: list[int], factors: Sequence[Factor]) -> Flat:
    """In a compact model, a table of ones over the child holds each noisy node's place."""
    scopes, tables, noisy_factors = [scope for scope, _ in factors], [], []
    for number, (scope, table) in enumerate(factors):
        if isinstance(table, NoisyTable):
            noisy_factors.append((number, scope, table))
            table = _NO_ENTRIES
        tables.append(table.ravel())
    shapes = [[sizes[variable] for variable in scope] for _, scope, _ in noisy_factors]
    entries = sum(map(len, tables)) + full_entries(shapes)
    has_arcs = any(len(shape) > 1 for shape in shapes)
    is_compact = has_arcs and (stay_compact(shapes) or entries > MAX_ENTRIES)
    nodes = []
    for (number, scope, table), shape in zip(noisy_factors, shapes, strict=True):
        nodes.append((number, scope, table))
        if is_compact:
            scopes[number], tables[number] = scope[-1:], np.ones(len(table.leak))
            continue
        expanded = table.expanded(shape[:-1])
        if table.original is not None:
            if not np.allclose(expanded, table.original, rtol=1e-11, atol=0):
                nodes.pop()  # solvers that read one or the other must agree
            expanded = table.original
        tables[number] = expanded.ravel()
    digest = None
    has_originals = any(table.original is not None for *_, table in nodes)
    if is_compact and entries <= MAX_ENTRIES and has_originals:
        digest = full_digest(sizes, factors)
    noisy = NoisyNodes.of(np.array(sizes), nodes) if nodes else None
    return Flat(*_flat_scopes(scopes), np.concatenate([_NO_ENTRIES, *tables]), noisy, digest)


def digest_of(arrays: Iterable[Ints | Floats]) -> "hashlib._Hash":
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(len(array).to_bytes(8, "little"))
        digest.update(array.data)
    return digest


def full_digest(sizes: list[int], factors: Sequence[Factor]) -> str:
    """The digest that the model would have with full tables, which must be within the limits."""
    scopes = [scope for scope, _ in factors]
    digest = digest_of((np.array(sizes, np.int64), *_flat_scopes(scopes)))
    entries = full_entries([[sizes[variable] for variable in scope] for scope in scopes])
    digest.update(int(entries).to_bytes(8, "little"))
    for block in _blocks(sizes, factors):
        digest.update(block.ravel().data)
    return digest.hexdigest()


def _blocks(sizes: list[int], factors: Sequence[Factor]) -> Iterator[Floats]:
    for scope, table in factors:
        if not isinstance(table, NoisyTable):
            yield table
        elif table.original is not None:
            yield table.original
        else:
            yield from table.blocks([sizes[variable] for variable in scope[:-1]])


def _flat_scopes(scopes: Sequence[Sequence[int]]) -> tuple[Ints, Ints]:
    variables = list(chain.from_iterable(scopes))
    return np.cumsum([0, *map(len, scopes)]), np.array(variables, np.int64)
