"""The monitors that clients hold, and the queries on them."""

import asyncio
import secrets
from dataclasses import dataclass

from fastapi import HTTPException

from anytime_mpe.engine.engine import Engine
from anytime_mpe.engine.monitor import Monitor
from anytime_mpe.model.model import Model
from anytime_mpe.service import schemas
from anytime_mpe.service.asking import check_limits
from anytime_mpe.service.limits import Limits
from anytime_mpe.service.models import ModelStore
from anytime_mpe.service.refusals import too_busy

NO_MONITOR = "There is no such monitor. It may have been idle for too long, or lost its model."


@dataclass(slots=True)
class _Held:
    monitor: Monitor
    model_name: str
    expiry: asyncio.TimerHandle


class MonitorStore:
    """A monitor ends when it is deleted or idle, or with its model. Use it from the event loop."""

    def __init__(self, engine: Engine, models: ModelStore, limits: Limits) -> None:
        self._engine = engine
        self._models = models
        self._limits = limits
        self._held: dict[str, _Held] = {}
        self._starting = 0

    def __len__(self) -> int:
        return len(self._held)

    async def create(self, asked: schemas.NewMonitor) -> str:
        model = self._models.get(asked.model).model
        if len(self._held) + self._starting >= self._limits.monitors:
            raise too_busy(f"There are {self._limits.monitors} monitors, which is the limit.")
        self._starting += 1
        try:
            monitor = await asyncio.to_thread(self._start, model, asked)
        finally:
            self._starting -= 1
        key = secrets.token_hex(16)
        self._held[key] = _Held(monitor, asked.model, self._expire_later(key))
        self.drop_orphans()
        return key

    def get(self, key: str) -> Monitor:
        """Its idle time begins again."""
        if (held := self._held.get(key)) is None:
            raise HTTPException(404, NO_MONITOR)
        held.expiry.cancel()
        held.expiry = self._expire_later(key)
        return held.monitor

    def model_name(self, key: str) -> str:
        return self._held[key].model_name

    def delete(self, key: str) -> None:
        self.get(key).close()
        self._held.pop(key).expiry.cancel()

    def drop_orphans(self) -> None:
        """End those whose model has gone, since its memory no longer counts against any limit."""
        for key, held in list(self._held.items()):
            stored = self._models.entries.get(held.model_name)
            if stored is None or stored.model is not held.monitor.model:
                self.delete(key)

    def _expire_later(self, key: str) -> asyncio.TimerHandle:
        return asyncio.get_running_loop().call_later(self._limits.monitor_seconds, self.delete, key)

    def _start(self, model: Model, asked: schemas.NewMonitor) -> Monitor:
        options = asked.model_dump(include={"over", "top_k", "within"}, exclude_unset=True)
        check_limits(options, model, self._limits)
        monitor = self._engine.monitor(model, **options)
        monitor.update(asked.evidence or {})
        return monitor
