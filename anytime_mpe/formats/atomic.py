"""Replacing a file in one step, so that a failed write leaves the old one whole."""

import errno
import os
import re
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from anytime_mpe.model.errors import InputError

_DESCRIPTOR_FOLDER = re.compile(r"/dev/fd|/proc/.+/fd")
_NAME_KEPT = 40  # enough for the suffixes, and short of any file system's limit


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield an empty file beside ``path``, which takes its place if the block succeeds.

    The new file has the old one's permissions and suffixes, and a symbolic link stays a link.
    A pipe, a device or ``/dev/stdout`` can't be replaced, so it is yielded itself.
    """
    path = Path(path)
    try:
        old = path.stat()
    except FileNotFoundError:
        old = None
    if old and (not stat.S_ISREG(old.st_mode) or _names_descriptor(path)):
        yield path
        return
    if old and not os.access(path, os.W_OK):  # renaming would get round its protection
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), str(path))
    target = path.resolve()
    temporary = target.with_name(f".{os.urandom(6).hex()}.{path.name[-_NAME_KEPT:]}")
    try:
        temporary.touch(0o600 if old else 0o666, exist_ok=False)
        yield temporary
        with temporary.open("r+b") as file:
            os.fsync(file.fileno())  # some file systems report a full disk only now
        if old:
            _copy_permissions(old, temporary)
        temporary.replace(target)
    except OSError as error:
        if error.filename == str(temporary):
            error.filename = str(path)
        raise
    finally:
        with suppress(OSError):
            temporary.unlink()


def lock(file: IO[bytes], path: Path) -> None:
    """Keep other writers out until ``file`` is closed or the process ends."""
    if sys.platform != "win32":
        import fcntl

        with suppress(OSError):  # some network file systems have no locks
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise InputError("Another run is writing to this file.", path) from None


def _names_descriptor(path: Path) -> bool:
    """Whether it is like ``/dev/stdout``, whose holder would go on writing to the old file."""
    while not _DESCRIPTOR_FOLDER.fullmatch(str(path.parent.resolve())):
        if not path.is_symlink():
            return False
        path = path.parent / path.readlink()
    return True


def _copy_permissions(old: os.stat_result, path: Path) -> None:
    if sys.platform != "win32":
        for owner, group in ((-1, old.st_gid), (old.st_uid, -1)):
            with suppress(OSError):  # only root may give a file away
                os.chown(path, owner, group)
    with suppress(OSError):  # FAT and some network file systems have no modes
        path.chmod(stat.S_IMODE(old.st_mode))


def is_same_file(one: str | os.PathLike[str], other: str | os.PathLike[str]) -> bool:
    return os.path.isfile(one) and os.path.isfile(other) and os.path.samefile(one, other)
