"""Conversion from the real pgmpy and pyAgrum, against their own probabilities."""

import math

import numpy as np
import pandas as pd
import pytest

from anytime_mpe import Engine, InputError, from_pgmpy, from_pyagrum, load, save, solve_table
from tests.formats.samples import FLOW, JOINT, PUMP, STATES, VALVE, joint, names
from tests.noisy_models import compact_if

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning", "ignore::DeprecationWarning")


@pytest.fixture(scope="module")
def gum():
    return pytest.importorskip("pyagrum")


@pytest.fixture(scope="module")
def pgmpy_models():
    return pytest.importorskip("pgmpy.models")


@pytest.fixture(scope="module")
def discrete():
    return pytest.importorskip("pgmpy.factors.discrete")


def agrum_joint(gum, network):
    point = gum.Instantiation()
    variables = [network.variable(node) for node in sorted(network.nodes())]
    for variable in variables:
        point.add(variable)
    tensors = (
        [network.cpt(node) for node in network.nodes()]
        if hasattr(network, "cpt")
        else [network.factor(scope) for scope in network.factors()]
    )
    table = np.empty([variable.domainSize() for variable in variables])
    for states in np.ndindex(table.shape):
        for variable, state in zip(variables, states, strict=True):
            point.chgVal(variable.name(), state)
        table[states] = np.prod([tensor.get(point) for tensor in tensors])
    return table


@pytest.fixture(params=["fastBN", "fastMRF"])
def agrum_network(gum, request):
    gum.initRandom(1)
    if request.param == "fastBN":
        return gum.fastBN("A{x|y}->D[3]<-B[4];C[3]->D;A->C")
    return gum.fastMRF("A{x|y}--D[3]--B[4];C[3]--A")


def test_from_pyagrum(gum, agrum_network):
    model = from_pyagrum(agrum_network)

    assert model.states("A") == ("x", "y")
    assert joint(model) == pytest.approx(agrum_joint(gum, agrum_network))


def test_uai_files_that_pyagrum_writes(gum, agrum_network, tmp_path):
    agrum_network.saveUAI(path := str(tmp_path / "a.uai"))

    if hasattr(agrum_network, "cpt"):
        expected = agrum_joint(gum, agrum_network)
        assert joint(load(path, table_order="pyagrum")) == pytest.approx(expected, rel=1e-4)
    else:
        with pytest.raises(InputError, match="from_pyagrum"):
            load(path, table_order="pyagrum")


@pytest.mark.parametrize("suffix", ["xdsl", "bif", "bifxml", "net"])
def test_other_files_that_pyagrum_writes(gum, tmp_path, suffix):
    network = gum.fastBN("A{x|y}->D[3]<-B[4];C[3]->D;A->C")
    gum.saveBN(network, path := str(tmp_path / f"a.{suffix}"))

    model = load(path, table_order="pyagrum")

    found = joint(model).transpose([model.index(name) for name in "ADBC"])
    assert found == pytest.approx(agrum_joint(gum, network), rel=1e-4)


def test_pyagrum_reads_our_bif(gum, pump, tmp_path):
    save(pump, path := str(tmp_path / "a.bif"))

    assert agrum_joint(gum, gum.loadBN(path)) == pytest.approx(JOINT)


def assert_same_joint(gum, network):
    found, point = joint(from_pyagrum(network)), network.completeInstantiation()
    for states in np.ndindex(found.shape):
        for node, state in enumerate(states):
            point.chgVal(network.variable(node).name(), state)
        assert found[states] == pytest.approx(network.jointProbability(point))


@pytest.mark.parametrize("kind", ["NoisyOR", "NoisyORCompound", "NoisyORNet", "NoisyAND", "Logit"])
def test_pyagrums_weighted_nodes(gum, kind):
    network = gum.fastBN("A->B;C")
    child = getattr(network, f"add{kind}")(gum.LabelizedVariable("Y", "", 2), 0.15)
    for parent, weight in [(2, 0.3), (0, 0.8), (1, 0.55)]:
        network.addWeightedArc(parent, child, weight)

    assert_same_joint(gum, network)


@pytest.mark.parametrize(
    ("kind", "size"),
    [(kind, 2) for kind in ["AND", "OR", "EXISTS", "FORALL"]]
    + [(kind, 4) for kind in ["AMPLITUDE", "COUNT", "MAX", "MEDIAN", "MIN", "SUM"]],
)
def test_pyagrums_aggregators(gum, kind, size):
    network = gum.fastBN("A[3]->B[2];C[4]")
    child = getattr(network, f"add{kind}")(gum.RangeVariable("Y", "", 0, size - 1))
    for parent in (2, 0, 1):
        network.addArc(parent, child)

    assert_same_joint(gum, network)


def test_pyagrums_kinds_of_variable(gum):
    assert_same_joint(gum, gum.fastBN("A{x|y}->B[2,4]->C{1|5|9}->D{0.5|1.5}->E[0,0.5,2]<-A"))


