"""All three questions through an engine, on threads and on Ray, against enumeration."""

import asyncio
import json
import math
import pickle
from pathlib import Path

import numpy as np
import pytest

import anytime_mpe as mpe
from anytime_mpe.model.evidence import Findings
from tests.actors.fakes import PATIENCE
from tests.noisy_models import random_network
from tests.reference import SHARED, joint_table, needs_shared, random_model

PUMP = mpe.load(Path(__file__).parents[1] / "examples/pump.bif")


@pytest.fixture(scope="module", params=[1, 2, "local"], ids=["one-thread", "threads", "ray"])
def engine(request):
    on_ray = request.param == "local"
    with mpe.Engine(2 if on_ray else request.param, ray="local" if on_ray else None) as engine:
        yield engine


@pytest.fixture(scope="module")
def grid():
    """Too wide for any exact sum."""
    rng, side = np.random.default_rng(0), 40
    pairs = [(v, v + step) for v in range(side**2) for step in (1, side) if v + step < side**2]
    tables = rng.lognormal(0, 0.5, 4 * len(pairs))
    return mpe.Model([2] * side**2, range(0, 2 * len(pairs) + 1, 2), np.ravel(pairs), tables)


def random_case(seed):
    """A model, evidence by name, and P(x, e) with an axis for each variable."""
    rng = np.random.default_rng([seed, 5])
    if seed % 2:
        model, joint = random_network(rng, layered=seed % 4 == 1, rounded=seed % 3 == 0)
    else:
        model = random_model(seed)
        joint = 10 ** joint_table(model, Findings(np.full(8, -1)))
    evidence = {}
    for variable, size in enumerate(joint.shape):
        weights = np.ones(size)
        if rng.random() < 0.3:
            evidence[str(variable)] = str(state := rng.integers(size))
            weights = np.eye(size)[state]
        elif rng.random() < 0.15:
            weights = rng.uniform(0.1, 3, size)
            evidence[str(variable)] = dict(
                zip(map(str, range(size)), weights.tolist(), strict=True)
            )
        joint = joint * weights.reshape(-1, *[1] * (joint.ndim - variable - 1))
    return model, evidence, joint


def summed(joint, kept):
    return joint.sum(axis=tuple(v for v in range(joint.ndim) if v not in kept))


@pytest.mark.parametrize("seed", range(40))
def test_each_question_agrees_with_the_joint_table(engine, seed):
    model, evidence, joint = random_case(seed)
    rng = np.random.default_rng(seed)
    some = np.sort(rng.choice(joint.ndim, rng.integers(1, joint.ndim + 1), replace=False)).tolist()

    posteriors = engine.posteriors(model, evidence, PATIENCE)
    for over in (None, list(map(str, some))):
        result = engine.solve(model, evidence, PATIENCE, over=over, top_k=1 + seed % 3)
        assert not result.faults
        if not joint.any():
            assert result.status == posteriors.status == "impossible"
            assert posteriors.probabilities is None
            assert result.conflict == posteriors.conflict is not None
            continue
        table = joint if over is None else summed(joint, some)
        expected = np.sort(table[table > 0])[::-1][: 1 + seed % 3]
        assert result.status == "optimal"
        assert result.alternatives_proved or not seed % 3
        for answer, chance in zip((result, *result.alternatives), expected, strict=True):
            assert answer.score_is_exact
            assert list(answer.assignment) == (over or list(model.variables))
            assert answer.log10_prob == pytest.approx(math.log10(chance))
            assert table[tuple(answer.states[answer.states >= 0])] == pytest.approx(chance, abs=0)
        assert 10**result.log10_posterior == pytest.approx(expected[0] / joint.sum())

    if joint.any():
        assert posteriors.exact and posteriors.status == "optimal"
        assert posteriors.log10_evidence_bounds == pytest.approx([math.log10(joint.sum())] * 2)
        for variable, own in enumerate(posteriors.probabilities.values()):
            assert list(own.values()) == pytest.approx(summed(joint, [variable]) / joint.sum())


