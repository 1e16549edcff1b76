"""A running query on stderr: a line for each improvement, and on a terminal the time left."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from time import monotonic
from typing import Any

from anytime_mpe.cli.terminal import is_interactive, printable, tell, write_json
from anytime_mpe.diagnosis.result import Diagnosis
from anytime_mpe.model.posteriors import Posteriors
from anytime_mpe.model.result import Result
from anytime_mpe.query import Query
from anytime_mpe.report.diagnosis import named
from anytime_mpe.report.wording import duration, log10, percentage, score

# Thousands of improvements make a short log when each line is this much later than the last.
LINE_SPACING = 1.15
BAR_WIDTH = 20


def follow(query: Query[Any], stream: bool, quiet: bool) -> bool:
    """Show the estimates until the query ends. Returns False if the user ended it."""
    log = ImprovementLog()
    try:
        with nullcontext() if quiet else countdown(query):
            for estimate in query:
                if stream:
                    write_json(estimate.to_dict(brief=True) | {"final": False})
                if not quiet:
                    log.add(estimate)
    except KeyboardInterrupt:
        query.cancel()
        tell("Interrupted. This is the best answer so far.")
        return False
    if not quiet:
        log.add(query.result(), final=True)
    if warning := query.result().why_not_repeatable:
        tell(f"Warning: {warning}")
    return True


class ImprovementLog:
    def __init__(self) -> None:
        self._next_at = 0.0
        self._last = ""

    def add(self, estimate: Result | Posteriors | Diagnosis, final: bool = False) -> None:
        if isinstance(estimate, Diagnosis):
            if estimate.final or not estimate.faults:  # the answer itself comes next
                return
            elapsed, solver = estimate.elapsed, None
        elif isinstance(estimate, Posteriors):
            elapsed, solver = estimate.elapsed, estimate.solver
        elif estimate.trace:
            elapsed, solver = estimate.trace[-1].elapsed, estimate.trace[-1].solver
        else:
            return
        if (figures := _figures(estimate)) != self._last and (
            final or estimate.elapsed >= self._next_at
        ):
            self._last, self._next_at = figures, estimate.elapsed * LINE_SPACING
            tell(f"{duration(elapsed):>9}  {figures}  {solver or ''}".rstrip())


@contextmanager
def countdown(query: Query[Any]) -> Iterator[None]:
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
            Text(printable(_figures(best)), "bold"),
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


def _figures(estimate: Result | Posteriors | Diagnosis) -> str:
    if isinstance(estimate, Diagnosis):
        for fault in estimate.faults[:1]:
            chance = percentage(fault.probability or 0.0, estimate.posteriors.exact)
            return f"{named(fault)}  {chance}"
        return "no fault ranked yet"
    if isinstance(estimate, Result):
        return f"best {score(estimate):>10}  bound {log10(estimate.log10_upper_bound):>10}"
    value, (lower, upper) = estimate.log10_evidence, estimate.log10_evidence_bounds
    if lower == upper:
        return f"log10 P(e) {log10(lower)}"
    about = "" if value is None else f"about {log10(value)}, "
    return f"log10 P(e) {about}bounds {log10(lower)} and {log10(upper)}"
