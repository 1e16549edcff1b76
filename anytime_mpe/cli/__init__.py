"""The ``anytime-mpe`` command.

Each command's file imports the rest of the package inside its function, so that ``--help`` waits
for neither NumPy nor Numba. A command reports bad input by raising `InputError`.
"""

import atexit
import gc
import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module
from typing import Annotated, NoReturn

import typer

from anytime_mpe.cli import terminal
from anytime_mpe.cli.groups import with_groups
from anytime_mpe.cli.options import ExitCode
from anytime_mpe.model.errors import InputError
from anytime_mpe.version import VERSION

YOUNG_OBJECTS = 200_000
COMMANDS = (
    *(
        "diagnose",
        "troubleshoot",
        "solve",
        "posteriors",
        "batch",
        "filter",
        "evaluate",
        "inspect",
        "serve",
        "convert",
    ),
    *("compare", "tune", "train", "node", "precompile"),
)


def app_with(commands: Sequence[str] = COMMANDS) -> typer.Typer:
    """Each command is the function of that name in the module of that name."""
    app = typer.Typer(
        callback=_overview,
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    for name in commands:
        app.command()(with_groups(getattr(import_module(f"{__name__}.{name}"), name)))
    return app


def _print_version(wanted: bool) -> None:
    if wanted:
        terminal.write(f"anytime-mpe {VERSION}")
        raise typer.Exit


def _overview(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Diagnoses and most probable explanations from a Bayesian network, by a deadline."""


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command, by default this process's own, and exit with its code."""
    if arguments is None:
        # Numba leaves many long-lived objects. Walking them, while it loads and again at exit,
        # would be a good part of a small command's time.
        gc.set_threshold(YOUNG_OBJECTS)
        atexit.register(gc.freeze)
    # Building all the commands would take as long as a small diagnosis.
    named = [
        word for word in (sys.argv[1:] if arguments is None else arguments)[:1] if word in COMMANDS
    ]
    with terminal.attached():
        try:
            app_with(named or COMMANDS)(arguments, prog_name="anytime-mpe")
        except InputError as error:
            _fail(str(error))
        except OSError as error:
            _discard_unwritable_output()
            _fail(f"{error.filename or 'The output'}: {error.strerror or error}.")


def _fail(message: str) -> NoReturn:
    for line in f"Error: {message}".split("\n"):
        terminal.tell(line)
    sys.exit(ExitCode.BAD_INPUT)


def _discard_unwritable_output() -> None:
    """Python would try once more to write it on the way out, and complain."""
    try:
        sys.stdout.flush()
    except OSError:
        with suppress(OSError):
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
