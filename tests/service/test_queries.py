import json
import math
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from http.client import HTTPConnection

import pytest

from tests.service.serving import ENDLESS, PATIENCE, RAIN_BIF, WET, events, wait_until


def connect(client):
    return closing(HTTPConnection(client.base_url.host, client.base_url.port))


def test_solve_gives_the_best_explanation(client):
    answer = client.post("/solve", json=WET).json()
    assert answer["state"] == "finished"
    assert answer["assignment"] == {"Rain": "yes", "Lawn": "wet"}
    assert answer["log10_prob"] == pytest.approx(math.log10(0.2 * 0.7))
    assert answer["log10_posterior"] is None


def test_a_list_that_could_be_weights_is_refused(client):
    client.put("/models/digits", content=RAIN_BIF.replace(b"wet", b"1").replace(b"dry", b"0"))
    refusal, answer = (
        client.post("/solve", json=WET | {"model": "digits", "evidence": {"Lawn": listed}})
        for listed in ([0, 1], ["0", "1"])
    )
    assert "could be a weight for each state" in refusal.text
    assert answer.json()["status"] == "optimal"


def test_runners_up_and_the_posterior_come_on_request(client):
    answer = client.post("/solve", json=WET | {"target": None, "posterior": True}).json()
    assert 10 ** answer["log10_posterior"] == pytest.approx(0.14 / (0.14 + 0.08))
    answer = client.post("/solve", json=WET | {"target": None, "top_k": 2}).json()
    assert [other["assignment"]["Rain"] for other in answer["alternatives"]] == ["no"]


def test_impossible_evidence_is_an_answer_with_its_conflict(client):
    client.put("/models/dry", content=RAIN_BIF.replace(b"0.9, 0.1", b"1, 0"))
    question = WET | {"model": "dry", "evidence": {"Rain": "no", "Lawn": "wet"}}
    answer = client.post("/solve", json=question).json()
    assert (answer["status"], answer["log10_prob"]) == ("impossible", None)
    assert answer["conflict"] == ["Rain", "Lawn"]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"evidence": {"Lawm": "wet"}}, "'Lawn'"),
        ({"evidence": {"Lawn": "\ud800"}}, "Lawn"),
        ({"evidence": {"Lawn": [[1]]}}, "Lawn"),
        ({"evidense": {}}, "evidense"),
        ({"deadline": 61}, "at most 60"),
        ({"deadline": math.nan}, "deadline"),
        ({"deadline": 0}, "deadline"),
        ({"top_k": 101}, "at most 100"),
        ({"solvers": ["gibs"]}, "gibbs"),
    ],
)
def test_a_bad_question_is_explained(client, change, cause):
    response = client.post("/solve", content=json.dumps(WET | change))
    assert response.status_code == 422
    assert cause in response.json()["detail"]


@pytest.mark.parametrize(
    ("body", "status"),
    [
        (b"{", 400),
        (b"\xff", 400),
        (b"[" * 100_000, 400),
        (b"[]", 422),
        (b'{"model": "rain", "evidence": {"Lawn": "wet", "Lawn": "dry"}}', 422),
        (b'{"model": "snow"}', 404),
        (b" " * (4 * 2**20 + 1), 413),
    ],
    ids=["cut", "binary", "deep", "list", "repeated", "unknown", "large"],
)
def test_a_bad_body_is_refused(client, body, status):
    assert client.post("/solve", content=body).status_code == status


def test_a_body_that_never_arrives_is_given_up(start):
    with connect(start(body_seconds=0.05)) as connection:
        connection.request("POST", "/solve", b"{", {"Content-Length": "10"})
        assert connection.getresponse().status == 408


def test_top_k_shrinks_on_a_large_model(start):
    response = start(result_states=120).post("/solve", json=ENDLESS | {"top_k": 3})
    assert "at most 2" in response.json()["detail"]


def test_cancelling_keeps_the_best_answer(client):
    query = client.submit(ENDLESS)
    wait_until(lambda: client.get(query).json()["status"] == "feasible")
    earlier = client.get(query).json()
    final = client.post(f"{query}/cancel").json()
    assert (earlier["state"], final["state"]) == ("running", "cancelled")
    assert final["log10_prob"] >= earlier["log10_prob"]
    assert client.get(query).json() == final
    assert client.follow(query) == [("result", final)]


def test_fifty_streaming_clients_all_get_their_final_results(start):
    """They are cancelled only once all are open together."""
    client = start()
    with ThreadPoolExecutor(50) as threads:
        queries, streams = [], []
        for seed in range(50):
            queries.append(client.submit(ENDLESS, seed=seed))
            streams.append(threads.submit(client.follow, queries[-1]))
        wait_until(lambda: client.metric("open_streams") == 50)
        finals = [client.post(f"{query}/cancel").json() for query in queries]
    for stream, final in zip(streams, finals, strict=True):
        *estimates, last = stream.result()
        assert last == ("result", final)
        scores = [answer["log10_prob"] for _, answer in [*estimates, last] if answer["assignment"]]
        assert scores == sorted(scores)


