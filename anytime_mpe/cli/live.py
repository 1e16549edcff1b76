"""A running query on stderr: a line for each improvement, and on a terminal the time left."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from time import monotonic
from typing import Any

from anytime_mpe.cli.terminal import is_interactive, printable, tell, write_json
from anytime_mpe.queries.query import Query
from anytime_mpe.questions.question import LiveLine, Question
from anytime_mpe.report.wording import duration

# Thousands of improvements make a short log when each line is this much later than the last.
LINE_SPACING = 1.15
BAR_WIDTH = 20


def follow(question: Question[Any], query: Query[Any], stream: bool, quiet: bool) -> bool:
    """Show the estimates until the query ends. Returns False if the user ended it."""
    log = ImprovementLog()
    try:
        with nullcontext() if quiet else countdown(question, query):
            for estimate in query:
                if stream:
                    write_json(estimate.to_dict(brief=True) | {"final": False})
                if not quiet and estimate.elapsed >= log.next_at:
                    log.add(question.progress(estimate), estimate.elapsed)
    except KeyboardInterrupt:
        query.cancel()
        tell("Interrupted. This is the best answer so far.")
        return False
    result = query.result()
    if not quiet:
        log.add(question.progress(result), result.elapsed)
    if warning := result.why_not_repeatable:
        tell(f"Warning: {warning}")
    return True


class ImprovementLog:
    def __init__(self) -> None:
        self.next_at = 0.0
        self._last = ""

    def add(self, progress: LiveLine, elapsed: float) -> None:
        if progress.at is not None and progress.text != self._last:
            self._last, self.next_at = progress.text, elapsed * LINE_SPACING
            tell(f"{duration(progress.at):>9}  {progress.text}  {progress.solver or ''}".rstrip())


@contextmanager
def countdown(question: Question[Any], query: Query[Any]) -> Iterator[None]:
    """Keep a line with the best value, the bound and the time left at the foot of a terminal."""
    if not is_interactive(sys.stderr):
        yield
        return
    from rich.console import Console
    from rich.live import Live
    from rich.progress_bar import ProgressBar
    from rich.table import Table
    from rich.text import Text

    started = monotonic()

    def line() -> Table:
        best, whole = query.best(), query.deadline
        used = min(monotonic() - started, whole)
        left = f"{whole - used:4.1f} s left"
        if best.work_limit:
            whole, used = best.work_limit, min(best.work, best.work_limit)
            left = f"{1 - used / whole:4.0%} of the work left"
        row = Table.grid(padding=(0, 2))
        row.add_row(
            Text(left, "bold"),
            Text(printable(question.progress(best).text), "bold"),
            ProgressBar(whole, used, BAR_WIDTH),
        )
        return row

    console = Console(file=sys.stderr, markup=False, emoji=False, highlight=False)
    with Live(
        console=console,
        get_renderable=line,
        refresh_per_second=10,
        transient=True,
        redirect_stdout=is_interactive(sys.stdout),
    ):
        yield
