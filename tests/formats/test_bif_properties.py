"""Saving keeps marks and intervals in BIF, and says what UAI leaves out."""

import math
import warnings

import pytest
from hypothesis import given
from hypothesis import strategies as st

from anytime_mpe import InputError, Model, load, save
from anytime_mpe.model.intervals import Interval
from anytime_mpe.model.marks import Marks

AWKWARD = 'a "b"; c = d,\r\n\t\\ // /* %41 {} variable probability table 電源 \x1b\u2028\x00'
TEXTS = st.text(st.characters(codec="utf-8")) | st.just(AWKWARD)


def marked(label="Main fuse", state="blown", intervals=None):
    marks = Marks(
        labels={"Fuse": label},
        state_labels={"Fuse": {state: label + "!"}} if label + "!" != state else {},
        faults={"Fuse": [state], "Heat": []},
        observable=["Heat", "Led"],
        costs={"Heat": 0.1 + 0.2, "Led": 0.0},
        defaults={"Led": state},
        mandatory=["Heat"],
        unranked=["Led"],
        units={"Heat": label},
        levels={"Led": [-1e-7, 5.0]},
    )
    names, states = ["Fuse", "Heat", "Led"], [["intact", state]] * 3
    flat = [2, 2, 2], [0, 1, 2, 3], [0, 1, 2], [0.25, 0.75] * 3
    return Model(
        *flat, names=names, state_names=states, directed=True, marks=marks, intervals=intervals
    )


@given(TEXTS, st.text('ab ,;"=%é', min_size=1))
def test_every_mark_reads_back_whatever_its_text(write, label, state):
    save(model := marked(label, state), path := write("a.bif", ""), overwrite=True)

    assert load(path).marks == model.marks


@pytest.mark.parametrize(
    "intervals",
    [
        [Interval(0, 5, None, None), Interval(5, math.inf, None, False)],
        [Interval(1, 1, True, True), Interval(4, 4, True, True)],
        [Interval(5, 9, False, True), Interval(-math.inf, 5, False, True)],
    ],
)
def test_intervals_read_back_with_the_ends_that_they_hold(tmp_path, intervals):
    save(marked(intervals={"Heat": intervals}), tmp_path / "a.bif")

    assert load(tmp_path / "a.bif").intervals == {"Heat": tuple(intervals)}


def test_files_of_the_first_release_and_of_other_programs_have_no_marks(write):
    text = """network a {} variable T { type discrete [2] { cold, hot };
    property "intervals [0.0,5.0) [5.0,inf]"; property cost = "high"; property label = "x"; }
    probability (T) { table 0.5, 0.5; }"""

    model = load(write("a.bif", text))

    assert model.intervals == {"T": ((0, 5, True, False), (5, math.inf, True, True))}
    assert not model.marks


@pytest.mark.filterwarnings("ignore::FutureWarning", "ignore::DeprecationWarning")
def test_pgmpy_and_pyagrum_load_the_file(tmp_path):
    gum, files = pytest.importorskip("pyagrum"), pytest.importorskip("pgmpy.readwrite")
    save(marked(AWKWARD, intervals={"Heat": [0, 5, 9]}), path := tmp_path / "a.bif")

    assert gum.loadBN(str(path)).cpt("Fuse").tolist() == [0.25, 0.75]
    network = files.BIFReader(str(path), include_properties=True).get_model()
    assert network.get_cpds("Fuse").values.tolist() == [0.25, 0.75]


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ('marks = "1"', 'marks = "2"', "version '2'"),
        ('faulty = "blown"', 'faulty = "blow"', "none of its states"),
        ('faulty = "blown"', "faulty = blown", "must have the form"),
        ('default_state = "blown"', 'default_state = ""', "none of its states"),
        ('cost = "0.0"', 'cost = "-1"', "0 or more"),
        ('cost = "0.0"', 'cost = "free"', "no number"),
        ('cost = "0.0"', 'cost = "0"; property cost = "1"', "second property"),
        ('mandatory = "true"', 'mandatory = "ture"', "true or false"),
        ('"-1e-07,5.0"', '"5"', "one for each state"),
        ('label = "Main', 'label = "%FF', "not UTF-8"),
        ("[5.0,9.0]", "[4.0,9.0]", "overlap"),
        ("[5.0,9.0]", "[5.0,", "intervals of 'Heat'"),
    ],
)
def test_a_damaged_property_is_refused_on_its_line(tmp_path, old, new, reason):
    save(marked(intervals={"Heat": [0, 5, 9]}), path := tmp_path / "a.bif")
    text = path.read_text()
    path.write_text(text.replace(old, new))

    with pytest.raises(InputError, match=reason) as refusal:
        load(path)
    assert refusal.value.line == 1 + text.count("\n", 0, text.index(old))


def test_uai_says_what_it_leaves_out_if_anything(tmp_path):
    lost = "names, intervals, display names, units, levels, diagnostic roles, default states and"
    with pytest.warns(UserWarning, match=f"{lost} costs"):
        save(marked(intervals={"Heat": [0, 5, 9]}), tmp_path / "a.uai")

    with warnings.catch_warnings(action="error"):
        save(load(tmp_path / "a.uai"), tmp_path / "b.uai")
        save(marked(), tmp_path / "a.bif")
