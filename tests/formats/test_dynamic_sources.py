"""One dynamic network, as GeNIe, pgmpy and pyAgrum have it."""

import numpy as np
import pytest

import anytime_mpe as mpe

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning", "ignore::DeprecationWarning")

START, MOVE, HEARD = [0.9, 0.1], [[0.85, 0.15], [0, 1]], [[0.9, 0.1], [0.2, 0.8]]
STATES = {"Belt": ["taut", "slack"], "Squeal": ["no", "yes"]}
SLACK = [0.024096, 0.621807, 0.944091]  # after no, yes, yes
BELT = """<smile version="1.0" id="Belt"><nodes>
<cpt id="Belt" diagtype="target" dynamic="plate"><state id="taut"/><state id="slack" fault="true"/>
<probabilities>0.9 0.1</probabilities></cpt>
<cpt id="Squeal" diagtype="observation" ranked="true" dynamic="plate">
<state id="no"/><state id="yes"/>
<parents>Belt</parents><probabilities>0.9 0.1 0.2 0.8</probabilities></cpt>
</nodes><dynamic numslices="4"><cpt id="Belt" order="1">
<parents>Belt</parents><probabilities>0.85 0.15 0 1</probabilities></cpt></dynamic></smile>"""


@pytest.fixture(scope="module")
def engine():
    with mpe.Engine(1) as engine:
        yield engine


@pytest.fixture
def xdsl(tmp_path):
    (path := tmp_path / "belt.xdsl").write_text(BELT)
    return path


def assert_is_the_belt(engine, model):
    stream = engine.filter(model)
    beliefs = [stream.step({"Squeal": heard}) for heard in ("no", "yes", "yes")]
    assert [b.probabilities["Belt"]["slack"] for b in beliefs] == pytest.approx(SLACK, abs=1e-6)


def test_marks_hold_in_a_filter_and_at_each_unrolled_step(engine, xdsl):
    stream, unrolled = engine.filter(mpe.load(xdsl)), mpe.load(xdsl, steps=3)
    stream.step()

    now, whole = stream.diagnose(60), engine.diagnose(unrolled, {"Squeal_0": "no"}, 60)

    assert [(fault.variable, fault.state) for fault in now.faults] == [("Belt", "slack")]
    assert [fault.variable for fault in whole.faults] == ["Belt_2", "Belt_1", "Belt_0"]
    assert {test.variable for test in whole.next_tests} == {"Squeal_1", "Squeal_2"}


def test_genies_time_series_leave_the_first_step_without_a_number(engine, xdsl, tmp_path):
    (series := tmp_path / "series.csv").write_text("id,Squeal,Squeal_1,Squeal_2\nm1,no,yes,yes\n")

    (answer,) = mpe.solve_cases(mpe.load(xdsl, steps=3), series, 60, of="Belt_2", engine=engine)

    assert answer.result.probabilities["Belt_2"]["slack"] == pytest.approx(SLACK[2], abs=1e-6)


def test_two_slices_that_were_saved_as_bif_keep_their_marks(engine, xdsl, tmp_path):
    mpe.save(mpe.load(xdsl), path := tmp_path / "belt.bif")

    assert_is_the_belt(engine, mpe.load(path))
    assert engine.filter(mpe.load(path)).model.marks.faults.keys() == {"Belt"}
    assert mpe.load(path, steps=5).digest == mpe.load(xdsl, steps=5).digest


@pytest.mark.parametrize("is_initialised", [False, True])
def test_pgmpys_dynamic_network(engine, is_initialised):
    models = pytest.importorskip("pgmpy.models")
    from pgmpy.factors.discrete import TabularCPD

    def cpd(table, child, *parents):
        states = {node: STATES[node[0]] for node in (child, *parents)}
        columns = np.atleast_2d(table).T
        return TabularCPD(child, 2, columns, parents or None, [2] * len(parents), states)

    first, second, heard = ("Belt", 0), ("Belt", 1), ("Squeal", 0)
    network = models.DynamicBayesianNetwork([(first, heard), (first, second)])
    network.add_cpds(cpd(START, first), cpd(MOVE, second, first), cpd(HEARD, heard, first))
    if is_initialised:  # which copies a table to the second slice, without its states' names
        network.initialize_initial_state()

    assert_is_the_belt(engine, mpe.from_pgmpy(network))


def test_pyagrums_two_slices(engine, tmp_path):
    gum = pytest.importorskip("pyagrum")
    network = gum.fastBN("Squeal0{no|yes}<-Belt0{taut|slack}->Beltt{taut|slack}->Squealt{no|yes}")
    for name, table in {"Belt0": START, "Beltt": MOVE, "Squeal0": HEARD, "Squealt": HEARD}.items():
        network.cpt(name)[:] = table
    network.saveBIF(path := str(tmp_path / "belt.bif"))

    assert_is_the_belt(engine, mpe.from_pyagrum(network))
    assert_is_the_belt(engine, mpe.load(path))


def test_pyagrums_ktbn_is_read_unless_its_arcs_may_skip_a_step(engine):
    ktbn = pytest.importorskip("pyagrum.ktbn")
    network, longer = ktbn.KTBN(2), ktbn.KTBN(3)
    for name in ("Belt{taut|slack}", "Squeal{no|yes}"):
        network.addTemporal(name), longer.addTemporal(name)
    arcs = ("Belt[0]", "Belt[1]", MOVE), ("Belt[0]", "Squeal[0]", HEARD)
    for parent, child, table in (*arcs, ("Belt[1]", "Squeal[1]", HEARD)):
        network.addArc(parent, child)
        network.cpt(child)[:] = table
    network.cpt("Belt[0]")[:] = START

    assert_is_the_belt(engine, mpe.from_pyagrum(network))
    with pytest.raises(mpe.InputError, match="KTBN has k = 3"):
        mpe.from_pyagrum(longer)
