"""Keeps the nodes that we start off the network, and refuses a Ray on which that would fail."""

import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from anytime_mpe.model.errors import InputError

SETTINGS = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "off",
    # On any system: a process that wants its address looks up no route to a public one.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
    "RAY_worker_niceness": "0",  # by default any other load starves the actors
}
NODE_OPTIONS: dict[str, Any] = {
    "num_gpus": 0,
    "include_dashboard": False,
    "include_log_monitor": False,
    "no_monitor": True,
    "resources": {"TPU": 0},  # or Ray asks Google's metadata server about them
}
_CONTACTS = ("socket.connect", "socket.sendto", "socket.getaddrinfo", "socket.gethostbyname")


def prepare_home(folder: Path) -> None:
    """Fill the folder that is the nodes' home, and the first on their Python path."""
    # Ray does not probe for a cloud provider if it finds this file.
    (folder / "ray_bootstrap_config.yaml").write_text("{}")
    # With all of `ray[default]` at hand, each node would serve metrics and a job API over HTTP.
    (folder / "aiohttp_cors.py").write_text("raise ModuleNotFoundError(name='aiohttp_cors')")


def guard_this_process() -> None:
    """Call this before a node starts. It can't be undone."""
    sys.addaudithook(_refuse_contact)
    try:
        unexpected = next(_unexpected_internals(), None)
    except (ImportError, AttributeError) as error:
        unexpected = str(error)
    if unexpected:
        raise _refusal(unexpected)
    from ray._private.node import Node

    # That server probes cloud metadata addresses and posts usage figures, whatever the options.
    Node.start_api_server = lambda *_, **__: None  # type: ignore[method-assign]


def _unexpected_internals() -> Iterator[str]:
    from ray._private import node, ray_constants, services, utils
    from ray._private.authentication.authentication_utils import is_token_auth_enabled

    if "start_api_server" not in node.Node.start_head_processes.__code__.co_names:
        yield "its API server starts in another way"
    has_switch = "ENABLE_RAY_CLUSTER" in services.get_node_ip_address.__code__.co_names
    if ray_constants.ENABLE_RAY_CLUSTER or not has_switch:
        yield "it finds its address in another way"
    if utils.get_dashboard_dependency_error() is None:
        yield "its agent would serve HTTP"
    if os.environ["RAY_AUTH_MODE"] == "token" and not is_token_auth_enabled():
        yield "it would ask for no token"


def _refuse_contact(event: str, arguments: tuple[Any, ...]) -> None:
    """A node is two native servers, which Ray reaches through its native client."""
    if event in _CONTACTS:
        raise _refusal(f"it calls {event}")
    if event == "subprocess.Popen" and arguments[0] == sys.executable:
        raise _refusal("it starts a Python program of its own")


def _refusal(reason: str) -> InputError:
    return InputError(
        f"No node was started, since the installed Ray can't be kept off the network: {reason}. "
        "Install a version of Ray that anytime-mpe allows, or give ray the address of a cluster."
    )
