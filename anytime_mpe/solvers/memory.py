"""The memory guard: solvers reserve what they are about to allocate."""

import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

_NEGLIGIBLE_BYTES = 2**14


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
        self._take(size)
        try:
            yield
        finally:
            self._add(size)

    def zeros(self, length: int, dtype: DTypeLike = np.float64, extra: int = 0) -> NDArray[Any]:
        """A new array. Its bytes, and ``extra`` for what goes with it, are held while it lives."""
        return self._allocate(np.zeros, length, dtype, extra)

    def empty(self, length: int, dtype: DTypeLike = np.float64, extra: int = 0) -> NDArray[Any]:
        """Like `zeros`, with the entries left unset."""
        return self._allocate(np.empty, length, dtype, extra)

    def _allocate(self, create: Any, length: int, dtype: DTypeLike, extra: int) -> NDArray[Any]:
        size = int(length) * np.dtype(dtype).itemsize + int(extra)
        if size < _NEGLIGIBLE_BYTES:
            return create(length, dtype)
        self._take(size)
        array = create(length, dtype)
        weakref.finalize(array, self._add, size)
        return array

    def _take(self, size: int) -> None:
        if size > self.available:
            raise OverBudgetError(
                f"needs {size / 2**20:,.0f} MB, more than the memory limit leaves"
            )
        self._add(-size)

    def _add(self, size: int) -> None:
        self._available += size
        if self._parent is not None:
            self._parent._add(size)
