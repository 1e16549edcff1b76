import pytest

from anytime_mpe import InputError, Model, load_evidence
from anytime_mpe.formats.evidence.loading import evidence_beside
from anytime_mpe.formats.evidence.typed import parse_findings

MODEL = Model.markov(
    {
        "on": ["yes", "no"],
        "code": ["010", "8", "1.10", "1.1", "null"],
        "x>=1": ["a=b", "(0, 1]", "1:2"],
    },
    [],
)
INST = '<?xml version="1.0"?>\n<instantiation date="today">\n{}\n</instantiation>'
NOT = '<inst id="{}" value="{}" negative="true"/>'


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.json", '{"on": false, "code": 1.10, "x>=1": null}'),
        ("a.json", '[{"ON": "No", "code": "1.10"}]'),
        ("a.yaml", "on: no\ncode: 1.10\nx>=1: ~\n"),
        ("a.yaml", "# saved by a program\n'on': false\ncode: 1.10\nx>=1:\n"),
        ("a.csv", "id;on;code\n7;no;1.10\n"),
        ("a.csv", "Variable,State\non,no\ncode,1.10\nx>=1,\n"),
        ("a.csv", "state,variable\nno,on\n1.10,code\n"),
        ("a.csv", "on,no\ncode,1.10\n"),
        ("a.txt", "# today\non = no\ncode=1.10\n"),
        ("a.txt", "on   code\nno   1.10\n"),
        ("a.cas", "// ~->[CASE-1]->~\nIDnum on code\n1 #1 1.10\n"),
        ("a.inst", INST.format('<inst id="on" value="no"/><inst id="code" value="1.10"/>')),
        ("a.evid", "2 0 1 1 2"),
        ("a.evid", "1\n2 0 1 1 2\n"),
        ("a.evid", "/* Evidence */\n2\n0 1\n1 2\n"),
    ],
)
def test_every_form_gives_the_same_evidence_with_or_without_its_suffix(write, name, text):
    for path in (write(name, text), write("evidence", text), write(name, "\ufeff" + text)):
        assert load_evidence(path, MODEL) == {"on": "no", "code": "1.10"}


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("a.yaml", "code: 010", {"code": "010"}),
        ("a.yaml", "code: null", {"code": "null"}),
        ("a.yaml", "on: {no: 1e-3, yes: 1}", {"on": {"yes": 1, "no": 0.001}}),
        ("a.json", '{"on": {"no": 0.2, "yes": 0.8}}', {"on": {"yes": 0.8, "no": 0.2}}),
        ("a.json", '{"code": [8, "010"]}', {"code": ["010", "8"]}),
        ("a.evid", "1 0 0", {"on": "yes"}),
        ("a.evid", "1 0", {}),
        ("a.evid", "0", {}),
        ("a.evid", "", {}),
        ("a.yaml", "{}", {}),
        ("a.csv", "on,code\n,\n", {}),
        ("a.inst", INST.format(""), {}),
        ("a.inst", INST.format(NOT.format("on", "no")), {"on": "yes"}),
        ("a.inst", INST.format(NOT.format("x>=1", "1:2")), {"x>=1": ["a=b", "(0, 1]"]}),
    ],
)
def test_special_findings(write, name, text, expected):
    assert load_evidence(write(name, text), MODEL) == expected


