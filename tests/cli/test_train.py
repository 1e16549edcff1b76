import json
from pathlib import Path

import msgspec
import pytest

import anytime_mpe as mpe
from anytime_mpe.actors.warm_up import sample_model
from anytime_mpe.formats.writing import save
from anytime_mpe.model.generators.families import HELD_OUT_FAMILIES
from anytime_mpe.policies.selectors import SHIPPED
from anytime_mpe.policies.training.configuration import Configuration, load_configuration

CONFIGS = Path(__file__).parents[2] / "configs"


def test_the_tiny_configuration_trains_selectors_that_plan_queries(run, folder):
    done = run("train", CONFIGS / "training-tiny.yaml", "--json")
    summary, output = json.loads(done.out), folder / "training-tiny-output"
    stored = json.loads((output / "selectors.json").read_text())
    save(sample_model(40), "grid.uai")
    shown = run("inspect", "grid.uai", "--json", "--selectors", output / "selectors.json")
    with mpe.Engine(2, selectors=output / "selectors.json") as engine:
        result = engine.solve(sample_model(40), deadline=60, target=-1e9)

    assert done.code == 0 and "Runs of the finalists: 12 of 12" in done.err
    assert len(summary["exact"]["learners"]) == 10 and len(summary["dropped"]) == 1
    assert stored["configuration"]["scale"] == 0.3
    assert all((output / name).read_bytes()[1:4] == b"PNG" for name in ("trees.png", "ranks.png"))
    for lineups in (json.loads(shown.out)["plan"]["lineups"], result.plan.lineups):
        used = {name for lineup in lineups for name in lineup}
        assert used <= {"greedy", *summary["ranks"]}
    assert sum(summary["shares"]["weights"].values()) == pytest.approx(1) and stored["marginal"]
    assert stored["posteriors"] and summary["posteriors"]["rows"]
    again = run("train", CONFIGS / "training-tiny.yaml")
    assert again.code == 2 and "--overwrite" in again.err


def test_a_folder_of_models_is_enough(run, folder):
    (folder / "own").mkdir()
    save(sample_model(), "own/small.bif")
    Path("own/small.cases.csv").write_text("0,5,note\nyes,,a\nno,yes,b\n")
    Path("own.yaml").write_text(
        "{instances: 0, exact_instances: 0, folders: [own], deadlines: [0.05], solvers: [lns]}"
    )
    done = run("train", "own.yaml", "--no-plot", "--quiet", "--carry", "note")

    assert (done.code, done.err) == (0, "")
    assert "The exact selector: 4 rows in 1 group" in done.out


def test_the_shipped_selectors_come_from_the_shipped_configuration_and_no_held_out_family():
    configuration = load_configuration(CONFIGS / "training.yaml")

    assert (
        msgspec.convert(json.loads(SHIPPED.read_text())["configuration"], Configuration)
        == configuration
    )
    assert HELD_OUT_FAMILIES.keys().isdisjoint(configuration.families)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("seed: 1\ninstanses: 3", "'instances'"),
        ("seed: 1\nfamilies: [pedigre]", "'pedigree'"),
        ("seed: 1\nsolvers: [magic]", "no solver 'magic'"),
        ("seed: 1\nsolvers: [greedy]", "other than"),
        ("seed: 1\ndeadlines: [-1]", "deadlines"),
        ("seed: 1\nfolders: [nowhere]", "no folder 'nowhere'"),
        ("seed: 1\nversion: 2", "version 1"),
    ],
)
def test_a_fault_in_the_configuration_is_named_with_its_line(run, folder, text, message):
    Path("bad.yaml").write_text(text)
    done = run("train", "bad.yaml")

    assert done.code == 2 and message in done.err
    assert "bad.yaml:2" in done.err or "bad.yaml, line 2" in done.err
    assert not (folder / "bad-output").exists()
