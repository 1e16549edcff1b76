"""Where a diagnosis gets its faults, normal states, tests, costs and display names."""

import numpy as np
import pandas as pd
import pytest

import anytime_mpe as mpe
from anytime_mpe.cli.screen import view_lines
from anytime_mpe.questions.diagnosis import normal as normal_module
from anytime_mpe.questions.diagnosis.view import DiagnosisView

XDSL = """<smile version="1.0" id="lamp"><nodes>
<cpt id="bulb" diagtype="target"><state id="no" fault="true" label="Burnt &lt;out&gt;"/>
<state id="yes"/><probabilities>0.4 0.6</probabilities></cpt>
<cpt id="light" diagtype="observation" ranked="true"><state id="on"/><state id="off"/>
<parents>bulb</parents>
<probabilities>0 1 0.9 0.1</probabilities></cpt>
<cpt id="rattle" diagtype="observation" ranked="true"><state id="yes"/><state id="no"/>
<parents>bulb</parents>
<probabilities>0.5 0.5 0.1 0.9</probabilities></cpt>
<cpt id="heat"><state id="yes"/><state id="no"/><parents>light</parents>
<probabilities>1 0 0 1</probabilities></cpt>
</nodes><observationcost><node id="light"><cost>50</cost></node>
<node id="rattle"><cost>1</cost></node></observationcost>
<extensions><genie><submodel id="s"><node id="bulb"><name>The bulb</name></node></submodel></genie>
</extensions></smile>"""


@pytest.fixture
def lamp(tmp_path):
    (tmp_path / "lamp.xdsl").write_text(XDSL)
    return mpe.load(tmp_path / "lamp.xdsl")


def test_genies_marks_are_the_defaults(lamp):
    report = mpe.diagnose(lamp, {}, 60)
    (fault,) = report.faults
    assert (fault.label, fault.state, fault.state_label) == ("The bulb", "no", "Burnt <out>")
    assert [(test.variable, test.cost) for test in report.next_tests] == [
        ("rattle", 1),
        ("light", 50),
    ]
    assert report.to_dict()["ranked_by"] == "information_per_cost"
    assert "Burnt &lt;out&gt;" in report._repr_html_()
    assert mpe.diagnose(lamp, {}, 60, costs={"light": 0}).next_tests[0].variable == "light"


