"""The cycle relaxation and its solver, against enumeration and elimination."""

from itertools import combinations, islice, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from anytime_mpe.inference.cycles import branching, cutting
from anytime_mpe.inference.cycles.cutting import Cutter
from anytime_mpe.inference.cycles.subproblem import whole_problem
from anytime_mpe.inference.driver import finish, step_through
from anytime_mpe.inference.memory import MemoryBudget, OverBudgetError
from anytime_mpe.inference.objectives import tolerance
from anytime_mpe.inference.problem import PackedModel, Problem
from anytime_mpe.inference.simplify.pipeline import conditioned
from anytime_mpe.inference.spins.ising_form import ising_form
from anytime_mpe.kernels.network import score
from anytime_mpe.model.evidence import UNOBSERVED, Findings
from anytime_mpe.solvers import branch_and_cut
from anytime_mpe.solvers.registry import solver_named
from tests.reference import brute_force, random_findings, random_problem, run_solver
from tests.solvers.test_local_search import ODD_PROBLEMS, problem_of
from tests.solvers.test_renormalisation import binary_problem, grid, model_with

SOLVER = solver_named("branch-and-cut")
seeds = st.integers(0, 10**6)


def glass_model(seed, variables, zeros=0.0):
    """Dense enough to leave a gap. The weights are real, whole, all alike or nearly so."""
    rng = np.random.default_rng(seed)
    pairs = np.array(list(combinations(range(variables), 2)))
    pairs = pairs[rng.random(len(pairs)) < rng.choice([0.6, 1])]
    real = rng.normal(size=len(pairs) + variables)
    weights = rng.choice([real, (2 * real).round(), np.sign(real), np.sign(real) + 1e-7 * real])
    fields = np.outer(weights[len(pairs) :] * rng.integers(2), [1, -1])
    tables = np.outer(weights[: len(pairs)], [1, -1, -1, 1])
    for own in (fields, tables[:2]):
        own[rng.random(own.shape) < zeros] = -np.inf
    return model_with([2] * variables, [*pairs, *np.arange(variables)[:, None]], [*tables, *fields])


def problem_with_zeros(seed):
    model = glass_model(seed, 10, zeros=0.1)
    return Problem(PackedModel(model), random_findings(model, seed))


def whole_of(problem):
    memory = MemoryBudget(2**30)
    net = finish(conditioned(problem, memory)).net
    form = finish(ising_form(net, memory))
    return net, form, finish(whole_problem(form.glass, form.constant, memory))


def assignments(part):
    return np.array(list(product([1, -1], repeat=part.nodes)), np.int8)


def assert_proves(problem, optimum, slices=10**5):
    answer, bound = run_solver(SOLVER, problem, slices)

    assert answer == pytest.approx(optimum, abs=2e-9, rel=0)
    assert optimum - 1e-11 <= bound <= answer + tolerance(answer)


@given(seeds)
def test_the_whole_problem_scores_as_the_network_does(seed):
    net, form, whole = whole_of(binary_problem(seed, variables=6))

    for states in map(np.array, product([0, 1], repeat=len(net.sizes))):
        states = states.astype(np.int64)
        assert whole.score(form.spins(states)) == pytest.approx(score(net, states), abs=1e-11)


@given(seeds)
def test_bounds_and_reduced_weights_stay_valid_through_contractions(seed):
    *_, whole = whole_of(problem_of(glass_model(seed, 7)))
    cutter, rng = Cutter(whole, MemoryBudget(2**30), seed), np.random.default_rng(seed)
    node = cutter.root
    while node.part.graph.glass.coupling.any():
        for _ in range(3):
            node = finish(cutter.improved(node, node.rounded()))
        edges = rng.integers(len(node.product), size=2)
        node = finish(cutter.contracted(node, edges, rng.normal(size=len(node.product))))

        for spins in assignments(node.part):
            lost = np.abs(node.reduced).sum() - node.reduced @ node.part.products(spins)
            assert node.part.score(spins) == pytest.approx(whole.score(node.part.lift(spins)))
            assert node.part.score(spins) <= node.bound - lost + 1e-11


