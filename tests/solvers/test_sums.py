"""The solvers of marginal MAP and posteriors, against enumeration and plain elimination."""

import math
from contextlib import ExitStack, contextmanager
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from anytime_mpe.inference.objectives import MarginalMap, Marginals
from anytime_mpe.inference.problem import PackedModel, Problem
from anytime_mpe.inference.sums.projection import Projected
from anytime_mpe.inference.sums.runs import Runs
from anytime_mpe.model.evidence import Findings
from anytime_mpe.model.model import Model
from anytime_mpe.solvers.registry import solver_named, solver_names
from tests.reference import dense_problem, model_of, random_findings, random_model, random_problem
from tests.sums import all_news, eliminated, enumerated, true_posteriors

seeds = st.integers(0, 2**31)
small_problems = st.builds(random_problem, seeds) | st.builds(dense_problem, seeds)
TOLERANCE = 1e-8


def nothing(*_):
    yield


@contextmanager
def little_room(entries=64):
    """As if the model were large, so that bounds, search and sampling have to do the work."""
    limits = {
        "solvers.marginal_search.lay_out_by_model_order": nothing,
        "solvers.sum_tree.lay_out_by_model_order": nothing,
        "inference.sums.projection.ELIMINATED_ENTRIES": 0,
        "inference.sums.projection.ENTRIES_PER_TABLE_ENTRY": 0,
        "inference.sums.scoring.EXACT_ENTRIES": entries,
        "inference.bounds.mini_buckets.FIRST_EFFORT": entries,
        "inference.bounds.mini_buckets.FIRST_EFFORT_PER_ENTRY": 0,
        "inference.bounds.mini_buckets.EFFORT_GROWTH": 2,
        "solvers.importance_sampling.FIRST_EFFORT": 0,
    }
    with ExitStack() as stack:
        for name, value in limits.items():
            stack.enter_context(patch(f"anytime_mpe.{name}", value))
        yield


def banded_problem(seed):
    """25 to 150 variables, each joined to a few of those shortly before it."""
    rng = np.random.default_rng([seed, 3])
    count, directed, zeros = rng.integers(25, 151), rng.random() < 0.5, rng.choice([0, 0, 0.03])
    sizes, scopes, tables = rng.choice([1, 2, 2, 2, 2, 3], count), [], []
    for child in range(count):
        near = np.arange(max(0, child - 7), child)
        scopes.append([*rng.choice(near, min(len(near), rng.integers(1, 4)), replace=False), child])
        table = rng.lognormal(0, 1.5, sizes[scopes[-1]])
        table *= (rng.random(table.shape) >= zeros) | (table == table.max(-1, keepdims=True))
        tables.append((table / table.sum(-1, keepdims=True) if directed else table).ravel())
    starts = np.cumsum([0, *map(len, scopes)])
    model = Model(sizes, starts, np.concatenate(scopes), np.concatenate(tables), directed=directed)
    return Problem(PackedModel(model), random_findings(model, seed))


def some_variables(problem, seed, most=math.inf):
    rng, count = np.random.default_rng([seed, 4]), len(problem.observed)
    return np.sort(rng.choice(count, rng.integers(min(count, most) + 1), replace=False))


def check_claims(news, table, variables):
    assert news.bound >= table.max() - TOLERANCE
    for states, log10_prob, is_exact in [*news.answers, *(news.ranking or ())]:
        truth = table[tuple(states[variables])]
        assert log10_prob <= truth + TOLERANCE
        assert not is_exact or log10_prob == pytest.approx(truth, abs=TOLERANCE)


def check_proof(problem, variables, top_k, table):
    news = all_news(solver_named("marginal-search"), problem, MarginalMap(variables, top_k), 10**5)
    check_claims(news, table, variables)
    assert news.bound == pytest.approx(table.max(), abs=TOLERANCE)
    assert news.best.log10_prob == pytest.approx(table.max(), abs=TOLERANCE)
    if top_k > 1 and table.max() > -math.inf:
        best = np.sort(table[table > -math.inf])[::-1][:top_k]
        assert [answer.log10_prob for answer in news.ranking] == pytest.approx(best, abs=TOLERANCE)
        assert len({answer.states[variables].tobytes() for answer in news.ranking}) == len(best)


@given(small_problems, seeds, st.sampled_from([1, 1, 4]), st.booleans())
def test_marginal_search_proves_the_best(problem, seed, top_k, is_cramped):
    variables = some_variables(problem, seed)
    with little_room() if is_cramped else ExitStack():
        check_proof(problem, variables, top_k, enumerated(problem, variables))


