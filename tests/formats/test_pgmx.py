"""ProbModelXML."""

import numpy as np
import pytest

from anytime_mpe import InputError
from anytime_mpe.formats.models.pgmx import read_pgmx
from anytime_mpe.formats.source import encode
from anytime_mpe.formats.text.xmltree import parse_xml
from tests.formats.samples import FLOW, JOINT, PUMP, STATES, VALVE, joint, names


def potential(kind, scope, inside=""):
    listed = "".join(f'<Variable name="{name}"/>' for name in scope)
    return f'<Potential type="{kind}"><Variables>{listed}</Variables>{inside}</Potential>'


def table(scope, values):
    return potential("Table", scope, f"<Values>{' '.join(map(str, np.ravel(values)))}</Values>")


def document(states, potentials):
    variables = "".join(
        f'<Variable name="{name}" type="finiteStates" role="chance"><States>'
        + "".join(f'<State name="{state}"/>' for state in own)
        + "</States></Variable>"
        for name, own in states.items()
    )
    return f"""<ProbModelXML formatVersion="0.2.0"><ProbNet type="BayesianNetwork">
    <Variables>{variables}</Variables>
    <Potentials>{"".join(potentials)}</Potentials></ProbNet></ProbModelXML>"""


def read(text):
    return read_pgmx(parse_xml(encode(text)))


FLOW_TABLE = table(["Flow", "Pump", "Valve"], np.swapaxes(FLOW, 0, 1))
TEXT = document(STATES, [table(["Pump"], PUMP), table(["Valve"], VALVE), FLOW_TABLE])


def noisy(model, scope, parts):
    inside = f"<Model>{model}</Model><Subpotentials>{''.join(parts)}</Subpotentials>"
    return potential("ICIModel", scope, inside)


@pytest.mark.parametrize("kind", ["Table", "ProbTable"])
def test_the_first_variable_of_a_table_is_the_fastest(kind):
    model = read(TEXT.replace("Table", kind))

    assert names(model) == STATES
    assert joint(model) == pytest.approx(JOINT)


@pytest.mark.parametrize("has_leak", [True, False])
@pytest.mark.parametrize(
    ("model", "outcome"),
    [
        ("OR / MAX", max),
        ("AND / MIN", min),
        ("Tuning", lambda effects: np.sign(sum(effects) - len(effects)) + 1),
    ],
)
def test_a_noisy_node_is_the_sum_over_all_its_effects(model, outcome, has_leak):
    rng, sizes = np.random.default_rng(0), {"A": 2, "B": 4, "C": 3}
    effects = {name: rng.dirichlet([1, 1, 1], size) for name, size in sizes.items()}
    leak = rng.dirichlet([1, 1, 1])
    parts = [table(["Y", name], effects[name]) for name in "CAB"] + [table("Y", leak)] * has_leak
    potentials = [potential("Uniform", name) for name in sizes] + [noisy(model, "YABC", parts)]
    expected = np.zeros((2, 4, 3, 3))
    for given in np.ndindex(2, 4, 3):
        rows = [effects[n][at] for n, at in zip(sizes, given, strict=True)] + [leak] * has_leak
        for chosen in np.ndindex(*[3] * len(rows)):
            expected[given][outcome(chosen)] += np.prod(list(map(np.take, rows, chosen)))

    found = read(document({n: range(size) for n, size in (sizes | {"Y": 3}).items()}, potentials))

    assert joint(found) == pytest.approx(expected / 24)


def test_thresholds_become_intervals():
    thresholds = """<Thresholds><Threshold value="-Infinity" belongsTo="left"/>
    <Threshold value="5" belongsTo="right"/><Threshold value="9.5" belongsTo="left"/>
    </Thresholds>"""
    text = document({"T": ["cold", "hot"]}, [potential("Uniform", "T")])

    model = read(
        text.replace("finiteStates", "discretized").replace("<States>", thresholds + "<States>")
    )

    assert model.intervals == {"T": ((-np.inf, 5, False, False), (5, 9.5, True, True))}


def test_of_two_lists_of_variables_the_first_counts():
    second = '<Variables><Variable name="Flow"/></Variables><Values>'

    assert joint(read(TEXT.replace("<Values>", second))) == pytest.approx(JOINT)


def test_a_unit_is_kept():
    text = TEXT.replace("<States>", "<Unit> °C </Unit><States>", 1)

    assert read(text).marks.units == {"Pump": "°C"}
    assert read(TEXT.replace("<States>", "<Unit/><States>")).marks.units == {}


def test_saved_findings_are_noted():
    saved = '<Evidence><EvidenceCase><Finding variable="Flow"/></EvidenceCase></Evidence>'

    assert "'Flow'" in read(TEXT.replace("</ProbNet>", "</ProbNet>" + saved)).notes[0]


@pytest.mark.parametrize(
    ("old", "new", "line", "message"),
    [
        ("BayesianNetwork", "InfluenceDiagram", 1, "influence diagram"),
        ("BayesianNetwork", "POMDP", 1, "POMDP"),
        ("finiteStates", "numeric", 2, "continuous"),
        ('role="chance"', 'timeSlice="0"', 2, "dynamic"),
        ('"Table"', '"Tree/ADD"', 3, "'Pump' has a 'Tree/ADD' potential"),
        ("0.9 0.1", "0.9", 3, "1 numbers, but needs 2"),
        (FLOW_TABLE, "", 2, "'Flow' has no table"),
        (FLOW_TABLE, noisy("XOR", ["Flow"], []), 3, "'XOR'"),
        (FLOW_TABLE, noisy("Tuning", ["Flow"], []), 3, "needs 3 states"),
        (FLOW_TABLE, noisy("OR / MAX", ["Flow", "Pump"], []), 3, "no subpotential for 'Pump'"),
        (FLOW_TABLE, noisy("OR / MAX", ["Flow"], [FLOW_TABLE]), 3, "one subpotential for each"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_fault_is_named_on_its_line(old, new, line, message):
    with pytest.raises(InputError, match=message) as caught:
        read(TEXT.replace(old, new))

    assert caught.value.line == line
