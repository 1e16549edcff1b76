import math
import pickle

import numpy as np
import pytest

from anytime_mpe import InputError, Model
from anytime_mpe.formats.evidence.typed import split_finding
from anytime_mpe.model.evidence import checked_finding, resolve_evidence
from anytime_mpe.model.intervals import Interval

WEKA = [r"'\'(-inf--2.5]\''", r"'\'(-2.5-7]\''", r"'\'(7-inf)\''"]
LEVELS = ["low", "mid", "high"]


def model_of(states, intervals=None):
    return Model.markov({"X": states}, [], intervals=intervals and {"X": intervals})


def state_of(model, value):
    """Asked in every way, since the first measured value prepares a quicker path."""
    states = {int(resolve_evidence(model, {"X": value}).observed[0]) for _ in range(2)}
    assert states == {model.states("X").index(checked_finding(model, "X", value))}
    return states.pop()


@pytest.mark.parametrize(
    ("states", "expected"),
    [
        (["[0;10[", "[10;20]"], {0: 0, 10: 1, 20: 1}),
        (["(0;10[", "[10;20)"], {0: 0, 10: 1}),
        (["]0;10]", "]10;20]"], {10: 0, 10.5: 1}),
        (["(2.5, 6.0]", "(-0.001, 2.5]"], {0: 1, 2.5: 1, 6: 0}),
        (["[-Inf,1e+03)", "[1e+03, Inf)"], {-5: 0, 1000: 1}),
        (WEKA, {-2.5: 0, -2: 1, 7: 1, 1e9: 2}),
        ([r"'\'All\''"], {3: 0}),
        (["10 to 20", "20 to 30"], {10: 0, 25: 1, 30: 1}),
        (["-inf - -5", "-5 - 0", "0 - inf"], {-6: 0, -1: 1, 0.1: 2}),
        (["0\u20133", "4..10"], {3: 0, 4: 1}),
        (["<5", "5-12", "12+"], {4.9: 0, 5: 1, 13: 2}),
        (["\u22645", "5 to <7.5", ">=7.5"], {5: 0, 7: 1, 7.5: 2}),
        (["Under 18", "18-65", "over 65"], {17: 0, 18: 1, 65: 1, 66: 2}),
        (["2 or more", "1", "0"], {0: 2, 1: 1, 2: 0, 7: 0}),
    ],
)
def test_names_that_spell_intervals_take_measured_values(states, expected):
    model = model_of(states)

    for value, state in expected.items():
        for form in (value, float(value), np.float32(value), str(value), f" {value} "):
            assert state_of(model, form) == state


@pytest.mark.parametrize(
    ("states", "intervals", "value", "reason"),
    [
        (["10 to 20", "20 to 30"], None, 20, "boundary of '10 to 20' and '20 to 30'"),
        (["<5", "5-12", "12+"], None, "12", "boundary"),
        (["[0,5]", "[5,9]"], None, 5.0, "boundary"),
        (["<5", ">5"], None, 5, "gap between '<5' and '>5'"),
        (["0-3", "4-10"], None, 3.5, "gap between '0-3' and '4-10'"),
        (["(0, 1]", "(1, 2]"], None, 0, "outside .* above 0.0 to 2.0"),
        (["<5", ">=5"], None, math.inf, "inf"),
        (["<5", ">=5"], None, True, "no state"),
        (["<5", ">=5"], None, "five", "also takes a measured value"),
        (["<5", ">=5"], None, [1, 6, 7], "stand alone"),
        (["<5", ">=5"], None, {1: 0.8, 6: 0.2}, "stand alone"),
        (["<5", ">=5", "unknown"], None, 1, "no state"),
        (["<5", "<10"], None, 7, "no state"),
        (["<5%", ">=5%"], None, 0.1, "needs a unit"),
        (["<1,000", ">=1,000"], None, 5, "no state"),
        (["2020-01", "2020-02"], None, 5, "no state"),
        (["1", "2"], None, 1.5, "no state"),
        (["1", "2"], [0, 10, 20], 2, "the state '2' or a measured value in '1'"),
        (["1", "2"], [0, 10, 20], "2.0", "the state '2' or a measured value in '1'"),
        (LEVELS, [0, 1, 2, 3], 10**400, "outside"),
    ],
)
def test_a_doubtful_value_is_refused(states, intervals, value, reason):
    model = model_of(states, intervals)

    for _ in range(2):
        with pytest.raises(InputError, match=reason):
            resolve_evidence(model, {"X": value})


@pytest.mark.parametrize(
    ("intervals", "expected"),
    [
        ([0, 40, 75, 120], {0: 0, 40: 1, 63.2: 1, 120: 2}),
        ((math.inf, 75, 40, 0), {0: 2, 40: 1, 75: 0}),
        ([0, 0, 5, 9], {0: 0, 0.1: 1}),
        ([(4, 6), (0, 3), (6, 9)], {3: 1, 4: 0, 6: 2}),
        ([Interval(0, 5), Interval(0, 0, True, True), Interval(5, 9)], {0: 1, 1: 0, 5: 2}),
    ],
)
def test_declared_intervals_take_measured_values(intervals, expected):
    built = Model.bayesian({"X": LEVELS}, {"X": ([], [0.2, 0.3, 0.5])}, intervals={"X": intervals})

    for model in (built, pickle.loads(pickle.dumps(built))):
        assert {value: state_of(model, value) for value in expected} == expected
        assert resolve_evidence(model, {"X": math.nan}).observed[0] == -1


@pytest.mark.parametrize(
    ("intervals", "reason"),
    [
        ({"X": [0, 1, 2]}, "takes 4 edges"),
        ({"X": [0, 2, 1, 3]}, "from 2.0 to 1.0"),
        ({"X": [0, 1, math.nan, 3]}, "nan"),
        ({"X": [(0, 2), (1, 3), (3, 4)]}, "overlap"),
        ({"X": "0123"}, "list of edges"),
        ({"X": [0, (1, 2), 3, 4]}, "list of edges"),
        ({"Y": [0, 1, 2, 3]}, "no variable 'Y'"),
        ([0, 1, 2, 3], "must map"),
    ],
)
def test_bad_intervals_are_refused(intervals, reason):
    with pytest.raises(InputError, match=reason):
        Model.markov({"X": LEVELS}, [], intervals=intervals)


def test_an_exact_name_comes_first_and_then_what_is_declared():
    assert state_of(model_of(["1", "2"], [0, 10, 20]), "2") == 1
    assert state_of(model_of(["10 to 20", "20 to 30"], [10, 20, 30]), 20) == 1


def test_variables_with_the_same_states_keep_their_own_intervals():
    edges = {"X": [0, 1, 2, 3], "Y": np.arange(0, 40, 10)}
    model = Model.markov(dict.fromkeys("XYZ", LEVELS), [], intervals=edges)

    assert resolve_evidence(model, {"X": 2.5, "Y": 2.5}).observed.tolist() == [2, 0, -1]
    with pytest.raises(InputError, match="'Z' has no state"):
        resolve_evidence(model, {"X": 2.5, "Z": 2.5})


@pytest.mark.parametrize("text", ["(-2.5-7]", "'(-2.5-7]'", WEKA[1]])
def test_weka_states_match_without_their_quotes(text):
    assert state_of(model_of(WEKA), text) == 1


def test_a_decimal_comma_on_the_command_line_is_not_two_values():
    model = model_of(LEVELS, [0, 40, 75, 120])

    assert split_finding("X=63.2", model) == ("X", "mid")
    assert split_finding("X=63,2", model) == ("X", "mid")
