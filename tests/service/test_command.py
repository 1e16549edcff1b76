import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from anytime_mpe.cli import main
from anytime_mpe.service.server import listen
from tests.service.serving import ENDLESS, PATIENCE, RAIN_BIF, TOKEN, Client, events, tangle

ROOT = Path(__file__).parents[2]


def failure(capsys, *arguments):
    with pytest.raises(SystemExit) as ending:
        main(["serve", *arguments])
    assert ending.value.code == 2
    return capsys.readouterr().err


def test_a_missing_extra_is_named(capsys, monkeypatch):
    monkeypatch.setitem(sys.modules, "uvicorn", None)
    assert "anytime-mpe[serve]" in failure(capsys)


def test_an_empty_token_is_not_taken_for_none(capsys, monkeypatch):
    monkeypatch.setenv("ANYTIME_MPE_TOKEN", "")
    assert "The token must be" in failure(capsys, "--port", "0")


def test_a_port_in_use_is_explained(capsys):
    with listen("127.0.0.1", 0) as taken:
        assert "Can't listen" in failure(capsys, "--port", str(taken.getsockname()[1]))


@pytest.mark.skipif(sys.platform == "win32", reason="it needs SIGTERM")
def test_sigterm_gives_followers_their_results_and_exits_cleanly(tmp_path):
    model = tangle()
    scopes = "".join(f"2 {a} {b}\n" for a, b in model.scope_variables.reshape(-1, 2))
    tables = "".join(f"4 {a} {b} {c} {d}\n" for a, b, c, d in model.probabilities.reshape(-1, 4))
    head = f"MARKOV\n{len(model.sizes)}\n{'2 ' * len(model.sizes)}\n{model.table_count}\n"
    (tmp_path / "tangle.uai").write_text(head + scopes + tables)
    (tmp_path / "other.bif").write_bytes(RAIN_BIF)
    (tmp_path / "token").write_text(f"{TOKEN}\r\n", "utf-8-sig")
    command = [sys.executable, "-m", "anytime_mpe", "serve", "--port", "0", "--workers", "1"]
    command += [tmp_path / "tangle.uai", f"rain={tmp_path / 'other.bif'}"]
    command += ["--token-file", tmp_path / "token"]
    with subprocess.Popen(command, cwd=ROOT, stderr=subprocess.PIPE, text=True) as server:
        try:
            ready = next(line for line in server.stderr if line.startswith("Serving on"))
            with Client(ready.split()[-1]) as client:
                assert client.base_url.host == "127.0.0.1"
                assert client.get("/models").status_code == 401
                client.headers["Authorization"] = f"Bearer {TOKEN}"
                assert [each["name"] for each in client.get("/models").json()] == ["tangle", "rain"]
                with client.stream("GET", f"{client.submit(ENDLESS)}/events") as response:
                    stream = events(response)
                    next(stream)
                    server.send_signal(signal.SIGTERM)
                    *_, (kind, answer) = stream
            assert (kind, answer["state"], answer["status"]) == ("result", "shutdown", "feasible")
            assert (server.wait(PATIENCE), server.stderr.read()) == (0, "")
        finally:
            server.kill()


@pytest.mark.skipif(not (shutil.which("curl") and shutil.which("bash")), reason="no curl or bash")
@pytest.mark.parametrize("token", [None, TOKEN])
def test_the_curl_example_diagnoses_the_pump(start, token):
    environment = os.environ | {"ANYTIME_MPE_TOKEN": token or "", "no_proxy": "127.0.0.1"}
    command = ["bash", ROOT / "examples" / "curl_client.sh", start(token=token).url]
    output = subprocess.check_output(command, env=environment, text=True, timeout=PATIENCE)
    _, solved, best, cancelled = (
        json.loads(line) for line in output.split("\n") if line[:1] == "{"
    )
    assert (solved["assignment"]["Seal"], solved["assignment"]["Filter"]) == ("sound", "clogged")
    assert (best["assignment"]["Seal"], best["assignment"]["Filter"]) == ("worn", "clear")
    assert cancelled == best
    assert "event: result" in output
