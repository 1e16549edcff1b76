"""``anytime-mpe filter``: the posteriors of each time step of a stream, and alarms."""

import io
import sys
from collections.abc import Callable
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, BinaryIO, Literal, cast

import typer

from anytime_mpe.cli import groups, options, terminal
from anytime_mpe.cli.options import ExitCode
from anytime_mpe.model.errors import InputError

if TYPE_CHECKING:
    from anytime_mpe.filtering.following import FollowedRow, StreamFollower

STANDARD = Path("-")
SLOW_SECONDS = 1e-4  # a file's answers that come quicker than this are written a few at a time


def filter(
    model_file: options.ModelFile,
    table_file: Annotated[
        Path,
        typer.Argument(
            metavar="TABLE", help="As for batch, with a row for each step; - for standard input."
        ),
    ],
    *,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help=".csv or .jsonl; or stdout."),
    ] = None,
    format: Annotated[
        Literal["csv", "jsonl"] | None, typer.Option(help="By default from the output's suffix.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="The same as --format jsonl.")] = False,
    report: options.Report = None,
    overwrite: options.Overwrite = False,
    state: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Keep the filter's state in this file.")
    ] = None,
    resume: Annotated[
        bool, typer.Option("--resume", help="Go on from --state. TABLE has the earlier rows too.")
    ] = False,
    append: Annotated[
        bool, typer.Option("--append", help="Go on from --state. TABLE has only new rows.")
    ] = False,
    of: options.Of = None,
    roles: groups.RoleOptions,
    following: groups.Following,
    deadline: Annotated[
        float | None,
        typer.Option(
            "--deadline",
            "-t",
            parser=options.seconds,
            metavar="TIME",
            help="The time for each step, such as 5ms. By default no step is hurried.",
        ),
    ] = None,
    table: groups.TableOptions,
    memory_limit: Annotated[
        str | None, typer.Option(metavar="SIZE", help="For the belief. By default 256MB.")
    ] = None,
    quiet: options.Quiet = False,
    reading: groups.Reading,
) -> None:
    """Follow a dynamic network through a table, and answer each row given all rows so far.

    The answers are of the faults and of --of, or else of all variables. An empty cell was not read.
    A column `step` numbers the rows, and a gap in it is skipped steps. A column `do(Belt)` sets
    Belt, as when it is replaced. A fault's column is copied, unless that fault is observable.

    The state is saved about once a second, whenever a pipe runs dry, and at the end. --resume
    checks the earlier rows, and leaves the output as a run without a break would have.

    A bad or impossible row gets its own status and reason, and counts as a step without findings.
    Exit codes: 2 bad input or a bad row, otherwise 0.
    """
    from anytime_mpe.batch.files import format_of
    from anytime_mpe.batch.streams import StreamLayout, StreamWriter
    from anytime_mpe.cli import inputs, outputs
    from anytime_mpe.cli.roles import read_roles
    from anytime_mpe.engine.engine import Engine
    from anytime_mpe.filtering.following import StreamFollower
    from anytime_mpe.filtering.ladder import step_model
    from anytime_mpe.filtering.summary import StreamSummary
    from anytime_mpe.filtering.view import StreamView, stream_page
    from anytime_mpe.formats.stream_tables import StreamTable

    output = None if output == STANDARD else output
    if as_json and format == "csv":
        raise InputError("--json can't go with --format csv.")
    if (chosen := format_of("jsonl" if as_json else format, output)) == "xlsx":
        raise InputError("A stream's answers are .csv or .jsonl.", output)
    if output is None and sys.stdout is None:
        raise InputError("Standard output is closed. Name a file with -o.")
    if reading.steps:
        raise InputError("A filter has no fixed number of steps. Leave out --steps.")
    mode = _mode(state, resume, append, overwrite)
    written = [path for path in (output, state, report) if path]
    if len({path.resolve() for path in written}) < len(written):
        raise InputError("--output, --state and --report need a file each.")
    for path in written:
        outputs.check_not_input(path, model_file, table_file, roles.roles_file)
        outputs.check_writable(path, overwrite or (bool(mode) and path != report))

    model = inputs.read_model(model_file, reading, table_file)
    step = step_model(model)
    known = read_roles(step, roles) if step.marks.faults or any(vars(roles).values()) else None
    asked = [*map(step.name_at, known.faults.tolist() if known else ()), *(of or ())]
    with ExitStack() as stack:
        engine = stack.enter_context(Engine(1, ready=False))
        limits: dict[str, Any] = {
            "memory_limit": memory_limit,
            "cluster_size": following.cluster_size,
        }
        saved = state if mode else None
        stream = engine.filter(model, asked or None, deadline, resume=saved, history=0, **limits)
        stack.enter_context(stream)
        follower = StreamFollower(stream, known, following.alarm, following.clear, deadline)
        pipe = None if table_file.is_file() and table_file != STANDARD else _Pipe(table_file)
        rows = StreamTable(
            "<stdin>" if table_file == STANDARD else table_file,
            step,
            known.labels(step) if known else (),
            step_column=following.step_column,
            pipe=stack.enter_context(io.BufferedReader(cast(Any, pipe))) if pipe else None,
            **table.keywords(reading),
        )
        steps = stack.enter_context(closing(rows)).steps()
        layout = StreamLayout(follower, rows, chosen, deadline is not None or not stream.exact)
        writer, summary = (
            StreamWriter(follower, layout, state),
            StreamSummary(follower, bool(report)),
        )
        writer.resume(steps, rows) if mode == "resume" else writer.go_on()
        on_screen = output is None and terminal.is_interactive(sys.stdout)
        screen = cast(BinaryIO, terminal.Screen()) if on_screen else None
        stack.enter_context(writer.writing(screen or output or sys.stdout.buffer, mode))
        if pipe:
            pipe.before_waiting = writer.save
        notes = [f"It goes on from a saved state, after {stream.steps:,} steps."] * bool(mode)
        is_slow = stream.step_seconds > SLOW_SECONDS
        try:
            for row in steps:
                answer = follower.take(row)
                writer.write(row, answer, pipe is not None or is_slow)
                summary.add(answer)
                if (answer.raised or answer.cleared) and not quiet:
                    _tell_alarms(follower, answer)
        except KeyboardInterrupt:  # perhaps within a step, so the state is not saved now
            terminal.tell("Interrupted." + " --resume or --append goes on." * bool(state))
            notes.append("The run was interrupted.")
            raise typer.Exit(ExitCode.INTERRUPTED) from None
        else:
            writer.save()
        finally:
            if report:
                title = f"{model_file.name} on {Path(rows.path).name}"
                outputs.write_text(report, stream_page(summary, title, notes))
                terminal.tell(f"Wrote {report}.")
    if not quiet:
        view = StreamView(summary)
        terminal.tell(" ".join([view.headline, *notes, *view.notes]))
    raise typer.Exit(ExitCode.BAD_INPUT if summary.statuses["error"] else ExitCode.ANSWER)


