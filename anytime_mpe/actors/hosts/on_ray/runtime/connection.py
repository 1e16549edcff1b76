"""A process's one connection to Ray, shared by its engines and job runners."""

import logging
import os
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from typing import Any

import ray
from ray._private import auto_init_hook, ray_constants, services, worker
from ray._raylet import AuthenticationTokenLoader, Config  # type: ignore[attr-defined]
from ray.exceptions import RayError

from anytime_mpe.actors.hosts.on_ray.runtime.addresses import (
    CONNECT_SECONDS,
    host_and_port,
    is_loopback,
)
from anytime_mpe.actors.hosts.on_ray.runtime.guards import SETTINGS
from anytime_mpe.actors.hosts.on_ray.runtime.head import reach_head
from anytime_mpe.actors.hosts.on_ray.runtime.local_cluster import PrivateRay
from anytime_mpe.actors.hosts.on_ray.runtime.process_state import (
    process_preserved,
    shorten_rays_collections,
)
from anytime_mpe.actors.hosts.on_ray.runtime.tokens import has_token
from anytime_mpe.model.errors import InputError

_log = logging.getLogger("anytime_mpe")


class Connection:
    """A claim on the connection. The last to close ends it, unless the host process made it.

    Parameters
    ----------
    where
        ``"local"``, ``"auto"`` or ``"host:port"``.
    cpus
        The size of a private Ray, if one must be started.
    """

    _lock = threading.Lock()
    _claims = 0
    _undo = ExitStack()
    is_private = False
    engine_cpus = 0  # reserved by this process's engines

    def __init__(self, where: str, cpus: int) -> None:
        shared, self._cpus = Connection, 0
        with shared._lock:
            if ray.is_initialized():
                _check_same_cluster(where)
            if not shared._claims:
                with ExitStack() as undo:
                    # Or any call after someone's ray.shutdown() would start a Ray of its own.
                    _replace(undo, auto_init_hook, "enable_auto_connect", False)
                    shared.is_private = where == "local" and not ray.is_initialized()
                    if shared.is_private:
                        where = undo.enter_context(PrivateRay([cpus])).address
                    if not ray.is_initialized():
                        _join(undo, where)
                    shared._undo = undo.pop_all()
            shared._claims += 1

    def note_engine_cpus(self, cpus: int) -> None:
        with Connection._lock:
            self._cpus = cpus
            Connection.engine_cpus += cpus

    def close(self) -> None:
        shared = Connection
        with shared._lock:
            shared.engine_cpus -= self._cpus
            shared._claims -= 1
            if not shared._claims:
                shared._undo.close()


def _replace(undo: ExitStack, owner: object, name: str, value: object) -> None:
    if hasattr(owner, name):  # a Ray without one of these internals can still be joined
        undo.callback(setattr, owner, name, getattr(owner, name))
        setattr(owner, name, value)


def _join(undo: ExitStack, where: str) -> None:
    logger = logging.getLogger("ray")
    _replace(undo, logger, "handlers", [logging.NullHandler()])
    _replace(undo, logger, "propagate", True)
    _replace(undo, worker, "print_to_stdstream", _log_notice)
    undo.callback(logger.setLevel, logger.level)
    logger.setLevel(logging.ERROR)

    address = _address_of(where)
    _replace(undo, ray_constants, "RAY_ENABLE_UV_RUN_RUNTIME_ENV", False)
    _replace(undo, ray_constants, "ENABLE_RAY_CLUSTER", False)  # we take our node's address
    settings = dict(SETTINGS)
    if has_token():  # before 2.61, Ray sends it only if told to
        settings["RAY_AUTH_MODE"] = os.environ.get("RAY_AUTH_MODE", "token")
    # Off the main thread, Ray leaves Python's SIGTERM handler alone.
    with process_preserved(settings), ThreadPoolExecutor(1) as thread:
        Config.initialize("")  # which reads the settings
        AuthenticationTokenLoader.instance().reset_cache()
        _check_own_node(address, reach_head(address))
        undo.callback(_leave)
        try:
            thread.submit(ray.init, address, log_to_driver=False, configure_logging=False).result()
        except (RayError, RuntimeError, OSError) as error:
            raise InputError(f"The Ray cluster at {address} can't be joined: {error}") from None
    shorten_rays_collections()


def _check_own_node(address: str, head: Any) -> None:
    """Ray itself would look for one for a minute, and then not say what it missed."""
    try:
        here = services.find_node_ids()
        nodes = head.get_all_node_info(timeout=CONNECT_SECONDS).values()
        sockets = [node.raylet_socket_name for node in nodes if node.node_id.hex() in here]
    except (AttributeError, TypeError):  # other internals: leave it to Ray
        return
    if not any(map(os.path.exists, sockets)):  # another user's is out of reach
        raise InputError(
            f"This user runs no node of the Ray cluster at {address} on this machine. Start one: "
            f"anytime-mpe node --join {address}. With --cpus 0 it gets no workers."
        )


def _leave() -> None:
    with process_preserved():
        ray.shutdown()


def _log_notice(notice: dict[str, Any], ignore_prefix: bool) -> None:
    _log.debug("Ray: %s", " ".join(notice["lines"]))


def _address_of(where: str) -> str:
    if where == "auto":
        try:
            where = services.get_ray_address_from_environment("auto", None)
        except ConnectionError:
            raise InputError("No running Ray was found. Start one, or use ray='local'.") from None
    try:
        socket.create_connection(host_and_port(where), CONNECT_SECONDS).close()
    except (OSError, UnicodeError) as error:
        raise InputError(f"No Ray cluster answers at {where}: {error}.") from None
    return where


def _check_same_cluster(where: str) -> None:
    if where in ("local", "auto"):
        return
    joined = ray.get_runtime_context().gcs_address
    (host, port), (joined_host, joined_port) = host_and_port(where), host_and_port(joined)
    if port != joined_port or not (is_loopback(host) or _ips(host) & _ips(joined_host)):
        raise InputError(f"This process is already connected to the Ray at {joined}.")


def _ips(host: str) -> set[object]:
    try:
        return {entry[4][0] for entry in socket.getaddrinfo(host, None)}
    except (OSError, UnicodeError):
        return {host}