def test_fifty_streams_end_at_their_deadlines(client):
    def follow(seed):
        return client.follow(client.submit(ENDLESS, seed=seed, deadline=0.5))[-1]

    with ThreadPoolExecutor(50) as threads:
        endings = list(threads.map(follow, range(50)))
    assert {(kind, answer["state"]) for kind, answer in endings} == {("result", "finished")}
    assert len({answer["id"] for _, answer in endings}) == 50


def test_hanging_up_on_solve_stops_the_query(start):
    client = start()
    with connect(client) as connection:
        connection.request("POST", "/solve", json.dumps(ENDLESS))
        wait_until(lambda: client.metric("running_queries") == 1)
    wait_until(lambda: client.metric("queries_total", state="abandoned") == 1)


def test_an_unwatched_query_is_abandoned_unless_detached(start):
    client = start(abandon_seconds=0.05)
    detached, unwatched = client.submit(ENDLESS, detach=True), client.submit(ENDLESS)
    wait_until(lambda: client.metric("running_queries") == 1)
    assert client.get(unwatched).json()["state"] == "abandoned"
    assert client.get(detached).json()["state"] == "running"


def test_a_query_is_abandoned_only_when_its_last_follower_leaves(start, monkeypatch):
    monkeypatch.setattr("anytime_mpe.service.served_query.RECONNECT_SECONDS", 0.001)
    client = start(abandon_seconds=60)
    query = client.submit(ENDLESS)
    with client.stream("GET", f"{query}/events"):
        with client.stream("GET", f"{query}/events") as second:
            assert next(events(second))[0] == "estimate"
        wait_until(lambda: client.metric("open_streams") == 1)
        assert client.get(query).json()["state"] == "running"
    wait_until(lambda: client.metric("queries_total", state="abandoned") == 1)


def test_overload_is_refused_until_there_is_room(start):
    client = start(queries=1, streams=1)
    query = client.submit(ENDLESS)
    with ExitStack() as stack:
        stack.enter_context(client.stream("GET", f"{query}/events"))
        for refused in (client.post("/solve", json=WET), client.get(f"{query}/events")):
            assert (refused.status_code, refused.headers["retry-after"]) == (429, "1")
    client.post(f"{query}/cancel")
    assert client.post("/solve", json=WET).status_code == 200


def test_a_result_that_was_fetched_makes_way_before_one_that_was_not(start):
    client = start(results=2)
    unread = client.submit(ENDLESS, deadline=0.2)
    wait_until(lambda: client.metric("kept_results") == 1)
    client.follow(read := client.submit(WET))
    client.follow(newest := client.submit(WET))
    assert [client.get(query).status_code for query in (unread, read, newest)] == [200, 404, 200]


def test_kept_results_are_bounded_in_bytes(start):
    client = start(result_bytes=100)
    for _ in range(3):
        client.follow(client.submit(WET))
    assert client.metric("kept_results") == 1


def test_kept_results_expire(start):
    client = start(keep_seconds=0.01)
    query = client.submit(WET)
    wait_until(lambda: client.get(query).status_code == 404)
    assert client.metric("kept_result_bytes") == 0


def test_metrics_count_requests_and_hold_no_text_of_theirs(start):
    client = start()
    client.post("/solve", json=WET)
    client.get("/models/PRIVATE")
    client.request("PRIVATE", "/PRIVATE")
    assert client.metric("requests_total", operation="describe_model", code="404") == 1
    assert client.metric("query_seconds_count") == 1
    assert "PRIVATE" not in client.get("/metrics").text


@pytest.mark.parametrize(
    ("path", "fields", "is_quick"),
    [
        ("/solve", {}, True),
        ("/solve", {"posterior": True, "show": ["Rain"]}, True),
        ("/posteriors", {}, True),
        ("/solve", {"show": ["R*"]}, False),
        ("/solve", {"top_k": 2}, False),
    ],
)
def test_a_small_query_needs_no_thread(client, monkeypatch, path, fields, is_quick):
    question = {"model": "rain", "evidence": {"Lawn": "wet"}, "deadline": PATIENCE} | fields
    before = client.metric("queries_total", state="finished")
    padded = client.post(path, content=" " * 2**15 + json.dumps(question)).json()
    handed, submit = [], ThreadPoolExecutor.submit
    monkeypatch.setattr(ThreadPoolExecutor, "submit", lambda *a: handed.append(a) or submit(*a))

    answer = client.post(path, json=question).json()

    assert (not handed) == is_quick
    assert answer.keys() == padded.keys()
    for field in ("state", "status", "assignment", "log10_posterior", "probabilities"):
        assert answer.get(field) == padded.get(field)
    assert client.metric("queries_total", state="finished") == before + 2
