"""The solver for spin glasses, against enumeration and elimination."""

from contextlib import closing
from itertools import islice, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from anytime_mpe.inference.driver import finish, step_through
from anytime_mpe.inference.memory import MemoryBudget, OverBudgetError
from anytime_mpe.inference.problem import PackedModel, Problem
from anytime_mpe.inference.simplify.pipeline import conditioned
from anytime_mpe.inference.spins.ising_form import ising_form
from anytime_mpe.inference.spins.multilevel import Multilevel
from anytime_mpe.inference.task import Incumbent, Task, Workspace
from anytime_mpe.kernels.network import score
from anytime_mpe.kernels.spins.glass import score_members
from anytime_mpe.model.model import Model
from anytime_mpe.solvers.registry import solver_named
from tests.reference import brute_force, random_findings, random_problem, run_solver
from tests.solvers.test_local_search import ODD_PROBLEMS, problem_of

SOLVER = solver_named("renormalisation")
seeds = st.integers(0, 10**6)


def model_with(sizes, scopes, log10_tables):
    starts = np.cumsum([0, *map(len, scopes)])
    return Model(sizes, starts, np.concatenate(scopes), 10.0 ** np.concatenate(log10_tables))


def binary_problem(seed, variables=12):
    """Tables of up to four variables, with evidence, ties and one-state variables by chance."""
    rng = np.random.default_rng(seed)
    sizes = rng.choice([1, 2], variables, p=[0.1, 0.9])
    arities = rng.choice([1, 2, 2, 2, 3, 4], rng.integers(1, 3 * variables))
    scopes = [rng.choice(variables, arity, replace=False) for arity in arities]
    decimals = rng.choice([0, 9])
    tables = [rng.normal(size=sizes[scope].prod()).round(decimals) for scope in scopes]
    model = model_with(sizes, scopes, tables)
    return Problem(PackedModel(model), random_findings(model, seed))


def grid(seed, rows, columns, couplings=None, field=0.1):
    rng, cells = np.random.default_rng(seed), np.arange(rows * columns).reshape(rows, columns)
    pairs = [
        pair for own in (cells, cells.T) for pair in zip(own[:-1].flat, own[1:].flat, strict=True)
    ]
    weights = rng.choice(couplings, len(pairs)) if couplings else rng.uniform(-1, 1, len(pairs))
    tables = [*np.outer(weights, [1, -1, -1, 1]), *rng.uniform(-field, field, (cells.size, 2))]
    return problem_of(model_with([2] * cells.size, pairs + [[cell] for cell in cells.flat], tables))


def reaches(problem, optimum, slices):
    with closing(step_through(SOLVER, problem)) as steps:
        wanted = pytest.approx(optimum, abs=1e-8)
        return any(best.log10_prob == wanted for best, *_ in islice(steps, slices))


@given(seed=seeds)
def test_the_ising_form_scores_as_the_network_does_but_for_a_constant(seed):
    memory = MemoryBudget(2**30)
    net = finish(conditioned(binary_problem(seed, variables=7), memory)).net
    form = finish(ising_form(net, memory))
    assignments = [np.array(states, np.int64) for states in product([0, 1], repeat=len(net.sizes))]
    scores = np.empty(len(assignments))

    score_members(form.glass, np.array([form.spins(states) for states in assignments]), scores)

    assert np.ptp(scores - [score(net, states) for states in assignments]) < 1e-9


@pytest.mark.parametrize("make", [binary_problem, random_problem])
@given(seed=seeds)
def test_it_reaches_the_optimum_of_small_models(make, seed):
    problem = make(seed)

    assert reaches(problem, brute_force(problem), 150)


@pytest.mark.parametrize("case", ODD_PROBLEMS)
def test_odd_models_get_their_optimum_or_no_answer(case):
    problem = problem_of(*ODD_PROBLEMS[case])

    assert run_solver(SOLVER, problem, 30)[0] == pytest.approx(brute_force(problem))


def test_windows_alone_reach_the_optimum_of_a_grid():
    problem, memory = grid(0, 10, 30, field=1), MemoryBudget(2**30)
    reduction = finish(conditioned(problem, memory))
    form = finish(ising_form(reduction.net, memory))
    levels, spins = Multilevel(form.glass, memory, seed=0), np.ones(300, np.int8)

    for centre in 2 * [*range(0, 300, 13)]:
        spins = finish(levels.search_window(form.glass, spins, centre, 100, 20, patience=2))

    optimum, _ = run_solver(solver_named("clique-tree"), problem, 10_000)
    assert problem.score(reduction.lift(form.states(spins))) == pytest.approx(optimum)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("kind", [{}, {"couplings": [-1, 1], "field": 0}])
def test_it_reaches_the_optimum_of_a_grid(seed, kind):
    problem = grid(seed, 10, 30, **kind)
    optimum, bound = run_solver(solver_named("clique-tree"), problem, 10_000)

    assert bound == pytest.approx(optimum)
    assert reaches(problem, optimum, 1000)


def test_it_improves_on_a_better_answer_from_elsewhere():
    """Its own first rounds fall short of that answer, so only a crossover can beat it."""
    problem = grid(0, 50, 50)
    *_, (good, *_) = islice(step_through(SOLVER, problem, seed=1), 300)
    spoilt = good.states.copy()
    spoilt[0] ^= 1
    given_answer = Incumbent(spoilt, problem.score(spoilt))
    task = Task(Workspace(problem, MemoryBudget(2**30), best=given_answer))

    found = [step.states for step in islice(SOLVER.search(task), 20) if step]

    assert run_solver(SOLVER, problem, 20)[0] < given_answer.log10_prob < good.log10_prob
    assert max(problem.score(s) for s in found if s is not None) >= good.log10_prob - 1e-9


def test_it_asks_before_it_allocates():
    with pytest.raises(OverBudgetError):
        run_solver(SOLVER, grid(0, 30, 30), 50, memory_limit=2**20 // 2)
