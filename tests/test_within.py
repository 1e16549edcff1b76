"""Lists of all the explanations that are close to the best, against enumeration."""

import csv
from functools import partial
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import anytime_mpe as mpe
from anytime_mpe.actors.meta.best_known import BestKnown
from anytime_mpe.inference.clauses import core_search
from anytime_mpe.inference.driver import finish
from anytime_mpe.inference.objectives import Incumbent, MarginalMap, Mpe
from anytime_mpe.inference.problem import PackedModel, Problem
from anytime_mpe.inference.simplify.determination import determined
from anytime_mpe.inference.sums.projection import Projected
from anytime_mpe.kernels.clauses.cores import SearchLimits
from anytime_mpe.model.evidence import resolve_evidence
from anytime_mpe.solvers.registry import solver_named, solver_names
from tests.circuit_models import circuit, inverter_chains, readings
from tests.reference import dense_problem, joint_table, model_of, random_problem
from tests.service.serving import serving
from tests.solvers.test_sums import little_room
from tests.sums import all_news, enumerated

PATIENCE = 60
seeds = st.integers(0, 10**6)
lists = st.tuples(st.sampled_from([2, 5, 40]), st.sampled_from([0.0, 0.31, 1.0, np.inf]))


@pytest.fixture(scope="module")
def engine():
    with mpe.Engine(workers=2) as engine:
        yield engine


def circuit_problem(seed, **shape):
    model = circuit(seed, priors=[(0.1,), (0.1, 0.01, 0.5)][seed % 2], **shape)
    evidence = readings(model, seed, inputs=[1.0, 1.0, 0.6][seed % 3])
    return Problem(PackedModel(model), resolve_evidence(model, evidence))


def gates_of(problem):
    return np.arange(3, len(problem.observed), 2)


def listed(table, top_k, within):
    """The scores that a whole list has."""
    scores = np.sort(table[table > -np.inf])[::-1]
    return scores[scores >= scores[:1] - within - 1e-9][:top_k].tolist()


def check_list(news, table, question, must_prove=True):
    expected = listed(table, question.top_k, question.within)
    assert news.bound >= table.max() - 1e-9
    assert news.ranking or not (must_prove and expected)
    if news.ranking:
        found = [tuple(question.identity(answer.states)) for answer in news.ranking]
        scores = [table[states] for states in found]
        assert len(set(found)) == len(found)
        assert listed(np.array(scores), question.top_k, question.within) == pytest.approx(expected)


problems = seeds.map(random_problem) | seeds.map(dense_problem) | seeds.map(circuit_problem)


@pytest.mark.parametrize("name", ["clause-learning", "clique-tree"])
@given(problems, lists, st.booleans())
def test_the_list_is_whole_on_any_model(name, problem, asked, is_cramped):
    table, question = joint_table(model_of(problem), problem.findings), Mpe(*asked)
    with pytest.MonkeyPatch.context() as patch:
        if is_cramped:
            patch.setattr(core_search, "LIMITS", SearchLimits(1, 1, 2, 3, 2, 4))
            patch.setattr(core_search, "SLICE_WORK", 2000)
        check_list(all_news(solver_named(name), problem, question, 10**6), table, question)


@given(seeds, lists, st.sampled_from([0.0, 0.0, 0.3]))
def test_marginal_map_of_a_circuit_lists_its_diagnoses(seed, asked, noisy):
    problem = circuit_problem(seed, noisy=noisy)
    question = MarginalMap(gates_of(problem), *asked)
    table = enumerated(problem, question.variables)
    has_one_term = not noisy and (problem.observed[:3] >= 0).all()
    with little_room():
        news = all_news(Projected(solver_named("clause-learning")), problem, question, 10**5)
        check_list(news, table, question, must_prove=has_one_term)
        news = all_news(solver_named("marginal-search"), problem, question, 10**5)
        check_list(news, table, question)


@given(problems, seeds)
def test_determined_variables_have_one_state_for_each_state_of_the_given(problem, seed):
    is_given = np.random.default_rng(seed).random(len(problem.observed)) < 0.5
    possible = np.argwhere(joint_table(model_of(problem), problem.findings) > -np.inf)

    is_known = finish(determined(problem.net, is_given))

    assert len({*map(tuple, possible[:, is_known])}) == len({*map(tuple, possible[:, is_given])})


@pytest.mark.parametrize("name", solver_names())
def test_no_solver_claims_a_list_that_misses_ties(engine, name):
    model, findings = inverter_chains(2, 3)

    result = engine.solve(model, findings, work=5e6, within=0, solvers=[name])

    assert not result.faults and result.ties >= len(result.alternatives)
    assert result.ties == 9 or not (result.alternatives_proved or result.is_complete)


