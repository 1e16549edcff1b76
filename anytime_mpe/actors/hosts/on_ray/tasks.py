"""Jobs as Ray tasks."""

import logging
import os
import threading
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import Any

import ray
from ray.exceptions import GetTimeoutError, RayError, TaskUnschedulableError

from anytime_mpe.actors.cores import MOST_WORKERS, worker_count
from anytime_mpe.actors.hosts.on_ray import nodes
from anytime_mpe.actors.hosts.on_ray.runtime.connection import Connection
from anytime_mpe.actors.hosts.on_ray.runtime.process_state import shorten_rays_collections
from anytime_mpe.actors.job_processes import LostJobError
from anytime_mpe.actors.pickling import packed_job, run_packed_job
from anytime_mpe.jobs.protocol import NODE_VARIABLE, WithCommon
from anytime_mpe.model.errors import InputError

RETRIES = 5

_log = logging.getLogger("anytime_mpe")


def _run_job(job: Any, item: Any, *common: Any) -> tuple[Any, Exception | None]:
    shorten_rays_collections()
    if NODE_VARIABLE not in os.environ:
        addresses = {node["NodeID"]: node["NodeManagerAddress"] for node in ray.nodes()}
        os.environ[NODE_VARIABLE] = addresses[ray.get_runtime_context().get_node_id()]
    return run_packed_job(job, WithCommon(common[0], item) if common else item)


class RayTasks:
    """Spreads jobs over the nodes. Ray runs a job again if its process or its node dies."""

    def __init__(self, where: str, workers: int | None, cores: int) -> None:
        self._calls: set[Any] = set()
        self._lock = threading.Lock()
        self._cancelled = threading.Event()
        self._common: tuple[Any, Any] = (None, None)  # the latest, and its place in the store
        self._cores = cores
        self._cluster: nodes.Nodes | None = None
        self._follows_cluster = False
        with ExitStack() as undo:
            connection = Connection(where, cpus=worker_count(workers) * cores)
            undo.callback(connection.close)
            if connection.is_private:
                self._workers, cpus = worker_count(workers), 0
            elif connection.engine_cpus >= (workers or 1) * cores:
                # The program's own engine may hold every CPU, so the jobs take turns with it.
                self._workers, cpus = workers or connection.engine_cpus // cores, 0
            else:
                self._cluster = nodes.Nodes(workers, cores)
                undo.callback(self._cluster.close)
                self._workers, cpus = max(self._cluster.cpus // cores, 1), cores
                self._follows_cluster = workers is None
                if not self._places():
                    raise InputError(f"No node of the Ray cluster has the {cores} CPUs of one run.")
            task = ray.remote(num_cpus=cpus, scheduling_strategy="SPREAD", max_retries=RETRIES)
            self._task = task(_run_job)
            self._undo = undo.pop_all()

    @property
    def workers(self) -> int:
        """By default it grows with the cluster. Ray holds back a job until its CPUs are free."""
        if self._follows_cluster:
            self._workers = min(max(self._workers, sum(self._places().values())), MOST_WORKERS)
        return self._workers

    def bind(self, function: Callable[[Any], Any]) -> Callable[[Any], Any]:
        """A function that runs ``function`` on the cluster, which gets it once, and waits."""
        job = ray.put(packed_job(function))

        def run(item: Any) -> Any:
            try:
                while (answer := self._attempt(job, item)) is None:
                    self._wait_for_a_node()
            except RayError as lost:
                raise LostJobError(f"Ray could not finish it: {type(lost).__name__}.") from lost
            outcome, error = answer
            if error is not None:
                raise error
            return outcome

        return run

    def cancel(self) -> None:
        self._cancelled.set()
        with self._lock:
            calls = list(self._calls)
        for call in calls:
            ray.cancel(call, force=True)

    def close(self) -> None:
        self._common = (None, None)
        self._undo.close()

    def _attempt(self, job: Any, item: Any) -> tuple[Any, Exception | None] | None:
        """Run a job on the nodes that have passed their check. None if all of them are lost."""
        places = self._places().keys()
        if self._cluster and not places:
            return None
        call = self._submit(job, item, nodes.among(places))
        try:
            while not self._cluster or places & self._places().keys():
                with suppress(GetTimeoutError):
                    return ray.get(call, timeout=nodes.SURVEY_SECONDS)
            ray.cancel(call, force=True)
        except TaskUnschedulableError:  # Ray has heard of the loss before we have
            if not self._cluster:
                raise
            self._cancelled.wait(nodes.SURVEY_SECONDS)
        finally:
            self._calls.discard(call)
        return None

    def _wait_for_a_node(self) -> None:
        with self._lock:  # one job asks for them all
            if not (self._places() or self._cancelled.is_set()):
                _log.warning("The Ray cluster has no node left for the jobs. Waiting for one.")
                with nodes.asking_for([self._cores]):
                    while not (self._places() or self._cancelled.wait(0.1)):
                        pass
        if self._cancelled.is_set():
            raise LostJobError("It was cancelled.")

    def _submit(self, job: Any, item: Any, labels: dict[str, str]) -> Any:
        with self._lock:
            if self._cancelled.is_set():
                raise LostJobError("It was cancelled.")
            arguments = [item]
            if isinstance(item, WithCommon):
                if item.common is not self._common[0]:
                    self._common = item.common, ray.put(item.common)
                arguments = [item.own, self._common[1]]
            call = self._task.options(label_selector=labels).remote(job, *arguments)
            self._calls.add(call)
            return call

    def _places(self) -> dict[str, int]:
        """How many jobs fit on each node that can have any."""
        ready = self._cluster.ready if self._cluster else {}
        return {node: cpus // self._cores for node, cpus in ready.items() if cpus >= self._cores}
