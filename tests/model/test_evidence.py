import io

import numpy as np
import pytest

from anytime_mpe import InputError, Model
from anytime_mpe.model.evidence import resolve_evidence


def observed_state(states, value):
    position = resolve_evidence(Model.markov({"X": states}, []), {"X": value}).observed[0]
    return None if position < 0 else states[position]


@pytest.mark.parametrize(
    ("states", "value", "expected"),
    [
        (["low", "LOW"], "LOW", "LOW"),
        (["low", "high"], " High ", "high"),
        (["é", "e"], "e\u0301", "é"),
        (["2", "1", "0"], 2, "2"),
        (["2", "1", "0"], np.float32(0), "0"),
        (["2.0", "1.0"], "2", "2.0"),
        (["TRUE", "FALSE"], False, "FALSE"),
        (["yes", "no"], np.True_, "yes"),
        (["None", "NA"], "NA", "NA"),
        (["None", "NA"], "", None),
        (["a", "b"], None, None),
        (["a", "b"], float("nan"), None),
        (["a", "b"], ["B"], "b"),
    ],
)
def test_a_state_is_matched_by_name(states, value, expected):
    assert observed_state(states, value) == expected


@pytest.mark.parametrize(
    ("states", "value", "reason"),
    [
        (["a", "b"], 1, "no state 1"),
        (["0", "1"], True, "no state True"),
        (["true", "false"], 1, "no state 1"),
        (["low", "high"], "hihg", "Did you mean 'high'"),
        (["low", "LOW"], "Low", "could be 'low' or 'LOW'"),
        (["1.1", "1.10"], 1.1, "could be"),
        (["yes", "on"], True, "could be"),
        (["None", "b"], None, "unobserved or the state 'None'"),
        (["NA", "b"], float("nan"), "keep_default_na"),
        (["a", "b"], [], "empty"),
        (["a", "b"], [0.8, 0.2], "no list of states"),
        (["a", "b"], {"a": 1}, "leave out 'b'"),
        (["a", "b"], {"a": 1, "A": 1, "b": 1}, "twice"),
        (["a", "b"], {"a": -1, "b": 1}, "0 or more"),
        (["a", "b"], {"a": np.inf, "b": 1}, "finite"),
        (["a", "b"], {"a": 0, "b": 0}, "all 0"),
    ],
)
def test_a_doubtful_finding_is_refused(states, value, reason):
    with pytest.raises(InputError, match=reason):
        observed_state(states, value)


def test_soft_and_one_of_findings_become_log_weights():
    model = Model.markov(dict.fromkeys("XYZ", ("a", "b", "c")), [])

    findings = resolve_evidence(model, {"Z": "b", "X": {"c": 10, "a": 1, "b": 0}, "y": {"c", "b"}})

    assert findings.observed.tolist() == [-1, -1, 1]
    assert findings.likelihoods[0].tolist() == [0, -np.inf, 1]
    assert findings.likelihoods[1].tolist() == [-np.inf, 0, 0]


def test_a_numbered_model_takes_numbers_and_their_text():
    model = Model([2, 3], [0], [], [])

    assert resolve_evidence(model, {1: 2, "0": "1"}).observed.tolist() == [1, 2]
    for evidence in ({"2": "0"}, {"-1": "0"}, {"0": "2"}, {"0": -1}, {"0": "0", 0: 1}, ["0"]):
        with pytest.raises(InputError):
            resolve_evidence(model, evidence)


def test_a_pandas_row_gives_what_its_file_said():
    pandas = pytest.importorskip("pandas")
    model = Model.markov({"gear": ["2", "0"], "lit": ["TRUE", "FALSE"]}, [])
    frame = pandas.read_csv(io.StringIO("gear,lit\n2,FALSE\n,TRUE\n0,\n"))

    for table in (frame, frame.convert_dtypes()):
        rows = [resolve_evidence(model, row).observed.tolist() for _, row in table.iterrows()]
        assert rows == [[0, 1], [-1, 0], [1, -1]]
    with pytest.raises(InputError, match="one pandas row"):
        resolve_evidence(model, frame)
