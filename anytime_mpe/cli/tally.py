"""A batch's progress on stderr: a bar on a terminal, and otherwise a line now and then."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from time import monotonic

from anytime_mpe.batch.answers import CaseAnswer
from anytime_mpe.batch.blocks import SolvedRows
from anytime_mpe.cli.terminal import is_interactive, tell
from anytime_mpe.formats.case_tables.opening import line_count
from anytime_mpe.report.wording import counted

BAR_SECONDS = 0.1
LINE_SECONDS = 5.0
FAULTS_TOLD = 5


class Tally:
    """Counts answers, tells of the first bad rows, and calls ``show`` every ``pause`` seconds."""

    def __init__(self, show: Callable[[int, int], object], pause: float) -> None:
        self.rows = 0
        self._faults = 0
        self._show, self._pause = show, pause
        self._next_at = monotonic() + pause

    def __call__(self, answer: CaseAnswer | SolvedRows) -> None:
        if isinstance(answer, SolvedRows):
            self.rows += answer.stop - answer.start
            line = int(answer.solved.block.lines[answer.stop - 1])
        else:
            self.rows, line = self.rows + 1, answer.case.line
            self._faults += answer.case.error is not None
            if answer.case.error and self._faults <= FAULTS_TOLD:
                tell(str(answer.case.error))
        if monotonic() >= self._next_at:
            self._next_at = monotonic() + self._pause
            self._show(self.rows, line)


@contextmanager
def tally(cases: Path | None, quiet: bool) -> Iterator[Tally]:
    if quiet:
        yield Tally(lambda rows, line: None, LINE_SECONDS)
    elif not is_interactive(sys.stderr):
        yield Tally(
            lambda rows, line: tell(f"{counted(rows, 'case')}, to line {line:,}"), LINE_SECONDS
        )
    else:
        from rich.console import Console
        from rich.progress import Progress

        console = Console(file=sys.stderr, markup=False, emoji=False, highlight=False)
        with Progress(console=console, transient=True, redirect_stdout=False) as bar:
            task = bar.add_task("0 cases", total=line_count(cases) if cases else None)

            def show(rows: int, line: int) -> None:
                bar.update(task, completed=line, description=counted(rows, "case"))

            yield Tally(show, BAR_SECONDS)
