import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from anytime_mpe import InputError, Model, NoisyOr, load, save, uai_result
from tests.formats.samples import joint, names
from tests.reference import random_model

NAMES = st.lists(st.sampled_from('ab é"\\/*,;|(){}%\t'), min_size=1, max_size=5).map(
    "".join
) | st.sampled_from(["table", "default", "property", "0", "//", "variable"])


@given(st.integers(0, 10**6), st.sampled_from(["a.uai", "a.uai.gz"]))
def test_uai_keeps_every_number(write, seed, name):
    model = random_model(seed)

    save(model, path := write(name, ""), overwrite=True)

    assert (load(path).digest, load(path).directed) == (model.digest, model.directed)


@given(st.integers(0, 10**6), st.lists(NAMES, min_size=5, max_size=5, unique=True))
def test_bif_keeps_every_number_and_name(write, seed, words):
    plain = random_model(seed, variables=5, directed=True)
    arrays = plain.sizes, plain.scope_start, plain.scope_variables, plain.probabilities
    model = Model(*arrays, names=words, state_names=[words[:n] for n in plain.sizes], directed=True)

    save(model, path := write("a.bif", ""), overwrite=True)

    assert names(load(path)) == names(model)
    np.testing.assert_allclose(joint(load(path)), joint(model), rtol=1e-14)


def test_expanding_a_compact_model_is_warned_of(tmp_path):
    causes = [f"c{number}" for number in range(18)]
    effect = NoisyOr(dict.fromkeys(causes, 1.0), present="yes")
    tables = dict.fromkeys(causes, ([], [0.5, 0.5])) | {"e": effect}
    model = Model.bayesian({name: ["no", "yes"] for name in tables}, tables)

    with pytest.warns(UserWarning, match="parameters are left out"):
        save(model, tmp_path / "a.uai")


def test_an_existing_file_is_kept(write, pump):
    path = write("kept.bif", "precious")

    with pytest.raises(InputError, match="exists"):
        save(pump, path)

    assert path.read_text() == "precious"


@pytest.mark.parametrize("directed", [False, True])
def test_what_bif_cannot_hold_is_refused_and_leaves_no_file(tmp_path, directed):
    with pytest.raises(InputError, match=r"as \.uai"):
        save(Model([2], [0, 1], [0], [3, 4], directed=directed), tmp_path / "a.bif")

    assert not list(tmp_path.iterdir())


def test_a_result_file_lists_each_better_answer():
    assert uai_result(np.array([0, 2])) == "MPE\n2 0 2\n"
    assert uai_result(np.array([0, 2]), np.array([1, 2])) == "MPE\n2 0 2\n-BEGIN-\n2 1 2\n"
