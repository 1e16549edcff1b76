"""Reading models, evidence and cases. Importing this loads every reader and its kernels."""

import re
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Literal

from anytime_mpe.formats.bif import read_bif
from anytime_mpe.formats.cases import read_cases
from anytime_mpe.formats.dne import read_dne
from anytime_mpe.formats.ergo import read_ergo
from anytime_mpe.formats.evidence_files import (
    read_csv_evidence,
    read_json_evidence,
    read_listed_evidence,
    read_yaml_evidence,
)
from anytime_mpe.formats.indexed_evidence import read_indexed_evidence
from anytime_mpe.formats.net import read_net
from anytime_mpe.formats.source import (
    FilePath,
    as_utf8,
    decode,
    format_suffix,
    line_at,
    read_bytes,
    reading,
)
from anytime_mpe.formats.uai import scan_uai
from anytime_mpe.formats.xdsl import read_xdsl
from anytime_mpe.formats.xmlbif import read_xmlbif
from anytime_mpe.formats.xmltree import parse_xml
from anytime_mpe.jit import ReadBytes
from anytime_mpe.model.errors import InputError
from anytime_mpe.model.evidence import Evidence
from anytime_mpe.model.limits import MAX_EVIDENCE_BYTES
from anytime_mpe.model.model import Model

_FORMATS = "BIF, XMLBIF, NET, XDSL, DNE, UAI and Ergo"
_BLANKS_AND_COMMENTS = rb"(?:\s++|(?://|[#%])[^\r\n]*+|/\*.*?\*/)*+"
_OPENING = re.compile(
    _BLANKS_AND_COMMENTS + rb"(?:(?P<xml><)|(?P<uai>bayes|markov)\b|(?P<dne>bnet)\b"
    rb"|(?P<bif>network|variable|probability)\b|(?P<ergo>\d+)\s"
    rb"|(?P<net>net|class|node|discrete|continuous|decision|utility|potential)\b)?",
    re.DOTALL | re.IGNORECASE,
)
_BY_SUFFIX = {".uai": "uai", ".bif": "bif", ".net": "net", ".dne": "dne", ".dnet": "dne"}
_BY_SUFFIX |= {".erg": "ergo", ".ergo": "ergo"}
_TEXT_READERS = {"bif": read_bif, "net": read_net, "dne": read_dne}
_EVIDENCE_OPENING = re.compile(
    _BLANKS_AND_COMMENTS + rb"(?:(?P<indexed>\Z|\d++(?:[ \t]*+[\r\n#/]|\s++\d|\s*+\Z))"
    rb"|(?P<json>[{\[])|(?P<yaml>---|[^=\r\n]*?:\s)|(?P<listed>[^\r\n]*=)|(?P<csv>))",
    re.DOTALL,
)
_EVIDENCE_BY_SUFFIX = {".json": "json", ".yaml": "yaml", ".yml": "yaml", ".csv": "csv"}
_EVIDENCE_BY_SUFFIX |= {".tsv": "csv"}


def load(path: FilePath, table_order: Literal["standard", "pyagrum"] = "standard") -> Model:
    """Read a BIF, XMLBIF, NET, XDSL, DNE, UAI or Ergo file, gzipped or not.

    Parameters
    ----------
    table_order
        ``"pyagrum"`` for a UAI or XDSL file that pyAgrum wrote, with the first parent fastest.
        Other formats have only one order.
    """
    if table_order not in ("standard", "pyagrum"):
        raise InputError(f"table_order must be 'standard' or 'pyagrum', not {table_order!r}.")
    with reading(path):
        data = read_bytes(path)
        text = as_utf8(data)
        kind = _model_format(text, path)
        if kind == "uai":
            build = scan_uai(text, table_order == "pyagrum")
            del data, text  # the logarithms reuse these pages; fresh ones cost more than the scan
            return build()
        if kind == "ergo":
            return read_ergo(text)
        if kind == "xml":
            return _read_xml(data, table_order == "pyagrum")
        return _TEXT_READERS[kind](decode(text))


def load_evidence(path: FilePath, model: Model) -> Evidence:
    """Read ``{variable: state}`` from JSON, YAML, CSV, ``VAR=STATE`` lines or UAI evidence."""
    with reading(path):
        text = as_utf8(read_bytes(path, MAX_EVIDENCE_BYTES))
        opening = _EVIDENCE_OPENING.match(text.data)
        kind = _EVIDENCE_BY_SUFFIX.get(format_suffix(path), opening and opening.lastgroup)
        if kind == "indexed":
            return read_indexed_evidence(text, model)
        if kind == "json":
            return read_json_evidence(decode(text), model)
        if kind == "yaml":
            return read_yaml_evidence(decode(text), model)
        if kind == "listed":
            return read_listed_evidence(decode(text), model)
        return read_csv_evidence(decode(text), path, model)


def load_cases(
    path: FilePath, model: Model, id_column: str | None = None, carry: Sequence[str] = ()
) -> list[Evidence]:
    """The evidence in each row of a table. The first bad row raises `InputError`.

    ``id_column`` and ``carry`` name columns that are not findings: see `read_cases`.
    """
    cases = []
    with closing(read_cases(path, model, id_column, carry)) as table:
        for case in table:
            if case.error:
                raise case.error
            cases.append(case.evidence or {})
    return cases


def evidence_beside(model_path: FilePath) -> Path | None:
    """The evidence file of a model: for ``x.uai.gz``, such as ``x.uai.evid`` or ``x.evid.gz``."""
    path = Path(model_path)
    unzipped = path.stem if path.suffix.lower() == ".gz" else path.name
    for stem in (path.name, unzipped, Path(unzipped).stem):
        for ending in (".evid", ".evid.gz"):
            if (candidate := path.parent / (stem + ending)).is_file():
                return candidate
    return None


def _model_format(text: ReadBytes, path: FilePath) -> str:
    """The format that the file opens as; if none, its suffix chooses who explains the fault."""
    opening = _OPENING.match(text.data)
    assert opening is not None
    by_suffix = _BY_SUFFIX.get(format_suffix(path))
    if opening.lastgroup and opening.lastgroup != "ergo":  # a bare number proves little
        return opening.lastgroup
    if opening.end() == len(text) and not opening.lastgroup:
        raise InputError("The file holds no model.", line=1)
    if kind := by_suffix or opening.lastgroup:
        return kind
    hint = " In Netica, save it as .dne." if format_suffix(path) == ".neta" else ""
    reason = f"This is in none of the formats that are read: {_FORMATS}.{hint}"
    raise InputError(reason, line=line_at(text, opening.end()))


def _read_xml(data: ReadBytes, pyagrum_order: bool) -> Model:
    root = parse_xml(data)
    if root.tag == "smile":
        return read_xdsl(root, pyagrum_order)
    if root.tag == "bif":
        return read_xmlbif(root)
    reason = f"The XML opens with <{root.tag}>, so it is neither XMLBIF nor XDSL."
    raise InputError(reason, line=root.line)
