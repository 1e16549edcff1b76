"""Fills the kernel cache in the background, on several processes, since Numba uses one core."""

import atexit
import logging
import os
import re
import sys
import tempfile
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from time import monotonic

from anytime_mpe.child_process import ChildProcess, LostProcessError
from anytime_mpe.jit.cache import cache_folder

MOST_PROCESSES = 4
NICENESS = 3  # queries come first
PROGRESS_SECONDS = 5.0
LAST_SECONDS = 10.0  # that an ending process waits, so that it leaves at least one more kernel

Name = tuple[str, str]  # of the module and of the kernel
_PACKAGE_ROOT = Path(__file__).parents[1]
_KERNEL = re.compile(rb"^@kernel\r?\ndef (\w+)", re.MULTILINE)
_log = logging.getLogger("anytime_mpe")
_running: dict[int, "Compilers"] = {}  # by process, since a fork has none of its parent's threads
_starting = threading.Lock()


class Compilers:
    """What they leave undone, the caller compiles itself. ``compile`` runs in their processes."""

    def __init__(self, compile: Callable[[str, str], None]) -> None:
        self._compile = compile
        self._changed = threading.Condition()
        self._waiting = dict.fromkeys(kernel_names())
        self._total, self._wanted = len(self._waiting), list[Name]()
        self._busy: set[Name] = set()
        self._told_at = monotonic()
        self._children: list[ChildProcess] = []
        self._has_done_wanted = False
        cache = cache_folder().resolve()
        if not is_writable(cache):
            _log.warning(_UNWRITABLE, cache)
        elif not getattr(sys, "frozen", False):
            _log.warning(_COMPILING)
            count = min(MOST_PROCESSES, os.cpu_count() or 1)
            with suppress(OSError):
                self._children += (ChildProcess(NUMBA_CACHE_DIR=str(cache)) for _ in range(count))
        self._alive = len(self._children)
        for child in self._children:
            threading.Thread(
                target=self._feed, args=[child], name="anytime-mpe-jit", daemon=True
            ).start()
        atexit.register(self._end, os.getpid())

    def ask_for(self, name: Name) -> None:
        with self._changed:
            self._wanted.append(name)

    def has_done(self, name: Name) -> bool:
        return bool(self._children) and name not in self._waiting and name not in self._busy

    def wait_for(self, name: Name | None) -> None:
        """For one kernel, which goes before all others, or for all."""
        with self._changed:
            self._wanted[:0] = [name] if name else []
            while self._alive and not (name and self.has_done(name)):
                self._changed.wait(PROGRESS_SECONDS)
                if monotonic() > self._told_at + PROGRESS_SECONDS:
                    self._told_at, left = monotonic(), len(self._waiting) + len(self._busy)
                    _log.warning("%d of %d kernels are ready.", self._total - left, self._total)

    def _feed(self, child: ChildProcess) -> None:
        name = None
        with suppress(LostProcessError):
            if hasattr(os, "nice"):
                child.call(os.nice, NICENESS)
            while name := self._next(name):
                child.call(self._compile, *name)
        child.close()
        with self._changed:
            self._busy.discard(name)
            self._alive -= 1
            self._changed.notify_all()

    def _next(self, done: Name | None) -> Name | None:
        """A process keeps to a module, whose kernels share their subroutines."""
        with self._changed:
            if done:
                self._busy.discard(done)
                self._has_done_wanted |= done in self._wanted
                self._changed.notify_all()
            taken = {module for module, _ in self._busy}
            wanted = [name for name in self._wanted if name in self._waiting]
            others = sorted(
                self._waiting, key=lambda n: (not done or n[0] != done[0], n[0] in taken)
            )
            if name := next(iter(wanted + others), None):
                self._busy.add(name)
                del self._waiting[name]
            return name

    def _end(self, process: int) -> None:
        if os.getpid() != process:
            return
        try:
            with self._changed:
                self._changed.wait_for(
                    lambda: self._has_done_wanted or not self._alive, LAST_SECONDS
                )
        finally:
            for child in self._children:
                child.process.kill()
                child.process.wait()


_COMPILING = (
    "Compiling the anytime-mpe kernels. This happens once and takes a minute or two, and small "
    "models are answered meanwhile. `anytime-mpe precompile` finishes it."
)
_UNWRITABLE = (
    "The kernels must be compiled at every start, since %s can't be written. Set NUMBA_CACHE_DIR "
    "to a folder that can be, or fill this one with `anytime-mpe precompile` when installing. If "
    "it was filled on another kind of processor, set NUMBA_CPU_NAME=generic both then and now."
)


def started(compile: Callable[[str, str], None]) -> Compilers:
    with _starting:
        if (process := os.getpid()) not in _running:
            _running[process] = Compilers(compile)
        return _running[process]


def finish() -> None:
    """Wait for the compilers, if they have had to start."""
    if compilers := _running.get(os.getpid()):
        compilers.wait_for(None)


def is_writable(cache: Path) -> bool:
    """It makes the folder if there is none."""
    with suppress(OSError):
        cache.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=cache):
            return True
    return False


def kernel_names() -> list[Name]:
    """Those of the largest modules first, so that the processes finish together."""
    names = []
    for path in sorted(_PACKAGE_ROOT.rglob("*.py"), key=lambda path: -path.stat().st_size):
        parts = path.relative_to(_PACKAGE_ROOT.parent).with_suffix("").parts
        module = ".".join(parts).removesuffix(".__init__")
        names += [(module, name.decode()) for name in _KERNEL.findall(path.read_bytes())]
    return names
