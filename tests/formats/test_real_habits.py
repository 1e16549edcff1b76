"""What real tools put in model files beyond their specifications."""

import lzma
import math
import re

import pytest

from anytime_mpe import InputError, Model, load, save
from anytime_mpe.model.evidence import resolve_evidence
from tests.formats.samples import JOINT, TEXTS, joint

INTERVALS = {
    "xdsl": (
        '<state id="open"/><state id="half"/><state id="shut"/>',
        '<state id=""/><state id=""/><state id=""/><intervals>0 30 65 inf</intervals>',
    ),
    "net": ('"shut");', '"shut"); subtype = interval; state_values = (0 30 65 infinity);'),
    "dne": ("half, shut);", "half, shut); discrete = FALSE; levels = (0, 30, 65, INFINITY);"),
}


@pytest.mark.parametrize("kind", INTERVALS)
def test_declared_intervals_take_a_measured_value(write, kind):
    model = load(write(f"a.{kind}", TEXTS[kind].replace(*INTERVALS[kind])))

    states = [resolve_evidence(model, {"Valve": value}).observed[1] for value in (0, 30, 71.5)]
    assert states == [0, 1, 2]
    assert joint(model) == pytest.approx(JOINT)


def test_intervals_out_of_order_are_refused(write):
    old, new = INTERVALS["xdsl"]

    with pytest.raises(InputError, match=r"line 4: .* 4 numbers in order"):
        load(write("a.xdsl", TEXTS["xdsl"].replace(old, new.replace("30", "70"))))


def test_saved_bif_keeps_intervals(tmp_path):
    edges = {"T": [-math.inf, -1e-7, 2.5e20]}
    model = Model.bayesian({"T": ["cold", "hot"]}, {"T": ([], [0.5, 0.5])}, intervals=edges)
    save(model, path := tmp_path / "a.bif.xz")

    assert path.read_bytes().startswith(b"\xfd7zXZ")
    assert load(path).intervals == model.intervals


def test_a_netica_node_without_a_table_is_uniform_with_a_note(write):
    model = load(write("a.dne", TEXTS["dne"].replace("probs = (0.9, 0.1);", "")))

    assert model.table(0)[1].tolist() == [0.5, 0.5]
    assert "no table for 'Pump'" in model.notes[0]


def test_a_netica_equation_without_a_table_is_not_taken_as_uniform(write):
    with pytest.raises(InputError, match="Equation to Table"):
        load(write("a.dne", TEXTS["dne"].replace("probs = (0.9, 0.1)", 'equation = "Pump() = 1"')))


@pytest.mark.parametrize("kind", TEXTS)
def test_what_rounding_left_of_zero_is_zero(write, kind):
    def with_zero_as(entry):
        return write(
            f"a.{kind}", re.sub(r"(?<=[ (]1)(,? )0(?=[);<]| 0\.3)", rf"\g<1>{entry}", TEXTS[kind])
        )

    assert joint(load(with_zero_as("-1.1920929E-7"))) == pytest.approx(JOINT, abs=1e-15)
    with pytest.raises(InputError, match="negative"):
        load(with_zero_as("-0.001"))


@pytest.mark.parametrize("name", ["Feed pump", "Pump (main)", "Pump [2] speed"])
@pytest.mark.parametrize("kind", ["bif", "net", "xdsl"])
def test_a_bare_name_may_hold_spaces_and_brackets(write, kind, name):
    model = load(write(f"a.{kind}", TEXTS[kind].replace("Pump", name)))

    assert model.variables[0] == name
    assert joint(model) == pytest.approx(JOINT)


def test_a_bare_state_may_hold_a_comma_between_brackets(write):
    text = TEXTS["bif"].replace("ok", "(0, 2.5]").replace("worn", "(2.5, 6.0]")
    model = load(write("a.bif", text))

    assert model.states("Pump") == ("(0, 2.5]", "(2.5, 6.0]")
    assert joint(model) == pytest.approx(JOINT)


def test_parents_that_can_be_split_in_two_ways_are_refused(write):
    text = TEXTS["net"] + 'node Pump Valve { states = ("a"); }'

    with pytest.raises(InputError, match="The parents could be"):
        load(write("a.net", text))


@pytest.mark.parametrize("kind", TEXTS)
def test_xz_is_read_whole_or_refused(write, kind):
    packed = lzma.compress(TEXTS[kind].encode(), preset=0)

    assert joint(load(write(f"a.{kind}.xz", packed))) == pytest.approx(JOINT)
    with pytest.raises(InputError, match="damaged"):
        load(write(f"a.{kind}.xz", packed[:-20]))


@pytest.mark.parametrize("saved_as", ["cp1252", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("kind", ["bif", "net", "dne", "xmlbif", "xdsl", "erg"])
def test_a_given_encoding_counts_unless_the_file_is_marked(write, kind, saved_as):
    path = write(f"a.{kind}", TEXTS[kind].replace("worn", "usé").encode(saved_as))

    assert load(path, encoding="cp1252").states("Pump") == ("ok", "usé")


@pytest.mark.parametrize("encoding", ["klingon", "zlib", "a\0"])
def test_an_unknown_encoding_is_named(write, encoding):
    with pytest.raises(InputError, match=r"encoding .* is unknown"):
        load(write("a.bif", TEXTS["bif"]), encoding=encoding)


def test_genies_dsl_is_refused_with_the_way_out(write):
    with pytest.raises(InputError, match=r"DSL .* save it as XDSL"):
        load(write("a.dsl", "net Pump\n{\n node Belt { TYPE = CPT; };\n};"))


def test_an_xml_file_that_is_cut_anywhere_is_told_so(write):
    content = TEXTS["xdsl"].replace("Pump", "Pümp").rstrip().encode()
    for length in range(1, len(content)):
        with pytest.raises(InputError, match="looks cut off"):
            load(write("a.xdsl", content[:length]))


@pytest.mark.parametrize("steps", [None, 3])
@pytest.mark.parametrize(
    ("program", "text"),
    [
        ("Hugin", 'class A { node Wear { states = ("a" "b"); } temporal T_Wear : Wear { } }'),
        ("Netica", TEXTS["dne"].replace("(Pump, Valve);", "(Pump, Valve); delays = ((1), (0));")),
        ("OpenMarkov", '<ProbModelXML><ProbNet type="DBN"/></ProbModelXML>'),
    ],
    ids=range(3),
)
def test_another_programs_dynamic_network_is_refused_as_one(write, program, text, steps):
    with pytest.raises(InputError, match=f"{program}'s dynamic networks are not read"):
        load(write("a", text), steps=steps)
