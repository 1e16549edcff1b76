import json
import subprocess
import sys
from pathlib import Path

import psutil

from tests.actors.fakes import eventually

COMMAND = ("compare", "examples/plant.bif.gz", "tabu", "default", "--parallel", "1", "-o", "out")


def test_a_killed_comparison_leaves_no_process_and_resumes_with_its_finished_runs(run):
    command, journal = (*COMMAND, "-t", "50ms", "--seeds", "3", "--json"), Path("out/journal.jsonl")
    Path("examples/plant.cases.csv").unlink()
    endless = [sys.executable, "-m", "anytime_mpe", *command, "--seeds", "5000"]
    with subprocess.Popen(endless) as first:
        try:
            eventually(lambda: journal.exists() and journal.read_text().count("\n") > 1)
            (child,) = psutil.Process(first.pid).children()
        finally:
            first.kill()
    kept = journal.read_text().splitlines()[:2]
    eventually(lambda: not child.is_running() or child.status() == psutil.STATUS_ZOMBIE)

    done = run(*command)

    lines = journal.read_text().splitlines()
    keys = [json.loads(line)["key"] for line in lines[1:]]
    assert (done.code, lines[:2], len(keys)) == (0, kept, len(set(keys)))
    assert [row["runs"] for row in json.loads(done.out)["summary"]] == [3] * 3
    assert "Runs: 6 of 6" in done.err
    assert "virtual best" in run(*command[:-1]).out


def test_a_folder_without_a_usable_model_is_an_error(run):
    Path("bad").mkdir()
    assert "No file here ends in" in run("compare", "bad").err
    Path("bad/cut.uai").write_text("BAYES\n3")

    done = run("compare", "bad")

    assert done.code == 2 and "cut.uai, line 2" in done.err
