"""UAI and XDSL files whose writers depart from the standards: read rightly, or refused."""

import numpy as np
import pytest

from anytime_mpe import InputError, from_pgmpy, from_pyagrum, load, save
from tests.formats.samples import FLOW, JOINT, TEXTS, joint
from tests.reference import SHARED, needs_shared

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning", "ignore::DeprecationWarning")

ROWS = "0.1 0.9 0.4 0.6 1 0 0.3 0.7 0.8 0.2 1 0"
PYAGRUM_ROWS = " ".join(map(str, np.transpose(FLOW, (1, 0, 2)).ravel()))
PYAGRUM_UAI = f"""BAYES\n3\n2 3 2 \n3\n1 0   # Pump\n1 1   # Valve\n3 0 1 2   # Flow\n\n
2\n  0.9 0.1 \n\n3\n  0.5 0.3 0.2 \n\n12\n  {PYAGRUM_ROWS} \n\n\n"""
PYAGRUM_XDSL = (
    TEXTS["xdsl"]
    .replace(ROWS, PYAGRUM_ROWS)
    .replace("<smile", "<!-- This network was created by pyAgrum 3.3.1 -->\n<smile")
)
PGMPY_UAI = f"""BAYES\n3\n2 3 2\n3\n1 0\n1 1\n3 1 0 2\n\n2\n0.9 0.1\n3\n0.5 0.3 0.2\n12
{" ".join(map(str, np.moveaxis(FLOW, -1, 0).ravel()))}"""
SAVED_AGAIN = '<extensions><genie app="GeNIe 4.1"/></extensions></smile>'


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
@pytest.mark.parametrize("text", [PYAGRUM_UAI, PYAGRUM_XDSL, PGMPY_UAI], ids=range(3))
def test_a_known_writer_is_read_in_its_order(write, text, ending):
    assert joint(load(write("model", text.replace("\n", ending)))) == pytest.approx(JOINT)


IN_DOUBT = {
    "respaced": ("pyagrum", PYAGRUM_UAI.replace("   #", " #")),
    "numbered": (
        "pyagrum",
        PYAGRUM_UAI.replace("Pump", "0").replace("Valve", "1").replace("Flow", "2"),
    ),
    "other-version": ("pyagrum", PYAGRUM_XDSL.replace("3.3.1", "4.0.0")),
    "two-writers": ("pyagrum", PYAGRUM_XDSL.replace("</smile>", SAVED_AGAIN)),
    "rewrapped": ("pgmpy", PGMPY_UAI.replace("\n", " ")),
}


@pytest.mark.parametrize("name", IN_DOUBT)
def test_an_order_in_doubt_is_refused_until_it_is_given(write, name):
    order, text = IN_DOUBT[name]
    path = write("model", text)

    with pytest.raises(InputError, match=f"table_order .* '{order}'"):
        load(path)
    assert joint(load(path, order)) == pytest.approx(JOINT)
    assert joint(load(path, "standard")) != pytest.approx(JOINT)


def test_comments_that_count_the_tables_leave_the_standard_order(write):
    text = PYAGRUM_UAI.replace("Pump", "1").replace("Valve", "2").replace("Flow", "3")
    path = write("model", text)

    assert joint(load(path)) == pytest.approx(joint(load(path, "standard")))
    assert "table_order" in load(path).notes[0]


def test_comments_that_count_the_tables_need_no_note_if_both_orders_agree(write):
    text = "BAYES\n2\n2 2 \n2\n1 0   # 1\n2 0 1   # 2\n\n2 .4 .6 4 .1 .9 .3 .7"

    assert load(write("a.uai", text)).notes == ()


def test_a_doubt_that_changes_no_table_is_no_refusal(write):
    model = load(write("a.uai", "BAYES 2 2 2 2\n1 0 # a\n2 0 1 # b\n2 .4 .6 4 .1 .9 .3 .7"))

    assert model.table(1)[1].tolist() == [[0.1, 0.9], [0.3, 0.7]]


