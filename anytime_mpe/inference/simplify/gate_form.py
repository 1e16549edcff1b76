"""A Bayesian network's form for sums, with its gates rewritten. It is kept with the model."""

import math
from contextlib import suppress

import numpy as np

from anytime_mpe.inference.driver import finish
from anytime_mpe.inference.elimination.ordering import OrderSearch
from anytime_mpe.inference.memory import Holdings, MemoryBudget, OverBudgetError
from anytime_mpe.inference.problem import PackedModel
from anytime_mpe.inference.simplify.equal_gates import swept
from anytime_mpe.inference.simplify.gates import WIDEST, gates_of, rewrite
from anytime_mpe.jit import read_only
from anytime_mpe.kernels.logic.gates import NO_GATE
from anytime_mpe.kernels.network import Network
from anytime_mpe.model.chains import Chained
from anytime_mpe.model.model import Model

# A query waits for this work, so past these limits it is left to the solver ``conditioning``.
MOST_SLOTS, MOST_ENTRIES, MOST_BYTES = 40_000, 2**21, 2**26
NARROW = 2.0**13  # a clique tree of so few entries has nothing to gain
SWEEP_COST = 2.0**28  # below this, a sum takes no longer than looking for equal functions
CHANCE = 16  # one greedy order may cost this many times another, on equally narrow networks


def pack(model: Model, holdings: Holdings | None = None) -> PackedModel:
    """A packed model whose gates are rewritten when a sum first needs it."""
    return PackedModel(model, holdings, _with_gates_rewritten)


def _with_gates_rewritten(packed: PackedModel, variables: int) -> Chained | None:
    """The first ``variables`` keep their places. None if the clique tree would only grow."""
    net, memory = packed.net, MemoryBudget(MOST_BYTES)
    if len(net.slot_variable) > MOST_SLOTS or len(net.values) > MOST_ENTRIES:
        return None
    if not (gates := gates_of(net)) or (children := packed.children) is None:
        return None
    gates.outputs[is_other := gates.outputs >> 1 != children] = NO_GATE
    gates.inputs[is_other.repeat(np.diff(net.slot_start))] = NO_GATE
    kept = np.arange(len(net.sizes)) < variables
    with suppress(OverBudgetError):
        if is_other.all() or _cost(net, NARROW, memory) < math.inf:
            return None
        if not (new := finish(rewrite(net, gates, kept, kept, memory))):
            return None
        cost = _cost(new.net, WIDEST, memory)
        if cost > SWEEP_COST:
            gates = finish(swept(net, gates, memory))
            other = finish(rewrite(net, gates, kept, kept, memory))
            if other and (lower := _cost(other.net, min(cost, WIDEST), memory)) < cost:
                new, cost = other, lower
        if cost < math.inf and _cost(net, cost / CHANCE, memory) == math.inf:
            copied, own = packed.probabilities[new.copied], new.net
            values = read_only(np.append(copied, own.values[len(copied) :] == 0))
            tables = own.slot_start, own.slot_variable, own.table_start
            return Chained(own.sizes, *tables, values, own.values)
    return None


def _cost(net: Network, most: float, memory: MemoryBudget) -> float:
    order = finish(OrderSearch(net, memory).within(most))
    return order.cost if order else math.inf
