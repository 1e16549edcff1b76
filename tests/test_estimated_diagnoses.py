"""What a diagnosis and a table make of estimates, and stopping at a width."""

import csv
import json
import math
from dataclasses import replace

import numpy as np
import pytest

import anytime_mpe as mpe
from anytime_mpe.batch import files
from anytime_mpe.questions.diagnosis.consistency import reconciled
from anytime_mpe.questions.diagnosis.view import DiagnosisView
from tests.test_intervals import NO_YES, spin_glass, twins

PUMP = mpe.load("examples/pump.bif")
FAULTS = ["Power", "Bearing", "Filter", "Seal"]
NAMES, FACTORS = spin_glass(0, 44, 0.05)
GLASS = mpe.Model.markov(dict.fromkeys(NAMES, NO_YES), FACTORS)
PATIENCE = 600


@pytest.fixture(scope="module")
def engine():
    with mpe.Engine(workers=2) as engine:
        yield engine


@pytest.mark.parametrize("work", [4e7, 8e7, 2e8])
@pytest.mark.parametrize("seed", range(2))
def test_a_fault_is_as_probable_as_the_diagnoses_that_have_it(engine, seed, work):
    model, evidence, causes = twins(seed)
    found = engine.diagnose(model, evidence, faults=causes, top_k=20, work=work)

    assert found.faults
    assert found.diagnoses
    for fault in found.faults:
        having = sum(own.probability for own in found.diagnoses if fault in own.faults)
        lacking = sum(own.probability for own in found.diagnoses) - having
        assert having - 1e-9 <= fault.probability <= 1 - lacking + 1e-9
    for own in (*found.faults, *found.diagnoses):
        assert own.interval[0] <= own.probability <= own.interval[1]


def test_the_joint_diagnoses_restore_a_mode_that_the_sampler_missed(engine):
    evidence = {"Flow": "low"}
    truth = engine.posteriors(PUMP, evidence, PATIENCE, of=FAULTS)
    missing = engine.posteriors(PUMP, evidence | {"Seal": "tight"}, PATIENCE, of=FAULTS)
    total = missing.log10_evidence
    estimate = replace(
        missing,
        exact=False,
        ends=(missing.values[:, None] + [-0.01, 0.01]).clip(0, 1),
        log10_evidence_bounds=(-math.inf, 0.0),
        log10_evidence_interval=(total - 0.01, total + 0.01),
    )
    ranking = engine.solve(PUMP, evidence, PATIENCE, over=FAULTS, top_k=30)
    mended = reconciled(estimate, ranking, ranking)
    low, high = mended.interval_ends.T

    assert mended.values == pytest.approx(truth.values)
    assert mended.log10_evidence == pytest.approx(truth.log10_evidence)
    assert ((low <= mended.values) & (mended.values <= high) & (low < high)).all()


def test_a_diagnosis_says_when_its_order_is_not_settled(engine):
    model, evidence, causes = twins(0)
    found = engine.diagnose(model, evidence, faults=causes, work=1e8)
    view = DiagnosisView(found).view()
    (faults,) = (table for table in view.tables if table.title == "Faults")

    assert found.to_dict()["order_settled"] is False
    assert any("is not settled" in note for note in view.notes)
    assert "95% interval" in view.lead
    assert faults.heads[-1] == "95% interval"
    assert engine.diagnose(PUMP, {"Flow": "low"}, PATIENCE, faults=FAULTS).order_settled


def test_posteriors_stop_at_a_width(engine):
    rough, fine = (engine.posteriors(GLASS, work=1e12, width=width) for width in (0.5, 0.1))

    assert 0 < fine.width <= 0.1 < rough.width <= 0.5
    assert rough.work < fine.work < 1e10


def test_a_diagnosis_stops_at_a_width(engine):
    found = engine.diagnose(GLASS, {"s9": "no"}, PATIENCE, NAMES[:3], observable=[], width=0.2)

    assert 0 < found.posteriors.width <= 0.2
    assert found.diagnoses
    assert not found.timed_out


@pytest.mark.parametrize("options", [{"width": -1}, {"width": 2}, {"width": 0.1, "of": []}])
def test_a_width_that_means_nothing_is_refused(engine, options):
    with pytest.raises(mpe.InputError, match="width"):
        engine.posteriors(PUMP, **options)


@pytest.mark.parametrize("asked", ["of", "faults"])
def test_a_table_has_the_intervals(engine, tmp_path, asked):
    (cases := tmp_path / "cases.csv").write_text("s9\nno\n")
    options = {asked: ["s0"], "work": 1e8, "engine": engine}
    for name in ("answers.csv", "answers.jsonl"):
        mpe.write_answers(GLASS, cases, tmp_path / name, **options)
    (row,) = csv.DictReader((tmp_path / "answers.csv").read_text().splitlines())
    ends = [float(row[f"s0=yes_{end}"]) for end in ("low", "high")]
    line = json.loads((tmp_path / "answers.jsonl").read_text())
    faults = {own["state"]: own["interval"] for own in line.get("faults", ())}

    assert ends[0] < float(row["s0=yes"]) < ends[1]
    assert (faults or line["intervals"]["s0"])["yes"] == pytest.approx(ends)


def test_a_table_that_is_sure_to_be_exact_has_no_intervals(engine, tmp_path, monkeypatch):
    (cases := tmp_path / "cases.csv").write_text("Flow\nlow\nnone\n")

    def rows(name):
        mpe.write_answers(PUMP, cases, tmp_path / name, of=["Seal"], engine=engine)
        return list(csv.DictReader((tmp_path / name).read_text().splitlines()))

    assert "Seal=tight_low" not in rows("plain.csv")[0]
    monkeypatch.setattr(files, "needs_intervals", lambda *_: True)
    ends = [[row[f"Seal=tight{end}"] for end in ("", "_low", "_high")] for row in rows("all.csv")]
    assert not np.ptp(np.array(ends, float), axis=1).any()
