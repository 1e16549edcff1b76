"""A process's packed models, whose memory counts against its pool."""

import threading
from contextlib import nullcontext

from anytime_mpe.actors.memory_pool import MemoryPool, PooledBudget
from anytime_mpe.actors.model_cache import MOST_BYTES, RecentModels
from anytime_mpe.inference.problem import PackedModel, packing_bytes
from anytime_mpe.inference.simplify.gate_form import pack
from anytime_mpe.model.model import Model

IDLE_SHARE = 4  # models other than the latest keep at most this part of the pool


def stored_bytes(model: Model) -> int:
    """About what a copy of the model takes in another process."""
    noisy = model.noisy.nbytes if model.noisy else 0
    return 2 * model.probabilities.nbytes + 8 * model.scope_variables.nbytes + noisy


class PackedModels:
    """Packs each model once. Those that no query uses give way when the pool runs short."""

    def __init__(self, pool: MemoryPool) -> None:
        self.pool = pool
        self._recent: RecentModels[PackedModel] = RecentModels()
        self._turns: dict[int, threading.Lock] = {}  # for the models that are being packed
        self.get = self._recent.get
        self.forget = self._recent.forget
        self.clear = self._recent.clear
        pool.reclaim = self._recent.evict

    def pack(self, model: Model, memory: PooledBudget | None = None) -> PackedModel:
        """Raises `OverBudgetError` if the model is new and ``memory`` has no room for it."""
        try:
            with self._turns.setdefault(id(model), threading.Lock()):
                if (packed := self.get(model)) is None:
                    with memory.reserve(packing_bytes(model)) if memory else nullcontext():
                        packed = pack(model, self.pool.holdings)
                idle_bytes = min(MOST_BYTES, self.pool.capacity // IDLE_SHARE)
                return self._recent.keep(model, packed, idle_bytes)
        finally:
            self._turns.pop(id(model), None)
