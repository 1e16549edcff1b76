"""A filter whose belief does not fit."""

import numpy as np
import pytest

import anytime_mpe as mpe
from anytime_mpe.filtering import ladder
from tests.filtering.dynamic_models import production_line, random_slices, readings, sampled_steps
from tests.filtering.test_exact import LONG, rough_stream


def followed(stream, by_step, deadline=LONG):
    return [stream.step(findings, deadline) for findings in by_step]


def values(beliefs):
    return np.array([belief.values for belief in beliefs])


def test_clusters_beat_single_variables_and_their_intervals_hold(engine):
    model = production_line(12, 0)
    by_step = readings(model, 500, 0)

    exact, single, clustered = (
        followed(engine.filter(model, "F*", cluster_size=size), by_step) for size in (None, 2, 512)
    )

    truth = values(exact)
    assert abs(values(clustered) - truth).mean() < 0.25 * abs(values(single) - truth).mean()
    for beliefs in (single, clustered):
        low, high = np.array([belief.ends for belief in beliefs]).transpose(2, 0, 1)
        assert ((low <= truth) & (truth <= high)).mean() > 0.9
        assert {(belief.exact, belief.status) for belief in beliefs} == {(False, "feasible")}


@pytest.mark.parametrize("seed", range(12))
def test_an_estimate_never_rules_out_what_is_possible(engine, seed):
    model = random_slices(seed, plate=6, zeros=0.4)
    by_step = list(rough_stream(model, 30, seed))

    truth = values(followed(engine.filter(model), by_step))
    found = values(followed(engine.filter(model, cluster_size=1 + seed), by_step))

    assert (found[truth > 1e-12] > 0).all()
    assert found.sum(axis=1) == pytest.approx(truth.sum(axis=1))


def test_faults_that_spread_are_kept_together_within_a_short_deadline():
    line = production_line(40, 0)
    tables = {name: (line.parents(name), line.table(name)[1]) for name in line.variables}
    for unit in range(40):
        sources = [f"F{(unit + gap) % 40}_0" for gap in (0, 1, 7)]
        sound = 0.998 * np.einsum("a,b,c->abc", [1, 0.05], [1, 0.9], [1, 0.9])
        tables[f"F{unit}_1"] = sources, np.stack([sound, 1 - sound], -1)
    model = mpe.Model.bayesian(dict.fromkeys(tables, ("ok", "bad")), tables)

    clusterings = ladder.plans_of(model).clusterings([], 0.001, 2**28, np.inf)

    assert min(map(len, clusterings[-1].clusters)) >= 5


def test_a_narrow_part_of_a_wide_model_is_exact(engine):
    wide = production_line(8, 0)
    tables = {name: (wide.parents(name), wide.table(name)[1]) for name in wide.variables}
    tables |= {"Lamp_0": ([], [0.5, 0.5]), "Lamp_1": (["Lamp_0"], [[0.9, 0.1], [0.3, 0.7]])}
    stream = engine.filter(
        mpe.Model.bayesian(dict.fromkeys(tables, ("ok", "bad")), tables), cluster_size=8
    )

    intervals = followed(stream, [{"Lamp": "ok"}, {"S0": "bad"}])[-1].intervals

    assert not stream.exact
    assert intervals["Lamp"]["bad"] == pytest.approx((0.1, 0.1))
    assert intervals["F0"]["bad"][0] < intervals["F0"]["bad"][1]


def test_missed_deadlines_lose_no_finding(engine):
    model = production_line(14, 1)
    by_step = readings(model, 12, 1)
    hurried, calm = (engine.filter(model, deadline=0.002) for _ in range(2))

    rushed = followed(hurried, by_step[:-1], 1e-9)

    assert all(belief.timed_out and not belief.exact for belief in rushed)
    last = hurried.step(by_step[-1], LONG)
    assert last.exact and not last.timed_out
    assert last.probabilities == followed(calm, by_step)[-1].probabilities


def test_a_level_that_falls_far_behind_goes_on_as_an_estimate(engine, monkeypatch):
    monkeypatch.setattr(ladder, "LONGEST_BACKLOG", 0)
    model = production_line(14, 1)
    stream = engine.filter(model, deadline=0.002)

    followed(stream, [{"F3": "bad"}] * 3, 1e-9)

    belief = stream.step(None, LONG)
    assert not belief.exact and belief.probabilities["F3"]["bad"] > 0.99


def test_slow_evidence_overturns_an_early_guess(engine):
    stream = engine.filter(production_line(12, 0, repair=0), "F0", cluster_size=64)

    early = followed(stream, [{"F0": {"ok": 1, "bad": 1000}}] * 10)[-1]
    late = followed(stream, [{"F0": {"ok": 1.2, "bad": 1}}] * 500)[-1]

    assert early.probabilities["F0"]["ok"] < 1e-20 and late.probabilities["F0"]["ok"] > 0.3


def test_the_other_questions_are_labelled_as_estimates(engine, tmp_path):
    model = production_line(8, 2)
    stream = engine.filter(model, "F*", cluster_size=16)
    belief = followed(stream, readings(model, 40, 2))[-1]
    stream.save(tmp_path / "state")

    diagnosis, course = stream.diagnose(LONG, "F*"), stream.explanation(5, LONG)

    assert diagnosis.posteriors.intervals == belief.intervals
    assert not (diagnosis.proved or diagnosis.diagnoses[0].exact)
    assert {diagnosis.quality[part] for part in ("faults", "surprise", "why")} == {"estimated"}
    assert (course.status, course.score_is_exact, len(course.assignment)) == ("feasible", False, 80)
    assert not stream.predict(10, LONG).exact
    resumed, other = (
        engine.filter(model, "F*", cluster_size=size, resume=tmp_path / "state")
        for size in (16, None)
    )
    expected = stream.step({"S1": "bad"}, LONG)
    assert resumed.step({"S1": "bad"}, LONG).intervals == expected.intervals
    converted = other.step({"S1": "bad"}, LONG)
    assert not converted.exact and converted.values == pytest.approx(expected.values, abs=0.05)


def test_a_cause_that_every_sensor_shares_is_followed(engine):
    line, rng = production_line(20, 0), np.random.default_rng(0)
    tables = {name: (line.parents(name), line.table(name)[1]) for name in line.variables}
    for name in (name for name in line.variables if name[0] == "S"):
        parents, table = tables[name]
        tables[name] = ["Heat", *parents], np.stack([table, 0.5 * table + [0, 0.5]])
    tables["Heat"] = [], [0.01, 0.99]
    model = mpe.Model.bayesian(dict.fromkeys(tables, ("ok", "bad")), tables)
    sampled = list(sampled_steps(model, 10, rng))

    beliefs = followed(
        engine.filter(model, "Heat", 0.001),
        [{n: s for n, s in one.items() if n[0] == "S"} for one in sampled],
    )

    assert beliefs[-1].probabilities["Heat"][sampled[0]["Heat"]] > 0.9999
