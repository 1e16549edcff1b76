"""What users stored with commit 724be99 opens whole in every later release.

That commit wrote ``v2/`` with these commands, each with ``--workers 1``, from its examples.
Never edit those files or write them again.

    batch pump.bif pump.cases.csv -o NAME.csv, and -o NAME.jsonl, with each of BATCHES
    each of ANSWERS, with --json > NAME.json
    compare pump.bif -o NAME, with each of COMPARISONS
    train training.yaml -o trained --no-plot
"""

import csv
import json
import shutil
from pathlib import Path

import pytest

import anytime_mpe as mpe
from anytime_mpe.policies.selectors import load_selectors

BATCHES = {
    "mpe": "",
    "mpe-options": "-k 2 --posterior -t 20s --seed 3 --show Seal,B* --gap 0.001 --target 0 "
    "--solver clique-tree --carry Puddle",
    "mpe-work": "--work 1e8",
    "marginal-map": "--over Power,Seal,Filter -k 2 -t 20s",
    "posteriors": "--of Seal,B* -t 20s",
    "posteriors-work": "--of Seal --work 1e8 --seed 1 --solver sum-tree",
    "diagnoses": "--roles pump.roles.yaml -t 20s",
    "diagnoses-work": "--faults Bearing,Seal --normal Bearing=good --normal Seal=tight -k 2 "
    "--work 1e9 --seed 2",
}
ANSWERS = {
    "posteriors": "posteriors pump.bif -e Lamp=lit -e Noise=grinding -t 20s",
    "diagnosis": "diagnose pump.bif -e Lamp=lit -e Noise=grinding --roles pump.roles.yaml -t 20s",
    "evaluation": "evaluate pump.bif pump.labelled.csv --roles pump.roles.yaml -t 20s",
}
COMPARISONS = {
    "compared": "default clique-tree -t 20s",
    "compared-marginal-map": "default --over Seal,Filter --work 1e8",
}
# These say how an answer was found, which may change.
OF_THE_SEARCH = {"solver", "elapsed", "work", "plan", "activity", "trace", "package_version"}
RELEASED_CODE = "8057d476d46977798c720bd1c0478722"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(Path(__file__).parent / "v2", tmp_path / "v2"))


def read(name):
    return json.loads(Path(name).read_text())


def rows_of(name):
    lines = Path(name).read_text().splitlines()
    return list(map(json.loads, lines) if name.endswith(".jsonl") else csv.DictReader(lines))


def assert_still_written(stored, written, place="", unchecked=OF_THE_SEARCH):
    """Each stored field is there with the same value. New fields may stand beside them."""
    if isinstance(stored, dict):
        assert stored.keys() <= written.keys(), place
        for key in stored.keys() - unchecked:
            assert_still_written(stored[key], written[key], f"{place}/{key}", unchecked)
    elif isinstance(stored, list):
        assert len(stored) == len(written), place
        for number, pair in enumerate(zip(stored, written, strict=True)):
            assert_still_written(*pair, f"{place}/{number}", unchecked)
    elif isinstance(stored, str) and stored.removeprefix("-").replace(".", "", 1).isdecimal():
        assert float(written) == pytest.approx(float(stored), abs=1e-9), place
    else:
        assert written == pytest.approx(stored, abs=1e-9), place


@pytest.mark.parametrize("suffix", [".csv", ".jsonl"])
@pytest.mark.parametrize("name", BATCHES)
def test_the_answers_to_each_question_are_resumed(run, name, suffix):
    output = Path(name + suffix)
    stored, rows = output.read_bytes(), rows_of(output.name)
    command = "batch", "pump.bif", "pump.cases.csv", "-o", output.name, "--resume"
    run(*command, *BATCHES[name].split())
    assert output.read_bytes() == stored
    kept = b"".join(stored.splitlines(keepends=True)[:-3])
    output.write_bytes(stored[: len(kept) + 20])

    run(*command, *BATCHES[name].split())

    assert output.read_bytes().startswith(kept)
    assert_still_written(rows, rows_of(output.name), unchecked=OF_THE_SEARCH | {"reason"})


