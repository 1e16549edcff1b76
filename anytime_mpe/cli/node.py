"""``anytime-mpe node``: one machine's part of a Ray cluster."""

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option

from anytime_mpe.cli import options, terminal
from anytime_mpe.model.errors import InputError

if TYPE_CHECKING:
    from anytime_mpe.actors.hosts.on_ray.runtime.addresses import Place

DEFAULT_PORT = 6379
LOST = 1


def node(
    head: Annotated[bool, Option("--head", help="Start a new cluster.")] = False,
    join: Annotated[
        str | None, Option(metavar="HOST:PORT", help="Join the cluster with this head.")
    ] = None,
    address: Annotated[
        str | None,
        Option(
            metavar="HOST",
            help="Where the other nodes reach this one. With --join, by default the address "
            "from which it reaches the head.",
        ),
    ] = None,
    port: Annotated[
        int | None,
        Option(min=0, max=65535, metavar="N", help="The head's: 6379, or 0 for a free one."),
    ] = None,
    cpus: Annotated[
        int | None,
        Option(min=0, max=1024, metavar="N", help="Room for workers. By default every core."),
    ] = None,
    wait: Annotated[
        float, Option(parser=options.seconds, metavar="TIME", help="For the head to listen.")
    ] = 30.0,
) -> None:
    """Run a node of a cluster for --ray, until Ctrl-C. It contacts only the other nodes.

    All nodes need one token, in ~/.ray/auth_token or RAY_AUTH_TOKEN. The head makes the file if
    there is none. Whoever has the token can run any code on the nodes.

    Exit codes: 0 stopped by a signal, 1 Ray failed or the head was lost, 2 bad input.

    RAY_AUTH_TOKEN_PATH may name another file. A token under 16 characters is refused, and so is a
    file to which other users have access. Under a supervisor, restart it on exit code 1.
    """
    if head == (join is not None):
        raise InputError("Give either --head or --join HOST:PORT.")
    if port is not None and not head:
        raise InputError("--port is for --head. The head's port goes in --join HOST:PORT.")
    if sys.platform == "win32":
        raise InputError("Ray nodes are not supported on Windows.")
    with _until_a_signal():
        from anytime_mpe.actors.hosts.on_ray.runtime import addresses, tokens

        if join is None:
            place = addresses.place_of_head(address, DEFAULT_PORT if port is None else port)
        else:
            tokens.cluster_token(may_create=False)  # before any wait
            place = addresses.place_beside(join, address, wait)
        _run(place, cpus)
    terminal.tell("The node has stopped.")


def _run(place: "Place", cpus: int | None) -> None:
    from anytime_mpe.actors.cores import usable_cpus
    from anytime_mpe.actors.hosts.on_ray.runtime.addresses import is_loopback
    from anytime_mpe.actors.hosts.on_ray.runtime.local_cluster import PrivateRay
    from anytime_mpe.actors.hosts.on_ray.runtime.tokens import token_source

    cpus = usable_cpus() if cpus is None else cpus
    try:
        with PrivateRay([cpus], place) as ray:
            role = f"joined to {place.head}" if place.head else "as the head"
            terminal.tell(f"Node {place.address} is ready, {role}. CPUs: {cpus}.")
            if not is_loopback(place.address):
                terminal.tell("Note: Ray listens on every interface, and encrypts nothing.")
            if not place.head:
                source = token_source() or "RAY_AUTH_TOKEN"
                terminal.tell(f"Give each other machine the token in {source}, and run there:")
                terminal.tell(f"  anytime-mpe node --join {ray.address}")
            reason = f"The node has stopped: {ray.wait()}."
    except RuntimeError as error:
        reason = str(error)
    terminal.tell(f"Error: {reason}")
    raise Exit(LOST)


@contextmanager
def _until_a_signal() -> Iterator[None]:
    """The first signal leaves the block, and later ones can't cut its cleaning up short."""
    signals = signal.SIGINT, signal.SIGTERM, signal.SIGHUP
    before = {own: signal.getsignal(own) for own in signals}
    if before[signal.SIGHUP] == signal.SIG_IGN:  # under nohup
        del before[signal.SIGHUP]

    def stop(*_: object) -> None:
        for own in before:
            signal.signal(own, signal.SIG_IGN)
        raise KeyboardInterrupt

    for own in before:
        signal.signal(own, stop)
    try:
        with suppress(KeyboardInterrupt):
            yield
    finally:
        for own, handler in before.items():
            signal.signal(own, handler)
