"""A `SolverActor` in a Ray actor."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

import ray
from ray.exceptions import RayError

from anytime_mpe.actors.hosts.host import CHECK_SECONDS, HangWatch
from anytime_mpe.actors.hosts.on_ray.outbox import Outbox
from anytime_mpe.actors.hosts.on_ray.runtime.process_state import shorten_rays_collections
from anytime_mpe.actors.memory_pool import MemoryPool, ceiling, default_memory_limit
from anytime_mpe.actors.messages import Report, RoundOrder, Slice, WorkOrder
from anytime_mpe.actors.meta.admission import NeverFitsError, Packers, admit
from anytime_mpe.actors.packed_models import PackedModels
from anytime_mpe.actors.warm_up import warm_up_solvers
from anytime_mpe.actors.worker.solver_actor import SolverActor
from anytime_mpe.inference.memory import OverBudgetError
from anytime_mpe.inference.problem import Problem
from anytime_mpe.model.evidence import Findings
from anytime_mpe.model.model import Model

CHECKS_PER_WATCH = 20


@dataclass(frozen=True, eq=False)
class ModelRef:
    """A model in the object store. Ray would fetch a bare reference before every call."""

    reference: Any
    nbytes: int

    @property
    def key(self) -> str:
        """Names the model, without keeping it in the store."""
        return self.reference.hex()


class Ready(NamedTuple):
    node: str
    default_memory: int


@ray.remote(concurrency_groups={"watch": 1, "call": 1})  # type: ignore[call-overload]
class RemoteSolver:
    def __init__(self, number: int) -> None:
        shorten_rays_collections()
        warm_up_solvers()
        self._number = number
        self._meta: Any = None
        self._outbox = Outbox()
        self._pool = MemoryPool(0)
        self._actor = SolverActor(self._outbox.add, self._pool)
        self._hang_watch = HangWatch(when_unwanted=0.5, when_blocking=2.0)
        self._models: dict[str, Model] = {}
        self._packed = PackedModels(self._pool)
        self._packers = Packers()
        self._unpacked: dict[int, WorkOrder] = {}  # orders that wait for their model, or for memory
        self._early: dict[int, list[RoundOrder]] = {}  # for those orders
        self._lock = threading.Lock()
        threading.Thread(target=self._send_reports, daemon=True).start()

    def ready(self) -> Ready:
        return Ready(ray.get_runtime_context().get_node_id(), default_memory_limit())

    def attach(self, meta: Any, memory: int, gap: float) -> None:
        """Serve ``meta`` from now on, with a report at most every ``gap`` seconds."""
        if self._meta is not None and meta != self._meta:
            with self._lock:
                self._unpacked.clear()
                self._early.clear()
                self._models.clear()  # word to forget one may have been lost
                self._actor.stop_all()
        self._meta, self._pool.capacity, self._outbox.gap = meta, memory, gap

    def assign(self, order: WorkOrder, ref: ModelRef, findings: Findings) -> None:
        self._unpacked[order.query] = order
        if (model := self._models.get(ref.key)) and self._packed.get(model):
            self._launch(order, ref, findings)
        else:
            self._packers.run(self._launch, order, ref, findings)

    def forget(self, key: str) -> None:
        """Drop a model, and all the work on it."""
        with self._lock:
            self._models.pop(key, None)

    def add_round(self, query: int, granted: RoundOrder) -> None:
        with self._lock:
            if query in self._unpacked:
                self._early.setdefault(query, []).append(granted)
            self._actor.add_round(query, granted)

    def set_deadline(self, query: int, seconds: float) -> None:
        with self._lock:
            if order := self._unpacked.get(query):
                order.clock.seconds = seconds
            self._actor.set_deadline(query, seconds)

    def stop(self, query: int) -> None:
        with self._lock:
            self._unpacked.pop(query, None)
            self._early.pop(query, None)
            self._actor.stop(query)

    @ray.method(concurrency_group="watch")
    def watch(self) -> Slice | None:
        """Return the slice that hangs, or None after a second. If the actor dies, this fails."""
        for _ in range(CHECKS_PER_WATCH):
            if self._hang_watch.is_hung(current := self._actor.current_slice()):
                return current
            time.sleep(CHECK_SECONDS)
        return None

    @ray.method(concurrency_group="call")
    def call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Run ``function`` beside the solvers. Its first argument is their memory pool."""
        return function(self._pool, *arguments)

    def _problem(self, order: WorkOrder, ref: ModelRef, findings: Findings) -> Problem:
        model = self._models.get(ref.key) or ray.get(ref.reference)
        with self._lock:
            if order.query in self._unpacked:  # or else the model may be forgotten already
                model = self._models.setdefault(ref.key, model)
        limit = ceiling(self._pool, order.overdraft)
        return admit(model, findings, order.question, 1, self._packed, limit, order.overdraft)[0]

    def _launch(self, order: WorkOrder, ref: ModelRef, findings: Findings) -> None:
        if self._unpacked.get(order.query) is not order:
            return
        problem, fault = None, ""
        try:
            problem = self._problem(order, ref, findings)
        except NeverFitsError as error:
            fault = f"On worker {self._number}, {error}"
        except OverBudgetError:
            self._packers.retry(self._launch, order, ref, findings)
            return
        except (RayError, MemoryError) as error:
            fault = f"Worker {self._number} could not load the model: {error!r}"
        if fault:
            solver, idle = next(iter(order.lineup)), (0.0, 0.0, 0.0)
            self._outbox.add(
                Report(order.query, self._number, solver, idle, fault=fault, last=True)
            )
        with self._lock:
            if self._unpacked.get(order.query) is order:
                del self._unpacked[order.query]
                rounds = (*order.rounds, *self._early.pop(order.query, ()))
                if problem is not None:
                    self._actor.assign(order._replace(rounds=rounds), problem)

    def _send_reports(self) -> None:
        while True:
            reports = self._outbox.take()
            with suppress(RayError):  # the meta-reasoner has died, and another will attach
                for method, *arguments in ray.get(
                    self._meta.exchange.remote(self._number, reports)
                ):
                    getattr(self._actor, method)(*arguments)
