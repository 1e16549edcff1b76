"""Measured values as people type them, and the cells of `pandas.cut`."""

import numpy as np
import pandas as pd
import pytest

from anytime_mpe import InputError, Model, load_cases
from anytime_mpe.formats.evidence.typed import split_finding
from anytime_mpe.model.evidence import checked_finding, resolve_evidence
from anytime_mpe.model.marks import Marks

LEVELS = ["frost", "low", "mid", "high"]
EDGES = [-20, 0, 40, 75.25, 2000]


def model_of(states=LEVELS, edges=EDGES, name="T", **marks):
    return Model(
        [len(states)],
        [0],
        [],
        [],
        names=[name],
        state_names=[states],
        intervals=edges and {name: edges},
        marks=Marks(**marks),
    )


def state_of(model, value):
    name = model.variables[0]
    states = {int(resolve_evidence(model, {name: value}).observed[0]) for _ in range(2)}
    assert states == {model.states(name).index(checked_finding(model, name, value))}
    return states.pop()


@pytest.mark.parametrize(
    ("text", "state"),
    [
        *{"75,5": 3, "75,2": 2, "\u22125": 0, "\u22120,5": 0, "1 250,5": 3, "1.250,5": 3}.items(),
        *{"1,250.5": 3, "1\u202f250": 3, "0,250": 1, "1,5E2": 3, "63.2 °C": 2, "63,2°C": 2}.items(),
        *{"63.2\xa0℃": 2, "63 ºc": 2, "63 C": 2, "\u22125 deg C": 0, "1e2 °C": 3}.items(),
    ],
)
def test_a_typed_value_finds_its_state_by_every_way_in(text, state, tmp_path):
    model = model_of(units={"T": "°C"})
    (path := tmp_path / "cases.csv").write_text(f"id;T\n1;{text}\n", "utf-8")

    assert state_of(model, text) == state
    assert split_finding(f"T={text}", model) == ("T", LEVELS[state])
    assert load_cases(path, model) == [{"T": LEVELS[state]}]


@pytest.mark.parametrize(
    "options",
    [
        {"labels": {"T": "Temperature (°C)"}},
        {"labels": {"T": "Temperature [°C]"}},
        {"name": "T (°C)"},
        {"labels": {"T": "Temperature (inlet)"}, "units": {"T": "°C"}},
        {"states": ["<0 °C", "0-40 °C", "40-75 °C", ">75 °C"]},
        {"states": ["<0 °C", "0-40 °C", "40-75 °C", ">75 °C"], "edges": None},
        {"states": ["below 0°C", "0°C-40°C", "40°C to 75°C", "75°C or more"], "edges": None},
        {"states": ["(-20, 0] °C", "(0, 40] °C", "(40, 75] °C", "75+ °C"], "edges": None},
    ],
)
def test_a_variable_takes_its_own_unit_and_no_other(options):
    model = model_of(**options)

    assert [state_of(model, value) for value in ("63.2 °C", 63.2, "-3°C")] == [2, 2, 0]
    with pytest.raises(InputError, match="Its unit is '°C', not '°F'"):
        state_of(model, "63.2 °F")


@pytest.mark.parametrize(
    ("options", "value", "reason"),
    [
        ({}, "63.2 °C", "gives it no unit"),
        ({"units": {"T": "mW"}}, "5 MW", "Its unit is 'mW', not 'MW'"),
        ({}, "1,250", "could be 1.250 or 1250"),
        ({"units": {"T": "kg"}}, "1,250 kg", "could be 1.250 or 1250"),
        ({"units": {"T": "kg"}}, "3000 kg", "outside"),
        ({}, "10²", "no state"),
        ({}, "1,2,3", "no state"),
        ({"states": ["0-10k", "10k-20k", "20k+"], "edges": None}, 15000, "needs a unit"),
        ({"states": ["0-50%", "50-100%"], "edges": None}, "0,85", "needs a unit"),
        ({"states": ["0-500 g", "1-2 kg"], "edges": None}, 1.5, "no state"),
        ({"states": ["0-5", "5-10 kg"], "edges": None}, 7, "no state"),
        ({}, pd.Interval(0, 40), "holds 40.0, and the state 'low' does not"),
        ({}, pd.Interval(0, 30, "left"), r"no state '\[0, 30\)'"),
    ],
)
def test_a_doubtful_value_is_refused_with_its_cause(options, value, reason):
    model = model_of(**options)

    for _ in range(2):
        with pytest.raises(InputError, match=reason):
            state_of(model, value)


@pytest.mark.parametrize(
    ("options", "value", "state"),
    [
        ({"states": ["a", "b"], "edges": [0, 5000, 9000]}, "1,250", 0),
        ({"states": ["0-50%", "50-100%"], "edges": None}, "85 %", 1),
        ({"states": ["0", "1-5 mg/l", ">5 mg/l"], "edges": None}, "2,5mg/l", 1),
        ({"states": ["0.5", "2.5"], "edges": None, "name": "Dose (mg)"}, "2,5 mg", 1),
        ({"states": ["1", "2"], "edges": [0, 10, 20], "units": {"T": "V"}}, "2 V", 0),
        ({"states": ["-5", "5"], "edges": None}, "\u22125", 0),
        ({}, pd.Interval(0, 40, "left"), 1),
        ({"states": ["(0, 5]", "(5, 9]"], "edges": None}, pd.Interval(5.0, 9.0), 1),
    ],
)
def test_other_values_that_have_one_reading(options, value, state):
    assert state_of(model_of(**options), value) == state


def test_a_comma_after_the_sign_is_a_list_or_a_number_but_never_either():
    counts = model_of(["0", "1", "2", "3+"], None)
    doses = model_of(["1", "1.5", "5"], None)

    assert split_finding("T=0,2", counts) == ("T", ["0", "2"])
    assert split_finding("T=2,0", model_of(["0", "1", "2"], None)) == ("T", ["0", "2"])
    assert split_finding("T=1|5", doses) == ("T", ["1", "5"])
    with pytest.raises(InputError, match=r"one number or a list of states.*1\|5"):
        split_finding("T=1,5", doses)


def test_variables_with_like_states_keep_their_own_units():
    names = ["A (kg)", "B (g)"]
    model = Model.markov(dict.fromkeys(names, LEVELS), [], intervals=dict.fromkeys(names, EDGES))

    assert resolve_evidence(model, {names[0]: "5 kg"}).observed.tolist() == [1, -1]
    with pytest.raises(InputError, match="Its unit is 'g'"):
        resolve_evidence(model, {names[1]: "5 kg"})


def test_a_tuple_matches_with_or_without_numpys_types():
    for name, given in [(("A", np.int64(0)), ("A", 0)), (("A", 0), ("A", np.int64(0)))]:
        model = Model.markov({name: [(0, 1), (1, 0)]}, [])

        assert resolve_evidence(model, {given: (1, 0)}).observed.tolist() == [1]
