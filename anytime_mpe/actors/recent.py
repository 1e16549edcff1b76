"""A bounded cache for what is kept per model."""

import threading
from collections import OrderedDict
from collections.abc import Hashable
from typing import Generic, TypeVar

from anytime_mpe.model.model import Model

MOST_MODELS = 32
MOST_BYTES = 2**28

_Value = TypeVar("_Value")


def footprint(model: Model) -> int:
    """Roughly the bytes of a model's tables and their index."""
    return 2 * model.probabilities.nbytes + 8 * model.scope_variables.nbytes


class RecentModels(Generic[_Value]):
    """Keeps a value for each of the models used last, and always for the very last."""

    def __init__(self) -> None:
        # Holding the model keeps its id, a common key, from being given to another.
        self._entries: OrderedDict[Hashable, tuple[_Value, Model]] = OrderedDict()
        self._lock = threading.Lock()

    def get(self, key: Hashable) -> _Value | None:
        with self._lock:
            if key not in self._entries:
                return None
            self._entries.move_to_end(key)
            return self._entries[key][0]

    def keep(self, key: Hashable, value: _Value, model: Model) -> _Value:
        """Store ``value`` unless another thread was first, and return what is stored."""
        with self._lock:
            entries = self._entries
            value = entries.setdefault(key, (value, model))[0]
            size = sum(footprint(kept) for _, kept in entries.values())
            while len(entries) > MOST_MODELS or (size > MOST_BYTES and len(entries) > 1):
                size -= footprint(entries.popitem(last=False)[1][1])
            return value

    def clear(self) -> None:
        with self._lock:
            self._entries.clear()
