"""Getting a file's bytes and text, within the size limit, and naming the file in errors."""

import codecs
import io
import lzma
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from json import detect_encoding
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Any, BinaryIO, cast

import numpy as np
from isal import igzip
from isal.igzip_lib import IsalError

from anytime_mpe.formats.allowance import TooLargeError
from anytime_mpe.jit import ReadBytes
from anytime_mpe.model.errors import InputError
from anytime_mpe.model.limits import MAX_FILE_BYTES

FilePath = str | os.PathLike[str]

BLANKS_AND_COMMENTS = rb"(?:\s++|(?://|[#%])[^\r\n]*+|/\*.*?\*/)*+"

_GZIP_MAGIC = b"\x1f\x8b"
_XZ_MAGIC = b"\xfd7zXZ\0"
_GZIP_ERRORS = cast(tuple[type[Exception], ...], (igzip.BadGzipFile, IsalError))
_XZ_FOOTER = 12
_LONGEST_XZ_INDEX = 2**16
_LARGEST_GZIP_RATIO = 1032
_PIECE = 2**18  # a gzip stream copies what it reads, so it should stay in cache
_SAVE_AS_UTF8 = "Save the file as UTF-8, or name its encoding with --encoding or encoding=."
_DAMAGED_TEXT = f"The text is damaged. {_SAVE_AS_UTF8}"
_UNDECODED = re.compile("[\udc80-\udcff]")


def placed(error: InputError, path: FilePath | None, line: int | None) -> InputError:
    """``error`` with this path and line, where it has none."""
    kind = TooLargeError if isinstance(error, TooLargeError) else InputError
    return kind(error.reason, error.path or path, error.line or line)


@contextmanager
def reading(path: FilePath) -> Iterator[None]:
    """Turn whatever goes wrong with ``path`` into an `InputError` that names it."""
    try:
        yield
    except InputError as error:
        raise placed(error, path, None) from None
    except _GZIP_ERRORS as error:
        raise InputError(f"The gzip data is damaged or cut short ({error}).", path) from None
    except lzma.LZMAError as error:
        raise InputError(f"The xz data is damaged ({error}).", path) from None
    except EOFError:
        raise InputError("The xz or gzip data is damaged or cut short.", path) from None
    except OSError as error:
        raise InputError(f"The file can't be read: {error.strerror or error}.", path) from None
    except UnicodeError:
        raise InputError(_DAMAGED_TEXT, path) from None
    except MemoryError:
        raise InputError("There is not enough memory to read the file.", path) from None


@contextmanager
def as_path(file: FilePath | IO[Any]) -> Iterator[FilePath]:
    """A file object is copied to a file with its suffixes, and errors get its own name."""
    if isinstance(file, str | os.PathLike):
        yield file
        return
    if not hasattr(file, "read"):
        raise InputError(f"Give a path or a file object, not {type(file).__name__}.")
    name = given if isinstance(given := getattr(file, "name", None), str) else "<file>"
    with TemporaryDirectory() as folder:
        copy = Path(folder, "file" + "".join(Path(name).suffixes))
        with reading(name):
            content = file.read(MAX_FILE_BYTES + 1)
            copy.write_bytes(encode(content).data if isinstance(content, str) else content)
        try:
            yield copy
        except InputError as error:
            raise type(error)(error.reason, name, error.line) from None


@contextmanager
def open_bytes(
    path: FilePath, opened: io.BufferedReader | None = None
) -> Iterator[io.BufferedReader]:
    """The file's content as a stream, decompressed if it is gzip or xz."""
    with opened or open(os.fspath(path), "rb") as file:
        if file.peek(2).startswith(_GZIP_MAGIC):
            with igzip.IGzipFile(fileobj=file) as unzipped:
                yield cast(io.BufferedReader, unzipped)
        elif file.peek(6).startswith(_XZ_MAGIC):
            with lzma.LZMAFile(file) as expanded:
                yield cast(io.BufferedReader, expanded)
        else:
            yield file


def read_bytes(path: FilePath, limit: int = MAX_FILE_BYTES) -> ReadBytes:
    """The file's content, decompressed into one buffer."""
    too_large = TooLargeError(f"The content is larger than the limit of {limit // 2**20} MiB.")
    with open_bytes(path) as stream:
        expected = _expected_size(path)
        zipped = isinstance(stream, igzip.IGzipFile)
        if expected > limit and not zipped:
            raise too_large
        data = np.empty(1 if expected > limit else expected + 1, np.uint8)
        filled = 0
        while count := stream.readinto(data[filled : filled + _PIECE].data):
            filled += count
            if filled < len(data):
                continue
            if zipped and os.path.isfile(path):  # seeking measures it without the memory
                expected = stream.seek(limit + 1)
                stream.seek(filled)
            else:
                expected = max(filled, min(8 * filled + _PIECE, limit))
            if expected > limit:
                raise too_large
            data, full = np.empty(expected + 1, np.uint8), data
            data[:filled] = full
            del full
    return data[:filled]


