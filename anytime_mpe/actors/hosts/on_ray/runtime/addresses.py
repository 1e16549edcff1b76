"""Where a node listens and whom it joins, checked before Ray sees any of it."""

import errno
import ipaddress
import logging
import socket
import time
from typing import NamedTuple

import psutil

from anytime_mpe.model.errors import InputError

LOOPBACK = "127.0.0.1"
CONNECT_SECONDS = 5

_log = logging.getLogger("anytime_mpe")


class Place(NamedTuple):
    """A node's own address; and its port if it is the head, or else the head's ``host:port``."""

    address: str = LOOPBACK
    port: int = 0
    head: str | None = None


def place_of_head(address: str | None, port: int) -> Place:
    if address is None:
        raise InputError(f"Give the --address at which the nodes reach this one. {_choices()}")
    return Place(_own_address(address, port), port)


def place_beside(head: str, address: str | None, seconds: float) -> Place:
    """Wait for ``head`` to listen. By default, take the address from which it is reached."""
    host, port = host_and_port(head, "--join must be HOST:PORT")
    own = address and _own_address(address)
    ip = _resolved(host)
    reached_from = _wait_for_head(ip, port, seconds)
    if own == LOOPBACK != ip:
        raise InputError(f"The head at {head} can't reach a node on loopback. {_choices()}")
    return Place(own or reached_from, head=f"{ip}:{port}")


def host_and_port(
    address: str, rule: str = "ray must be 'local', 'auto' or 'host:port'"
) -> tuple[str, int]:
    host, _, port = address.rpartition(":")
    if not host or "/" in host or not port.isdecimal() or len(port) > 5 or int(port) > 65535:
        raise InputError(f"{rule}, not {address!r}.")
    return host.strip("[]"), int(port)


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _resolved(host: str) -> str:
    if ":" in host:
        raise InputError(f"{host!r} must be an IPv4 address or a host's name, without a port.")
    try:
        ip = socket.gethostbyname(host)
    except (OSError, UnicodeError):
        raise InputError(f"No IPv4 address is known for {host!r}.") from None
    return LOOPBACK if is_loopback(ip) else ip  # on any other, Ray listens beyond loopback


def _own_address(host: str, port: int = 0) -> str:
    ip = _resolved(host)
    if ip not in _own_addresses():
        raise InputError(f"{host!r} is not an address of this machine. {_choices()}")
    if ip == LOOPBACK and not is_loopback(host):
        raise InputError(f"{host!r} means loopback here, which no other node reaches. {_choices()}")
    try:
        socket.create_server((ip if ip == LOOPBACK else "", port)).close()  # as Ray will
    except OSError as error:
        reason = "is in use" if error.errno == errno.EADDRINUSE else f"is barred: {error.strerror}"
        raise InputError(f"Port {port} {reason}. Give another with --port.") from None
    return ip


def _own_addresses() -> list[str]:
    interfaces = psutil.net_if_addrs().values()
    return [own.address for each in interfaces for own in each if own.family == socket.AF_INET]


def _choices() -> str:
    return f"This machine has {', '.join(_own_addresses())}."


def _wait_for_head(ip: str, port: int, seconds: float) -> str:
    until, has_told = time.monotonic() + seconds, False
    while True:
        try:
            with socket.create_connection((ip, port), min(seconds, CONNECT_SECONDS)) as connection:
                return connection.getsockname()[0]
        except OSError as error:
            if time.monotonic() >= until:
                raise InputError(
                    f"No head answers at {ip}:{port}: {error.strerror or error}. "
                    "Check that it runs, and that no firewall is in the way."
                ) from None
        if not has_told:
            _log.warning("Waiting up to %g s for the head at %s:%d.", seconds, ip, port)
            has_told = True
        time.sleep(0.25)
