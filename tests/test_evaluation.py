import gc
import itertools
import json
import math
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import anytime_mpe as mpe
from anytime_mpe.evaluation.view import wilson_interval

EXAMPLES = Path(__file__).parents[1] / "examples"
PUMP = mpe.load(EXAMPLES / "pump.bif")
PUMP_FAULTS = ["Power", "Bearing", "Filter", "Seal"]


@pytest.fixture(scope="module")
def evaluate():
    with mpe.Engine(workers=1) as engine:
        yield lambda model, cases, faults, **options: mpe.evaluate(
            model, cases, 60, faults, engine=engine, **options
        )


def random_network(rng):
    """The faults are A and C. Returns the joint distribution too."""
    sizes = dict(zip("ABCDEF", [3, 2, 2, 1, 3, 2], strict=True))
    tables, operands = {}, []
    for at, name in enumerate(sizes):
        parents = [other for other in list(sizes)[:at] if rng.random() < 0.6]
        table = rng.dirichlet(np.ones(sizes[name]), [sizes[parent] for parent in parents])
        tables[name] = parents, table
        operands += table, ["ABCDEF".index(own) for own in (*parents, name)]
    states = {name: [f"s{state}" for state in range(size)] for name, size in sizes.items()}
    return mpe.Model.bayesian(states, tables), np.einsum(*operands, range(6))


@pytest.mark.parametrize("seed", range(5))
def test_the_scores_agree_with_brute_force(evaluate, seed):
    rng = np.random.default_rng(seed)
    model, joint = random_network(rng)
    rows, ranks, mpe_right, losses, tops, confusion = [], [], [], [], [], {}
    for drawn in rng.choice(joint.size, 40, p=joint.ravel()):
        truth = np.unravel_index(drawn, joint.shape)
        seen = [at for at in (1, 3, 4, 5) if rng.random() < 0.5]
        rows.append({"ABCDEF"[at]: f"s{truth[at]}" for at in (0, 2, *seen)})
        left = joint[
            tuple(slice(s, s + 1) if at in seen else slice(None) for at, s in enumerate(truth))
        ]
        faults = left.sum(axis=(1, 3, 4, 5)) / left.sum()
        ranks.append((faults > faults[truth[0], truth[2]]).sum())
        best = np.unravel_index(left.argmax(), left.shape)
        mpe_right.append((best[0], best[2]) == (truth[0], truth[2]))
        for own, state in ((faults.sum(1), truth[0]), (faults.sum(0), truth[2])):
            losses.append(-math.log(own[state]))
            tops.append((own.max(), own.argmax() == state))
        row, said = confusion.setdefault(f"s{truth[0]}", {}), f"s{faults.argmax() // 2}"
        row[said] = row.get(said, 0) + 1

    scores = evaluate(model, rows, "A,C", top_k=3)

    assert scores.accuracy_by_rank == pytest.approx([np.mean(np.less(ranks, k)) for k in (1, 2, 3)])
    assert [scores.accuracy, scores.top_k_accuracy] == scores.accuracy_by_rank[::2]
    assert scores.mpe_accuracy == pytest.approx(np.mean(mpe_right))
    assert scores.log_loss == pytest.approx(np.mean(losses))
    assert scores.confusion["A"] == confusion
    bins = itertools.groupby(sorted(tops), lambda top: int(top[0] * 10))
    error = sum(abs(sum(chance - right for chance, right in own)) for _, own in bins) / len(tops)
    assert scores.calibration_error == pytest.approx(error)


def test_the_truth_is_never_evidence(evaluate):
    scores = evaluate(PUMP, [{"Seal": "leaking", "Power": "off"}], "Seal,Power")

    assert (scores.accuracy, scores.mpe_accuracy) == (0, 0)
    assert scores.log_loss == pytest.approx(-math.log(0.05 * 0.02) / 2)


def test_each_kind_of_row_is_counted(evaluate, tmp_path):
    (path := tmp_path / "cases.csv").write_text(
        "power,Seal,Lamp,Noise,Flow\n"
        "OFF,tight,dark,silent,\n"  # right
        "on,,lit,,\n"  # right in its one label
        "off,tight,lit,,\n"  # a truth that the model rules out
        "on,tight,,silent,normal\n"  # impossible
        ",,lit,,\n"
        "on|off,?,lit,,\n"
        "of,tight,lit,,\n"
    )

    scores = evaluate(PUMP, path, "Power,Seal")

    assert {name: count for name, count in scores.counts.items() if count} == {
        **{"rows": 7, "scored": 4, "unlabelled": 2, "bad_rows": 1},
        **{"partly_labelled": 1, "impossible": 1, "ruled_out": 1},
    }
    assert (scores.accuracy, scores.mpe_accuracy) == (0.5, 0.5)
    assert scores.confusion["Power"] == {"on": {"on": 1}, "off": {"on": 1, "off": 1}}
    assert [scores.label_accuracy, scores.mpe_label_accuracy] == pytest.approx([4 / 7] * 2)
    assert scores.faults[0][-3:] == (2, 1, 0)
    assert "line 8" in scores.errors[0]
    assert json.loads(json.dumps(scores.to_dict(), allow_nan=False))["version"] == 1


def test_a_frame_scores_as_its_file_does(evaluate):
    path = EXAMPLES / "pump.labelled.csv"

    one, other = (evaluate(PUMP, cases, PUMP_FAULTS) for cases in (path, pd.read_csv(path)))

    assert one.counts["scored"] == 500 and one.calibration_error < 0.03
    assert (one.counts, one.confusion) == (other.counts, other.confusion)


def test_a_table_without_the_truth_is_refused(evaluate):
    with pytest.raises(mpe.InputError, match="No column holds the truth"):
        evaluate(PUMP, EXAMPLES / "pump.labelled.csv", "Seal", carry="Seal")


def test_without_labels_there_are_no_scores(evaluate):
    scores = evaluate(PUMP, [{"Lamp": "lit"}], "Seal")

    assert [scores.accuracy, scores.log_loss, scores.calibration_error] == [None] * 3
    assert repr(scores) == "Evaluation(scored=0)"


def test_nothing_is_kept_of_a_case(evaluate):
    sizes = []

    def measure(answer, scores):
        if answer.case.line in (100, 200):
            gc.collect()
            results = sum(isinstance(own, mpe.Result) for own in gc.get_objects())
            sizes.append((results, len(scores.errors)))

    evaluate(PUMP, [{"Seal": "tight"}, {"Seal": "?!"}] * 100, "Seal", on_case=measure)

    assert sizes[1][0] < sizes[0][0] + 10 and sizes[1][1] == sizes[0][1]


def test_wilsons_interval():
    assert wilson_interval(0.5, 100) == pytest.approx((0.4038, 0.5962), abs=1e-4)
    assert wilson_interval(0, 10) == pytest.approx((0, 0.2775), abs=1e-4)
