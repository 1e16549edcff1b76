"""A model packed for the kernels, and the same with a query's evidence applied."""

import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from copy import copy
from functools import cached_property, partial
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from anytime_mpe.inference.memory import NEGLIGIBLE_BYTES, Holdings, hold_in
from anytime_mpe.jit import Flags, Ints, ReadInts, read_only
from anytime_mpe.kernels.network import Network, build_network, score
from anytime_mpe.kernels.tables.directed_graph import (
    Leaves,
    find_children,
    mark_barren,
    peel_leaves,
    topological_order,
)
from anytime_mpe.model.chains import Chained, chained, chained_bytes
from anytime_mpe.model.evidence import UNOBSERVED, Findings
from anytime_mpe.model.likelihoods import Likelihoods
from anytime_mpe.model.model import Model
from anytime_mpe.model.noisy_max import NoisyNodes

# Sums take a table to add up to 1 if its rows miss by what seven digits explain,
ROW_ROUNDING = 1e-6
# but all such tables together may change a probability by no more than this part of it.
PRUNING_ERROR = 1e-5
_TABLES_AT_ONCE = 2**14
_Value = TypeVar("_Value")


class Unchained(NamedTuple):
    """A model's own tables, and its noisy nodes."""

    net: Network
    noisy: NoisyNodes


def packing_bytes(model: Model) -> int:
    """What a `PackedModel` takes at first. It shares the model's tables, but not their chains."""
    return _index_bytes(model) + (2 * chained_bytes(model) if has_chains(model) else 0)


def has_chains(model: Model) -> bool:
    """Whether sums go through chains. Over those, a finding that is absent factorises."""
    return model.noisy is not None and (
        model.is_compact or len(model.noisy.parent) > 2 * len(model.noisy.child)
    )


def _index_bytes(tables: Model | Chained) -> int:
    return 8 * (2 * len(tables.sizes) + int(tables.sizes.sum()) + 3 * len(tables.scope_variables))


def problem_bytes(variables: int, states: int) -> int:
    """What it takes to make a `Problem`."""
    return 8 * (states + 4 * variables)


class CacheKey(Generic[_Value]):
    """Names a piece of work that is kept with a model. Declare it beside the code that does it."""


class PackedModel:
    """Whatever does not depend on the evidence. Engines keep it between queries.

    Solvers and policies `keep` their own work here, such as orders and features. Threads and
    queries share it, so it must not depend on any evidence, and is never changed.

    It does not refer to the model, so that keeping it keeps no model alive. Its bytes, `nbytes`,
    count in ``holdings`` for as long as it lives.
    """

    def __init__(
        self,
        model: Model | Chained | Network,
        holdings: Holdings | None = None,
        rewrite: "Callable[[PackedModel, int], Chained | None] | None" = None,
    ) -> None:
        """``rewrite`` may give a better form for sums, in which so many variables stay."""
        self._rewrite, self._rewriting = rewrite, threading.Lock()
        self._cache: dict[CacheKey[Any], Any] = {}
        self._own_bytes = 0
        self._holdings = holdings
        self._parts = Holdings()
        self.chains: PackedModel | None = None  # the form for sums, if that is another
        self.unchained: Unchained | None = None  # in that form
        self.is_compact = self.has_rewritten_gates = False
        if isinstance(model, Network):  # what a reduction left, in which no table is conditional
            self.net, self.directed, self.probabilities = model, False, np.empty(0)
            return
        self.directed = isinstance(model, Chained) or model.directed
        self.probabilities = model.probabilities
        self.net = build_network(
            model.sizes,
            model.scope_start,
            model.scope_variables,
            model.table_start,
            model.log10_values,
        )
        self._count(_index_bytes(model))
        if isinstance(model, Chained):
            self._counted(model)
        elif model.noisy is not None and has_chains(model):
            self.is_compact, self.chains = model.is_compact, PackedModel(chained(model), holdings)
            self.chains.unchained = Unchained(self.net, model.noisy)

    @property
    def nbytes(self) -> int:
        return self._own_bytes + self._parts.total + (self.chains.nbytes if self.chains else 0)

    def form(self, has_sums: bool) -> "PackedModel":
        """The form for such a question. A compact model's own tables only hold places."""
        if not (has_sums or self.is_compact):
            return self
        if self._rewrite:
            with self._rewriting:
                self._rewrite_gates()
        return self.chains or self

    def has_form(self, has_sums: bool) -> bool:
        """Whether `form` returns at once."""
        return not (self._rewrite and (has_sums or self.is_compact))

    def _rewrite_gates(self) -> None:
        before = self.chains or self
        if self._rewrite and (tables := self._rewrite(before, len(self.net.sizes))):
            form = PackedModel(tables, self._holdings)
            form.directed, form.unchained = before.directed, before.unchained
            form.has_rewritten_gates, self.chains = True, form
        self._rewrite = None

    def apart(self) -> "PackedModel":
        """The same tables, without the work that was kept, and with a cache of their own."""
        own = copy(self)
        own._cache, own._parts, own.chains = {}, Holdings(), self.chains and self.chains.apart()
        return own

    def cached(self, key: CacheKey[_Value]) -> _Value | None:
        return self._cache.get(key)

    def keep(self, key: CacheKey[_Value], work: _Value) -> _Value:
        """Store ``work`` unless another thread was first, and return what is stored."""
        kept = self._cache.setdefault(key, work)
        return self._counted(work) if kept is work else kept

    def holder(self) -> Callable[[object, int], None]:
        """A function that counts so many bytes as the model's, for as long as their owner lives."""
        ledgers = [self._parts, self._holdings] if self._holdings else [self._parts]
        return partial(hold_in, ledgers)

    def _counted(self, work: _Value) -> _Value:
        """Count an array, or those in a tuple, that will be kept with the model."""
        parts = work if isinstance(work, tuple) else (work,)
        self._count(sum(part.nbytes for part in parts if isinstance(part, np.ndarray)))
        return work

    def _count(self, size: int) -> None:
        self._own_bytes += size
        if self._holdings is not None and size >= NEGLIGIBLE_BYTES:
            self._holdings.add(self, size)

    @cached_property
    def sum_of_maxima(self) -> float:
        """The simplest upper bound: every table at its largest entry."""
        values, starts, total = self.net.values, self.net.table_start, 0.0
        for first in range(0, len(starts) - 1, _TABLES_AT_ONCE):
            part = starts[first : first + _TABLES_AT_ONCE + 1]
            total += float(np.maximum.reduceat(values[: part[-1]], part[:-1]).sum())
        return total

    @cached_property
    def children(self) -> Ints | None:
        """Each table's child, if the model is a Bayesian network, whatever its file called it."""
        net = self.net
        if not len(self.probabilities):
            return None
        if self.directed and np.diff(net.slot_start).all():
            children = net.slot_variable[net.slot_start[1:] - 1]
            if topological_order(net, children) is not None:
                return self._counted(children)
        return self._counted(find_children(net, self.probabilities))

    @cached_property
    def leaves(self) -> Leaves:
        """The variables that a sum can do without, unless something below them is needed."""
        return self._counted(peel_leaves(self.net, self.probabilities, ROW_ROUNDING, PRUNING_ERROR))

    @cached_property
    def sampling_order(self) -> ReadInts:
        """Parents before children; file order in a Markov network."""
        order = None if self.children is None else topological_order(self.net, self.children)
        return self._counted(read_only(np.arange(len(self.net.sizes)) if order is None else order))


