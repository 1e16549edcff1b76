"""Diagnosis through an engine, on threads and on Ray, against enumeration."""

import asyncio
import json
import math
import pickle
from contextlib import closing
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import anytime_mpe as mpe
from anytime_mpe.actors.warm_up import sample_model
from anytime_mpe.inference.driver import step_through
from anytime_mpe.inference.objectives import Information, Retraction
from anytime_mpe.inference.problem import PackedModel, Problem
from anytime_mpe.inference.sums import information as sampled
from anytime_mpe.inference.sums import repeated
from anytime_mpe.inference.sums.causes import has_only_causes
from anytime_mpe.model.evidence import resolve_evidence
from anytime_mpe.model.noisy_max import NoisyTable
from anytime_mpe.questions.diagnosis.view import DiagnosisView
from anytime_mpe.solvers import information as information_solver
from anytime_mpe.solvers import retraction
from anytime_mpe.solvers.information import InformationGain
from anytime_mpe.solvers.retraction import FindingRetraction
from tests.actors.fakes import PATIENCE
from tests.test_questions import engine, random_case  # noqa: F401

EXAMPLES = Path(__file__).parents[1] / "examples"


def summed(joint, kept):
    return np.einsum(joint, range(joint.ndim), kept)


def entropy(chances):
    return -sum(p * math.log2(p) for p in np.ravel(chances) if p > 0)


def weighted(model, prior, evidence):
    """P(x, e), with the largest likelihood of each finding at 1."""
    for name, finding in evidence.items():
        states = model.states(name)
        weights = np.array(
            [finding[s] if isinstance(finding, dict) else s == finding for s in states], float
        )
        shape = [-1] + [1] * (prior.ndim - model.index(name) - 1)
        prior = prior * (weights / weights.max()).reshape(shape)
    return prior


def prior_of(model):
    prior = np.ones(model.sizes)
    for scope, table in map(model.table, range(model.table_count)):
        prior = np.einsum(prior, range(prior.ndim), table, scope.tolist(), range(prior.ndim))
    return prior


def case(seed):
    model, evidence, _ = random_case(seed)
    prior, rng = prior_of(model), np.random.default_rng(seed)
    return model, evidence, prior, rng.permutation(prior.ndim)[: rng.integers(1, 4)].tolist()


def information(posterior, faults, test):
    both = summed(posterior, list(dict.fromkeys([*faults, test])))
    return entropy(summed(posterior, faults)) + entropy(summed(posterior, [test])) - entropy(both)


@pytest.mark.parametrize("seed", range(60))
def test_every_number_agrees_with_enumeration(engine, seed):  # noqa: F811
    model, evidence, prior, faults = case(seed)
    names, observable = [str(f) for f in faults], ["*"] if seed % 5 == 0 else None
    report = engine.diagnose(model, evidence, PATIENCE, names, 3, observable=observable)
    json.dumps(report.to_dict(), allow_nan=False)
    joint = weighted(model, prior, evidence)
    if not joint.any():
        assert report.status == "impossible"
        assert not weighted(model, prior, {n: evidence[n] for n in report.conflict}).any()
        assert not (report.faults or report.diagnoses or report.next_tests)
        return
    assert report.exact
    assert not report.errors
    close = lambda value: pytest.approx(value, rel=1e-4, abs=1e-5)  # noqa: E731
    posterior = joint / joint.sum()
    ranked = np.sort(summed(posterior, faults), axis=None)[::-1]
    best = ranked[:3]
    assert [own.probability for own in report.diagnoses] == close(best[best > 0])
    assert report.ties == np.isclose(ranked, best[0], rtol=1e-9, atol=0).sum()
    assert ["tie" in note for note in report.notes] == [True] * (report.ties > 1)
    for fault in report.faults:
        assert fault.probability == close(
            summed(posterior, [int(fault.variable)])[int(fault.state)]
        )

    def leader_given(findings):
        table = summed(weighted(model, prior, findings), faults)
        return table[tuple(report.explanation.states[faults])] / table.sum()

    tests = set(model.variables) - set(evidence) - set(() if observable else names)
    assert {test.variable for test in report.next_tests} == tests
    gains = [information(posterior, faults, int(test.variable)) for test in report.next_tests]
    assert [test.information for test in report.next_tests] == close(gains)
    assert gains == close(sorted(gains, reverse=True))
    for test in report.next_tests:
        for outcome, chance in zip(
            test.outcomes, summed(posterior, [int(test.variable)]), strict=True
        ):
            assert outcome.probability == close(chance)
            after = leader_given(evidence | {test.variable: outcome.state}) if chance else None
            assert outcome.leader_probability == (after and close(after))

    assert {finding.variable for finding in report.findings} == set(evidence)
    for finding in report.findings:
        name = finding.variable
        others = {other: own for other, own in evidence.items() if other != name}
        chance = joint.sum() / weighted(model, prior, others).sum()
        alone = weighted(model, prior, {name: evidence[name]}).sum() / prior.sum()
        assert finding.leader_without == close(leader_given(others))
        assert finding.impact == close(math.log2(best[0] / leader_given(others)))
        assert finding.probability == close(chance)
        assert finding.conflict == close(math.log2(alone / chance))


