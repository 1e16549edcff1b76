"""``anytime-mpe batch``: an answer for each row of a table."""

import sys
from pathlib import Path
from time import monotonic
from typing import Annotated, BinaryIO, Literal, cast

import typer

from anytime_mpe.cli import options, terminal
from anytime_mpe.cli.options import ExitCode
from anytime_mpe.model.errors import InputError
from anytime_mpe.report.wording import NOT_MARGINAL_MAP, counted, duration


def batch(
    model_file: options.ModelFile,
    cases: Annotated[
        Path,
        typer.Argument(
            metavar="CASES", help="CSV, .xlsx or .cas: a column per variable, a row per case."
        ),
    ],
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
    id_column: options.IdColumn = None,
    carry: options.Carry = None,
    deadline: options.DeadlineOrWork = None,
    work: options.Work = None,
    over: options.Over = None,
    of: options.Of = None,
    faults: options.Faults = None,
    normal: options.Normal = None,
    observable: options.Observable = None,
    costs: options.Costs = None,
    roles_file: options.RolesFile = None,
    top_k: options.TopK = 1,
    show: options.Show = None,
    posterior: Annotated[
        bool, typer.Option("--posterior", help="Add log10 P(x | e); about doubles the time.")
    ] = False,
    quiet: options.Quiet = False,
    gap: options.Gap = None,
    target: options.Target = None,
    solvers: options.Solvers = None,
    portfolio: options.Portfolio = None,
    profile: options.Profile = None,
    selectors: options.Selectors = None,
    seed: options.Seed = None,
    at_once: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="How many cases share the workers.")
    ] = None,
    workers: options.Workers = None,
    memory_limit: options.MemoryLimit = None,
    ray: options.Ray = None,
    table_order: options.TableOrder = None,
    steps: options.Steps = None,
    encoding: options.Encoding = None,
    model_encoding: options.ModelEncoding = None,
    sheet: options.Sheet = None,
) -> None:
    """Answer each row of a table of cases. An empty cell is unobserved.

    The id and the carried columns are copied to the output. With --faults or --roles, each
    answer is a diagnosis, and a fault's column is copied too, unless that fault is observable.

    A bad or impossible row gets its own status and reason, and the others go on. Exit codes:
    2 bad input or a bad row, 4 a row with no answer in time, otherwise 0.
    """
    from anytime_mpe.batch.answers import BAD_ROW
    from anytime_mpe.batch.files import format_of, write_answers
    from anytime_mpe.cli.inputs import read_model
    from anytime_mpe.cli.outputs import check_not_input
    from anytime_mpe.cli.roles import read_roles
    from anytime_mpe.cli.tally import tally
    from anytime_mpe.engine import Engine
    from anytime_mpe.report.diagnosis import normal_line

    if as_json and format not in (None, "jsonl"):
        raise InputError(f"--json can't go with --format {format}.")
    if output == Path("-"):
        output = None
    if output is not None:
        check_not_input(output, model_file, cases, portfolio, profile, selectors, roles_file)
    elif sys.stdout is None:
        raise InputError("Standard output is closed. Name a file with -o.")
    on_screen = output is None and terminal.is_interactive(sys.stdout)
    if on_screen and format == "xlsx":
        raise InputError("A workbook can't be shown here. Name a file with -o.")
    destination = cast(BinaryIO, terminal.Screen()) if on_screen else output or sys.stdout.buffer
    model = read_model(model_file, table_order, encoding, model_encoding, cases, steps=steps)
    is_diagnosis = faults or normal or observable or costs or roles_file
    roles = (
        read_roles(model, faults, normal, roles_file, observable, costs) if is_diagnosis else None
    )
    if roles and not quiet:
        terminal.tell(normal_line(model, roles))
    with Engine(workers, ray=ray, memory_limit=memory_limit, selectors=selectors) as engine:
        started = monotonic()
        try:
            with tally(cases, quiet or on_screen) as count:
                statuses = write_answers(
                    model,
                    cases,
                    destination,
                    deadline,
                    format="jsonl" if as_json else format,
                    resume=resume,
                    overwrite=overwrite,
                    id_column=id_column,
                    carry=carry or (),
                    encoding=encoding,
                    sheet=sheet,
                    over=over or None,
                    of=of or None,
                    roles=roles,
                    show=show or None,
                    posterior=posterior,
                    top_k=top_k,
                    engine=engine,
                    at_once=at_once,
                    on_written=count,
                    solvers=solvers or None,
                    work=work,
                    seed=seed,
                    gap=gap,
                    target=target,
                    portfolio=portfolio,
                    profile=profile,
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
        if show and not over:
            terminal.tell(NOT_MARGINAL_MAP)
    if statuses[BAD_ROW]:
        raise typer.Exit(ExitCode.BAD_INPUT)
    raise typer.Exit(ExitCode.NO_ANSWER if statuses["unknown"] else ExitCode.ANSWER)