@settings(max_examples=20)
@given(seeds, st.sampled_from([1, 3]))
def test_marginal_search_on_larger_networks(seed, top_k):
    problem = banded_problem(seed)
    variables = some_variables(problem, seed, most=10)
    with little_room(2000):
        check_proof(problem, variables, top_k, eliminated(problem, variables))


@pytest.mark.parametrize("name", ["marginal-lns", *solver_names()])
@settings(max_examples=15)
@given(small_problems, seeds, st.sampled_from([4, 2**20]))
def test_other_solvers_claim_no_more_than_the_sum(name, problem, seed, entries):
    variables, solver = some_variables(problem, seed), solver_named(name)
    solver = solver if name == "marginal-lns" else Projected(solver)
    with little_room(entries):
        news = all_news(solver, problem, MarginalMap(variables), 40)

    check_claims(news, enumerated(problem, variables), variables)


@pytest.mark.parametrize("seed", range(6))
def test_neighbourhoods_reach_the_best_sum(seed):
    problem = banded_problem(seed)
    variables = np.arange(0, len(problem.observed), len(problem.observed) // 9)
    table = eliminated(problem, variables)
    with little_room(2**20):
        news = all_news(solver_named("marginal-lns"), problem, MarginalMap(variables), 400)

    check_claims(news, table, variables)
    assert news.best.log10_prob == pytest.approx(table.max(), abs=TOLERANCE)


def test_a_sum_that_is_too_wide_gives_a_lower_bound():
    packed, variables = dense_problem(1, variables=14, zeros=0.0).packed, np.arange(2)
    problem = Problem(packed, Findings(np.full(14, -1)))
    for entries in (16, 2**27):
        with little_room(entries):
            news = all_news(solver_named("marginal-lns"), problem, MarginalMap(variables), 40)

        check_claims(news, enumerated(problem, variables), variables)
        assert news.best.is_exact == (entries > 16)


def check_posteriors(problem, targets, table_over):
    total = float(table_over(problem, []))
    news = all_news(solver_named("sum-tree"), problem, Marginals(targets=targets), 10**4)
    assert news.bound == pytest.approx(total, abs=TOLERANCE)
    if total > -math.inf:
        (beliefs,) = news.beliefs
        assert beliefs.doubt == 0
        assert beliefs.probabilities == pytest.approx(true_posteriors(problem, targets, table_over))


@given(small_problems, seeds, st.booleans())
def test_the_sum_tree_is_exact(problem, seed, is_cramped):
    with little_room() if is_cramped else ExitStack():
        check_posteriors(problem, some_variables(problem, seed), enumerated)


@settings(max_examples=12)
@given(seeds)
def test_the_sum_tree_on_larger_networks(seed):
    problem = banded_problem(seed)
    check_posteriors(problem, some_variables(problem, seed, most=3), eliminated)


@pytest.mark.parametrize("seed", range(3))
def test_the_downward_pass_over_many_slices(seed):
    problem = dense_problem(seed, variables=15, zeros=0.0)
    with patch("anytime_mpe.inference.elimination.eliminator.SLICE_WORK", 1000):
        check_posteriors(problem, np.arange(0, 15, 4), eliminated)


@pytest.mark.parametrize("name", ["sum-product", "importance-sampling", "annealed-gibbs"])
@given(small_problems, seeds, st.sampled_from([2, 3, 16]))
def test_estimators_keep_valid_bounds(name, problem, seed, width):
    check_estimates(name, problem, some_variables(problem, seed), width, enumerated)


@settings(max_examples=12)
@given(seeds, st.sampled_from([2, 64]))
def test_the_sampler_keeps_valid_bounds_on_larger_networks(seed, width):
    problem = banded_problem(seed)
    targets = some_variables(problem, seed, most=3)
    check_estimates("importance-sampling", problem, targets, width, eliminated)


def check_estimates(name, problem, targets, width, table_over):
    with little_room(8), patch("anytime_mpe.solvers.importance_sampling.LEAST_WIDTH", width):
        news = all_news(
            solver_named(name),
            problem,
            Marginals(targets=targets),
            15 if name == "annealed-gibbs" else 150,
        )

    check_claims(news, total := table_over(problem, []), [])
    if total > -math.inf:
        truth = true_posteriors(problem, targets, table_over)
        for beliefs in news.beliefs:
            assert beliefs.probabilities.sum() == pytest.approx(len(targets))
            assert (beliefs.bounds[:, 0] <= truth + TOLERANCE).all()
            assert (beliefs.bounds[:, 1] >= truth - TOLERANCE).all()
            if beliefs.doubt == 0:
                assert beliefs.probabilities == pytest.approx(truth)
                assert beliefs.log10_evidence == pytest.approx(total)


@pytest.mark.parametrize("seed", range(4))
def test_runs_of_a_narrow_beam_have_no_bias(seed):
    model = (
        model_of(dense_problem(seed, zeros=0.0)) if seed % 2 else random_model(seed, 10, 0.0, True)
    )
    observed = np.where(np.arange(10) % 4 == 0, 0, -1)
    problem, targets = Problem(PackedModel(model), Findings(observed)), np.arange(10)
    with (
        little_room(8),
        patch("anytime_mpe.inference.bounds.mini_buckets.EFFORT_GROWTH", 1),
        patch.multiple("anytime_mpe.solvers.importance_sampling", LEAST_WIDTH=4, LEAST_RUNS=999),
    ):
        question = Marginals(targets=targets)
        news = all_news(solver_named("importance-sampling"), problem, question, 1000)
    runs = Runs(model.sizes.sum())
    for beliefs in news.beliefs:
        runs.add(beliefs)

    assert runs.mean().probabilities == pytest.approx(true_posteriors(problem, targets), abs=0.05)
    assert runs.mean().log10_evidence == pytest.approx(enumerated(problem, []), abs=0.05)


@pytest.mark.parametrize("strength", [1, 8])
@pytest.mark.parametrize("seed", range(4))
def test_the_replicas_agree_with_enumeration_whether_they_mix_or_not(seed, strength):
    rng, sizes = np.random.default_rng(seed), [1, 2, 2, 2, 2, 3, 3, 4]
    states = {f"v{at}": list("abcd"[:size]) for at, size in enumerate(sizes)}
    scopes = [rng.choice(8, rng.integers(2, 4), replace=False) for _ in range(12)]
    factors = [
        ([f"v{at}" for at in own], rng.lognormal(0, strength, np.take(sizes, own)))
        for own in scopes
    ]
    observed = np.where(np.arange(8) == 2, 1, -1)
    problem = Problem(PackedModel(Model.markov(states, factors)), Findings(observed))
    news = all_news(solver_named("annealed-gibbs"), problem, Marginals(targets=np.arange(8)), 50)
    last, truth = news.beliefs[-1], np.array(true_posteriors(problem, range(8)))
    low, high = last.ends.T

    assert last.probabilities == pytest.approx(truth, abs=0.08)
    assert ((low - 0.01 <= truth) & (truth <= high + 0.01)).all()
    assert last.log10_evidence == pytest.approx(enumerated(problem, []), abs=0.25)


def test_belief_propagation_is_right_on_a_tree():
    rng, states = np.random.default_rng(0), {f"v{v}": list("abc") for v in range(8)}
    factors = [([f"v{rng.integers(v)}", f"v{v}"], rng.random((3, 3))) for v in range(1, 8)]
    problem = Problem(PackedModel(Model.markov(states, factors)), Findings(np.full(8, -1), {}))
    beliefs = all_news(
        solver_named("sum-product"), problem, Marginals(targets=np.arange(8)), 99
    ).beliefs[-1]

    assert beliefs.probabilities == pytest.approx(true_posteriors(problem, range(8)), abs=1e-4)
    assert beliefs.log10_evidence == pytest.approx(enumerated(problem, []), abs=1e-4)
    assert beliefs.doubt > 0


@pytest.mark.parametrize("name", ["sum-tree", "importance-sampling"])
def test_a_sum_never_underflows_to_impossible(name):
    """Only the state that is 1e-600 times less likely at first survives the last table."""
    states = {name: ["x", "y"] for name in "abcd"}
    same, tiny = np.eye(2), [[1.0, 0.0], [0.0, 1e-300]]
    factors = [(["a", "b"], tiny), (["b", "c"], tiny), (["c", "d"], same), (["d"], [0.0, 1.0])]
    problem = Problem(PackedModel(Model.markov(states, factors)), Findings(np.full(4, -1), {}))
    news = all_news(solver_named(name), problem, Marginals(targets=np.arange(4)), 99)

    assert news.best.log10_prob == pytest.approx(-600)
    assert news.beliefs[0].probabilities.tolist() == pytest.approx([0, 1] * 4)
