"""How long an actor may take to start or to answer, and how it is ended."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import ray
from ray.exceptions import RayError

START_SECONDS = 90.0
SILENT_SECONDS = 5.0
RETRY_SECONDS = 3.0  # between starts of an actor that never gets ready

_Ready = TypeVar("_Ready")


@dataclass(slots=True)
class WatchedActor(Generic[_Ready]):
    actor: Any
    call: Any  # `ready` until that has answered, then `watch`
    ready: _Ready | None = None
    checks: int = 0  # since the call was made


def kill(actor: Any) -> None:
    if ray.is_initialized():
        with suppress(RayError):
            ray.kill(actor)
