"""From a file of cases to a file of answers."""

import os
from collections import Counter
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO, Unpack, cast

from anytime_mpe.batch.answers import MOST_AT_ONCE, CaseAnswer, answer_cases
from anytime_mpe.batch.blocks import SolvedRows, answer_table
from anytime_mpe.batch.checksums import Checksums
from anytime_mpe.batch.columns import AnswerColumns, needs_intervals
from anytime_mpe.batch.layouts import CsvLayout, JsonLinesLayout, RowLayout
from anytime_mpe.batch.resume import has_header, skip_answered
from anytime_mpe.batch.workbook import MOST_COLUMNS, MOST_ROWS, check_fits, new_sheet
from anytime_mpe.engine.engine import Engine
from anytime_mpe.formats.atomic import is_same_file, lock, replacing
from anytime_mpe.formats.case_tables.opening import line_count
from anytime_mpe.formats.cases import CaseTable, read_cases
from anytime_mpe.formats.source import FilePath, placed
from anytime_mpe.model.errors import InputError
from anytime_mpe.model.model import Model
from anytime_mpe.model.result import Status
from anytime_mpe.model.validation import check_count
from anytime_mpe.questions.choosing import AnyKeywords, table_question
from anytime_mpe.questions.question import Question

_FORMATS = {"": "csv", ".csv": "csv", ".txt": "csv", ".xlsx": "xlsx"}
_FORMATS |= {".jsonl": "jsonl", ".ndjson": "jsonl", ".json": "jsonl"}


def write_answers(
    model: Model,
    cases: FilePath,
    output: FilePath | BinaryIO,
    deadline: float | None = None,
    *,
    format: str | None = None,
    resume: bool = False,
    overwrite: bool = False,
    id_column: str | None = None,
    carry: Sequence[str] = (),
    encoding: str | None = None,
    sheet: str | None = None,
    engine: Engine | None = None,
    at_once: int | None = None,
    on_written: Callable[[CaseAnswer | SolvedRows], object] | None = None,
    **options: Unpack[AnyKeywords],
) -> Counter[str]:
    """Answer each row of ``cases``, writing as they finish. Returns the count of each status.

    Parameters
    ----------
    output
        A path, or a binary stream.
    format
        ``csv``, ``jsonl`` or ``xlsx``; by default from the output's suffix.
    resume, overwrite
        What to do with an output that exists. Without either, it is an error. An output that is
        overwritten stays whole until the run ends or is interrupted.
    at_once
        How many cases share the workers. By default several do while they are quickly proved.
    on_written
        Called after each row, or run of rows, is written.

    **options
        As for `solve_cases`. With explanations, ``show`` has the variables to write, as names or
        patterns, and ``posterior=True`` adds log10 P(x | e), which about doubles the time.
    """
    reading = {"id_column": id_column, "carry": carry, "encoding": encoding, "sheet": sheet}
    question = table_question(model, deadline, options)
    writing = format, resume, overwrite, engine, at_once, on_written
    return write_table(question, cases, output, reading, *writing)


