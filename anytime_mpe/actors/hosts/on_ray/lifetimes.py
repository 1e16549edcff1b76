"""How long an actor may take to start or to answer, and how it is ended."""

from contextlib import suppress
from typing import Any

import ray
from ray.exceptions import RayError

START_SECONDS = 90.0
SILENT_SECONDS = 5.0
RETRY_SECONDS = 3.0  # between starts of an actor that never gets ready


def kill(actor: Any) -> None:
    if ray.is_initialized():
        with suppress(RayError):
            ray.kill(actor)
