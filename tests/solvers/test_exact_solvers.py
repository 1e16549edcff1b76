import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from anytime_mpe.inference.bounds import mini_buckets
from anytime_mpe.inference.driver import finish
from anytime_mpe.inference.elimination import eliminator as elimination
from anytime_mpe.inference.elimination.eliminator import Eliminator
from anytime_mpe.inference.elimination.ordering import OrderSearch
from anytime_mpe.inference.exact import bucket_tree
from anytime_mpe.inference.memory import MemoryBudget, OverBudgetError
from anytime_mpe.inference.objectives import Mpe
from anytime_mpe.inference.search import and_or, soft_arc_dfs
from anytime_mpe.inference.search.and_or import AndOrSearch
from anytime_mpe.inference.simplify.pipeline import conditioned
from anytime_mpe.kernels.network import score
from anytime_mpe.solvers import soft_arc
from anytime_mpe.solvers.registry import solver_named
from tests.reference import (
    brute_force,
    dense_problem,
    joint_table,
    model_of,
    random_problem,
    run_solver,
)
from tests.sums import all_news

seeds = st.integers(0, 10**6)
problems = seeds.map(random_problem) | seeds.map(dense_problem)


@pytest.mark.parametrize("name", ["clique-tree", "branch-and-bound", "soft-arc", "clause-learning"])
@given(problem=problems)
def test_exact_solvers_find_and_prove_the_optimum(name, problem):
    answer, bound = run_solver(solver_named(name), problem, 10**5)

    assert answer == pytest.approx(brute_force(problem))
    assert bound == pytest.approx(answer)


@pytest.mark.parametrize("name", ["dual", "belief-propagation", "greedy", "lns"])
@given(problem=problems)
def test_answers_and_bounds_enclose_the_optimum(name, problem):
    answer, bound = run_solver(solver_named(name), problem, 60)

    assert answer - 1e-9 <= brute_force(problem) <= bound + 1e-9


@given(problems)
def test_neighbourhood_search_reaches_the_optimum(problem):
    assert run_solver(solver_named("lns"), problem, 150)[0] == pytest.approx(brute_force(problem))


@given(seeds)
def test_clique_tree_is_exact_on_a_shrunk_network_in_tiny_slices(seed):
    problem = dense_problem(seed)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(bucket_tree, "shrinking_work", lambda packed: 0)
        patch.setattr(elimination, "SLICE_WORK", 1)
        answer, bound = run_solver(solver_named("clique-tree"), problem, 10**5)

    assert answer == bound == pytest.approx(brute_force(problem))


@pytest.mark.parametrize("name", ["branch-and-bound", "soft-arc"])
@given(seed=seeds)
def test_searches_agree_with_the_clique_tree_when_they_have_to_branch(name, seed):
    problem = dense_problem(seed, variables=28)
    optimum, _ = run_solver(solver_named("clique-tree"), problem, 10**6)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(mini_buckets, "FIRST_EFFORT", 1)
        patch.setattr(and_or, "SLICE_WORK", 2000)
        patch.setattr(soft_arc_dfs, "SLICE_WORK", 2000)
        patch.setattr(soft_arc, "LEAST_WORK_TO_COMPARE", 0)
        answer, bound = run_solver(solver_named(name), problem, 10**6)

    assert answer == pytest.approx(optimum)
    assert bound == pytest.approx(optimum)


@given(seeds, st.sampled_from([2, 8, 20]), st.booleans())
def test_sweeps_and_probes_are_exact_with_weak_estimates(seed, limit, sweeping):
    problem, memory = dense_problem(seed, variables=12), MemoryBudget(2**30)
    joint = joint_table(model_of(problem), problem.findings)
    reduction = finish(conditioned(problem, memory))
    if reduction is None:
        assert joint.max() == -np.inf
        return
    order = finish(OrderSearch(reduction.net, memory).improve(0))
    eliminator = Eliminator(reduction.net, memory)
    finish(eliminator.lay_out(order.variables, limit=limit))
    finish(eliminator.send_messages())
    if eliminator.total() == -np.inf:
        assert joint.max() == -np.inf
        return
    possible = np.argwhere(joint > -np.inf)
    search = AndOrSearch(eliminator, order, memory, work=0)
    finish(search.clear_cache())
    states, step = None, 0.1

    while search.bound > (-np.inf if states is None else score(reduction.net, states)):
        if sweeping and len(possible):
            search.start_bottom_up(reduction.project(possible[seed % len(possible)]))
        else:
            search.start_probe(search.bound - (step := 2 * step))
        while not search.finished:
            states = search.step()
        assert search.bound >= joint.max() - 1e-9

    assert search.bound == pytest.approx(joint.max())


@given(problems, st.integers(2, 12))
def test_the_ranking_lists_the_most_probable_explanations_in_order(problem, top_k):
    joint = np.sort(joint_table(model_of(problem), problem.findings), axis=None)[::-1][:top_k]

    news = all_news(solver_named("clique-tree"), problem, Mpe(top_k), 10**5)

    ranking = [answer.states for answer in news.ranking or ()]

    assert [problem.score(states) for states in ranking] == pytest.approx(joint[joint > -np.inf])
    assert len({states.tobytes() for states in ranking}) == len(ranking)


def test_the_clique_tree_refuses_before_it_allocates_past_the_limit():
    problem = dense_problem(3, variables=400, zeros=0.0)

    with pytest.raises(OverBudgetError, match="clique tree"):
        run_solver(solver_named("clique-tree"), problem, 10**5, memory_limit=2**24)
