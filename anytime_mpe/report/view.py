"""An answer arranged for a reader, as plain data. Terminals, pages and notebooks show it."""

from collections.abc import Sequence
from typing import NamedTuple

from anytime_mpe.model.result import Outcome

IMPOSSIBLE = "impossible: the model gives this evidence probability zero."


class Line(NamedTuple):
    """A page gives each part of a cell that is a list its own line. ``share`` is drawn as a bar."""

    cells: tuple[str | list[str], ...]
    share: float | None = None
    is_heading: bool = False


class Table(NamedTuple):
    """Rows under a title, with or without ``heads``. Only a page has the ``caption``.

    Parameters
    ----------
    numbers
        The positions of the columns of numbers.
    on_screen, on_page
        How many rows a screen has room for, and how many a page shows before it folds the rest.
        With 0 ``on_screen``, a terminal has none of it.
    may_grow
        How many rows it may have on a screen that has room to spare.
    is_drawing
        Whether its rows are lines of a drawing in text, whose spaces must be kept.
    """

    title: str
    heads: tuple[str, ...]
    rows: list[Line]
    numbers: tuple[int, ...] = ()
    caption: str = ""
    estimated: bool = False
    on_screen: int | None = None
    on_page: int = 15
    may_grow: int = 0
    is_drawing: bool = False


class View(NamedTuple):
    """``headline`` starts with the status, and ``lead`` is what to act on.

    Parameters
    ----------
    verdict
        The status that gives a page its colour.
    search
        The answer whose solvers a page tells of.
    figures
        A label, a value and a remark for each.
    notes, caveats
        Sentences that go before the tables, and after them.
    """

    question: str
    summary: str
    verdict: str
    headline: str
    search: Outcome
    tables: Sequence[Table]
    lead: str = ""
    figures: Sequence[tuple[str, str, str]] = ()
    notes: Sequence[str] = ()
    caveats: Sequence[str] = ()
    errors: Sequence[str] = ()
