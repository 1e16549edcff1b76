"""Folders of instances: models, with their cases, evidence and queries in files beside them."""

from pathlib import Path

from anytime_mpe.formats.source import FilePath, format_suffix, uncompressed_name
from anytime_mpe.model.errors import InputError

MODEL_SUFFIXES = (
    *(".bif", ".xmlbif", ".bifxml", ".xml", ".net", ".xdsl"),
    *(".dne", ".dnet", ".dsc", ".pgmx", ".uai", ".lg", ".erg", ".ergo"),
)


def model_files(folder: Path) -> list[Path]:
    """Those at any depth, but for hidden ones. There must be one."""
    if not folder.is_dir():
        raise InputError("There is no such folder.", folder)
    paths = [
        path
        for path in sorted(folder.rglob("*"))
        if format_suffix(path) in MODEL_SUFFIXES
        and (path.is_file() or not path.exists())  # a broken link deserves an error
        and not any(part.startswith(".") for part in path.relative_to(folder).parts)
    ]
    if not paths:
        raise InputError(f"No file here ends in {', '.join(MODEL_SUFFIXES)}.", folder)
    return paths


def file_beside(model_path: FilePath, suffix: str) -> Path | None:
    """For ``x.uai.gz`` and ``.evid``, a file such as ``x.uai.evid`` or ``x.evid.gz``."""
    path = Path(model_path)
    unzipped = uncompressed_name(path.name)
    for stem in (path.name, unzipped, Path(unzipped).stem):
        for compression in ("", ".gz", ".xz"):
            if (candidate := path.parent / (stem + suffix + compression)).is_file():
                return candidate
    return None
