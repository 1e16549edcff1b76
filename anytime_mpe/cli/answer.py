"""An explanation as lines of text."""

from collections.abc import Iterator

from anytime_mpe.cli.terminal import columns
from anytime_mpe.report.explanation import Explanation, Row

ROWS_ON_SCREEN = 15
ROUTINE_ROWS_ON_SCREEN = 4


def answer_lines(explanation: Explanation, shorten: bool) -> Iterator[str]:
    """With ``shorten``, long lists are cut, so that the verdict stays on the screen."""
    yield explanation.headline
    yield from columns(explanation.figures())
    for title, rows, routine in explanation.groups():
        yield ""
        yield f"{title} ({len(rows):,})"
        most = ROUTINE_ROWS_ON_SCREEN if routine else ROWS_ON_SCREEN
        yield from _listed(rows, most if shorten else len(rows), "  ")
    if explanation.result.alternatives:
        yield ""
        yield explanation.runners_up_title
    for title, rows, _ in explanation.runners_up():
        yield f"  {title}"
        yield from _listed(rows, ROWS_ON_SCREEN if shorten else len(rows), "      ")
    if caveats := list(explanation.caveats()):
        yield ""
        yield from caveats


def _listed(rows: list[Row], most: int, indent: str) -> list[str]:
    if len(rows) <= most + 1:
        return columns(rows, indent)
    more = f"{indent}... and {len(rows) - most:,} more; --show '*' lists all"
    return [*columns(rows[:most], indent), more]
