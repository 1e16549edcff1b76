"""Jobs as Ray tasks."""

import os
import threading
from collections.abc import Callable
from contextlib import ExitStack
from time import monotonic
from typing import Any

import ray
from ray.exceptions import RayError

from anytime_mpe.actors.cores import MOST_WORKERS, worker_count
from anytime_mpe.actors.hosts.on_ray import nodes
from anytime_mpe.actors.hosts.on_ray.runtime.connection import Connection
from anytime_mpe.actors.job_processes import LostJobError
from anytime_mpe.actors.pickling import packed_job, run_packed_job
from anytime_mpe.model.errors import InputError
from anytime_mpe.policies.jobs import NODE_VARIABLE, WithCommon

RETRIES = 5
COUNT_SECONDS = 1.0


def _run_job(job: Any, item: Any, *common: Any) -> tuple[Any, Exception | None]:
    if NODE_VARIABLE not in os.environ:
        addresses = {node["NodeID"]: node["NodeManagerAddress"] for node in ray.nodes()}
        os.environ[NODE_VARIABLE] = addresses[ray.get_runtime_context().get_node_id()]
    return run_packed_job(job, WithCommon(common[0], item) if common else item)


class RayTasks:
    """Spreads jobs over the nodes. Ray runs a job again if its process or its node dies."""

    def __init__(self, where: str, workers: int | None, cores: int) -> None:
        self._calls: set[Any] = set()
        self._lock = threading.Lock()
        self._is_cancelled = False
        self._common: tuple[Any, Any] = (None, None)  # the latest, and its place in the store
        self._cores, self._counted_at = cores, monotonic()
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
                claimed = nodes.claim_cpus(workers and workers * cores)
                self._workers, cpus = max(claimed // cores, 1), cores
                self._follows_cluster = workers is None
                nodes.prepare_nodes()
                if not self._places():
                    raise InputError(f"No node of the Ray cluster has the {cores} CPUs of one run.")
            task = ray.remote(num_cpus=cpus, scheduling_strategy="SPREAD", max_retries=RETRIES)
            self._task = task(_run_job)
            self._undo = undo.pop_all()

    @property
    def workers(self) -> int:
        """By default it grows with the cluster. Ray holds back a job until its CPUs are free."""
        if self._follows_cluster and monotonic() > self._counted_at + COUNT_SECONDS:
            self._workers = min(max(self._workers, self._places()), MOST_WORKERS)
            self._counted_at = monotonic()
        return self._workers

    def bind(self, function: Callable[[Any], Any]) -> Callable[[Any], Any]:
        """A function that runs ``function`` on the cluster, which gets it once, and waits."""
        job = ray.put(packed_job(function))

        def run(item: Any) -> Any:
            call = self._submit(job, item)
            try:
                outcome, error = ray.get(call)
            except RayError as lost:
                raise LostJobError(f"Ray could not finish it: {type(lost).__name__}.") from lost
            finally:
                self._calls.discard(call)
            if error is not None:
                raise error
            return outcome

        return run

    def cancel(self) -> None:
        with self._lock:
            self._is_cancelled = True
        for call in list(self._calls):
            ray.cancel(call, force=True)

    def close(self) -> None:
        self._common = (None, None)
        self._undo.close()

    def _submit(self, job: Any, item: Any) -> Any:
        with self._lock:
            if self._is_cancelled:
                raise LostJobError("It was cancelled.")
            arguments = [item]
            if isinstance(item, WithCommon):
                if item.common is not self._common[0]:
                    self._common = item.common, ray.put(item.common)
                arguments = [item.own, self._common[1]]
            self._calls.add(call := self._task.remote(job, *arguments))
            return call

    def _places(self) -> int:
        sizes = (node["Resources"].get("CPU", 0) for node in ray.nodes() if node["Alive"])
        return sum(int(cpus // self._cores) for cpus in sizes)
