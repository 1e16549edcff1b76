"""Open-PSA and Galileo fault trees, against the gates' definitions."""

import io
import math
from pathlib import Path

import numpy as np
import pytest

import anytime_mpe as mpe
from anytime_mpe.model.chains import chained

EXAMPLE = Path(__file__).parents[2] / "examples" / "cooling.xml"
MEANINGS = {
    "and": all,
    "or": any,
    "nand": lambda inputs: not all(inputs),
    "nor": lambda inputs: not any(inputs),
    "xor": lambda inputs: sum(inputs) % 2 == 1,
    "iff": lambda inputs: inputs.count(False) % 2 == 0,
    "not": lambda inputs: not inputs[0],
    "imply": lambda inputs: not inputs[0] or inputs[1],
    'atleast min="2"': lambda inputs: sum(inputs) >= 2,
    'atleast min="9"': lambda inputs: sum(inputs) >= 9,
    'cardinality min="1" max="2"': lambda inputs: 1 <= sum(inputs) <= 2,
    'cardinality min="7" max="9"': lambda inputs: 7 <= sum(inputs) <= 9,
}


def open_psa(body, **options):
    return mpe.load(io.StringIO(f"<opsa-mef>\n{body}\n</opsa-mef>"), **options)


def event(name, value='<float value="0.1"/>'):
    return f'<define-basic-event name="{name}">{value}</define-basic-event>'


def gate(formula, name="Top"):
    return f'<define-gate name="{name}">{formula}</define-gate>'


def prior(model, name):
    return model.table(model.table_of(model.index(name)))[1][1]


def random_formula(rng, events, depth):
    """Its XML, and its value as a function of the events' states."""
    if not depth or (depth < 3 and rng.random() < 0.7):
        at = rng.integers(events)
        return f'<event name="e{at}"/>', lambda states: bool(states[at])
    tag = rng.choice(list(MEANINGS))
    count = {"not": 1, "imply": 2}.get(tag) or rng.choice([9, 16, 30] if "9" in tag else [2, 3, 20])
    texts, values = zip(
        *(random_formula(rng, events, depth - 1) for _ in range(count)), strict=True
    )
    text = f"<{tag}>{''.join(texts)}</{tag.split()[0]}>"
    return text, lambda states: MEANINGS[tag]([value(states) for value in values])


def propagated(model, states):
    """Every variable's state, given those of the first, by the model's tables."""
    flat = chained(model)
    known = dict(enumerate(states))

    def state_of(variable):
        if variable not in known:
            scope = flat.scope_variables[slice(*flat.scope_start[variable : variable + 2])]
            table = flat.probabilities[slice(*flat.table_start[variable : variable + 2])]
            row = table.reshape(flat.sizes[scope])[tuple(map(state_of, scope[:-1]))]
            assert sorted(row)[-2:] in ([0, 1], [1])
            known[variable] = row.argmax()
        return known[variable]

    return state_of


@pytest.mark.parametrize("seed", range(60))
def test_a_gate_means_what_its_formula_says_however_wide_or_nested(seed):
    rng = np.random.default_rng(seed)
    events = rng.choice([5, 40])
    text, value = random_formula(rng, events, 3)

    model = open_psa("".join(event(f"e{at}") for at in range(events)) + gate(text))

    for share in np.linspace(0, 1, 25):
        states = (rng.random(events) < share).astype(int).tolist()
        assert propagated(model, states)(model.index("Top")) == value(states)


@pytest.mark.parametrize("tag", ["or", "and", "xor", 'atleast min="3"', 'atleast min="998"'])
def test_a_gate_with_a_thousand_inputs_stays_compact(tag):
    inputs = "".join(f'<basic-event name="e{at}"/>' for at in range(1000))
    events = "".join(event(f"e{at}") for at in range(1000))

    model = open_psa(events + gate(f"<{tag}>{inputs}</{tag.split()[0]}>"))

    assert len(model.probabilities) < 40_000
    assert list(model.marks.observable) in ([], ["Top"])


