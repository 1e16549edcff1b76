"""Tables that fit a screen."""

import shutil
import sys
from collections.abc import Iterable
from textwrap import wrap

from rich.cells import cell_len, chop_cells, set_cell_size

from anytime_mpe.cli.terminal import is_interactive, printable
from anytime_mpe.report.table import Table

USUAL_WIDTH = 80
NARROWEST_COLUMN = 12
BAR_WIDTH = 20


def screen_width() -> int:
    return shutil.get_terminal_size().columns if is_interactive(sys.stdout) else USUAL_WIDTH


def wrapped(sentences: Iterable[str], width: int) -> list[str]:
    width = max(width, 20)
    lines = (line for sentence in sentences for line in wrap(printable(sentence), width))
    return [part for line in lines for part in chop_cells(line, width)]  # some letters are wide


def table_lines(table: Table, most: int | None, width: int | None) -> list[str]:
    """A blank line, the title among the heads, and at most ``most`` rows, cut to ``width``."""
    rows = table.rows[:most]
    if not rows:
        return []
    remarks = [f"{len(rows):,} of {len(table.rows):,}"] * (len(rows) < len(table.rows))
    remarks += ["estimated"] * table.estimated
    title = table.title + f" ({', '.join(remarks)})" * bool(remarks)
    cells = [[printable(cell) for cell in (title, *table.heads[1:])]]
    for row in rows:
        first, *rest = (printable(c if isinstance(c, str) else ", ".join(c)) for c in row.cells)
        cells.append([f"  {first}", *rest])
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    room = BAR_WIDTH
    if width is not None:
        _narrow(widths, table.numbers, width, cell_len(cells[0][0]))
        room = min(room, width - sum(widths) - 2 * len(widths))
    lines = [""]
    for own, share in zip(cells, (None, *(row.share for row in rows)), strict=True):
        fitted = [_fitted(cell, widths[at], at in table.numbers) for at, cell in enumerate(own)]
        lines.append("  ".join([*fitted, "#" * round((share or 0.0) * room)]).rstrip())
    return lines


def _narrow(widths: list[int], numbers: tuple[int, ...], width: int, title: int) -> None:
    """The widest column of text gives way first. The title and the numbers stay whole."""
    widths[:] = [min(own, max(width, title)) for own in widths]
    least = [title, *[NARROWEST_COLUMN] * (len(widths) - 1)]
    for _ in range(sum(widths) + 2 * (len(widths) - 1) - width):
        texts = [at for at, own in enumerate(widths) if at not in numbers and own > least[at]]
        if texts:
            widths[max(texts, key=widths.__getitem__)] -= 1


def _fitted(text: str, width: int, is_number: bool) -> str:
    if (spare := width - cell_len(text)) >= 0:
        return " " * spare + text if is_number else text + " " * spare
    # A long name must not push its state out of view.
    name, equals, state = text.partition(" = ")
    end = equals + state if cell_len(equals + state) < width // 2 and "=" not in state else ""
    return set_cell_size(name if end else text, width - 3 - cell_len(end)) + "..." + end