def _expected_size(path: FilePath) -> int:
    """A guess: a pipe has no size, and a gzip trailer may be damaged or count only one member."""
    if not os.path.isfile(path):
        return 0
    with open(path, "rb") as file:
        magic = file.read(6)
        zipped = magic.startswith(_GZIP_MAGIC)
        size = file.seek(0, os.SEEK_END)
        if magic == _XZ_MAGIC:
            return _indexed_size(file, size)
        if not zipped or size < 4:
            return size
        file.seek(-4, os.SEEK_END)
        return min(int.from_bytes(file.read(), "little"), size * _LARGEST_GZIP_RATIO)


def _indexed_size(file: BinaryIO, size: int) -> int:
    """What the index of the last xz stream declares, or 0. Expanding xz to measure it is slow."""
    file.seek(max(size - _XZ_FOOTER - _LONGEST_XZ_INDEX, 0))
    tail = file.read()
    length = 4 * (int.from_bytes(tail[-8:-4], "little") + 1)
    if not tail.endswith(b"YZ") or length > len(tail) - _XZ_FOOTER:
        return 0
    numbers = [
        sum((byte & 127) << 7 * at for at, byte in enumerate(number))
        for number in re.findall(rb"[\x80-\xff]{0,8}[\0-\x7f]", tail[-_XZ_FOOTER - length :])
    ]
    # A zero, the number of blocks, and then each block's stored and expanded size.
    return sum(numbers[3::2][: numbers[1]])


def _encoding_of(start: bytes, given: str | None) -> str:
    """A byte-order mark outranks ``given``, which may be meant for another of the user's files."""
    try:
        "a".encode(given or "utf-8")
    except (LookupError, ValueError):
        raise InputError(f"The encoding {given!r} is unknown. Try one such as 'cp1252'.") from None
    marked = detect_encoding(start)
    return codecs.lookup(given).name if given and marked == "utf-8" else marked


def text_stream(stream: io.BufferedReader, encoding: str | None = None) -> io.TextIOWrapper:
    """Unicode text. Other bytes do no harm in a comment, so they pass until `check_decoded`."""
    encoding = _encoding_of(stream.peek(4)[:4], encoding)
    return io.TextIOWrapper(cast(BinaryIO, stream), encoding, "surrogateescape", newline="")


def decode(data: ReadBytes, encoding: str | None = None) -> str:
    """As `text_stream`, for a whole file, and with every line ending in a line feed."""
    encoding = _encoding_of(data[:4].tobytes(), encoding)
    try:
        text = str(data.data, encoding, "surrogateescape")
    except UnicodeDecodeError as error:
        line = 1 + str(data[: error.start].data, encoding, "replace").count("\n")
        raise InputError(_DAMAGED_TEXT, line=line) from None
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def encode(text: str) -> ReadBytes:
    """Text as the scanners take it."""
    return np.frombuffer(text.encode(errors="surrogateescape"), np.uint8)


def as_utf8(data: ReadBytes, encoding: str | None = None) -> ReadBytes:
    """The content without a byte-order mark. Plain UTF-8 is not copied."""
    encoding = _encoding_of(data[:4].tobytes(), encoding)
    return data if encoding == "utf-8" else encode(decode(data, encoding))


def check_decoded(text: str) -> None:
    """Refuse a name or cell whose bytes were not UTF-8, since their meaning would be a guess."""
    if not text.isascii() and _UNDECODED.search(text):
        shown = _UNDECODED.sub("?", text)
        raise InputError(f"{shown[:80]!r} is not UTF-8 text. {_SAVE_AS_UTF8}")


def line_at(data: ReadBytes, position: int) -> int:
    """The line that holds the byte at ``position``."""
    before = data[:position].tobytes()
    return 1 + before.count(b"\n") + before.count(b"\r") - before.count(b"\r\n")


def uncompressed_name(path: FilePath) -> str:
    """``path`` without ``.gz`` or ``.xz``."""
    return re.sub(r"(?i)\.[gx]z\Z", "", os.fspath(path))


def format_suffix(path: FilePath) -> str:
    """The suffix in lower case, not counting ``.gz`` or ``.xz``."""
    return os.path.splitext(uncompressed_name(path).lower())[1]
