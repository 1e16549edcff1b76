from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from anytime_mpe.inference.clauses import core_search
from anytime_mpe.inference.clauses.core_search import CoreSearch, encoded
from anytime_mpe.inference.clauses.regions import Regions
from anytime_mpe.inference.driver import finish, step_through
from anytime_mpe.inference.memory import MemoryBudget, OverBudgetError
from anytime_mpe.inference.objectives import Mpe, tolerance
from anytime_mpe.inference.problem import PackedModel, Problem, problem_of
from anytime_mpe.jit import read_only
from anytime_mpe.kernels.clauses.cores import SearchLimits
from anytime_mpe.kernels.network import score
from anytime_mpe.model.evidence import resolve_evidence
from anytime_mpe.model.model import Model
from anytime_mpe.policies.features.costs import Budget
from anytime_mpe.policies.planning.planner import Planner
from anytime_mpe.solvers import clause_learning
from anytime_mpe.solvers.registry import solver_named
from tests.reference import brute_force, dense_problem, random_problem, run_solver
from tests.sums import all_news

SOLVER = solver_named("clause-learning")
TINY = SearchLimits(1, 1, probing=2, seeking=3, shrinking=2, shrinking_level=4)
seeds = st.integers(0, 10**6)


def problem_from(sizes, factors):
    states = {str(own): [str(state) for state in range(size)] for own, size in enumerate(sizes)}
    model = Model.markov(states, [([str(own) for own in scope], table) for scope, table in factors])
    return Problem(PackedModel(model), resolve_evidence(model, {}))


def logic_problem(seed):
    """25 to 60 variables in a band, with about as many zeros as leave them an assignment."""
    rng = np.random.default_rng(seed)
    sizes = rng.choice([2, 2, 2, 2, 3], rng.integers(25, 61))
    zeros, soft = rng.uniform(0.05, 0.14), rng.choice([0.0, 0.1])
    factors = [([own], rng.random(size)) for own, size in enumerate(sizes)]
    for first in rng.integers(len(sizes) - 11, size=3 * len(sizes)):
        scope = first + rng.choice(12, 3, replace=False)
        table = rng.integers(1, 4, sizes[scope]) if rng.random() < soft else 1.0
        factors.append((scope, table * (rng.random(sizes[scope]) >= zeros)))
    return problem_from(sizes, factors)


def all_different(variables, states, seed=0):
    rng = np.random.default_rng(seed)
    priors = [([own], rng.random(states)) for own in range(variables)]
    pairs = [(pair, 1 - np.eye(states)) for pair in combinations(range(variables), 2)]
    return problem_from([states] * variables, priors + pairs)


def with_tiny_limits(patch):
    patch.setattr(core_search, "LIMITS", TINY)
    patch.setattr(core_search, "SLICE_WORK", 500)
    patch.setattr(core_search, "COPYING_WORK", 100)
    patch.setattr(clause_learning, "REPAIR_WORK", 1000)


def assert_proves(problem, optimum):
    steps = list(step_through(SOLVER, problem))
    lowest = steps[-1].log10_upper_bound

    assert steps[-1].best.log10_prob == pytest.approx(optimum, abs=1e-9)
    assert optimum - tolerance(optimum) / 100 <= lowest <= optimum + tolerance(optimum)


def searched(problem):
    """The best score that cores alone find without simplification, and their search."""
    memory, best = MemoryBudget(2**30), -np.inf
    if not (clauses := finish(encoded(problem.net, memory))):
        return best, None
    search = CoreSearch(clauses, memory)
    while not search.finished:
        if (states := search.step(-np.inf)) is not None:
            best = score(clauses.net, states)
    return best, search


@given(seeds, st.booleans())
def test_it_agrees_with_the_clique_tree_on_logic(seed, tiny):
    problem = logic_problem(seed)
    optimum, _ = run_solver(solver_named("clique-tree"), problem, 10**6)
    with pytest.MonkeyPatch.context() as patch:
        if tiny:
            with_tiny_limits(patch)
        assert_proves(problem, optimum)


