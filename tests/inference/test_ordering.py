import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from anytime_mpe.inference.driver import finish
from anytime_mpe.inference.elimination.annealing import OrderAnnealer
from anytime_mpe.inference.elimination.ordering import OrderSearch
from anytime_mpe.inference.memory import MemoryBudget
from anytime_mpe.inference.problem import PackedModel
from anytime_mpe.model.generators.building import field
from tests.reference import random_problem

MEMORY = MemoryBudget(2**28)


def entries_of(net, variables):
    """The entries in all cliques of an order, by sets."""
    scopes = [set(scope) for scope in np.split(net.slot_variable, net.slot_start[1:-1])]
    total = 0
    for variable in variables:
        clique = {variable}.union(*(scope for scope in scopes if variable in scope))
        scopes = [scope for scope in scopes if variable not in scope] + [clique - {variable}]
        total += math.prod(int(net.sizes[own]) for own in clique)
    return total


def grid(side):
    nodes = np.arange(side * side).reshape(side, side)
    pairs = np.concatenate([np.c_[own[:-1].ravel(), own[1:].ravel()] for own in (nodes, nodes.T)])
    return PackedModel(field(np.full(side * side, 2), [(pairs, np.ones((len(pairs), 4)))])[0]).net


@settings(max_examples=60, deadline=None)
@given(st.integers(0, 2**31))
def test_annealing_orders_each_variable_once(seed):
    net = random_problem(seed, variables=12).net
    first, annealer = (
        finish(OrderSearch(net, MEMORY).within(math.inf)),
        OrderAnnealer(net, MEMORY, 1),
    )
    if annealer.least_work < math.inf:
        order = finish(annealer.anneal(first.variables, first.context_start, first.contexts, 1e5))
        assert sorted(order) == sorted(first.variables)


@pytest.mark.parametrize("seed", range(3))
def test_a_grid_gets_an_order_far_cheaper_than_min_fill_and_its_true_cost(seed):
    net = grid(18)
    orders = OrderSearch(net, MEMORY, seed)
    first = finish(orders.within(math.inf))

    best = finish(orders.improve(3e7, share_of_cost=100))

    assert best.cost == pytest.approx(entries_of(net, best.variables))
    assert best.cost < first.cost / 2


def test_a_cost_that_min_fill_misses_is_reached():
    net = grid(24)
    cost = finish(OrderSearch(net, MEMORY).within(math.inf)).cost / 1.5

    assert finish(OrderSearch(net, MEMORY).reach(cost)).cost <= cost
    assert finish(OrderSearch(net, MEMORY).reach(2**20)) is None
