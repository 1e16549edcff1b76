"""Owns a network's weighted clauses, gives them room, and drives the search on them."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from anytime_mpe.inference.memory import MemoryBudget, OverBudgetError, array_bytes
from anytime_mpe.inference.objectives import tolerance
from anytime_mpe.inference.slicing import copy_into
from anytime_mpe.inference.task import Sliced
from anytime_mpe.inference.work import UNCOUNTED_SLICE
from anytime_mpe.jit import Ints, read_only
from anytime_mpe.kernels.clauses import cliques, cores, encoding
from anytime_mpe.kernels.clauses.cores import BUILDING, SearchLimits
from anytime_mpe.kernels.clauses.encoding import CURSOR, Encoder
from anytime_mpe.kernels.clauses.formula import (
    ATOM,
    FINISHED,
    FULL,
    NO_CEILING,
    PAUSED,
    RUN,
    SATISFIED,
    Formula,
)
from anytime_mpe.kernels.clauses.heap import Heap
from anytime_mpe.kernels.network import Network

SLICE_WORK = 150_000
LIMITS = SearchLimits(
    restart_unit=50, clean_up_unit=250, probing=300, seeking=1000, shrinking=30, shrinking_level=16
)
FIRST_PROBES = 30
COPYING_WORK = 20_000
OPERATIONS_PER_WORK = UNCOUNTED_SLICE / SLICE_WORK
COST_BITS = 60
FINEST_UNIT = 2.0**-44  # far below the tolerance, but above what rounding adds to equal costs


class Encoded(NamedTuple):
    """An assignment scores ``top`` less ``unit`` times its cost, or a hair less."""

    net: Network
    formula: Formula
    literal: Ints  # by state
    top: float
    unit: float


def encoded(net: Network, memory: MemoryBudget) -> Sliced[Encoded | None]:
    """A network's clauses. None if a table or variable is impossible."""
    encoder, top = yield from _start_encoding(net, memory)
    if top == -math.inf:
        return None
    formula = _blank(memory, len(net.unary) + 2, 8 * len(net.table_start), 4 * len(net.unary))
    run = formula.run[0]
    run["atoms"], run["words"], run["columns"], run["bump"] = 1, 2, 1, 1.0
    run["ceiling"] = run["stratum"] = NO_CEILING
    run["clean_up_at"] = 8 * LIMITS.clean_up_unit
    formula.value[:2] = -1, 1
    while (status := encoding.encode(net, formula, encoder, SLICE_WORK)) != FINISHED:
        formula = _copied(formula, memory) if status == FULL else formula
        yield
    weights = formula.atoms["weight"]
    order, done, status = np.argsort(-weights)[: np.count_nonzero(weights)], 0, PAUSED
    while status != FINISHED:
        yield
        status, done = cliques.relax_cliques(formula, order, done, SLICE_WORK)
        formula = _copied(formula, memory) if status == FULL else formula
    return Encoded(net, formula, encoder.literal, top, encoder.unit)


def _start_encoding(net: Network, memory: MemoryBudget) -> Sliced[tuple[Encoder, float]]:
    """The encoder, and the score of an assignment that costs nothing."""
    largest = int(max(np.diff(net.table_start).max(initial=0), net.sizes.max(initial=0)))
    values = memory.empty(len(net.values), extra=array_bytes(net, 1, 1) + 41 * largest)
    yield from copy_into(values, net.values)
    unary, shift = net.unary.copy(), np.empty(largest)
    step, top, most = 0, net.constant, 0.0
    while step < len(net.table_start) - 1 + len(net.sizes):
        step, taken, more = encoding.normalise(net, unary, values, shift, step, 4 * SLICE_WORK)
        top, most = top + taken, most + more
        yield
    encoder = Encoder(
        cursor=np.zeros(1, CURSOR),
        unary=unary,
        values=values,
        unit=max(FINEST_UNIT, 2.0 ** (math.frexp(most)[1] - COST_BITS)),
        variables=read_only(np.arange(len(net.sizes))),
        literal=memory.empty(len(unary), np.int64),
        entries=_heap(largest),
        is_covered=np.empty(largest, np.bool_),
        box=np.empty(largest, np.int64),
    )
    return encoder, top