def test_wide_posteriors_stream_as_estimates_with_bounds(engine, grid):
    query = engine.submit_posteriors(grid, {"0": "1"}, PATIENCE, of=["0", "820"])
    for estimate in query:
        lower, upper = estimate.log10_evidence_bounds
        if estimate.status == "feasible" and estimate.log10_evidence is not None:
            break
    query.cancel()

    assert not estimate.exact and not estimate.faults
    assert lower <= estimate.log10_evidence <= upper < math.inf
    assert estimate.probabilities["0"] == {"0": 0.0, "1": 1.0}
    assert sum(estimate.probabilities["820"].values()) == pytest.approx(1)
    assert "estimated" in estimate._repr_html_()
    assert json.loads(json.dumps(query.result().to_dict(), allow_nan=False))["exact"] is False


def test_a_sum_that_is_too_wide_is_called_a_lower_bound(engine, grid):
    result = engine.solve(grid, {}, PATIENCE, over=["5", "900"], target=-1e9)

    assert result.status == "feasible" and not result.score_is_exact
    assert result.log10_prob < result.log10_upper_bound
    assert result.log10_posterior is None
    assert result.to_dict(brief=True)["score_is_exact"] is False
    assert (result.states >= 0).nonzero()[0].tolist() == [5, 900]


def test_a_named_mpe_solver_has_its_answer_summed(engine):
    model, evidence, joint = random_case(2)
    result = engine.solve(model, evidence, PATIENCE, over=["1", "4"], solvers=["clique-tree"])

    assert result.score_is_exact
    assert 10**result.log10_prob == pytest.approx(
        summed(joint, [1, 4])[tuple(result.states[[1, 4]])]
    )


def test_a_marginal_answer_can_start_another_query(engine):
    first = engine.solve(PUMP, {"Puddle": "yes"}, PATIENCE, over="Seal")
    again = engine.solve(PUMP, {"Puddle": "no"}, PATIENCE, start=first)

    assert again.status == "optimal" and again.assignment["Puddle"] == "no"


def test_posteriors_can_be_awaited(engine):
    async def ask():
        return await engine.submit_posteriors(PUMP, {"Puddle": "yes"}, PATIENCE, of=[])

    posteriors = asyncio.run(ask())

    assert posteriors.probabilities == {} and posteriors.exact and posteriors.log10_evidence < 0


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"over": []}, "at least one"),
        ({"over": 3}, "list of variables"),
        ({"over": ["Sael"]}, "Seal"),
        ({"solvers": ["sum-tree"]}, "does not answer"),
        ({"over": ["Seal"], "solvers": ["importance-sampling"]}, "does not answer"),
    ],
)
def test_a_wrong_question_is_refused(options, reason):
    with pytest.raises(mpe.InputError, match=reason):
        mpe.solve(PUMP, **options)


def test_a_result_answers_later_questions_without_its_engine():
    with mpe.Engine(1) as engine:
        result = engine.solve(PUMP, {"Puddle": "yes"}, PATIENCE)
    copy = pickle.loads(pickle.dumps(result))
    expected = result.log10_prob - mpe.posteriors(PUMP, {"Puddle": "yes"}).log10_evidence

    assert result.log10_posterior == copy.log10_posterior == pytest.approx(expected)


@needs_shared
def test_the_known_answers_of_the_diagnosis_networks():
    folder = SHARED / "diagnosis"
    for name, entry in json.loads((folder / "questions.json").read_text()).items():
        if name in ("link", "munin1", "diabetes"):  # too slow for a test
            continue
        model = mpe.load(folder / f"{name}.bif.gz")
        evidence, known = mpe.load_cases(folder / f"{name}.cases.csv", model)[0], entry["cases"][0]

        result = mpe.solve(model, evidence, PATIENCE, over=entry["faults"], top_k=3)
        posteriors = mpe.posteriors(model, evidence, PATIENCE, of=entry["faults"])

        scores = [answer.log10_prob for answer in (result, *result.alternatives)]
        assert scores == pytest.approx(known["log10_best_three"], abs=1e-5)
        assert posteriors.log10_evidence == pytest.approx(known["log10_evidence"], abs=1e-5)


def test_troubleshooting_is_proved_on_every_host(engine):
    roles = Path(__file__).parents[1] / "examples/pump.roles.yaml"

    advice = engine.troubleshoot(PUMP, [{"Flow": "low"}], PATIENCE, roles=roles)

    assert not advice.errors and (advice.status, advice.next_step.variable) == ("optimal", "Puddle")
