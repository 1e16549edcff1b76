"""A model with a small clique tree, compiled once so that a query is one kernel call.

``compile_model(packed)`` gives a `CompiledModel` for the MPE, ``compile_model(packed, sums=True)``
one for P(e) and posteriors, and ``compile_model(packed, over)`` one for marginal MAP. Each is kept
with the packed model, and is None if the model is too large. Any thread may use one::

    states, score = compiled.best(findings)  # the MPE or the marginal MAP
    values, score = compiled.posteriors(findings)
    score = compiled.log10_evidence(findings)

    states, scores = compiled.best_of_many(observed, weights)  # a row for each case
    values, scores = compiled.posteriors_of_many(observed, weights)
    scores = compiled.log10_evidence_of_many(observed, weights)

``observed`` has each variable's state or -1. It is not checked. ``weights``, if given, has a log10
likelihood for each state of each variable, end to end, and ``values`` has the posteriors likewise.
``states`` is a complete assignment, in which any variables of chains follow the model's.

A score is log10 P(x, e), or log10 P(e) with posteriors. It is ``-inf`` only if the findings are
impossible. **It is NaN if the case is too extreme for linear probabilities**, and must go to the
solvers, which work in logarithms. In both cases the rest of the answer means nothing. A posterior
under 1e-150 may come out as 0.
"""

import math
from collections.abc import Callable
from copy import copy
from functools import partial
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from anytime_mpe.inference.driver import finish
from anytime_mpe.inference.elimination.ordering import OrderSearch
from anytime_mpe.inference.exact.bucket_tree import model_order, shrinking_work
from anytime_mpe.inference.exact.steps import StepPlanner
from anytime_mpe.inference.memory import MemoryBudget, OverBudgetError
from anytime_mpe.inference.problem import CacheKey, PackedModel
from anytime_mpe.jit import Flags, Floats, Ints
from anytime_mpe.kernels.exact import circuit
from anytime_mpe.kernels.exact.evaluation import (
    BEST,
    ENTRY_POSTERIORS,
    EVIDENCE,
    POSTERIORS,
    answer,
)
from anytime_mpe.kernels.exact.lanes import LANES
from anytime_mpe.kernels.exact.variants import Variants
from anytime_mpe.model.evidence import Findings
from anytime_mpe.model.likelihoods import Likelihoods

MOST_ENTRIES = 1_000_000  # in all the products of a circuit, zeros included
ENTRIES_PER_NODE = 20  # what a step costs beside its terms
MOST_CIRCUITS = 8  # for one model; each set of query variables needs its own
MOST_LANE_VALUES = 100_000  # with more, a buffer for all lanes is too large to keep
_Value = TypeVar("_Value")
_NO_FLOATS, _NO_INTS = np.empty(0), np.empty(0, np.int64)
# By set of query variables: the circuit, or the limits under which it was refused.
_CIRCUITS = CacheKey[dict[bytes | None, "CompiledModel | tuple[float, float]"]]()