def write_table(
    question: Question[Any],
    cases: FilePath,
    output: FilePath | BinaryIO,
    reading: dict[str, Any],
    format: str | None,
    resume: bool,
    overwrite: bool,
    engine: Engine | None,
    at_once: int | None,
    on_written: Callable[[CaseAnswer | SolvedRows], object] | None,
) -> Counter[str]:
    """`write_answers` for a question that is checked. ``reading`` is for `read_cases`."""
    path = Path(output) if isinstance(output, str | os.PathLike) else None
    if resume and (overwrite or path is None):
        raise InputError("Resuming needs an output file, and can't go with overwriting it.")
    if path is not None and is_same_file(path, cases):
        raise InputError("The answers can't go into the file of cases.", path)
    format = format_of(format, path)
    if resume and format == "xlsx":
        raise InputError("A workbook can't be resumed. Write to a .csv file instead.", path)
    if at_once is not None:
        check_count("at_once", at_once, 1, MOST_AT_ONCE)
    asked = question.columns()
    checksums = Checksums(question.model, asked.settings())
    read = partial(read_cases, cases, question.given_model, labels=asked.labels, **reading)
    with ExitStack() as stack:
        table = stack.enter_context(closing(read()))
        with_intervals = partial(AnswerColumns, asked, table.header, checksums)
        columns, plain = with_intervals(needs_intervals(question, asked)), with_intervals(False)
        # A sheet may have no room for intervals, and an earlier release's file has none.
        is_too_wide = format == "xlsx" and len(columns.names) > MOST_COLUMNS
        if is_too_wide or (resume and path and has_header(path, CsvLayout(plain))):
            columns = plain
        engine = engine or stack.enter_context(Engine())
        # The engine's defaults must fit before a file is replaced.
        question.circuit(engine.dispatcher)
        statuses: Counter[str] = Counter()
        file = cast(BinaryIO, output)
        form: Any
        if format == "xlsx":
            if (line_count(cases) or 0) > MOST_ROWS:
                check_fits(_case_count(read()), MOST_ROWS, "cases")
            if path is not None:
                file = stack.enter_context(_opened_whole(path, overwrite))
            form = stack.enter_context(new_sheet(columns, file))
            write = form.write
        else:
            form = CsvLayout(columns) if format == "csv" else JsonLinesLayout(asked, checksums)
            if path is not None:
                file = stack.enter_context(_opened(path, resume, overwrite))
            statuses = _begin(file, path if resume else None, form, table, checksums)
            write = partial(_write_lines, file)

        answers: Generator[CaseAnswer | SolvedRows, None, None]
        if os.path.isfile(cases):
            blocks, texts = asked.blocks(format == "jsonl"), None if format == "xlsx" else form.rows
            answers = answer_table(question, table.read_block, engine, at_once, blocks, texts)
        else:  # a pipe's next row may be long in coming
            answers = answer_cases(question, table, engine, at_once or 1)
        for answer in stack.enter_context(closing(answers)):
            if isinstance(answer, CaseAnswer):
                write([form.row(answer)])
                statuses[answer.status] += 1
            else:
                if not answer.start:
                    rows = answer.texts or form.rows(answer.solved)
                write(rows[answer.start : answer.stop])
                statuses[Status.OPTIMAL.value] += answer.stop - answer.start
            if on_written is not None:
                on_written(answer)
    return statuses


def _begin(
    file: BinaryIO, resumed: Path | None, layout: RowLayout, table: CaseTable, checksums: Checksums
) -> Counter[str]:
    """Leave ``file`` ready for the next row, and return the statuses that it has."""
    statuses: Counter[str] = Counter()
    if resuming := resumed is not None and resumed.is_file():
        try:
            statuses = skip_answered(file, layout, table, checksums)
        except InputError as error:
            raise placed(error, resumed, None) from None
    if not (resuming and file.tell()):
        file.write(layout.header.encode())
        file.flush()
    return statuses


def _write_lines(file: BinaryIO, rows: list[str]) -> None:
    file.write("\n".join([*rows, ""]).encode())
    file.flush()


def _case_count(table: CaseTable) -> int:
    blocks = iter(partial(table.read_block, 512), None)
    return sum(len(block.lines) + len(block.others) for block in blocks)


def format_of(format: str | None, path: Path | None) -> str:
    format = format or _FORMATS.get("" if path is None else path.suffix.lower())
    if format is None or format not in _FORMATS.values():
        raise InputError("Answers are .csv, .jsonl or .xlsx. Name one as the format.", path)
    return format


@contextmanager
def _opened(path: Path, resume: bool, overwrite: bool) -> Iterator[BinaryIO]:
    regular = path.is_file()
    filled = regular and path.stat().st_size > 0
    if filled and not (resume or overwrite):
        raise InputError("The file exists. Use --resume to continue it, or --overwrite.", path)
    with _writing(path):
        if filled and overwrite:
            with _replacement(path) as file:
                yield file
        else:
            with path.open("r+b" if regular else "wb" if path.exists() else "x+b") as opened:
                if path.is_file():
                    lock(opened, path)
                yield cast(BinaryIO, opened)


@contextmanager
def _opened_whole(path: Path, overwrite: bool) -> Iterator[BinaryIO]:
    """The file appears or changes only if the block succeeds."""

    def check_free() -> None:
        if not overwrite and path.is_file() and path.stat().st_size:
            raise InputError("The file exists. Use --overwrite to replace it.", path)

    check_free()
    with _writing(path), replacing(path) as draft, draft.open("wb") as file:
        yield file
        if draft != path:
            check_free()  # another may have appeared meanwhile


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InputError(f"The file can't be written: {error.strerror or error}.", path) from None


@contextmanager
def _replacement(path: Path) -> Iterator[BinaryIO]:
    """After Ctrl-C too the new rows take the old ones' place, so that the run can be resumed."""
    interrupt = None
    with replacing(path) as draft, path.open("r+b") as old:
        lock(old, path)
        with draft.open("wb") as file:
            try:
                yield file
            except KeyboardInterrupt as error:
                interrupt = error
    if interrupt:
        raise interrupt
