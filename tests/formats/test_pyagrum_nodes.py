"""Every kind of pyAgrum's nodes, in full and in compact models, against pyAgrum's own cells."""

import numpy as np
import pytest

from anytime_mpe import InputError, from_pyagrum
from anytime_mpe.model.evidence import checked_evidence
from tests.noisy_models import compact_if

gum = pytest.importorskip("pyagrum")

GATES = ["AND", "OR", "EXISTS", "FORALL"]
NOISY = ["NoisyOR", "NoisyORCompound", "NoisyORNet", "NoisyAND"]
KINDS = [*GATES, *NOISY, "MAX", "MIN", "MEDIAN", "AMPLITUDE", "SUM", "COUNT", "Logit"]


def variable(rng, name, size, is_labelled):
    if is_labelled:
        return gum.LabelizedVariable(name, "", [f"s{size - at}" for at in range(size)])
    low, values = int(rng.integers(-1, 3)), np.sort(rng.choice(12, size + 1, replace=False)) - 3
    return [
        gum.RangeVariable(name, "", 0, size - 1),
        gum.RangeVariable(name, "", low, low + size - 1),
        gum.IntegerVariable(name, "", values[1:].tolist()),
        gum.NumericalDiscreteVariable(name, "", (values[1:] / 2).tolist()),
        gum.DiscretizedVariable(name, "", (values / 2).tolist()),
    ][rng.integers(5)]


def network_of(kind, child, parents, argument=None, weights=None):
    network = gum.BayesNet()
    getattr(network, f"add{kind}")(child, *([] if argument is None else [argument]))
    for at, parent in enumerate(parents):
        network.cpt(network.add(parent)).fillWith(1 / parent.domainSize())
        if weights is None:
            network.addArc(parent.name(), "Y")
        else:
            network.addWeightedArc(parent.name(), "Y", weights[at])
    return network


def random_network(rng, kind):
    is_labelled = kind not in ("SUM", "AMPLITUDE", "COUNT") and rng.random() < 0.3
    size = int(rng.integers(1, 3) if kind in GATES else rng.integers(1 + (not kind.isupper()), 6))
    sizes = rng.integers(1, 5, rng.integers(5)).tolist()
    parents = [variable(rng, f"P{at}", own, is_labelled) for at, own in enumerate(sizes)]
    argument = weights = None
    if kind in ("EXISTS", "FORALL", "COUNT"):
        argument = int(rng.integers(4))
    elif not kind.isupper():
        argument = float(rng.choice([0.0 if kind != "NoisyAND" else 0.5, 0.1, 0.4, 1.0]))
        weights = rng.choice([0.05, 0.3, 1 / 3, 0.9, 1.0], len(sizes)).tolist()
        if kind in ("NoisyOR", "NoisyORCompound"):
            weights = [max(weight, argument) for weight in weights]
    return network_of(kind, variable(rng, "Y", size, is_labelled), parents, argument, weights)


def cells(network):
    tensor = network.cpt("Y")
    return np.array([tensor.get(cell) for cell in tensor.loopIn()])


def table(model):
    return model.table(model.table_of(model.index("Y")))[1]


@pytest.mark.parametrize("is_compact", [False, True])
@pytest.mark.parametrize("kind", KINDS)
def test_a_node_has_pyagrums_own_table(kind, is_compact, monkeypatch):
    monkeypatch.setattr("anytime_mpe.formats.models.libraries.stay_compact", lambda _: is_compact)
    rng = np.random.default_rng(KINDS.index(kind))
    for _ in range(60):
        network = random_network(rng, kind)
        expected = cells(network)

        with compact_if(is_compact):
            model = from_pyagrum(network)

        parents = network.cpt("Y").names[:0:-1]
        assert model.parents("Y") == parents
        assert table(model).ravel() == pytest.approx(expected, abs=1e-14)
        if expected.size > 8:  # a smaller one may be read whole
            assert bool(model.noisy) == (kind in (*GATES, *NOISY, "MAX", "MIN"))
        if model.noisy:
            expanded = model.noisy.parameters(0).expanded(table(model).shape[:-1])
            assert expanded.ravel() == pytest.approx(expected, abs=1e-14)


def test_forall_holds_in_its_one_row():
    parents = [gum.RangeVariable(f"P{at}", "", 0, 3) for at in range(9)]

    model = from_pyagrum(network_of("FORALL", gum.RangeVariable("Y", "", 0, 1), parents, 2))

    assert model.is_compact
    assert np.argwhere(table(model)[..., 1]).tolist() == [[2] * 9]


@pytest.mark.parametrize("count", range(2, 8))
def test_a_median_beside_a_wide_noisy_or_is_read_whole(count):
    parents = [gum.RangeVariable(f"P{at}", "", 0, 1 + at % 3) for at in range(count)]
    network = network_of("MEDIAN", gum.RangeVariable("Y", "", 0, 2), parents)
    network.addNoisyOR(gum.RangeVariable("Wide", "", 0, 1), 0.1)
    for at in range(30):
        network.cpt(network.add(f"C{at}", 2)).fillWith(0.5)
        network.addWeightedArc(f"C{at}", "Wide", 0.5)

    model = from_pyagrum(network)

    assert model.is_compact
    assert table(model).ravel().tolist() == cells(network).tolist()


def test_a_definition_follows_the_edits_to_its_network():
    parents = [gum.RangeVariable(f"P{at}", "", 0, 1) for at in range(4)]
    child = gum.RangeVariable("Y", "", 0, 1)
    network = network_of("NoisyORNet", child, parents, 0.1, [0.2, 0.3, 0.4, 0.5])
    network.eraseArc("P1", "Y")
    network.changeVariableName("P2", 'é "2"')
    network.addArc("P1", "Y")

    expanded = from_pyagrum(network).noisy.parameters(0).expanded([2] * 4)

    assert expanded.ravel() == pytest.approx(cells(network))


def test_a_node_without_a_stated_definition_is_read_whole(monkeypatch):
    monkeypatch.setattr(gum, "__version__", "2.3.0")
    parents = [gum.RangeVariable(f"P{at}", "", 0, 2) for at in range(3)]
    network = network_of("OR", gum.RangeVariable("Y", "", 0, 1), parents)

    model = from_pyagrum(network)

    assert model.noisy is None
    assert table(model).ravel().tolist() == cells(network).tolist()


@pytest.mark.parametrize(
    "values", [[1e-9, 1 / 3, 2, 123456789.5], [1.0000001, 1.0000002], [1, 2.5]]
)
def test_a_numerical_variable_takes_its_exact_values_and_its_labels(values):
    network = gum.BayesNet()
    network.cpt(network.add(gum.NumericalDiscreteVariable("N", "", values))).fillWith(1).normalize()
    model = from_pyagrum(network)

    for value, state in zip(values, model.states("N"), strict=True):
        for given in (value, repr(value), state, float(state)):
            assert checked_evidence(model, {"N": given}) == {"N": state}
    with pytest.raises(InputError):
        checked_evidence(model, {"N": 1.5})