def test_the_example_has_its_faults_labels_and_probability():
    model = mpe.load(EXAMPLE, mission_time=720)

    pump, fan = 1 - math.exp(-0.072), 1 - math.exp(-0.0288)
    works = 0.998 * 0.999 * (1 - pump**2) * (1 - 3 * fan**2 + 2 * fan**3)
    found = mpe.posteriors(model, {"Overheats": "failed"}, deadline=30)
    assert found.log10_evidence == pytest.approx(math.log10(1 - works))
    assert model.states("NoFlow") == ("ok", "failed")
    assert {name: list(own) for name, own in model.marks.faults.items()} == {
        name: ["failed"]
        for name in ["Pipe", "PumpA", "PumpB", "Mains", "Generator", "Fan1", "Fan2", "Fan3"]
    }
    assert model.marks.label("Pipe") == "The pipe is blocked"


def floats(*values):
    return "".join(f'<float value="{value}"/>' for value in values)


@pytest.mark.parametrize(
    ("expression", "probability"),
    [
        (f"<exponential>{floats(1e-20, 10)}</exponential>", 1e-19),
        (f"<GLM>{floats(0.1, 0.02, 0.08, 10)}</GLM>", 0.2 - 0.1 * math.exp(-1)),
        (f"<Weibull>{floats(20, 2, 5, 15)}</Weibull>", 1 - math.exp(-0.25)),
        (f"<sub>{floats(1, 0.5)}<div>{floats(1, 2, 4)}</div></sub>", 0.375),
    ],
)
def test_expressions_give_the_probability(expression, probability):
    assert prior(open_psa(event("A", expression)), "A") == pytest.approx(probability, 1e-12, 0)


def test_a_house_event_is_false_unless_it_says_otherwise():
    model = open_psa(
        '<define-house-event name="Off"/>'
        '<define-house-event name="On"><constant value="true"/></define-house-event>'
    )

    assert (prior(model, "Off"), prior(model, "On"), model.marks.faults) == (0, 1, {})


def test_a_private_event_goes_by_its_path_and_hides_a_public_one():
    inner = event("Pump") + gate('<event name="Pump"/>', "Line")
    model = open_psa(
        f'<define-fault-tree name="T"><define-component name="C" role="private">{inner}'
        f"""</define-component>{gate('<or><event name="Pump"/><gate name="C.Line"/></or>')}"""
        f"</define-fault-tree>{event('Pump')}"
    )

    assert model.parents("T.C.Line") == ("T.C.Pump",)
    assert model.parents("Top") == ("Pump", "T.C.Line")


def parameter(name, value, unit="float"):
    return f'<define-parameter name="{name}" unit="{unit}">{value}</define-parameter>'


A, P, Q = '<event name="A"/>', '<parameter name="p"/>', '<parameter name="q"/>'


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ('<define-event-tree name="E"/>', "an event tree"),
        ('<define-CCF-group name="G" model="MGL"/>', "a common-cause group"),
        ('<define-substitution name="S"/>', "a substitution"),
        (gate(f"<pand>{A}{A}</pand>"), "<pand> is not a static gate"),
        (gate(f"<not>{A}{A}</not>"), "has 2 arguments, but needs 1"),
        (gate(f'<atleast min="3">{A}{A}</atleast>'), "must be from 0 to 2"),
        (gate('<event name="Z"/>'), "does not define the event 'Z'"),
        (gate('<gate name="A"/>'), "used as a gate, but defined as a basic-event"),
        (gate('<gate name="Top"/>'), "its own input"),
        (gate('<gate name="G"/>') + gate('<gate name="Top"/>', "G"), "cycle"),
        (event("A"), "already defined on line 2"),
        (event("B", ""), "has no probability"),
        (event("B", floats(1.5)), "not from 0 to 1"),
        (event("B", floats("0,5")), "Expected a number"),
        (event("B", floats("1e-400")), "too small"),
        (event("B", f"<div>{floats(1, 0)}</div>"), "no value for 1, 0"),
        (event("B", f"<lognormal-deviate>{floats(0.1, 3)}</lognormal-deviate>"), "random deviate"),
        (event("B", f"<exponential>{floats(1)}<system-mission-time/></exponential>"), "mission"),
        (event("B", P) + parameter("p", Q) + parameter("q", P), "depends on itself"),
        (
            event("B", f"<exponential>{P}{Q}</exponential>")
            + parameter("p", floats(1), "years-1")
            + parameter("q", floats(1), "hours"),
            "Use one unit",
        ),
    ],
)
def test_open_psa_that_is_not_read_is_refused_by_name_with_its_line(body, words):
    with pytest.raises(mpe.InputError, match=words) as refusal:
        open_psa(f"{event('A')}\n{body}")

    assert refusal.value.line == 3


