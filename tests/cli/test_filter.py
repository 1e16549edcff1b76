import csv
import io
import json
import re
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd
import pytest

import anytime_mpe as mpe
from anytime_mpe.batch import streams
from anytime_mpe.filtering.following import StreamFollower
from tests.formats.test_dynamic_sources import BELT, SLACK

CONVEYOR = "examples/conveyor.xdsl", "examples/conveyor.csv", "--id-column=time", "--alarm=0.9"
KEPT = "-o", "out.csv", "--state", "state"


@pytest.fixture
def follow(run, folder):
    """Filters a table's text with the belt, and gives the rows too."""
    (folder / "belt.xdsl").write_text(BELT)

    def follow(table, *options, command="filter"):
        (folder / "table.csv").write_text(table)
        done = run(command, "belt.xdsl", "table.csv", *options)
        done.rows = list(csv.DictReader(io.StringIO(done.out)))
        done.slack = [float(row.get("Belt=slack") or "nan") for row in done.rows]
        return done

    return follow


def test_each_row_is_answered_and_a_faults_column_is_no_finding(follow):
    done = follow("Squeal,Belt\nno,slack\nyes,taut\nyes,\n")

    assert done.code == 0 and done.slack == pytest.approx(SLACK, abs=1e-6)
    assert [(row["step"], row["Belt"]) for row in done.rows][:2] == [("0", "slack"), ("1", "taut")]


@pytest.mark.parametrize(
    "table",
    [
        "Squeal\nno\n\n\nyes\n",
        "Squeal,Belt\nno,\n,\n,\nyes,\n,\n,\n",
        "Step;Squeal\n101;no\n;\n104.0;yes\n",
        "id,Squeal\na,no\nb,?\nc,loud\nd,yes\n",
    ],
)
def test_time_passes_in_gaps_and_in_empty_and_bad_rows(follow, table):
    prior = 1 - (1 - SLACK[0]) * 0.85**3

    done = follow(table)

    assert done.slack[-1] == pytest.approx(0.8 * prior / (0.1 + 0.7 * prior), abs=1e-6)
    assert done.rows[-1]["step"] == ("104" if "Step" in table else "3")
    assert done.code == (2 if "loud" in table else 0)


def test_a_row_with_a_bad_number_is_no_step(follow):
    done = follow("t,Squeal\n0,no\n0,no\nx,no\n1,yes\n99999999,no\n2,yes\n", "--step-column=t")

    assert [row["step"] for row in done.rows] == ["0", "", "", "1", "", "2"]
    assert "must rise" in done.rows[1]["reason"] and "whole number" in done.rows[2]["reason"]
    assert done.slack[-1] == pytest.approx(SLACK[2], abs=1e-6)


def test_an_alarm_outlasts_a_dip_and_an_impossible_row_and_ends_with_a_repair(follow):
    table = "Squeal,Belt,do(Belt)\nyes,,\nyes,,\nno,,\n,slack,\n,taut,\nno,,taut\n"

    done = follow(table, "--alarm=0.85", "--observable=*", "--json")

    rows = list(map(json.loads, done.out.splitlines()))
    assert rows[2]["probabilities"]["Belt"]["slack"] < 0.85
    assert [len(row["alarms"]) for row in rows] == [0, 1, 1, 1, 1, 0]
    assert (rows[1]["raised"], rows[5]["cleared"]) == (["Belt"], ["Belt"])
    assert rows[4]["status"] == "impossible" and "Belt=taut" in rows[4]["reason"]
    assert "Alarm at step 1: Belt = slack" in done.err and "Cleared at step 5" in done.err


def test_estimates_have_intervals_and_the_report_shows_names_as_text(run, folder):
    model = folder / CONVEYOR[0]
    model.write_text(model.read_text().replace('"slack"', '"&lt;b&gt;"'))
    (folder / "t.csv").write_text("step,Noise\n0,squeal\n1,squeal\n5000,quiet\n")

    done = run("filter", model, "t.csv", "--cluster-size=2", "--report=r.html")

    row, page = next(csv.DictReader(io.StringIO(done.out))), (folder / "r.html").read_text()
    low, value, high = (float(row[f"Belt=<b>{end}"]) for end in ("_low", "", "_high"))
    assert row["exact"] == "false" and low < value < high
    assert "Belt = &lt;b&gt;" in page and "<b>" not in page and "every 8 steps" in page
    assert len(re.findall(r'<path d="M[^"]+" class="chance"/>\n', page)) == 2


