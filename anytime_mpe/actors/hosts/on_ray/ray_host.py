"""The Ray host: the caller's end of the line to a remote meta-reasoner.

The caller's process owns every actor, so no actor's death takes another with it.
"""

import gc
import itertools
import logging
import threading
import weakref
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from typing import Any

import ray
from ray.exceptions import GetTimeoutError, RayError

from anytime_mpe.actors.background import Background
from anytime_mpe.actors.cores import worker_count
from anytime_mpe.actors.hosts.host import SharedFunction
from anytime_mpe.actors.hosts.on_ray import nodes
from anytime_mpe.actors.hosts.on_ray.lifetimes import SILENT_SECONDS, START_SECONDS, kill
from anytime_mpe.actors.hosts.on_ray.remote_function import RemoteFunction
from anytime_mpe.actors.hosts.on_ray.remote_meta import POLL_SECONDS, RemoteMeta
from anytime_mpe.actors.hosts.on_ray.remote_solver import ModelRef
from anytime_mpe.actors.hosts.on_ray.runtime.connection import Connection
from anytime_mpe.actors.hosts.on_ray.worker_pool import WorkerPool
from anytime_mpe.actors.memory_pool import MemoryPool, PooledBudget, default_memory_limit
from anytime_mpe.actors.messages import Estimate, Message, Request
from anytime_mpe.actors.meta.first_answer import (
    SHORT_SECONDS,
    first_estimate,
    prepare_first_answers,
)
from anytime_mpe.actors.model_cache import RecentModels
from anytime_mpe.actors.packed_models import PackedModels, stored_bytes
from anytime_mpe.actors.pickling import shippable
from anytime_mpe.inference.memory import OverBudgetError
from anytime_mpe.inference.objectives import Conflict
from anytime_mpe.inference.policy import LeastCost
from anytime_mpe.inference.problem import Problem
from anytime_mpe.model.model import Model
from anytime_mpe.policies.planning.allocation import FIRST_ANSWER
from anytime_mpe.policies.planning.planner import Planner

META_DIED = "The meta-reasoner died, and another took over."
CHECKS_PER_SPARE_CHECK = 20
LONGEST_PAUSE_SECONDS = 30

_log = logging.getLogger("anytime_mpe")


@dataclass(slots=True)
class _OpenQuery:
    """A running query, with all that another meta-reasoner would need to take it over."""

    request: Request
    publish: Callable[[Estimate], None]
    last: Estimate
    ref: ModelRef | None = None


