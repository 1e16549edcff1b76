"""A comparison's output folder, in which nothing is replaced that can't be written again."""

import logging
import re
from collections.abc import Iterable, Iterator, Sequence, Set
from itertools import count
from pathlib import Path
from typing import Any

from anytime_mpe.comparison.results import COLUMNS, NAMING, ComparedRuns, row_of
from anytime_mpe.comparison.view import comparison_page
from anytime_mpe.formats.atomic import replacing
from anytime_mpe.jobs.run_records import RUN_JOURNAL, TracedStep
from anytime_mpe.model.errors import InputError
from anytime_mpe.queries import options
from anytime_mpe.report.cells import Cell, Seconds, csv_cell
from anytime_mpe.report.wording import counted

RUNS_FILE, TRACES_FILE, REPORT_FILE = FILES = ("runs.csv", "traces.csv", "report.html")
_TIMES = ("time_to_best", "elapsed", "cpu_seconds")
_KEY = re.compile(r"\b[0-9a-f]{32}\b")
_log = logging.getLogger("anytime_mpe")


def output_folder(given: Any) -> Path:
    folder = Path(options.path("output", given))
    if folder.exists() and not folder.is_dir():
        raise InputError("This is a file. Name a folder.", folder)
    if not (folder / RUN_JOURNAL).exists():
        for path in (folder / name for name in FILES):
            if path.exists():
                raise InputError("This would be replaced. Write to another folder.", path)
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def set_aside(folder: Path, stale: Set[str]) -> None:
    """Move away the tables and the report, if they show runs with these keys."""
    table = folder / RUNS_FILE
    if not (stale and table.is_file()):
        return
    if shown := stale & set(_KEY.findall(table.read_text("latin-1"))):
        names = (folder / f"earlier-{number}" for number in count(1))
        (earlier := next(path for path in names if not path.exists())).mkdir()
        for name in filter(lambda name: (folder / name).exists(), FILES):
            (folder / name).rename(earlier / name)
        _log.warning(
            "Note: the last comparison here had %s of other instances, entrants, settings or "
            "code. Its tables and report are now in %s.",
            counted(len(shown), "run"),
            earlier,
        )


def write_files(compared: ComparedRuns, folder: Path) -> None:
    """The tables and the report, in place of those in an `output_folder`."""
    rows = (row_of(run).values() for run in compared.runs)
    steps = (
        [*(getattr(record, name) for name in NAMING), *step]
        for record, *_ in compared.runs
        for step in record.trace
    )
    _write(folder / RUNS_FILE, _csv_lines(COLUMNS, rows))
    _write(folder / TRACES_FILE, _csv_lines((*NAMING, *TracedStep._fields), steps))
    _write(folder / REPORT_FILE, [comparison_page(compared)])


def _cell(name: str, value: Any) -> str:
    if type(value) is int:
        return str(value)  # a float's digits would round a long seed
    return csv_cell(Seconds(value) if name in _TIMES and value is not None else value)


def _csv_lines(heads: Sequence[str], rows: Iterable[Iterable[Cell]]) -> Iterator[str]:
    yield ",".join(heads) + "\n"
    yield from (",".join(map(_cell, heads, row)) + "\n" for row in rows)


def _write(path: Path, parts: Iterable[str]) -> None:
    with replacing(path) as draft, draft.open("w", -1, "utf-8", "backslashreplace", "") as file:
        file.writelines(parts)
