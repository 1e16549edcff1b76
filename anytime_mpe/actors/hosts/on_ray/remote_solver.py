"""A `SolverActor` in a Ray actor."""

import threading
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import ray
from ray.exceptions import RayError

from anytime_mpe.actors.hosts.host import CHECK_SECONDS, HangWatch
from anytime_mpe.actors.hosts.on_ray.outbox import Outbox
from anytime_mpe.actors.hosts.on_ray.relay import LocalSocket, WorkerRoute
from anytime_mpe.actors.hosts.on_ray.runtime.process_state import shorten_rays_collections
from anytime_mpe.actors.mailbox import Mailbox
from anytime_mpe.actors.memory_pool import MemoryPool, ceiling, default_memory_limit
from anytime_mpe.actors.messages import Message, Report, Slice, WorkOrder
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


@dataclass(slots=True, eq=False)
class _WaitingOrder:
    """One that waits for its model, or for memory, and the mail that has come for it since."""

    order: WorkOrder
    model_key: str
    findings: Findings
    mail: Mailbox = field(default_factory=Mailbox)


@ray.remote(concurrency_groups={"watch": 1, "call": 1})  # type: ignore[call-overload]
class RemoteSolver:
    def __init__(self, number: int) -> None:
        shorten_rays_collections()
        warm_up_solvers()
        self._number = number
        self._route = WorkerRoute("", None, None)
        self._relay: LocalSocket | None = None
        self._outbox = Outbox()
        self._pool = MemoryPool(0)
        self._actor = SolverActor(self._outbox.add, self._pool)
        self._hang_watch = HangWatch(when_unwanted=0.5, when_blocking=2.0)
        self._refs: dict[str, ModelRef] = {}
        self._models: dict[str, Model] = {}
        self._packed = PackedModels(self._pool)
        self._packers = Packers()
        self._waiting: dict[int, _WaitingOrder] = {}
        self._lock = threading.Lock()
        threading.Thread(target=self._send_reports, daemon=True).start()

    def ready(self) -> Ready:
        return Ready(ray.get_runtime_context().get_node_id(), default_memory_limit())

    def attach(self, route: WorkerRoute, memory: int, workers: int) -> None:
        """Serve the meta-reasoner of ``route``. On a new one, every order will come again."""
        self._pool.capacity, self._outbox.merged.workers = memory, 0 if route.relay else workers
        if route.name == self._route.name:
            return
        with self._lock:
            for kept in (self._waiting, self._refs, self._models):  # word to drop may be lost
                kept.clear()
            self._actor.stop_all()
            if self._relay:
                self._relay.shut_down()
            self._route, self._relay = route, None
        if route.relay:
            self._relay = relay = LocalSocket.to_relay(route.relay, route.name)
            threading.Thread(target=self._listen, args=(relay, route.name), daemon=True).start()

    def deliver(self, mail: Mapping[tuple[int, str], list[Message]]) -> None:
        """Take the mail of the present route."""
        with self._lock:
            begun = self._take(mail.get((self._number, self._route.name), ()))
        for waiting in begun:
            if (model := self._models.get(waiting.model_key)) and self._packed.get(model):
                self._launch(waiting)
            else:
                self._packers.run(self._launch, waiting)

    def lend(self, ref: ModelRef) -> None:
        """The model stays in the object store until `forget`."""
        self._refs[ref.key] = ref

    def forget(self, key: str) -> None:
        """Drop a model, and all the work on it."""
        with self._lock:
            self._refs.pop(key, None)
            self._models.pop(key, None)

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

    def _listen(self, relay: LocalSocket, route: str) -> None:
        for messages in relay.received():
            self.deliver({(self._number, route): messages})

    def _take(self, messages: Iterable[Message]) -> list[_WaitingOrder]:
        """Returns the new orders."""
        begun = []
        for message in messages:
            method, query, *arguments = message
            if method == "assign":
                self._waiting[query] = _WaitingOrder(*arguments)
                begun.append(self._waiting[query])
                continue
            if method == "stop":
                self._waiting.pop(query, None)
            if waiting := self._waiting.get(query):
                waiting.mail.add(message)
            else:
                getattr(self._actor, method)(query, *arguments)
        return begun

    def _problem(self, waiting: _WaitingOrder, ref: ModelRef) -> Problem:
        model = self._models.get(ref.key) or ray.get(ref.reference)
        with self._lock:
            if ref.key in self._refs:  # or else it is forgotten already
                model = self._models.setdefault(ref.key, model)
        question, overdraft = waiting.order.question, waiting.order.overdraft
        limit = ceiling(self._pool, overdraft)
        return admit(model, waiting.findings, question, 1, self._packed, limit, overdraft)[0]

    def _launch(self, waiting: _WaitingOrder) -> None:
        order, problem, fault = waiting.order, None, ""
        if self._waiting.get(order.query) is not waiting:
            return
        if (ref := self._refs.get(waiting.model_key)) is None:  # a relay has overtaken it
            self._packers.retry(self._launch, waiting)
            return
        try:
            problem = self._problem(waiting, ref)
        except NeverFitsError as error:
            fault = f"On worker {self._number}, {error}"
        except OverBudgetError:
            self._packers.retry(self._launch, waiting)
            return
        except (RayError, MemoryError) as error:
            fault = f"Worker {self._number} could not load the model: {error!r}"
        if fault:
            solver, idle = next(iter(order.lineup)), (0.0, 0.0, 0.0)
            self._outbox.add(
                Report(order.query, self._number, solver, idle, fault=fault, last=True)
            )
        with self._lock:
            if self._waiting.get(order.query) is waiting:
                del self._waiting[order.query]
                if problem is not None:
                    self._actor.assign(order, problem, mail=waiting.mail.messages())

    def _send_reports(self) -> None:
        while True:
            reports, route = self._outbox.take(), self._route
            if relay := self._relay:
                relay.send(reports)
            else:
                with suppress(RayError):  # the meta-reasoner has died, and another will attach
                    ray.get(route.meta.take_reports.remote(reports))
