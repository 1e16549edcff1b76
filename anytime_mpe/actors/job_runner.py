"""Independent jobs on threads, processes or a Ray cluster, for `compare`, `tune` and `train`."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from itertools import islice
from typing import Any, Protocol, Self, TypeVar

from anytime_mpe.actors.cores import MOST_WORKERS, worker_count
from anytime_mpe.actors.hosts.on_ray.runtime.process_state import prepare_for_ray
from anytime_mpe.actors.job_processes import JobProcesses, LostJobError

RECOUNT_SECONDS = 2.0  # nodes may join or leave

_Item = TypeVar("_Item")
_Outcome = TypeVar("_Outcome")


class _Elsewhere(Protocol):
    """Runs jobs outside this process."""

    @property
    def workers(self) -> int: ...

    def bind(self, function: Callable[[Any], Any]) -> Callable[[Any], Any]: ...

    def cancel(self) -> None: ...

    def close(self) -> None: ...


class JobRunner:
    """Runs a function on many items, ``workers`` at a time: on threads, or with ``ray`` as tasks.

    ``ray`` is as for `Engine`. With ``cores``, jobs are timed: each has a process to itself, and on
    a cluster that many CPUs. With either, the function, items and outcomes must be picklable.
    """

    def __init__(
        self, workers: int | None = None, ray: str | None = None, cores: int | None = None
    ) -> None:
        self._threads = worker_count(workers)
        self._elsewhere: _Elsewhere | None = None
        if ray is not None:
            prepare_for_ray(ray)
            from anytime_mpe.actors.hosts.on_ray.tasks import RayTasks

            self._elsewhere = RayTasks(ray, workers, cores or 1)
        elif cores:
            self._elsewhere = JobProcesses(self._threads)
        self._executor = ThreadPoolExecutor(MOST_WORKERS, "anytime-mpe-job")

    @property
    def workers(self) -> int:
        return self._elsewhere.workers if self._elsewhere else self._threads

    def run(
        self,
        function: Callable[[_Item], _Outcome],
        items: Iterable[_Item],
        if_lost: Callable[[_Item, LostJobError], _Outcome] | None = None,
    ) -> Iterator[tuple[int, _Outcome]]:
        """Yield each item's position and outcome as it finishes. A job's exception is raised here.

        An item is taken only when a worker is free. So there may be any number of them, and making
        one takes no core from a job. ``if_lost`` gives the outcome of a job that kills its process.
        """
        bound = self._elsewhere.bind(function) if self._elsewhere else function

        def attempt(item: _Item) -> _Outcome:
            try:
                return bound(item)
            except LostJobError as error:
                if if_lost is None:
                    raise
                return if_lost(item, error)

        waiting = enumerate(items)
        running: dict[Future[_Outcome], int] = {}
        while True:
            for index, item in islice(waiting, max(self.workers - len(running), 0)):
                running[self._executor.submit(attempt, item)] = index
            if not running:
                return
            finished = wait(running, RECOUNT_SECONDS, FIRST_COMPLETED).done
            for future in sorted(finished, key=running.__getitem__):
                yield running.pop(future), future.result()

    def close(self) -> None:
        self._executor.shutdown(wait=False, cancel_futures=True)
        if elsewhere := self._elsewhere:
            self._elsewhere = None
            elsewhere.cancel()
        self._executor.shutdown()
        if elsewhere:
            elsewhere.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
