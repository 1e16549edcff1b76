import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from anytime_mpe.inference.objectives import Mpe
from anytime_mpe.inference.problem import PackedModel
from anytime_mpe.model.model import Model
from tests.reference import joint_table, model_of, random_model, random_problem

seeds = st.integers(0, 10**6)


@given(seeds)
def test_scores_and_the_loose_bound_agree_with_the_joint_table(seed):
    problem = random_problem(seed)
    joint = joint_table(model_of(problem), problem.findings)
    best = np.array(np.unravel_index(joint.argmax(), joint.shape))

    assert problem.score(best) == pytest.approx(joint.max())
    assert Mpe().loose_upper_bound(problem) >= joint.max() - 1e-9


@given(seeds)
def test_a_bayesian_network_saved_as_markov_gets_its_order_back(seed):
    original = random_model(seed, directed=True, zeros=0.0, ties=False)
    factors = [original.table(number) for number in range(original.table_count)]
    states = {name: original.states(name) for name in original.variables}
    child_first = [([str(v) for v in scope[::-1]], table.T) for scope, table in factors]

    rank = np.argsort(PackedModel(Model.markov(states, child_first)).sampling_order)

    assert all(rank[scope].argmax() == len(scope) - 1 for scope, _ in factors)
