"""A function that the workers keep for a while, and call beside their solvers."""

import io
import logging
import pickle
import threading
import uuid
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
import ray
from ray.exceptions import RayError

from anytime_mpe.actors.background import Background
from anytime_mpe.actors.hosts.host import CALLS_AT_ONCE, SharedFunction
from anytime_mpe.actors.hosts.on_ray.post import RemoteWorker
from anytime_mpe.actors.memory_pool import MemoryPool, PooledBudget
from anytime_mpe.inference.memory import OverBudgetError
from anytime_mpe.jit.kernels import Kernel

MOST_WORKERS = 64  # one caller can't keep more of them busy
POLL_SECONDS = 0.02
FETCH_SECONDS = 5.0  # for an outcome that is ready on its node
RETRY_SECONDS = 3.0  # for a worker that was short of memory

_log = logging.getLogger("anytime_mpe")
# In a worker's process: each function, and what holds its memory.
_kept: dict[str, tuple[Callable[[Any], Any], object]] = {}


class RemoteFunction:
    """See `Spread`. ``roster`` has only workers on nodes that have passed their check."""

    def __init__(
        self, shared: SharedFunction, roster: Callable[[], dict[int, RemoteWorker]], node: str
    ) -> None:
        self.shared, self.node, self.key = shared, node, uuid.uuid4().hex
        self.closed, self.has_ended = threading.Event(), False
        self._roster = roster
        self._workers: dict[Any, _RemoteCaller] = {}  # by actor
        self._stored: list[Any] | None = None
        self._storing, self._enlisting = threading.Lock(), threading.Lock()

    def callers(self) -> "list[_RemoteCaller]":
        least = self.shared.nbytes / self.shared.memory_share
        actors = [worker.actor for worker in self._roster().values() if worker.memory >= least]
        with self._enlisting:
            if self.closed.is_set():
                return []
            for actor in actors[:MOST_WORKERS]:
                if actor not in self._workers:
                    self._workers[actor] = _RemoteCaller(self, actor)
            return [self._workers[actor] for actor in actors[:MOST_WORKERS]]

    def stored(self) -> list[Any]:
        """Its place in the object store, in a list that is empty if it could not be stored."""
        with self._storing:
            if self._stored is None:
                self._stored = []
                try:
                    self._stored = [ray.put(_pickled(self.shared))]
                except Exception as error:
                    _log.warning("The workers can't share this work: %r", error)
            return self._stored

    def close(self) -> None:
        with self._enlisting:
            self.closed.set()
            for worker in self._workers.values():
                worker.close()
            self._workers, self._stored, self.has_ended = {}, None, True


class _RemoteCaller:
    """See `Caller`. Its threads wait for Ray, so that a Ctrl-C never arrives inside Ray."""

    def __init__(self, function: RemoteFunction, actor: Any) -> None:
        self.is_ready = self.is_near = False
        self._function, self._actor = function, actor
        self._threads = Background(CALLS_AT_ONCE, "anytime-mpe-calls")
        self._threads.run(self._prepare)

    def start(self, argument: Any, done: Callable[[Any], object]) -> None:
        self._threads.run(lambda: done(self._outcome(argument)))

    def close(self) -> None:
        self._threads.close()
        self.is_ready = False
        if ray.is_initialized():
            with suppress(RayError):
                self._actor.call.remote(_forget, self._function.key)

    def _prepare(self) -> None:
        function, shared = self._function, self._function.shared
        try:
            self.is_near = self._call(_node) == function.node
            if (self.is_near and not shared.is_for_near) or not (stored := function.stored()):
                return
            while not self._call(_keep, function.key, stored, shared.nbytes, shared.memory_share):
                function.closed.wait(RETRY_SECONDS)
            self.is_ready = True
        except RayError:
            _log.debug("A worker did not take a function.", exc_info=True)

    def _outcome(self, argument: Any) -> Any:
        try:
            return self._call(_apply, self._function.key, argument)
        except Exception:
            _log.debug("A worker did not finish a call.", exc_info=True)
            self.is_ready = False
            return None

    def _call(self, *arguments: Any) -> Any:
        call = None
        while not self._function.closed.is_set() and ray.is_initialized():
            call = call or self._actor.call.remote(*arguments)
            # Not `get`, which begins its transfer anew after each timeout.
            if ray.wait([call], timeout=POLL_SECONDS, fetch_local=False)[0]:
                return ray.get(call, timeout=FETCH_SECONDS)
        raise RayError("The outcome is no longer wanted.")


class _KernelPickler(pickle.Pickler):
    def reducer_override(self, thing: Any) -> Any:
        return thing.name[1] if isinstance(thing, Kernel) else NotImplemented


def _pickled(shared: SharedFunction) -> np.ndarray:
    """Ray's own pickling would make every array read-only, which kernels refuse."""
    _KernelPickler(file := io.BytesIO(), protocol=5).dump((shared.function, shared.sample))
    return np.frombuffer(file.getbuffer(), np.uint8)


def _node(pool: MemoryPool) -> str:
    return ray.get_runtime_context().get_node_id()


def _keep(pool: MemoryPool, key: str, stored: list[Any], nbytes: int, share: float) -> bool:
    """False if there is no room. Ray would fetch a bare reference before any other call."""
    try:
        held = PooledBudget(int(share * pool.capacity), pool, 1).reserve(nbytes)
    except OverBudgetError:
        return False
    function, sample = pickle.loads(ray.get(stored[0]))
    function(sample)
    _kept[key] = function, held
    return True


def _apply(pool: MemoryPool, key: str, argument: Any) -> Any:
    return _kept[key][0](argument)


def _forget(pool: MemoryPool, key: str) -> None:
    _kept.pop(key, None)
