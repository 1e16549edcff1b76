"""Sums in stages against enumeration, whatever the slices, the sizes and the entries."""

import math
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from anytime_mpe.inference.driver import finish
from anytime_mpe.inference.elimination.ordering import OrderSearch
from anytime_mpe.inference.exact import contraction
from anytime_mpe.inference.memory import MemoryBudget
from anytime_mpe.kernels.network import build_network, starts_of


def network_of(sizes, scopes, tables, unary=None):
    return build_network(
        np.array(sizes),
        starts_of(np.array([len(scope) for scope in scopes])),
        np.concatenate(scopes),
        starts_of(np.array([table.size for table in tables])),
        np.concatenate([table.ravel() for table in tables]),
        unary,
    )


def random_network(rng, spread, zeros):
    """With the log10 score of every assignment."""
    sizes = rng.choice([2, 3, 5, 37], 16, p=rng.dirichlet([8, 2, 1, 0.4]))
    sizes = sizes[sizes.cumprod(dtype=float) <= 2**15]

    def scores(shape):
        table = rng.uniform(-1, 1, shape) * spread * rng.random() ** 3
        return np.where(rng.random(shape) < zeros, -np.inf, table)

    scopes = [np.sort(rng.permutation(len(sizes))[: rng.integers(2, 5)]) for _ in range(24)]
    tables, unary = [scores(sizes[scope]) for scope in scopes], [scores(size) for size in sizes]
    joint = sum(np.meshgrid(*unary, indexing="ij", sparse=True))
    for scope, table in zip(scopes, tables, strict=True):
        joint = joint + table.reshape(np.where(np.isin(range(len(sizes)), scope), sizes, 1))
    return network_of(sizes, scopes, tables, np.concatenate(unary)), joint


@settings(max_examples=60)
@given(
    st.integers(0, 2**31),
    st.sampled_from([1, 30, 120, 2000]),
    st.sampled_from([0, 0.03, 0.1]),
    st.sampled_from([1, 8, 64, 4096]),
)
@example(1, 120, 0.03, 8)
def test_the_total_and_the_marginals_are_exact(seed, spread, zeros, rows):
    rng, memory = np.random.default_rng(seed), MemoryBudget(2**30)
    net, joint = random_network(rng, spread, zeros)
    asked, arena = rng.random(len(net.sizes)) < rng.choice([0, 0.3, 1]), contraction.Arena(memory)
    arena.grow_to(2**18)[:] = np.nan  # nothing may be read before it is written

    with patch.multiple(contraction, MOST_ROWS=rows, SLICE_WORK=20_000):
        planned = contraction.PlannedSum(net, rng.permutation(len(net.sizes)), asked, memory)
        total = finish(planned.total(arena))
        marginals = total > -math.inf and finish(planned.marginals(arena))

    if (peak := joint.max()) == -math.inf:
        assert total == -math.inf
        return
    weights = 10 ** (joint - peak)
    assert total == pytest.approx(peak + math.log10(weights.sum()), abs=1e-9)
    for variable in asked.nonzero()[0]:
        expected = np.moveaxis(weights, variable, 0).reshape(net.sizes[variable], -1).sum(axis=1)
        found = marginals[slice(*net.state_start[variable : variable + 2])]
        assert found == pytest.approx(expected / weights.sum(), rel=1e-8, abs=1e-150)


def test_the_marginals_of_a_grid_take_a_small_part_of_its_cliques_room():
    cells, memory = np.arange(18 * 30).reshape(18, 30), MemoryBudget(2**30)
    ends = np.append(cells[:, :-1], cells[:-1]), np.append(cells[:, 1:], cells[1:])
    scopes = np.stack(ends, axis=1)
    net = network_of([2] * cells.size, scopes, [np.zeros(4)] * len(scopes))
    order = finish(OrderSearch(net, memory).follow(cells.T.ravel()))

    planned = contraction.PlannedSum(net, order.variables, np.full(cells.size, True), memory)

    assert planned.entries < order.cost / 10
