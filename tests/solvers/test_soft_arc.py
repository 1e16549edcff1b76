from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from anytime_mpe.inference.bounds.cost_shifting import start_cost_shifter
from anytime_mpe.inference.candidates import accept
from anytime_mpe.inference.driver import finish
from anytime_mpe.inference.memory import MemoryBudget
from anytime_mpe.inference.search import confinement, soft_arc_dfs
from anytime_mpe.inference.search.confinement import search_confined
from anytime_mpe.inference.search.soft_arc_dfs import start_descent
from anytime_mpe.inference.simplify.pipeline import conditioned
from anytime_mpe.inference.task import Task, Workspace
from anytime_mpe.kernels.network import score
from anytime_mpe.solvers.registry import solver_named
from tests.reference import brute_force, dense_problem, random_problem, run_solver
from tests.solvers.test_clause_learning import problem_from

seeds = st.integers(0, 10**6)


def pairwise_problem(seed):
    """Five variables, some with states for more than one block, and tables with zeros or ties."""
    rng = np.random.default_rng(seed)
    sizes, zeros, levels = rng.integers(1, 19, 5), rng.choice([0, 0.3, 0.8]), rng.choice([3, 999])
    scopes = [*combinations(range(5), 2), (0, 2, 4)]
    shapes = [sizes[list(scope)] for scope in scopes]
    tables = [rng.integers(1, levels, own) * (rng.random(own) >= zeros) / 3 for own in shapes]
    return problem_from(sizes, zip(scopes, tables, strict=True))


def islands(seed, count, size):
    """Frustrated cliques, in a ring of variables that each have a clear best state."""
    rng, factors = np.random.default_rng(seed), []
    ring = range(count * size, count * (3 * size + 1))
    for island in range(count):
        members = [*range(island * size, (island + 1) * size), ring[island * (2 * size + 1)]]
        factors += [(pair, rng.random((3, 3))) for pair in combinations(members, 2)]
    for place, own in enumerate(ring):
        factors.append(([own], np.array([1, 0.01, 0.01])))
        factors += [((ring[place - far], own), 1 + rng.random((3, 3))) for far in (1, 2)]
    return problem_from([3] * ring.stop, factors)


problems = seeds.map(random_problem) | seeds.map(dense_problem) | seeds.map(pairwise_problem)


def shifted(problem, memory):
    """The problem with no positive score, or None if that shows it to be impossible."""
    if (reduction := finish(conditioned(problem, memory))) is None:
        return None
    shifter = finish(start_cost_shifter(reduction, memory))
    finish(shifter.sweep(-np.inf))
    return shifter.reduction if shifter.bound > -np.inf else None


@given(problems, seeds, st.booleans())
def test_search_alone_is_exact_in_any_direction_and_in_the_shortest_dives(problem, seed, dives):
    memory, optimum, best = MemoryBudget(2**30), brute_force(problem), -np.inf
    if (reduction := shifted(problem, memory)) is None:
        assert optimum == -np.inf
        return
    net = reduction.net
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(soft_arc_dfs, "PATIENCE", 1e-9)
        patch.setattr(soft_arc_dfs, "SLICE_WORK", 2000)
        descent = finish(start_descent(net, memory))
        descent.restart(np.random.default_rng(seed).permutation(len(net.sizes)), 1.0, dives)
        while not descent.finished:
            if (states := finish(descent.step(best + 1e-10))) is not None:
                best = score(net, states)
            assert descent.bound >= optimum - 1e-11

    assert best == pytest.approx(optimum, abs=1e-9)
    assert descent.bound == pytest.approx(optimum, abs=1e-9)


def confined(problem):
    """The best score and the lowest bound of confined search alone."""
    task = Task(Workspace(problem, MemoryBudget(2**30)))
    if (reduction := shifted(problem, task.memory)) is None:
        return -np.inf, -np.inf
    states, bounds = np.zeros(len(reduction.net.sizes), np.int64), []
    for progress in search_confined(task, reduction, states, solver_named("soft-arc").search):
        if progress is not None:
            accept(progress, task.workspace)
            bounds.append(progress.log10_upper_bound)
    return task.best.log10_prob, min(bounds)


@given(problems)
def test_confined_search_is_exact_if_its_region_may_grow(problem):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(confinement, "LARGEST_SHARE", 1.0)

        assert confined(problem) == pytest.approx((brute_force(problem),) * 2, abs=1e-9)


def test_the_work_on_separate_hard_places_adds_up_and_does_not_multiply():
    problem = islands(0, count=12, size=7)
    optimum, _ = run_solver(solver_named("clique-tree"), problem, 10**6)

    assert run_solver(solver_named("soft-arc"), problem, 5000) == pytest.approx((optimum,) * 2)