def _mode(state: Path | None, resume: bool, append: bool, overwrite: bool) -> str:
    """How the run goes on from its state. It is empty for a run that begins."""
    if resume and append:
        raise InputError("--resume can't go with --append.")
    mode = "resume" * resume + "append" * append
    if state is None:
        if mode:
            raise InputError(f"--{mode} needs --state, with the file that the earlier run had.")
    elif not state.exists():
        if mode:
            terminal.tell(f"Note: there is no {state} yet, so the stream begins here.")
        return ""
    elif not (mode or overwrite) and state.is_file() and state.stat().st_size:
        raise InputError("The state exists. Use --resume, --append or --overwrite.", state)
    return mode


def _tell_alarms(follower: "StreamFollower", row: "FollowedRow") -> None:
    from anytime_mpe.filtering.view import when
    from anytime_mpe.report.chances import with_interval

    assert row.belief is not None and row.chances is not None
    for change, changed in (("Alarm", row.raised), ("Cleared", row.cleared)):
        for at in changed:
            chance = with_interval(row.chances[at], follower.intervals(row.belief)[at])
            terminal.tell(f"{change} at {when(row)}: {follower.series[at].label}, {chance}.")


class _Pipe(io.FileIO):
    """It calls ``before_waiting`` when the last read took all that there was."""

    def __init__(self, path: Path) -> None:
        self.before_waiting: Callable[[], None] = lambda: None
        self._was_full = False
        super().__init__(0 if path == STANDARD else path, closefd=path != STANDARD)

    def readinto(self, buffer: Any) -> int:
        if not self._was_full:
            self.before_waiting()
        count = super().readinto(buffer)
        self._was_full = count == len(buffer)
        return count
