"""The memory guard: solvers reserve what they are about to allocate.

Bytes are held for as long as some object lives. Giving them back runs no Python code, because
Python drops a Ctrl-C that arrives in a finaliser or a weak reference's callback.
"""

import weakref
from array import array
from contextlib import AbstractContextManager
from typing import Any, TypeVar

import numpy as np
from numpy.typing import DTypeLike, NDArray

from anytime_mpe.kernels.network import Network

NEGLIGIBLE_BYTES = 2**14

_Owner = TypeVar("_Owner")


class OverBudgetError(MemoryError):
    """A solver needs more memory than the query may use, and so retires."""


def array_bytes(
    net: Network, variables: float = 0, states: float = 0, tables: float = 0, slots: float = 0
) -> int:
    """The bytes of so many arrays of numbers over the network's variables, states, and so on."""
    return 8 * int(
        variables * len(net.sizes)
        + states * len(net.unary)
        + tables * len(net.table_start)
        + slots * len(net.slot_variable)
    )


def megabytes(size: float) -> str:
    return f"{size / 2**20:,.0f} MB" if size >= 10 * 2**20 else f"{size / 2**20:.2g} MB"


class _Reference(weakref.ref):
    """Goes by its own identity, since arrays have no hash."""

    __slots__ = ()
    __hash__ = object.__hash__
    __eq__ = object.__eq__


class Holdings:
    """A sum of bytes, each part of which counts until its owner is freed."""

    def __init__(self) -> None:
        self._sizes: dict[_Reference, int] = {}

    @property
    def total(self) -> int:
        return sum(self._sizes.values())

    def add(self, owner: object, size: int) -> None:
        self._sizes[_Reference(owner, self._sizes.pop)] = size

    def __reduce__(self) -> tuple[Any, ...]:
        return Holdings, ()  # the owners stay in this process


def hold_in(ledgers: list[Holdings], owner: object, size: int) -> None:
    for ledger in ledgers if size >= NEGLIGIBLE_BYTES else ():
        ledger.add(owner, size)


class MemoryBudget:
    """The bytes that the solvers of one worker may still take."""

    def __init__(self, allowance: int) -> None:
        self._allowance = allowance
        self._holdings = Holdings()

    @property
    def held(self) -> int:
        return self._holdings.total

    @property
    def available(self) -> int:
        return self._allowance - self.held

    def reserve(self, size: int) -> AbstractContextManager[object]:
        """Hold ``size`` bytes until the end of a ``with`` block, or until the result is freed."""
        owner = array("b")
        self._take(owner, size)
        return memoryview(owner)  # whose exit frees the owner, without Python code

    def hold(self, owner: _Owner, size: int) -> _Owner:
        """Hold ``size`` bytes for as long as ``owner`` lives."""
        if size >= NEGLIGIBLE_BYTES:
            self._take(owner, size)
        return owner

    def zeros(self, length: int, dtype: DTypeLike = np.float64, extra: int = 0) -> NDArray[Any]:
        """A new array. Its bytes, and ``extra`` for what goes with it, are held while it lives."""
        return self._allocate(np.zeros, length, dtype, extra)

    def empty(self, length: int, dtype: DTypeLike = np.float64, extra: int = 0) -> NDArray[Any]:
        """Like `zeros`, with the entries left unset."""
        return self._allocate(np.empty, length, dtype, extra)

    def _allocate(self, create: Any, length: int, dtype: DTypeLike, extra: int) -> NDArray[Any]:
        size = int(length) * np.dtype(dtype).itemsize + int(extra)
        if size < NEGLIGIBLE_BYTES:
            return create(length, dtype)
        self._check(size)
        return self.hold(create(length, dtype), size)

    def _check(self, size: int) -> None:
        if size > self.available:
            raise OverBudgetError(f"needs {megabytes(size)}, more than the memory limit leaves")

    def _take(self, owner: object, size: int) -> None:
        self._check(size)
        self._holdings.add(owner, size)
