"""A model packed for the kernels, and the same with a query's evidence applied."""

from functools import cached_property
from typing import Any

import numpy as np

from anytime_mpe.jit import Ints, ReadInts, read_only
from anytime_mpe.kernels.network import build_network, score
from anytime_mpe.kernels.structure import find_children, topological_order
from anytime_mpe.model.evidence import UNOBSERVED, Findings
from anytime_mpe.model.model import Model


class PackedModel:
    """Whatever does not depend on the evidence. Engines keep it between queries.

    ``memo`` is where solvers and policies leave their own per-model work, such as orders and
    features. Threads share it, so an entry is replaced whole and never changed in place.
    """

    def __init__(self, model: Model) -> None:
        self.model = model
        self.net = build_network(
            model.sizes,
            model.scope_start,
            model.scope_variables,
            model.table_start,
            model.log10_values,
        )
        self.memo: dict[str, Any] = {}

    @cached_property
    def sum_of_maxima(self) -> float:
        """The simplest upper bound: every table at its largest entry."""
        return float(np.maximum.reduceat(self.net.values, self.net.table_start[:-1]).sum())

    @cached_property
    def children(self) -> Ints | None:
        """Each table's child, if the model is a Bayesian network, whatever its file called it."""
        model = self.model
        if model.directed and np.diff(model.scope_start).all():
            children = model.scope_variables[model.scope_start[1:] - 1]
            if topological_order(self.net, children) is not None:
                return children
        return find_children(self.net, model.probabilities)

    @cached_property
    def sampling_order(self) -> ReadInts:
        """Parents before children; file order in a Markov network."""
        order = None if self.children is None else topological_order(self.net, self.children)
        return read_only(np.arange(len(self.net.sizes)) if order is None else order)


class Problem:
    """A packed model with evidence.

    ``net`` shares the model's tables and numbering. The evidence is in ``net.unary``, where a state
    that it rules out is ``-inf``. ``observed`` has each variable's observed state, or -1.
    """

    def __init__(self, packed: PackedModel, findings: Findings) -> None:
        self.packed = packed
        self.findings = findings
        self.observed = findings.observed
        net = packed.net
        seen = (self.observed != UNOBSERVED).nonzero()[0]
        unary = np.where(self.observed == UNOBSERVED, 0.0, -np.inf).repeat(net.sizes)
        unary[net.state_start[seen] + self.observed[seen]] = 0.0
        for variable, weights in findings.likelihoods.items():
            unary[net.state_start[variable] : net.state_start[variable + 1]] += weights
        self.net = net._replace(unary=read_only(unary))

    def score(self, states: ReadInts) -> float:
        """log10 P(x, e) of a complete assignment, whose states must be in range."""
        return score(self.net, states)

    def loose_upper_bound(self) -> float:
        """A bound that takes no search."""
        likelihoods = self.findings.likelihoods.values()
        return self.packed.sum_of_maxima + sum(float(weights.max()) for weights in likelihoods)
