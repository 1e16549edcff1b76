"""Texts for the states of several variables, joined for many cases at once."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Annotated

import numpy as np
from numba import types, uint64
from numpy.typing import NDArray

from anytime_mpe.jit import Ints, ReadBytes, kernel

Bytes = Annotated[NDArray[np.uint8], types.uint8[::1]]
_ROW_END = 0xFF  # which UTF-8 never has


class Labels:
    """In each method, ``states`` has a column for each variable."""

    def __init__(self, texts: Iterable[Sequence[str]]) -> None:
        self.each = list(texts)
        self._first = np.cumsum([0, *map(len, self.each)])[:-1]
        self._texts = np.array([text for own in self.each for text in own], object)

    def of(self, states: Ints) -> np.ndarray:
        return self._texts[states + self._first]

    def joined(self, states: Ints, dropped: int) -> list[str]:
        """For each row its texts end to end, without so many bytes at the end."""
        text, starts = self._encoded
        chosen = (states + self._first).ravel()
        out = np.empty(np.diff(starts)[chosen].sum() + len(states), np.uint8)
        end = _join(text, starts, chosen, states.shape[1], dropped, out)
        return list(map(bytes.decode, out[:end].tobytes().split(bytes([_ROW_END]))[:-1]))

    @cached_property
    def _encoded(self) -> tuple[ReadBytes, Ints]:
        encoded = list(map(str.encode, self._texts))
        return np.frombuffer(b"".join(encoded), np.uint8), np.cumsum([0, *map(len, encoded)])


@kernel
def _join(text: ReadBytes, starts: Ints, chosen: Ints, width: int, dropped: int, out: Bytes) -> int:
    end = 0
    for first in range(0, len(chosen), width):
        row_start = end
        for label in chosen[first : first + width]:
            for at in range(starts[uint64(label)], starts[uint64(label + 1)]):
                out[uint64(end)] = text[uint64(at)]
                end += 1
        end = max(row_start, end - dropped)
        out[end] = _ROW_END
        end += 1
    return end
