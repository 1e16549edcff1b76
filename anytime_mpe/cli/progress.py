"""The progress of a long command."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from anytime_mpe.cli import terminal

LINES_PER_STAGE = 10


@contextmanager
def progress_bars(quiet: bool) -> Iterator[Callable[[str, int, int], None]]:
    """A bar for each stage on a terminal, and elsewhere a few lines."""
    if quiet or not terminal.is_interactive(sys.stderr):
        begun: set[str] = set()

        def tell(stage: str, done: int, total: int) -> None:
            is_due = total and (
                stage not in begun or (total - done) % -(-total // LINES_PER_STAGE) == 0
            )
            if is_due and not quiet:
                terminal.tell(f"{stage}: {done:,} of {total:,}")
            begun.add(stage)

        yield tell
        return
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress, TaskID

    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=Console(file=sys.stderr), refresh_per_second=2) as bars:
        tasks: dict[str, TaskID] = {}

        def advance(stage: str, done: int, total: int) -> None:
            if stage not in tasks:
                tasks[stage] = bars.add_task(stage, total=total, completed=done)
            bars.update(tasks[stage], completed=done)

        yield advance
