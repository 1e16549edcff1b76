"""``anytime-mpe train``: selectors from a training file."""

import json
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from anytime_mpe.cli import options, terminal
from anytime_mpe.cli.options import ExitCode
from anytime_mpe.cli.progress import progress_bars
from anytime_mpe.model.errors import InputError

PLOTS = ("trees.png", "ranks.png")


def train(
    configuration_file: Annotated[
        Path, typer.Argument(metavar="CONFIG", help="A YAML file such as configs/training.yaml.")
    ],
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FOLDER", help="By default CONFIG-output, here."),
    ] = None,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace the selectors of a finished training.")
    ] = False,
    plot: Annotated[bool, typer.Option(help="Draw the learned trees and the ranks.")] = True,
    as_json: options.Json = False,
    quiet: options.Quiet = False,
    workers: options.Workers = None,
    ray: options.Ray = None,
    carry: options.Carry = None,
    table_order: options.TableOrder = None,
    encoding: options.FolderEncoding = None,
    model_encoding: options.FolderModelEncoding = None,
) -> None:
    """Learn which solvers to run, and save that for `solve --selectors`.

    After an interruption, the same command goes on from the runs that had finished.

    It writes selectors.json, and summary.json with how well each learner did. A run is reused only
    by the same code of this package.
    """
    import msgspec

    from anytime_mpe.actors.job_runner import JobRunner
    from anytime_mpe.cli import outputs
    from anytime_mpe.cli.inputs import load_model
    from anytime_mpe.policies.training import pipeline
    from anytime_mpe.policies.training.configuration import load_configuration
    from anytime_mpe.policies.training.sources import in_folder
    from anytime_mpe.report.training_summary import training_fields, training_lines

    configuration = load_configuration(configuration_file)
    plot = plot and outputs.can_plot()
    folder = output or Path(f"{configuration_file.stem}-output")
    if folder.is_file():
        raise InputError("This is a file. Name a folder.", folder)
    folder.mkdir(parents=True, exist_ok=True)
    files = [folder / name for name in ("selectors.json", "summary.json", *PLOTS * plot)]
    for path in files:
        outputs.check_not_input(path, configuration_file)
        outputs.check_writable(path, overwrite)
    outputs.check_not_input(journal := folder / "runs.jsonl", configuration_file)

    load = partial(
        load_model, table_order=table_order, encoding=model_encoding, option="--model-encoding"
    )
    read_folder = partial(in_folder, load=load, encoding=encoding, carry=carry or ())
    try:
        with JobRunner(workers, ray=ray) as jobs, progress_bars(quiet) as progress:
            training = pipeline.train(
                configuration, configuration_file.parent, journal, jobs, progress, read_folder
            )
    except KeyboardInterrupt:
        terminal.tell(f"Interrupted. The same command goes on from the runs in {journal}.")
        raise typer.Exit(ExitCode.INTERRUPTED) from None

    fields, images = training_fields(training), []
    if plot:
        from anytime_mpe.report.training_plots import ranks_figure, trees_figure

        images = [outputs.png(draw(training), dpi=110) for draw in (trees_figure, ranks_figure)]
    outputs.write_text(files[0], training.selectors.to_json(msgspec.to_builtins(configuration)))
    outputs.write_text(files[1], json.dumps(fields, indent=2) + "\n")
    for path, image in zip(files[2:], images, strict=True):
        outputs.write_bytes(path, image)
    if as_json:
        terminal.write_json(fields | {"files": list(map(str, files))})
    else:
        terminal.write(*training_lines(training), f"Saved {', '.join(map(str, files))}.")
