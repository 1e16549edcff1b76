"""A node's relay: one Ray call carries the messages of all its workers.

A Ray call costs both ends many times what a message on a local socket does. The socket has no file
and no port. Both ends prove that they know the relay's key before either reads a message.
"""

import pickle
import secrets
import socket
import threading
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import chain
from multiprocessing import AuthenticationError
from multiprocessing.connection import (
    Client,
    Connection,
    Listener,
    answer_challenge,
    deliver_challenge,
)
from queue import SimpleQueue
from typing import Any, NamedTuple

import cloudpickle
import ray
from ray.exceptions import RayError

from anytime_mpe.actors.hosts.on_ray.node_proofs import NodeProofs
from anytime_mpe.actors.hosts.on_ray.outbox import Outbox
from anytime_mpe.actors.hosts.on_ray.runtime.process_state import shorten_rays_collections
from anytime_mpe.actors.messages import Message
from anytime_mpe.solvers.registry import built_in_solvers

WATCH_SECONDS = 1.0
_BACKLOG = 1024


class RelayAddress(NamedTuple):
    name: str
    key: bytes


class WorkerRoute(NamedTuple):
    """How a worker and a meta-reasoner reach each other. Any change makes a route of a new name."""

    name: str
    meta: Any
    relay: RelayAddress | None


class LocalSocket:
    """One end of the connection between a worker and its relay."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    @classmethod
    def to_relay(cls, relay: RelayAddress, route: str) -> "LocalSocket":
        joined = cls(Client(relay.name, authkey=relay.key))
        joined.send(route)
        return joined

    def send(self, batch: object) -> None:
        """If the other end is gone, the meta-reasoner is about to make a new route."""
        with suppress(OSError):
            self._connection.send_bytes(cloudpickle.dumps(batch))

    def received(self) -> Iterator[Any]:
        with suppress(EOFError, OSError):
            while True:
                yield pickle.loads(self._connection.recv_bytes())

    def shut_down(self) -> None:
        """Unlike closing, this ends `received` at both ends."""
        with socket.fromfd(self._connection.fileno(), socket.AF_UNIX, socket.SOCK_STREAM) as own:
            own.shutdown(socket.SHUT_RDWR)


@ray.remote(concurrency_groups={"watch": 1})  # type: ignore[call-overload]
class RemoteRelay:
    def __init__(self) -> None:
        shorten_rays_collections()
        built_in_solvers()  # orders may hold them, and no import belongs in a deadline
        self._address = RelayAddress(f"\0mpe-{secrets.token_hex(8)}", secrets.token_bytes(32))
        self._listener = Listener(self._address.name, backlog=_BACKLOG)
        self._meta: Any = None
        self._outbox = Outbox()
        self._proofs, self._lock = NodeProofs(), threading.Lock()
        self._routes: dict[int, str] = {}  # by worker
        # By route. Mail waits here for a worker that has yet to connect; None is for one that left.
        self._queues: dict[str, SimpleQueue[list[Message] | None] | None] = {"": None}
        threading.Thread(target=self._accept, daemon=True).start()

    def ready(self) -> RelayAddress:
        return self._address

    def attach(self, meta: Any, workers: int) -> None:
        earlier, self._meta, self._outbox.merged.workers = self._meta, meta, workers
        if earlier is None:
            threading.Thread(target=self._send_reports, daemon=True).start()
        elif earlier != meta:
            self._proofs = NodeProofs()

    def deliver(self, mail: Mapping[tuple[int, str], list[Message]]) -> None:
        """``mail`` is by worker and route."""
        with self._lock:
            self._routes.update(mail.keys())
            self._pass_on(
                passed
                for (worker, _), messages in mail.items()
                for message in messages
                for passed in self._proofs.take_mail(worker, message)
            )

    @ray.method(concurrency_group="watch")
    def watch(self) -> None:
        """Return after a second. If the actor dies, this fails."""
        time.sleep(WATCH_SECONDS)

    def _pass_on(self, mail: Iterable[tuple[int, Message]]) -> None:
        batches = defaultdict[int, list[Message]](list)
        for worker, message in mail:
            batches[worker].append(message)
        for worker, messages in batches.items():
            if queue := self._queues.setdefault(self._routes.get(worker, ""), SimpleQueue()):
                queue.put(messages)

    def _accept(self) -> None:
        while True:
            connection = self._listener.accept()
            threading.Thread(target=self._serve, args=(connection,), daemon=True).start()

    def _serve(self, connection: Connection) -> None:
        try:  # not in `accept`, where a silent stranger would keep the workers out
            deliver_challenge(connection, self._address.key)
            answer_challenge(connection, self._address.key)
        except (AuthenticationError, EOFError, OSError):
            return
        worker = LocalSocket(connection)
        received = worker.received()
        if queue := self._queues.setdefault(route := next(received, ""), SimpleQueue()):
            threading.Thread(target=_forward, args=(queue, worker), daemon=True).start()
            for reports in received:
                with self._lock:
                    self._pass_on(chain.from_iterable(map(self._proofs.take_report, reports)))
                    self._outbox.add(*reports)
            self._queues[route] = None
            queue.put(None)

    def _send_reports(self) -> None:
        while True:
            reports = self._outbox.take()
            with suppress(RayError):  # the meta-reasoner has died, and another will attach
                ray.get(self._meta.take_reports.remote(reports))


def _forward(queue: SimpleQueue[list[Message] | None], worker: LocalSocket) -> None:
    """A thread for each worker, so that one that does not read holds up no other."""
    while (messages := queue.get()) is not None:
        worker.send(messages)
