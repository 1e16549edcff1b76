"""Annealing of many replicas at once, against enumeration."""

from functools import partial
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import anytime_mpe as mpe
from anytime_mpe.inference.driver import finish
from anytime_mpe.inference.memory import MemoryBudget
from anytime_mpe.inference.problem import PackedModel, Problem
from anytime_mpe.inference.spins import replica_rounds
from anytime_mpe.inference.spins import replicas as ensembles
from anytime_mpe.inference.spins.core import core_of
from anytime_mpe.inference.spins.ising_form import ising_form
from anytime_mpe.inference.spins.replica_rounds import suits_replicas
from anytime_mpe.inference.spins.replicas import ensemble_of
from anytime_mpe.kernels.spins import replicas
from anytime_mpe.kernels.spins.glass import score_members
from anytime_mpe.model.evidence import resolve_evidence
from anytime_mpe.policies.planning.allocation import FAVOURITE_SHARE
from anytime_mpe.policies.planning.prospects import SolverGains
from anytime_mpe.solvers.registry import solver_named
from tests.reference import brute_force, random_findings, run_solver
from tests.solvers.test_renormalisation import model_with


def pairwise(rng, variables, pairs, sizes=(2,), spread=0.0):
    sizes = rng.choice(sizes, variables)
    scopes = [rng.choice(variables, 2, replace=False) for _ in range(pairs)]
    scopes += [[variable] for variable in range(0, variables, 3)]
    tables = [rng.normal(0, rng.lognormal(0, spread), sizes[scope].prod()) for scope in scopes]
    return model_with(sizes, scopes, np.clip(np.concatenate(tables), -250, 250)[None])


@given(st.integers(0, 10**6))
def test_it_finds_the_optimum_with_evidence_and_uneven_couplings(seed):
    rng = np.random.default_rng(seed)
    model = pairwise(rng, 10, rng.integers(1, 25), (1, 2, 2, 2, 2), spread=rng.choice([0, 1]))
    problem = Problem(PackedModel(model), random_findings(model, seed))
    assert suits_replicas(problem.net)

    best, _ = run_solver(solver_named("annealing"), problem, 15)

    assert best == pytest.approx(brute_force(problem))


def glass_of(model):
    net = Problem(PackedModel(model), resolve_evidence(model, {})).net
    return finish(ising_form(net, MemoryBudget(2**26))).glass


def scores(glass, members):
    found = np.empty(len(members))
    score_members(glass, np.ascontiguousarray(members, np.int8), found)
    return found


def all_spins(glass):
    return np.array(list(product((1, -1), repeat=len(glass.field))), np.int8)


def cut_model(edges, weights):
    return model_with([2] * (np.max(edges) + 1), edges, np.outer(weights, [0, 1, 1, 0]))


def hub_model(rng, variables):
    """Each variable is joined to some earlier ones, most likely to those with many neighbours."""
    edges = [(0, 1)]
    for variable in range(2, variables):
        ends = {edges[at][rng.integers(2)] for at in rng.integers(len(edges), size=6)}
        edges += [(end, variable) for end in ends]
    return cut_model(edges, rng.choice([-1.0, 1.0], len(edges)))


