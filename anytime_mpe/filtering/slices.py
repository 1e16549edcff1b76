"""A dynamic network in the terms of one time step."""

from collections.abc import Sequence
from dataclasses import replace
from graphlib import TopologicalSorter
from typing import NamedTuple

import numpy as np

from anytime_mpe.formats.unrolling import label_without_step, pairs_of, unroll_pairs
from anytime_mpe.jit import Floats
from anytime_mpe.model.errors import InputError
from anytime_mpe.model.evidence import Findings
from anytime_mpe.model.limits import MAX_ENTRIES
from anytime_mpe.model.model import Model


class Conditional(NamedTuple):
    """A variable's table. Variable ``v`` is the *node* ``2v``, and a step before, ``2v + 1``."""

    nodes: tuple[int, ...]  # the variable's own is last
    table: Floats


Slice = dict[int, Conditional]  # by variable, with parents before their children


class TwoSlices:
    """The tables of the first step and of each later one. It does not refer to the given model.

    Attributes
    ----------
    model
        The first step alone, with names that have no step number. It numbers the variables.
    later
        It has no table for a variable that is off the plate, since that never changes.
    terminal
        The variables that follow the last step. Each step has its own, while it is the last.
    interface
        The variables that separate the past from the future (Murphy, 2002).
    """

    def __init__(self, given: Model) -> None:
        both = unroll_pairs(given, pairs_of(given), None)
        if not both.fits_in_full:
            reason = "A filter needs full tables, and those of this model's noisy nodes"
            raise InputError(f"{reason} are past the limit of {MAX_ENTRIES:,} entries.")
        self.digest = both.digest
        plate = both.marks.plate
        places = {f"{stem}_{at}": (stem, at) for stem in plate for at in (0, 1)}
        once = [name for name in both.variables if name not in places]
        for name in set(once).intersection(plate):
            raise InputError(f"{name!r} is both on the plate and off it. Rename one.")
        originals = {name: name for name in once} | {stem: f"{stem}_0" for stem in plate}
        position = {name: at for at, name in enumerate(originals)}
        self.terminal: set[int] = set()
        self.first: Slice = {}
        self.later: Slice = {}
        for name in TopologicalSorter({n: both.parents(n) for n in both.variables}).static_order():
            scope = [places.get(member, (member, None)) for member in (*both.parents(name), name)]
            self._add(name, [(position[stem], at) for stem, at in scope], both.table(name)[1])
        self.first |= {at: table for at, table in self.later.items() if at in self.terminal}
        self.static = sorted(self.first.keys() - self.later.keys())
        nodes = {node for table in self.later.values() for node in table.nodes}
        self.interface = sorted({*self.static, *(node // 2 for node in nodes if node % 2)})
        self.model = _first_step(both, originals, self.first)
        tables = [*self.first.items(), *self.later.items()]
        self._has_zeros = np.zeros(len(originals), np.bool_)
        self._has_zeros[[at for at, (_, table) in tables if not table.all()]] = True
        self._has_zeros[self.static] = True  # an earlier finding may contradict a later one
        self._has_zero_row = not all(table.any(axis=-1).all() for _, (_, table) in tables)

    def _add(self, name: str, scope: list[tuple[int, int | None]], table: Floats) -> None:
        variable, own_slice = scope[-1]
        slices = {at for _, at in scope}
        is_late = 1 in slices or not self.terminal.isdisjoint(at for at, _ in scope)
        if own_slice is None and is_late:
            if 0 in slices:
                raise InputError(f"{name!r} depends on both the first step and the last.")
            self.terminal.add(variable)
        elif not self.terminal.isdisjoint(at for at, _ in scope):
            raise InputError(f"{name!r} has a parent that depends on the last step.")
        nodes = tuple(2 * at + (is_late and step == 0) for at, step in scope)
        (self.later if is_late else self.first)[variable] = Conditional(nodes, table)

    def is_surely_possible(self, findings: Findings) -> bool:
        """Whether no state of the other variables could rule out these findings."""
        doubted = self._has_zeros & (findings.observed >= 0)
        soft = list(findings.likelihoods)
        return not (self._has_zero_row or doubted.any() or self._has_zeros[soft].any())

    def tables(self, step: int, do: dict[int, int] | None = None) -> Slice:
        """Those of a step, in which each variable of ``do`` is set whatever its parents are."""
        tables = self.later if step else self.first
        if not do:
            return tables
        certain = {at: np.arange(self.model.sizes[at]) == state for at, state in do.items()}
        return tables | {at: Conditional((2 * at,), 1.0 * row) for at, row in certain.items()}


def _first_step(both: Model, originals: dict[str, str], tables: Slice) -> Model:
    names = list(originals)
    marks = both.marks.copied(originals)
    labels = {name: label_without_step(label) for name, label in marks.labels.items()}
    factors: list[tuple[Sequence[str], Floats]] = [
        ([names[node // 2] for node in tables[at].nodes], tables[at].table) for at in sorted(tables)
    ]
    return Model.from_factors(
        {name: both.states(old) for name, old in originals.items()},
        factors,
        True,
        both.notes,
        {name: both.intervals[old] for name, old in originals.items() if old in both.intervals},
        replace(marks, labels=labels),
    )
