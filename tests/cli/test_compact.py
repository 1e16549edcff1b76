"""``train`` and ``tune`` on a model whose noisy nodes have no full tables."""

import json
from pathlib import Path

import numpy as np
import pytest

import anytime_mpe as mpe
from anytime_mpe.cli import inputs


@pytest.fixture
def model(folder, monkeypatch):
    rng, causes = np.random.default_rng(0), [f"d{number}" for number in range(22)]
    tables = dict.fromkeys(causes, ([], [0.9, 0.1]))
    for number in range(2):
        strengths = dict(zip(causes, rng.uniform(0.1, 0.9, 22), strict=True))
        tables[f"s{number}"] = mpe.NoisyOr(strengths, present="yes", leak=0.01)
    model = mpe.Model.bayesian(dict.fromkeys(tables, ("no", "yes")), tables)
    assert model.is_compact
    (folder / "own").mkdir()
    Path("own/noisy.xdsl").write_text("It is built in code, since only some programs write such.")
    Path("own/noisy.cases.csv").write_text("s0,s1\nyes,no\n")
    monkeypatch.setattr(inputs, "load", lambda *arguments: model)
    return model


def test_train_takes_a_compact_model(run, model):
    Path("own.yaml").write_text(
        "{families: [], marginal_instances: 1, posterior_instances: 1, "
        "folders: [own], deadlines: [0.5], solvers: [lns]}"
    )
    done = run("train", "own.yaml", "--no-plot", "--json", "--workers", "1")
    journal = Path("own-output/runs.jsonl").read_text()

    assert done.code == 0, done.err
    assert all(json.loads(done.out)[name]["rows"] for name in ("shares", "marginal", "posteriors"))
    assert f"{mpe.solve(model, {'s0': 'yes', 's1': 'no'}, 60).log10_prob:.9f}"[:-2] in journal


def test_tune_takes_a_compact_model(run, model):
    options = "--cases own/noisy.cases.csv --workers 1 --budget 10min --no-plot --json"
    done = run("tune", "own/noisy.xdsl", *options.split())
    assert done.code == 0, done.err
    fields = json.loads(done.out)
    (case,) = fields["cases"]

    with mpe.Engine(1, profile=fields["profile"]) as engine:
        result = engine.solve(model, {"s0": "yes", "s1": "no"}, 60)

    assert case["target"] <= case["best_known"] == pytest.approx(result.log10_prob)
