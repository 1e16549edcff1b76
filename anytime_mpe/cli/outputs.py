"""Files that a command writes. Their faults are found before the work, where they can be."""

import io
import os
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from anytime_mpe.cli.terminal import tell
from anytime_mpe.formats.atomic import is_same_file, replacing
from anytime_mpe.model.errors import InputError


def check_not_input(path: Path, *inputs: Path | None) -> None:
    if any(given is not None and is_same_file(path, given) for given in inputs):
        raise InputError("This is one of the command's inputs. Write to another file.", path)


def check_writable(path: Path, overwrite: bool) -> None:
    if path.is_dir():
        raise InputError("This is a folder. Name a file.", path)
    if path.is_file() and path.stat().st_size and not overwrite:
        raise InputError("The file exists. Use --overwrite to replace it.", path)
    if not path.parent.is_dir():
        raise InputError("The file can't be written: its folder does not exist.", path)
    if not _is_permitted(path):
        raise InputError("The file can't be written: permission denied.", path)


def _is_permitted(path: Path) -> bool:
    """A file is replaced by a new one beside it, so its folder must be writable too."""
    if path.exists() and not os.access(path, os.W_OK):
        return False
    return (path.exists() and not path.is_file()) or os.access(path.resolve().parent, os.W_OK)


def write_text(path: Path, text: str) -> None:
    write_bytes(path, text.encode("utf-8", "backslashreplace"))


def write_bytes(path: Path, content: bytes) -> None:
    try:
        with replacing(path) as draft:
            draft.write_bytes(content)
    except OSError as error:
        raise InputError(f"The file can't be written: {error.strerror or error}.", path) from None


def can_plot() -> bool:
    """Whether matplotlib is there. If not, the user is told how to get it."""
    if not (found := find_spec("matplotlib") is not None):
        tell("Note: for the plots, run: pip install matplotlib")
    return found


def png(figure: Any, dpi: int) -> bytes:
    image = io.BytesIO()
    figure.savefig(image, format="png", dpi=dpi)
    return image.getvalue()
