"""Finished jobs, kept on disk so that an interrupted training or comparison loses none."""

import hashlib
import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Generic, Self, TypeVar

import msgspec

from anytime_mpe.formats.atomic import lock
from anytime_mpe.model.errors import InputError

_Job = TypeVar("_Job")
_Record = TypeVar("_Record")
_OPENING = re.compile(rb'\s*\{\s*("version":\s*\d+,\s*)?"key":')


class _Line(msgspec.Struct, kw_only=True):
    version: int = 1
    key: str
    record: msgspec.Raw


def key_of(*parts: object) -> str:
    """The key of a job whose outcome depends on just these."""
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]


def _is_journal(path: Path) -> bool:
    """Whether it has a line of one, or nothing but what a kill or a full disk left of the first."""
    with path.open("rb") as file:
        if b'\n{"version":1,"key":'.startswith(file.read(32)):
            return True
        file.seek(0)
        return any(map(_OPENING.match, file))


def read_journal(path: Path, kind: type[_Record], version: int) -> dict[str, _Record]:
    """Each key's latest record. A line that was cut short is ignored."""
    records = {}
    with path.open("rb") as file:
        for number, text in enumerate(file, 1):
            with suppress(msgspec.DecodeError, UnicodeDecodeError, RecursionError):
                line = msgspec.json.decode(text, type=_Line)
                if line.version > version:
                    reason = f"A later anytime-mpe wrote this, in version {line.version}."
                    raise InputError(f"{reason} Upgrade, or use another folder.", path, number)
                records[line.key] = msgspec.json.decode(line.record, type=kind)
    return records


class JournalFile(Generic[_Record]):
    """A JSON line for each job. Only one process at a time may have the file open."""

    def __init__(self, path: Path, kind: type[_Record], version: int) -> None:
        if path.exists() and not _is_journal(path):
            raise InputError("This is no journal of runs. Write to another folder.", path)
        self._version = version
        self._file = path.open("ab")
        try:
            lock(self._file, path)
            self.records = read_journal(path, kind, version)
        except BaseException:
            self._file.close()
            raise

    def complete(
        self,
        jobs: Mapping[str, _Job],
        run: Callable[[list[_Job]], Iterable[tuple[int, _Record]]],
        progress: Callable[[int, int], None],
    ) -> None:
        """Have ``run`` do the jobs whose keys lack a record. It yields positions and records."""
        missing = [key for key in jobs if key not in self.records]
        done = len(jobs) - len(missing)
        progress(done, len(jobs))
        for place, record in run([jobs[key] for key in missing]) if missing else ():
            raw = msgspec.Raw(msgspec.json.encode(record))
            line = _Line(version=self._version, key=missing[place], record=raw)
            # The break comes first, so that a line cut short never swallows the next.
            self._file.write(b"\n" + msgspec.json.encode(line))
            self._file.flush()
            self.records[line.key] = record
            done += 1
            progress(done, len(jobs))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._file.close()
