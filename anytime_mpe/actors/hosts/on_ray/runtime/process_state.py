"""Undoes what importing, joining and leaving Ray do to the process that embeds us."""

import ctypes
import faulthandler
import gc
import logging
import os
import signal
import sys
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial

from anytime_mpe.model.errors import InputError

_SIGNALS_RAY_TAKES = ("SIGTERM", "SIGSEGV", "SIGILL", "SIGFPE", "SIGABRT", "SIGBUS", "SIGTRAP")
_VARIABLES_RAY_SETS = ("RAY_", "PYTHONBREAKPOINT")
_SIGACTION_BYTES = 256  # more than the struct has on any system


@contextmanager
def process_preserved(settings: Mapping[str, str] | None = None) -> Iterator[None]:
    """Set Ray's ``settings`` for a block, then put back the hooks, handlers and environment."""
    environment = dict(os.environ)
    excepthook, records, path = sys.excepthook, logging.getLogRecordFactory(), list(sys.path)
    had_faulthandler = faulthandler.is_enabled()
    # Ray's native code installs handlers that the signal module neither sees nor can restore.
    sigaction = ctypes.CDLL(None).sigaction
    handlers = {
        getattr(signal, name): ctypes.create_string_buffer(_SIGACTION_BYTES)
        for name in _SIGNALS_RAY_TAKES
    }
    for number, handler in handlers.items():
        sigaction(number, None, handler)
    os.environ.update(settings or {})
    try:
        yield
    finally:
        # Only Ray's own variables: another thread of the host may have set others meanwhile.
        for name in [name for name in os.environ if name.startswith(_VARIABLES_RAY_SETS)]:
            if name in environment:
                os.environ[name] = environment[name]
            else:
                del os.environ[name]
        if not had_faulthandler:
            faulthandler.disable()
        for number, handler in handlers.items():
            sigaction(number, handler, None)
        sys.excepthook = excepthook
        logging.setLogRecordFactory(records)
        # Ray still needs the packages that it bundles, but they must not hide the host's.
        sys.path[:] = path + [entry for entry in sys.path if entry not in path]


def prepare_for_ray(where: object = "local") -> None:
    """Check the ``ray`` option and import Ray. Call this before importing a module that does."""
    if not isinstance(where, str):
        raise InputError(f"ray must be 'local', 'auto' or 'host:port', not {where!r}.")
    with process_preserved():
        import ray  # noqa: F401


def shorten_rays_collections() -> None:
    """While any work waits for a CPU, Ray has every process collect all its garbage every 10 s.

    That holds the GIL for longer than many a deadline, so we give it only the young objects.
    """
    for thread in threading.enumerate():
        if thread.name == "PythonGCThread":
            vars(thread)["_gc_collect_func"] = partial(gc.collect, 1)
