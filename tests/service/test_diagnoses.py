import gzip
import io
import json
from functools import partial
from pathlib import Path

import numpy as np
import openpyxl
import pytest

import anytime_mpe as mpe
from anytime_mpe.cli.serve import _read_roles
from anytime_mpe.model.errors import InputError
from anytime_mpe.questions.diagnosis.roles import roles_of
from anytime_mpe.service.access import Access
from anytime_mpe.service.models import REPORTS_KEPT
from anytime_mpe.service.network_part import network_part
from tests.service.serving import OVEN, PATIENCE, RAIN, RAIN_BIF, TOKEN, serving, tangle

EXAMPLES = Path(__file__).parents[2] / "examples"
PUMP = mpe.load(EXAMPLES / "pump.bif")
ROLES = roles_of(PUMP, roles=EXAMPLES / "pump.roles.yaml")
HOT = {"model": "pump", "evidence": {"Temperature": "high", "Lamp": "lit"}, "deadline": PATIENCE}
HARD = {"model": "tangle", "faults": ["1*"], "deadline": 30}


@pytest.fixture(scope="module")
def client(engine):
    models = {"pump": PUMP, "rain": RAIN, "oven": OVEN, "tangle": tangle()}
    with serving(engine, served=models, roles={"pump": ROLES}) as client:
        yield client


def diagnose(client, question=HOT, **changes):
    response = client.post("/diagnose", json=question | changes)
    assert response.status_code == 200, response.text
    return response.json()


def test_the_answer_is_that_of_the_engine(client, engine):
    expected = engine.diagnose(PUMP, HOT["evidence"], PATIENCE, roles=ROLES).to_dict()
    answer = diagnose(client)
    assert answer.keys() == expected.keys() | {"id", "state"}
    assert answer["exact"] and answer["state"] == "finished"
    for part, key in (("faults", "probability"), ("next_tests", "information")):
        values = [[own[key] for own in one[part]] for one in (answer, expected)]
        assert values[0] == pytest.approx(values[1])


def test_a_request_changes_only_the_roles_that_it_gives(client):
    answer = diagnose(client, faults=["Seal"], costs={"Flow": 3})
    assert answer["normal"] == {"Seal": {"states": ["tight"], "source": "given"}}
    costs = {test["variable"]: test["cost"] for test in answer["next_tests"]}
    assert costs == {"Flow": 3, "Noise": 2, "Puddle": 2}


def test_other_faults_get_tests_of_their_own(start):
    client = start(roles={"rain": roles_of(RAIN, ["Rain"])})
    answer = diagnose(client, {"model": "rain", "faults": ["Lawn"], "deadline": PATIENCE})
    assert [test["variable"] for test in answer["next_tests"]] == ["Rain"]


def test_limit_cuts_the_lists_but_not_the_counts(client):
    answer = diagnose(client, limit=1)
    assert (len(answer["faults"]), len(answer["next_tests"])) == (1, 1)
    assert answer["counts"] == {"faults": 5, "next_tests": 3}


def test_impossible_evidence_has_its_conflict(client):
    answer = diagnose(client, evidence={"Power": "off", "Motor": "running", "Puddle": "no"})
    assert (answer["status"], answer["conflict"]) == ("impossible", ["Power", "Motor"])


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"model": "rain", "evidence": None}, "does not mark its faults"),
        ({"faults": ["Sael"]}, "No variable matches"),
        ({"deadline": 61}, "at most 60"),
        ({"top_k": 101}, "at most 100"),
        ({"costs": {f"x{at}*": 1 for at in range(65)}}, "64 patterns"),
        ({"roles": "pump.roles.yaml"}, "Extra inputs"),
    ],
)
def test_a_bad_question_is_explained(client, changes, reason):
    response = client.post("/diagnose", json=HOT | changes)
    assert response.status_code == 422 and reason in response.json()["detail"]


def test_a_diagnosis_streams_extends_and_cancels(client):
    query = client.post("/queries/diagnose", json=HARD).headers["location"]
    with client.stream("GET", f"{query}/events") as response:
        lines = (line for line in response.iter_lines() if line.startswith("data: "))
        assert json.loads(next(lines)[6:])["state"] == "running"
        assert client.post(f"{query}/extend", json={"seconds": 10}).status_code == 200
        assert client.post(f"{query}/extend", json={"seconds": 21}).status_code == 422
        client.post(f"{query}/cancel")
        last = json.loads([*lines][-1][6:])
    assert (last["state"], last["final"], last["exact"]) == ("cancelled", True, False)


