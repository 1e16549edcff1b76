"""A private Ray stays on loopback, and leaves its host process as it found it."""

import json
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from anytime_mpe import Engine, InputError

ISOLATED = ["unshare", "-rn", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]


def can_isolate():
    return shutil.which("unshare") and not subprocess.call([*ISOLATED, "true"])


@pytest.fixture(scope="module")
def guest_run():
    """The run of `guest_script`, in a network with only loopback where the system allows one."""
    command = [sys.executable, "-m", "tests.actors.guest_script"]
    if can_isolate():
        command = [*ISOLATED, *command, "--isolated"]
    run = subprocess.run(command, capture_output=True, text=True, cwd=Path(__file__).parents[2])
    assert run.returncode == 0, run.stderr
    return json.loads(run.stdout) | {"stderr": run.stderr}


def test_every_socket_is_on_loopback_and_the_probing_server_never_starts(guest_run):
    assert guest_run["answered"]
    assert guest_run["addresses"] and set(guest_run["addresses"]) <= {
        "127.0.0.1",
        "::ffff:127.0.0.1",
        "::1",
    }
    assert not [command for command in guest_run["commands"] if "dashboard.py" in command]


def test_no_process_even_tries_another_address(guest_run):
    if "tried_to_leave" not in guest_run:
        pytest.skip("this system allows no network namespace")
    assert guest_run["tried_to_leave"] == 0


def test_the_environment_hooks_and_handlers_stay_the_hosts(guest_run):
    assert guest_run["unchanged"] == [True, True]
    assert guest_run["terminations"] == 2


def test_nothing_is_printed_compiled_again_or_left_behind(guest_run):
    assert [line for line in guest_run["stderr"].splitlines() if "Compiling" not in line] == []
    assert guest_run["compiled_again"] == guest_run["left"] == []


@pytest.mark.parametrize(
    "attempt",
    ["socket.socket().connect(('127.0.0.1', 1))", "subprocess.run([sys.executable, '-V'])"],
)
def test_the_process_that_starts_nodes_can_contact_nothing_and_start_no_helper(attempt):
    script = "from anytime_mpe.actors.hosts.on_ray.runtime.guards import _refuse_contact\n"
    script += f"import socket, subprocess, sys; sys.addaudithook(_refuse_contact); {attempt}"

    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)

    assert "can't be kept off the network" in run.stderr


@pytest.mark.parametrize("address", [True, "", "threads", "ray://127.0.0.1:1", "127.0.0.1:99999"])
def test_a_malformed_address_is_refused(address):
    with pytest.raises(InputError, match="'local', 'auto' or 'host:port'"):
        Engine(1, ray=address)


def test_an_address_without_a_cluster_is_refused():
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        with pytest.raises(InputError, match="No Ray cluster answers"):
            Engine(1, ray=f"127.0.0.1:{not_listening.getsockname()[1]}")