@pytest.mark.parametrize("seed", range(40))
def test_why_explains_any_fault_or_diagnosis_and_why_one_beats_another(engine, seed):  # noqa: F811
    model, evidence, prior, faults = case(seed)
    if not weighted(model, prior, evidence).any():
        return
    names, rng = [str(f) for f in faults], np.random.default_rng(seed)
    ask = partial(
        engine.diagnose, model, evidence, PATIENCE, names, normal=dict.fromkeys(names, "0")
    )

    def probability(states, findings):
        joint = weighted(model, prior, findings)
        return weighted(model, joint, states).sum() / joint.sum()

    def impacts(states):
        others = {name: {n: f for n, f in evidence.items() if n != name} for name in evidence}
        now = probability(states, evidence)
        return {name: math.log2(now / probability(states, rest)) for name, rest in others.items()}

    def reasons(why):
        return pytest.approx({r.variable: r.impact for r in why.reasons}, abs=1e-4)

    if why := (report := ask()).why:
        (fault,) = why.subject.faults
        unobserved = [f.probability for f in report.faults if not f.observed]
        assert why.subject.probability == pytest.approx(max(unobserved))
        assert impacts({fault.variable: fault.state}) == reasons(why)

    first, second = ({name: rng.choice(model.states(name))} for name in rng.choice(names, 2))
    alone = dict.fromkeys(names, "0") | second
    report = ask(why=first, versus={"only": second})
    assert report.exact
    chances = [probability(first, evidence), probability(alone, evidence)]
    why = report.why
    assert [why.subject.probability, why.versus.probability] == pytest.approx(chances, abs=1e-5)
    if all(chances):
        assert why.odds == pytest.approx(chances[0] / chances[1], rel=1e-4)
        assert {n: bits - impacts(alone)[n] for n, bits in impacts(first).items()} == reasons(why)
    else:
        assert not why.reasons


def test_an_impact_too_large_for_a_float_is_not_clipped():
    tables = {"a": ([], [1, 1e-200]), "b": ([], [1, 1e-200])}
    tables["t"] = (["a", "b"], np.eye(2)[[[0, 0], [0, 1]]])
    model = mpe.Model.bayesian(dict.fromkeys(tables, ("no", "yes")), tables)
    report = mpe.diagnose(model, {"t": "yes"}, PATIENCE, ["a", "b"])
    assert report.exact
    assert report.findings[0].impact == pytest.approx(math.log2(10) * 400)
    assert "e+400" in str(DiagnosisView(report).findings())


