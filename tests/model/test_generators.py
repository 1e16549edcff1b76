from collections import Counter
from graphlib import TopologicalSorter

import numpy as np
import pytest
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from anytime_mpe.inference.driver import step_through
from anytime_mpe.inference.problem import PackedModel, Problem
from anytime_mpe.model.components import count_merges
from anytime_mpe.model.generators.families import FAMILIES, generate
from anytime_mpe.model.generators.markov_chain import random_dag
from anytime_mpe.solvers.registry import solver_named


def components(nodes, tails, heads):
    return connected_components(coo_array((np.ones(len(tails)), (tails, heads)), (nodes, nodes)))[0]


@pytest.mark.parametrize("seed", range(20))
def test_merges_count_the_components(seed):
    tails, heads = np.random.default_rng(seed).integers(30, size=(2, 10 + seed))
    assert 30 - count_merges(tails, heads, np.empty(30, np.int64)) == components(30, tails, heads)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("shape", ["polytree", "two-level", "multiply-connected"])
def test_a_random_graph_meets_its_constraints(shape, seed):
    parents = random_dag(np.random.default_rng(seed), shape, 40, 1.8, 4)
    tails, heads = zip(*[(p, child) for child, own in enumerate(parents) for p in own], strict=True)

    assert len(set(zip(tails, heads, strict=True))) == (39 if shape == "polytree" else 72)
    assert max(map(len, parents)) <= 4
    assert components(40, tails, heads) == 1
    assert len(list(TopologicalSorter(dict(enumerate(parents))).static_order())) == 40
    assert set(tails).isdisjoint(heads) == (shape == "two-level")


def test_the_chain_draws_every_polytree_about_equally_often():
    """There are 16 trees on four nodes, and 8 ways to direct each."""
    rng = np.random.default_rng(0)
    counts = Counter(str(random_dag(rng, "polytree", 4, 1, 3)) for _ in range(2560))

    assert len(counts) == 128
    assert sum((count - 20) ** 2 / 20 for count in counts.values()) < 200


@pytest.mark.parametrize("family", FAMILIES)
def test_a_family_is_seeded_and_its_evidence_possible(family):
    instances = [generate(family, 0, number, scale=0.01) for number in (0, 1, 2, 0)]

    assert instances[0].model.digest == instances[3].model.digest != instances[1].model.digest
    for model, findings in instances[:3]:
        steps = step_through(solver_named("clause-learning"), Problem(PackedModel(model), findings))
        assert any(step.best.states is not None for step in steps)
