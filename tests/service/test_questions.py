import pytest

from tests.service.serving import ENDLESS, PATIENCE, RAIN_BIF, WET, events

POSTERIORS = {"model": "rain", "evidence": {"Lawn": "wet"}, "deadline": PATIENCE}
SAMPLED = {"model": "tangle", "solvers": ["greedy", "importance-sampling"], "deadline": 60}


def test_over_sums_the_other_variables_out(client):
    question = {"model": "rain", "over": ["La*"], "top_k": 2, "posterior": True, "deadline": 45}

    answer = client.post("/solve", json=question).json()

    assert (answer["assignment"], answer["score_is_exact"]) == ({"Lawn": "dry"}, True)
    assert 10 ** answer["log10_prob"] == pytest.approx(0.8 * 0.9 + 0.2 * 0.3)
    assert answer["log10_posterior"] == pytest.approx(answer["log10_prob"])
    assert answer["alternatives"][0]["assignment"] == {"Lawn": "wet"}


@pytest.mark.parametrize(("of", "names"), [(None, ["Rain", "Lawn"]), (["R*"], ["Rain"]), ([], [])])
def test_posteriors_are_exact_on_a_small_model(client, of, names):
    answer = client.post("/posteriors", json=POSTERIORS | {"of": of}).json()

    assert (answer["state"], answer["exact"]) == ("finished", True)
    assert list(answer["probabilities"]) == names
    assert 10 ** answer["log10_evidence"] == pytest.approx(0.22)
    if names:
        assert answer["probabilities"]["Rain"]["yes"] == pytest.approx(0.14 / 0.22)


def test_posteriors_of_impossible_evidence_have_a_conflict(client):
    extra = b"variable Day { type discrete [2] { a, b }; } probability (Day) { table 0.5, 0.5; }"
    client.put("/models/dry", content=RAIN_BIF.replace(b"0.9, 0.1", b"1, 0") + extra)
    evidence = {"Rain": "no", "Lawn": "wet", "Day": "a"}

    answer = client.post("/posteriors", json=POSTERIORS | {"model": "dry", "evidence": evidence})

    assert answer.json()["status"] == "impossible"
    assert answer.json()["conflict"] == ["Rain", "Lawn"]


def test_estimates_stream_until_a_cancel_and_are_counted(start):
    client = start()
    query = client.post("/queries/posteriors", json=SAMPLED).headers["location"]

    with client.stream("GET", f"{query}/events") as response:
        stream = events(response)
        estimate = next(data for _, data in stream if data["probabilities"])
        cancelled = client.post(f"{query}/cancel").json()
        *_, last = stream

    assert (estimate["state"], estimate["exact"]) == ("running", False)
    assert last == ("result", cancelled) and cancelled["state"] == "cancelled"
    assert client.get(query).json() == cancelled
    assert client.metric("queries_total", state="cancelled") == 1
    assert client.metric("requests_total", operation="submit_posteriors") == 1


@pytest.mark.parametrize(
    ("path", "question"), [("/queries", ENDLESS), ("/queries/posteriors", SAMPLED)]
)
def test_extensions_add_up_to_the_longest_deadline(client, path, question):
    query = client.post(path, json=question | {"deadline": 45}).headers["location"]

    codes = [client.post(f"{query}/extend", json={"seconds": 10}).status_code for _ in range(2)]
    client.post(f"{query}/cancel")

    assert codes == [200, 422]
    assert client.post(f"{query}/extend", json={"seconds": 1}).status_code == 409


@pytest.mark.parametrize(
    ("path", "question", "message"),
    [
        ("/solve", WET | {"over": []}, "over"),
        ("/solve", WET | {"over": ["Rian"]}, "Did you mean 'Rain'"),
        ("/solve", WET | {"over": [",".join(["R*"] * 65)]}, "64 patterns"),
        ("/posteriors", POSTERIORS | {"of": ["*" * 5000]}, "4,096 characters"),
        ("/posteriors", POSTERIORS | {"top_k": 2}, "top_k"),
        ("/posteriors", POSTERIORS | {"deadline": 61}, "at most 60"),
        ("/queries/posteriors", POSTERIORS | {"solvers": ["marginal-lns"]}, "does not answer"),
    ],
)
def test_a_bad_question_is_refused(client, path, question, message):
    response = client.post(path, json=question)

    assert response.status_code == 422 and message in response.json()["detail"]


def test_solvers_are_listed_by_question(client):
    assert "sum-tree" in client.get("/solvers?question=posteriors").json()
    assert "sum-tree" not in client.get("/solvers").json()


@pytest.mark.parametrize("route", ["/solve", "/posteriors"])
def test_work_gives_the_same_answer_twice(client, route):
    question = {"model": "tangle", "work": 2e7, "seed": 3}

    first, again = (client.post(route, json=question).json() for _ in range(2))

    assert first["repeatable"] and (first["seed"], first["work_limit"]) == (3, 2e7)
    for field in ("work", "assignment", "probabilities"):
        assert first.get(field) == again.get(field)
    assert client.post(route, json=question | {"work": 0}).status_code == 422


@pytest.mark.parametrize("schema", ["Answer", "PosteriorsAnswer", "DiagnosisAnswer"])
def test_the_description_has_what_a_result_records(client, schema):
    described = client.get("/openapi.json").json()["components"]["schemas"][schema]["properties"]

    assert described.keys() >= {"package_version", "model_digest", "seed", "workers", "work_limit"}