def test_one_wide_test_leaves_the_others_exact():
    faults, rng = [f"f{at}" for at in range(40)], np.random.default_rng(0)
    tables = {name: ([], [0.9, 0.1]) for name in faults}
    tables |= {"any0": (["f0"], np.eye(2)), "narrow": (["f1", "f2"], rng.dirichlet([1, 1], (2, 2)))}
    for at in range(1, 40):
        rows = [[[1, 0], [0.2, 0.8]], [[0.1, 0.9], [0, 1]]]
        tables[f"any{at}"] = [f"any{at - 1}", f"f{at}"], rows
    model = mpe.Model.bayesian(dict.fromkeys(tables, ("no", "yes")), tables)
    ask = partial(mpe.diagnose, model, {"any3": "yes"}, faults=faults, work=2e8)
    tests = {test.variable: test for test in ask(observable=["narrow", "any39"]).next_tests}
    assert (tests["narrow"].exact, tests["any39"].exact) == (True, False)
    (alone,) = ask(observable=["narrow"]).next_tests
    assert tests["narrow"].information == pytest.approx(alone.information)
    truth = mpe.posteriors(model, {"any3": "yes"}, PATIENCE).probabilities["any39"].values()
    assert [outcome.probability for outcome in tests["any39"].outcomes] == pytest.approx([*truth])
    assert 0 < tests["any39"].information <= entropy([*truth])


def test_a_fault_with_many_states_is_summed_by_its_tests_outcomes():
    rng, states = np.random.default_rng(0), {"d": list(map(str, range(40)))}
    tables = {"d": ([], rng.dirichlet(np.ones(40)))}
    for name in "abc":
        states[name], tables[name] = list("012"), (["d"], rng.dirichlet([1, 1, 1], 40))
    tables["b"] = ["d"], np.eye(3)[rng.integers(2, size=40)]
    model, evidence = mpe.Model.bayesian(states, tables), {"c": {"0": 1, "1": 0.3, "2": 0}}
    joint = weighted(model, prior_of(model), evidence)
    tests = mpe.diagnose(model, evidence, PATIENCE, ["d"]).next_tests
    expected = {name: information(joint / joint.sum(), [0], model.index(name)) for name in "ab"}
    assert {test.variable: test.information for test in tests} == pytest.approx(expected)


def test_a_tie_is_said():
    tables = {name: ([], [0.9, 0.1]) for name in "abc"}
    tables["t"] = (list("abc"), np.eye(2)[np.indices((2, 2, 2)).any(axis=0).astype(int)])
    model = mpe.Model.bayesian(dict.fromkeys(tables, ("no", "yes")), tables)
    ask = partial(mpe.diagnose, model, {"t": "yes"}, PATIENCE, list("abc"))
    for top_k in (1, 2, 5):
        assert ask(top_k=top_k).notes == ("3 diagnoses tie as the most probable.",)
    assert mpe.solve(model, {"t": "yes"}, PATIENCE, top_k=4).to_dict()["ties"] == 3


def test_a_large_model_streams_labelled_estimates(engine):  # noqa: F811
    plant = mpe.load(EXAMPLES / "plant.bif.gz")
    evidence = mpe.load_evidence(EXAMPLES / "plant.evid", plant)
    query = engine.submit_diagnosis(plant, evidence, PATIENCE, "*_fault")
    assert query.extend(PATIENCE)
    assert query.deadline == 2 * PATIENCE
    for report in query:
        if "missing" not in report.quality.values():
            whole = report
            query.cancel()
    assert report.final
    assert report is query.result()
    assert not (
        query.extend(1) or report.errors or report.exact or engine.dispatcher.keeper.running
    )
    assert whole.quality["next_tests"] == whole.quality["impact"] == "estimated"
    assert any(note.startswith("Estimated") for note in report.notes)
    assert 0 < report.next_tests[0].information <= 1
    assert len(report.to_dict(limit=7)["next_tests"]) == 7


def test_a_diagnosis_can_be_awaited_and_pickled(engine):  # noqa: F811
    model, evidence = sample_model(), {"5": "yes"}

    async def ask():
        return await engine.submit_diagnosis(model, evidence, PATIENCE, ["0"])

    report = asyncio.run(ask())
    assert report.final
    assert pickle.loads(pickle.dumps(report)).to_dict() == report.to_dict()


def estimated(solver, model, evidence, question, doubt):
    problem = Problem(PackedModel(model), resolve_evidence(model, evidence), has_sums=True)
    with closing(step_through(solver, problem, question=question)) as steps:
        found = (step.progress.beliefs for step in steps if step.progress)
        return problem, next(own for own in found if own and own.doubt <= doubt)


