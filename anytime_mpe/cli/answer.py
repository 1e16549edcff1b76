"""The end of a command: its files, its answer and its exit code."""

import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

import typer

from anytime_mpe.cli import outputs, terminal
from anytime_mpe.cli.groups import Output
from anytime_mpe.cli.options import ExitCode
from anytime_mpe.cli.screen import view_lines
from anytime_mpe.formats.uai_tasks import uai_result
from anytime_mpe.model.result import Status
from anytime_mpe.report.page import report_page
from anytime_mpe.report.view import View


@dataclass(frozen=True, slots=True)
class Delivery:
    """The forms in which the user wants the answer."""

    model_file: Path
    output: Output
    stream: bool = False
    uai_file: Path | None = None

    @property
    def is_for_people(self) -> bool:
        return bool(self.output.report) or not (self.output.as_json or self.stream)

    def check(self, *inputs: Path | None, also: Path | None = None) -> None:
        """``also`` is a further output."""
        for path in filter(None, (self.output.report, self.uai_file, also)):
            outputs.check_not_input(path, self.model_file, *inputs)
            outputs.check_writable(path, self.output.overwrite)

    def write(
        self,
        page: Callable[[], str],
        fields: Callable[[], dict[str, Any]],
        lines: Callable[[], Iterable[str]],
    ) -> None:
        """The answer is printed even if the page can't be written."""
        try:
            if (report := self.output.report) is not None:
                outputs.write_text(report, page())
                terminal.tell(f"Wrote {report}.")
        finally:
            if self.output.as_json or self.stream:
                terminal.write_json(fields() | {"final": True} if self.stream else fields())
            else:
                terminal.write(*lines())

    def deliver(
        self,
        answer: Any,
        view: Callable[[bool], View],
        fields: Callable[[], dict[str, Any]],
        how_to_list_all: str | None,
        terse: bool = True,
    ) -> NoReturn:
        """``view`` takes whether it is to be terse. See `view_lines` for ``how_to_list_all``."""
        for error in answer.errors:
            terminal.tell(f"Warning: {error}")
        try:
            if self.uai_file is not None:
                outputs.write_text(self.uai_file, uai_result(answer))
        finally:
            self.write(
                lambda: report_page(view(False), self.model_file.name),
                fields,
                lambda: view_lines(view(terse), how_to_list_all),
            )
        if answer.status is Status.IMPOSSIBLE:
            raise typer.Exit(ExitCode.IMPOSSIBLE)
        raise typer.Exit(ExitCode.ANSWER if answer.has_answer else ExitCode.NO_ANSWER)


def if_on_screen(option: str) -> str | None:
    """Output that goes to a file or a pipe is never cut."""
    return f"{option} lists everything in full." if terminal.is_interactive(sys.stdout) else None
