"""The time by which deadlines go. It stands still while any thread waits for a kernel."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import perf_counter

_lock = threading.Lock()
_rates = [1.0]  # the lowest holds
_course = 0.0, 1.0  # the time is the first, plus the second times `perf_counter`


def now() -> float:
    offset, rate = _course
    return offset + rate * perf_counter()


def is_slowed() -> bool:
    return _course[1] < 1


@contextmanager
def slowed(rate: float) -> Iterator[None]:
    _change(_rates.append, rate)
    try:
        yield
    finally:
        _change(_rates.remove, rate)


def _change(change: Callable[[float], None], rate: float) -> None:
    global _course
    with _lock:
        change(rate)
        (offset, old), new = _course, min(_rates)
        _course = offset + (old - new) * perf_counter(), new