def test_only_the_latest_reports_are_kept_and_they_go_with_their_model(client):
    client.put("/models/mine", content=RAIN_BIF)
    question = {"model": "mine", "faults": ["Rain"], "report": True, "deadline": PATIENCE}
    paths = [diagnose(client, question)["report"] for _ in range(REPORTS_KEPT + 1)]
    report = client.get(paths[-1])
    assert "Rain = yes" in report.text and "attachment" in report.headers["content-disposition"]
    assert client.get(paths[0]).status_code == 404
    client.put("/models/mine", content=RAIN_BIF)
    assert client.get(paths[-1]).status_code == 404


def test_a_diagnosis_goes_on_from_an_earlier_one(client):
    first = diagnose(client, HARD, work=3e7, report=True)
    fresh, resumed = (diagnose(client, HARD, work=1e4, resume=own) for own in ("", first["report"]))
    best = first["explanation"]["log10_prob"]
    assert (fresh["explanation"]["log10_prob"] or -np.inf) < best
    assert resumed["explanation"]["log10_prob"] >= best


def test_variables_have_their_labels_intervals_parents_and_roles(client):
    element, heat = client.get("/models/oven/variables").json()
    assert (element["label"], element["fault"], element["normal"]) == ("Heater", True, ["ok"])
    assert element["state_labels"] == ["ok", "burnt out"]
    assert (heat["parents"], heat["observable"]) == (["Element"], True)
    assert heat["intervals"] == [[150, None], [0, 150]]


def test_the_served_roles_are_given_as_a_diagnosis_takes_them(client):
    roles = client.get("/models/pump/roles").json()
    assert (roles["normal"]["Power"], roles["costs"]["Flow"]) == (["on"], 20)
    client.put("/models/bare", content=(EXAMPLES / "pump.bif").read_bytes())
    served, given = diagnose(client), diagnose(client, model="bare", **roles)
    assert [served[part] == given[part] for part in ("normal", "next_tests")] == [True, True]
    assert client.get("/models/oven/roles").json()["faults"] == ["Element"]


def test_evidence_comes_back_in_exact_names(client):
    response = client.post("/models/oven/evidence", json={"heat": "180.5"})
    assert response.json() == {"evidence": {"Heat": "hot"}}
    refused = client.post("/models/oven/evidence?suffix=yaml", content=b"Element: ok\nHeat: -3")
    assert refused.status_code == 422 and refused.json()["detail"].startswith("Line 2: ")


def test_a_table_has_a_case_or_an_error_for_each_row(client):
    table = b"id;Lamp;Note\na;LIT;fine\nb;dim;\n"
    assert client.post("/models/pump/cases", content=table).status_code == 422
    first, second = client.post("/models/pump/cases?carry=Note", content=table).json()
    assert (first["evidence"], first["carried"]) == ({"Lamp": "lit"}, {"Note": "fine"})
    assert (second["line"], second["evidence"]) == (3, None) and "'dim'" in second["error"]


def test_a_table_keeps_its_measured_values(client):
    rows = client.post("/models/oven/cases", content=b"Heat\n20.5\nHOT\n-3\n").json()
    assert [row["measured"] for row in rows] == [{"Heat": "20.5"}, {}, {}]


def test_a_saved_case_is_evidence_and_its_measured_values_are_placed_anew(client):
    case = {"format": "anytime-mpe case", "version": 2, "evidence": {"Heat": "hot"}}
    read = partial(client.post, "/models/oven/evidence")
    assert read(json=case).json() == {"evidence": {"Heat": "hot"}}
    assert read(json=case | {"measured": {"Heat": "20"}}).json() == {"evidence": {"Heat": "cold"}}
    assert "later version" in read(json=case | {"version": 3}).text


def test_files_of_findings_have_limits(start):
    client = start(cases=2, request_bytes=2**16, upload_bytes=2**16)

    def workbook(cell):
        book, content = openpyxl.Workbook(), io.BytesIO()
        for row in (["Lawn"], ["wet"], [cell, cell + "!" * bool(cell)]):
            book.active.append(row)
        book.save(content)
        return content.getvalue()

    def status(content):
        return client.post("/models/rain/cases", content=content).status_code

    assert status(b"Lawn\nwet\nwet\n") == status(workbook("")) == 200
    assert status(b"Lawn\nwet\nwet\nwet\n") == status(workbook("a" * 32000)) == 413
    assert status(gzip.compress(b"Lawn\n" + b" " * 2**16)) == 413


