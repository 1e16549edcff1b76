"""Results to stdout and everything else to stderr, with users' text kept as text."""

import io
import json
import logging
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import compress
from typing import Any

# Controls, line separators, and the marks that reorder the text around them.
_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
WIDEST_ALIGNED = 48


def printable(text: str) -> str:
    """``text`` with whatever a terminal would act on spelt out."""
    return _CONTROLS.sub(lambda match: ascii(match[0])[1:-1], text)


def write(*lines: str) -> None:
    """Print lines of a result."""
    print("\n".join(map(printable, lines)), flush=True)


def write_json(value: Any) -> None:
    print(json.dumps(value, allow_nan=False), flush=True)


def tell(line: str) -> None:
    """Print progress or a note. The work goes on if nobody can read it."""
    if sys.stderr is not None:
        with suppress(OSError):
            print(printable(line), file=sys.stderr, flush=True)


class Screen:
    """A terminal's stdout, for whoever writes whole lines as bytes."""

    def write(self, lines: bytes) -> None:
        if lines:
            write(*lines.decode().removesuffix("\n").split("\n"))

    def flush(self) -> None:
        sys.stdout.flush()


def is_interactive(stream: Any) -> bool:
    return stream is not None and stream.isatty()


def columns(rows: Iterable[Sequence[str]], indent: str = "  ") -> list[str]:
    """Rows of equally many cells as aligned lines. An empty column takes no room."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [min(max(map(len, column)), WIDEST_ALIGNED) for column in zip(*cells, strict=True)]
    padded = (compress(map(str.ljust, row, widths), widths) for row in cells)
    return [(indent + "  ".join(row)).rstrip() for row in padded]


class _StderrHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        for line in self.format(record).split("\n"):
            tell(line)


@contextmanager
def attached() -> Iterator[None]:
    """Show the package's warnings, and spell out what the output's encoding lacks."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    log, handler = logging.getLogger("anytime_mpe"), _StderrHandler(logging.WARNING)
    log.addHandler(handler)
    try:
        yield
    finally:
        log.removeHandler(handler)