def test_rows_that_sum_to_1_in_both_orders_leave_pgmpys_layout_in_doubt(write, tmp_path):
    path = write("a.uai", "BAYES\n2\n3 3\n2\n1 0\n2 0 1\n\n3\n0.2 0.3 0.5\n9\n0 1 0 0 0 1 1 0 0")
    with pytest.raises(InputError, match="table_order"):
        load(path)

    save(model := load(path, "standard"), tmp_path / "ours.uai")
    assert load(tmp_path / "ours.uai").digest == model.digest


def test_rows_that_sum_to_1_in_no_order_are_used_as_written(write):
    model = load(write("a.uai", "BAYES\n2\n2 2\n2\n1 0\n2 0 1\n\n2\n0.4 0.6\n4\n1 1 0 1"))

    assert model.table(1)[1].tolist() == [[1, 1], [0, 1]]


def test_pyagrums_markov_files_are_refused(write):
    path = write("a.uai", "MARKOV\n2 # nbr Nodes\n2 2\n1 # nbr Factors\n2 1 0\n4 1 2 3 4")

    with pytest.raises(InputError, match=r"from_pyagrum.*table_order"):
        load(path)


def test_an_lg_file_holds_natural_logarithms(write):
    text = "MARKOV 1 4 1 1 0 4 0 -2.5 1.5 -inf"

    assert joint(load(write("a.LG", text))) == pytest.approx(np.exp([0, -2.5, 1.5, -np.inf]))
    with pytest.raises(InputError, match=r"end the name in \.LG"):
        load(write("a.uai", text))
    with pytest.raises(InputError, match="range"):
        load(write("a.LG", text.replace("-2.5", "-2000")))


def in_order_of(model, names):
    return joint(model).transpose([model.index(name) for name in names])


@pytest.mark.parametrize("seed", range(1, 11))
def test_random_networks_that_pyagrum_saves(tmp_path, seed):
    gum = pytest.importorskip("pyagrum")
    gum.initRandom(seed)
    network = gum.randomBN(n=6, ratio_arc=1.6, domain_size=4)
    expected = from_pyagrum(network)
    for suffix in ("uai", "xdsl"):
        gum.saveBN(network, str(tmp_path / f"a.{suffix}"))

    assert joint(load(tmp_path / "a.uai")) == pytest.approx(joint(expected), rel=1e-4)
    found = in_order_of(load(tmp_path / "a.xdsl"), expected.variables)
    assert found == pytest.approx(joint(expected), rel=1e-4)


@pytest.mark.parametrize("seed", range(10))
def test_random_networks_that_pgmpy_saves(tmp_path, seed):
    models, files = pytest.importorskip("pgmpy.models"), pytest.importorskip("pgmpy.readwrite")
    # Its UAI writer sorts the variables by their number of states, and then by name.
    sizes = dict(zip("abcde", [2, 2, 3, 3, 4], strict=True))
    network = models.DiscreteBayesianNetwork.get_random(
        n_nodes=5, edge_prob=0.7, node_names=[*sizes], n_states=sizes, seed=seed
    )
    expected = in_order_of(from_pgmpy(network), sizes)
    files.UAIWriter(network).write(str(tmp_path / "a.uai"))
    files.XDSLWriter(network).write(str(tmp_path / "a.xdsl"))

    assert joint(load(tmp_path / "a.uai")) == pytest.approx(expected)
    assert in_order_of(load(tmp_path / "a.xdsl"), sizes) == pytest.approx(expected)


@needs_shared
def test_competition_pedigrees_are_in_the_standard_order():
    paths = [*SHARED.glob("*/**/*[pP]edigree*.uai"), *SHARED.glob("*/**/*[pP]edigree*.uai.gz")]

    assert paths
    assert all(load(path).digest == load(path, "standard").digest for path in paths)
