"""An exact filter says what the unrolled network does."""

import math
import pickle
import tracemalloc
from functools import partial

import numpy as np
import pytest

import anytime_mpe as mpe
from anytime_mpe.filtering import level
from tests.filtering.dynamic_models import numbered, random_slices, sampled_steps

LONG = 60  # a deadline that is never reached
LASTING = mpe.Model.bayesian(
    {"Cracked": ["no", "yes"], "Hum_0": ["no", "yes"], "Hum_1": ["no", "yes"]},
    {"Cracked": ([], [0.5, 0.5])}
    | {f"Hum_{t}": (["Cracked"], [[0.9, 0.1], [0.1, 0.9]]) for t in (0, 1)},
)


def belt(**keywords):
    states = {"Belt": ["taut", "slack"], "Squeal": ["no", "yes"], "Idle": ["no", "yes"]}
    tables = {"Belt_0": ([], [0.9, 0.1]), "Belt_1": (["Belt_0"], [[0.85, 0.15], [0, 1]])}
    for t in (0, 1):
        tables[f"Squeal_{t}"] = [f"Belt_{t}"], [[0.9, 0.1], [0.2, 0.8]]
        tables[f"Idle_{t}"] = [], [0.5, 0.5]
    return mpe.Model.bayesian({name: states[name[:-2]] for name in tables}, tables, **keywords)


def rough_stream(model, steps, seed):
    """Findings that are possible: hard, soft and missing, with gaps. One is off the plate."""
    rng = np.random.default_rng(seed)
    for step, states in enumerate(sampled_steps(model, steps, seed)):
        findings = {n: s for n, s in states.items() if n[0] == "X" and rng.random() < 0.4}
        if rng.random() < 0.3:
            findings["X0"] = {state: rng.uniform(0.1, 2) for state in model.states("X0_0")}
        if step == 2:
            findings["Make"] = states["Make"]
        yield {} if rng.random() < 0.15 else findings


def assert_same_posteriors(found, expected, step):
    for name, one in found.probabilities.items():
        theirs = expected.probabilities.get(name) or expected.probabilities[f"{name}_{step}"]
        assert one == pytest.approx(theirs, abs=1e-10)


def check_every_question(engine, seed, steps):
    model, rng = random_slices(seed), np.random.default_rng(seed)
    by_step, stream = list(rough_stream(model, steps, seed)), engine.filter(model, history=6)
    beliefs = [stream.step(findings, LONG) for findings in by_step]

    for step in (0, 1, steps - 1):
        unrolled = mpe.unroll(model, step + 1)
        evidence = numbered(unrolled, by_step[: step + 1])
        expected = engine.posteriors(unrolled, evidence, LONG)
        assert_same_posteriors(beliefs[step], expected, step)
        assert beliefs[step].exact and beliefs[step].step == step
        assert beliefs[step].log10_evidence == pytest.approx(expected.log10_evidence)
    total = sum(belief.surprise for belief in beliefs)
    assert total == pytest.approx(-expected.log10_evidence * math.log2(10))

    later = engine.posteriors(mpe.unroll(model, steps + 3), evidence, LONG)
    assert_same_posteriors(stream.predict(3, LONG), later, steps + 2)

    last = int(rng.integers(1, 7))
    course, best = stream.explanation(last, LONG), engine.solve(unrolled, evidence, LONG)
    assert course.status == "optimal" and course.log10_prob == pytest.approx(best.log10_prob)
    shown = {f"X{at}_{t}" for at in range(4) for t in range(max(0, steps - last), steps)}
    assert course.assignment.keys() == shown | {"Kind", "Make", "Anchor", "End"}
    soft = {name: one for name, one in evidence.items() if isinstance(one, dict)}
    only = {
        name: {s: weight * (s == course.assignment.get(name, s)) for s, weight in one.items()}
        for name, one in soft.items()
    }
    completed = engine.solve(unrolled, evidence | course.assignment | only, LONG)
    assert completed.log10_prob == pytest.approx(best.log10_prob)

    faults, tests = ["X1", "X2", "Kind"], ["X3", "End"]
    found = stream.diagnose(LONG, faults, observable=tests, normal=dict.fromkeys(faults, "s0"))
    faults, tests = (
        list(numbered(unrolled, [{}] * (steps - 1) + [dict.fromkeys(n)])) for n in (faults, tests)
    )
    roles = {"observable": tests, "normal": dict.fromkeys(faults, "s0")}
    expected = engine.diagnose(unrolled, evidence, LONG, faults, **roles)
    assert found.exact
    for part, field in (
        ("faults", "probability"),
        ("diagnoses", "probability"),
        ("next_tests", "information"),
    ):
        numbers = [
            sorted(getattr(one, field) for one in getattr(d, part)) for d in (found, expected)
        ]
        assert numbers[0] == pytest.approx(numbers[1], abs=1e-9)


