"""The error that bad input raises."""

from collections.abc import Iterable
from difflib import get_close_matches
from itertools import islice
from os import PathLike

_MOST_NAMES_COMPARED = 10_000  # more would hold an error back for seconds


class InputError(ValueError):
    """A model, evidence, option or file that can't be used. The message says where and why.

    Attributes
    ----------
    reason
        What is wrong, without the place.
    path, line
        The file and the line, or None where they don't apply.
    """

    def __init__(
        self, reason: str, path: str | PathLike[str] | None = None, line: int | None = None
    ) -> None:
        super().__init__(reason, path, line)
        self.reason = reason
        self.path = path
        self.line = line

    def __str__(self) -> str:
        place = [str(self.path)] if self.path else []
        if self.line:
            place.append(f"line {self.line}")
        return f"{', '.join(place)}: {self.reason}" if place else self.reason


def suggestion(word: str, known: Iterable[str]) -> str:
    """A sentence that names the nearest of ``known``, with a leading space; or nothing."""
    names = list(islice(known, _MOST_NAMES_COMPARED + 1))
    if len(names) > _MOST_NAMES_COMPARED:
        return ""
    by_folded = {name.casefold(): name for name in names}
    matches = get_close_matches(word[:200].casefold(), by_folded)
    nearest = [repr(by_folded[near]) for near in matches]
    return f" Did you mean {' or '.join(nearest)}?" if nearest else ""
