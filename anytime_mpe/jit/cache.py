"""Compiled kernels on disk, by processor and by the digest of their source."""

import hashlib
import os
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any

import numba
import platformdirs
from llvmlite import binding as llvm
from numba.core import caching
from numba.core.registry import cpu_target

from anytime_mpe.jit.digest import source_digest

FORMAT = 1  # of the files; raise it with any change here to what they hold
_CONFIG: Any = numba.config


def cache_folder() -> Path:
    """Where compiled kernels are kept: ``NUMBA_CACHE_DIR``, or the user's cache folder."""
    return Path(os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_dir("anytime-mpe"))


@cache
def _target_digest() -> str:
    """Machines may share a cache, and Numba's own index can mix them up when two save at once."""
    processor = cpu_target.target_context.codegen().magic_tuple()
    target = (processor, numba.__version__, _CONFIG.BOUNDSCHECK, FORMAT)
    return hashlib.sha256(repr(target).encode()).hexdigest()[:8]


class _DigestLocator(caching._CacheLocator):
    """Files kernels by content, since Numba's own stamp misses an edit to a callee's file."""

    def __init__(self, function: Callable[..., Any], path: str) -> None:
        self._py_file = path
        self._line = function.__code__.co_firstlineno
        self._module = function.__module__
        self._digest = source_digest(Path(path))

    @classmethod
    def from_function(cls, function: Callable[..., Any], path: str) -> "_DigestLocator":
        return cls(function, path)

    def get_cache_path(self) -> str:
        return str(cache_folder() / _target_digest() / f"{self._module}-{self._digest}")

    def get_source_stamp(self) -> str:
        return self._digest

    def get_disambiguator(self) -> str:
        return str(self._line)


class _KernelFiles(caching.CompileResultCacheImpl):
    """Every start loads kernels, so it loads only what running one needs."""

    _locator_classes = [_DigestLocator]  # noqa: RUF012

    def reduce(self, compiled: Any) -> Any:
        """A callee's environment imports its module when loaded: SciPy, for `np.searchsorted`."""
        *rest, environments = super().reduce(compiled)
        return (*rest, tuple(own for own in environments if own.consts))

    def rebuild(self, context: Any, saved: Any) -> Any:
        """The bitcode beside the machine code is parsed only to compile a kernel's caller."""
        (name, kind, (machine_code, bitcode)), description, *rest = saved
        context.codegen()._engine._defined_symbols.add(description.llvm_cpython_wrapper_name)
        library = name, kind, (machine_code, llvm.parse_assembly("").as_bitcode())
        compiled = super().rebuild(context, (library, description, *rest))
        compiled.library._get_module_for_linking = partial(llvm.parse_bitcode, bitcode)
        return compiled


class _CheckedFiles(caching.IndexDataCacheFile):
    """Ends each file with a checksum, since damaged machine code would load and then crash."""

    def _dump(self, content: Any) -> bytes:
        data = super()._dump(content)
        return data + zlib.crc32(data).to_bytes(4)

    def _load_data(self, name: str) -> Any:
        data = Path(self._data_path(name)).read_bytes()
        is_whole = zlib.crc32(data[:-4]).to_bytes(4) == data[-4:]
        return super()._load_data(name) if is_whole else None

    def _load_index(self) -> dict[Any, str]:
        """Saving reads the index too, and so replaces a damaged one."""
        with suppress(Exception):
            return super()._load_index()
        return {}


class KernelCache(caching.FunctionCache):
    """Any failed load is a miss, and the folder may be unusable, as in a read-only container."""

    _impl_class = _KernelFiles

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        stamp = self._impl.locator.get_source_stamp()
        self._cache_file = _CheckedFiles(self.cache_path, self._impl.filename_base, stamp)

    def load_overload(self, signature: Any, context: Any) -> Any:
        with suppress(Exception):
            # The public method first imports all of Numba's library, which loading doesn't need.
            return self._load_overload(signature, context)
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(OSError):
            super().save_overload(signature, compiled)