def test_a_part_follows_arcs_and_common_causes_but_no_common_effect(client):
    asked = {"faults": ["Bearing"], "findings": ["Temperature", "Puddle"], "size": 9}
    part = client.post("/models/pump/part", json=asked).json()
    depths = {own["name"]: own["depth"] for own in part["variables"]}
    assert depths == {"Bearing": 0, "Motor": 1, "Flow": 2, "Temperature": 3}
    assert network_part(PUMP, ["Motor"], ["Lamp"], 9).arcs == [
        ["Power", "Motor"],
        ["Power", "Lamp"],
    ]


@pytest.mark.parametrize("seed", range(5))
def test_a_part_is_small_and_has_all_arcs_among_its_variables(seed):
    rng, tables = np.random.default_rng(seed), {}
    for child in range(60):
        parents = [str(own) for own in rng.permutation(child)[:2]]
        tables[str(child)] = parents, np.full([2] * (len(parents) + 1), 0.5)
    model = mpe.Model.bayesian(dict.fromkeys(tables, ("a", "b")), tables)
    part = network_part(model, model.variables[:3], model.variables[::-1], 16)
    depths = {own.name: own.depth for own in part.variables}
    arcs = [[parent, own] for own in depths for parent in model.parents(own) if parent in depths]
    assert 3 < len(depths) <= 16 and sorted(part.arcs) == sorted(arcs)
    assert all(depths[parent] < depths[child] for parent, child in arcs)


def test_a_part_has_what_lies_between_its_variables_and_a_small_network_is_whole():
    part = network_part(PUMP, ["Bearing", "Filter"], ["Flow"], 9)
    assert ["Bearing", "Motor"] in part.arcs and len(part.variables) == 4
    assert len(network_part(PUMP, ["Seal"], [], 10).variables) == 10
    apart = mpe.Model.markov(dict.fromkeys("abc", ("x", "y")), [(["a", "b"], np.ones((2, 2)))])
    assert [own.depth for own in network_part(apart, ["b"], [], 3).variables] == [0, 1, 0]


def test_the_page_needs_no_token_and_may_be_linked_to(start):
    client = start(token=TOKEN)
    page = client.get("/", headers={"Sec-Fetch-Site": "cross-site"})
    policy = page.headers["content-security-policy"]
    assert "script-src 'self';" in policy and "frame-ancestors 'none'" in policy
    assert client.get("/static/main.js").headers["content-type"].startswith("text/javascript")
    assert client.get("/", headers={"Host": "a.example"}).status_code == 400
    assert client.get("/static/%2e%2e/ui.py").status_code == 401
    client.headers["Authorization"] = f"Bearer {TOKEN}"
    assert client.get("/static/%2e%2e/ui.py").status_code == 404


def test_only_allowed_origins_may_call_and_they_need_the_token(start, client):
    origin = "https://app.example"
    asking = {"Origin": origin, "Access-Control-Request-Method": "POST"}
    assert client.options("/diagnose", headers=asking).status_code == 403
    client = start(token=TOKEN, origins=["HTTPS://app.example:443/"])
    assert client.options("/diagnose", headers=asking).status_code == 200
    headers = {"Origin": origin, "Sec-Fetch-Site": "cross-site"}
    for status in (401, 200):
        response = client.get("/models", headers=headers)
        assert response.status_code == status
        assert response.headers["access-control-allow-origin"] == origin
        headers["Authorization"] = f"Bearer {TOKEN}"
    assert client.get("/models", headers=headers | {"Origin": f"{origin}.org"}).status_code == 403


@pytest.mark.parametrize("origin", ["*", "null", "app.example", "https://app.example/page"])
def test_only_an_origin_can_be_allowed(origin):
    with pytest.raises(InputError, match="one origin"):
        Access(origins=[origin])


def test_serve_gives_roles_to_all_models_or_to_one():
    models = {"pump": PUMP, "rain": RAIN}
    roles = _read_roles(models, ["rain:R*"], [], [f"pump:{EXAMPLES / 'pump.roles.yaml'}"])
    assert {name: len(own.faults) for name, own in roles.items()} == {"pump": 4, "rain": 1}
    with pytest.raises(InputError, match="In 'rain': No variable matches 'Seal'"):
        _read_roles(models, ["Seal"], [], [])
