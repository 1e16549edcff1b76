"""Jobs in child processes, where none waits for another's GIL or dies of another's crash."""

import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from queue import SimpleQueue
from typing import Any

import cloudpickle

from anytime_mpe.actors.pickling import packed_job, run_packed_job

ATTEMPTS = 3
# Not -m, which would make a second copy of this module.
_CHILD = f"from {__name__} import serve; serve()"


class LostJobError(RuntimeError):
    """The process that ran a job died, each time that it was tried."""


class JobProcesses:
    """Starts a process when a job finds none idle, and keeps it for later jobs."""

    def __init__(self, workers: int) -> None:
        self.workers = workers
        self._children: set[subprocess.Popen[bytes]] = set()
        self._idle: list[subprocess.Popen[bytes]] = []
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
                child.kill()

    def close(self) -> None:
        for child in list(self._children):
            self._end(child)

    def _ask(self, request: bytes) -> Any:
        for _ in range(ATTEMPTS):
            child = self._take()
            assert child.stdin and child.stdout
            try:
                pickle.dump(request, child.stdin)
                child.stdin.flush()
                reply = pickle.load(child.stdout)
            except (OSError, EOFError, pickle.UnpicklingError):
                self._end(child)
            else:
                self._idle.append(child)
                return pickle.loads(reply)
        code = child.returncode
        cause = f"signal {-code}" if code < 0 else f"exit code {code}"
        raise LostJobError(f"Its process died {ATTEMPTS} times, the last with {cause}.")

    def _take(self) -> "subprocess.Popen[bytes]":
        with self._lock:
            if self._is_cancelled:
                raise LostJobError("It was cancelled.")
            if self._idle:
                return self._idle.pop()
            child = subprocess.Popen(
                [sys.executable, "-P", "-c", _CHILD],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                env=os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
                start_new_session=True,  # Ctrl-C is for the caller, and Ctrl-Z would spoil a timing
            )
            self._children.add(child)
            return child

    def _end(self, child: "subprocess.Popen[bytes]") -> None:
        with suppress(OSError), child:  # closing may flush into a broken pipe
            child.kill()
        with self._lock:
            self._children.discard(child)


def serve() -> None:
    """A child's life: it answers requests until its parent is gone."""
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what a job prints is no reply
    requests: SimpleQueue[bytes] = SimpleQueue()

    def listen() -> None:
        try:
            while True:
                requests.put(pickle.load(sys.stdin.buffer))
        finally:
            os._exit(0)  # also in the middle of a job

    threading.Thread(target=listen, daemon=True).start()
    while True:
        reply = cloudpickle.dumps(run_packed_job(*pickle.loads(requests.get())))
        with suppress(BrokenPipeError):
            pickle.dump(reply, replies)
            replies.flush()
