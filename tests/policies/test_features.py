import math

import numpy as np
import pytest

from anytime_mpe.inference.problem import PackedModel, Problem
from anytime_mpe.kernels.features.quick_dominance import drop_dominated
from anytime_mpe.model.evidence import Findings, resolve_evidence
from anytime_mpe.model.generators.building import field
from anytime_mpe.model.generators.markov_chain import random_dag
from anytime_mpe.model.generators.networks import PLACEMENTS, with_evidence, with_tables
from anytime_mpe.model.model import Model
from anytime_mpe.policies.features.model import Topology
from anytime_mpe.policies.features.query import (
    FEATURES,
    Budget,
    EvidenceDistribution,
    query_features,
)
from anytime_mpe.policies.features.tree_estimate import estimate_remainder, estimate_tree
from tests.reference import brute_force, joint_table, model_of, random_problem


def features_of(model, findings=None):
    problem = Problem(PackedModel(model), findings or resolve_evidence(model, {}))
    return query_features(problem, Budget(1.0, 2, 2**30), 2)


def network(shape, skewness=0.5):
    rng = np.random.default_rng(1)
    return rng, with_tables(rng, random_dag(rng, shape, 60, 1.5, 4), np.full(60, 2), skewness)


def pairwise(nodes, pairs, size=2):
    return field(
        np.full(nodes, size), [(np.array(pairs), np.tile(np.eye(size), (len(pairs), 1, 1)))]
    )


@pytest.mark.parametrize("shape", ["polytree", "two-level", "multiply-connected"])
def test_the_structure_is_that_which_was_generated(shape):
    _, families = network(shape)
    features = features_of(families.model())

    assert features["topology"] == Topology[shape.upper().replace("-", "_")]
    assert features["connectedness"] == sum(map(len, families.parents)) / 60
    assert features["max_parents"] == max(map(len, families.parents))


@pytest.mark.parametrize("skewness", [0.1, 0.5, 0.9])
def test_generated_tables_have_the_skewness_asked_for(skewness):
    model = network("multiply-connected", skewness)[1].model()
    assert features_of(model)["skewness"] == pytest.approx(skewness, abs=0.04)


@pytest.mark.parametrize("placement", PLACEMENTS)
def test_evidence_is_classed_by_where_it_lies(placement):
    features = features_of(*with_evidence(*network("multiply-connected"), 0.3, placement))

    assert features["evidence_distribution"] == EvidenceDistribution[placement.upper()]
    assert features["evidence_share"] == 0.3


def test_skewness_follows_the_papers_formula_and_leaves_out_one_state_variables():
    states = {"a": ["x", "y", "z"], "b": ["x", "y"], "c": ["x"]}
    tables = {
        "a": ([], [1, 0, 0]),
        "b": (["a"], [[0.5, 0.5], [0.9, 0.1], [0.3, 0.7]]),
        "c": (["b"], [[1], [1]]),
    }
    features = features_of(Model.bayesian(states, tables))

    assert features["skewness"] == pytest.approx((1 + (0 + 0.8 + 0.4) / 3) / 2)
    assert features["zeros"] == pytest.approx(1 / 3)


def test_a_bayesian_network_in_a_markov_file_has_its_arcs():
    states = {"a": "xy", "b": "xy"}
    factors = [(["a"], [0.2, 0.8]), (["b", "a"], [[0.9, 0.3], [0.1, 0.7]])]
    model = Model.markov({name: list(own) for name, own in states.items()}, factors)
    features = features_of(model, resolve_evidence(model, {"b": "x"}))

    assert features["topology"] == Topology.POLYTREE
    assert features["evidence_distribution"] == EvidenceDistribution.DIAGNOSTIC


def test_the_estimate_is_exact_on_a_cycle_and_on_a_clique():
    cycle = pairwise(100, [(node, (node + 1) % 100) for node in range(100)], 3).model
    clique = pairwise(8, [(one, other) for one in range(8) for other in range(one)]).model
    around, whole = (estimate_tree(PackedModel(own).net, 10**6) for own in (cycle, clique))

    assert (around.width, around.entries) == pytest.approx((math.log2(27), 98 * 27 + 9 + 3))
    assert (whole.width, whole.entries, whole.covered) == pytest.approx((8, 510, 1))


def test_evidence_and_zeros_shrink_the_estimate():
    pairs = np.array([(one, other) for one in range(20) for other in range(one)])
    model = field(np.full(20, 2), [(pairs, np.tile([0, -np.inf, -np.inf, 0], len(pairs)))]).model
    problem = Problem(PackedModel(model), Findings(np.array([1] + [-1] * 19)))

    assert estimate_remainder(problem, False, 10**6).width == pytest.approx(19)
    assert estimate_remainder(problem, True, 10**6).entries == 0


def test_a_large_model_is_sampled_and_the_counts_scaled_up():
    features = features_of(*pairwise(100_000, [(node, node + 1) for node in range(99_999)]))

    assert features["covered"] < 0.1
    assert features["log10_tree_size"] == pytest.approx(math.log10(400_000), abs=0.1)


@pytest.mark.parametrize("seed", range(40))
def test_every_feature_is_a_finite_number(seed):
    problem = random_problem(seed, variables=1 + seed % 8)
    features = query_features(problem, Budget(1e-6, 1024, 1), 2)

    assert features.keys() == set(FEATURES)
    assert all(map(math.isfinite, features.values()))


@pytest.mark.parametrize("seed", range(60))
def test_dropping_dominated_states_keeps_an_optimum(seed):
    problem = random_problem(seed)
    net, unary = problem.net, problem.net.unary.copy()
    share = drop_dominated(net, unary, *np.empty((2, 2 * net.sizes.max())), 10**7)
    left = dict(enumerate(np.split(unary, net.state_start[1:-1])))
    best = joint_table(model_of(problem), Findings(np.full(len(net.sizes), -1), left)).max()

    assert 0 <= share <= 1
    assert best == pytest.approx(brute_force(problem))


def test_dominance_spreads_through_a_clique_with_strong_fields():
    pairs = np.array([(one, other) for one in range(24) for other in range(one)])
    fields = np.column_stack((np.linspace(-23, 23, 24) + 0.5, np.zeros(24)))
    groups = [(pairs, np.tile([1.0, 0, 0, 1], len(pairs))), (np.arange(24)[:, None], fields)]
    features = features_of(*field(np.full(24, 2), groups))

    assert (features["dominated"], features["width"]) == (1, 0)


@pytest.mark.parametrize(
    "model",
    [Model([], [0], [], []), Model([2], [0], [], []), Model([2, 1], [0, 0, 2], [0, 1], [2, 1, 3])],
)
def test_models_without_variables_tables_or_choices_have_features(model):
    assert all(map(math.isfinite, features_of(model).values()))
