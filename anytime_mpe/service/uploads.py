"""Parses uploads in another process, since parsing holds the GIL that queries need."""

import asyncio
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from fastapi import HTTPException

from anytime_mpe.child_process import ChildProcess
from anytime_mpe.formats.allowance import TooLargeError
from anytime_mpe.formats.models.table_order import TableOrder
from anytime_mpe.formats.source import format_suffix
from anytime_mpe.model.errors import InputError
from anytime_mpe.model.model import Model
from anytime_mpe.service.limits import Limits
from anytime_mpe.service.upload_process import answer_to

_IDLE_SECONDS = 60.0


class Upload(NamedTuple):
    name: str
    content: bytearray
    order: TableOrder | None
    encoding: str | None
    steps: int | None
    mission_time: float | None
    limits: Limits


class Parser:
    """One upload at a time, which bounds the memory of parsing. Use it from the event loop only.

    The process starts with the first upload, and ends when it has been idle for a while.
    """

    def __init__(self) -> None:
        self._turn = asyncio.Lock()
        self._child: ChildProcess | None = None
        self._idle: asyncio.TimerHandle | None = None

    async def parse(self, upload: Upload) -> tuple[Model, str]:
        """The model and its identity."""
        async with self._turn:
            if self._idle:
                self._idle.cancel()
            if not self._child or self._child.process.poll() is not None:
                self._child = ChildProcess()
            try:
                answer = await asyncio.to_thread(_parsed_by, self._child, upload)
            except BaseException:
                self._child.close()
                raise
            self._idle = asyncio.get_running_loop().call_later(_IDLE_SECONDS, self._child.close)
        if isinstance(answer, TooLargeError):
            raise HTTPException(413, answer.reason)
        if isinstance(answer, InputError):
            raise answer
        return answer


def _parsed_by(child: ChildProcess, upload: Upload) -> tuple[Model, str] | InputError:
    with TemporaryDirectory(prefix="anytime-mpe-") as folder:
        # Only its name tells a file of logarithms from another UAI file.
        path = Path(folder, "upload.lg" if format_suffix(upload.name) == ".lg" else "upload")
        path.write_bytes(upload.content)
        options = upload.order, upload.encoding, upload.steps, upload.mission_time
        return child.call(answer_to, path, *options, upload.limits)