@pytest.mark.parametrize("name", ANSWERS)
def test_the_fields_of_each_answer_are_still_written(run, name):
    written = json.loads(run(*ANSWERS[name].split(), "--json"))

    assert_still_written(read(f"{name}.json"), written)


@pytest.mark.parametrize("name", COMPARISONS)
def test_a_comparison_is_kept_whole_beside_the_runs_of_todays_code(run, name):
    stored = {path.name: path.read_bytes() for path in Path(name).iterdir()}
    journal, rows = stored.pop("journal.jsonl"), rows_of(f"{name}/runs.csv")

    run("compare", "pump.bif", *COMPARISONS[name].split(), "-o", name, "--parallel", "1")

    assert Path(name, "journal.jsonl").read_bytes().startswith(journal + b"\n{")
    assert {path.name: path.read_bytes() for path in Path(name, "earlier-1").iterdir()} == stored
    unchecked = rows[0].keys() - {"instance", "entrant", "status", "score", "model_digest"}
    assert_still_written(rows, rows_of(f"{name}/runs.csv"), unchecked=unchecked)


@pytest.mark.parametrize("name", COMPARISONS)
def test_a_comparisons_keys_change_with_the_code_alone(run, monkeypatch, name):
    monkeypatch.setattr("anytime_mpe.jobs.digests.package_digest", lambda: RELEASED_CODE)
    journal = Path(name, "journal.jsonl").read_bytes()
    tables = {table: rows_of(f"{name}/{table}") for table in ("runs.csv", "traces.csv")}

    run("compare", "pump.bif", *COMPARISONS[name].split(), "-o", name)

    assert Path(name, "journal.jsonl").read_bytes() == journal
    for table, rows in tables.items():
        assert_still_written(rows, rows_of(f"{name}/{table}"), unchecked=set())


def test_selectors_keep_every_tree_and_plan_a_query():
    stored = read("trained/selectors.json")

    again = json.loads(load_selectors("trained/selectors.json").to_json(stored["configuration"]))
    with mpe.Engine(workers=1, selectors="trained/selectors.json") as engine:
        model = mpe.load(Path(__file__).parents[2] / "examples" / "plant.bif.gz")
        result = engine.solve(model, {}, work=2e7)

    assert again["features"][: len(stored["features"])] == stored["features"]
    assert_still_written(stored, again, unchecked={"version", "features"})
    assert result.assignment and not result.faults


def test_training_keeps_its_runs_and_its_summarys_fields(run):
    runs, summary = Path("trained/runs.jsonl").read_bytes(), read("trained/summary.json")
    configuration = read("trained/selectors.json")["configuration"]

    run("train", "training.yaml", "-o", "trained", "--overwrite", "--no-plot")

    assert Path("trained/runs.jsonl").read_bytes().startswith(runs + b"\n{")
    written = read("trained/summary.json")
    assert summary.keys() <= written.keys()
    for part in ("exact", "proof", "approximate", "shares", "marginal"):
        assert summary[part].keys() <= written[part].keys()
    assert configuration.items() <= read("trained/selectors.json")["configuration"].items()


@pytest.mark.parametrize("name", ["block-gibbs", "cluster-propagation"])
def test_a_portfolio_may_name_a_solver_that_is_gone(run, name):
    Path("portfolio.yaml").write_text(f"solvers: [{name}, sum-product]")
    written = json.loads(
        run(*ANSWERS["posteriors"].split(), "--portfolio=portfolio.yaml", "--json")
    )

    assert_still_written(read("posteriors.json")["probabilities"], written["probabilities"])
    with pytest.raises(mpe.InputError, match="Use 'importance-sampling'"):
        mpe.posteriors(mpe.load("pump.bif"), solvers=[name])
