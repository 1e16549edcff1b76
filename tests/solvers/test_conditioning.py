"""The solver ``conditioning`` against enumeration: whole, stopped early, shared and repeatable."""

import math
from contextlib import ExitStack, closing
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import anytime_mpe as mpe
from anytime_mpe.inference.memory import MemoryBudget
from anytime_mpe.inference.objectives import Incumbent, Marginals
from anytime_mpe.inference.problem import PackedModel, Problem
from anytime_mpe.inference.shared_work import SharedWorkTable
from anytime_mpe.inference.sums.open_branches import OpenBranches
from anytime_mpe.inference.task import Task, Workspace
from anytime_mpe.model.evidence import Findings
from anytime_mpe.model.model import Model
from anytime_mpe.solvers.conditioning import ConditionedSum
from tests.logic_models import gate_model
from tests.reference import SHARED, dense_problem, needs_shared, random_findings, random_problem
from tests.solvers.test_sums import banded_problem, some_variables
from tests.sums import all_news, eliminated, enumerated, true_posteriors

seeds = st.integers(0, 2**31)


def gate_problem(seed):
    model = gate_model(seed)
    return Problem(PackedModel(model), random_findings(model, seed))


problems = st.one_of(st.builds(own, seeds) for own in (random_problem, dense_problem, gate_problem))


def always_splitting():
    """As if every branch were large, and any split paid."""
    stack = ExitStack()
    stack.enter_context(patch("anytime_mpe.solvers.conditioning.SPLIT_MAY_COST", (99, 99)))
    stack.enter_context(patch.object(OpenBranches, "has_idle_threads", True))
    limits = {"REWRITE_COST": 0, "TRIAL_COST": 100}
    stack.enter_context(patch.multiple("anytime_mpe.inference.sums.branches", **limits))
    return stack


def check_exact(news, problem, targets, table_over=enumerated):
    total = float(table_over(problem, []))
    assert news.bound == pytest.approx(total, abs=1e-8)
    if total > -math.inf:
        (beliefs,) = news.beliefs
        assert (beliefs.doubt, beliefs.log10_evidence) == (0, news.bound)
        assert beliefs.probabilities == pytest.approx(true_posteriors(problem, targets, table_over))


@given(problems, seeds, st.sampled_from([0, 30, 1e9]))
def test_it_is_exact_however_far_it_splits(problem, seed, leaf_cost):
    targets = some_variables(problem, seed)
    leaf_cost += 20 * (problem.net.sizes.prod() > 500)

    with always_splitting():
        news = all_news(ConditionedSum(leaf_cost), problem, Marginals(targets=targets), 10**6)

    check_exact(news, problem, targets)


@settings(max_examples=12)
@given(seeds)
def test_it_is_exact_on_larger_networks_in_short_slices(seed):
    problem = banded_problem(seed)
    targets = some_variables(problem, seed)[:4]

    with patch("anytime_mpe.inference.exact.contraction.SLICE_WORK", 250):
        news = all_news(ConditionedSum(), problem, Marginals(targets=targets), 10**6)

    check_exact(news, problem, targets, eliminated)


def complete_graph(seed, sizes, spread=1.0, zeros=0.0):
    rng, states = np.random.default_rng(seed), {str(v): range(n) for v, n in enumerate(sizes)}
    factors = []
    for scope in zip(*np.triu_indices(len(sizes), 1), strict=True):
        shape = [sizes[v] for v in scope]
        table = 10 ** rng.uniform(-spread, 0, shape) * (rng.random(shape) >= zeros)
        factors.append((list(map(str, scope)), table))
    model = Model.markov(states, factors)
    return Problem(PackedModel(model), Findings(np.full(len(sizes), -1)))


@pytest.mark.parametrize("spread", [1, 8, 25, 300])
@pytest.mark.parametrize("sizes", [[2] * 16, [3, 5, 2, 7, 4, 3, 2, 6], [600, 3, 9, 2]])
def test_large_products_are_exact_however_extreme_their_entries(sizes, spread):
    problem, targets = complete_graph(spread, sizes, spread, zeros=0.03), np.arange(4)

    news = all_news(ConditionedSum(), problem, Marginals(targets=targets), 10**6)

    check_exact(news, problem, targets)


def test_the_probability_of_the_evidence_is_exact_before_the_posteriors_are():
    problem = complete_graph(0, [2] * 20)
    space = Workspace(problem, MemoryBudget(2**28), Marginals(targets=np.arange(20)))

    with closing(space):
        first, last = filter(None, ConditionedSum().search(Task(space)))

    assert first.beliefs is None and first.states.is_exact
    assert first.log10_upper_bound == last.beliefs.log10_evidence


def test_it_splits_a_sum_that_does_not_fit_in_the_memory():
    problem, targets = complete_graph(0, [2] * 19), np.arange(2)

    news = all_news(ConditionedSum(), problem, Marginals(targets=targets), 10**6, memory=2**21)

    check_exact(news, problem, targets)


@settings(max_examples=40)
@given(st.builds(dense_problem, seeds) | st.builds(gate_problem, seeds), seeds)
def test_workers_share_the_branches_and_take_over_from_one_that_stops(problem, seed):
    """Whenever it is stopped, all that it has claimed is a lower bound."""
    rng, targets, table = np.random.default_rng(seed), np.arange(3), SharedWorkTable()
    total, finals = float(enumerated(problem, [])), []
    start = Incumbent(np.zeros_like(problem.observed))
    with always_splitting(), ExitStack() as stack:
        runs = []
        for worker in range(3):
            space = Workspace(
                problem, MemoryBudget(2**28), Marginals(targets=targets), start, table
            )
            task = Task(stack.enter_context(closing(space)), worker)
            runs.append(stack.enter_context(closing(ConditionedSum(40).search(task))))
        while runs:
            run = runs[rng.integers(len(runs))]
            if len(runs) > 1 and rng.random() < 0.02:
                run.close()
            if (progress := next(run, run)) is run:
                runs.remove(run)
            elif progress and progress.log10_upper_bound < math.inf:
                finals.append(progress)
            elif progress:
                assert progress.beliefs is None and not progress.states.is_exact
                assert progress.states.log10_prob <= total + 1e-9

    assert finals
    for final in finals:
        assert final.log10_upper_bound == pytest.approx(total)
    if total > -math.inf:
        assert finals[-1].beliefs
        for beliefs in filter(None, (final.beliefs for final in finals)):
            assert beliefs.probabilities == pytest.approx(true_posteriors(problem, targets))


@pytest.mark.parametrize("budget", [{"deadline": 60}, {"work": 1e10, "seed": 3}])
def test_the_default_plan_is_exact_where_no_clique_tree_fits(budget):
    problem = complete_graph(1, [2] * 21)
    net = problem.net
    model = Model(net.sizes, net.slot_start, net.slot_variable, problem.packed.probabilities)

    with mpe.Engine(workers=2) as engine:
        found = engine.posteriors(model, of=["0"], memory_limit="8MB", **budget)

    assert found.exact
    expected = true_posteriors(problem, [0], eliminated)
    assert list(found.probabilities["0"].values()) == pytest.approx(expected)


@needs_shared
@pytest.mark.parametrize(("name", "probability"), [("cea9601", 0.00148409), ("edfpa14o", 0.297057)])
def test_wide_fault_trees_agree_with_scram(name, probability):
    model = mpe.load(SHARED / "fault-trees" / f"{name}.xml")

    found = mpe.posteriors(model, {"r1": "failed"}, work=1e9)

    assert found.exact
    assert 10**found.log10_evidence == pytest.approx(probability, rel=1e-5)
