"""Continuing an output file. Each row's checksum ties it to its model, options and case."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from anytime_mpe.batch.checksums import Checksums
from anytime_mpe.batch.layouts import RowLayout
from anytime_mpe.formats.cases import Case
from anytime_mpe.model.errors import InputError

_FINISHED_ROW = re.compile(rb",c[0-9a-f]{12}\r?\n")
_ADVICE = "Write to another file, or overwrite this one."


def has_header(path: Path, layout: RowLayout) -> bool:
    header = layout.header.encode()
    if path.is_file():
        with suppress(OSError), path.open("rb") as file:  # opening it to write says what is wrong
            return file.read(len(header)) == header
    return False


def skip_answered(
    file: BinaryIO, layout: RowLayout, cases: Iterator[Case], checksums: Checksums
) -> Counter[str]:
    """Take from ``cases`` those that ``file`` answers, and cut off a half-written last row.

    Returns their statuses. Raises `InputError`, with the file untouched, if it is another job's.
    """
    header = layout.header.encode()
    opening = file.read(len(header))
    if not header.startswith(opening):
        raise InputError(f"Its columns are not those of this job. {_ADVICE}", line=1)
    statuses: Counter[str] = Counter()
    end = len(header) if opening == header else 0
    lines: list[bytes] = []
    quoted = False
    for number, line in enumerate(file, header.count(b"\n") + 1):
        lines.append(line)
        quoted ^= layout.crosses_quote(line)
        if quoted or not line.endswith(b"\n"):
            continue
        row = b"".join(lines)
        try:
            status, checksum = layout.status_and_checksum(row.decode())
        except ValueError:
            raise InputError(f"This is not a row of answers. {_ADVICE}", line=number) from None
        if (case := next(cases, None)) is None or checksum != checksums.of(case):
            reason = f"This row answers another case, or had another model or options. {_ADVICE}"
            raise InputError(reason, line=number)
        statuses[status] += 1
        end += len(row)
        lines.clear()
    rest, start = b"".join(lines), layout.row_opening.encode()
    if not start.startswith(rest[: len(start)]) or _FINISHED_ROW.search(rest):
        raise InputError(f"It does not end as an interrupted run leaves it. {_ADVICE}")
    file.seek(end)
    file.truncate()
    return statuses
