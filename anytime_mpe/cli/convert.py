"""``anytime-mpe convert``: a model in another format."""

from pathlib import Path
from typing import Annotated

import typer

from anytime_mpe.cli import options, terminal
from anytime_mpe.cli.groups import Reading


def convert(
    model_file: options.ModelFile,
    output: Annotated[
        Path, typer.Argument(metavar="OUTPUT", help="A .bif or .uai file; add .gz to compress.")
    ],
    overwrite: options.Overwrite = False,
    table_order: options.TableOrder = None,
    steps: options.Steps = None,
    mission_time: options.MissionTime = None,
    encoding: options.Encoding = None,
) -> None:
    """Write a model as BIF or UAI."""
    from anytime_mpe.cli.inputs import read_model
    from anytime_mpe.cli.outputs import check_not_input, check_writable
    from anytime_mpe.formats.writing import write_model

    check_not_input(output, model_file)
    check_writable(output, overwrite)
    model = read_model(model_file, Reading(table_order, steps, encoding, mission_time=mission_time))
    loss = write_model(model, output, overwrite=True)
    terminal.tell(f"Wrote {output}.")
    if loss:
        terminal.tell(loss)
