"""A `MetaReasoner` in a Ray actor."""

import threading
from collections.abc import Mapping
from functools import partial
from typing import Any

import ray
from ray.exceptions import RayError

from anytime_mpe.actors.hosts.on_ray.remote_solver import ModelRef
from anytime_mpe.actors.hosts.on_ray.runtime.process_state import shorten_rays_collections
from anytime_mpe.actors.memory_pool import MemoryPool
from anytime_mpe.actors.messages import (
    Estimate,
    Message,
    Report,
    Request,
    RoundOrder,
    Slice,
    WorkOrder,
)
from anytime_mpe.actors.meta.meta_reasoner import MetaReasoner
from anytime_mpe.actors.pickling import register_missing
from anytime_mpe.actors.warm_up import warm_up_solvers
from anytime_mpe.actors.worker.lineup_run import LineupRun
from anytime_mpe.inference.objectives import Incumbent
from anytime_mpe.inference.problem import Problem
from anytime_mpe.inference.subproblems import Allotment
from anytime_mpe.inference.task import Split
from anytime_mpe.model.model import Model
from anytime_mpe.model.plan import Restarts
from anytime_mpe.policies.planning.planner import Planner

POLL_SECONDS = 1.0
# All workers together send at most this many messages a second, however many they are.
MESSAGES_PER_SECOND = 500
FIRST_BYTES = 2**26  # until it hears what the workers have
INLINE_SECONDS = 0.015  # longer than on threads, since a remote worker must start again


class _WorkerPort:
    """The way to a remote worker. News waits for the worker's next report, and rides the reply."""

    def __init__(self, actor: Any, refs: Mapping[int, ModelRef]) -> None:
        self.actor = actor
        self._refs = refs
        self._mail: dict[tuple[str, int], Message] = {}

    def assign(self, order: WorkOrder, problem: Problem, begun: LineupRun | None = None) -> None:
        if begun is not None:
            begun.close()
        self.actor.assign.remote(order, self._refs[order.query], problem.findings)

    def share(
        self, query: int, best: Incumbent, log10_upper_bound: float, solver: str | None
    ) -> None:
        self._mail["share", query] = ("share", query, best, log10_upper_bound, solver)

    def reallocate(self, query: int, lineup: Mapping[str, float]) -> None:
        self._mail["reallocate", query] = ("reallocate", query, lineup)

    def set_restarts(self, query: int, restarts: Mapping[str, Restarts]) -> None:
        self._mail["set_restarts", query] = ("set_restarts", query, restarts)

    def join_split(self, query: int, split: Split) -> None:
        self._mail["join_split", query] = ("join_split", query, split)

    def allot(self, query: int, allotment: Allotment) -> None:
        self._mail["allot", query] = ("allot", query, allotment)

    def add_round(self, query: int, granted: RoundOrder) -> None:
        self.actor.add_round.remote(query, granted)

    def set_deadline(self, query: int, seconds: float) -> None:
        self.actor.set_deadline.remote(query, seconds)

    def stop(self, query: int) -> None:
        self.actor.stop.remote(query)

    def take_mail(self) -> list[Message]:
        return [self._mail.pop(key) for key in list(self._mail)]


@ray.remote(concurrency_groups={"poll": 1})  # type: ignore[call-overload]
class RemoteMeta:
    def __init__(self, planner: Planner) -> None:
        shorten_rays_collections()
        warm_up_solvers()
        self._pool = MemoryPool(FIRST_BYTES)
        self._meta = MetaReasoner(planner, self._pool, FIRST_BYTES, INLINE_SECONDS)
        self.set_deadline, self.stop = self._meta.set_deadline, self._meta.stop  # for `deliver`
        self._ports: dict[int, _WorkerPort] = {}
        self._models: dict[str, Model] = {}
        self._refs: dict[int, ModelRef] = {}  # by query
        self._estimates: dict[int, Estimate] = {}
        self._published = threading.Condition(threading.Lock())

    def deliver(self, messages: list[Message]) -> None:
        """Take the caller's messages, in order."""
        for method, *arguments in messages:
            getattr(self, method)(*arguments)

    def exchange(self, worker: int, reports: list[Report]) -> list[Message]:
        """Take a worker's reports, and return the news for it."""
        for report in reports:
            self._meta.report(report)
        return self._ports[worker].take_mail() if worker in self._ports else []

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
            port.actor.forget.remote(key)

    def set_workers(self, workers: Mapping[int, tuple[Any, int]]) -> None:
        """Take on the workers that are new, and give each its bytes of memory."""
        own = ray.get_runtime_context().current_actor
        self._meta.memory = len(workers) * min(memory for _, memory in workers.values())
        self._pool.capacity = self._meta.memory
        for number, (actor, memory) in workers.items():
            actor.attach.remote(own, memory, len(workers) / MESSAGES_PER_SECOND)
            if number not in self._ports:
                self._ports[number] = _WorkerPort(actor, self._refs)
                self._meta.replace_worker(number, self._ports[number])

    def lose_worker(self, number: int, what_happened: str, culprit: Slice | None) -> None:
        self._ports.pop(number, None)
        self._meta.replace_worker(number, None, what_happened, culprit)

    def _publish(self, query: int, estimate: Estimate) -> None:
        if estimate.final:
            self._refs.pop(query, None)
        with self._published:
            self._estimates[query] = estimate
            self._published.notify()
