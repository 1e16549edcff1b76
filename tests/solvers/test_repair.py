import math
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from anytime_mpe import Model
from anytime_mpe.inference.driver import step_through
from anytime_mpe.inference.problem import PackedModel, Problem
from anytime_mpe.solvers.repair import StartRepair
from tests.reference import brute_force, random_findings, random_problem, run_solver


@given(st.integers(0, 10**6))
def test_a_zero_is_mended_whenever_the_evidence_is_possible_and_no_bound_is_claimed(seed):
    problem = random_problem(seed, zeros=0.35)
    states = np.random.default_rng(seed).integers(problem.net.sizes)
    states = np.where(problem.observed < 0, states, problem.observed)

    steps = list(step_through(StartRepair(states, states[:0]), problem))

    mended = any(step.best.states is not None for step in steps)
    assert mended == (problem.score(states) == -math.inf < brute_force(problem))
    assert all(step.log10_upper_bound == math.inf for step in steps)


@given(st.integers(0, 10**6))
def test_a_region_that_covers_a_chain_gives_its_best_answer(seed):
    rng = np.random.default_rng(seed)
    names = list("abcdefgh")
    factors = [(pair, rng.random((2, 2))) for pair in pairwise(names)]
    model = Model.markov(dict.fromkeys(names, ("0", "1")), factors)
    problem = Problem(PackedModel(model), random_findings(model, seed))
    states = np.where(problem.observed < 0, rng.integers(model.sizes), problem.observed)

    best, bound = run_solver(StartRepair(states, np.array([3])), problem, 100)

    assert max(best, problem.score(states)) == pytest.approx(brute_force(problem))
    assert bound == math.inf
