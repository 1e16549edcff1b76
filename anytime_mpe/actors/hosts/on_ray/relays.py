"""Keeps a relay on each node that needs one."""

import logging
import sys
from collections import Counter
from collections.abc import Iterable
from typing import Any

import ray
from ray.exceptions import GetTimeoutError, RayError

from anytime_mpe.actors.hosts.host import CHECK_SECONDS
from anytime_mpe.actors.hosts.on_ray.lifetimes import (
    RETRY_SECONDS,
    SILENT_SECONDS,
    WatchedActor,
    kill,
)
from anytime_mpe.actors.hosts.on_ray.nodes import on
from anytime_mpe.actors.hosts.on_ray.relay import RelayAddress, RemoteRelay

DIRECT_WORKERS = 8  # the meta-reasoner can call so many itself

_log = logging.getLogger("anytime_mpe")


class Relays:
    """While a node has no relay that is ready, its workers do without."""

    def __init__(self) -> None:
        self._relays: dict[str, WatchedActor[RelayAddress]] = {}

    def on_node(self, node: str) -> tuple[Any, RelayAddress] | None:
        relay = self._relays.get(node)
        return (relay.actor, address) if relay and (address := relay.ready) else None

    def calls(self) -> list[Any]:
        return [relay.call for relay in self._relays.values() if not relay.ready]

    def check(self, worker_nodes: Iterable[str]) -> bool:
        """Returns whether a relay has become ready, or has gone."""
        workers, changed = Counter(worker_nodes), False
        for node, relay in list(self._relays.items()):
            before = relay.ready
            if not (node in workers and _is_alive(relay)):
                _log.info("A node's relay has ended.")
                kill(self._relays.pop(node).actor)
                relay.ready = None
            changed |= relay.ready != before
        if workers.total() > DIRECT_WORKERS and sys.platform == "linux":  # for the socket
            for node, count in workers.items():
                if count > 1 and node not in self._relays:
                    actor = RemoteRelay.options(  # type: ignore[attr-defined]
                        num_cpus=0, scheduling_strategy=on(node), enable_task_events=False
                    ).remote()
                    self._relays[node] = WatchedActor(actor, actor.ready.remote())
        return changed

    def close(self) -> None:
        for relay in self._relays.values():
            kill(relay.actor)


def _is_alive(relay: WatchedActor[RelayAddress]) -> bool:
    """One that failed to start is kept for a while, so that the next start is not at once."""
    relay.checks += 1
    seconds = relay.checks * CHECK_SECONDS
    try:
        relay.ready = ray.get(relay.call, timeout=0) or relay.ready
    except GetTimeoutError:
        return not relay.ready or seconds <= SILENT_SECONDS
    except RayError:
        return not relay.ready and seconds < RETRY_SECONDS
    relay.call, relay.checks = relay.actor.watch.remote(), 0
    return True
