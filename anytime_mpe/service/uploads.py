"""Parses uploads in another process, since parsing holds the GIL that queries need."""

import asyncio
import os
import pickle
import subprocess
import sys
import weakref
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from fastapi import HTTPException

from anytime_mpe.formats.allowance import TooLargeError
from anytime_mpe.formats.models.table_order import TableOrder
from anytime_mpe.formats.source import format_suffix
from anytime_mpe.model.errors import InputError
from anytime_mpe.model.model import Model
from anytime_mpe.service.limits import Limits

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
        self._child: _Child | None = None
        self._idle: asyncio.TimerHandle | None = None

    async def parse(self, upload: Upload) -> tuple[Model, str]:
        """The model and its identity."""
        async with self._turn:
            if self._idle:
                self._idle.cancel()
            if not self._child or self._child.process.poll() is not None:
                self._child = _Child()
            try:
                answer = await asyncio.to_thread(self._child.ask, upload)
            except BaseException:
                self._child.close()
                raise
            self._idle = asyncio.get_running_loop().call_later(_IDLE_SECONDS, self._child.close)
        if isinstance(answer, TooLargeError):
            raise HTTPException(413, answer.reason)
        if isinstance(answer, InputError):
            raise answer
        return answer


class _Child:
    def __init__(self) -> None:
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", "anytime_mpe.service.upload_process"],
            env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,  # Ctrl-C is for the service, whose end closes the pipes
        )
        self.close = weakref.finalize(self, _end, self.process)

    def ask(self, upload: Upload) -> tuple[Model, str] | InputError:
        assert self.process.stdin and self.process.stdout
        with TemporaryDirectory(prefix="anytime-mpe-") as folder:
            # Only its name tells a file of logarithms from another UAI file.
            path = Path(folder, "upload.lg" if format_suffix(upload.name) == ".lg" else "upload")
            path.write_bytes(upload.content)
            options = upload.order, upload.encoding, upload.steps, upload.mission_time
            pickle.dump((path, *options, upload.limits), self.process.stdin)
            self.process.stdin.flush()
            return pickle.load(self.process.stdout)


def _end(process: subprocess.Popen[bytes]) -> None:
    with suppress(OSError), process:
        process.kill()
