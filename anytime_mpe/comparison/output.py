"""A comparison's output folder, in which nothing is replaced that can't be written again."""

import logging
import re
from collections.abc import Set
from itertools import count
from pathlib import Path
from typing import Any

from anytime_mpe import options
from anytime_mpe.comparison.results import FILES, RUNS_FILE
from anytime_mpe.jobs.journal import is_journal
from anytime_mpe.jobs.run_records import RUN_JOURNAL
from anytime_mpe.model.errors import InputError
from anytime_mpe.report.wording import counted

_KEY = re.compile(r"\b[0-9a-f]{32}\b")
_log = logging.getLogger("anytime_mpe")


def output_folder(given: Any) -> Path:
    folder = Path(options.path("output", given))
    if folder.exists() and not folder.is_dir():
        raise InputError("This is a file. Name a folder.", folder)
    if (journal := folder / RUN_JOURNAL).exists():
        if not is_journal(journal):
            raise InputError(
                "This is no journal of a comparison. Write to another folder.", journal
            )
    else:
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
