"""A list that could be weights is never read as states."""

import numpy as np
import pandas as pd
import pytest

from anytime_mpe import InputError, Model, load_cases, load_evidence
from anytime_mpe.model.evidence import checked_evidence, resolve_evidence
from anytime_mpe.questions.diagnosis.roles import roles_of

MODEL = Model.markov(
    {"Leak": ["0", "1"], "Smell": ["0", "1", "2"], "Sign": ["-1", "1"], "On": ["yes", "no"]}, []
)
BOTH = r'write \{"0": 0, "1": 0, "2": 1\}.*write \["0", "1"\]'


@pytest.mark.parametrize("form", [list, tuple, np.array, pd.Series])
@pytest.mark.parametrize("read", [resolve_evidence, checked_evidence])
def test_the_refusal_names_both_spellings(form, read):
    with pytest.raises(InputError, match=BOTH):
        read(MODEL, {"Smell": form([0, 0, 1])})


@pytest.mark.parametrize(
    "evidence",
    [{"Leak": [0, 1]}, {"Leak": [1.0, 1.0]}, {"Smell": [2, 1, 0]}, {"On": np.array([True, False])}],
)
def test_every_list_that_could_be_either_is_refused(evidence):
    with pytest.raises(InputError, match="could be a weight for each state"):
        resolve_evidence(MODEL, evidence)


@pytest.mark.parametrize(
    ("name", "text", "reason"),
    [
        ("a.json", '{"Smell": [0, 0, 1]}', BOTH),
        ("a.yaml", "Smell: [0, 0, 1]", BOTH),
        ("a.yaml", "Smell:\n- 0\n- 0\n- 1", BOTH),
        ("a.yaml", "Leak: [0.2, 0.8]", r'no list of states.*\{"0": 0.2, "1": 0.8\}'),
        ("a.txt", "Smell=0,0,1", r"write 0:0,1:0,2:1\..*write 0\|1"),
        ("a.txt", "Leak=1,0", r"write 0:1,1:0\..*write 1\|0"),
    ],
)
def test_a_file_is_refused_too(tmp_path, name, text, reason):
    (path := tmp_path / name).write_text(text)

    with pytest.raises(InputError, match=f"line 1.*{reason}"):
        load_evidence(path, MODEL)


@pytest.mark.parametrize(
    ("name", "value"),
    [("Leak", ["0", "1"]), ("Leak", {0, 1}), ("Smell", [0, 1]), ("Sign", [-1, 1])],
)
def test_a_list_that_can_only_be_states_is_taken(name, value):
    findings = resolve_evidence(MODEL, {name: value})

    assert findings.likelihoods[MODEL.index(name)][:2].tolist() == [0, 0]


@pytest.mark.parametrize(
    ("name", "text"),
    [("a.json", '{"Leak": ["0", "1"]}'), ("a.yaml", "Leak: ['0', '1']"), ("a.txt", "Leak=0|1")],
)
def test_a_file_may_list_states_as_text(tmp_path, name, text):
    (path := tmp_path / name).write_text(text)

    assert load_evidence(path, MODEL) == {"Leak": ["0", "1"]}


def test_cells_and_normal_states_are_never_weights(tmp_path):
    (path := tmp_path / "a.csv").write_text("id,Leak\na,0|1\n")

    assert load_cases(path, MODEL) == [{"Leak": ["0", "1"]}]
    assert roles_of(MODEL, ["Leak"], {"Leak": [0, 1]}).normal == ((0, 1),)
