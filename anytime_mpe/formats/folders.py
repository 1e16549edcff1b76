"""Folders of instances: models, with their cases, evidence and queries in files beside them."""

import logging
import os
from collections.abc import Iterator
from itertools import product
from pathlib import Path

from anytime_mpe.formats.source import FilePath, format_suffix, uncompressed_name
from anytime_mpe.model.errors import InputError

MODEL_SUFFIXES = (
    *(".bif", ".xmlbif", ".bifxml", ".xml", ".net", ".xdsl"),
    *(".dne", ".dnet", ".dsc", ".pgmx", ".uai", ".lg", ".erg", ".ergo", ".dft"),
)
_log = logging.getLogger("anytime_mpe")


def model_files(folder: Path) -> list[Path]:
    """Those at any depth, but for hidden ones. There must be one."""
    if not folder.is_dir():
        raise InputError("There is no such folder.", folder)
    paths = [
        path
        for path in sorted(_files_below(folder, [folder.resolve()]))
        if format_suffix(path) in MODEL_SUFFIXES and _is_meant_as_file(path)
    ]
    if not paths:
        raise InputError(f"No file here ends in {', '.join(MODEL_SUFFIXES)}.", folder)
    return paths


def _files_below(folder: Path, walked: list[Path]) -> Iterator[Path]:
    """A link to a folder is followed, unless that lies within or around one of ``walked``."""

    def warn(error: OSError) -> None:
        _log.warning("Left out: %s: %s.", error.filename, error.strerror)

    for home, folders, files in os.walk(folder, onerror=warn):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        yield from (Path(home, name) for name in files if not name.startswith("."))
        for link in filter(os.path.islink, (Path(home, name) for name in folders)):
            real = link.resolve()
            if not any(real.is_relative_to(own) or own.is_relative_to(real) for own in walked):
                walked.append(real)
                yield from _files_below(link, walked)


def file_beside(model_path: FilePath, suffix: str) -> Path | None:
    """For ``x.uai.gz`` and ``.evid``, a file such as ``x.uai.evid`` or ``x.EVID.gz``."""
    folder, name = os.path.split(Path(model_path))
    unzipped = uncompressed_name(name)
    # Listing the folder for each model would take quadratic time.
    spellings = (
        dict.fromkeys((own, own.lower(), own.upper(), own.title())) for own in suffix.split(".")
    )
    suffixes = map(".".join, product(*spellings))
    stems = dict.fromkeys((name, unzipped, Path(unzipped).stem))
    for parts in product(stems, suffixes, ("", ".gz", ".xz", ".GZ", ".XZ")):
        candidate = os.path.join(folder, "".join(parts))
        if _is_meant_as_file(candidate):
            return Path(candidate)
    return None


def _is_meant_as_file(path: FilePath) -> bool:
    """A broken link counts, since it deserves an error."""
    return os.path.lexists(path) and (os.path.isfile(path) or not os.path.exists(path))
