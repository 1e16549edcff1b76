"""Reading the findings in a file that a client sends."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from zipfile import BadZipFile, ZipFile

from fastapi import HTTPException

from anytime_mpe.formats.allowance import TooLargeError
from anytime_mpe.formats.cases import Case, read_cases
from anytime_mpe.formats.evidence.loading import load_evidence
from anytime_mpe.formats.source import read_bytes, reading
from anytime_mpe.model.errors import InputError
from anytime_mpe.model.evidence import find_state
from anytime_mpe.model.model import Model
from anytime_mpe.service.limits import Limits, size_text

SUFFIX = r"^[A-Za-z0-9]{1,8}$"


@contextmanager
def as_file(content: bytearray, suffix: str | None, limits: Limits) -> Iterator[Path]:
    """The limit on a body holds for its gzip or xz content too."""
    with TemporaryDirectory(prefix="anytime-mpe-") as folder:
        path = Path(folder, f"upload.{suffix}" if suffix else "upload")
        path.write_bytes(content)
        try:
            with reading(path):
                read_bytes(path, limits.request_bytes)
            _check_unpacked_size(path, limits.upload_bytes)
            yield path
        except TooLargeError as error:
            raise HTTPException(413, error.reason) from None


def _check_unpacked_size(path: Path, most: int) -> None:
    # The reader explains what is wrong with any other file.
    with suppress(BadZipFile, NotImplementedError, UnicodeError), ZipFile(path) as workbook:
        if sum(part.file_size for part in workbook.infolist()) > most:
            raise TooLargeError(f"Unpacked, the workbook is over the limit of {size_text(most)}.")


def evidence_in(path: Path, model: Model, **options: Any) -> dict[str, Any]:
    return {"evidence": load_evidence(path, model, **options)}


def cases_in(
    path: Path, model: Model, most: int, carry: Sequence[str], **options: Any
) -> list[dict[str, Any]]:
    with closing(read_cases(path, model, carry=carry, **options)) as table:
        cases = list(islice(table, most + 1))
    if len(cases) > most:
        raise HTTPException(413, f"The table has more than {most:,} cases, which is the limit.")
    columns = {
        at: name
        for at, name in table.header.findings.items()
        if model.lookup.states(model.index(name)).intervals
    }
    return [
        {
            "line": case.line,
            "id": case.id,
            "carried": case.carried,
            "evidence": case.evidence,
            "measured": _measured(case, columns, model),
            "error": case.error and case.error.reason,
        }
        for case in cases
    ]


def _measured(case: Case, columns: dict[int, str], model: Model) -> dict[str, str]:
    """The cells of these columns that name no state, and as typed findings give the same one."""
    measured = {}
    for at, name in columns.items():
        if case.evidence and name in case.evidence:
            text, names = case.cells[at].strip(), model.lookup.states(model.index(name)).names
            with suppress(InputError):
                if not names.match(text) and find_state(model, name, text) == case.evidence[name]:
                    measured[name] = text
    return measured
