"""What `compare` returns, and its files."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

from anytime_mpe.batch.cells import Cell, Seconds, csv_cell
from anytime_mpe.comparison.losses import JudgedRun
from anytime_mpe.comparison.ranking import RankedRuns
from anytime_mpe.comparison.view import comparison_page
from anytime_mpe.formats.atomic import replacing
from anytime_mpe.jobs.run_records import RUN_RECORD_VERSION, TracedStep
from anytime_mpe.model.result import strict_json

RUNS_FILE, TRACES_FILE, REPORT_FILE = FILES = ("runs.csv", "traces.csv", "report.html")
_NAMING = ("instance", "entrant", "deadline", "work_limit", "seed")
_TRACED = (*_NAMING, *TracedStep._fields)
_COLUMNS = (
    *_NAMING,
    *("status", "proved", "score", "score_is_exact", "lower_bound", "upper_bound", "loss"),
    *("time_to_best", "work_to_best", "elapsed", "work", "cpu_seconds", "timed_out", "repeatable"),
    *("solver", "error", "faults", "question", "top_k", "workers", "memory_limit", "host"),
    *("model_digest", "entrant_digest", "package_version", "key", "version"),
)
_TIMES = ("time_to_best", "elapsed", "cpu_seconds")


class ComparedRuns(RankedRuns):
    """The runs of a comparison, with their tables and report."""

    @cached_property
    def rows(self) -> list[dict[str, Any]]:
        """Those of ``runs.csv``, as for ``pandas.DataFrame``."""
        return list(map(_row, self.runs))

    @cached_property
    def summary(self) -> list[dict[str, Any]]:
        """For each deadline, a row for each entrant by mean rank, and one for the virtual best."""
        return [row for standings in self.standings for row in standings.summary()]

    def save(self, folder: str | PathLike[str]) -> None:
        """Write ``runs.csv``, ``traces.csv`` and ``report.html``, in place of any there."""
        Path(folder).mkdir(parents=True, exist_ok=True)
        _write(
            Path(folder, RUNS_FILE), _csv_lines(_COLUMNS, (_row(run).values() for run in self.runs))
        )
        _write(Path(folder, TRACES_FILE), _csv_lines(_TRACED, self._improvements()))
        _write(Path(folder, REPORT_FILE), [comparison_page(self)])

    def _improvements(self) -> Iterator[list[Cell]]:
        for record, *_ in self.runs:
            naming = [getattr(record, name) for name in _NAMING]
            yield from ([*naming, *step] for step in record.trace)

    def __repr__(self) -> str:
        return f"<{len(self.runs):,} runs of {', '.join(self.entrants)} on {self.title}>"


def _row(run: JudgedRun) -> dict[str, Any]:
    own = {
        "loss": strict_json(run.loss),
        "time_to_best": run.time_to_best,
        "work_to_best": run.work_to_best,
        "faults": " ".join(run.record.faults) or None,
        "version": RUN_RECORD_VERSION,
    }
    return {name: own[name] if name in own else getattr(run.record, name) for name in _COLUMNS}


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