@pytest.mark.parametrize("options", [(), ("--json",), ("--cluster-size=2",)])
def test_a_run_that_died_between_saves_resumes_to_the_same_rows(run, monkeypatch, options):
    whole, take = run("filter", *CONVEYOR, *options).out, StreamFollower.take

    def take_or_die(follower, row):
        if row.case.line == 170:  # while an alarm is on
            monkeypatch.setattr(streams.StreamWriter, "save", lambda _: None)
        if row.case.line == 200:
            raise KeyboardInterrupt
        return take(follower, row)

    with monkeypatch.context() as monkeypatch:
        monkeypatch.setattr(streams, "SAVE_SECONDS", 0)
        monkeypatch.setattr(streams, "SAVE_SHARE", 0)
        monkeypatch.setattr("os.fsync", lambda _: None)
        monkeypatch.setattr(StreamFollower, "take", take_or_die)
        assert run("filter", *CONVEYOR, *options, *KEPT).code == 130
    with open("out.csv", "a") as file:
        file.write("half a ro")

    assert run("filter", *CONVEYOR, *options, *KEPT, "--resume").code == 0
    assert Path("out.csv").read_text() == whole


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        ("Squeal\nno\nyes\nyes\n", [], "The state exists"),
        ("Squeal\nyes\nyes\nyes\n", ["--resume"], "line 2: These are not the rows"),
        ("Squeal\nno\nyes\nno\n", ["--resume"], "These are not the rows"),
        ("Squeal\nno\n", ["--resume"], "These are not the rows"),
        ("Squeal\nno\nyes\nyes\n", ["--resume", "--alarm=0.5"], "with these options"),
        ("Squeal\nno\n", ["--append", "--alarm=0.5"], "columns are not those"),
        ("Squeal,do(Bolt)\nno,\n", ["--append"], "Did you mean 'Belt'"),
    ],
)
def test_a_run_that_does_not_fit_its_state_changes_nothing(follow, table, options, message):
    follow("Squeal\nno\nyes\nyes\n", *KEPT)
    before = Path("out.csv").read_text(), Path("state").read_text()

    done = follow(table, *KEPT, *options)

    assert done.code == 2 and message in done.err
    assert (Path("out.csv").read_text(), Path("state").read_text()) == before


def test_a_pipe_is_answered_row_by_row_and_a_kill_loses_no_step(follow):
    whole = follow("Squeal\nno\nyes\nyes\n").rows
    command = [sys.executable, "-m", "anytime_mpe", "filter", "belt.xdsl", "-", "--state=state"]

    with subprocess.Popen(command, stdin=-1, stdout=-1, text=True, bufsize=1) as process:
        try:
            for line in ("Squeal", "no", "yes"):
                print(line, file=process.stdin)
                answer = process.stdout.readline()
            while json.loads(Path("state").read_text())["steps"] < 2 and process.poll() is None:
                time.sleep(0.01)
        finally:
            process.kill()
    (last,) = follow("Squeal\nyes\n", "--state=state", "--append").rows

    assert answer.strip().split(",") == list(whole[1].values())
    assert last | {"line": "4"} == whole[2]


def test_evaluate_counts_delays_misses_and_false_alarms(follow, run):
    heard = ["no,taut,", "no,slack,", "yes,,", "yes,slack,"]  # detected 2 steps after it began
    missed = ["no,taut,taut", "no,slack,", "no,taut,taut"]
    false = ["yes,taut,", "yes,taut,", "no,taut,taut", "no,slack,"]  # and one that has just begun
    table = "\n".join(["Squeal,Belt,do(Belt)", *heard, *missed, *false, ""])

    score = json.loads(follow(table, "--json", command="evaluate").out)["overall"]

    counts = {"episodes": 3, "detected": 1, "missed": 1, "false_alarms": 1, "labels": 10}
    assert score.items() >= (counts | {"mean_delay": 2, "longest_delay": 2}).items()
    frame = mpe.evaluate_stream(mpe.load("belt.xdsl"), pd.read_csv("table.csv"))
    assert frame.to_dict()["overall"] == score
    mpe.save(mpe.load("belt.xdsl"), "belt.bif")
    assert json.loads(run("evaluate", "belt.bif", "table.csv", "--json").out)["overall"] == score
    assert "not one state" in follow("Squeal,Belt\nno,loose\n", command="evaluate").out
    assert "No column holds the truth" in follow("Squeal\nno\n", command="evaluate").err