def check_information(beliefs, model, posterior, faults, tests, error):
    chances = np.concatenate([summed(posterior, [test]) for test in tests])
    left = [entropy(summed(posterior, [t])) - information(posterior, faults, t) for t in tests]
    numbers = beliefs.probabilities[: -len(tests)]
    assert numbers == pytest.approx(np.append(chances, left), abs=error)


@pytest.mark.parametrize("seed", range(40))
@pytest.mark.parametrize("method", ["elimination", "test by test", "sampling"])
def test_information_without_a_circuit(monkeypatch, seed, method):
    monkeypatch.setattr(repeated, "MOST_TERMS", 0)
    if method == "test by test":
        monkeypatch.setattr(information_solver, "_by_elimination", lambda *_: iter(()))
    if method == "sampling":
        monkeypatch.setattr(information_solver, "MOST_EXACT_WORK", 1)
        monkeypatch.setattr(information_solver, "_by_logic", lambda *_: iter(()))
    model, evidence, prior, faults = case(seed)
    joint = weighted(model, prior, evidence)
    tests = [v for v in range(prior.ndim) if str(v) not in evidence]
    if joint.any() and tests:
        question = Information(targets=np.array(tests), faults=np.array(faults))
        _, beliefs = estimated(
            InformationGain(), model, evidence, question, 0.06 * (method == "sampling")
        )
        assert bool(beliefs.doubt) == (method == "sampling")
        error = 0.15 if beliefs.doubt else 1e-4
        check_information(beliefs, model, joint / joint.sum(), faults, tests, error)


def test_small_blocks_sample_the_same_information(monkeypatch):
    monkeypatch.setattr(information_solver, "MOST_EXACT_WORK", 1)
    monkeypatch.setattr(sampled, "OUTER_BITS", 0)
    model, evidence, faults = sample_model(3), {"8": "yes"}, [0, 1]
    joint, tests = weighted(model, prior_of(model), evidence), list(range(2, 8))
    question = Information(targets=np.array(tests), faults=np.array(faults))
    _, beliefs = estimated(InformationGain(), model, evidence, question, 0.05)
    check_information(beliefs, model, joint / joint.sum(), faults, tests, 0.08)

    monkeypatch.setattr(sampled, "INNER_BITS", 0)  # which leaves the entropies too low at first
    _, narrow = estimated(InformationGain(), model, evidence, question, 0.05)
    assert narrow.probabilities[:12] == pytest.approx(beliefs.probabilities[:12], abs=0.1)
    assert (narrow.probabilities[12:18] / beliefs.probabilities[12:18]).min() > 0.6


@pytest.mark.parametrize("seed", range(8))
def test_causes_of_noisy_nodes_are_sampled_on_their_parameters(monkeypatch, seed):
    monkeypatch.setattr(information_solver, "MOST_EXACT_WORK", 1)
    rng, causes, nodes = np.random.default_rng(seed), list("abcd"), list("vwxyz")
    states = {name: list("012"[: rng.integers(2, 4)]) for name in causes + nodes}
    factors = [([name], rng.dirichlet(np.ones(len(states[name])))) for name in causes]
    for name in nodes:
        parents, levels = rng.permutation(causes)[:3].tolist(), len(states[name])
        rows = rng.dirichlet([4, 1, 1][:levels], 1 + sum(len(states[p]) for p in parents))
        rows[1] = np.eye(levels)[seed % 2 * (levels - 1)]
        factors.append(([*parents, name], NoisyTable(rng.permutation(levels), rows[0], rows[1:])))
    model = mpe.Model.from_factors(states, factors, directed=True)
    evidence = {"v": "1", "w": dict(zip(states["w"], [0.2, 1, 0], strict=False)), "a": "1"}
    question = Information(targets=np.arange(6, 9), faults=np.arange(4))
    problem, beliefs = estimated(InformationGain(), model, evidence, question, 0.005)
    assert has_only_causes(problem, question)
    joint = weighted(model, prior_of(model), evidence)
    check_information(beliefs, model, joint / joint.sum(), [0, 1, 2, 3], [6, 7, 8], 0.02)


