"""The MPE of a model whose clique tree is large, but small once a case's findings have pruned it.

All that depends on the model alone is ready, buffers included, so a case takes a few kernel calls.
As with a `CompiledModel`, any thread may ask, and a score of NaN leaves the case to the solvers.
"""

import math
from collections.abc import Callable
from copy import copy

import numpy as np

from anytime_mpe.inference.driver import finish
from anytime_mpe.inference.elimination.ordering import (
    PLAIN_RULE,
    EliminationOrder,
    Orderer,
    OrderSearch,
)
from anytime_mpe.inference.exact.bucket_tree import model_order
from anytime_mpe.inference.exact.steps import StepPlanner
from anytime_mpe.inference.memory import MemoryBudget, OverBudgetError, array_bytes
from anytime_mpe.inference.problem import PackedModel
from anytime_mpe.inference.work import count, take_count
from anytime_mpe.jit import Floats, Ints, read_only
from anytime_mpe.kernels.exact.dense_steps import PANEL_STRIDE, find_best
from anytime_mpe.kernels.exact.max_plus import ROW
from anytime_mpe.kernels.exact.pruning import Pruning, Supports, prune, write_supports
from anytime_mpe.kernels.network import Network, score, starts_of
from anytime_mpe.model.evidence import Findings
from anytime_mpe.model.likelihoods import Likelihoods

MOST_TERMS, MOST_ENTRIES = 2**24, 6_000_000  # of a case's products, and of all their results
MOST_SETUP_WORK = 2.5e6
WORK_PER_TERM = 0.5
WIDEST_TREE, ORDERING_WORK = 1e10, 3e7  # findings seldom bring a wider tree within reach
TERMS_PER_ORDERED = 1500  # for each variable: with fewer, a case's own order would not repay
_BYTES_PER_ENTRY, _NO_WEIGHTS = 12, np.empty(0)


class _Buffers:
    """One thread's. ``net`` shows the live sizes and the likelihoods of its last case."""

    def __init__(self, net: Network) -> None:
        variables, states, tables = len(net.sizes), len(net.unary), len(net.table_start) - 1
        self.pruning = own = Pruning(
            sizes=np.empty(variables, np.int64),
            live=np.empty(states, np.int64),
            supported=np.zeros(states, np.int64),
            unary=np.empty(states),
            queue=np.empty(tables + 1, np.int64),
            is_idle=np.empty(tables, np.bool_),
        )
        self.net = net._replace(sizes=read_only(own.sizes[:]), unary=read_only(own.unary[:]))
        self.orderer = Orderer(net, MemoryBudget(2**31))
        self.planner = StepPlanner(net, MemoryBudget(2**31), MOST_TERMS)
        self.values, self.scratch = np.empty(0), np.empty(0, np.uint32)

    @staticmethod
    def fixed_bytes(net: Network) -> int:
        return array_bytes(net, variables=170, states=3, tables=42, slots=32)


