"""``anytime-mpe batch``: an answer for each row of a table."""

import sys
from pathlib import Path
from time import monotonic
from typing import Annotated, BinaryIO, Literal, cast

import typer

from anytime_mpe.cli import groups, options, terminal
from anytime_mpe.cli.options import ExitCode
from anytime_mpe.model.errors import InputError
from anytime_mpe.report.wording import counted, duration


def batch(
    model_file: options.ModelFile,
    cases: Annotated[
        Path,
        typer.Argument(
            metavar="CASES", help="CSV, .xlsx or .cas: a column per variable, a row per case."
        ),
    ],
    *,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help=".csv, .jsonl or .xlsx; or stdout."),
    ] = None,
    format: Annotated[
        Literal["csv", "jsonl", "xlsx"] | None,
        typer.Option(help="By default from the output's suffix."),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="The same as --format jsonl.")] = False,
    resume: Annotated[
        bool, typer.Option("--resume", help="Continue the output of an interrupted run.")
    ] = False,
    overwrite: options.Overwrite = False,
    table: groups.TableOptions,
    asking: groups.AskingOptions,
    explaining: groups.Explaining,
    posterior: Annotated[
        bool, typer.Option("--posterior", help="Add log10 P(x | e); about doubles the time.")
    ] = False,
    of: options.Of = None,
    roles: groups.RoleOptions,
    reasons: groups.Reasons,
    estimating: groups.Estimating,
    quiet: options.Quiet = False,
    solving: groups.Solving,
    at_once: Annotated[
        int | None,
        typer.Option(
            min=1,
            metavar="N",
            help="How many cases share the workers. By default several do while they are "
            "quickly proved, and one that is then not proved is asked again with them all.",
        ),
    ] = None,
    workers: groups.Workers,
    reading: groups.Reading,
) -> None:
    """Answer each row of a table of cases. An empty cell is unobserved.

    The id and the carried columns are copied to the output. With --faults or --roles, each
    answer is a diagnosis, and a fault's column is copied too, unless that fault is observable.

    --resume checks each row's checksum, drops a half-written last row, and goes on. It stops if the
    model, an answered case or an option differs, except for --workers, --ray, --memory-limit and
    --at-once. --overwrite writes to a hidden file, which replaces the output at the end or on
    Ctrl-C.

    A workbook is slow to write, and appears only when it is whole, so it can't be resumed. A sheet
    holds 1,048,575 cases, 16,384 columns and 32,767 characters in a cell.

    A bad or impossible row gets its own status and reason, and the others go on. Exit codes:
    2 bad input or a bad row, 4 a row with no answer in time, otherwise 0.
    """
    from anytime_mpe.batch.answers import BAD_ROW
    from anytime_mpe.batch.files import format_of, write_table
    from anytime_mpe.cli.inputs import read_keywords, read_model
    from anytime_mpe.cli.outputs import check_not_input
    from anytime_mpe.cli.roles import diagnosis_keywords
    from anytime_mpe.cli.tally import tally
    from anytime_mpe.questions.choosing import table_question

    if as_json and format not in (None, "jsonl"):
        raise InputError(f"--json can't go with --format {format}.")
    if output == Path("-"):
        output = None
    if output is not None:
        check_not_input(
            output, model_file, cases, *groups.files_in(explaining, roles, solving, workers)
        )
    elif sys.stdout is None:
        raise InputError("Standard output is closed. Name a file with -o.")
    on_screen = output is None and terminal.is_interactive(sys.stdout)
    if on_screen and format == "xlsx":
        raise InputError("A workbook can't be shown here. Name a file with -o.")
    destination = cast(BinaryIO, terminal.Screen()) if on_screen else output or sys.stdout.buffer
    model = read_model(model_file, reading, cases)
    more = {"of": of or None, "posterior": posterior, **diagnosis_keywords(model, roles, reasons)}
    keywords = read_keywords(model, asking, explaining, estimating, solving) | more
    question = table_question(model, keywords.pop("deadline", None), keywords)
    if not quiet and (note := question.columns().note()):
        terminal.tell(note)
    with workers.engine() as engine:
        started = monotonic()
        try:
            with tally(cases, quiet or on_screen) as count:
                statuses = write_table(
                    question,
                    cases,
                    destination,
                    table.keywords(reading),
                    format="jsonl" if as_json else format,
                    resume=resume,
                    overwrite=overwrite,
                    engine=engine,
                    at_once=at_once,
                    on_written=count,
                )
        except KeyboardInterrupt:
            advice = f" --resume continues {output}." if output else ""
            if format_of("jsonl" if as_json else format, output) == "xlsx":
                advice = " No workbook was written. A .csv file can be resumed."
            terminal.tell(f"Interrupted after {counted(count.rows, 'case')}.{advice}")
            raise typer.Exit(ExitCode.INTERRUPTED) from None
        elapsed = monotonic() - started
    if not quiet:
        earlier = statuses.total() - count.rows
        parts = ", ".join(f"{number:,} {status}" for status, number in statuses.most_common())
        terminal.tell(
            f"{counted(statuses.total(), 'case')} in {duration(elapsed)}"
            + f" ({earlier:,} from the earlier run)" * bool(earlier)
            + (f": {parts}." if parts else ".")
        )
    if statuses[BAD_ROW]:
        raise typer.Exit(ExitCode.BAD_INPUT)
    raise typer.Exit(ExitCode.NO_ANSWER if statuses["unknown"] else ExitCode.ANSWER)
