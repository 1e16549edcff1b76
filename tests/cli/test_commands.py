import csv
import json
from pathlib import Path

import numpy as np
import pytest

import anytime_mpe as mpe

PUMP = "examples/pump.bif"
BATCH = ("batch", PUMP, "examples/pump.cases.csv", "--deadline", "1min")


def test_inspect_shows_the_plan_in_text_and_in_json(run):
    fields = json.loads(run("inspect", PUMP, "--json", "-t", "1min").out)
    text = run("inspect", PUMP, "-t", "1min").out

    assert fields["model"]["variables"] == 10
    assert fields["states"]["Bearing"] == ["good", "worn", "seized"]
    assert fields["plan"]["lineups"][0]
    for name in (*fields["plan"]["features"], *fields["plan"]["lineups"][0]):
        assert name in text


@pytest.mark.parametrize("name", ["copy.uai", "copy.bif.gz"])
def test_convert_keeps_the_tables_and_overwrites_only_when_told(run, name):
    assert run("convert", PUMP, name).code == 0
    assert np.array_equal(mpe.load(name).probabilities, mpe.load(PUMP).probabilities)
    assert run("convert", PUMP, name).code == 2
    assert run("convert", PUMP, name, "--overwrite").code == 0


def test_convert_says_what_the_format_leaves_out(run):
    assert "UAI leaves out the model's names" in run("convert", PUMP, "a.uai").err
    assert "leaves out" not in run("convert", PUMP, "a.bif").err


def test_batch_prints_csv_and_sums_up_on_stderr(run):
    done = run(*BATCH)

    statuses = [row["status"] for row in csv.DictReader(done.out.splitlines())]
    assert (done.code, statuses) == (0, ["optimal"] * 4 + ["impossible", "optimal"])
    assert "5 optimal, 1 impossible" in done.err


def test_a_bad_row_is_told_and_sets_the_exit_code(run):
    Path("cases.csv").write_text("Lamp\nlid\ndark\n")

    done = run("batch", PUMP, "cases.csv", "--json", "-t", "1min")

    assert done.code == 2
    assert "cases.csv, line 2" in done.err
    assert [json.loads(line)["status"] for line in done.out.splitlines()] == ["error", "optimal"]


def test_batch_never_writes_over_its_model(run):
    before = Path(PUMP).read_bytes()

    assert run(*BATCH, "-o", PUMP, "--format", "csv", "--overwrite").code == 2
    assert Path(PUMP).read_bytes() == before