@pytest.mark.parametrize("over", [None, ["g*"]])
@pytest.mark.parametrize(("top_k", "count"), [(None, 64), (64, 64), (63, 63), (1, 1)])
def test_a_list_that_the_cap_cut_does_not_claim_to_be_whole(engine, over, top_k, count):
    model, findings = inverter_chains(3, 4)

    result = engine.solve(model, findings, PATIENCE, over=over, within=0, top_k=top_k)

    assert len({own.states.tobytes() for own in (result, *result.alternatives)}) == count
    assert (result.ties, result.is_complete) == (count, True)
    assert result.alternatives_proved == result.ties_proved == (count == 64)
    assert result.to_dict()["alternatives_capped"] == (count < 64)


def test_a_wide_circuit_is_listed_by_its_gates_as_by_its_mpe(engine):
    model = circuit(5, gates=150, inputs=12, priors=(0.01,))
    findings = readings(model, 5, outputs=0.06)
    gates = np.arange(12, len(model.sizes), 2)

    def diagnoses(**options):
        result = engine.solve(model, findings, within=0, **options)
        assert result.alternatives_proved and result.ties > 5
        return {own.states[gates].tobytes() for own in (result, *result.alternatives)}

    assert diagnoses(work=1e9, over=["g*"]) == diagnoses(deadline=PATIENCE, solvers=["clique-tree"])


def test_many_runners_up_with_different_priors_take_little_work(engine):
    model = circuit(5, gates=150, inputs=12, priors=10 ** np.linspace(-3, -1.5, 200))
    ask = partial(engine.solve, model, readings(model, 5, outputs=0.06), top_k=60)

    result, exact = (
        ask(work=3e8, solvers=["clause-learning"]),
        ask(PATIENCE, solvers=["clique-tree"]),
    )

    assert result.alternatives_proved and exact.alternatives_proved
    expected = [other.log10_prob for other in exact.alternatives]
    assert [other.log10_prob for other in result.alternatives] == pytest.approx(expected)


def test_a_list_that_is_stopped_early_has_ties_and_claims_nothing(engine):
    model, findings = inverter_chains(3, 10)
    options = {"over": ["g*"], "within": 0, "solvers": ["clause-learning"]}

    results = [engine.solve(model, findings, work=work, **options) for work in (3e6, 1e7, 3e9)]

    assert all(first.ties <= second.ties for first, second in pairwise(results))
    assert 1 < results[1].ties < results[2].ties == 1000
    assert [result.alternatives_proved for result in results] == [False, False, True]


@pytest.mark.parametrize("within", [0.0, 0.5])
def test_noisy_or_causes_are_listed_beyond_the_first_few(engine, within):
    causes = [f"c{at}" for at in range(6)]
    tables = {cause: ([], [0.7, 0.3]) for cause in causes}
    tables["seen"] = mpe.NoisyOr(dict.fromkeys(causes, 0.7), present="yes", leak=0.01)
    model = mpe.Model.bayesian(dict.fromkeys(tables, ("no", "yes")), tables)
    options = {"over": causes, "within": within, "solvers": ["noisy-max"]}

    result = engine.solve(model, {"seen": "yes"}, PATIENCE, **options)

    assert result.alternatives_proved
    assert (result.ties, 1 + len(result.alternatives)) == (6, 21 if within else 6)


def test_scores_prove_nothing_if_an_answer_was_lost():
    known = BestKnown(Mpe(5, 0.0), 0.0)
    known.take("lister", 1, [Incumbent(np.array([at]), -1.0) for at in range(2)])

    known.take_ranked_scores("lister", 2, [-1.0] * 3)
    assert not known.ranking_proved and not known.faults

    known.take_ranked_scores("lister", 2, [-1.0, -1.0, -1.5])
    assert known.ranking_proved


@pytest.mark.parametrize("rounding", [0.0, 1e-12])
def test_a_lower_bound_that_fills_a_proved_list_becomes_exact(rounding):
    known = BestKnown(MarginalMap(np.arange(1), 2), 0.0)
    known.take("greedy", 1, [Incumbent(np.array([0]), -1.0 + rounding, is_exact=False)])
    known.take("lister", 2, [Incumbent(np.array([at]), -1.0) for at in (1, 2)])

    known.take_ranked_scores("lister", 3, [-1.0, -1.0])

    answers = (known.best, *known.alternatives)
    assert known.ranking_proved and all(answer.is_exact for answer in answers)
    assert len({int(answer.states[0]) for answer in answers}) == 2


