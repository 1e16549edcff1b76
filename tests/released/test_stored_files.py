"""What users stored with a release opens whole in every later one.

``v1/`` was written by commit 73639e5 with these commands, from its examples and configurations.
Never edit those files or write them again: a new version of a format gets a new folder.

    solve pump.bif -e Lamp=lit -e Noise=grinding -k 2 --json > result.json
    batch pump.bif pump.cases.csv -o answers.csv, and -o answers.jsonl
    batch pump.bif pump.cases.csv -o answers-options.csv, with BATCH_OPTIONS
    tune pump.bif --cases pump.cases.csv -o profile.json
    train training.yaml -o .
"""

import json
import re
import shutil
from collections import Counter
from pathlib import Path

import msgspec
import pytest
import yaml

import anytime_mpe as mpe
from anytime_mpe.inference.problem import PackedModel, Problem
from anytime_mpe.jobs.journal import JournalFile
from anytime_mpe.model.generators.families import generate
from anytime_mpe.policies.features.costs import Budget
from anytime_mpe.policies.features.query import feature_row
from anytime_mpe.policies.planning.planner import Planner
from anytime_mpe.policies.selectors import load_selectors
from anytime_mpe.policies.training.configuration import load_configuration
from anytime_mpe.policies.training.journal import JOURNAL_VERSION
from anytime_mpe.policies.training.runs import JobRecord

BATCH_OPTIONS = ["-k", "2", "--posterior", "-t", "2s", "--seed", "3", "--show", "Seal,B*"]
EVIDENCE = {"Lamp": "lit", "Noise": "grinding"}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(Path(__file__).parent / "v1", tmp_path / "v1"))


@pytest.fixture(params=["as written", "without a version"])
def versions(request, folder):
    """A missing version means version 1."""
    for path in Path().iterdir() if request.param == "without a version" else ():
        path.write_bytes(re.sub(rb'"version": ?1,|version: 1\n', b"", path.read_bytes()))


def read(name):
    return json.loads(Path(name).read_text())


def plan_with(solvers=None, **settings):
    with mpe.Engine(workers=1, **settings) as engine:
        result = engine.solve(mpe.load("pump.bif"), EVIDENCE, work=1e6, solvers=solvers)
    assert not result.faults
    return result.plan


def test_a_result_starts_a_query_and_its_fields_are_still_written(run, versions):
    stored = read("result.json")
    findings = [f"-e{variable}={state}" for variable, state in EVIDENCE.items()]

    result = json.loads(
        run("solve", "pump.bif", *findings, "-k2", "--json", "--start", "result.json")
    )

    assert result["trace"][0]["solver"] == "start"
    assert stored.keys() <= result.keys()
    assert stored["trace"][0].keys() <= result["trace"][0].keys()
    for field in ("status", "assignment", "states", "log10_prob", "log10_posterior"):
        assert result[field] == pytest.approx(stored[field])


@pytest.mark.parametrize("missing_bytes", [0, 20])
@pytest.mark.parametrize(
    ("name", "options"),
    [("answers.csv", []), ("answers.jsonl", []), ("answers-options.csv", BATCH_OPTIONS)],
)
def test_answers_are_resumed(run, name, options, missing_bytes):
    stored = Path(name).read_bytes()
    Path(name).write_bytes(stored[: len(stored) - missing_bytes])

    run("batch", "pump.bif", "pump.cases.csv", "-o", name, "--resume", *options)

    rows, kept = Path(name).read_bytes().splitlines(), -1 if missing_bytes else None
    assert rows[:kept] == stored.splitlines()[:kept]
    assert rows[-1][-15:] == stored.splitlines()[-1][-15:]  # the checksum


def test_a_profile_sets_the_solver_and_its_cutoff(versions):
    stored = read("profile.json")

    plan = plan_with(profile="profile.json", solvers=[stored["solver"]])

    restarts = plan.restarts[stored["solver"]]
    assert (restarts.kind, restarts.flips) == ("fixed", stored["max_flips"])


@pytest.mark.parametrize("name", ["portfolio.yaml", "portfolio-sgs.yaml"])
def test_a_portfolio_runs_all_its_solvers(versions, name):
    stored = yaml.safe_load(Path(name).read_text())["solvers"]

    plan = plan_with(portfolio=name)

    assert set().union(*plan.lineups) == {s.get("name", s["solver"]) for s in stored}


def test_selectors_keep_every_tree(versions):
    stored = read("selectors.json")

    again = json.loads(load_selectors("selectors.json").to_json(stored["configuration"]))

    parts = [part["selector"] for part in again["shares"]]
    assert [again["exact"], again["proof"], *parts[:2]] == [
        stored[name] for name in ("exact", "proof", "approximate", "partner")
    ]
    assert parts[-1]["choices"] == stored["hedge"]
    assert again["features"][: len(stored["features"])] == stored["features"]


@pytest.mark.parametrize("family", ["grid-glass", "dense-glass"])
def test_selectors_still_back_their_favourite_beside_a_prover_and_their_hedge(family):
    model, findings = generate(family, 0, 3)
    problem, selectors = Problem(PackedModel(model), findings), load_selectors("selectors.json")

    plan = Planner("selectors.json").plan_by_selectors(problem, Budget(0.04, 2, 2**30), (), 1, None)

    chances = selectors.shares.parts[0][1].chances(feature_row(plan.features))
    shares = sum(map(Counter, plan.lineups), Counter())
    assert shares[max(chances, key=chances.get)] > 0.3
    assert shares.keys() >= {"greedy", "branch-and-bound", *read("selectors.json")["hedge"]}


def test_a_trainings_configuration_and_runs_open_whole(versions):
    lines = list(map(json.loads, Path("runs.jsonl").read_text().strip().splitlines()))

    with JournalFile(Path("runs.jsonl"), JobRecord, JOURNAL_VERSION) as journal:
        opened = json.loads(msgspec.json.encode(journal.records))
    configuration = json.loads(msgspec.json.encode(load_configuration(Path("training.yaml"))))

    for line in lines:
        record, traces = opened[line["key"]], line["record"].pop("traces")
        assert line["record"].items() <= record.items()
        assert all(own.items() <= record["traces"][name].items() for name, own in traces.items())
    assert read("selectors.json")["configuration"].items() <= configuration.items()


def test_training_keeps_its_runs_and_makes_new_ones(run):
    runs = Path("runs.jsonl").read_bytes()
    summary, selectors = read("summary.json"), read("selectors.json")

    run("train", "training.yaml", "-o", ".", "--overwrite", "--no-plot")

    assert Path("runs.jsonl").read_bytes().startswith(runs + b"\n{")
    assert summary.keys() - {"partner"} <= read("summary.json").keys()
    assert selectors["configuration"].items() <= read("selectors.json")["configuration"].items()
