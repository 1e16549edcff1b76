"""Guided local search and annealing, on models that simplification leaves whole."""

from itertools import combinations, islice
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from anytime_mpe.inference.driver import step_through
from anytime_mpe.inference.memory import MemoryBudget
from anytime_mpe.inference.objectives import Incumbent
from anytime_mpe.inference.problem import PackedModel, Problem
from anytime_mpe.inference.task import Task, Workspace
from anytime_mpe.kernels.network import score
from anytime_mpe.model.errors import InputError
from anytime_mpe.model.evidence import Findings
from anytime_mpe.model.model import Model
from anytime_mpe.solvers.annealing import Annealing
from anytime_mpe.solvers.gls import GuidedLocalSearch
from tests.reference import brute_force, joint_table, model_of, random_findings, random_problem

both = pytest.mark.parametrize("solver", [GuidedLocalSearch(), Annealing()], ids=["gls", "anneal"])
seeds = st.integers(0, 10**6)


def flat_model(sizes, scopes, tables):
    starts = np.cumsum([0, *map(len, scopes)])
    return Model(sizes, starts, np.concatenate(scopes), np.concatenate(tables, axis=None))


def without_evidence(model):
    return Problem(PackedModel(model), Findings(np.full(len(model.sizes), -1)))


def dense_parts(seed, scale=1.0):
    rng = np.random.default_rng(seed)
    sizes = rng.choice([2, 2, 3, 4], 10)
    scopes = [rng.permutation(pair) for pair in combinations(range(10), 2)]
    scopes += [rng.choice(10, 3, replace=False) for _ in range(4)]
    zeros = rng.choice([0.0, 0.04])
    tables = [
        10 ** (scale * rng.normal(size=sizes[scope])) * (rng.random(sizes[scope]) >= zeros)
        for scope in scopes
    ]
    return sizes, scopes, tables


def reaches(solver, problem, optimum, slices):
    steps = islice(step_through(solver, problem), slices)
    return any(step.best.log10_prob == pytest.approx(optimum, abs=1e-8) for step in steps)


@both
@given(seed=seeds, is_heavy=st.booleans())
def test_small_models_reach_their_optimum(solver, seed, is_heavy):
    problem = random_problem(seed)
    optimum = brute_force(problem)

    with patch("anytime_mpe.inference.simplify.pipeline._is_heavy", return_value=is_heavy):
        assert optimum == -np.inf or reaches(solver, problem, optimum, 100)


@both
@settings(max_examples=25)
@given(seed=seeds, scale=st.sampled_from([1e-4, 1.0, 30.0]))
def test_dense_models_reach_their_optimum_at_any_scale(solver, seed, scale):
    model = flat_model(*dense_parts(seed, scale))
    problem = Problem(PackedModel(model), random_findings(model, seed))
    optimum = brute_force(problem)

    assert optimum == -np.inf or reaches(solver, problem, optimum, 200)


@both
def test_many_separate_parts_are_all_at_their_best_at_once(solver):
    sizes, scopes, tables = dense_parts(3)
    copies = 60
    shifted = [scope + copy * len(sizes) for copy in range(copies) for scope in scopes]
    problem = without_evidence(flat_model(np.tile(sizes, copies), shifted, tables * copies))
    optimum = copies * brute_force(without_evidence(flat_model(sizes, scopes, tables)))

    assert reaches(solver, problem, optimum, 1500)


@both
def test_the_shared_best_answer_is_not_echoed(solver):
    problem = without_evidence(flat_model(*dense_parts(3)))
    joint = joint_table(model_of(problem), problem.findings)
    states = np.array(np.unravel_index(joint.argmax(), joint.shape))
    workspace = Workspace(problem, MemoryBudget(2**30), best=Incumbent(states, joint.max()))

    assert list(islice(solver.search(Task(workspace)), 40)) == [None] * 40


@pytest.mark.parametrize(("gap", "catches_up"), [(1e-3, True), (np.inf, False)])
def test_gls_moves_to_a_shared_answer_that_is_near_the_bound(gap, catches_up):
    problem = without_evidence(flat_model(*dense_parts(3)))
    joint = joint_table(model_of(problem), problem.findings)
    best = Incumbent(np.array(np.unravel_index(joint.argmax(), joint.shape)), joint.max())
    workspace = Workspace(problem, MemoryBudget(2**30), best=best)
    workspace.log10_upper_bound = best.log10_prob + gap
    starts = []

    with patch("anytime_mpe.solvers.gls.guided_steps") as steps:
        steps.side_effect = lambda net, _, walk, *rest: starts.append(score(net, walk.states))
        list(islice(GuidedLocalSearch().search(Task(workspace)), 40))

    assert (starts[0] == pytest.approx(best.log10_prob)) == catches_up


@pytest.mark.parametrize(
    ("make", "parameters"),
    [
        (Annealing, {"first_sweeps": 0}),
        (Annealing, {"growth": 0.5}),
        (Annealing, {"reheat_share": 2}),
        (GuidedLocalSearch, {"heaviest": 0.001}),
        (GuidedLocalSearch, {"retention": float("nan")}),
    ],
)
def test_a_bad_parameter_is_named(make, parameters):
    with pytest.raises(InputError, match=next(iter(parameters))):
        make(**parameters)
