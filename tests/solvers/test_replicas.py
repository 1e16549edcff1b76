"""Annealing of many replicas at once, against enumeration."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import anytime_mpe as mpe
from anytime_mpe.inference.driver import finish
from anytime_mpe.inference.memory import MemoryBudget
from anytime_mpe.inference.problem import PackedModel, Problem
from anytime_mpe.inference.spins.ising_form import ising_form
from anytime_mpe.inference.spins.replica_rounds import suits_replicas
from anytime_mpe.inference.spins.replicas import Ensemble
from anytime_mpe.kernels.spins import replicas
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


def test_a_sweep_is_the_same_as_python(monkeypatch):
    model = pairwise(np.random.default_rng(0), 40, 120)
    net = Problem(PackedModel(model), resolve_evidence(model, {})).net
    glass, found = finish(ising_form(net, MemoryBudget(2**26))).glass, []
    for sweeps in (replicas.run_sweeps, replicas.run_sweeps.__wrapped__):
        monkeypatch.setattr("anytime_mpe.inference.spins.replicas.run_sweeps", sweeps)
        ensemble = Ensemble(glass, MemoryBudget(2**26), 1)
        ensemble.randomise()
        with np.errstate(over="ignore"):
            ensemble.sweep(0.5, 3)
        found.append(ensemble.members())

    assert np.array_equal(*found) and len(np.unique(found[0], axis=0)) > 1


def test_the_next_query_favours_the_solver_that_gained_most():
    model = pairwise(np.random.default_rng(1), 1000, 6000)
    with mpe.Engine(workers=2) as engine:
        with engine.submit(model, deadline=600) as query:
            next(own for own in query if SolverGains(own.trace).leader() not in (None, "greedy"))
        leader = SolverGains(query.result().trace).leader()
        again, repeatable = engine.solve(model, gap=1e9, deadline=600), engine.solve(model, work=1)

    assert max(lineup.get(leader, 0) for lineup in again.plan.lineups) >= FAVOURITE_SHARE
    assert FAVOURITE_SHARE not in [own.get(leader) for own in repeatable.plan.lineups]