def wide_network(gum, kind, parents, size=2):
    network = gum.BayesNet()
    is_weighted = not kind.isupper()
    child = getattr(network, f"add{kind}")(
        gum.RangeVariable("Y", "", 0, size - 1), *[0.1][:is_weighted]
    )
    for at in range(parents):
        parent = network.add(f"P{at}", size)
        network.cpt(parent).fillWith(1 / size)
        if is_weighted:
            network.addWeightedArc(parent, child, 0.2 + 0.7 * at / parents)
        else:
            network.addArc(parent, child)
    return network


@pytest.mark.parametrize(("kind", "size"), [("Logit", 2), ("MEDIAN", 3), ("SUM", 3), ("COUNT", 3)])
def test_another_node_too_wide_for_a_table_is_refused(gum, kind, size):
    with pytest.raises(InputError, match=r"'Y'.*limit"):
        from_pyagrum(wide_network(gum, kind, 30, size))


@pytest.mark.parametrize(
    ("kind", "size"),
    [(kind, 2) for kind in ["NoisyOR", "NoisyORNet", "NoisyAND", "OR", "AND", "EXISTS", "FORALL"]]
    + [("MAX", 4), ("MIN", 4)],
)
def test_a_wide_noisy_node_of_pyagrum_stays_compact(gum, kind, size):
    small = from_pyagrum(wide_network(gum, kind, 3, size))

    assert from_pyagrum(wide_network(gum, kind, 60 if size == 2 else 28, size)).is_compact
    assert small.noisy.parameters(0).expanded([size] * 3) == pytest.approx(small.table(0)[1])


def test_a_compact_model_has_the_digest_of_pgmpys_own_tables(pgmpy_models, discrete):
    network = pgmpy_models.DiscreteBayesianNetwork([(name, "Y") for name in "ABC"])
    network.add_cpds(
        discrete.NoisyORCPD("Y", [0.61, 0.27, 0.93], list("ABC")),
        *(
            discrete.TabularCPD(n, 2, [[0.2], [0.8]], state_names={n: ["True", "False"]})
            for n in "ABC"
        ),
    )

    with compact_if(True):
        compact = from_pgmpy(network)

    assert compact.is_compact
    assert compact.digest == from_pgmpy(network).digest


@pytest.mark.parametrize("kind", ["BayesNet", "MarkovRandomField"])
@pytest.mark.parametrize("empirical", [False, True])
def test_a_measured_value_has_the_state_that_pyagrum_gives_it(gum, kind, empirical):
    variable = gum.DiscretizedVariable("T", "", [-1, 1 / 3, 10, 25.5])
    variable.setEmpirical(empirical)
    network = getattr(gum, kind)()
    network.add(variable)
    (network.cpt("T") if kind == "BayesNet" else network.addFactor(["T"])).fillWith([0.2, 0.3, 0.5])

    intervals = from_pyagrum(network).intervals["T"]

    for value in [-7, -1, 0.33333, 1 / 3, 9.9, 10, 25.5, 99]:
        expected = [variable.index(repr(value))] if empirical or -1 <= value <= 25.5 else []
        assert [at for at, interval in enumerate(intervals) if interval.holds(value)] == expected


def test_an_influence_diagram_is_refused(gum):
    with pytest.raises(InputError, match="influence diagram"):
        from_pyagrum(gum.fastID("A->*D->$U"))


def test_from_pgmpy_aligns_states_by_name(pgmpy_models, discrete):
    network = pgmpy_models.DiscreteBayesianNetwork()
    network.add_nodes_from(STATES)
    network.add_edges_from([("Pump", "Flow"), ("Valve", "Flow")])
    flipped = {name: list(states) for name, states in STATES.items()} | {"Pump": ["worn", "ok"]}
    columns = np.array(FLOW)[::-1].reshape(6, 2).T
    network.add_cpds(
        discrete.TabularCPD("Flow", 2, columns, ["Pump", "Valve"], [2, 3], flipped),
        discrete.TabularCPD("Pump", 2, np.c_[PUMP], state_names={"Pump": ["ok", "worn"]}),
        discrete.TabularCPD("Valve", 3, np.c_[VALVE], state_names={"Valve": flipped["Valve"]}),
    )

    model = from_pgmpy(network)

    assert names(model) == STATES
    assert joint(model) == pytest.approx(JOINT)


