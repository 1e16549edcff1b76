import json
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from anytime_mpe.cli import main
from anytime_mpe.service.server import Server, listen
from tests.service.serving import (
    ENDLESS,
    PATIENCE,
    RAIN_BIF,
    TOKEN,
    Client,
    events,
    tangle,
    wait_until,
)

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


def test_no_token_goes_with_neither_a_token_file_nor_other_machines(capsys, tmp_path):
    (tmp_path / "token").write_text(TOKEN)
    assert "either" in failure(capsys, "--no-token", "--token-file", str(tmp_path / "token"))
    assert "needs a token" in failure(capsys, "--no-token", "--allow-host", "mpe.example")


@pytest.mark.parametrize(("options", "needs_token"), [([], True), (["--no-token"], False)])
def test_a_token_that_was_given_is_not_printed(capsys, monkeypatch, options, needs_token):
    def run(server, sockets):
        assert server.config.app._access.needs_token == needs_token
        server._on_ready()

    monkeypatch.setenv("ANYTIME_MPE_TOKEN", TOKEN)
    monkeypatch.setattr(Server, "run", run)
    with pytest.raises(SystemExit):
        main(["serve", "--port", "0", "--workers", "1", *options])
    assert re.fullmatch(r"Serving on http://127\.0\.0\.1:\d+\n", capsys.readouterr().err)


@pytest.mark.skipif(sys.platform == "win32", reason="it needs the modes of files")
def test_by_default_only_the_printed_link_lets_anyone_in(tmp_path, monkeypatch):
    monkeypatch.delenv("ANYTIME_MPE_TOKEN", raising=False)
    log = tmp_path / "serve.log"
    log.touch()
    log.chmod(0o644)
    command = [sys.executable, "-m", "anytime_mpe", "serve", "--port", "0", "--workers", "1"]
    with log.open("w") as file, subprocess.Popen(command, cwd=ROOT, stderr=file) as server:
        try:
            wait_until(lambda: re.search("Serving on.*\n", log.read_text()))
            url, token = log.read_text().split()[-1].split("/#token=")
            with Client(url) as owner, Client(url) as other:
                owner.headers["Authorization"] = f"Bearer {token}"
                assert owner.put("/models/rain", content=RAIN_BIF).status_code == 201
                for method in ("GET", "PUT", "DELETE"):
                    assert other.request(method, "/models/rain").status_code == 401
            process = psutil.Process(server.pid)
            for each in (process, *process.children(recursive=True)):
                assert token not in " ".join(each.cmdline())
        finally:
            server.terminate()
    assert log.stat().st_mode & 0o777 == 0o600
    assert log.read_text().count(token) == 1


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
@pytest.mark.parametrize("token", ["none", "in the environment", "in a pasted link"])
def test_the_curl_example_diagnoses_the_pump(start, monkeypatch, token):
    url = start(token=None if token == "none" else TOKEN).url
    command, typed = ["bash", ROOT / "examples" / "curl_client.sh", url], ""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.delenv("ANYTIME_MPE_TOKEN", raising=False)
    if token == "in the environment":
        monkeypatch.setenv("ANYTIME_MPE_TOKEN", TOKEN)
    elif token == "in a pasted link":
        typed = f"{command.pop()}/#token={TOKEN}\n"
    output = subprocess.check_output(command, input=typed, text=True, timeout=PATIENCE)
    _, solved, best, cancelled = (
        json.loads(line) for line in output.split("\n") if line[:1] == "{"
    )
    assert (solved["assignment"]["Seal"], solved["assignment"]["Filter"]) == ("sound", "clogged")
    assert (best["assignment"]["Seal"], best["assignment"]["Filter"]) == ("worn", "clear")
    assert cancelled == best
    assert "event: result" in output
