"""A kernel is loaded when it is first called, unless `load_kernels` has loaded them all."""

import inspect
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache, update_wrapper
from importlib import import_module
from typing import Annotated, Any, TypeVar, get_args, get_origin, get_type_hints

import numba
import numpy as np
from numba import types
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target

from anytime_mpe.jit import clock, compilers
from anytime_mpe.jit.cache import KernelCache

SMALL_BYTES = 2**17  # of a call's arrays, if nobody has said how large the job is
INTERPRETED_RATE = 0.1  # Python is slower still, but the caller wants what can be had at once

_Function = TypeVar("_Function", bound=Callable[..., Any])
_SCALARS = {int: types.int64, float: types.float64, bool: types.boolean}
_CONFIG: Any = numba.config
_kernels: list["Kernel"] = []
_untyped: list[tuple[Callable[..., Any], Any]] = []


class _Mode:
    is_eager = False  # each kernel is loaded as it is defined
    compiles_here = False
    is_small_job: bool | None = None
    may_interpret = True


class _Thread(threading.local):
    is_interpreting = False


_thread = _Thread()


class Kernel:
    """Calls go straight to Numba's dispatcher, once there is one."""

    __slots__ = ("__call__", "__dict__")

    def __init__(self, function: Callable[..., Any], options: dict[str, Any]) -> None:
        update_wrapper(self, function)
        self.name = function.__module__, function.__name__
        self.dispatcher: Any = None
        self._function, self._options, self._is_asked_for = function, options, False
        self.__call__ = self._interpret if _CONFIG.DISABLE_JIT else self._first_call
        _kernels.append(self)
        if _Mode.is_eager:
            self.load()

    @property
    def _numba_type_(self) -> types.Type:
        """Numba reads this when it compiles a caller."""
        self._compile()
        return types.Dispatcher(self.dispatcher)

    def load(self) -> None:
        """From the cache, for which it waits if need be."""
        if self.dispatcher or _CONFIG.DISABLE_JIT:
            return
        with clock.slowed(0.0):
            if not (self.load_cached() or _Mode.compiles_here):
                compilers.started(compile_named).wait_for(self.name)
            self._compile()

    def is_cached(self) -> bool:
        """A kernel runs even if it could not be saved."""
        dispatcher, signature = self._new_dispatcher()
        return bool(dispatcher._cache.load_overload(signature, dispatcher.targetctx))

    def _first_call(self, *arguments: Any) -> Any:
        if _thread.is_interpreting:
            return self._function(*arguments)
        if not self._is_asked_for or compilers.started(compile_named).has_done(self.name):
            with clock.slowed(0.0):
                if not self.load_cached():
                    self._is_asked_for = True
                    compilers.started(compile_named).ask_for(self.name)
        is_small = _Mode.is_small_job
        if not self.dispatcher and (
            _bytes(arguments) <= SMALL_BYTES if is_small is None else is_small
        ):
            with clock.slowed(INTERPRETED_RATE):
                return self._interpret(*arguments)
        self.load()
        return self.dispatcher(*arguments)

    def _interpret(self, *arguments: Any) -> Any:
        if _thread.is_interpreting:
            return self._function(*arguments)
        try:
            _thread.is_interpreting = True
            with np.errstate(all="ignore"):  # kernels rely on integers that wrap around
                return _plain(self._function(*arguments))
        finally:
            _thread.is_interpreting = False

    def load_cached(self) -> bool:
        with global_compiler_lock:
            if not self.dispatcher:
                dispatcher, signature = self._new_dispatcher()
                if compiled := dispatcher._cache.load_overload(signature, dispatcher.targetctx):
                    dispatcher.targetctx.insert_user_function(
                        compiled.entry_point, compiled.fndesc, [compiled.library]
                    )
                    dispatcher.add_overload(compiled)
                    self._use(dispatcher)
        return bool(self.dispatcher)

    def _compile(self) -> None:
        with global_compiler_lock:
            if self.load_cached():
                return
            _give_types()
            dispatcher, signature = self._new_dispatcher()
            dispatcher.compile(signature)
            self._use(dispatcher)

    def _new_dispatcher(self) -> tuple[Any, tuple[types.Type, ...]]:
        function = self._function
        hints = get_type_hints(function, include_extras=True)
        signature = tuple(
            _numba_type(hints[name]) for name in inspect.signature(function).parameters
        )
        dispatcher = numba.njit(**self._options)(function)
        dispatcher._cache = KernelCache(function)
        return dispatcher, signature

    def _use(self, dispatcher: Any) -> None:
        dispatcher.disable_compile()
        self.__call__ = self.dispatcher = dispatcher


def in_kernels_as(function: _Function, how: Any) -> _Function:
    """``how`` is Numba's options for compiling ``function``, or an intrinsic to take its place."""
    _untyped.append((function, how))
    return function


def load_kernels() -> list[Kernel]:
    """All that are defined, and from now on each as it is defined. It fills an empty cache."""
    for kernel in _kernels:
        kernel.load()
    _Mode.is_eager = True
    compilers.finish()
    return _kernels


def are_all_cached() -> bool:
    """Whether `load_kernels` would be quick. It loads them, up to the first that is missing."""
    return bool(_CONFIG.DISABLE_JIT) or all(kernel.load_cached() for kernel in _kernels)


def expect_job(is_small: bool, is_repeatable: bool = False) -> None:
    """A small job runs its kernels as Python until they are compiled. A larger one waits.

    Python rounds differently, so a repeatable job waits too, and so do all that may run beside it.
    """
    _Mode.may_interpret &= not is_repeatable
    _Mode.is_small_job = is_small and _Mode.may_interpret


def compile_named(module: str, name: str) -> None:
    """What a compiling process does."""
    _Mode.compiles_here = True
    with suppress(Exception):  # the caller will meet it too
        getattr(import_module(module), name).load()


def _give_types() -> None:
    """Only a compiling process spends time on subroutines and intrinsics."""
    context = cpu_target.typing_context
    context.refresh()
    while _untyped:
        function, how = _untyped.pop()
        compiled = numba.njit(**how)(function) if isinstance(how, dict) else how
        # A type refers to its function only weakly.
        vars(function).update(_numba_type_=context.resolve_value_type(compiled), compiled=compiled)


@cache
def _numba_type(annotation: Any) -> types.Type:
    if annotation in _SCALARS:
        return _SCALARS[annotation]
    if get_origin(annotation) is Annotated:
        return get_args(annotation)[1]
    fields = get_type_hints(annotation, include_extras=True).values()
    return types.BaseTuple.from_types([_numba_type(field) for field in fields], annotation)


def _bytes(value: Any) -> int:
    return sum(map(_bytes, value)) if isinstance(value, tuple) else getattr(value, "nbytes", 0)


def _plain(result: Any) -> Any:
    """As compiled code returns it."""
    if type(result) is tuple:
        return tuple(map(_plain, result))
    return result.item() if isinstance(result, np.generic) else result