def without_own_findings(model, prior, evidence):
    for variable, name in enumerate(model.variables):
        others = {other: own for other, own in evidence.items() if other != name}
        chances = summed(weighted(model, prior, others), [variable])
        yield from chances / chances.sum()


@pytest.mark.parametrize("seed", range(40))
@pytest.mark.parametrize("contracted_cost", [-1, 1e9])
def test_retraction_without_a_circuit(monkeypatch, seed, contracted_cost):
    monkeypatch.setattr("anytime_mpe.inference.sums.marginals.CONTRACTED_COST", contracted_cost)
    monkeypatch.setattr(repeated, "MOST_TERMS", 0)
    model, evidence, prior, _ = case(seed)
    if weighted(model, prior, evidence).any():
        question = Retraction(targets=np.arange(prior.ndim))
        _, beliefs = estimated(FindingRetraction(), model, evidence, question, 0)
        expected = list(without_own_findings(model, prior, evidence))
        assert beliefs.probabilities[: len(expected)] == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("slight", [retraction.SLIGHT, -1.0])
@pytest.mark.parametrize("seed", range(40))
def test_findings_are_retracted_together_as_one_by_one(monkeypatch, seed, slight):
    """With weights that are not slight, it must see that its error could matter."""
    monkeypatch.setattr(repeated, "MOST_TERMS", 0)
    model, evidence, prior, faults = case(seed)
    if weighted(model, prior, evidence).any():
        question = Retraction(targets=np.arange(prior.ndim), kept=np.array(faults[1:], np.int64))
        _, one_by_one = estimated(FindingRetraction(), model, evidence, question, 0)
        for name, value in {"MANY_FINDINGS": 1, "LEAST_GAIN": 1e-3, "SLIGHT": slight}.items():
            monkeypatch.setattr(retraction, name, value)
        _, together = estimated(FindingRetraction(), model, evidence, question, 0)
        assert together.probabilities == pytest.approx(one_by_one.probabilities, abs=1e-5)


def test_retraction_by_propagation_is_right_on_a_tree_and_still_an_estimate(monkeypatch):
    monkeypatch.setattr(repeated, "MOST_TERMS", 0)
    monkeypatch.setattr(retraction, "MOST_EXACT_WORK", 1)
    rng = np.random.default_rng(0)
    tables = {str(v): ([str((v - 1) // 2)], rng.dirichlet([1, 1], 2)) for v in range(1, 9)}
    model = mpe.Model.bayesian(
        dict.fromkeys("012345678", ("a", "b")), {"0": ([], [0.3, 0.7])} | tables
    )
    evidence, question = (
        {"1": "a", "7": "b", "5": {"a": 0.1, "b": 1}},
        Retraction(targets=np.arange(9)),
    )
    _, beliefs = estimated(FindingRetraction(), model, evidence, question, 1)
    assert beliefs.doubt
    expected = list(without_own_findings(model, prior_of(model), evidence))
    assert beliefs.probabilities[: len(expected)] == pytest.approx(expected, abs=1e-4)


def test_the_parts_take_turns_in_a_full_engine():
    with mpe.Engine(1, max_queries=1) as small:
        assert small.diagnose(sample_model(6), {"35": "yes"}, PATIENCE, list("0123456")).exact


def test_what_had_no_time_is_said_to_be_left_out():
    plant = mpe.load(EXAMPLES / "plant.bif.gz")
    with mpe.Engine(1) as own:
        report = own.diagnose(plant, {"mill_A_vibration": "high"}, 1e-6, "*_fault")
        running = own.submit_diagnosis(plant, {"mill_A_vibration": "high"}, PATIENCE, "*_fault")
    assert running.result().elapsed < PATIENCE  # closing the engine ended it
    assert set(report.quality.values()) == {"missing"}
    assert report.notes[-1].startswith("Left out")
    assert report.to_dict()["findings"][0]["impact"] is None
    assert "Left out" in report._repr_html_()