GALILEO = """// Two of three pumps, or the pipe.
toplevel "No flow";
"No flow" or "Pumps" Pipe; /* names need no quotes */
"Pumps" 2of3 "A" "B" "C";
"A" lambda=0.01 dorm=0.5;
"B" lambda = 2e-2 repl=1;
"C" prob=0.3;
Pipe prob=0.01;
"""


def test_galileo_gives_the_probability_at_the_mission_time():
    model = mpe.load(io.StringIO(GALILEO), mission_time=10)

    a, b, c = 1 - math.exp(-0.1), 1 - math.exp(-0.2), 0.3
    pumps = a * b + a * c + b * c - 2 * a * b * c
    found = mpe.posteriors(model, {"No flow": "failed"}, deadline=30)
    assert found.log10_evidence == pytest.approx(math.log10(1 - 0.99 * (1 - pumps)))
    assert list(model.marks.faults) == ["A", "B", "C", "Pipe"]


@pytest.mark.parametrize(
    ("old", "new", "words", "line"),
    [
        ("2of3", "pand", "a dynamic gate, 'pand'", 4),
        ("2of3", "wsp", "a dynamic gate, 'wsp'", 4),
        ("2of3", "2of4", "has 3 inputs", 4),
        ("repl=1", "repair=0.5", "repair=0.5, which is not read", 6),
        ("prob=0.3", "prob=0.3 lambda=1", "either prob or lambda", 7),
        ("Pipe prob", "Pype prob", "does not define the event 'Pipe'", 3),
        ("prob=0.3;", "prob=0.3", "Expected ';'", 8),
        ('"B" "C";', '"B" "C"', "Expected ';' after the inputs of 'Pumps'", 4),
        ('"B" "C";', '"B" "C"\nMore or "A";', "Expected ';' after the inputs of 'Pumps'", 4),
    ],
)
def test_galileo_that_is_not_read_is_refused_by_name_with_its_line(old, new, words, line):
    with pytest.raises(mpe.InputError, match=words) as refusal:
        mpe.load(io.StringIO(GALILEO.replace(old, new)), mission_time=10)

    assert refusal.value.line == line


def test_a_diagnosis_never_writes_out_a_wide_gate():
    events = [f"e{at}" for at in range(24)]
    text = f"toplevel top; top or {' '.join(events)};" + "".join(f"{e} prob=0.1;" for e in events)
    model = mpe.load(io.StringIO(text))

    found = mpe.diagnose(model, {"top": "failed"}, work=1e9)

    assert found.exact and "digest" not in vars(model)


def test_a_mission_time_is_never_guessed_and_never_ignored():
    with pytest.raises(mpe.InputError, match="needs a mission time"):
        mpe.load(io.StringIO(GALILEO))
    with pytest.raises(mpe.InputError, match="Leave out --mission-time"):
        open_psa(event("A"), mission_time=10)
    with pytest.raises(mpe.InputError, match="Leave out --mission-time"):
        mpe.load(EXAMPLE.with_name("pump.bif"), mission_time=10)
