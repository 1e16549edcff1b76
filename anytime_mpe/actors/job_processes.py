"""Jobs in child processes, where none waits for another's GIL or dies of another's crash."""

import threading
from collections.abc import Callable
from typing import Any

import cloudpickle

from anytime_mpe.actors.pickling import packed_job, run_packed_job
from anytime_mpe.child_process import ChildProcess, LostProcessError

ATTEMPTS = 3


class LostJobError(RuntimeError):
    """The process that ran a job died, each time that it was tried."""


class JobProcesses:
    """Starts a process when a job finds none idle, and keeps it for later jobs."""

    def __init__(self, workers: int) -> None:
        self.workers = workers
        self._children: set[ChildProcess] = set()
        self._idle: list[ChildProcess] = []
        self._lock = threading.Lock()
        self._is_cancelled = False

    def bind(self, function: Callable[[Any], Any]) -> Callable[[Any], Any]:
        """A function that runs ``function`` in another process, and waits."""
        job = packed_job(function)

        def run(item: Any) -> Any:
            outcome, error = self._ask(cloudpickle.dumps((job, item)))
            if error is not None:
                raise error
            return outcome

        return run

    def cancel(self) -> None:
        with self._lock:
            self._is_cancelled = True
            for child in self._children:
                child.process.kill()

    def close(self) -> None:
        for child in list(self._children):
            child.close()

    def _ask(self, request: bytes) -> Any:
        for _ in range(ATTEMPTS):
            child = self._take()
            try:
                reply = child.call(_run, request)
            except LostProcessError as error:
                cause = error
            else:
                self._idle.append(child)
                return cloudpickle.loads(reply)
        raise LostJobError(f"Its process died {ATTEMPTS} times, the last with {cause}.")

    def _take(self) -> ChildProcess:
        with self._lock:
            if self._is_cancelled:
                raise LostJobError("It was cancelled.")
            if self._idle:
                return self._idle.pop()
            self._children = {child for child in self._children if child.close.alive}
            self._children.add(child := ChildProcess())
            return child


def _run(request: bytes) -> bytes:
    return cloudpickle.dumps(run_packed_job(*cloudpickle.loads(request)))
