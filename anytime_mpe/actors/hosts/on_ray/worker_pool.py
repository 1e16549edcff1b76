"""The solver actors of one engine: where they run, their memory, and their replacement."""

import logging
from collections import Counter
from collections.abc import Callable
from typing import Any

import ray
from ray.exceptions import ActorDiedError, GetTimeoutError, RayError

from anytime_mpe.actors.hosts.host import CHECK_SECONDS, hang_notice
from anytime_mpe.actors.hosts.on_ray.lifetimes import (
    RETRY_SECONDS,
    SILENT_SECONDS,
    START_SECONDS,
    WatchedActor,
    kill,
)
from anytime_mpe.actors.hosts.on_ray.nodes import Nodes, among, away_from, on
from anytime_mpe.actors.hosts.on_ray.post import RemoteWorker
from anytime_mpe.actors.hosts.on_ray.relays import Relays
from anytime_mpe.actors.hosts.on_ray.remote_solver import Ready, RemoteSolver
from anytime_mpe.actors.messages import Slice
from anytime_mpe.model.errors import InputError

SLOW_REPLACEMENT_SECONDS = 20.0

_log = logging.getLogger("anytime_mpe")


class WorkerPool:
    """Keeps ``size`` workers alive, and tells the meta-reasoner of each change through ``post``.

    Parameters
    ----------
    cluster
        Its nodes, on which each worker reserves a CPU, and which then set the size. None for a
        private Ray.
    memory_limit
        The bytes for the workers of one node together; by default the node's own default.
    """

    def __init__(
        self, size: int, cluster: Nodes | None, memory_limit: int | None, post: Callable[..., None]
    ) -> None:
        self._cluster = cluster
        self._memory_limit = memory_limit
        self._post = post
        self._relays = Relays()
        self._slots = {number: self._start(number) for number in range(size)}

    def __len__(self) -> int:
        return len(self._slots)

    def wait_until_ready(self) -> None:
        try:
            ray.get([slot.call for slot in self._slots.values()], timeout=START_SECONDS)
        except GetTimeoutError:
            raise InputError(
                f"Ray did not start {len(self._slots)} workers within {START_SECONDS:.0f} s. "
                "Other jobs may have taken its CPUs."
            ) from None
        self.check()
        if calls := self._relays.calls():
            ray.wait(calls, num_returns=len(calls), timeout=START_SECONDS)
            self.check()

    def roster(self) -> dict[int, RemoteWorker]:
        """Each worker that is ready, with its part of its node's memory."""
        slots = self._slots.copy().items()  # a takeover asks from another thread
        live = [(number, slot.actor, ready) for number, slot in slots if (ready := slot.ready)]
        neighbours = Counter(ready.node for _, _, ready in live)
        return {
            number: RemoteWorker(
                actor,
                (self._memory_limit or ready.default_memory) // neighbours[ready.node],
                self._relays.on_node(ready.node),
            )
            for number, actor, ready in live
        }

    def check(self) -> None:
        if self._cluster:
            self._resize(self._cluster.cpus)
        calls = [slot.call for slot in self._slots.values()]
        answered = set(ray.wait(calls, num_returns=len(calls), timeout=0)[0])
        joined = False
        for number, slot in self._slots.items():
            slot.checks += 1
            if slot.call in answered:
                joined |= self._hear(number, slot)
            elif slot.ready and slot.checks * CHECK_SECONDS > SILENT_SECONDS:
                self._replace_elsewhere(number)
            elif not slot.ready and slot.checks == round(SLOW_REPLACEMENT_SECONDS / CHECK_SECONDS):
                _log.warning("Ray has no free CPU for worker %d; the others carry on.", number)
        nodes = (slot.ready.node for slot in self._slots.values() if slot.ready)
        if (self._relays.check(nodes) or joined) and (roster := self.roster()):
            self._post("set_workers", roster)

    def close(self) -> None:
        self._relays.close()
        for slot in self._slots.values():
            kill(slot.actor)

    def _resize(self, size: int) -> None:
        """Grow with the cluster. When it shrinks, only a worker that waits for a CPU goes."""
        for number in range(size):
            if len(self._slots) < size and number not in self._slots:
                self._slots[number] = self._start(number)
        for number, slot in list(self._slots.items()):
            if len(self._slots) > size and not slot.ready:
                kill(self._slots.pop(number).actor)

    def _start(self, number: int, place: Any = None) -> WatchedActor[Ready]:
        refused = self._cluster.refused if self._cluster and not place else ()
        actor = RemoteSolver.options(  # type: ignore[attr-defined]
            num_cpus=1 if self._cluster else 0,
            scheduling_strategy=place or "SPREAD",
            # Not a list of the good nodes: an autoscaler adds none for an actor that is so bound.
            label_selector=among(refused, negated=True),
            enable_task_events=False,
        ).remote(number)
        return WatchedActor(actor, actor.ready.remote())

    def _hear(self, number: int, slot: WatchedActor[Ready]) -> bool:
        """Act on a worker's answer. Returns whether it has just become ready."""
        try:
            answer = ray.get(slot.call)
        except RayError as error:
            if slot.ready and isinstance(error, ActorDiedError):
                self._replace(number, f"Worker {number} died, and was replaced.")
            elif slot.ready or slot.checks * CHECK_SECONDS >= RETRY_SECONDS:
                self._replace_elsewhere(number)
            return False
        if isinstance(answer, Ready):
            if self._cluster and answer.node not in self._cluster.ready:
                self._await_check(number, slot, answer.node in self._cluster.refused)
                return False
            slot.ready = answer
        elif answer is not None:
            self._replace(number, hang_notice(number, answer), answer)
            return False
        slot.call, slot.checks = slot.actor.watch.remote(), 0
        return isinstance(answer, Ready)

    def _await_check(self, number: int, slot: WatchedActor[Ready], has_failed: bool) -> None:
        """Ray has put a worker on a new node, where it gets no work until the node has passed."""
        if has_failed:
            self._replace(number, f"Worker {number} leaves a node that can't be used.")
        else:
            slot.call, slot.checks = slot.actor.ready.remote(), 0

    def _replace_elsewhere(self, number: int) -> None:
        notice = f"Worker {number} died or lost its node, and was replaced."
        self._replace(number, notice, same_node=False)

    def _replace(
        self, number: int, what_happened: str, culprit: Slice | None = None, same_node: bool = True
    ) -> None:
        _log.info("%s", what_happened)
        lost = self._slots[number]
        was_ready, lost.ready = lost.ready, None
        if was_ready:
            self._post("lose_worker", number, what_happened, culprit)
        kill(lost.actor)
        place = None
        if was_ready and same_node:
            place = on(was_ready.node, soft=True)
        elif was_ready and self._cluster:
            place = away_from(was_ready.node, self._cluster.ready)
        self._slots[number] = self._start(number, place)
