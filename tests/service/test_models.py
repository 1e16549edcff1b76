import gc
import gzip
import tempfile

import pytest

from anytime_mpe import InputError, Model, load
from anytime_mpe.service.identity import identity_of
from anytime_mpe.service.models import name_files
from tests.reference import SHARED, needs_shared
from tests.service.serving import PATIENCE, RAIN, RAIN_BIF, RAIN_UAI, WET, wait_until


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize(
    ("content", "evidence", "expected"),
    [
        (RAIN_BIF, {"Lawn": "wet"}, {"Rain": "yes", "Lawn": "wet"}),
        (RAIN_UAI, {"1": "1"}, {"0": "1", "1": "1"}),
    ],
    ids=["bif", "uai"],
)
def test_an_upload_can_be_queried(client, pack, content, evidence, expected):
    assert client.put("/models/mine", content=pack(content)).is_success
    answer = client.post("/solve", json=WET | {"model": "mine", "evidence": evidence}).json()
    assert answer["assignment"] == expected


@needs_shared
@pytest.mark.parametrize(
    "file",
    [
        "bnlearn-child.net",
        "cpcs54.erg.gz",
        "genie-asia.xdsl",
        "netica5-cancer.dne",
        "pgmpy-alarm.xmlbif",
    ],
)
def test_each_format_is_known_without_its_file_name(client, file):
    model = load(SHARED / "formats" / file)
    client.put("/models/real", content=(SHARED / "formats" / file).read_bytes())
    states = client.get("/models/real").json()["states"]
    assert states == {name: list(model.states(name)) for name in model.variables}


def test_a_deleted_model_is_freed(client):
    def live():
        things = gc.get_objects()
        return sum(type(thing) is Model and thing.sizes.tolist() == [12345] for thing in things)

    client.put("/models/wide", content=b"MARKOV 1 12345 0")
    question = {"model": "wide", "evidence": {"0": "5.0"}, "deadline": PATIENCE}
    assert client.post("/solve", json=question).json()["assignment"] == {"0": "5"}
    client.follow(client.submit(question))
    assert live() == 1

    client.delete("/models/wide")

    wait_until(lambda: not live())


def test_an_upload_is_created_replaced_and_deleted(client):
    assert client.put("/models/brief", content=RAIN_UAI).status_code == 201
    assert client.put("/models/brief", content=RAIN_BIF).status_code == 200
    assert client.put("/models/brief", content=b"nonsense").status_code == 422
    assert list(client.get("/models/brief").json()["states"]) == ["Rain", "Lawn"]
    assert client.delete("/models/brief").status_code == 204
    assert "brief" not in [model["name"] for model in client.get("/models").json()]


def test_an_added_model_is_known_by_its_content_and_replaces_none(start):
    client = start(served={}, models=4)

    def add(file_name, content):
        response = client.post("/models", params={"file_name": file_name}, content=content)
        return response.status_code, response.json()

    edits = [(b"", b""), (b"0.8, 0.2", b"0.6, 0.4"), (b"dry", b"parched"), (b"Lawn", b"Grass")]
    files = zip(["насос.bif", "насос.bif", "泵.bif.gz", "my net.bif"], edits, strict=True)
    statuses, added = zip(
        *(add(name, RAIN_BIF.replace(*edit)) for name, edit in files), strict=True
    )
    assert statuses == (201,) * 4
    assert [model["title"] for model in added] == ["насос", "насос", "泵", "my net"]
    assert len({model["identity"] for model in added}) == 4
    assert add("copy.bif", gzip.compress(RAIN_BIF + b"// a comment")) == (200, added[0])
    assert client.get("/models").json() == list(added)


def test_an_identity_follows_the_intervals_and_stays_as_saved_cases_have_it():
    def oven(edge):
        tables = {"Heat": ([], [0.5, 0.5])}
        return Model.bayesian({"Heat": ["cold", "hot"]}, tables, intervals={"Heat": [0, edge, 300]})

    assert identity_of(oven(150)) == identity_of(oven(150.0)) != identity_of(oven(100))
    assert identity_of(oven(150)).startswith("7a6a42f9c45cee30")


def test_a_start_up_model_cannot_be_changed(client):
    assert client.put("/models/rain", content=RAIN_UAI).status_code == 409
    assert client.delete("/models/rain").status_code == 409


@pytest.mark.parametrize(
    ("content", "cause"),
    [(RAIN_BIF.replace(b"0.2;", b"x;"), "Line 4"), (gzip.compress(RAIN_BIF)[:-20], "gzip")],
    ids=["number", "gzip"],
)
def test_a_bad_file_is_explained_without_a_path(client, content, cause, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    response = client.put("/models/bad", content=content)
    assert response.status_code == 422
    assert cause in response.text
    assert "/" not in response.text
    assert not list(tmp_path.iterdir())


def test_a_path_is_never_opened(client, tmp_path):
    (path := tmp_path / "rain.bif").write_bytes(RAIN_BIF)
    assert client.post("/solve", json={"model": str(path)}).status_code == 422
    assert client.put("/models/path", content=str(path)).status_code == 422
    for option in ("portfolio", "profile"):
        assert client.post("/solve", json=WET | {option: str(path)}).status_code == 422


def test_a_large_file_is_refused_however_it_comes(start):
    client = start(upload_bytes=1000)
    large = RAIN_BIF + b" " * 1000
    for content in (large, iter([large[:600], large[600:]]), gzip.compress(large)):
        assert client.put("/models/large", content=content).status_code == 413
    assert client.put("/models/fits", content=large[:1000]).status_code == 201


def test_a_small_file_of_a_huge_model_is_refused(start):
    response = start(stored_bytes=10**6).put("/models/huge", content=b"MARKOV\n1\n1000000\n0\n")
    assert response.status_code == 413


@pytest.mark.parametrize("limit", [{"models": 1}, {"stored_bytes": RAIN.nbytes * 3 // 2}])
def test_a_full_store_refuses_and_loses_nothing(start, limit):
    client = start(**limit)
    assert client.put("/models/first", content=RAIN_BIF).status_code == 201
    assert client.put("/models/second", content=RAIN_BIF).status_code == 409
    assert client.put("/models/first", content=RAIN_BIF).status_code == 200
    client.delete("/models/first")
    assert client.put("/models/second", content=RAIN_BIF).status_code == 201


def test_start_up_models_are_named_after_their_files():
    assert list(name_files(["nets/alarm.v2.bif.gz", "pump=x.uai"])) == ["alarm.v2", "pump"]
    with pytest.raises(InputError, match="Two models"):
        name_files(["a/x.bif", "b/x.uai"])
    with pytest.raises(InputError, match="NAME=FILE"):
        name_files(["my net.bif"])