@pytest.mark.parametrize("seed", range(24))
def test_every_question_agrees_with_the_unrolled_network(engine, seed):
    check_every_question(engine, seed, [3, 5, 18, 37][seed % 4])


@pytest.mark.parametrize("ray", ["local"])
def test_every_question_agrees_on_ray(ray):
    with mpe.Engine(1, ray=ray) as engine:
        for seed in range(3):
            check_every_question(engine, seed, 21)


@pytest.mark.parametrize("seed", range(8))
def test_interventions_agree_with_the_unrolled_network(engine, seed):
    model, soft = random_slices(seed, zeros=0), {}
    by_step = list(rough_stream(model, 20, seed))
    sets = [{"X1": "s0"} if step % 6 == 1 else soft for step in range(20)]
    sets[0] = {"Kind": "s1"}
    by_step = [
        {n: f for n, f in one.items() if n not in do} for one, do in zip(by_step, sets, strict=True)
    ]
    unrolled, stream = mpe.unroll(model, 20), engine.filter(model)
    asked = unrolled, numbered(unrolled, by_step), LONG

    for findings, do in zip(by_step, sets, strict=True):
        belief = stream.step(findings, do=do)

    assert_same_posteriors(belief, engine.posteriors(*asked, do=numbered(unrolled, sets)), 19)
    best = engine.solve(*asked, do=numbered(unrolled, sets))
    assert stream.explanation(2, LONG).log10_prob == pytest.approx(best.log10_prob)
    assert stream.diagnose(LONG, "X1").posteriors.probabilities["X1"]["s0"] == 1


def test_a_variable_off_the_plate_cannot_be_set_later(engine):
    stream = engine.filter(LASTING)
    stream.step()

    with pytest.raises(mpe.InputError, match="'Cracked' is off the plate"):
        stream.step(do={"Cracked": "no"}, skipped=2)

    assert stream.steps == 1


def test_slow_evidence_overturns_odds_that_no_float_can_hold(engine):
    stream = engine.filter(LASTING)

    for hum in ["no"] * 2000 + ["yes"] * 2001:
        belief = stream.step({"Hum": hum})

    assert belief.probabilities["Cracked"]["yes"] == pytest.approx(0.9)
    course = stream.explanation(1000, LONG)
    assert course.status == "optimal" and course.assignment["Cracked"] == "yes"


def test_a_finding_of_tiny_probability_is_not_called_impossible(engine):
    stream = engine.filter(LASTING)
    for _ in range(1000):
        stream.step({"Hum": "no"})

    belief = stream.step({"Cracked": "yes"})

    assert belief.surprise == pytest.approx(1000 * math.log2(9))
    assert stream.diagnose(LONG, "Cracked").status == "optimal"


def test_impossible_findings_are_named_and_left_out(engine):
    stream, twin = engine.filter(belt()), engine.filter(belt())
    for one in (stream, twin):
        one.step({"Belt": "slack"})

    refused = stream.step({"Squeal": "no", "Belt": "taut", "Idle": "no"}, LONG)

    assert (refused.status, refused.conflict, refused.surprise) == (
        "impossible",
        ("Belt",),
        math.inf,
    )
    assert refused.probabilities is None and "Belt=taut" in refused.reason
    after, expected = stream.step({"Idle": "no"}), twin.step({"Idle": "no"}, skipped=1)
    assert after.to_dict() | {"elapsed": 0} == expected.to_dict() | {"elapsed": 0}
    assert stream.explanation(3, LONG).assignment["Belt_1"] == "slack"


