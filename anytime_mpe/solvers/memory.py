"""The memory guard: solvers reserve what they are about to allocate."""

from collections.abc import Iterator
from contextlib import contextmanager


class OverBudgetError(MemoryError):
    """A solver needs more memory than the query may use, and so retires."""


class MemoryBudget:
    """The bytes that the solvers of one worker may still take. One thread uses it."""

    def __init__(self, available: int, parent: "MemoryBudget | None" = None) -> None:
        self._available = available
        self._parent = parent

    @property
    def available(self) -> int:
        if self._parent is None:
            return self._available
        return min(self._available, self._parent.available)

    @contextmanager
    def reserve(self, size: int) -> Iterator[None]:
        """Hold ``size`` bytes for the length of a ``with`` block."""
        if size > self.available:
            raise OverBudgetError(
                f"needs {size / 2**20:,.0f} MB, more than the memory limit leaves"
            )
        self._add(-size)
        try:
            yield
        finally:
            self._add(size)

    def _add(self, size: int) -> None:
        self._available += size
        if self._parent is not None:
            self._parent._add(size)
