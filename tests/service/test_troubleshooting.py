import json
from pathlib import Path

import pytest

import anytime_mpe as mpe
from anytime_mpe.cli import main
from tests.service.serving import PATIENCE

FILE = Path(__file__).parents[2] / "examples/pump.bif"
PUMP, ROLES = mpe.load(FILE), FILE.with_name("pump.roles.yaml")
HISTORY = [{"Flow": "low"}, "skip Temperature", "repair Filter", {"Flow": "low"}]
ASKED = {"model": "pump", "history": HISTORY, "deadline": PATIENCE}


@pytest.fixture
def client(start):
    return start(served={"pump": PUMP}, roles={"pump": mpe.roles_of(PUMP, roles=ROLES)})


@pytest.mark.parametrize(
    ("options", "flags"),
    [
        ({}, []),
        ({"give_up": 61.0}, ["--give-up=61"]),
        ({"do": {"Power": "on"}}, ["--do=Power=on"]),
        ({"repairs": {"Seal": 5.0}}, ["--repair=Seal=5"]),
        (
            {"goal": {"Temperature": "normal"}, "history": HISTORY[:1]},
            ["--goal=Temperature=normal"],
        ),
    ],
)
def test_every_interface_gives_the_same_advice(client, engine, capsys, tmp_path, options, flags):
    options = {"history": HISTORY} | options
    (file := tmp_path / "history.json").write_text(json.dumps({"history": options["history"]}))
    expected = engine.troubleshoot(PUMP, deadline=PATIENCE, roles=ROLES, **options)

    served = client.post("/troubleshoot", json=ASKED | options | {"policy": True}).json()
    files = f"--roles={ROLES}", f"--history={file}"
    with pytest.raises(SystemExit):
        main(["troubleshoot", str(FILE), *files, *flags, "--policy", "--json", "-t1h"])

    for answer in (served, json.loads(capsys.readouterr().out)):
        for name in ("status", "next_step", "runners_up", "repairs", "policy", "history"):
            assert answer[name] == expected.to_dict(policy=True)[name]


def test_a_report_has_what_was_done_and_is_no_diagnosis(client):
    path = client.post("/troubleshoot", json=ASKED | {"report": True}).json()["report"]

    assert "repaired Filter" in client.get(path).text
    assert "The whole policy" in client.get(path, params={"policy": True}).text
    assert client.get(path.replace("/advice/", "/reports/")).status_code == 404
    assert client.post("/diagnose", json={"model": "pump", "resume": path}).status_code == 200


def test_a_query_can_be_followed(client):
    started = client.post("/queries/troubleshoot", json=ASKED)

    events = client.get(started.headers["location"] + "/events").text

    assert json.loads(events.rpartition("data: ")[2])["status"] == "optimal"


@pytest.mark.parametrize(
    ("more", "message"),
    [({"history": ["mend Seal"]}, "event 1"), ({"evidence": {"Flow": "low"}}, "evidence")],
)
def test_bad_input_is_refused(client, more, message):
    refusal = client.post("/troubleshoot", json=ASKED | more)

    assert refusal.status_code == 422 and message in refusal.json()["detail"]
