"""A `MetaReasoner` in a Ray actor."""

import threading
from collections.abc import Mapping
from functools import partial
from typing import cast

import ray
from ray.exceptions import RayError

from anytime_mpe.actors.hosts.on_ray.post import Post, RemoteWorker, WorkerPort
from anytime_mpe.actors.hosts.on_ray.remote_solver import ModelRef
from anytime_mpe.actors.hosts.on_ray.runtime.process_state import shorten_rays_collections
from anytime_mpe.actors.memory_pool import MemoryPool
from anytime_mpe.actors.messages import (
    Estimate,
    Message,
    Report,
    Request,
    Slice,
)
from anytime_mpe.actors.meta.meta_reasoner import MetaReasoner
from anytime_mpe.actors.meta.planned_query import Worker
from anytime_mpe.actors.pickling import register_missing
from anytime_mpe.actors.warm_up import warm_up_solvers
from anytime_mpe.model.model import Model
from anytime_mpe.policies.planning.planner import Planner

POLL_SECONDS = 1.0
FIRST_BYTES = 2**26  # until it hears what the workers have
INLINE_SECONDS = 0.015  # longer than on threads, since a remote worker must start again


@ray.remote(concurrency_groups={"poll": 1})  # type: ignore[call-overload]
class RemoteMeta:
    def __init__(self, planner: Planner) -> None:
        shorten_rays_collections()
        warm_up_solvers()
        self._pool = MemoryPool(FIRST_BYTES)
        self._meta = MetaReasoner(planner, self._pool, FIRST_BYTES, INLINE_SECONDS)
        self.set_deadline, self.stop = self._meta.set_deadline, self._meta.stop  # for `deliver`
        self._post = Post()
        self._ports: dict[int, WorkerPort] = {}
        self._models: dict[str, Model] = {}
        self._refs: dict[int, ModelRef] = {}  # by query
        self._estimates: dict[int, Estimate] = {}
        self._published = threading.Condition(threading.Lock())

    def deliver(self, messages: list[Message]) -> None:
        """Take the caller's messages, in order."""
        for method, *arguments in messages:
            getattr(self, method)(*arguments)

    def take_reports(self, reports: list[Report]) -> None:
        for report in reports:
            self._meta.report(report)

    @ray.method(concurrency_group="poll")
    def estimates(self) -> dict[int, Estimate]:
        """Wait for news, and return the latest estimate of each query that has some."""
        with self._published:
            self._published.wait_for(lambda: self._estimates, POLL_SECONDS)
            latest, self._estimates = self._estimates, {}
            return latest

    def submit(self, request: Request, ref: ModelRef) -> None:
        if (model := self._models.get(ref.key)) is None:
            try:
                model = ray.get(ref.reference)
            except (RayError, MemoryError) as error:
                fault = f"The meta-reasoner could not load the model: {error!r}"
                self._publish(request.query, Estimate(faults=(fault,), final=True))
                return
            self._models[ref.key] = model
        self._refs[request.query] = ref
        if not request.members:
            register_missing(request.solvers)  # for the planner
        self._meta.submit(request, model, partial(self._publish, request.query))

    def forget(self, key: str) -> None:
        """Drop a model that no query uses, here and on every worker."""
        self._models.pop(key, None)
        for port in self._ports.values():
            port.forget(key)

    def set_workers(self, workers: Mapping[int, RemoteWorker]) -> None:
        """Take on the workers that are new. One whose relay has changed begins its orders again."""
        meta = ray.get_runtime_context().current_actor
        self._meta.memory = len(workers) * min(worker.memory for worker in workers.values())
        self._pool.capacity = self._meta.memory
        for relay, _ in {worker.relay for worker in workers.values() if worker.relay}:
            relay.attach.remote(meta, len(workers))
        for number, worker in workers.items():
            port = known = self._ports.get(number)
            if port is None or port.route.relay != (worker.relay and worker.relay[1]):
                port = self._ports[number] = WorkerPort(
                    number, worker, meta, self._post, self._refs
                )
            worker.actor.attach.remote(port.route, worker.memory, len(workers))
            if port is not known:
                self._meta.replace_worker(number, cast(Worker, port), relay=port.route.relay)

    def lose_worker(self, number: int, what_happened: str, culprit: Slice | None) -> None:
        self._ports.pop(number, None)
        self._meta.replace_worker(number, None, what_happened, culprit)

    def _publish(self, query: int, estimate: Estimate) -> None:
        if estimate.final:
            self._refs.pop(query, None)
        with self._published:
            self._estimates[query] = estimate
            self._published.notify()