class RayHost:
    def __init__(
        self, where: str, workers: int | None, planner: Planner, memory_limit: int | None
    ) -> None:
        self._planner = planner
        self._open: dict[int, _OpenQuery] = {}
        self._refs: RecentModels[ModelRef] = RecentModels()
        # For first answers and compiled models, which the caller uses itself.
        self.packed = PackedModels(MemoryPool(memory_limit or default_memory_limit()))
        self._in_store: dict[str, weakref.ref[ModelRef]] = {}
        self._functions: list[RemoteFunction] = []
        self._outbox: list[Message] = []
        # Callers take the lock itself: a Ctrl-C in a condition's `__enter__` leaves it held.
        self._lock = threading.RLock()
        self._changed = threading.Condition(self._lock)
        self._closed = threading.Event()
        self._checks = itertools.count()
        self._spare_check: tuple[Any, Any] = None, None
        self._spare_lock = threading.Lock()
        with ExitStack() as undo:
            connection = Connection(where, cpus=worker_count(workers) + 2)
            undo.callback(connection.close)
            cluster = None if connection.is_private else nodes.Nodes(workers)
            size = cluster.cpus if cluster else worker_count(workers)
            if cluster:
                undo.callback(cluster.close)
                connection.note_engine_cpus(size)
            self._node = ray.get_runtime_context().get_node_id()
            # Starting a meta-reasoner takes longer than most deadlines, so a spare stands by.
            self._meta, self._spare = self._new_meta(), self._new_meta()
            undo.callback(kill, self._meta)
            undo.callback(lambda: kill(self._spare))
            self._workers = WorkerPool(size, cluster, memory_limit, self._post)
            undo.callback(self._workers.close)
            self._workers.wait_until_ready()
            greetings = [self._meta.deliver.remote(self._outbox), self._spare.deliver.remote([])]
            ray.get(greetings, timeout=START_SECONDS)
            self._outbox = []
            self._undo = undo.pop_all()
        gc.collect()  # importing Ray has made a full collection due, too slow for a deadline
        self._storer = Background(2, "anytime-mpe-storer")
        self._threads = [
            threading.Thread(target=job, name=f"anytime-mpe{job.__name__}", daemon=True)
            for job in (self._send, self._listen)
        ]
        for thread in self._threads:
            thread.start()

    @property
    def workers(self) -> int:
        return len(self._workers)

    def submit(self, request: Request, model: Model, publish: Callable[[Estimate], None]) -> None:
        if not ray.is_initialized():
            raise RuntimeError("Ray was shut down under this engine.")
        request.solvers = {name: shippable(name, own) for name, own in request.solvers.items()}
        entry = self._open[request.query] = _OpenQuery(request, publish, Estimate())
        if ref := self._refs.get(model):
            if not request.work and (request.start or request.clock.seconds <= SHORT_SECONDS):
                self._answer_first(entry, model)
            self._launch(entry, ref)
        else:
            self._storer.run(self._store_and_launch, entry, model)
        if not self.packed.get(model):
            self._storer.run(self._pack, model)

    def set_deadline(self, query: int, seconds: float) -> None:
        self._post("set_deadline", query, seconds)

    def stop(self, query: int) -> None:
        with self._lock:
            if (entry := self._open.get(query)) is None:
                return
            unsent = ("submit", entry.request, entry.ref)
            if unsent in self._outbox:
                self._outbox.remove(unsent)
            elif entry.ref is not None:
                self._post("stop", query)
            self._open.pop(query, None)

    def spread(self, shared: SharedFunction) -> RemoteFunction | None:
        with self._lock:
            if self._closed.is_set():
                return None
            function = RemoteFunction(shared, self._workers.roster, self._node)
            self._functions.append(function)
            return function

    def check(self) -> None:
        if ray.is_initialized():
            self._workers.check()
            with self._lock:
                self._functions = [one for one in self._functions if not one.has_ended]
            for key, ref in self._in_store.copy().items():
                if ref() is None:
                    del self._in_store[key]
                    self._post("forget", key)
            if next(self._checks) % CHECKS_PER_SPARE_CHECK == 0:
                self._check_spare()

    def close(self) -> None:
        with self._changed:
            self._closed.set()
            self._changed.notify()
        for function in self._functions:
            function.close()
        self._storer.close()
        kill(self._meta)  # which ends the calls that the threads wait on
        for thread in self._threads:
            thread.join()
        self._refs.clear()
        self.packed.clear()
        self._undo.close()

    def _new_meta(self) -> Any:
        return RemoteMeta.options(  # type: ignore[attr-defined]
            num_cpus=0,
            # Not soft: Ray places an actor that needs no CPU at random unless it is bound.
            scheduling_strategy=nodes.on(self._node),
            enable_task_events=False,
        ).remote(self._planner)

    def _check_spare(self) -> None:
        spare, call = self._spare_check
        if spare is self._spare:
            try:
                ray.get(call, timeout=0)
            except GetTimeoutError:
                return
            except RayError:
                with self._spare_lock:
                    if spare is self._spare:
                        self._spare = self._new_meta()
        spare = self._spare
        self._spare_check = spare, spare.deliver.remote([])

    def _post(self, *message: Any) -> None:
        with self._lock:
            self._changed.notify()
            self._outbox.append(message)

    def _store_and_launch(self, entry: _OpenQuery, model: Model) -> None:
        try:
            ref = self._refs.get(model) or ModelRef(ray.put(model), stored_bytes(model))
        except Exception as error:
            self._open.pop(entry.request.query, None)
            entry.publish(Estimate(faults=(f"Ray could not store the model: {error}",), final=True))
        else:
            ref = self._refs.keep(model, ref)
            self._in_store[ref.key] = weakref.ref(ref)
            self._launch(entry, ref)

    def _pack(self, model: Model) -> None:
        with suppress(OverBudgetError):
            pool = self.packed.pool
            prepare_first_answers(self.packed.pack(model, PooledBudget(pool.capacity, pool, 1)))

    def _answer_first(self, entry: _OpenQuery, model: Model) -> None:
        request = entry.request
        if (packed := self.packed.get(model)) and not isinstance(
            request.question, Conflict | LeastCost
        ):
            problem = Problem(packed, request.findings, request.question.has_sums)
            first = first_estimate(request, problem)
            if first.trace or first.beliefs:
                entry.last = first
                if first.solver == FIRST_ANSWER or first.beliefs:
                    request.resumed = first
                entry.publish(first)

    def _launch(self, entry: _OpenQuery, ref: ModelRef) -> None:
        with self._lock:
            if entry.request.query in self._open:
                entry.ref = ref
                self._post("submit", entry.request, ref)

    def _is_serving(self) -> bool:
        return not self._closed.is_set() and ray.is_initialized()

    def _send(self) -> None:
        """Send one batch at a time, which keeps the messages in order."""
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._outbox or self._closed.is_set())
                meta, batch, self._outbox = self._meta, self._outbox, []
            if not self._is_serving():
                return
            try:
                self._reply_to(meta.deliver.remote(batch), START_SECONDS)
            except Exception:
                _log.debug("The meta-reasoner did not take its messages.", exc_info=True)
                kill(meta)  # they are lost, and a takeover sends them again
            del batch  # which may keep a model in the store

    def _listen(self) -> None:
        failures = 0  # in a row
        while self._is_serving():
            patience = START_SECONDS if failures else SILENT_SECONDS  # a spare may itself be new
            try:
                estimates = self._reply_to(self._meta.estimates.remote(), patience)
            except Exception:
                _log.debug("The meta-reasoner is lost.", exc_info=True)
                # Each takeover starts a process, so one that keeps failing must slow down.
                self._closed.wait(min(2**failures - 1, LONGEST_PAUSE_SECONDS))
                failures += 1
                if self._is_serving():
                    self._take_over()
                continue
            failures = 0
            self._pass_on(estimates)

    def _pass_on(self, estimates: dict[int, Estimate]) -> None:
        for query, estimate in estimates.items():
            if entry := self._open.get(query):
                if estimate.final:
                    self._open.pop(query, None)
                entry.last = estimate
                entry.publish(estimate)

    def _reply_to(self, call: Any, seconds: float) -> Any:
        """Wait in steps, to notice a close, and so that a suspension counts as one step only."""
        for _ in range(round(seconds / POLL_SECONDS)):
            with suppress(GetTimeoutError):
                return ray.get(call, timeout=POLL_SECONDS)
            if not self._is_serving():
                break
        raise RayError("The meta-reasoner does not answer.")

    def _take_over(self) -> None:
        _log.info(META_DIED)
        with self._spare_lock:
            lost = self._meta
            self._promote_spare()
            kill(lost)
            self._spare = self._new_meta()

    def _promote_spare(self) -> None:
        with self._changed:
            self._meta = self._spare
            self._outbox = []
            if roster := self._workers.roster():
                self._post("set_workers", roster)
            entries = [entry for entry in list(self._open.values()) if entry.ref]
            for entry in entries:
                faults = dict.fromkeys((*entry.last.faults, META_DIED))
                entry.last = entry.last._replace(faults=tuple(faults))
                entry.publish(entry.last)
                entry.request = replace(entry.request, resumed=entry.last)
                self._post("submit", entry.request, entry.ref)