def test_a_monitor_lists_the_ties_of_its_findings(engine):
    model, findings = inverter_chains(2, 3)
    with engine.monitor(model, over=["g*"], within=0) as monitor:
        monitor.update(findings)
        assert monitor.solve(PATIENCE).ties == 9
        monitor.update({"z1_2": None})
        result = monitor.solve(PATIENCE)

    assert (result.ties, result.alternatives_proved) == (3, True)


def test_a_table_counts_the_runners_up_and_has_columns_for_top_k(engine, tmp_path):
    model, findings = inverter_chains(1, 3)
    cases, output = tmp_path / "cases.csv", tmp_path / "answers.csv"
    cases.write_text(f"{','.join(findings)}\n{','.join(findings.values())}\n")

    def row(**options):
        output.unlink(missing_ok=True)
        mpe.write_answers(model, cases, output, PATIENCE, engine=engine, within=0, **options)
        return next(csv.DictReader(output.read_text("utf-8-sig").splitlines()))

    whole, cut = row(), row(top_k=2)

    assert (whole["alternatives"], whole["alternatives_proved"].lower()) == ("2", "true")
    assert (cut["alternatives"], cut["alternatives_proved"].lower()) == ("1", "false")
    assert "=faulty" in cut["differences_2"] and "differences_2" not in whole


def test_the_service_caps_the_list_at_its_limit(engine):
    model, findings = inverter_chains(3, 5)
    with serving(engine, served={"chains": model}) as client:
        monitor = client.post("/monitors", json={"model": "chains", "within": 0})
        body = {"evidence": findings, "deadline": 20}
        answers = [
            client.post("/solve", json={"model": "chains", "within": 0, **body}).json(),
            client.post(f"{monitor.headers['location']}/solve", json=body).json(),
        ]

    for answer in answers:
        assert (answer["ties"], answer["alternatives_capped"]) == (100, True)
        assert not answer["alternatives_proved"]


@pytest.mark.parametrize("within", [-1, np.inf, "0", True])
def test_within_must_be_a_distance(engine, within):
    with pytest.raises(mpe.InputError, match="within must be"):
        engine.solve(inverter_chains(1, 2)[0], within=within)


@pytest.mark.parametrize("limit", [{"deadline": PATIENCE}, {"work": 2e9}])
@pytest.mark.parametrize("seed", range(6))
def test_a_diagnosis_counts_its_ties_and_their_faults_beyond_top_k(engine, seed, limit):
    model = circuit(seed, gates=6, noisy=0.2 * (seed % 2))
    findings = readings(model, seed, outputs=0.25) | {"z5": "1"}
    problem = Problem(PackedModel(model), resolve_evidence(model, findings))
    table = enumerated(problem, gates_of(problem))
    ties = np.argwhere(table >= table.max() - 1e-9)

    report = engine.diagnose(model, findings, faults=["g*"], top_k=1 + seed % 2, **limit)

    assert (report.ties, report.ties_proved, report.is_complete) == (len(ties), True, True)
    expected = sorted([f"g{gate}" for gate in tie.nonzero()[0]] for tie in ties)
    assert sorted([fault.variable for fault in joint.faults] for joint in report.tied) == expected
    assert sorted(map(list, report.to_dict()["tied"])) == expected
    counts = {f"g{gate}": n for gate, n in enumerate(ties.sum(axis=0)) if n and len(ties) > 1}
    assert {fault.variable: fault.count for fault in report.tied_faults} == counts


def test_a_diagnosis_says_what_its_ties_share(engine, monkeypatch):
    model, findings = inverter_chains(2, 7)
    ask = partial(engine.diagnose, model, findings | {"z0_0": "0"}, PATIENCE, ["g*"])

    report = ask()
    monkeypatch.setattr("anytime_mpe.questions.diagnosis.ties.MOST_TIES", 6)
    cut = ask()

    assert report.notes == (
        "7 diagnoses tie as the most probable. All of them have g0_0 = faulty.",
    )
    assert "1 of 7" in report._repr_html_() and "All tied diagnoses" in report._repr_html_()
    assert cut.notes[0].startswith("At least 6 ") and cut.is_complete and not cut.ties_proved


@pytest.mark.parametrize("top_k", [1, 5])
def test_a_clear_leader_takes_no_query_for_ties(engine, monkeypatch, top_k):
    model, findings = inverter_chains(2, 1)
    monkeypatch.delattr("anytime_mpe.questions.diagnosis.query.ask_ties")

    report = engine.diagnose(model, findings, faults=["g*"], top_k=top_k, work=1e9)

    assert (report.ties, report.ties_proved, report.tied_faults) == (1, True, ())
