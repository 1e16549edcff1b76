"""The one Numba policy: how kernels are typed and compiled. Its modules cache and load them.

Compiled code runs without the GIL and without Numba's memory runtime. It can take views of arrays
but cannot create or return any, so the caller sizes every buffer, and two threads that read one
model never fight over its reference counts.

Every kernel is also plain Python. It runs so on a small job while it is being compiled, and always
with ``NUMBA_DISABLE_JIT=1``, for a debugger.
"""

from collections.abc import Callable
from typing import Annotated, Any, TypeVar, cast

import numba
import numpy as np
from numba import types
from numba.cpython.unsafe import numbers
from numpy.typing import NDArray

from anytime_mpe.jit.kernels import Kernel, in_kernels_as

Ints = Annotated[NDArray[np.int64], types.int64[::1]]
Floats = Annotated[NDArray[np.float64], types.float64[::1]]
Flags = Annotated[NDArray[np.bool_], types.boolean[::1]]
# As an argument, a read-only type takes writable arrays too. As a field of a named tuple it takes
# only read-only ones: see `read_only`.
ReadInts = Annotated[NDArray[np.int64], types.Array(types.int64, 1, "C", readonly=True)]
ReadFloats = Annotated[NDArray[np.float64], types.Array(types.float64, 1, "C", readonly=True)]
ReadFlags = Annotated[NDArray[np.bool_], types.Array(types.boolean, 1, "C", readonly=True)]
ReadBytes = Annotated[NDArray[np.uint8], types.Array(types.uint8, 1, "C", readonly=True)]

_Function = TypeVar("_Function", bound=Callable[..., Any])
_Array = TypeVar("_Array", bound=np.ndarray)

_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
    "_nrt": False,
}
_SUBROUTINE: dict[str, Any] = _OPTIONS | {"no_cpython_wrapper": True, "forceinline": True}


def kernel(function: _Function) -> _Function:
    """Mark a function that Python calls. It is compiled for the types in its annotations."""
    return cast(_Function, Kernel(function, _OPTIONS))


def subroutine(function: _Function) -> _Function:
    """Mark a function that only kernels call. It is compiled into each of them."""
    return in_kernels_as(function, _SUBROUTINE)


def arithmetic(function: _Function) -> _Function:
    """A subroutine whose products may fuse with its sums. Infinities and NaN stay as they are."""
    return in_kernels_as(function, _SUBROUTINE | {"fastmath": {"contract"}})


def intrinsic(compiled: Any, interpreted: _Function) -> _Function:
    """A Numba intrinsic, and the same in Python."""
    return in_kernels_as(interpreted, compiled)


def _count_trailing_zeros(word: Any) -> Any:
    return type(word)(((int(word) & -int(word)) - 1).bit_length() if word else 64)


trailing_zeros = intrinsic(numbers.trailing_zeros, _count_trailing_zeros)


def records(dtype: np.dtype) -> types.Type:
    """The Numba type of an array of structured ``dtype``, for use in an `Annotated` alias."""
    return numba.from_dtype(dtype)[::1]


def read_only(array: _Array) -> _Array:
    """Lock ``array`` against writes and return it."""
    array.flags.writeable = False
    return array