@given(seeds)
def test_no_two_scores_are_closer_than_the_spacing(seed):
    *_, whole = whole_of(problem_of(glass_model(seed, 7)))

    differences = np.diff(sorted(map(whole.score, assignments(whole))))

    assert (differences[differences > 1e-10] > whole.spacing() - 1e-10).all()


@given(seeds)
def test_it_proves_small_models_with_evidence_and_larger_tables(seed):
    problem = binary_problem(seed, variables=10)

    assert_proves(problem, brute_force(problem))


@pytest.mark.parametrize("most_open", [0, 500])
@given(seed=seeds)
def test_it_is_exact_when_it_has_to_branch_for_its_answers(most_open, seed):
    problem = problem_of(glass_model(seed, 11))
    with pytest.MonkeyPatch.context() as patch:
        branch_at_once(patch, most_open)

        assert_proves(problem, brute_force(problem))


def branch_at_once(patch, most_open):
    """It branches after each round, in a small pool, and only a leaf gives a better answer."""
    patch.setattr(branching, "STALLED_SHARE", np.inf)
    patch.setattr(branching, "ROOT_ROUNDS", 1)
    patch.setattr(branching, "ROUNDS", 1)
    patch.setattr(branching, "MOST_OPEN", most_open)
    patch.setattr(branching.Brancher, "_improve_answer", keep_spins)
    patch.setattr(branch_and_cut, "HOPELESS_GAP", np.inf)
    patch.setattr(cutting, "LITERALS_PER_EDGE", 3)


def keep_spins(search, node, spins, is_rounding):
    yield
    return spins


@pytest.mark.parametrize("make", [problem_with_zeros, random_problem])
@given(seed=seeds)
def test_with_zeros_it_proves_the_optimum_or_claims_nothing(make, seed):
    problem = make(seed)
    optimum, (answer, bound) = brute_force(problem), run_solver(SOLVER, problem, 10**5)

    assert (answer, bound) in [(-np.inf, np.inf), pytest.approx((optimum, optimum), abs=2e-9)]


@pytest.mark.parametrize("case", ODD_PROBLEMS)
def test_odd_models_get_valid_bounds(case):
    problem = problem_of(*ODD_PROBLEMS[case])
    answer, bound = run_solver(SOLVER, problem, 1000)

    assert answer - 1e-9 <= brute_force(problem) <= bound + 1e-9


@pytest.mark.parametrize("kind", [{}, {"field": 1}, {"couplings": [-1, 1], "field": 0}])
def test_it_agrees_with_the_clique_tree_on_grids(kind):
    problem = grid(0, 12, 40, **kind)

    assert_proves(problem, run_solver(solver_named("clique-tree"), problem, 10_000)[0], 300)


def test_it_proves_a_grid_that_is_too_wide_to_eliminate():
    problem = grid(0, 40, 40)
    answer, bound = run_solver(SOLVER, problem, 400)

    assert run_solver(solver_named("renormalisation"), problem, 100)[0] <= answer + 1e-9
    assert answer <= bound <= answer + tolerance(answer)


def test_it_proves_a_grid_that_evidence_has_thinned():
    whole, rng = grid(0, 20, 20), np.random.default_rng(0)
    observed = np.where(rng.random(400) < 0.15, 0, UNOBSERVED)
    problem = Problem(whole.packed, Findings(observed, {}))

    assert_proves(problem, run_solver(solver_named("clique-tree"), problem, 10_000)[0], 100)


def test_it_retires_on_a_dense_network():
    assert run_solver(SOLVER, problem_of(glass_model(0, 170)), 1000) == (-np.inf, np.inf)


def test_it_retires_with_its_bound_when_the_gap_is_hopeless(monkeypatch):
    monkeypatch.setattr(branch_and_cut, "HOPELESS_GAP", 0.1)

    *earlier, last = islice(step_through(SOLVER, problem_of(glass_model(0, 60))), 1000)

    assert len(earlier) < 999
    assert last.best.log10_prob + 1 < last.log10_upper_bound < np.inf


def test_it_asks_before_it_allocates():
    with pytest.raises(OverBudgetError):
        run_solver(SOLVER, grid(0, 30, 30), 50, memory_limit=2**20)
