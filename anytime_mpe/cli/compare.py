"""``anytime-mpe compare``: entrants on a folder of instances."""

from functools import partial
from pathlib import Path
from typing import Annotated, Literal

import typer

from anytime_mpe.cli import options, terminal
from anytime_mpe.cli.options import ExitCode
from anytime_mpe.cli.progress import progress_bars


def compare(
    folder: Annotated[
        Path,
        typer.Argument(
            metavar="FOLDER",
            help="Models, with any .evid, .cases.csv and .query files beside them.",
        ),
    ],
    entrants: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[ENTRANT]...",
            help="`default` for the default plan, a solver, or a file of a portfolio or selectors.",
        ),
    ] = None,
    deadlines: Annotated[
        list[float] | None,
        typer.Option(
            "--deadline",
            "-t",
            parser=options.seconds,
            metavar="TIME",
            help="For each run: 500ms, 2s, 5min; by default 1s. Repeats.",
        ),
    ] = None,
    work: Annotated[
        list[float] | None,
        typer.Option(
            min=1,
            metavar="N",
            help="Limit runs by operations, about 1e9 a second, so that they can be repeated. "
            "Repeats.",
        ),
    ] = None,
    seeds: Annotated[int, typer.Option(min=1, metavar="N", help="Run with seeds 0 to N - 1.")] = 1,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FOLDER", help="By default FOLDER-compared, here."),
    ] = None,
    question: Annotated[
        Literal["mpe", "marginal-map", "posteriors", "evidence"] | None,
        typer.Option(help="By default mpe. marginal-map reads .query files; evidence is P(e)."),
    ] = None,
    over: options.Over = None,
    of: options.Of = None,
    top_k: options.TopK = 1,
    only: Annotated[
        list[str] | None,
        typer.Option(metavar="PATTERN", help="Take only such models, as in 'grid*'. Repeats."),
    ] = None,
    workers: Annotated[int, typer.Option(min=1, metavar="N", help="For each run.")] = 1,
    memory_limit: Annotated[str, typer.Option(metavar="SIZE", help="For each run.")] = "1GB",
    parallel: Annotated[
        int | None,
        typer.Option(min=1, metavar="N", help="Runs at once. By default as many as have room."),
    ] = None,
    ray: options.Ray = None,
    as_json: options.Json = False,
    quiet: options.Quiet = False,
    carry: options.Carry = None,
    table_order: options.TableOrder = None,
    encoding: options.FolderEncoding = None,
    model_encoding: options.FolderModelEncoding = None,
) -> None:
    """Compare solvers, portfolios and the default plan, and write tables and a report.

    After an interruption, the same command goes on from the runs that had finished.

    Links in the folder are followed, and hidden files are passed over. A bad file or row, or a run
    that crashes, gets the status 'error', and the others go on.

    Exit codes: 2 a bad option or every run failed, 130 Ctrl-C, otherwise 0.
    """
    from anytime_mpe.cli.inputs import load_model
    from anytime_mpe.comparison import running
    from anytime_mpe.comparison.output import FILES
    from anytime_mpe.comparison.view import ComparisonView

    target = output or Path(f"{folder.resolve().name}-compared")
    load = partial(
        load_model, table_order=table_order, encoding=model_encoding, option="--model-encoding"
    )
    try:
        with progress_bars(quiet) as progress:
            compared = running.compare(
                folder,
                entrants or ["default"],
                deadlines or None,
                seeds,
                output=target,
                work=work or None,
                question=question,
                over=over,
                of=of,
                top_k=top_k,
                only=only or (),
                workers=workers,
                memory_limit=memory_limit,
                parallel=parallel,
                ray=ray,
                carry=carry or (),
                encoding=encoding,
                load=load,
                progress=progress,
            )
    except KeyboardInterrupt:
        terminal.tell(f"Interrupted. The same command goes on from the runs in {target}.")
        raise typer.Exit(ExitCode.INTERRUPTED) from None

    view, files = ComparisonView(compared), [str(target / name) for name in FILES]
    warnings = list(view.warnings())
    if as_json:
        terminal.write_json({"summary": compared.summary, "warnings": warnings, "files": files})
    else:
        for section in view.sections[::-1]:
            table = section.ranks()
            rows = [table.heads, *(list(map(str, row.cells)) for row in table.rows)]
            terminal.write(section.headline, *terminal.columns(rows), "")
        terminal.write(*warnings, f"Saved {', '.join(files)}.")
    if all(run.record.error for run in compared.runs):
        raise typer.Exit(ExitCode.BAD_INPUT)