@settings(max_examples=max(15, settings.default.max_examples // 10))
@given(seeds, st.sampled_from([Mpe(12), Mpe(40, 0.3)]), st.booleans())
def test_its_runners_up_are_those_of_the_clique_tree(seed, question, tiny):
    problem = logic_problem(seed)
    expected = all_news(solver_named("clique-tree"), problem, question, 10**6).ranking or ()
    with pytest.MonkeyPatch.context() as patch:
        if tiny:
            with_tiny_limits(patch)
        found = all_news(SOLVER, problem, question, 10**6).ranking or ()

    assert [one.log10_prob for one in found] == pytest.approx([one.log10_prob for one in expected])


@given(seeds.map(random_problem) | seeds.map(dense_problem))
def test_cores_alone_are_exact_on_any_tables(problem):
    best, search = searched(problem)

    assert best == pytest.approx(brute_force(problem))
    assert search is None or search.bound == pytest.approx(best, abs=1e-10)


def test_the_tiny_limits_make_every_part_run(monkeypatch):
    with_tiny_limits(monkeypatch)

    outcomes = [searched(logic_problem(seed)) for seed in range(20)]

    runs = [search._formula.run[0] for _, search in outcomes if search]
    assert {best > -np.inf for best, _ in outcomes} == {True, False}
    for counter in ("conflicts", "restarts", "clean_ups", "probed", "columns"):
        assert max(run[counter] for run in runs) > 2


@pytest.mark.parametrize("states", [5, 8, 14])
def test_many_states_exclude_each_other(states):
    problem = all_different(4, states, seed=states)

    assert_proves(problem, brute_force(problem))


def test_it_proves_that_seven_pigeons_have_no_six_holes(monkeypatch):
    with_tiny_limits(monkeypatch)

    assert_proves(all_different(7, 6), -np.inf)


@pytest.mark.parametrize("scale", [1e-7, 1.0, 1e4])
def test_it_counts_the_unary_scores_and_constant_of_a_reduced_network(scale):
    net = dense_problem(3, variables=20, zeros=0.02).packed.net
    unary = scale * np.random.default_rng(0).normal(size=len(net.unary))
    values = read_only(scale * net.values)
    problem = problem_of(net._replace(unary=read_only(unary), values=values, constant=-7.25))

    assert_proves(problem, run_solver(solver_named("clique-tree"), problem, 10**6)[0])


def test_a_repair_keeps_the_fixed_states_and_is_best_on_the_rest():
    problem, memory = all_different(5, 7), MemoryBudget(2**30)
    clauses = finish(encoded(problem.net, memory))
    part, best = CoreSearch(clauses, memory, clauses.literal[[3, 7]]), None

    while not part.finished:
        best = states if (states := part.step(-np.inf)) is not None else best

    rest = [np.array([3, 0, *others]) for others in np.ndindex(7, 7, 7)]
    assert best.tolist() == max(rest, key=problem.score).tolist()


def test_stuck_repairs_must_move_the_centre_of_their_region():
    problem, memory = all_different(5, 7), MemoryBudget(2**30)
    clauses, states = finish(encoded(problem.net, memory)), np.arange(5)
    regions, own = Regions(clauses, seed=0), clauses.literal[8 * states]
    while not regions.are_stuck:
        assert np.isin(regions.fixed(states, kicks=False), own).all()
        regions.record(finished=True, moved=False)

    assert np.isin(regions.fixed(states, kicks=True) ^ 1, own).sum() == 1
    regions.record(finished=True, moved=True)
    assert not regions.are_stuck


def test_learnt_clauses_count_against_the_memory_limit():
    with pytest.raises(OverBudgetError):
        for step in step_through(SOLVER, all_different(12, 11), memory_limit=2**20):
            assert step.held_bytes <= 2**20


@pytest.mark.parametrize("workers", [1, 2])
def test_default_plans_give_it_more_time_on_wide_logic_than_without_zeros(workers):
    soft = [(pair, 2 - np.eye(20)) for pair in combinations(range(20), 2)]

    def share(problem):
        plan = Planner().plan(problem, Budget(1.0, workers, 2**30))
        return sum(lineup.get("clause-learning", 0) for lineup in plan.lineups)

    assert share(all_different(20, 20)) > share(problem_from([20] * 20, soft))
