import contextlib
import gc
import pickle
import tracemalloc

import numpy as np
import pytest

from anytime_mpe import InputError, Model, Result, Status
from anytime_mpe.model import evidence as evidence_module
from anytime_mpe.model.evidence import resolve_evidence
from anytime_mpe.model.likelihoods import Likelihoods
from anytime_mpe.model.lookup import FEW_VARIABLES
from anytime_mpe.model.selection import select_variables
from anytime_mpe.questions.explanation.view import notebook

MANY = FEW_VARIABLES + 1


@contextlib.contextmanager
def traced():
    gc.collect()
    tracemalloc.start()
    try:
        yield tracemalloc.get_traced_memory
    finally:
        tracemalloc.stop()


def test_a_million_numbered_states_are_never_named():
    model = Model([1_000_000], [0], [], [])

    small = Model([6], [0], [], [])
    notebook(Result(small, resolve_evidence(small, {}), Status.UNKNOWN))  # loads the templates

    with traced() as memory:
        for value in ("5", "5.0", 5, ["5", 5.0], " 05"):
            findings = resolve_evidence(model, {"0": value})
            assert findings.observed.tolist() == [5]
        assert resolve_evidence(model, {0: None}).observed.tolist() == [-1]
        for value in ("x", 10**6, "5.5", {"0": 1}):
            with pytest.raises(InputError):
                resolve_evidence(model, {"0": value})
        result = Result(model, findings, Status.OPTIMAL, np.array([5]), 0.0, 0.0)
        assert result.to_dict()["assignment"] == {"0": "5"}
        assert "<td>5</td>" in notebook(result)
        assert memory()[1] < 500_000


def test_many_numbered_variables_are_never_named():
    model = Model(np.full(100_000, 2), [0], [], [])

    with traced() as memory:
        assert resolve_evidence(model, {"7.0": 1, 9: "0"}).observed[7:10].tolist() == [1, -1, 0]
        assert select_variables(model, "7,9") == [7, 9]
        with pytest.raises(InputError, match="no variable 'x'"):
            resolve_evidence(model, {"x": 1})
        assert memory()[1] < 3 * model.sizes.nbytes


@pytest.mark.parametrize(
    ("name", "states"),
    [
        ("Node {}", ["Low", "High"]),
        ("{}.5", ["{}.25", "{}.75"]),
        ("Größe {}" + "ü" * 200, ["A{}", "B{}"]),
        ("Node {}", ["<{}", ">={}"]),
        ("Node {}", ["'A {}'"]),
    ],
    ids=["shared", "numbers", "long", "intervals", "quoted"],
)
def test_nbytes_covers_what_a_model_comes_to_hold(name, states):
    count = 700
    with traced() as memory:
        own = {name.format(n): [state.format(n) for state in states] for n in range(count)}
        model = Model.markov(own, [])
        del own
        for variable in model.variables:
            for value in (model.states(variable)[0], "?", -1):
                with contextlib.suppress(InputError):
                    resolve_evidence(model, {variable: value})
        with contextlib.suppress(InputError):
            resolve_evidence(model, {"?": "?"})
        gc.collect()
        held = memory()[0]

    assert held <= model.nbytes <= 3 * held


FORMS = [
    ("<5", 0, None),
    (" [5,9) ", 1, None),
    (9, 2, None),
    ("6.5", 1, None),
    (None, -1, None),
    ([">=9"], 2, None),
    ({">=9", "<5"}, -1, [0, -np.inf, 0]),
    (np.array(["<5", "[5,9)"]), -1, [0, 0, -np.inf]),
    ({">=9": 100, "<5": 0, "[5,9)": "10"}, -1, [-np.inf, 1, 2]),
    ({"<5": 1, "[5,9)": 0.1, ">=9": 1}, -1, [0, -1, 0]),
]


def test_many_findings_of_every_form_are_not_checked_one_by_one(monkeypatch):
    model = Model.markov({f"Node{n}": ["<5", "[5,9)", ">=9"] for n in range(MANY)}, [])
    forms = [FORMS[n % len(FORMS)] for n in range(MANY)]
    monkeypatch.delattr(evidence_module, "add_finding")

    findings = resolve_evidence(model, {f"NODE{n}": forms[n][0] for n in reversed(range(MANY))})

    assert findings.observed.tolist() == [state for _, state, _ in forms]
    expected = {n: weights for n, (*_, weights) in enumerate(forms) if weights}
    for likelihoods in (findings.likelihoods, pickle.loads(pickle.dumps(findings.likelihoods))):
        assert {n: weights.tolist() for n, weights in likelihoods.items()} == expected


@pytest.mark.parametrize(
    ("last", "reason"),
    [
        ({5000: True}, "'5000' has no state True"),
        ({5000: {0: 1, True: 1}}, "'5000' has no state True"),
        ({5000: {0: 1, 1: None}}, "'5000' = '1' is None"),
        ({5000: {0: 1, 1: float("nan")}}, "'5000' = '1' is nan"),
        ({5000: {0: [1], 1: [1]}}, "'5000' = '0' is"),
        ({5000: {}}, "'5000' leave out"),
        ({5000: [[0]]}, "'5000' has no state"),
        ({"0": 0}, "'0' is given twice"),
        ({MANY: 0}, "no variable 5001"),
        ({-1: 0}, "no variable -1"),
    ],
)
def test_one_bad_finding_among_many_is_named(last, reason):
    model = Model(np.full(MANY, 2), [0], [], [])

    with pytest.raises(InputError, match=reason):
        resolve_evidence(model, {0: 1, 1: {0: 1, 1: 2}} | last)


def test_flat_likelihoods_add_up_as_their_rows_do():
    rows = {2: np.array([-1.0, 3.0]), 0: np.array([0.5, -np.inf, 0.0])}
    unary = np.ones(6)

    Likelihoods.of(rows).add_to(unary, np.array([0, 3, 4, 6]))

    assert unary.tolist() == [1.5, -np.inf, 1, 1, 0, 4]
    assert (Likelihoods.of(rows).sum_of_maxima(), Likelihoods.of({}).sum_of_maxima()) == (3.5, 0)