class Problem:
    """A packed model with evidence.

    ``net`` shares the model's tables and numbering. The evidence is in ``net.unary``, where a state
    that it rules out is ``-inf``. With chains, their variables follow the model's.
    ``observed`` has each variable's observed state, or -1.
    ``room_for_greedy`` has the memory, if any, that is set aside for a first answer.
    """

    def __init__(self, packed: PackedModel, findings: Findings, has_sums: bool = False) -> None:
        self.packed = packed = packed.form(has_sums)
        if auxiliary := len(packed.net.sizes) - len(findings.observed):
            observed = np.append(findings.observed, np.full(auxiliary, UNOBSERVED))
            findings = Findings(observed, findings.likelihoods)
        self.findings = findings
        self.observed = findings.observed
        self.room_for_greedy: list[AbstractContextManager[object]] = []
        net = packed.net
        seen = (self.observed != UNOBSERVED).nonzero()[0]
        unary = np.where(self.observed == UNOBSERVED, 0.0, -np.inf).repeat(net.sizes)
        unary[net.state_start[seen] + self.observed[seen]] = 0.0
        if findings.likelihoods:
            Likelihoods.of(findings.likelihoods).add_to(unary, net.state_start)
        self.net = net._replace(unary=read_only(unary))

    def apart(self) -> "Problem":
        """A copy that shares nothing which a solver changes. The original holds its memory."""
        own = copy(self)
        own.packed, own.room_for_greedy = self.packed.apart(), [nullcontext(self)]
        return own

    def score(self, states: ReadInts) -> float:
        """log10 P(x, e) of a complete assignment, whose states must be in range."""
        return score(self.net, states)

    def most_from_likelihoods(self) -> float:
        """The most that soft findings add to a score."""
        soft = self.findings.likelihoods
        return Likelihoods.of(soft).sum_of_maxima() if soft else 0.0

    def barren(self, asked: Ints) -> Flags:
        """The variables that have no finding, are not ``asked`` for, and have none such below."""
        needed, barren = self.observed != UNOBSERVED, np.zeros(len(self.observed), np.bool_)
        needed[asked] = needed[list(self.findings.likelihoods)] = True
        mark_barren(self.net, self.packed.leaves, needed, barren)
        return barren


def problem_of(net: Network) -> Problem:
    """A reduced network as a problem of its own."""
    problem = Problem(PackedModel(net), Findings(np.full(len(net.sizes), UNOBSERVED), {}))
    problem.net = net
    return problem
