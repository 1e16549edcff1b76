"""Estimated posteriors and their intervals, on networks where estimates are easily far off."""

import itertools

import numpy as np
import pytest

import anytime_mpe as mpe
from anytime_mpe.inference.sums.intervals import combined
from anytime_mpe.inference.sums.runs import Runs
from anytime_mpe.inference.task import Beliefs, Run

ESTIMATORS = ["sum-product", "importance-sampling"]
NO_YES = ("no", "yes")


@pytest.fixture(scope="module")
def engine():
    with mpe.Engine(workers=2) as engine:
        yield engine


def ends_of(posteriors):
    return np.array([ends for own in posteriors.intervals.values() for ends in own.values()]).T


def spin_glass(seed, count, strength):
    """Every pair is coupled, and there is no field, so every probability is exactly a half."""
    rng, names = np.random.default_rng(seed), [f"s{number}" for number in range(count)]
    pairs = itertools.combinations(names, 2)
    return names, [(own, np.exp(rng.normal(0, strength) * (2 * np.eye(2) - 1))) for own in pairs]


def twins(seed):
    """Each of 40 rare causes has a twin with the same effects. Four of them are present."""
    rng = np.random.default_rng(seed)
    priors = 10 ** rng.uniform(-4, -2, 40)
    tables = {f"{copy}{at}": ([], [1 - p, p]) for copy in "ab" for at, p in enumerate(priors)}
    causes, evidence = list(tables), {}
    for number in range(90):
        parents = dict(zip(rng.choice(40, 6, False), rng.uniform(0.1, 0.95, 6), strict=True))
        strengths = {f"{copy}{at}": p for at, p in parents.items() for copy in "ab"}
        tables[f"s{number}"] = mpe.NoisyOr(strengths, present="yes", leak=1e-3)
        evidence[f"s{number}"] = NO_YES[any(rng.random() < parents.get(at, 0) for at in range(4))]
    return mpe.Model.bayesian(dict.fromkeys(tables, NO_YES), tables), evidence, causes


@pytest.mark.parametrize("seed", range(3))
def test_twin_causes_get_the_same_probability(engine, seed):
    model, evidence, causes = twins(seed)
    found = engine.posteriors(model, evidence, of=causes, work=1e8)
    first, second = np.split(found.values[1::2], 2)

    assert first == pytest.approx(second, abs=0.03)
    assert first.max() > 0.4


@pytest.mark.parametrize("strength", [0.1, 0.3])
def test_intervals_hold_the_truth_and_narrow_with_work(engine, strength):
    names, factors = spin_glass(0, 36, strength)
    model, widths = mpe.Model.markov(dict.fromkeys(names, NO_YES), factors), []
    for work in (2e7, 4e8):
        found = engine.posteriors(model, work=work)
        low, high = ends_of(found)
        widths.append((high - low).mean())

        assert not found.exact
        assert ((low <= found.values) & (found.values <= high) & (low < high)).all()
        assert ((low <= 0.5) & (high >= 0.5)).mean() >= 0.85
    assert widths[1] < widths[0] / 2


@pytest.mark.parametrize("seed", range(3))
def test_the_interval_of_the_evidence_holds_it_within_its_bounds(engine, seed):
    names, factors = spin_glass(seed, 20, 0.3)
    model = mpe.Model.markov(dict.fromkeys(names, NO_YES), factors)
    truth = engine.posteriors(model, of=[], work=1e9, solvers=["sum-tree"]).log10_evidence
    found = engine.posteriors(model, work=1e7, solvers=ESTIMATORS)
    (lower, upper), (low, high) = found.log10_evidence_bounds, found.log10_evidence_interval

    assert lower <= low < truth < high <= upper
    assert low <= found.log10_evidence <= high
    assert high - low < upper - lower


def test_belief_propagation_alone_narrows_no_interval(engine):
    names, factors = spin_glass(0, 30, 1.0)
    model = mpe.Model.markov(dict.fromkeys(names, NO_YES), factors)
    found = engine.posteriors(model, {"s0": "yes"}, work=1e7, solvers=["sum-product"])

    assert found.intervals["s0"] == {"no": (0, 0), "yes": (1, 1)}
    assert found.intervals["s1"] == {"no": (0, 1), "yes": (0, 1)}


def test_a_narrow_component_of_a_wide_model_is_exact(engine):
    names, factors = spin_glass(0, 50, 0.1)
    factors.append((["x", "y"], [[1, 2], [3, 4]]))
    model = mpe.Model.markov(dict.fromkeys([*names, "x", "y"], NO_YES), factors)
    found = engine.posteriors(model, work=2e7)
    chance = found.probabilities["x"]["yes"]

    assert not found.exact
    assert found.intervals["x"]["yes"] == (chance, chance)
    assert chance == pytest.approx(0.7)


