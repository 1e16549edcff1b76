"""Counts the operations of each slice, about a nanosecond's worth each, without a clock."""

import threading
from collections.abc import Generator

from anytime_mpe.kernels.network import Network

WORK_PER_SECOND = 1e9
UNCOUNTED_SLICE = 1_000_000  # for a slice that counted nothing itself
SLICE_OVERHEAD = 40_000  # what Python spends on any slice


class _Counter(threading.local):
    operations: float | None = None


_counter = _Counter()


def count(operations: float) -> None:
    """Add to this thread's slice. The number must follow from the data alone, never from a time."""
    _counter.operations = (_counter.operations or 0) + operations


def count_pass(net: Network, entries: float = 0, slots: float = 0, calls: float = 0) -> None:
    """`count` so much for each table entry and each slot of ``net``, and for calls to NumPy."""
    count(entries * len(net.values) + slots * len(net.slot_variable) + 4_000 * calls)


def count_part(net: Network, entries: float = 0, slots: float = 0) -> None:
    """As `count_pass`, for one call of a kernel that stops after a slice if the pass is longer."""
    count(min(entries * len(net.values) + slots * len(net.slot_variable), UNCOUNTED_SLICE))


def counted() -> float:
    """What this thread's slice has counted so far."""
    return _counter.operations or 0


def take_count() -> int:
    """The work of the slice that this thread has just run. The next count starts from nothing."""
    operations, _counter.operations = _counter.operations, None
    return UNCOUNTED_SLICE if operations is None else SLICE_OVERHEAD + max(int(operations), 0)


def pause() -> Generator[None, None, None]:
    """End the slice if it has done a slice's work."""
    if counted() >= UNCOUNTED_SLICE:
        yield