def cooled(glass, sweeps):
    ensemble = finish(ensemble_of(glass, MemoryBudget(2**26), 1))
    ensemble.randomise()
    for heat in np.linspace(1, 0, 20):
        ensemble.sweep(heat, sweeps // 20)
    return finish(ensemble.ranked())


@given(st.integers(0, 10**6), st.booleans())
def test_the_core_scores_as_the_whole_with_the_removed_spins_at_their_best(seed, has_fields):
    rng = np.random.default_rng(seed)
    edges = [rng.choice(10, 2, replace=False) for _ in range(rng.integers(1, 32))]
    glass = glass_of(cut_model(edges, rng.normal(size=len(edges)).round(rng.choice([0, 9]))))
    glass.field[::2] = has_fields * rng.normal(size=len(glass.field[::2]))
    core = finish(core_of(glass, MemoryBudget(2**26)))
    members = all_spins(core.glass)
    lifted = np.array([core.lift(spins) for spins in members])

    assert np.ptp(scores(glass, lifted) - scores(core.glass, members)) < 1e-9
    assert scores(glass, lifted).max() == pytest.approx(scores(glass, all_spins(glass)).max())
    assert np.array_equal(core.project(lifted), members)
    assert (np.diff(core.glass.link_start) + (core.glass.field != 0) > 3).all()


def test_the_replicas_are_ranked_by_their_true_scores():
    glass = glass_of(pairwise(np.random.default_rng(0), 200, 900, spread=2))
    found = scores(glass, cooled(glass, 20))

    assert (np.diff(found) < 1e-9).all() and found[0] > found[-1]


def test_a_sweep_is_the_same_as_python(monkeypatch):
    glass = glass_of(pairwise(np.random.default_rng(0), 40, 120))
    compiled = cooled(glass, 20)
    for name in ("measure_nodes", "round_links", "run_sweeps", "tally_losses"):
        monkeypatch.setattr(ensembles, name, getattr(replicas, name).__wrapped__)
    with np.errstate(over="ignore"):
        assert np.array_equal(cooled(glass, 20), compiled)
    assert len(np.unique(compiled, axis=0)) > 1


def test_with_hubs_the_discount_is_worth_more_than_four_times_the_sweeps(monkeypatch):
    glass = glass_of(hub_model(np.random.default_rng(0), 1500))
    discounted = scores(glass, cooled(glass, 500)).mean()
    monkeypatch.setattr(ensembles, "DISCOUNTS", (0, 0, 0))
    monkeypatch.setattr(ensembles, "TEMPERATURES", (0, 0.11, 0.85))

    assert discounted > scores(glass, cooled(glass, 2000)).mean()


def test_its_generations_reach_the_optimum_of_a_long_strip_repeatably():
    cells = np.arange(600).reshape(-1, 10)
    edges = np.c_[
        np.r_[cells[1:].flat, cells[:, 1:].flat], np.r_[cells[:-1].flat, cells[:, :-1].flat]
    ]
    model = cut_model(edges, np.random.default_rng(0).normal(size=len(edges)))
    with mpe.Engine(workers=1) as engine:
        solve = partial(engine.solve, model, {model.variables[55]: 1})
        first, again = (solve(solvers=["annealing"], work=10**8, seed=0) for _ in range(2))
        exact = solve(solvers=["clique-tree"], deadline=600)

    assert first.assignment == again.assignment
    assert first.log10_prob == pytest.approx(exact.log10_prob)


def test_reheats_adapt_to_an_independent_set_whose_penalties_outweigh_its_gains(monkeypatch):
    rng = np.random.default_rng(0)
    edges = [rng.choice(1000, 2, replace=False) for _ in range(10_000)]
    gains = np.outer(rng.uniform(0.5, 1.5, 1000), [0, 1])
    tables = [*np.tile([0, 0, 0, -3.0], (len(edges), 1)), *gains]
    model = model_with([2] * 1000, [*edges, *np.arange(1000)[:, None]], tables)
    with mpe.Engine(workers=1) as engine:
        solve = partial(engine.solve, model, solvers=["annealing"], work=4 * 10**8, seed=0)
        adapted = solve()
        monkeypatch.setattr(replica_rounds, "ADAPTATION", 0)

        assert adapted.log10_prob > solve().log10_prob + 0.2


def test_the_next_query_favours_the_solver_that_gained_most():
    model = pairwise(np.random.default_rng(1), 1000, 6000)
    with mpe.Engine(workers=2) as engine:
        with engine.submit(model, deadline=600) as query:
            next(own for own in query if SolverGains(own.trace).leader() not in (None, "greedy"))
        leader = SolverGains(query.result().trace).leader()
        again, repeatable = engine.solve(model, gap=1e9, deadline=600), engine.solve(model, work=1)

    assert max(lineup.get(leader, 0) for lineup in again.plan.lineups) >= FAVOURITE_SHARE
    assert FAVOURITE_SHARE not in [own.get(leader) for own in repeatable.plan.lineups]
