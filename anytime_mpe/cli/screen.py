"""A view, and its tables, as lines of a terminal."""

import shutil
import sys
from collections.abc import Iterable
from itertools import compress
from textwrap import wrap

from rich.cells import cell_len, chop_cells, set_cell_size

from anytime_mpe.cli.terminal import WIDEST_ALIGNED, columns, is_interactive, printable
from anytime_mpe.report.view import Table, View

USUAL_WIDTH = 80
SCREEN_LINES = 38  # of 40, with the command above and the prompt below
NARROWEST_COLUMN = 12
BAR_WIDTH = 20


def screen_width() -> int:
    return shutil.get_terminal_size().columns if is_interactive(sys.stdout) else USUAL_WIDTH


def view_lines(view: View, how_to_list_all: str | None) -> list[str]:
    """With a hint of ``how_to_list_all``, lists and names are cut to fit a screen."""
    width = screen_width() if how_to_list_all else None
    top = wrapped([view.headline, view.lead], width)
    top += [*columns(view.figures), *wrapped(view.notes, width)]
    tables = [table for table in view.tables if table.rows and table.on_screen != 0]
    parts = [table_lines(table, table.on_screen if width else None, width) for table in tables]
    bottom = [*view.caveats, *[how_to_list_all or ""] * bool(tables)]
    bottom = [""] * any(bottom) + wrapped(bottom, width)
    spare = SCREEN_LINES - len(top) - len(bottom) - sum(map(len, parts))
    for at, table in enumerate(tables):
        if width and table.may_grow and spare > 0:
            parts[at] = table_lines(
                table, min(table.may_grow, (table.on_screen or 0) + spare), width
            )
    return [*top, *(line for part in parts for line in part), *bottom]


def wrapped(sentences: Iterable[str], width: int | None) -> list[str]:
    if width is None:
        return list(filter(None, sentences))
    width = max(width, 20)
    lines = (line for sentence in sentences for line in wrap(printable(sentence), width))
    return [part for line in lines for part in chop_cells(line, width)]  # some letters are wide


def table_lines(table: Table, most: int | None, width: int | None) -> list[str]:
    """A blank line, the title with any heads, and at most ``most`` rows, cut to ``width``."""
    if not (rows := table.rows[:most]):
        return []
    remarks = [f"{len(rows):,} of {len(table.rows):,}"] * (len(rows) < len(table.rows))
    has_headings = any(row.is_heading for row in rows)
    if not (remarks or table.heads or has_headings or table.is_drawing):
        remarks.append(f"{len(rows):,}")
    remarks += ["estimated"] * table.estimated
    title = printable(table.title + f" ({', '.join(remarks)})" * bool(remarks))
    indent = "      " if has_headings else "  "
    texts = [[printable(c if isinstance(c, str) else ", ".join(c)) for c in r.cells] for r in rows]
    body = [
        [indent + first, *rest]
        for row, (first, *rest) in zip(rows, texts, strict=True)
        if not row.is_heading
    ]
    heads = [[title, *map(printable, table.heads[1:])]] * bool(table.heads)
    widths = [max(map(cell_len, column)) for column in zip(*heads, *body, strict=True)]
    room = BAR_WIDTH
    if width is not None and widths:
        _narrow(widths, table.numbers, width, min(cell_len(title), width // 2) if heads else 0)
        room = min(room, width - sum(widths) - 2 * len(widths))

    def joined(cells: list[str], share: float | None = None) -> str:
        aligned = (
            _aligned(cell, widths[at], at in table.numbers, width is not None)
            for at, cell in enumerate(cells)
        )
        return "  ".join([*compress(aligned, widths), "#" * round((share or 0.0) * room)]).rstrip()

    lines, cells = ["", *(map(joined, heads) if heads else wrapped([title], width))], iter(body)
    for row, text in zip(rows, texts, strict=True):
        lines.append(f"  {text[0]}" if row.is_heading else joined(next(cells), row.share))
    return lines


def _narrow(widths: list[int], numbers: tuple[int, ...], width: int, title: int) -> None:
    """The widest column of text gives way first. The title and the numbers stay whole."""
    widths[:] = [min(wanted, width) for wanted in widths]
    least = [max(title, NARROWEST_COLUMN), *[NARROWEST_COLUMN] * (len(widths) - 1)]
    for _ in range(sum(widths) + 2 * (sum(map(bool, widths)) - 1) - width):
        texts = [at for at, wide in enumerate(widths) if at not in numbers and wide > least[at]]
        if texts:
            widths[max(texts, key=widths.__getitem__)] -= 1


def _aligned(text: str, width: int, is_number: bool, may_cut: bool) -> str:
    spare = (width if may_cut else min(width, WIDEST_ALIGNED)) - cell_len(text)
    if spare >= 0 or not may_cut:
        return " " * spare + text if is_number else text + " " * spare
    # A long name must not push its state out of view.
    name, equals, state = text.partition(" = ")
    end = equals + state if cell_len(equals + state) < width // 2 and "=" not in state else ""
    return set_cell_size(name if end else text, width - 3 - cell_len(end)) + "..." + end
