"""The models that clients can name: those given at start-up, and uploads."""

import os
import re
from collections import deque
from collections.abc import Awaitable, Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from fastapi import HTTPException

from anytime_mpe.diagnosis.result import Diagnosis
from anytime_mpe.diagnosis.roles import Roles
from anytime_mpe.formats.models.table_order import TableOrder
from anytime_mpe.formats.source import uncompressed_name
from anytime_mpe.model.errors import InputError
from anytime_mpe.model.model import Model
from anytime_mpe.service.limits import Limits, size_text
from anytime_mpe.service.refusals import too_busy
from anytime_mpe.service.schemas import MODEL_NAME
from anytime_mpe.service.uploads import Parser, Upload

REPORTS_KEPT = 16


@dataclass(frozen=True, slots=True)
class StoredModel:
    """``reports`` has the latest diagnoses that asked for one, by key. They go with the model."""

    model: Model
    uploaded: bool
    size: int = 0
    roles: Roles | None = None
    reports: deque[tuple[str, Diagnosis]] = field(
        default_factory=lambda: deque(maxlen=REPORTS_KEPT)
    )


class ModelStore:
    """An upload stays until it is deleted or replaced. Use it from the event loop only."""

    def __init__(
        self, start_up: Mapping[str, Model], limits: Limits, roles: Mapping[str, Roles]
    ) -> None:
        self.entries = {
            name: StoredModel(model, uploaded=False, roles=roles.get(name))
            for name, model in start_up.items()
        }
        for model in start_up.values():
            _ = model.digest  # for its answers, none of which should wait for it
        self._limits = limits
        self._uploads = 0
        self._parser = Parser()

    @property
    def uploaded_bytes(self) -> int:
        return sum(stored.size for stored in self.entries.values())

    def get(self, name: str) -> StoredModel:
        if name not in self.entries:
            raise HTTPException(404, f"There is no model {name!r}. GET /models lists them.")
        return self.entries[name]

    def delete(self, name: str) -> None:
        self.get(name)
        self._check_changeable(name)
        del self.entries[name]

    async def upload(
        self,
        name: str,
        order: TableOrder | None,
        encoding: str | None,
        steps: int | None,
        read_body: Callable[[], Awaitable[bytearray]],
    ) -> bool:
        """Store a model file's content, and return whether the name is new."""
        self._check_changeable(name)
        self._check_room(name, 0)
        if self._uploads >= self._limits.uploads:
            raise too_busy(f"{self._uploads} uploads are in progress, which is the limit.")
        self._uploads += 1
        try:
            model = await self._parser.parse(
                Upload(name, await read_body(), order, encoding, steps, self._limits)
            )
        finally:
            self._uploads -= 1
        self._check_room(name, model.nbytes)
        is_new = name not in self.entries
        self.entries[name] = StoredModel(model, uploaded=True, size=model.nbytes)
        return is_new

    def _check_changeable(self, name: str) -> None:
        if name in self.entries and not self.entries[name].uploaded:
            raise HTTPException(409, f"{name!r} was given at start-up, and can't be changed.")

    def _check_room(self, name: str, size: int) -> None:
        limits = self._limits
        others = [kept.size for key, kept in self.entries.items() if kept.uploaded and key != name]
        if len(others) >= limits.models or sum(others) + size > limits.stored_bytes:
            raise HTTPException(
                409,
                f"There is room for {limits.models} uploaded models, of "
                f"{size_text(limits.stored_bytes)} together. Delete one first.",
            )


def name_files(arguments: Iterable[str]) -> dict[str, Path]:
    """Start-up models, each given as ``NAME=FILE`` or named after its file."""
    files: dict[str, Path] = {}
    for argument in arguments:
        name, equals, file = argument.partition("=")
        if not equals or os.path.exists(argument):
            name, file = Path(uncompressed_name(argument)).stem, argument
        if not re.fullmatch(MODEL_NAME, name):
            raise InputError(
                f"{name!r} can't name a model. Give NAME=FILE, with a name of up to 100 ASCII "
                "letters, digits, '_', '.' and '-'."
            )
        if name in files:
            raise InputError(f"Two models are named {name!r}. Give one of them as NAME=FILE.")
        files[name] = Path(file).expanduser()
    return files
