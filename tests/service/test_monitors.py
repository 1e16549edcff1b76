"""Monitors over HTTP, and what makes a response small."""

import pytest

from tests.formats.test_unrolling import WEATHER
from tests.service.serving import PATIENCE, RAIN_BIF, WET, wait_until

SLOW = {"deadline": PATIENCE}


def create(client, **fields):
    response = client.post("/monitors", json={"model": "rain"} | fields)
    assert response.status_code == 201, response.text
    assert response.headers["location"] == f"/monitors/{response.json()['id']}"
    return response.headers["location"]


def test_a_monitor_follows_its_findings_until_it_is_deleted(client):
    def rain(**fields):
        answer = client.post(f"{monitor}/solve", json=SLOW | fields).json()
        assert answer["status"] == "optimal"
        return answer["assignment"]["Rain"]

    monitor = create(client, evidence={"Lawn": "wet"})
    assert rain() == "yes"
    assert client.patch(monitor, json={"evidence": {"Lawn": None}}).status_code == 204
    assert rain() == "no"
    assert rain(evidence={"Lawn": "wet"}) == rain() == "yes"
    posteriors = client.post(f"{monitor}/posteriors", json=SLOW | {"of": ["Rain"]}).json()
    assert posteriors["probabilities"]["Rain"]["yes"] == pytest.approx(0.14 / 0.22)

    assert client.delete(monitor).status_code == 204
    assert client.post(f"{monitor}/solve", json={}).status_code == 404


def test_a_refused_request_changes_no_finding(client):
    monitor, dry = create(client, evidence={"Lawn": "wet"}), {"evidence": {"Lawn": "dry"}}

    refusals = [
        client.patch(monitor, json={"evidence": {"Lawn": "dry", "Rain": "maybe"}}),
        client.post(f"{monitor}/solve", json=dry | {"show": ["Snow"]}),
        client.post(f"{monitor}/solve", json=dry | {"deadline": 1e6}),
        client.post(f"{monitor}/posteriors", json=dry | {"of": ["Snow"]}),
    ]

    assert [refusal.status_code for refusal in refusals] == [422] * 4
    assert client.post(f"{monitor}/solve", json=SLOW).json()["assignment"]["Lawn"] == "wet"


def test_a_query_on_a_monitor_is_streamed(client):
    monitor = create(client, over=["Rain"], evidence={"Lawn": "wet"})

    query = client.post(f"{monitor}/queries", json=SLOW).headers["location"]

    kind, result = client.follow(query)[-1]
    assert (kind, result["status"], result["assignment"]) == ("result", "optimal", {"Rain": "yes"})


def test_monitors_are_limited_in_number_and_end_with_their_model(start):
    client = start(monitors=1)
    client.put("/models/mine", content=RAIN_BIF)
    monitor = create(client, model="mine")

    assert client.post("/monitors", json={"model": "rain"}).status_code == 429
    client.put("/models/mine", content=RAIN_BIF)
    assert client.delete(monitor).status_code == 404
    create(client, model="mine")
    client.delete("/models/mine")
    assert client.metric("monitors") == 0


def test_an_idle_monitor_ends(start):
    client = start(monitor_seconds=0.05)
    monitor = create(client)

    wait_until(lambda: client.metric("monitors") == 0)
    assert client.patch(monitor, json={"evidence": {}}).status_code == 404


def test_show_leaves_only_some_variables(client):
    question = WET | {"show": ["R*"], "top_k": 2, "target": None}

    answer = client.post("/solve", json=question).json()

    assert answer["assignment"] == {"Rain": "yes"}
    assert answer["alternatives"][0]["assignment"] == {"Rain": "no"}
    assert not answer.keys() & {"states", "trace", "plan", "activity"}
    assert client.post("/solve", json=WET | {"show": []}).json()["assignment"] == {}


def test_a_query_starts_from_an_assignment(client):
    start = dict.fromkeys(map(str, range(60)), "1")
    question = {"model": "tangle", "evidence": {"0": "0"}, "target": -1e9, "solvers": ["gibbs"]}

    answer = client.post("/solve", json=question | SLOW | {"start": start}).json()

    assert (answer["solver"], answer["assignment"]) == ("start", start | {"0": "0"})
    assert client.post("/solve", json=question | {"start": {"0": "2"}}).status_code == 422


def test_an_upload_is_unrolled_within_the_limits(start):
    client = start(stored_bytes=2**20)

    def upload(query):
        return client.put(f"/models/weather{query}", content=WEATHER)

    assert upload("?steps=4").json()["variables"] == 3 + 2 * 4
    assert upload("").is_success
    assert "steps=" in client.post("/solve", json={"model": "weather"}).json()["detail"]
    assert upload("?steps=0").status_code == 422
    assert upload("?steps=100000").status_code == 413