def test_a_late_step_keeps_its_findings_and_takes_measured_values(engine):
    stream = engine.filter(belt(intervals=dict.fromkeys(["Squeal_0", "Squeal_1"], (0, 60, 120))))

    beliefs = [stream.step({"Squeal": decibels}, 1e-9) for decibels in (40, 75.5, "90")]

    slack = [belief.probabilities["Belt"]["slack"] for belief in beliefs]
    assert slack == pytest.approx([0.024096, 0.621807, 0.944091], abs=1e-6)
    assert all(belief.timed_out for belief in beliefs)
    assert pickle.loads(pickle.dumps(beliefs[0])).probabilities == beliefs[0].probabilities


def test_the_normal_state_of_a_fault_does_not_follow_the_belief(engine):
    stream = engine.filter(belt())
    stream.step(skipped=50)

    assert [fault.state for fault in stream.diagnose(LONG, "B*").faults] == ["slack"]


def test_a_notebook_shows_only_the_steps_that_were_asked_for(engine):
    stream = engine.filter(belt())
    stream.step(skipped=20)

    page = stream.explanation(2, LONG)._repr_html_()

    assert "Belt_19" in page and "Belt_18" not in page


def test_the_kernel_runs_as_python_too(engine, monkeypatch):
    def beliefs():
        stream = engine.filter(belt())
        return [stream.step({"Belt": state}).values for state in ("slack", "taut", "slack")]

    compiled, interpreted = beliefs(), partial(level.advance._interpret)
    interpreted.load = lambda: None
    monkeypatch.setattr(level, "advance", interpreted)

    np.testing.assert_equal(beliefs(), compiled)


def test_memory_does_not_grow_with_the_stream(engine):
    stream = engine.filter(belt(), history=50)
    tracemalloc.start()
    sizes = [stream.step(skipped=2000) and tracemalloc.get_traced_memory()[0] for _ in range(3)]
    tracemalloc.stop()

    assert sizes[2] < sizes[1] + 16_000  # less than a pointer for each step
    with pytest.raises(mpe.InputError, match="history is 50"):
        stream.explanation(51)


def test_a_saved_state_goes_on_as_if_it_had_not_stopped(engine, tmp_path):
    model, path = random_slices(1), tmp_path / "line.state"
    by_step, stream = list(rough_stream(model, 45, 1)), engine.filter(model, history=10)
    for findings in by_step[:40]:
        stream.step(findings)
    stream.save(path, {"offset": (7, 0.1)})

    resumed = engine.filter(random_slices(1), history=10, resume=path)

    assert resumed.note == {"offset": [7, 0.1]}
    one, two = (one.diagnose(LONG, "X1").posteriors.probabilities for one in (stream, resumed))
    assert one == two
    for findings in by_step[40:]:
        assert resumed.step(findings).probabilities == stream.step(findings).probabilities
    one, two = (one.explanation(10, LONG) for one in (stream, resumed))
    assert (one.assignment, one.log10_prob) == (two.assignment, two.log10_prob)


@pytest.mark.parametrize(
    ("seed", "old", "new", "message"),
    [
        (2, "", "", "another model"),
        (1, '"steps":1', '"steps":2', "damaged"),
        (1, '"version":1', '"version":2', "version 2"),
        (1, "}", "", "not a filter's state"),
    ],
)
def test_a_state_that_does_not_fit_is_refused(engine, tmp_path, seed, old, new, message):
    stream, path = engine.filter(random_slices(1)), tmp_path / "line.state"
    stream.step()
    stream.save(path)
    path.write_text(path.read_text().replace(old, new))

    with pytest.raises(mpe.InputError, match=message):
        engine.filter(random_slices(seed), resume=path)
