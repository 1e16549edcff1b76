"""What clients hold between requests: monitors and filters."""

import asyncio
import secrets
from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, Protocol, TypeVar

from fastapi import HTTPException

from anytime_mpe.model.model import Model
from anytime_mpe.service.limits import Limits
from anytime_mpe.service.models import ModelStore
from anytime_mpe.service.refusals import too_busy


class _Closable(Protocol):
    def close(self) -> None: ...


_Thing = TypeVar("_Thing", bound=_Closable)


@dataclass(slots=True)
class _Held(Generic[_Thing]):
    thing: _Thing
    model: Model
    model_name: str
    expiry: asyncio.TimerHandle


class HeldStore(Generic[_Thing]):
    """Each ends when it is deleted or idle, or with its model. Use it from the event loop."""

    def __init__(self, noun: str, models: ModelStore, limits: Limits) -> None:
        self._noun, self._models, self._limits = noun, models, limits
        self._held: dict[str, _Held[_Thing]] = {}
        self._starting = 0

    def __len__(self) -> int:
        return len(self._held)

    async def create(self, model_name: str, start: Callable[[Model], _Thing]) -> str:
        model = self._models.get(model_name).model
        if len(self._held) + self._starting >= self._limits.monitors:
            raise too_busy(f"There are {self._limits.monitors} {self._noun}s, which is the limit.")
        self._starting += 1
        try:
            thing = await asyncio.to_thread(start, model)
        finally:
            self._starting -= 1
        key = secrets.token_hex(16)
        self._held[key] = _Held(thing, model, model_name, self._expire_later(key))
        self.drop_orphans()
        return key

    def get(self, key: str) -> _Thing:
        """Its idle time begins again."""
        if (held := self._held.get(key)) is None:
            reason = "It may have been idle for too long, or lost its model."
            raise HTTPException(404, f"There is no such {self._noun}. {reason}")
        held.expiry.cancel()
        held.expiry = self._expire_later(key)
        return held.thing

    def model_name(self, key: str) -> str:
        return self._held[key].model_name

    def delete(self, key: str) -> None:
        self.get(key).close()
        self._held.pop(key).expiry.cancel()

    def drop_orphans(self) -> None:
        """End those whose model has gone, since its memory no longer counts against any limit."""
        for key, held in list(self._held.items()):
            stored = self._models.entries.get(held.model_name)
            if stored is None or stored.model is not held.model:
                self.delete(key)

    def _expire_later(self, key: str) -> asyncio.TimerHandle:
        return asyncio.get_running_loop().call_later(self._limits.monitor_seconds, self.delete, key)
