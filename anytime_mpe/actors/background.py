"""Threads that run calls in the order given."""

import logging
import threading
from collections.abc import Callable
from functools import partial
from queue import SimpleQueue
from typing import Any

_log = logging.getLogger("anytime_mpe")


class Background:
    """A Ctrl-C in `run` leaves no lock held, as one in ``ThreadPoolExecutor.submit`` can."""

    def __init__(self, threads: int, name: str) -> None:
        self._calls: SimpleQueue[Callable[[], object] | None] = SimpleQueue()
        self._closed = False
        self._threads = [
            threading.Thread(target=self._work, name=name, daemon=True) for _ in range(threads)
        ]
        for thread in self._threads:
            thread.start()

    def run(self, function: Callable[..., object], *arguments: Any) -> None:
        if not self._closed:
            self._calls.put(partial(function, *arguments))

    def close(self) -> None:
        """Wait for the calls that have begun, and drop the others."""
        self.stop()
        for thread in self._threads:
            thread.join()

    def stop(self) -> None:
        """Drop the calls that have not begun."""
        self._closed = True
        for _ in self._threads:
            self._calls.put(None)

    def _work(self) -> None:
        while call := self._calls.get():
            try:
                if not self._closed:
                    call()
            except Exception:
                _log.exception("A background call failed.")
            del call  # which may hold a model