class CompiledModel:
    """A circuit, with a buffer for each thread that is using it at once."""

    def __init__(
        self, packed: PackedModel, arrays: tuple[Any, ...], constants: Floats, ranges: Floats
    ) -> None:
        nodes, _, positions, row_end, terms = arrays
        self.terms = len(terms) // 2 + ENTRIES_PER_NODE * len(nodes)  # about a nanosecond each
        self.net, self.leaves = packed.net, packed.leaves
        self.buffer_bytes = 8 * (2 * len(row_end) + len(ranges))
        self._variables = len(packed.net.sizes)
        self._state_start = packed.net.state_start
        first_step = self._variables + len(packed.net.table_start)
        first_entry = nodes[self._variables]["dense"] + 1
        self._entries = positions[first_entry : first_entry + len(packed.probabilities)]
        self._arguments = (*arrays, self._variables, first_step)
        self._answer_cases = partial(cast(Callable[..., float], answer), *self._arguments)
        self._constants, self._ranges, self._values = constants, ranges, len(row_end)
        self._has_lanes = self._values <= MOST_LANE_VALUES
        self._hold = packed.holder()
        self._spare: dict[int, list[tuple[Floats, Floats]]] = {1: [], LANES: []}
        self._hold(self, sum(array.nbytes for array in (*arrays, constants, ranges)))

    def best(self, findings: Findings) -> tuple[Ints, float]:
        states = np.empty(self._variables, np.int64)
        return states, self._answer(BEST, findings, states, _NO_FLOATS)

    def posteriors(self, findings: Findings, goal: int = POSTERIORS) -> tuple[Floats, float]:
        values = np.empty(self._state_start[len(findings.observed)])
        return values, self._answer(goal, findings, _NO_INTS, values)

    def entry_posteriors(self, findings: Findings) -> tuple[Floats, float]:
        """For each entry of the tables, the posterior probability of its variables' states."""
        twin = self.with_own_buffers(has_lanes=False)
        score = twin.posteriors(findings, ENTRY_POSTERIORS)[1]
        values, slopes = twin._spare[1][0][0][: 2 * self._values].reshape(2, -1)[:, self._entries]
        return np.where(values > 0, values * slopes, 0.0), score

    def log10_evidence(self, findings: Findings) -> float:
        return self._answer(EVIDENCE, findings, _NO_INTS, _NO_FLOATS)

    def best_of_many(self, observed: Ints, weights: Floats | None = None) -> tuple[Ints, Floats]:
        states = np.empty((len(observed), self._variables), np.int64)
        return states, self._answer_many(BEST, observed, weights, states.ravel(), _NO_FLOATS)

    def posteriors_of_many(
        self, observed: Ints, weights: Floats | None = None
    ) -> tuple[Floats, Floats]:
        values = np.empty((len(observed), self._state_start[observed.shape[1]]))
        return values, self._answer_many(POSTERIORS, observed, weights, _NO_INTS, values.ravel())

    def log10_evidence_of_many(self, observed: Ints, weights: Floats | None = None) -> Floats:
        return self._answer_many(EVIDENCE, observed, weights, _NO_INTS, _NO_FLOATS)

    def vary(
        self,
        kernel: Callable[..., _Value],
        cases: Ints,
        soft: Floats,
        passes: float,
        *arguments: Any,
        weighs: bool = False,
    ) -> _Value:
        """Call a kernel of `Variants`, which makes about so many ``passes`` at once.

        ``weighs`` says that it sets weights of its own.
        """
        variables, lanes = cases.shape[1], self._lanes_for(passes)
        entries, own = LANES * int(self._state_start[variables]), self._take_buffer(lanes)
        room = (
            np.empty(LANES * variables, np.int64),
            np.empty(entries) if weighs or len(soft) else _NO_FLOATS,
            np.empty(LANES),
            np.empty(LANES * self._variables, np.int64),
            np.empty(entries),
        )
        variants = Variants._make((*self._arguments, own[0], *room))
        value = kernel(variants, cases.ravel(), soft, *arguments)
        self._spare[lanes].append(own)
        return value

    def with_own_buffers(self, has_lanes: bool) -> "CompiledModel":
        """The same circuit, whose buffers go with it. Lanes make them `LANES` times as large."""
        twin = copy(self)
        twin._spare, twin._has_lanes = {1: [], LANES: []}, has_lanes
        return twin

    def weights_of(self, findings: Findings) -> Floats:
        """The likelihoods of ``findings``, as a row of ``weights``."""
        weights = np.zeros(self._state_start[len(findings.observed)])
        if findings.likelihoods:
            Likelihoods.of(findings.likelihoods).add_to(weights, self._state_start)
        return weights

    def _answer(self, goal: int, findings: Findings, states: Ints, values: Floats) -> float:
        weights = self.weights_of(findings) if findings.likelihoods else _NO_FLOATS
        buffer, scores = own = self._take_buffer(1)
        score = self._answer_cases(buffer, goal, findings.observed, weights, scores, states, values)
        self._spare[1].append(own)
        return score

    def _answer_many(
        self, goal: int, observed: Ints, weights: Floats | None, states: Ints, values: Floats
    ) -> Floats:
        cases, variables = observed.shape
        if weights is not None and weights.shape != (cases, self._state_start[variables]):
            raise ValueError("weights must have a row for each case and a column for each state")
        scores = np.empty(cases)
        if cases:
            lanes = self._lanes_for(cases)
            flat = _flat(observed, np.int64), _NO_FLOATS if weights is None else _flat(weights)
            own = self._take_buffer(lanes)
            self._answer_cases(own[0], goal, *flat, scores, states, values)
            self._spare[lanes].append(own)
        return scores

    def _lanes_for(self, cases: float) -> int:
        return LANES if cases > LANES // 2 and self._has_lanes else 1

    def _take_buffer(self, lanes: int) -> tuple[Floats, Floats]:
        """It comes with room for one score."""
        try:
            return self._spare[lanes].pop()
        except IndexError:
            size = (2 * self._values + len(self._ranges)) * lanes
            whole = np.zeros(size + LANES)
            self._hold(whole, whole.nbytes)
            rows = whole[-whole.ctypes.data // 8 % LANES :][:size].reshape(-1, lanes)  # aligned
            rows[: len(self._constants)] = self._constants[:, None]
            rows[2 * self._values :] = self._ranges[:, None]
            return rows.ravel(), np.empty(1)


def compile_model(
    packed: PackedModel,
    over: Ints | None = None,
    *,
    sums: bool = False,
    memory: MemoryBudget | None = None,
    most_entries: float = MOST_ENTRIES,
    most_terms: float = math.inf,
) -> CompiledModel | None:
    """None past either limit, or if ``memory`` has no room for the circuit and a buffer.

    Compiling takes about 20 ns for each entry.
    """
    if packed.is_compact and over is None and not sums:  # its chains have to be summed out
        over = np.arange(len(packed.net.sizes))
    packed = packed.form(sums or over is not None)
    circuits = packed.cached(_CIRCUITS) or packed.keep(_CIRCUITS, {})
    key = None if over is None else np.sort(over).tobytes()
    known, limits = circuits.get(key, (0, 0)), (float(most_entries), most_terms)
    if isinstance(known, CompiledModel):
        return known
    if known[0] >= most_entries and known[1] >= most_terms:
        return None
    try:
        compiled = _compile(packed, over, memory or MemoryBudget(2**31), *limits)
    except OverBudgetError:
        return None
    for oldest in list(filter(None, circuits.copy()))[: 1 - MOST_CIRCUITS]:
        circuits.pop(oldest, None)
    circuits[key] = compiled or limits
    return compiled


def _flat(array: NDArray[Any], dtype: type = np.float64) -> NDArray[Any]:
    return np.ascontiguousarray(array, dtype).ravel()


def _order(
    packed: PackedModel, late: Flags | None, memory: MemoryBudget, most_entries: float
) -> Ints | None:
    """Of all variables. Those with one state are in no node's scope, so their place is free."""
    if late is None:
        order = finish(model_order(packed, memory))
    else:
        orders = OrderSearch(packed.net, memory, late=late)
        order = finish(orders.within(4 * most_entries)) and finish(
            orders.improve(3 * shrinking_work(packed), 5)
        )
    if order is None or order.cost > most_entries:
        return None
    return np.append(order.variables, (packed.net.sizes == 1).nonzero()[0])


def _compile(
    packed: PackedModel,
    over: Ints | None,
    memory: MemoryBudget,
    most_entries: float,
    most_terms: float,
) -> CompiledModel | None:
    net, probabilities = packed.net, packed.probabilities
    one, summed = len(net.sizes), np.full(len(net.sizes), over is not None)
    first_step = one + len(net.table_start)
    if probabilities.all():  # then every entry is a term
        most_entries = min(most_entries, most_terms)
    most_entries -= ENTRIES_PER_NODE * 2 * first_step
    if not one or not len(probabilities) or len(probabilities) + len(net.unary) > most_entries:
        return None
    if over is not None:
        summed[over] = False
    if (order := _order(packed, None if over is None else ~summed, memory, most_entries)) is None:
        return None

    planner = StepPlanner(net, memory, most_entries)
    if (nodes := planner.plan(net, order, most_entries, summed)) is None:
        return None
    nodes, scopes = nodes.copy(), planner.scopes[: nodes["scope_end"][-1]].copy()
    del planner

    positions = memory.zeros(int(nodes["entries"].sum()), np.uint32)
    scratch = memory.empty(3 * int(nodes["entries"].max()), np.uint32)
    graph = nodes, scopes, first_step, positions, scratch
    if (term_count := circuit.place_entries(net.sizes, probabilities, *graph)) > most_terms:
        return None
    terms = memory.empty(2 * term_count + 2, np.uint32)
    values = int(nodes["end"][-1])
    row_end = memory.zeros(values, np.uint32, extra=16 * values)  # with room for a buffer
    circuit.write_terms(net.sizes, *graph, row_end, terms)

    constants, ranges = memory.zeros(nodes["first"][first_step]), np.ones(3 * len(nodes) + 2)
    if not circuit.write_constants(
        probabilities, nodes, one, first_step, positions, constants, ranges
    ):
        return None
    # Copies are the model's, and no longer count against the query that made them.
    arrays = nodes, scopes, positions.copy(), row_end.copy(), terms.copy()
    return CompiledModel(packed, arrays, constants.copy(), ranges)
