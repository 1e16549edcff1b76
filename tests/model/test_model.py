import pickle

import numpy as np
import pytest

from anytime_mpe import InputError, Model
from tests.reference import random_model

STATES = {"A": ["x", "y"], "B": ["x", "y"]}
HALVES = [0.5, 0.5]
ARRAYS = {"sizes": [2], "scope_start": [0, 1], "scope_variables": [0], "probabilities": HALVES}


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"sizes": [0]}, "no states"),
        ({"sizes": [2.5]}, "array of int64"),
        ({"sizes": [[2]]}, "one axis"),
        ({"sizes": [2**62]}, "limit"),
        ({"scope_start": []}, "must run from 0"),
        ({"scope_start": [0, 2]}, "must run from 0"),
        ({"scope_start": [0, 5, 1]}, "does not lie within"),
        ({"scope_start": [0, -1, 1]}, "does not lie within"),
        ({"scope_variables": [1]}, "does not exist"),
        ({"scope_variables": [-1]}, "does not exist"),
        ({"scope_start": [0, 2], "scope_variables": [0, 0]}, "twice"),
        ({"probabilities": [1]}, "2 table entries, not 1"),
        ({"probabilities": [1, -1]}, "holds -1"),
        ({"probabilities": [1, np.nan]}, "holds nan"),
        ({"probabilities": [1, np.inf]}, "holds inf"),
        ({"names": ["a", "b"]}, "2 names for 1"),
        ({"state_names": [["a"]]}, "2 states, but 1"),
        ({"sizes": [2, 2], "directed": True}, "exactly one table"),
    ],
)
def test_bad_arrays_make_no_model(change, reason):
    with pytest.raises(InputError, match=reason):
        Model(**ARRAYS | change)


@pytest.mark.parametrize(
    ("tables", "reason"),
    [
        ({}, "'B' has no table"),
        ({"B": (["A"], HALVES)}, r"shape \(2,\)"),
        ({"B": (["A"], [HALVES, [1]])}, "rectangular"),
        ({"B": (["A"], [HALVES, [0.5, 0.6]])}, "'B' given 'A' = 'y' sums to 1.1"),
        ({"B": ([], [1.5, -0.5])}, "'B' holds -0.5"),
        ({"B": (["a"], [HALVES] * 2)}, "Did you mean 'A'"),
        ({"B": (["B"], [HALVES] * 2)}, "twice"),
        ({"B": ("A", [HALVES] * 2)}, "list of names"),
        ({"B": np.array(HALVES)}, "must be a pair"),
        ({"B": (["A"], [HALVES] * 2), "A": (["B"], [HALVES] * 2)}, "cycle: 'A' -> 'B' -> 'A'"),
    ],
)
def test_a_bad_bayesian_network_is_refused(tables, reason):
    with pytest.raises(InputError, match=reason):
        Model.bayesian(STATES, {"A": ([], HALVES)} | tables)


@pytest.mark.parametrize("states", [[], ["x", "x"], [1, "1"], "xy", {"x", "y"}, 2])
def test_states_must_be_a_list_of_different_names(states):
    with pytest.raises(InputError, match="states"):
        Model.markov({"A": states}, [])


def test_a_model_shares_nothing_that_its_caller_can_change():
    table, labels, buffer = np.array(HALVES), ["x", "y"], np.array([0, 0])
    named = Model.markov({"A": labels}, [(["A"], table)])
    flat = Model(**ARRAYS | {"scope_variables": buffer[:1]})

    table[0], labels[0], buffer[0] = 9, "z", 9

    assert (named.probabilities.tolist(), named.states("A")) == (HALVES, ("x", "y"))
    assert flat.scope_variables.tolist() == [0]


def test_logarithms_are_right_across_many_blocks():
    values = np.random.default_rng(0).choice([0, 1, 5e-324, 0.3, 1e300], 100_000)

    model = Model([len(values)], [0, 1], [0], values)

    with np.errstate(divide="ignore"):
        np.testing.assert_array_equal(model.log10_values, np.log10(values))


def test_pickling_can_share_the_arrays_and_keeps_them_locked():
    model, buffers = random_model(1, directed=True), []

    shared = pickle.loads(pickle.dumps(model, 5, buffer_callback=buffers.append), buffers=buffers)
    copied = pickle.loads(pickle.dumps(model, 4))

    for name in ("probabilities", "log10_values", "scope_variables", "table_start"):
        assert np.shares_memory(getattr(shared, name), getattr(model, name))
        assert not getattr(copied, name).flags.writeable
    assert (shared.digest, shared.variables) == (model.digest, model.variables)
