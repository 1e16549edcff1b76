"""Reading models, evidence and cases. Importing this loads every reader and its kernels."""

import csv

from anytime_mpe.formats.bif import read_bif
from anytime_mpe.formats.indexed_evidence import read_indexed_evidence
from anytime_mpe.formats.source import FilePath, as_utf8, decode, read_bytes, reading
from anytime_mpe.formats.uai import read_uai
from anytime_mpe.model.model import Model


def load(path: FilePath) -> Model:
    """Read a model, gzipped or not."""
    with reading(path):
        data = read_bytes(path)
        return read_uai(as_utf8(data)) if ".uai" in str(path) else read_bif(decode(data))


def load_evidence(path: FilePath, model: Model) -> dict[str, str]:
    """Read evidence as ``{variable: state}``."""
    with reading(path):
        return read_indexed_evidence(as_utf8(read_bytes(path)), model)


def load_cases(path: FilePath, model: Model) -> list[dict[str, str]]:
    """Read a table with a column per variable and a row per case."""
    with reading(path):
        rows = csv.DictReader(decode(read_bytes(path)).splitlines())
        return [{name: state for name, state in row.items() if state} for row in rows]
