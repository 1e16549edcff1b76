"""The models that clients can name: those given at start-up, and uploads."""

import os
import re
import secrets
from collections import deque
from collections.abc import Awaitable, Callable, Iterable, Mapping
from dataclasses import dataclass, field
from itertools import chain, count
from pathlib import Path
from typing import Any

from fastapi import HTTPException

from anytime_mpe.formats.source import uncompressed_name
from anytime_mpe.formats.unrolling import has_two_slices
from anytime_mpe.model.errors import InputError
from anytime_mpe.model.model import Model
from anytime_mpe.questions.diagnosis.roles import Roles
from anytime_mpe.service.identity import identity_of
from anytime_mpe.service.limits import Limits, size_text
from anytime_mpe.service.refusals import too_busy
from anytime_mpe.service.schemas import MODEL_NAME
from anytime_mpe.service.uploads import Parser, Upload

REPORTS_KEPT = 16

ReadUpload = Callable[[], Awaitable[Upload]]


@dataclass(frozen=True, slots=True)
class StoredModel:
    """``reports`` has the latest answers that asked for one, by key. They go with the model.

    ``step_roles`` are those of a dynamic network, in the names of one step.
    """

    model: Model
    title: str
    identity: str
    uploaded: bool
    size: int = 0
    roles: Roles | None = None
    step_roles: Roles | None = None
    two_slices: bool = False
    revision: str = field(default_factory=lambda: secrets.token_hex(8))
    reports: deque[tuple[str, Any]] = field(default_factory=lambda: deque(maxlen=REPORTS_KEPT))

    def reported(self, path: str, folder: str = "reports") -> Any:
        """By its report's key, or the path that ends in it."""
        reports = dict(self.reports.copy())  # a query's thread may add one meanwhile
        return reports.get(f"{folder}/{path.rpartition('/')[2]}")


def _stored(
    model: Model, title: str, identity: str, size: int | None, roles: Roles | None
) -> StoredModel:
    """Only an upload has a ``size``."""
    roles, step_roles = (None, roles) if model.marks.plate else (roles, None)
    uploaded, two_slices = size is not None, has_two_slices(model)
    return StoredModel(model, title, identity, uploaded, size or 0, roles, step_roles, two_slices)


class ModelStore:
    """An upload stays until it is deleted or replaced. Use it from the event loop only."""

    def __init__(
        self, start_up: Mapping[str, Model], limits: Limits, roles: Mapping[str, Roles]
    ) -> None:
        self.entries = {
            name: _stored(model, name, identity_of(model), None, roles.get(name))
            for name, model in start_up.items()
        }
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

    async def put(self, name: str, read: ReadUpload) -> bool:
        """Store a model under this name, and return whether the name is new."""
        self._check_changeable(name)
        self._check_room(name, 0)
        model, identity = await self._parse(read)
        is_new = name not in self.entries
        self._store(name, name, model, identity)
        return is_new

    async def add(self, file_name: str, read: ReadUpload) -> tuple[str, bool]:
        """Store a model unless it is there already. Returns its name, and whether it is new."""
        model, identity = await self._parse(read)
        for name, stored in self.entries.items():
            if stored.identity == identity and stored.model.marks == model.marks:
                return name, False
        title = Path(uncompressed_name(file_name)).stem or "model"
        stem = "_".join([*re.findall(r"[A-Za-z0-9]+", title[:60]), identity[:8]])
        names = chain([stem], (f"{stem}-{number}" for number in count(2)))
        name = next(name for name in names if name not in self.entries)
        self._store(name, title, model, identity)
        return name, True

    async def _parse(self, read: ReadUpload) -> tuple[Model, str]:
        if self._uploads >= self._limits.uploads:
            raise too_busy(f"{self._uploads} uploads are in progress, which is the limit.")
        self._uploads += 1
        try:
            return await self._parser.parse(await read())
        finally:
            self._uploads -= 1

    def _store(self, name: str, title: str, model: Model, identity: str) -> None:
        self._check_room(name, model.nbytes)
        self.entries[name] = _stored(model, title, identity, model.nbytes, None)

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
