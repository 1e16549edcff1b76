"""Display names stand for variables and states, wherever they are unambiguous."""

import math

import pytest

from anytime_mpe import InputError, Model, load_cases, load_evidence
from anytime_mpe.formats.evidence.typed import parse_findings
from anytime_mpe.model.evidence import checked_evidence, resolve_evidence, with_changes
from anytime_mpe.model.marks import Marks
from anytime_mpe.model.selection import select_variables
from anytime_mpe.questions.diagnosis.roles import roles_of

LABELS = {"n1": "Oil, level [raw]", "n2": "Sensor", "n3": "Sensor", "n4": "n1", "n5": "Case"}
LABELS |= {"n6": "Too low"}
STATE_LABELS = {
    "n1": {"s0": "Too low", "s1": "Full", "s2": "s0"},
    "n2": {"s0": "Full", "s1": "Bad", "s2": "Bad"},
    "n3": {"s0": "None", "s1": "2", "s2": " "},
}
MODEL = Model(
    [3] * 6,
    [0],
    [],
    [],
    names=list(LABELS),
    state_names=[["s0", "s1", "s2"]] * 6,
    marks=Marks(LABELS, STATE_LABELS),
)


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({"Oil, level [raw]": "Full", "n2": "full"}, {"n1": "s1", "n2": "s0"}),
        ({" oil, LEVEL [raw]": ["Too low", "s2"]}, {"n1": ["s0", "s2"]}),
        ({"n1": {"Too low": 1, "Full": 2, "s2": 3}}, {"n1": {"s0": 1, "s1": 2, "s2": 3}}),
        ({"n1": "s0"}, {"n1": "s0"}),
        ({"N1": "S0"}, {"n1": "s0"}),
        ({"n3": 2.0}, {"n3": "s1"}),
        ({"n3": "", "n2": None}, {}),
    ],
)
def test_display_names_in_evidence(given, expected):
    findings = resolve_evidence(MODEL, expected)

    assert checked_evidence(MODEL, given) == expected
    assert not len(resolve_evidence(MODEL, given).differences(findings))
    assert not len(with_changes(MODEL, resolve_evidence(MODEL, None), given).differences(findings))


@pytest.mark.parametrize(
    ("given", "reason"),
    [
        ({"sensor": "s0"}, "display name of 'n2' and of 'n3'"),
        ({"n2": "Bad"}, "display name of 's1' and of 's2'"),
        ({"n4": "Full"}, "no state"),
        ({"n1": "Too lwo"}, "Did you mean 'Too low'"),
        ({"n1": "s0", "Oil, level [raw]": "Full"}, "given twice"),
        ({"n3": math.nan}, "unobserved or the state 'None'"),
    ],
)
def test_a_doubtful_display_name_is_refused(given, reason):
    with pytest.raises(InputError, match=reason):
        resolve_evidence(MODEL, given)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", '"Oil, level [raw]",n2\nToo low,\n'),
        ("a.csv", "n1,Too low\n"),
        ("a.csv", 'variable,state\n"Oil, level [raw]",Too low\n'),
        ("a.yaml", "Oil, level [raw]: Too low"),
        ("a.txt", "Oil, level [raw]=Too low"),
    ],
)
def test_display_names_in_files(tmp_path, name, text):
    (path := tmp_path / name).write_text(text)

    assert load_evidence(path, MODEL) == {"n1": "s0"}


def test_an_id_or_a_carried_column_is_not_taken_for_a_display_name(tmp_path):
    (path := tmp_path / "a.csv").write_text("Case,Sensor,n1\na17,left,Full\n")

    assert load_cases(path, MODEL, "Case", ["Sensor"]) == [{"n1": "s1"}]
    with pytest.raises(InputError, match="'n2' and of 'n3'"):
        load_cases(path, MODEL)


def test_display_names_in_options():
    assert select_variables(MODEL, ["Oil, level [raw]", "case,n2", "N1"]) == [0, 4, 1]
    assert parse_findings(["n1=Too low,Full"], MODEL) == {"n1": ["s0", "s1"]}
    assert roles_of(MODEL, "Oil, level [raw]", {"oil, level [raw]": "Full"}).normal == ((1,),)
    with pytest.raises(InputError, match="'n2' and of 'n3'"):
        select_variables(MODEL, "Sensor")