def test_marks_leave_the_digest_alone(lamp, tmp_path):
    (tmp_path / "plain.xdsl").write_text(XDSL.replace("diagtype", "role"))
    plain = mpe.load(tmp_path / "plain.xdsl")
    assert plain.digest == lamp.digest
    with pytest.raises(mpe.InputError, match="does not mark its faults"):
        mpe.diagnose(plain)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (
            "a.net",
            'node a { label = "Main valve"; states = ("x" "y"); }\n'
            "potential (a) { data = (0.5 0.5); }",
        ),
        (
            "a.dne",
            "bnet n { node a { kind = NATURE; discrete = TRUE; states = (x, y); parents = ();\n"
            'probs = (0.5, 0.5); title = "Main valve"; }; };',
        ),
    ],
)
def test_display_names_are_kept(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    assert mpe.load(tmp_path / name).marks.label("a") == "Main valve"


@pytest.mark.parametrize(
    ("states", "prior", "normal", "source"),
    [
        (["present", "absent"], [0.4, 0.6], (1,), "name"),
        (["present", "absent"], [0.9, 0.1], (), "none"),
        (["ok", "broken"], [0.1, 0.9], (), "none"),
        (["full", "low", "none"], [0.95, 0.03, 0.02], (0,), "prior"),
        (["LOW", "NORMAL", "HIGH"], [0.3, 0.4, 0.3], (1,), "name"),
        (["Yes", "No"], [0.95, 0.05], (0,), "prior"),
        (["TRUE", "FALSE"], [0.4, 0.6], (1,), "name"),
        (["TRUE", "FALSE"], [0.6, 0.4], (), "none"),
        (["TRUE", "FALSE"], [0.5, 0.5], (), "none"),
        (["flu", "cold", "measles"], [0.5, 0.4, 0.1], (), "none"),
    ],
)
@pytest.mark.parametrize("way", ["root", "summed", "sampled", "markov"])
def test_the_prior_decides_the_normal_state(monkeypatch, states, prior, normal, source, way):
    if way == "sampled":
        monkeypatch.setattr(normal_module, "EXACT_WORK", 0)
        if prior == [0.5, 0.5]:
            return
    variables, copy = dict.fromkeys("abcf", states), np.eye(len(states))
    tables = {"a": ([], prior), "b": (["a"], copy), "c": (["a"], copy)}
    tables["f"] = ([], prior) if way == "root" else (["b", "c"], [copy] * len(states))
    model = mpe.Model.bayesian(variables, tables)
    if way == "markov":
        model = mpe.Model.markov(
            variables, [([*up, v], 3 * np.array(t)) for v, (up, t) in tables.items()]
        )
    roles = mpe.roles_of(model, "f")
    assert (roles.normal, roles.normal_sources) == ((normal,), (source,))


def test_a_state_that_may_be_normal_is_not_called_a_fault():
    model = mpe.Model.bayesian({"net": ["yes", "no"]}, {"net": ([], [0.7, 0.3])})
    report = mpe.diagnose(model, {}, 60, ["net"])
    assert [(fault.state, fault.is_fault) for fault in report.faults] == [
        ("yes", False),
        ("no", False),
    ]
    assert report.any_fault is None
    text = "\n".join(view_lines(DiagnosisView(report, terse=True).view(), "--all"))
    assert "No normal state is known for net" in text
    assert "fault" not in text.lower()


def test_default_unranked_and_mandatory_observations(tmp_path):
    text = XDSL.replace(
        '"light" diagtype="observation" ranked="true"',
        '"light" diagtype="observation" mandatory="true"',
    )
    text = text.replace(
        '<cpt id="heat"><state id="yes"/>',
        '<cpt id="heat" diagtype="observation"><state id="yes" default="true"/>',
    )
    (tmp_path / "lamp.xdsl").write_text(text)
    model = mpe.load(tmp_path / "lamp.xdsl")
    report = mpe.diagnose(model, {}, 60)
    assert [(f.variable, f.state, f.default) for f in report.findings] == [("heat", "yes", True)]
    assert report.faults[0].probability == 0
    assert (report.ask_first, [test.variable for test in report.next_tests]) == (
        ("light",),
        ["rattle"],
    )
    given = mpe.diagnose(model, {"heat": "no", "light": "off"}, 60)
    assert not (any(finding.default for finding in given.findings) or given.ask_first)
    assert mpe.evaluate(model, [{"bulb": "yes", "rattle": "yes"}], 60).accuracy == 1


def test_a_cost_or_normal_state_that_nothing_uses_is_refused(lamp):
    with pytest.raises(mpe.InputError, match="'heat' has a cost, but is not among the tests"):
        mpe.roles_of(lamp, costs={"heat": 1})
    with pytest.raises(mpe.InputError, match="'light' has a normal state, but is not among"):
        mpe.roles_of(lamp, roles={"normal": {"light": "on"}})
    narrowed = mpe.roles_of(lamp, observable=["rattle"], roles={"costs": {"light": 2}})
    assert narrowed.ranked.tolist() == [2]


@pytest.mark.parametrize("form", ["file", "frame", "dicts"])
def test_a_faults_column_is_a_label_unless_the_fault_is_observable(lamp, tmp_path, form):
    rows = [{"bulb": "no", "rattle": "yes"}]
    pd.DataFrame(rows).to_csv(tmp_path / "cases.csv", index=False)
    cases = {"file": tmp_path / "cases.csv", "frame": pd.DataFrame(rows), "dicts": rows}[form]
    for observable, expected in ((None, 0.2 / 0.26), (["*"], 1)):
        roles = mpe.roles_of(lamp, observable=observable)
        (answer,) = mpe.solve_cases(lamp, cases, 60, roles=roles)
        assert answer.result.faults[0].probability == pytest.approx(expected)
        assert answer.case.carried == ({} if observable else {"bulb": "no"})
        table = mpe.solve_table(lamp, pd.DataFrame(rows), 60, roles=roles)
        assert table["bulb=no"][0] == pytest.approx(expected)
        assert table.attrs["normal"]["bulb"] == {"states": ["yes"], "source": "model"}


def test_evaluate_uses_only_what_is_observable(lamp):
    scores = mpe.evaluate(lamp, [{"bulb": "no", "light": "off"}], 60, observable=["rattle"])
    assert (scores.accuracy, scores.to_dict()["not_observable"]) == (0, ["light"])


def test_options_stand_before_the_file_and_that_before_the_marks(lamp, tmp_path):
    path = tmp_path / "roles.yaml"
    path.write_text("version: 1\nnormal: {bulb: no}\nobservable: [h*, light]\ncosts:\n  '*': 1e1\n")
    roles = mpe.roles_of(lamp, costs={"heat": 3}, roles=path)
    assert (roles.normal, roles.observable.tolist()) == (((0,),), [3, 1])
    assert roles.costs == {0: 10, 1: 10, 2: 10, 3: 3}
    assert mpe.diagnose(lamp, {}, 60, roles=roles).faults[0].state == "yes"


@pytest.mark.parametrize(
    ("text", "line", "reason"),
    [
        ("faults: [bulb]\nversion: 3", 2, "version 3"),
        ("version: 1\nfault: [bulb]", 2, "no key 'fault'"),
        ("faults: [blub]", 1, "No variable matches"),
        ("faults: {bulb: no}", 1, "must be a list"),
        ("costs:\n  light: 1\n  heat: -1", 3, "at least 0"),
        ("costs:\n  light: dear", 2, "float"),
        ("costs:\n  light: 1\n  heat: 1", 3, "not among the tests"),
        ("costs: 3", 1, "must map"),
        ("normal:\n  bulb: fine", 2, "no state 'fine'"),
        ("", 1, "has the keys"),
    ],
)
def test_a_bad_file_is_refused_with_its_line(lamp, tmp_path, text, line, reason):
    (tmp_path / "roles.yaml").write_text(text)
    with pytest.raises(mpe.InputError, match=reason) as refusal:
        mpe.roles_of(lamp, roles=tmp_path / "roles.yaml")
    assert refusal.value.line == line