def _heap(items: int) -> Heap:
    return Heap(np.zeros(items), np.zeros(items + 1, np.int64), np.zeros(items, np.int64))


def _blank(memory: MemoryBudget, atoms: int, words: int, columns: int) -> Formula:
    if words >= 2**31:
        raise OverBudgetError("needs more clauses than it can number")
    with memory.reserve(size := 140 * atoms + 4 * words + 8 * columns):
        trail, level_start, assumptions, core, clause, stack = np.empty((6, atoms + 2), np.int64)
        formula = Formula(
            run=np.zeros(1, RUN),
            words=np.empty(words, np.int32),
            columns=np.empty(columns, np.int64),
            atoms=np.zeros(atoms, ATOM),
            watch=np.zeros(2 * atoms, np.int32),
            value=np.zeros(2 * atoms, np.int8),
            postponed=np.empty(2 * atoms, np.int64),
            trail=trail,
            level_start=level_start,
            assumptions=assumptions,
            core=core,
            clause=clause,
            stack=stack,
            activity=_heap(atoms),
        )
    memory.hold(formula.run, size)
    return formula


def _arrays(formula: Formula) -> Iterator[NDArray[Any]]:
    yield from formula[:-1]
    yield from formula.activity


def _copied(formula: Formula, memory: MemoryBudget) -> Formula:
    """A copy with the room that was last asked for, and more."""
    sizes = {"atoms": formula.atoms, "words": formula.words, "columns": formula.columns}
    wanted = [(len(old), int(formula.run[0][f"wanted_{name}"])) for name, old in sizes.items()]
    copy = _blank(memory, *(has if has >= wants else 2 * wants for has, wants in wanted))
    for new, old in zip(_arrays(copy), _arrays(formula), strict=True):
        new.view(np.uint8)[: old.nbytes] = old.view(np.uint8)  # records copy slowly as such
    return copy


class CoreSearch:
    """Searches its own copy of the clauses, in which the literals ``fixed`` are true."""

    def __init__(self, source: Encoded, memory: MemoryBudget, fixed: Ints | None = None) -> None:
        self._source, self._memory = source, memory
        self._formula = _copied(source.formula, memory)
        if fixed is None:
            self._formula.run[0]["probes"] = FIRST_PROBES
        else:
            cores.fix(self._formula, fixed)
        self.work = COPYING_WORK + len(self._formula.words) // 8

    @property
    def finished(self) -> bool:
        run = self._formula.run[0]
        return bool(run["lower"] >= run["ceiling"])

    @property
    def bound(self) -> float:
        run, source = self._formula.run[0], self._source
        cost = int(min(run["lower"], run["ceiling"]))
        return -math.inf if cost >= NO_CEILING else source.top - source.unit * cost

    def learnt(self) -> Encoded:
        """A copy of the clauses with all that was learnt, from which other searches can go on."""
        formula = _copied(self._formula, self._memory)
        cores.fix(formula, np.empty(0, np.int64))
        formula.run[0]["stage"], formula.run[0]["probes"] = BUILDING, 0
        return self._source._replace(formula=formula)

    def step(self, to_beat: float) -> Ints | None:
        """Search for a slice, or up to the next assignment above ``to_beat``, which is returned."""
        formula, source = self._formula, self._source
        self._lower_ceiling(to_beat)
        status = cores.advance(formula, LIMITS, SLICE_WORK)
        self._end_slice(status == FULL)
        if status != SATISFIED:
            return None
        return (formula.value[source.literal] > 0).nonzero()[0] - source.net.state_start[:-1]

    def _lower_ceiling(self, to_beat: float) -> None:
        run, source = self._formula.run[0], self._source
        gap = source.top - to_beat - tolerance(to_beat) / 2
        if gap / source.unit < int(run["ceiling"]):
            run["ceiling"] = max(0, math.ceil(gap / source.unit))

    def _end_slice(self, needs_room: bool) -> int:
        """Returns its work."""
        work = SLICE_WORK - int(self._formula.run[0]["work"])
        self.work += work
        if needs_room:
            self._formula = _copied(self._formula, self._memory)
        return work