@pytest.mark.parametrize("kind", ["random", "noisy-or", "naive"])
def test_pgmpys_kinds_of_node(pgmpy_models, discrete, kind):
    if kind == "random":
        network = pgmpy_models.DiscreteBayesianNetwork.get_random(n_nodes=4, n_states=3, seed=1)
    elif kind == "naive":
        network = pgmpy_models.NaiveBayes(["A", "B"], "Y")
        network.add_cpds(
            discrete.TabularCPD("Y", 2, [[0.3], [0.7]]),
            *(discrete.TabularCPD(n, 2, [[0.1, 0.6], [0.9, 0.4]], ["Y"], [2]) for n in "AB"),
        )
    else:
        network = pgmpy_models.DiscreteBayesianNetwork([("A", "Y"), ("B", "Y")])
        network.add_cpds(
            discrete.NoisyORCPD("Y", [0.6, 0.25], ["B", "A"]),
            discrete.TabularCPD("A", 2, [[0.2], [0.8]], state_names={"A": ["True", "False"]}),
            discrete.TabularCPD("B", 2, [[0.3], [0.7]], state_names={"B": ["True", "False"]}),
        )
    product = math.prod(cpd.to_factor() for cpd in network.get_cpds())

    model = from_pgmpy(network)
    found = joint(model)

    assert (model.noisy is not None) == (kind == "noisy-or")
    axes = [product.variables.index(node) for node in network.nodes()]
    assert found == pytest.approx(product.values.transpose(axes))


def test_from_a_pgmpy_junction_tree(pgmpy_models, discrete):
    network = pgmpy_models.DiscreteMarkovNetwork([("a", "b"), ("b", "c")])
    factors = [discrete.DiscreteFactor(list(pair), [2, 2], range(1, 5)) for pair in ("ab", "cb")]
    network.add_factors(*factors)
    product = math.prod(factors)

    model = from_pgmpy(network.to_junction_tree())

    axes = [product.variables.index(name) for name in model.variables]
    assert joint(model) == pytest.approx(product.values.transpose(axes))


def test_from_a_pgmpy_markov_network(pgmpy_models, discrete):
    network = pgmpy_models.DiscreteMarkovNetwork([(1, 2)])
    network.add_factors(discrete.DiscreteFactor([2, 1], [3, 2], range(6)))

    model = from_pgmpy(network)

    assert names(model) == {"1": ("0", "1"), "2": ("0", "1", "2")}
    assert joint(model).tolist() == [[0, 2, 4], [1, 3, 5]]


def test_from_a_pgmpy_factor_graph(pgmpy_models, discrete):
    network = pgmpy_models.DiscreteMarkovNetwork([("a", "b")])
    network.add_factors(discrete.DiscreteFactor(["a", "b"], [2, 2], range(4)))

    assert joint(from_pgmpy(network.to_factor_graph())).tolist() == [[0, 1], [2, 3]]


def test_unfinished_and_other_pgmpy_networks_are_refused(pgmpy_models):
    with pytest.raises(InputError, match="'a' has no table"):
        from_pgmpy(pgmpy_models.DiscreteBayesianNetwork([("a", "b")]))
    with pytest.raises(InputError, match="dynamic"):
        from_pgmpy(pgmpy_models.DynamicBayesianNetwork())
    with pytest.raises(InputError, match="continuous"):
        from_pgmpy(pgmpy_models.LinearGaussianBayesianNetwork())


@pytest.fixture(scope="module")
def engine():
    with Engine(workers=1) as engine:
        yield engine


@pytest.mark.parametrize("library", ["pgmpy", "pyagrum"])
def test_a_model_takes_the_cut_frame_that_it_was_fitted_to(gum, pgmpy_models, engine, library):
    values = np.random.default_rng(0).normal(size=(3, 30))
    whole = pd.cut(10 * values[2], [-99, 0, 99], right=False)
    frame = pd.DataFrame({"A": pd.cut(values[0], 3), "B": pd.qcut(values[1], 3), "C": whole})
    if library == "pgmpy":
        model = from_pgmpy(pgmpy_models.DiscreteBayesianNetwork(["AB", "BC"]).fit(frame))
    else:
        model = from_pyagrum(gum.BNLearner(frame).useSmoothingPrior(1).learnBN())
    expected = frame.map(str).to_dict("records")

    answers = solve_table(model, frame, 60, engine=engine)

    assert answers[list("ABC")].to_dict("records") == expected
    assert engine.solve(model, frame.iloc[3], 60).assignment == expected[3]


def test_pgmpys_tuples_name_variables_everywhere(pgmpy_models, discrete, engine):
    cause, sign = ("X", 0), ("X", 1)
    network = pgmpy_models.DiscreteBayesianNetwork([(cause, sign)])
    network.add_cpds(
        discrete.TabularCPD(cause, 2, [[0.9], [0.1]]),
        discrete.TabularCPD(sign, 2, [[0.99, 0.1], [0.01, 0.9]], [cause], [2]),
    )
    model, evidence, name = from_pgmpy(network), {sign: 1}, str(cause)

    for named in (cause, [cause]):
        assert engine.solve(model, evidence, 60, over=named).assignment[name] == "1"
        assert list(engine.posteriors(model, evidence, 60, of=named).probabilities) == [name]
        diagnosis = engine.diagnose(model, evidence, 60, faults=named, normal={cause: 0})
        assert diagnosis.faults[0].probability == pytest.approx(0.09 / 0.099)
    frame = pd.DataFrame({sign: [1, 0], ("note", 0): ["a", "b"]})
    answers = solve_table(model, frame, 60, carry=[("note", 0)], show=cause, engine=engine)
    assert answers[name].tolist() == ["1", "0"]
