"""`node` as far as it goes without starting Ray, and the script that runs it on many machines."""

import os
import signal
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from anytime_mpe.actors.hosts.on_ray.runtime import local_cluster, tokens
from anytime_mpe.cli import main
from tests.actors.fakes import eventually

SCRIPT = Path(__file__).parents[2] / "configs" / "cluster.sh"


@pytest.fixture
def refusal(capsys, monkeypatch):
    monkeypatch.delattr(local_cluster, "subprocess")  # whatever goes wrong, nothing starts

    def run(*arguments):
        with pytest.raises(SystemExit) as exit:
            main(["node", *map(str, arguments)])
        assert exit.value.code == 2
        return capsys.readouterr().err

    return run


@pytest.fixture
def token_file(tmp_path, monkeypatch):
    monkeypatch.delenv("RAY_AUTH_TOKEN")
    monkeypatch.delenv("RAY_AUTH_TOKEN_PATH", raising=False)
    monkeypatch.setenv("HOME", str(tmp_path))
    return tmp_path / ".ray" / "auth_token"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "either --head or --join"),
        ("--head --join 127.0.0.1:1", "either --head or --join"),
        ("--head", "Give the --address"),
        ("--head --address 0.0.0.0", "not an address of this machine. This machine has 127.0.0.1"),
        ("--head --address 127.0.0.1:6379", "without a port"),
        ("--join 127.0.0.1", "must be HOST:PORT"),
        ("--join ray://127.0.0.1:1", "must be HOST:PORT"),
        ("--join 127.0.0.1:1 --port 2", "--port is for --head"),
    ],
)
def test_bad_options_are_refused(refusal, arguments, message):
    assert message in refusal(*arguments.split())


def test_a_busy_port_is_named(refusal):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"Port {port} is in use" in refusal("--head", "--address=127.0.0.1", "--port", port)


def test_a_head_that_does_not_answer_is_waited_for_and_then_named(refusal):
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        head = f"127.0.0.1:{not_listening.getsockname()[1]}"
        told = refusal("--join", head, "--wait", "200ms")

    assert "Waiting up to 0.2 s" in told and f"No head answers at {head}" in told


def test_a_node_that_joins_makes_no_token_of_its_own(refusal, token_file):
    assert "No token" in refusal("--join", "127.0.0.1:1")
    assert not token_file.exists()


def test_programs_that_start_together_share_one_private_token(token_file):
    with ThreadPoolExecutor(8) as threads:
        made = set(threads.map(tokens.cluster_token, [True] * 8))

    assert made == {token_file.read_text()}
    assert list(token_file.parent.iterdir()) == [token_file]
    assert token_file.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    ("text", "mode", "message"),
    [("s3cr3t" * 4, 0o644, "chmod"), ("s3cr3t", 0o600, "16 or more"), ("", 0o600, "is empty")],
)
def test_a_token_that_is_no_secret_is_refused_unseen(refusal, token_file, text, mode, message):
    token_file.parent.mkdir()
    token_file.write_text(text)
    token_file.chmod(mode)

    told = refusal("--head", "--address", "127.0.0.1", "--port", 0)

    assert message in told and str(token_file) in told and "s3cr3t" not in told


def stand_in(path, script):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)


def test_the_script_brings_a_cluster_up_and_down_and_up_again_with_a_new_wheel(tmp_path):
    """Each machine is a folder, and what the script runs there only notes how it was run."""
    homes, wheel = [tmp_path / "me@one", tmp_path / "two"], tmp_path / "the.whl"
    ssh = 'echo "$*" >>sent; while [ "$1" != -- ]; do shift; done; cd "$2" && exec sh -c "$3"'
    stand_in(tmp_path / "bin/ssh", ssh)
    stand_in(tmp_path / "bin/python3", '[ "$1" = -m ] || echo "token of $$"')
    for home in homes:
        programs = home / "anytime-mpe/venv/bin"
        stand_in(programs / "pip", 'case "$*" in *--force-reinstall*) cp "$5" installed; esac')
        node = 'trap "rm up; exit" TERM; echo "$* $RAY_AUTH_TOKEN" >new; mv new up'
        stand_in(programs / "anytime-mpe", f"{node}; for _ in $(seq 600); do sleep 0.1; done")
    environment = os.environ | {"PATH": f"{tmp_path}/bin:{os.environ['PATH']}", "TMPDIR": tmp_path}

    for build, ending in (("first", signal.SIGTERM), ("second", signal.SIGKILL)):
        wheel.write_text(build)
        command = [SCRIPT, wheel, *(home.name for home in homes)]
        with subprocess.Popen(command, cwd=tmp_path, env=environment) as script:
            try:
                eventually(lambda: all((home / "up").exists() for home in homes))
                ran = [(home / "up").read_text() for home in homes]
            finally:
                script.send_signal(ending)
        eventually(lambda: not any((home / "up").exists() for home in homes))

        token = (homes[0] / ".ray/auth_token").read_text()
        assert ran == [f"node --head --address one {token}", f"node --join one:6379 {token}"]
        assert [(home / "installed").read_text() for home in homes] == [build] * 2
        assert token.strip() not in (tmp_path / "sent").read_text()
