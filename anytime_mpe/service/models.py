"""The models that clients can name: those given at start-up, and uploads."""

import asyncio
import os
import re
from collections.abc import Awaitable, Callable, Iterable, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from fastapi import HTTPException

from anytime_mpe.formats.loading import load
from anytime_mpe.formats.source import open_bytes, reading
from anytime_mpe.model.errors import InputError
from anytime_mpe.model.model import Model
from anytime_mpe.service.limits import MIB, Limits, size_text
from anytime_mpe.service.refusals import too_busy
from anytime_mpe.service.schemas import MODEL_NAME, TableOrder

# A UAI file can declare millions of states in a few bytes, and each costs memory once it is used.
_BYTES_PER_VARIABLE = 200
_BYTES_PER_STATE = 64


class Stored(NamedTuple):
    model: Model
    uploaded: bool
    size: int = 0


class ModelStore:
    """An upload stays until it is deleted or replaced. Use it from the event loop only."""

    def __init__(self, start_up: Mapping[str, Model], limits: Limits) -> None:
        self.entries = {name: Stored(model, uploaded=False) for name, model in start_up.items()}
        self._limits = limits
        self._uploads = 0
        self._parsing = asyncio.Lock()  # one at a time, which bounds the memory of parsing

    @property
    def uploaded_bytes(self) -> int:
        return sum(stored.size for stored in self.entries.values())

    def get(self, name: str) -> Stored:
        if name not in self.entries:
            raise HTTPException(404, f"There is no model {name!r}. GET /models lists them.")
        return self.entries[name]

    def delete(self, name: str) -> None:
        self.get(name)
        self._check_changeable(name)
        del self.entries[name]

    async def upload(
        self, name: str, order: TableOrder, read_body: Callable[[], Awaitable[bytearray]]
    ) -> bool:
        """Store a model file's content, and return whether the name is new."""
        self._check_changeable(name)
        self._check_room(name, 0)
        if self._uploads >= self._limits.uploads:
            raise too_busy(f"{self._uploads} uploads are in progress, which is the limit.")
        self._uploads += 1
        try:
            content = await read_body()
            async with self._parsing:
                stored = await asyncio.to_thread(_parse, content, order, self._limits)
        finally:
            self._uploads -= 1
        self._check_room(name, stored.size)
        is_new = name not in self.entries
        self.entries[name] = stored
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
            name, file = Path(re.sub(r"(?i)\.gz$", "", argument)).stem, argument
        if not re.fullmatch(MODEL_NAME, name):
            raise InputError(
                f"{name!r} can't name a model. Give NAME=FILE, with a name of up to 100 ASCII "
                "letters, digits, '_', '.' and '-'."
            )
        if name in files:
            raise InputError(f"Two models are named {name!r}. Give one of them as NAME=FILE.")
        files[name] = Path(file).expanduser()
    return files


def _parse(content: bytearray, order: TableOrder, limits: Limits) -> Stored:
    with TemporaryDirectory(prefix="anytime-mpe-") as folder:
        path = Path(folder, "upload")
        path.write_bytes(content)
        _check_decompressed_size(path, limits.upload_bytes)
        model = load(path, order)
    size = _numeric_bytes(model)
    if size <= limits.stored_bytes:
        size += _name_bytes(model)
    if size > limits.stored_bytes:
        raise HTTPException(
            413, f"The model needs more memory than the limit of {size_text(limits.stored_bytes)}."
        )
    return Stored(model, uploaded=True, size=size)


def _check_decompressed_size(path: Path, most_bytes: int) -> None:
    size = 0
    with reading(path), open_bytes(path) as stream:
        while size <= most_bytes and (chunk := stream.read(MIB)):
            size += len(chunk)
    if size > most_bytes:
        raise HTTPException(
            413, f"Decompressed, the file is larger than the limit of {size_text(most_bytes)}."
        )


def _numeric_bytes(model: Model) -> int:
    tables = model.probabilities, model.log10_values, model.table_start
    return (
        sum(array.nbytes for array in (*tables, model.scope_start, model.scope_variables))
        + _BYTES_PER_VARIABLE * len(model.sizes)
        + _BYTES_PER_STATE * int(model.sizes.sum())
    )


def _name_bytes(model: Model) -> int:
    return len("".join(model.notes)) + sum(
        len("".join((name, *model.states_at(position))))
        for position, name in enumerate(model.variables)
    )
