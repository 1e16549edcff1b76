import pytest
import schemathesis
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi import checks

from tests.formats.test_dynamic_sources import BELT
from tests.service.serving import RAIN_BIF, TOKEN, WET, serving

CHECKS = [
    not_a_server_error,
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_schema_conformance,
]
OPERATIONS = [
    "GET /models",
    "POST /models",
    "PUT /models/{name}",
    "GET /models/{name}",
    "DELETE /models/{name}",
    "POST /solve",
    "POST /queries",
    "POST /posteriors",
    "POST /queries/posteriors",
    "POST /diagnose",
    "POST /queries/diagnose",
    "POST /troubleshoot",
    "POST /queries/troubleshoot",
    "GET /queries/{id}",
    "GET /queries/{id}/events",
    "POST /queries/{id}/cancel",
    "POST /queries/{id}/extend",
    "GET /solvers",
    "POST /monitors",
    "PATCH /monitors/{id}",
    "DELETE /monitors/{id}",
    "POST /monitors/{id}/solve",
    "POST /monitors/{id}/queries",
    "POST /monitors/{id}/posteriors",
    "POST /monitors/{id}/queries/posteriors",
    "POST /monitors/{id}/diagnose",
    "POST /monitors/{id}/queries/diagnose",
    "GET /models/{name}/advice/{key}",
    "GET /models/{name}/variables",
    "GET /models/{name}/roles",
    "POST /models/{name}/evidence",
    "POST /models/{name}/cases",
    "POST /models/{name}/part",
    "GET /models/{name}/reports/{key}",
    "POST /models/{name}/reports/{key}",
    "GET /limits",
    "POST /filters",
    "POST /filters/{id}/step",
    "POST /filters/{id}/predict",
    "POST /filters/{id}/diagnose",
    "POST /filters/{id}/explanation",
    "GET /filters/{id}/state",
    "DELETE /filters/{id}",
    "POST /models/{name}/stream",
    "GET /health",
    "GET /metrics",
]
AUTHORIZATION = {"Authorization": f"Bearer {TOKEN}"}


@pytest.fixture(scope="module")
def client(engine):
    with serving(engine, TOKEN, deadline=0.02, monitors=200) as client:
        client.headers.update(AUTHORIZATION)
        yield client


@pytest.fixture(scope="module")
def description(client):
    return client.get("/openapi.json").json()


def test_every_operation_is_described(description):
    paths = description["paths"]
    assert [f"{method.upper()} {path}" for path in paths for method in paths[path]] == OPERATIONS
    assert description["security"] == [{"token": []}]


def test_no_viewer_is_served(client):
    assert {client.get(path).status_code for path in ("/docs", "/redoc")} == {404}


@pytest.mark.parametrize("operation", OPERATIONS)
def test_schemathesis_finds_no_fault(client, description, operation, monkeypatch):
    """Half of the cases name a real model or query, so as to get past the look-up."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    method, path = operation.split()
    described = schemathesis.openapi.from_dict(description)[path][method]
    cases = described.as_strategy()
    if method in ("POST", "PUT") and "{id}" not in path:
        cases |= described.as_strategy(generation_mode=GenerationMode.NEGATIVE)
    client.put("/models/mine", content=RAIN_BIF)
    query = client.post("/queries", json=WET | {"deadline": None}).json()["id"]
    real = {"name": "mine", "id": query, "key": "none"}
    if path.startswith("/monitors/"):
        real["id"] = client.post("/monitors", json={"model": "mine"}).json()["id"]
    if path.startswith("/filters"):
        client.put("/models/belt", content=BELT)
        real["id"] = client.post("/filters", json={"model": "belt"}).json()["id"]
        client.post(f"/filters/{real['id']}/step", json={})

    examples = 60 if method == "POST" and not path.startswith(("/mo", "/filters")) else 20

    @settings(max_examples=examples, suppress_health_check=list(HealthCheck))
    @given(cases, st.booleans())
    def check(case, realistic):
        if realistic:
            case.path_parameters = {key: real[key] for key in case.path_parameters or ()}
            if isinstance(case.body, dict) and "{" not in path:
                case.body = case.body | {"model": "belt" if path == "/filters" else "rain"}
                case.body |= {"faults": ["Rain"]} if "diagnose" in path else {}
        case.call_and_validate(base_url=client.url, headers=AUTHORIZATION, checks=CHECKS)

    check()
