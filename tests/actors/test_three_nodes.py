"""A cluster started with `node`, on three hosts in namespaces. The tests run in order."""

import csv
import json
import os
import re
import shutil
import signal
import sys
from pathlib import Path

import psutil
import pytest

from tests.actors.namespaces import COMMAND, ROOT, Network, why_unavailable

pytestmark = [pytest.mark.ray, pytest.mark.namespaces]

# Ray as it might become: the head starts its API server under another name.
OTHER_INTERNALS = """
from ray._private.node import Node
Node.start_head_processes = lambda self: self.start_probing_server()
"""


@pytest.fixture(scope="module")
def network(tmp_path_factory):
    if reason := why_unavailable():
        pytest.skip(reason)
    with Network(tmp_path_factory.mktemp("network"), is_traced=True) as network:
        yield network


@pytest.fixture(scope="module")
def nodes(network):
    one, two, _ = network.hosts
    head = one.start_node("--address", one.address).wait_for("ready")
    return [head, two.start_node().wait_for("ready")]


@pytest.fixture
def other_ray(tmp_path):
    (tmp_path / "sitecustomize.py").write_text(OTHER_INTERNALS)
    return {"PYTHONPATH": first_on_path(tmp_path)}


def first_on_path(folder):
    return os.pathsep.join(filter(None, [str(folder), os.environ.get("PYTHONPATH")]))


def refusal(node):
    assert node.finish() == 2, node.output
    return node.output


def test_a_node_with_another_token_or_build_is_turned_away(network, nodes, tmp_path):
    shutil.copytree(ROOT / "anytime_mpe", tmp_path / "anytime_mpe")
    (tmp_path / "anytime_mpe" / "new.py").write_text("x = 1")

    stranger = network.hosts[2].start_node(RAY_AUTH_TOKEN="the-token-of-another-cluster")
    rebuilt = network.hosts[2].start_node(PYTHONPATH=first_on_path(tmp_path), PYTHONSAFEPATH="1")

    assert "refused this machine's token" in refusal(stranger)
    assert "Install the same on every node" in refusal(rebuilt)


def test_no_node_starts_on_a_ray_with_other_internals(network, nodes, other_ray):
    node = network.hosts[2].start_node(**other_ray)

    assert "can't be kept off the network: its API server" in refusal(node)


def test_queries_use_every_node_and_one_that_joins_later(network, nodes, other_ray):
    """The program has those other internals too, which don't keep it from joining."""
    script = [sys.executable, "-m", "tests.actors.three_nodes_script"]
    program = network.hosts[1].start(*script, **other_ray).wait_for("Two nodes work.")
    nodes.append(network.hosts[2].start_node().wait_for("ready"))
    program.tell()

    assert program.finish() == 0, program.output
    places = [f"{host.address} at nice {os.nice(0)}" for host in network.hosts]
    assert json.loads(program.output.splitlines()[-1]) == [places[:2], places, 3, "optimal"]


def test_compare_uses_every_node(network, nodes, tmp_path):
    (tmp_path / "models").mkdir()
    shutil.copy(ROOT / "examples" / "pump.bif", tmp_path / "models")
    hosts = set()

    # A node that is slow to start its first run gets none of a short comparison.
    for seeds in (9, 90):
        options = ["-t", "100ms", "--seeds", seeds, "-o", tmp_path / "runs", "--ray", "auto"]
        program = network.hosts[2].start(*COMMAND, "compare", tmp_path / "models", "tabu", *options)
        assert program.finish() == 0, program.output
        rows = list(csv.DictReader((tmp_path / "runs" / "runs.csv").read_text().splitlines()))
        assert len(rows) == seeds and not any(row["error"] for row in rows)
        if len(hosts := {row["host"] for row in rows}) == 3:
            break

    assert hosts == {host.address for host in network.hosts}


def test_the_token_is_private_and_on_no_command_line_and_in_no_log(network, nodes):
    token = network.token_file.read_text()
    processes = [process for host in network.hosts for process in host.processes()]
    files = [file for folder in folders(network) for file in folder.rglob("*") if file.is_file()]
    holders = [file for file in files if token.encode() in file.read_bytes()]

    assert [file.name for file in holders] == ["token"] * len(nodes) and len(files) > 20
    assert not any(path.stat().st_mode & 0o077 for path in [network.token_file, *holders])
    assert not any(token in command_line(process) for process in processes)
    assert not any(token in program.output for program in network.programs)


def test_each_signal_stops_a_node_and_leaves_nothing(network, nodes):
    used = folders(network)

    for node, number in zip(
        nodes[::-1], (signal.SIGINT, signal.SIGHUP, signal.SIGTERM), strict=False
    ):
        assert node.stop(number) == 0, node.output

    assert [host.processes() for host in network.hosts] == [[], [], []]
    assert len(used) == len(nodes) and not any(folder.exists() for folder in used)


def test_no_process_even_tried_another_address(network, nodes):
    loopback = {"127.0.0.1", "::1"}

    assert network.traced("connect|sendto|sendmmsg") - loopback == {
        h.address for h in network.hosts
    }
    for host in network.hosts:
        counters = host.counters()
        assert counters["Ip:OutNoRoutes"] == counters["Udp:OutDatagrams"] == 0


def command_line(process):
    try:
        return " ".join(process.cmdline())
    except psutil.NoSuchProcess:
        return ""


def folders(network):
    """The temporary folder of each node that runs."""
    lines = (command_line(process) for host in network.hosts for process in host.processes())
    return {Path(found[1]) for line in lines if (found := re.search(r"cluster_main (\S+)", line))}