class PrunedTree:
    """Prunes, orders and eliminates, for one case after another.

    Attributes
    ----------
    setup_work
        What a case takes, besides the terms of its products.
    tree_terms, terms
        The terms of the unpruned tree, and the most work that a case takes.
    """

    def __init__(
        self, packed: PackedModel, supports: Supports, order: EliminationOrder, entries: int
    ) -> None:
        self.net = net = packed.net
        self.setup_work, self.tree_terms = _setup_work(net, len(supports.bits)), order.cost
        self.terms = int(self.setup_work + WORK_PER_TERM * min(order.cost, MOST_TERMS))
        self._supports, self._order, self._most_entries = supports, order.variables, entries
        # The variables of each clique, end to end.
        starts, ranks = order.context_start[:-1], np.arange(len(order.variables))
        self._cliques = order.variables[np.insert(order.contexts, starts, ranks)]
        self._clique_start = starts + ranks
        self._spare_entries = _spare_entries(net)
        self.buffer_bytes = _Buffers.fixed_bytes(net) + _BYTES_PER_ENTRY * entries
        self._spare: list[_Buffers] = []
        self._hold: Callable[[object, int], None] = packed.holder()
        self._hold(self._cliques, supports.bits.nbytes + 2 * self._cliques.nbytes)

    def best(self, findings: Findings, most_work: float = math.inf) -> tuple[Ints, float]:
        weights, states = _NO_WEIGHTS, np.zeros(len(self.net.sizes), np.int64)
        if findings.likelihoods:
            weights = np.zeros(len(self.net.unary))
            Likelihoods.of(findings.likelihoods).add_to(weights, self.net.state_start)
        most_terms = min((most_work - self.setup_work) / WORK_PER_TERM, MOST_TERMS)
        try:
            own = self._spare.pop()
        except IndexError:
            self._hold(own := _Buffers(self.net), _Buffers.fixed_bytes(self.net))
        count(self.setup_work)
        found = -math.inf
        if prune(self.net, self._supports, findings.observed, weights, own.pruning):
            found = self._eliminate(own, float(most_terms), states)
        self._spare.append(own)
        return states, found

    def best_of_many(self, observed: Ints) -> tuple[Ints, Floats]:
        states, scores = np.empty_like(observed), np.empty(len(observed))
        for case, row in enumerate(np.ascontiguousarray(observed, np.int64)):
            states[case], scores[case] = self.best(Findings(row))
        take_count()
        return states, scores

    def with_own_buffers(self, has_lanes: bool) -> "PrunedTree":
        """The same tree, whose buffers go with it. It never has lanes."""
        twin = copy(self)
        twin._spare = []
        return twin

    def _eliminate(self, own: _Buffers, most_terms: float, states: Ints) -> float:
        order, terms = self._order_for(own, most_terms)
        nodes = own.planner.plan(own.net, order, most_terms)
        if nodes is None:
            return math.nan
        entries = int(nodes["dense"][-1]) + int(nodes["entries"][-1]) + self._spare_entries
        if entries > self._most_entries:
            return math.nan
        if entries > len(own.values):  # with room to spare, since fresh pages are slow
            room = min(2 * entries, self._most_entries)
            own.values, own.scratch = np.empty(room), np.empty(room, np.uint32)
            self._hold(own.values, _BYTES_PER_ENTRY * room)
        count(WORK_PER_TERM * min(terms, most_terms))
        live, scopes = own.pruning.live, own.planner.scopes
        find_best(own.net, live, nodes, scopes, own.scratch, own.values, states)
        return score(own.net, states)

    def _order_for(self, own: _Buffers, most_terms: float) -> tuple[Ints, float]:
        """The model's order, unless the case has a better one. With a bound on its terms."""
        sizes = own.net.sizes
        terms = float(np.multiply.reduceat(sizes[self._cliques], self._clique_start).sum())
        if terms > TERMS_PER_ORDERED * len(free := (sizes > 1).nonzero()[0]):
            own.orderer.reseed(0)  # so that equal cases get equal answers
            rule = PLAIN_RULE._replace(cutoff=min(terms, most_terms))
            order = finish(own.orderer.order(free, np.full(len(free), np.inf), rule, sizes=sizes))
            if order is not None:
                return order, own.orderer.cost
        return self._order, terms


def pruned_tree(packed: PackedModel, memory: MemoryBudget) -> PrunedTree | None:
    """None if the model is too large or too wide, or if ``memory`` has no room for a buffer."""
    net = packed.net
    if packed.is_compact or not len(net.values) or _setup_work(net, 0) > MOST_SETUP_WORK:
        return None
    try:
        if not (supports := _supports(net, memory)) or not (order := _order(packed, memory)):
            return None
        with memory.reserve(_Buffers.fixed_bytes(net) + 32 * len(order.contexts)):
            entries = min(MOST_ENTRIES, memory.available // (2 * _BYTES_PER_ENTRY))
    except OverBudgetError:
        return None
    if 2 * _spare_entries(net) > entries:
        return None
    # The copy is the model's, and no longer counts against the query that made it.
    return PrunedTree(packed, supports._replace(bits=supports.bits.copy()), order, entries)


def _spare_entries(net: Network) -> int:
    """What `find_best` needs after the nodes."""
    return 2 * ROW + PANEL_STRIDE * int(net.sizes.max())


def _setup_work(net: Network, words: int) -> int:
    return (
        60_000 + 200 * (len(net.slot_variable) + len(net.sizes)) + 2 * len(net.values) + 4 * words
    )


def _order(packed: PackedModel, memory: MemoryBudget) -> EliminationOrder | None:
    if not (order := finish(model_order(packed, memory))):
        orders = OrderSearch(packed.net, memory)
        order = finish(orders.reach(WIDEST_TREE)) and finish(orders.improve(ORDERING_WORK))
    return order if order and len(order.variables) and order.cost <= WIDEST_TREE else None


def _supports(net: Network, memory: MemoryBudget) -> Supports | None:
    with memory.reserve(9 * len(net.values) + array_bytes(net, tables=6, slots=2)):
        possible = np.diff(starts_of(net.values > -np.inf)[net.table_start])
        states = np.diff(starts_of(net.sizes[net.slot_variable])[net.slot_start])
        start = starts_of(states * ((possible + 63) // 64) * (possible < np.diff(net.table_start)))
    if _setup_work(net, int(start[-1])) > MOST_SETUP_WORK:
        return None
    supports = Supports(start, memory.zeros(start[-1], np.int64, extra=8 * start[-1]))
    write_supports(net, supports)
    return supports
