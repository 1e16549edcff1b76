"""``anytime-mpe tune``: an initialiser and a cutoff for one model."""

import math
import os
from itertools import count
from pathlib import Path
from typing import Annotated

import typer

from anytime_mpe.cli import groups, options, terminal
from anytime_mpe.cli.options import ExitCode
from anytime_mpe.model.errors import InputError


def tune(
    model_file: options.ModelFile,
    *,
    cases_file: Annotated[
        Path | None,
        typer.Option("--cases", metavar="FILE", help="Evidence like that of the queries to come."),
    ] = None,
    evidence_file: options.EvidenceFile = None,
    no_evidence: options.NoEvidence = False,
    budget: Annotated[
        float,
        typer.Option(parser=options.seconds, metavar="TIME", help="Tune for at most this long."),
    ] = 20.0,
    deadline: Annotated[
        float | None,
        typer.Option(
            parser=options.seconds,
            metavar="TIME",
            help="Seek the best chance within this time on the workers, not the least mean work.",
        ),
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", metavar="FILE", help="By default a new MODEL.profile.json here."
        ),
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace an earlier profile.")] = False,
    plot: Annotated[bool, typer.Option(help="Draw the fits in a PNG beside the profile.")] = True,
    as_json: options.Json = False,
    quiet: options.Quiet = False,
    seed: options.Seed = None,
    workers: options.Workers = None,
    ray: options.Ray = None,
    table: groups.TableOptions,
    reading: groups.Reading,
) -> None:
    """Choose local search's initialiser and cutoff, and save them for `solve --profile`.

    Exit codes: 0 tuned, 2 bad input, 3 impossible evidence, 4 too little time.

    A profile is a JSON file with a version, the model's digest, a solver and max_flips. A query on
    any other model refuses it. Of a table, at most 32 cases are used.
    """
    from anytime_mpe.actors.job_runner import JobRunner
    from anytime_mpe.cli import inputs, outputs
    from anytime_mpe.engine.engine import Engine
    from anytime_mpe.formats.evidence.loading import load_cases
    from anytime_mpe.model.validation import check_count
    from anytime_mpe.policies.tuning import gain, tune
    from anytime_mpe.report.tuning_summary import gain_lines, tuning_fields, tuning_lines

    if cases_file and (evidence_file or no_evidence):
        raise InputError("--cases can't go with --evidence or --no-evidence.")
    if (table.id_column or table.carry) and not cases_file:
        raise InputError("--id-column and --carry need --cases.")
    seed = check_count("--seed", seed or 0, 0, math.inf)
    if cases_file is None:
        case = groups.CaseOptions(None, evidence_file, no_evidence)
        model, *cases = inputs.read_case(model_file, case, reading)
    else:
        model = inputs.read_model(model_file, reading, cases_file)
        cases = load_cases(cases_file, model, **table.keywords(reading))
    if not cases:
        raise InputError("There are no cases in it.", cases_file)
    output = output or _default_output(model_file, force)
    plot_file = _plot_file(output) if plot and outputs.can_plot() else None
    for path in filter(None, (output, plot_file)):
        outputs.check_not_input(path, model_file, cases_file, evidence_file)
        _check_output(path, force)

    def announce(stage: str) -> None:
        if not quiet:
            terminal.tell(f"{stage}...")

    try:
        with Engine(workers, ray=ray) as engine, JobRunner(workers, ray=ray) as jobs:
            tuned = tune.tune(
                model,
                cases,
                engine.solve,
                jobs,
                seconds=budget * (1 - gain.BUDGET_SHARE),
                deadline=deadline,
                seed=seed,
                announce=announce,
            )
            announce("Comparing with the default plan")
            used, seconds = [own.sample.case for own in tuned.cases], budget * gain.BUDGET_SHARE
            gained = gain.measure_gain(model, used, tuned.profile, engine.solve, seconds, deadline)
    except tune.TuningError as error:
        terminal.tell(f"Error: {error}{'' if error.impossible else ' Try a larger --budget.'}")
        raise typer.Exit(ExitCode.IMPOSSIBLE if error.impossible else ExitCode.NO_ANSWER) from None

    _check_output(output, force)  # a file may have appeared while tuning
    outputs.write_bytes(output, tuned.profile.to_json())
    if plot_file:
        from anytime_mpe.report.restart_plots import tuning_figure

        image = outputs.png(tuning_figure(tuned), dpi=120)
        _check_output(plot_file, force)
        outputs.write_bytes(plot_file, image)
    if as_json:
        files = {"profile": str(output), "plot": str(plot_file) if plot_file else None}
        terminal.write_json(tuning_fields(tuned, gained) | files)
    else:
        saved = f"Saved {output}{f' and {plot_file}' if plot_file else ''}."
        terminal.write(*tuning_lines(tuned, len(cases)), *gain_lines(gained), saved)


def _default_output(model_file: Path, force: bool) -> Path:
    from anytime_mpe.formats.source import uncompressed_name

    stem = Path(uncompressed_name(model_file.name)).stem
    paths = (Path(f"{stem}.profile{f'-{n}' if n > 1 else ''}.json") for n in count(1))
    return next(
        path
        for path in paths
        if force or not (os.path.lexists(path) or os.path.lexists(_plot_file(path)))
    )


def _plot_file(output: Path) -> Path:
    return Path(f"{str(output).removesuffix('.json')}.png")


def _check_output(path: Path, force: bool) -> None:
    """Fail now, not after the time has been spent."""
    from anytime_mpe.cli.outputs import check_writable

    check_writable(path, overwrite=True)
    if os.path.lexists(path) and not force:
        raise InputError("The file exists. Choose another --output, or add --force.", path)
