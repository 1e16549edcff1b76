"""Calls in another Python process, where none waits for this one's GIL or takes it down."""

import os
import pickle
import subprocess
import sys
import threading
import weakref
from collections.abc import Callable
from contextlib import suppress
from queue import SimpleQueue
from typing import Any

# Not -m, which would make a second copy of this module.
_CHILD = f"from {__name__} import serve; serve()"


class LostProcessError(RuntimeError):
    """The process died before it answered."""


class ChildProcess:
    """It takes one call at a time. It ends when it is closed or freed, or its parent is gone."""

    def __init__(self, **environment: str) -> None:
        path = os.pathsep.join(map(os.path.abspath, sys.path))
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-c", _CHILD],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"PYTHONPATH": path, **environment},
            start_new_session=True,  # Ctrl-C is for the caller, and Ctrl-Z would spoil a timing
        )
        self.close = weakref.finalize(self, _end, self.process, os.getpid())

    def call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """``function`` must be importable, and raise nothing."""
        assert self.process.stdin and self.process.stdout
        request = pickle.dumps((function, arguments))
        try:
            pickle.dump(request, self.process.stdin)
            self.process.stdin.flush()
            return pickle.load(self.process.stdout)
        except (OSError, EOFError, ValueError, pickle.UnpicklingError):
            self.close()
            code = self.process.wait()
            raise LostProcessError(f"signal {-code}" if code < 0 else f"exit code {code}") from None


def _end(process: "subprocess.Popen[bytes]", parent: int) -> None:
    if os.getpid() == parent:  # and not a fork of it
        process.kill()
        with suppress(OSError), process:  # closing may flush into a broken pipe
            pass


def serve() -> None:
    """A child's life."""
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what a call prints is no reply
    requests: SimpleQueue[bytes] = SimpleQueue()

    def listen() -> None:
        try:
            while True:
                requests.put(pickle.load(sys.stdin.buffer))
        finally:
            os._exit(0)  # also in the middle of a call

    threading.Thread(target=listen, daemon=True).start()
    while True:
        function, arguments = pickle.loads(requests.get())
        with suppress(BrokenPipeError):
            pickle.dump(function(*arguments), replies, protocol=5)
            replies.flush()
