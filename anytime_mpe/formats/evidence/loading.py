"""Reading the evidence of one case, or a table of cases."""

import re
from collections.abc import Iterable, Sequence
from contextlib import closing
from pathlib import Path

from anytime_mpe.formats.case_tables.opening import check_no_sheet
from anytime_mpe.formats.case_tables.workbook import is_workbook
from anytime_mpe.formats.cases import Case, read_cases
from anytime_mpe.formats.evidence.indexed import read_indexed_evidence
from anytime_mpe.formats.evidence.named import (
    EMPTY,
    read_csv_evidence,
    read_json_evidence,
    read_listed_evidence,
    read_samiam_evidence,
    read_workbook_evidence,
    read_yaml_evidence,
)
from anytime_mpe.formats.folders import file_beside
from anytime_mpe.formats.source import (
    BLANKS_AND_COMMENTS,
    FilePath,
    as_utf8,
    decode,
    format_suffix,
    read_bytes,
    reading,
)
from anytime_mpe.formats.text.xmltree import parse_xml
from anytime_mpe.model.errors import InputError
from anytime_mpe.model.evidence import Evidence
from anytime_mpe.model.limits import MAX_EVIDENCE_BYTES
from anytime_mpe.model.model import Model

_EVIDENCE_OPENING = re.compile(
    BLANKS_AND_COMMENTS + rb"(?:(?P<empty>\Z)|(?P<indexed>\d++(?:[ \t]*+[\r\n#/]|\s++\d|\s*+\Z))"
    rb"|(?P<xml><[?!]|<instantiation)"
    rb"|(?P<json>[{\[])|(?P<yaml>---|[^=\r\n]*?:\s)|(?P<listed>[^\r\n]*=)|(?P<csv>))",
    re.DOTALL,
)
_EVIDENCE_BY_SUFFIX = {".json": "json", ".yaml": "yaml", ".yml": "yaml", ".csv": "csv"}
_EVIDENCE_BY_SUFFIX |= {".tsv": "csv", ".cas": "csv", ".inst": "xml"}


def load_evidence(
    path: FilePath, model: Model, *, encoding: str | None = None, sheet: str | None = None
) -> Evidence:
    """Read ``{variable: state}`` from JSON, YAML, a table, ``VAR=STATE`` lines, SamIam or UAI.

    ``encoding`` and ``sheet`` are as for `read_cases`.
    """
    with reading(path):
        data, suffix = read_bytes(path, MAX_EVIDENCE_BYTES), format_suffix(path)
        if is_workbook(data[:4].tobytes()):
            return read_workbook_evidence(data.tobytes(), path, model, sheet)
        check_no_sheet(sheet)
        text = as_utf8(data, encoding)
        opening = _EVIDENCE_OPENING.match(text.data)
        kind = _EVIDENCE_BY_SUFFIX.get(suffix, opening and opening.lastgroup)
        if kind == "empty":
            if suffix == ".evid":  # as in the competitions' files
                return {}
            raise InputError(EMPTY, line=1)
        if kind == "xml":
            return read_samiam_evidence(parse_xml(data, encoding), model)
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
    path: FilePath,
    model: Model,
    id_column: str | None = None,
    carry: Sequence[str] = (),
    *,
    encoding: str | None = None,
    sheet: str | None = None,
) -> list[Evidence]:
    """The evidence in each row of a table. The first bad row raises `InputError`.

    The options are those of `read_cases`.
    """
    table = read_cases(path, model, id_column, carry, encoding=encoding, sheet=sheet)
    with closing(table):
        return checked_evidence(table)


def checked_evidence(cases: Iterable[Case]) -> list[Evidence]:
    """Each case's evidence. The first bad case raises its error."""
    evidence = []
    for case in cases:
        if case.error:
            raise case.error
        evidence.append(case.evidence or {})
    return evidence


def evidence_beside(model_path: FilePath) -> Path | None:
    """The evidence file of a model: for ``x.uai.gz``, such as ``x.uai.evid`` or ``x.evid.gz``."""
    return file_beside(model_path, ".evid")
