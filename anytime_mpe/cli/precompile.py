"""``anytime-mpe precompile``: the kernels, compiled before any query needs them."""

from importlib import import_module

from anytime_mpe.cli import terminal
from anytime_mpe.model.errors import InputError


def precompile() -> None:
    """Fill the kernel cache, so that no later start has to compile.

    The cache is the folder NUMBA_CACHE_DIR, or else the user's own. If it will be used on another
    kind of processor, set NUMBA_CPU_NAME=generic both now and then.

    Exit codes: 0 the cache is full, 2 it can't be filled.
    """
    from anytime_mpe.jit.cache import cache_folder
    from anytime_mpe.jit.compilers import is_writable, kernel_names
    from anytime_mpe.jit.kernels import load_kernels

    cache = cache_folder()
    if not is_writable(cache):
        raise InputError("The folder can't be written. Set NUMBA_CACHE_DIR to one that can.", cache)
    for module, _ in kernel_names():
        import_module(module)
    kernels = load_kernels()
    if not all(kernel.is_cached() for kernel in kernels):
        raise InputError("Not every kernel could be saved. Is the disk full?", cache)
    terminal.write(f"{len(kernels)} kernels are ready in {cache}.")
