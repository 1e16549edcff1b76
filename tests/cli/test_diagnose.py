import json
from pathlib import Path

import pytest
from rich.cells import cell_len

import anytime_mpe as mpe

PUMP = ("diagnose", "examples/pump.bif", "-t", "1min")
HOT = (*PUMP, "--faults", "Power,Bearing,Filter,Seal", "-e", "Temperature=high", "-e", "Puddle=no")
MARKED = """<?xml version="1.0" encoding="UTF-8"?>
<smile version="1.0" id="net"><nodes>
<cpt id="F" diagtype="target"><state id="ok"/><state id="bad" fault="true"/>
<probabilities>0.9 0.1</probabilities></cpt>
<cpt id="T" diagtype="observation" ranked="true"><state id="neg"/><state id="pos"/>
<parents>F</parents><probabilities>0.8 0.2 0.1 0.9</probabilities></cpt></nodes>
<extensions><genie version="1.0" name="net"><node id="F"><name>{}</name></node>
<node id="T"><name>Blood test</name></node></genie></extensions></smile>"""


def fits_a_screen(text):
    lines = text.splitlines()
    return len(lines) <= 38 and max(map(cell_len, lines)) <= 80


def test_json_is_the_diagnosis_of_python(run):
    fields = json.loads(run(*HOT, "--json", "-k", "2").out)

    evidence, faults = {"Temperature": "high", "Puddle": "no"}, "Power,Bearing,Filter,Seal"
    expected = mpe.diagnose(mpe.load(PUMP[1]), evidence, 60, faults, 2).to_dict()
    assert fields["exact"] and len(fields["diagnoses"]) == 2
    for part in ("faults", "next_tests", "findings"):
        assert [own["variable"] for own in fields[part]] == [o["variable"] for o in expected[part]]
    assert fields["leader_probability"] == pytest.approx(expected["leader_probability"])


def test_a_stream_ends_with_its_only_final_line(run):
    lines = list(map(json.loads, run(*HOT, "--stream").out.splitlines()))

    assert [line["final"] for line in lines] == [False] * (len(lines) - 1) + [True]


def test_options_set_normal_states_tests_and_costs(run):
    options = "--normal", "Bearing=good,worn", "--observable", "Lamp,Flow", "--cost", "*=3"
    fields = json.loads(run(*HOT, *options, "--cost", "Flow=300", "--json").out)

    assert [(own["label"], own["cost"]) for own in fields["next_tests"]] == [
        ("Lamp", 3),
        ("Flow", 300),
    ]
    assert "worn" not in [own["state"] for own in fields["faults"]]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (PUMP, "--faults"),
        ((*PUMP, "--faults", "Baring"), "Bearing"),
        ((*HOT, "--normal", "Seal"), "VARS=STATE"),
        ((*HOT, "--normal", "Seal=fine"), "no state 'fine'"),
        ((*HOT, "--cost", "Lamp=dear"), "must be a number"),
        ((*HOT, "--cost", "Lamp=nan"), "Lamp"),
        (
            (*HOT, "--roles", "examples/pump.roles.yaml", "--report", "examples/pump.roles.yaml"),
            "inputs",
        ),
    ],
)
def test_bad_options_are_named(run, arguments, words):
    done = run(*arguments)

    assert (done.code, done.out) == (2, "")
    assert words in done.err


def test_impossible_findings_are_named_on_the_screen_and_the_page(run):
    done = run(*HOT, "-e", "Noise=silent", "-e", "Flow=normal", "--report", "page.html")

    assert done.code == 3
    assert "Noise = silent" in done.out and "Puddle" not in done.out
    assert "hold together" in Path("page.html").read_text()


@pytest.mark.parametrize("label", ["Liver &lt;script&gt;", "\u809d" * 200])
def test_a_marked_model_needs_no_options_and_its_display_names_stay_text(run, label):
    Path("net.xdsl").write_text(MARKED.format(label), "utf-8")

    done = run("diagnose", "net.xdsl", "-t", "1min", "--report", "page.html")

    page = Path("page.html").read_text("utf-8")
    assert fits_a_screen(done.out)
    assert label[:5] in done.out and " = bad" in done.out and "Blood test" in done.out
    assert label in page and "<script" not in page
    assert page.index("Most probable fault") < page.index("Next tests") < page.index("the solvers")


def test_all_lists_every_outcome_and_finding(run):
    out = run(*HOT, "--all").out

    assert "grinding (" in out and "Puddle = no" in out and "--all" not in out


def test_a_diagnosis_with_many_faults_is_given_as_changes_to_the_leader(run):
    seen = "-e", "Power=off", "-e", "Seal=leaking", "-e", "Filter=clogged"

    out = run(*HOT, *seen).out

    assert "#1 with Bearing = worn" in out and "Power = off (observed)" in out