@pytest.mark.parametrize(
    ("name", "text", "line", "reason"),
    [
        ("a.json", '{"on": "no",\n"cod": 8}', 2, "Did you mean 'code'"),
        ("a.json", '{"on": "no", "on": "yes"}', 1, "twice"),
        ("a.json", '{"on":\n}', 2, "not valid JSON"),
        ("a.json", "[1, 2]", 1, "must map"),
        ("a.yaml", "on: no\non: yes", 2, "twice"),
        ("a.yaml", "on: no\ncode: 0", 2, "no state '0'"),
        ("a.yaml", "on: &a [*a]", 1, "nesting"),
        ("a.yaml", "on: [no", 1, "YAML can't be used"),
        ("a.yaml", 'on: no\ncode: "\\UFFFFFFFF"', 2, "escape"),
        ("a.csv", "on,code\nno,8\nyes,8\n", 3, "second case"),
        ("a.csv", "variable,state,weight\non,no,0.3\n", 2, "two cells"),
        ("a.csv", "on,code\nno", 2, "cut off"),
        ("a.csv", "on,no\ncode", 2, "cut off"),
        ("a.txt", "code", None, "no row of findings"),
        ("a.inst", INST.format(NOT.format("on", "no") + NOT.format("on", "yes")), 3, "no state"),
        ("a.inst", INST.format(NOT.format("on", "maybe")), 3, "no state 'maybe'"),
        ("a.inst", INST.format('<inst id="on"/>'), 3, "an id and a value"),
        ("a.inst", "<smile/>", 1, "not a SamIam"),
        ("a.evid", "2\n0 1\n3 0", 3, "no variable 3"),
        ("a.evid", "2\n0 1\n1 5", 3, "no state 5"),
        ("a.evid", "2\n0 1\n0 0", 3, "two different states"),
        ("a.evid", "3\n0 1\n1 0", 1, "declares 3 findings"),
        ("a.evid", "2\n1 0 1\n1 0 0", 1, "2 sets"),
        ("a.evid", "1\n0 -1", 2, "whole number"),
    ],
)
def test_a_fault_is_named_with_its_line(write, name, text, line, reason):
    with pytest.raises(InputError, match=reason) as refusal:
        load_evidence(write(name, text), MODEL)

    assert refusal.value.line == line


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("x>=1=a=b", {"x>=1": "a=b"}),
        ("x>=1=(0, 1]", {"x>=1": "(0, 1]"}),
        ("x>=1=1:2", {"x>=1": "1:2"}),
        ("x>=1=(0, 1]|1:2", {"x>=1": ["(0, 1]", "1:2"]}),
        ("x>=1=a=b:1|(0, 1]:0|1:2:3", {"x>=1": {"a=b": 1, "(0, 1]": 0, "1:2": 3}}),
        ("code=8,010", {"code": ["010", "8"]}),
        ("ON = yes:0.8, no:0.2", {"on": {"yes": 0.8, "no": 0.2}}),
    ],
)
def test_a_typed_finding_is_split_where_the_model_says(text, expected):
    assert parse_findings([text], MODEL) == expected


@pytest.mark.parametrize(
    ("texts", "reason"),
    [
        (["on"], "VARIABLE=STATE"),
        (["on="], "names no state"),
        (["cod=8"], "Did you mean 'code'"),
        (["on=yes", "on=no"], "twice"),
        (["on=yes:much,no:1"], "finite number"),
    ],
)
def test_a_bad_typed_finding_is_refused(texts, reason):
    with pytest.raises(InputError, match=reason):
        parse_findings(texts, MODEL)


def test_a_typed_finding_with_two_readings_is_refused():
    with pytest.raises(InputError, match="could be about 'a' or 'a=b'"):
        parse_findings(["a=b=c"], Model.markov({"a": ["b=c"], "a=b": ["c"]}, []))


@pytest.mark.parametrize("name", ["x.uai.gz.evid", "x.uai.evid", "x.uai.evid.gz", "x.evid"])
def test_the_evidence_beside_a_model_is_found(tmp_path, name):
    assert evidence_beside(tmp_path / "x.uai.gz") is None
    (tmp_path / name).touch()

    assert evidence_beside(tmp_path / "x.uai.gz") == tmp_path / name


@pytest.mark.parametrize("name", ["a.json", "a.yaml", "a.txt", "a.csv", "a.inst", "evidence"])
@pytest.mark.parametrize("text", ["", "\ufeff \n", "# today\n", "---\n"])
def test_an_empty_file_is_refused(write, name, text):
    with pytest.raises(InputError):
        load_evidence(write(name, text), MODEL)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.json", '{"°C": 63.2}'),
        ("a.yaml", "°C: 63.2"),
        ("a.txt", "°C=63.2"),
        ("a.csv", "°C\n63.2"),
        ("a.csv", "°C;63,2"),
        ("a.inst", INST.format('<inst id="°C" value="63.2"/>')),
    ],
)
def test_every_form_takes_a_measured_value_and_an_encoding(write, name, text):
    model = Model.markov({"°C": ["low", "high"]}, [], intervals={"°C": [0, 40, 120]})
    path = write(name, text.encode("cp1252"))

    assert load_evidence(path, model, encoding="cp1252") == {"°C": "high"}
    with pytest.raises(InputError, match="--encoding"):
        load_evidence(path, model)


def test_pairs_without_a_count_are_not_taken_for_no_findings(pump, tmp_path):
    (path := tmp_path / "a.evid").write_text("0 1\n2 0\n")

    with pytest.raises(InputError, match="declares 0 findings"):
        load_evidence(path, pump)
