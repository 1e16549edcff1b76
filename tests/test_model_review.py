"""For a model's owner: drawn cases, advice on sensors, and the sensitivity to its numbers."""

import numpy as np
import pytest

import anytime_mpe as mpe
from anytime_mpe.evaluation import drawing
from anytime_mpe.evaluation.wrong_cases import wrong_cases_csv
from tests.actors.fakes import PATIENCE
from tests.reference import SHARED, needs_shared
from tests.test_diagnosis import prior_of, summed, weighted

CLOSE = [[0.99, 0.01], [0.01, 0.99]]
EITHER = [[CLOSE[0], CLOSE[1]], [CLOSE[1], CLOSE[1]]]
TABLES = {
    "loud": ([], [0.9, 0.1]),
    "twin": ([], [0.98, 0.02]),
    "rare": (["twin"], [[0.999, 0.001], [0.999, 0.001]]),
    "silent": ([], [0.95, 0.05]),
    "noise": (["loud"], CLOSE),
    "alarm": (["twin", "rare"], EITHER),
    "probe": (["silent"], CLOSE),
    "dear_probe": (["silent"], np.eye(2)),
    "useless": (["noise"], CLOSE),
}
MODEL = mpe.Model.bayesian(dict.fromkeys(TABLES, ("no", "yes")), TABLES)
ROLES = {"faults": ["loud", "twin", "rare", "silent"], "observable": ["noise", "alarm"]}


@pytest.mark.parametrize("most_work", [1e9, 0], ids=["exactly", "by rejection"])
def test_drawn_cases_follow_the_model_and_have_enough_of_each_fault(monkeypatch, most_work):
    monkeypatch.setattr(drawing, "MOST_WORK", most_work)
    cases = list(drawing.drawn_cases(MODEL, mpe.roles_of(MODEL, **ROLES), 2000, seed=1))
    natural = np.array([case.states for case in cases if not case.rare])
    truth = [summed(prior_of(MODEL), [at])[1] for at in range(len(TABLES))]
    assert len(natural) == 2000 and natural.mean(axis=0) == pytest.approx(truth, abs=0.02)
    rare = np.array([case.states for case in cases if case.rare == (2, 1)])
    assert len(rare) + natural[:, 2].sum() == drawing.ENOUGH
    assert rare[:, 2].all() and rare[:, 5].mean() > 0.9


def test_it_says_what_is_missed_or_confused_and_which_sensor_helps(tmp_path):
    sensors = {"*": 1, "dear_probe": 10}
    scores = mpe.evaluate(MODEL, 300, PATIENCE, roles=ROLES, sensors=sensors)
    found = {fault.variable: fault for fault in scores.detection}
    verdicts = {"loud": "detected", "twin": "detected", "rare": "confused", "silent": "undetected"}
    assert {name: fault.verdict for name, fault in found.items()} == verdicts
    assert found["rare"].confused_with == ("twin", "yes")
    assert (found["silent"].detected, found["silent"].sensor) == (0, "probe")
    assert found["silent"].with_sensor >= 90
    assert [sensor.variable for sensor in scores.sensors] == ["probe", "dear_probe"]
    assert scores.counts["scored"] == 300 and len(scores.wrong) == round(
        300 * (1 - scores.accuracy)
    )

    case = scores.wrong[0]
    opened = mpe.diagnose(MODEL, case.evidence, PATIENCE, roles=ROLES)
    assert opened.explanation.assignment == case.diagnosed != case.truth
    (tmp_path / "wrong.csv").write_text(wrong_cases_csv(scores))
    again = mpe.evaluate(MODEL, tmp_path / "wrong.csv", PATIENCE, roles=ROLES)
    assert (again.accuracy, again.counts["scored"]) == (0, len(scores.wrong))


@needs_shared
def test_a_sensor_is_found_for_a_disconnected_ventilator():
    alarm = mpe.load(SHARED / "diagnosis/alarm.bif.gz")
    parents = {parent for name in alarm.variables for parent in alarm.parents(name)}
    faults = ["HYPOVOLEMIA", "LVFAILURE", "INTUBATION", "KINKEDTUBE", "DISCONNECT"]
    leaves = [name for name in alarm.variables if name not in parents]
    scores = mpe.evaluate(alarm, 100, PATIENCE, faults, observable=leaves)
    (fault,) = (fault for fault in scores.detection if fault.variable == "DISCONNECT")
    assert fault.verdict != "detected" and fault.with_sensor > max(35, 2 * fault.detected)


def moved(model, number, value):
    """The model with one entry at ``value``, and the rest of its row in proportion."""
    tables = {name: (model.parents(name), model.table(name)[1].copy()) for name in model.variables}
    row = tables[number.variable][1][
        tuple(model.states(n).index(s) for n, s in number.given.items())
    ]
    row *= (1 - value) / (1 - number.value)
    row[model.states(number.variable).index(number.state)] = value
    return mpe.Model.bayesian({name: model.states(name) for name in tables}, tables)


@pytest.mark.parametrize("seed", range(12))
def test_sensitivities_equal_finite_differences_and_the_leader_changes_where_they_say(seed):
    rng = np.random.default_rng(seed)
    states = {name: list("xyz"[: rng.integers(1 + (name in "abf"), 4)]) for name in "abcdef"}
    tables = {}
    for at, name in enumerate(states):
        parents = rng.permutation(list(states)[:at])[:2].tolist()
        table = rng.dirichlet(np.ones(len(states[name])), [len(states[p]) for p in parents])
        table[(table < 0.1) & (name in "cd")] = 0
        tables[name] = parents, table / table.sum(axis=-1, keepdims=True)
    model = mpe.Model.bayesian(states, tables)
    evidence = {"f": "x", "e": dict(zip(states["e"], [0.2, 1, 3], strict=False))}
    report = mpe.diagnose(model, evidence, PATIENCE, ["a", "b"], normal={"*": []})

    def chances(model):
        joint = weighted(model, prior_of(model), evidence)
        return {
            (f.variable, f.state): summed(joint, [model.index(f.variable)])["xyz".index(f.state)]
            / joint.sum()
            for f in report.faults
        }

    def leader(number, value):
        found = chances(moved(model, number, value))
        return max(found, key=found.get)

    subject, first = report.faults[seed % 2], (report.faults[0].variable, report.faults[0].state)
    numbers = report.sensitivity(subject, count=6)
    assert len(numbers) == 6
    for number in numbers:
        low, high = (chances(moved(model, number, number.value + step)) for step in (-1e-6, 1e-6))
        key = subject.variable, subject.state
        assert number.derivative == pytest.approx((high[key] - low[key]) / 2e-6, abs=1e-6)
        if number.new_leader is None:
            assert leader(number, 1e-6) == leader(number, 1 - 1e-6) == first
        else:
            step = 1e-7 * np.sign(number.turning_point - number.value)
            assert leader(number, number.turning_point - step) == first
            assert leader(number, number.turning_point + step) == (
                number.new_leader.variable,
                number.new_leader.state,
            )