def test_a_variable_with_few_ancestors_is_exact_in_a_wide_network(engine):
    rng, tables = np.random.default_rng(0), {}
    for layer, place in itertools.product(range(7), range(60)):
        parents = [f"v{layer - 1}_{at}" for at in rng.choice(60, 4 * (layer > 0), replace=False)]
        tables[f"v{layer}_{place}"] = parents, rng.dirichlet([1, 1], [2] * len(parents))
    model = mpe.Model.bayesian(dict.fromkeys(tables, NO_YES), tables)
    evidence, upper = {"v1_0": "yes"}, [f"v1_{place}" for place in range(1, 6)]
    found = engine.posteriors(model, evidence, work=3e8)
    alone = engine.posteriors(model, evidence, of=upper, work=1e9, solvers=["sum-tree"])

    assert not found.exact
    for name in upper:
        low, high = found.intervals[name]["yes"]
        assert low == high == pytest.approx(alone.probabilities[name]["yes"])


def test_a_fault_has_the_interval_of_its_posterior(engine):
    model, evidence, causes = twins(0)
    found = engine.diagnose(model, evidence, faults=causes, work=2e8)
    intervals = found.posteriors.intervals

    assert all(own.interval == intervals[own.variable][own.state] for own in found.faults)
    assert found.to_dict()["faults"][0]["interval"] == list(found.faults[0].interval)


def test_a_run_counts_by_its_estimate_of_the_evidence():
    runs = Runs(2)
    for chance, log10_evidence in ((0.9, -700.0), (0.5, -400.0), (0.1, -400.0 + np.log10(3))):
        runs.add(Beliefs(np.array([chance, 1 - chance]), log10_evidence, 1.0, run=Run(1, 0.0, 1)))
    mean = runs.mean()

    assert mean.probabilities == pytest.approx([0.2, 0.8])
    assert mean.log10_evidence == pytest.approx(-400 + np.log10(4 / 3))
    assert mean.spread == pytest.approx([2 * 0.075**2 / (1 - 0.625)] * 2)


def test_an_explanation_gives_a_rough_estimate_until_a_solver_has_one(engine):
    names, factors = spin_glass(0, 150, 0.1)
    model = mpe.Model.markov(dict.fromkeys(names, NO_YES), factors)
    found = engine.posteriors(model, {"s0": "yes"}, work=1e4)

    assert found.solver == "greedy"
    assert found.intervals["s0"] == {"no": (0, 0), "yes": (1, 1)}
    assert found.intervals["s1"] == {"no": (0, 1), "yes": (0, 1)}
    assert sum(found.probabilities["s1"].values()) == pytest.approx(1)


def test_replicas_narrow_the_intervals_of_a_large_loose_network(engine):
    rng, names = np.random.default_rng(0), [f"s{number}" for number in range(150)]
    pairs = (rng.choice(names, 2, replace=False).tolist() for _ in range(600))
    factors = [(own, np.exp(rng.normal(0, 0.4, (2, 2)))) for own in pairs]
    model = mpe.Model.markov(dict.fromkeys(names, NO_YES), factors)
    both, beam = (
        engine.posteriors(model, work=2e8, solvers=[*ESTIMATORS, *more])
        for more in (["annealed-gibbs"], [])
    )
    low, high = ends_of(beam)

    assert ((low <= both.values) & (both.values <= high)).mean() >= 0.9
    assert np.ptp(ends_of(both), axis=0).mean() < 0.8 * (high - low).mean()


def test_samplers_that_contradict_each_other_leave_the_interval_wide():
    def interval(second):
        chances = np.array([[0.1, 0.9], [second, 1 - second]])
        ends = chances[..., None] + np.array([[[-0.01, 0.01]], [[-0.1, 0.1]]])
        return combined(chances, ends, np.array([2]))[1][0]

    assert interval(0.11) == pytest.approx([0.09, 0.11], abs=0.002)
    assert interval(0.7) == pytest.approx([0.09, 0.8])


def test_the_evidence_alone_has_an_interval(engine):
    names, factors = spin_glass(0, 50, 0.2)
    model = mpe.Model.markov(dict.fromkeys(names, NO_YES), factors)
    found = engine.posteriors(model, of=[], work=2e8)
    low, high = found.log10_evidence_interval

    assert not found.errors
    assert low < found.log10_evidence < high
