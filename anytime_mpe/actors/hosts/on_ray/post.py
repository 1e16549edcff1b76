"""The meta-reasoner's ways to its remote workers. Mail is pushed, in one call for each relay."""

import logging
import secrets
import threading
from collections import defaultdict
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

from anytime_mpe.actors.hosts.on_ray.relay import RelayAddress, WorkerRoute
from anytime_mpe.actors.hosts.on_ray.remote_solver import ModelRef
from anytime_mpe.actors.mailbox import Mailbox
from anytime_mpe.actors.messages import WorkOrder
from anytime_mpe.actors.worker.lineup_run import LineupRun
from anytime_mpe.inference.problem import Problem

_log = logging.getLogger("anytime_mpe")


class RemoteWorker(NamedTuple):
    actor: Any
    memory: int  # its part of its node's, in bytes
    relay: tuple[Any, RelayAddress] | None


class Post:
    """A thread sends the mail, so whatever is posted meanwhile goes in the same call."""

    def __init__(self) -> None:
        self._mail: dict[Any, defaultdict[tuple[int, str], Mailbox]] = {}  # by actor
        self._changed = threading.Condition(threading.Lock())
        threading.Thread(target=self._send, daemon=True).start()

    def add(self, actor: Any, addressee: tuple[int, str], *message: Any) -> None:
        """``addressee`` is a worker and its route, and ``actor`` that worker or its relay."""
        with self._changed:
            if actor not in self._mail:
                self._mail[actor] = defaultdict(Mailbox)
                self._changed.notify()
            self._mail[actor][addressee].add(message)

    def _send(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._mail)
                boxes = self._mail.pop(actor := next(iter(self._mail)))
            try:
                actor.deliver.remote({to: box.messages() for to, box in boxes.items()})
            except Exception:
                _log.exception("A worker's mail could not be sent.")
            del boxes


class WorkerPort:
    """Stands in for a remote worker: a call of any method that is not here becomes its mail."""

    def __init__(
        self, number: int, worker: RemoteWorker, meta: Any, post: Post, refs: Mapping[int, ModelRef]
    ) -> None:
        receiver, address = worker.relay or (worker.actor, None)
        self.actor, self.route = worker.actor, WorkerRoute(secrets.token_hex(8), meta, address)
        self._post = partial(post.add, receiver, (number, self.route.name))
        self._refs = refs
        self._lent: set[str] = set()

    def __getattr__(self, method: str) -> Callable[..., None]:
        return partial(self._post, method)

    def assign(self, order: WorkOrder, problem: Problem, begun: LineupRun | None = None) -> None:
        if begun is not None:
            begun.close()
        if (ref := self._refs[order.query]).key not in self._lent:
            self._lent.add(ref.key)
            self.actor.lend.remote(ref)  # Ray counts a reference only in its own calls
        self._post("assign", order.query, order, ref.key, problem.findings)

    def forget(self, key: str) -> None:
        if key in self._lent:
            self._lent.remove(key)
            self.actor.forget.remote(key)
