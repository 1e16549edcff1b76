"""How much memory reading one file may take. Readers check it before they allocate."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import islice

from anytime_mpe.model.errors import InputError

MAX_PARTS = 4_000_000  # statements, comments, names in a list, named states: each a Python object
MAX_ELEMENTS = 2_000_000

_PARSING_BYTES = 2**30  # about what either of those takes
_LEAST_PARSING_BYTES = 2**24
_WITHIN_ANY_LIMIT = MAX_ELEMENTS * _LEAST_PARSING_BYTES // _PARSING_BYTES
_BYTES_PER_ENTRY = 16
_BYTES_PER_VARIABLE = 200
_BYTES_PER_STATE = 64

_memory: ContextVar[int | None] = ContextVar("memory", default=None)


class TooLargeError(InputError):
    """A file past a limit on size, which may be sound otherwise."""


@contextmanager
def within_memory(size: int) -> Iterator[None]:
    """Within this block, refuse a file whose model needs more than ``size`` bytes."""
    token = _memory.set(size)
    try:
        yield
    finally:
        _memory.reset(token)


def has_allowance() -> bool:
    """Whether this is a block of `within_memory`."""
    return _memory.get() is not None


def least_model_bytes(variables: int, states: int, entries: int) -> int:
    """The memory of a model in use, before its scopes and names."""
    return _BYTES_PER_VARIABLE * variables + _BYTES_PER_STATE * states + _BYTES_PER_ENTRY * entries


def check_model_bytes(size: int) -> None:
    if (most := _memory.get()) is not None and size > most:
        raise TooLargeError(f"The model needs more memory than the limit of {most:,} bytes.")


def most_parts() -> int:
    return _scaled(MAX_PARTS)


def check_parts(count: int, what: str, limit: int = MAX_PARTS) -> None:
    """Refuse a file with more of ``what`` than can be held while it is parsed."""
    if count > _WITHIN_ANY_LIMIT and count > (most := _scaled(limit)):
        raise TooLargeError(f"The file has more {what} than the limit of {most:,}.")


def find_words(word: re.Pattern[str], text: str) -> list[str]:
    """``word.findall(text)``, which stops at the limit."""
    if len(text) > _WITHIN_ANY_LIMIT and len(text) > (most := _scaled(MAX_PARTS)):
        check_parts(sum(1 for _ in islice(word.finditer(text), most + 1)), "names")
    return word.findall(text)


def split_words(text: str) -> list[str]:
    """``text.split()``, which stops at the limit."""
    if len(text) <= _WITHIN_ANY_LIMIT:
        return text.split()
    words = text.split(None, _scaled(MAX_PARTS))
    check_parts(len(words), "names")
    return words


def _scaled(limit: int) -> int:
    memory = _memory.get() or _PARSING_BYTES
    return limit * min(max(memory, _LEAST_PARSING_BYTES), _PARSING_BYTES) // _PARSING_BYTES
