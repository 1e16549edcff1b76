"""Work that is done once for all the solvers of a query in one process."""

import threading
from collections.abc import Generator
from copy import copy
from typing import Any, Generic, TypeVar
from weakref import WeakValueDictionary

WAIT_SECONDS = 0.001
_Value = TypeVar("_Value")


class SharedWork(Generic[_Value]):
    """Whichever solver needs the outcome, on whichever thread, does the next slice toward it."""

    def __init__(self, slices: Generator[None, None, _Value]) -> None:
        self._slices = slices
        self._turn = threading.Lock()
        self._ended = threading.Event()
        self._outcome: _Value
        self._failure: BaseException | None = None

    def outcome(self) -> Generator[None, None, _Value]:
        while not self._ended.is_set():
            if self._turn.acquire(blocking=False):
                try:
                    self._advance()
                finally:
                    self._turn.release()
            else:
                self._ended.wait(WAIT_SECONDS)
            if not self._ended.is_set():
                yield
        if self._failure is not None:
            raise copy(self._failure)
        return self._outcome

    def _advance(self) -> None:
        if self._ended.is_set():
            return
        try:
            next(self._slices)
            return
        except StopIteration as stop:
            self._outcome = stop.value
        except BaseException as error:  # Ctrl-C too, or the next call would return None
            self._failure = copy(error)  # without the traceback, whose frames hold memory
        self._ended.set()


class Commons:
    """Where a query's workers find its shared work, which lives as long as one of them holds it."""

    def __init__(self) -> None:
        self._works: WeakValueDictionary[str, SharedWork[Any]] = WeakValueDictionary()
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return Commons, ()  # another process has to do its own

    def work(self, name: str, slices: Generator[None, None, _Value]) -> SharedWork[_Value]:
        """The work under way by this name, or else that of ``slices``."""
        with self._lock:
            return self._works.setdefault(name, SharedWork(slices))
