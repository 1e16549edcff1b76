import msgspec
import pytest

import anytime_mpe as mpe
from anytime_mpe.filtering import saving
from tests.formats.test_dynamic_sources import BELT, SLACK
from tests.service.serving import PATIENCE


@pytest.fixture
def belt(client):
    client.put("/models/belt", content=BELT)
    return client.post("/filters", json={"model": "belt"}).headers["location"]


def hear(client, path, *heard):
    return [client.post(f"{path}/step", json={"evidence": {"Squeal": h}}).json() for h in heard]


def test_a_filter_answers_every_question(client, belt):
    steps = hear(client, belt, "no", "yes", "yes")

    def ask(path, **body):
        return client.post(f"{belt}/{path}", json=body | {"deadline": PATIENCE}).json()

    slack = [step["probabilities"]["Belt"]["slack"] for step in steps]
    assert slack == pytest.approx(SLACK, abs=1e-6) and steps[2]["exact"]
    assert ask("diagnose")["faults"][0]["probability"] == pytest.approx(slack[2])
    assert ask("explanation", last=2)["assignment"]["Belt_1"] == "slack"
    later = ask("predict", steps=2)["probabilities"]["Belt"]["taut"]
    assert later == pytest.approx((1 - slack[2]) * 0.85**2)
    assert ask("step", do={"Belt": "slack"}, skipped=2)["step"] == 5
    impossible = ask("step", evidence={"Belt": "taut", "Squeal": "no"})
    assert (impossible["conflict"], impossible["surprise"]) == (["Belt"], None)


def test_a_refused_step_is_not_taken(client, belt):
    bodies = {"step": 0}, {"step": 0}, {"evidence": {"Hum": "no"}}, {"skipped": 10**12}, {"step": 1}

    codes = [client.post(f"{belt}/step", json=body).status_code for body in bodies]

    assert codes == [200, 409, 422, 413, 200]


def test_a_state_outlives_its_filter_and_an_edited_one_is_refused(client, belt):
    hear(client, belt, "no", "yes")
    state = client.get(f"{belt}/state").json()
    client.put("/models/belt", content=BELT)

    resumed = client.post("/filters", json={"model": "belt", "resume": state})

    assert client.post(f"{belt}/step", json={}).status_code == 404
    (last,) = hear(client, resumed.headers["location"], "yes")
    assert last["probabilities"]["Belt"]["slack"] == pytest.approx(SLACK[2], abs=1e-6)
    state["history"][0][0][0] = 7  # no such state
    state["checksum"] = saving._checksum(msgspec.convert(state, saving._SavedState))
    assert "damaged" in client.post("/filters", json={"model": "belt", "resume": state}).text


def test_two_slices_in_a_bif_file_follow_a_table(start, tmp_path):
    (path := tmp_path / "belt.xdsl").write_text(BELT)
    mpe.save(mpe.load(path), tmp_path / "belt.bif")
    client, table = start(cases=3), "Squeal\nno\nyes\nyes\n"
    summary = client.put("/models/belt", content=(tmp_path / "belt.bif").read_bytes()).json()

    rows = client.post("/models/belt/stream?alarm=0.9", content=table).json()["rows"]

    assert (summary["dynamic"], summary["two_slices"]) == (False, True)
    assert [row["chances"][0] for row in rows] == pytest.approx(SLACK, abs=1e-6)
    assert [row["raised"] for row in rows] == [[], [], ["Belt"]]
    assert client.post("/models/belt/stream", content=table + "no\n").status_code == 413
    assert "not a dynamic" in client.post("/filters", json={"model": "rain"}).text
