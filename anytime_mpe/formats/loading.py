"""Reading a model. Importing this loads every reader and its kernels."""

import gc
import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any, get_args

from anytime_mpe.formats.models.bif import read_bif
from anytime_mpe.formats.models.dne import read_dne
from anytime_mpe.formats.models.dsc import read_dsc
from anytime_mpe.formats.models.ergo import read_ergo
from anytime_mpe.formats.models.fault_trees.galileo import read_galileo
from anytime_mpe.formats.models.fault_trees.open_psa import read_open_psa
from anytime_mpe.formats.models.fault_trees.tree import NO_MISSION_TIME, MissionTime
from anytime_mpe.formats.models.net import read_net
from anytime_mpe.formats.models.pgmx import read_pgmx
from anytime_mpe.formats.models.table_order import TableOrder, xdsl_order
from anytime_mpe.formats.models.uai import scan_uai
from anytime_mpe.formats.models.unbbayes import read_unbbayes
from anytime_mpe.formats.models.xdsl import read_xdsl, writers
from anytime_mpe.formats.models.xmlbif import read_xmlbif
from anytime_mpe.formats.source import (
    BLANKS_AND_COMMENTS,
    FilePath,
    as_path,
    as_utf8,
    decode,
    format_suffix,
    line_at,
    read_bytes,
    reading,
)
from anytime_mpe.formats.text.xmltree import Element, parse_xml
from anytime_mpe.formats.unrolling import unroll
from anytime_mpe.jit import ReadBytes
from anytime_mpe.model.errors import InputError
from anytime_mpe.model.model import Model
from anytime_mpe.model.validation import check_count, check_number

_FORMATS = "BIF, XMLBIF, NET, XDSL, DNE, DSC, ProbModelXML, UAI, Ergo, Open-PSA and Galileo"
_OPENING = re.compile(
    BLANKS_AND_COMMENTS + rb"(?:(?P<xml><)|(?P<uai>bayes|markov)\b|(?P<dne>bnet)\b"
    rb"|(?P<dsc>(?:belief|diagnostic)\s++network|network\b[^\r\n{]*+(?:\{[^{}]*+\})?\s*+node)\b"
    rb"|(?P<bif>network|variable|probability)\b|(?P<ergo>\d+)\s"
    rb'|(?P<galileo>toplevel\b|"[^"\r\n]++"\s++(?:(?:and|or|\d+of\d+)\s|(?:prob|lambda)\s*+=))'
    rb"|(?P<dsl>net\s++\w++\s*+\{)"
    rb"|(?P<net>net|class|node|discrete|continuous|decision|utility|potential)\b)?",
    re.DOTALL | re.IGNORECASE,
)
_BY_SUFFIX = {".uai": "uai", ".bif": "bif", ".net": "net", ".dne": "dne", ".dnet": "dne"}
_BY_SUFFIX |= {".erg": "ergo", ".ergo": "ergo", ".lg": "uai", ".dsc": "dsc", ".dft": "galileo"}
_TEXT_READERS = {"bif": read_bif, "net": read_net, "dne": read_dne, "dsc": read_dsc}
NOT_DYNAMIC = "Only a dynamic network takes --steps or steps=."
_XML_READERS = {"bif": read_xmlbif, "xmlbif": read_unbbayes, "probmodelxml": read_pgmx}


def load(
    path: FilePath | IO[Any],
    table_order: TableOrder | None = None,
    encoding: str | None = None,
    steps: int | None = None,
    mission_time: float | None = None,
) -> Model:
    """Read a network or a fault tree from a file, which may be gzip or xz.

    The formats are BIF, XMLBIF, NET, XDSL, DNE, DSC, ProbModelXML, UAI, Ergo, Open-PSA and Galileo.

    Parameters
    ----------
    path
        The file's path, or a file object that is open for reading bytes or text.
    table_order
        ``"standard"``, ``"pyagrum"`` or ``"pgmpy"``: who wrote the tables of a UAI or XDSL file.
        By default the file shows it, or is refused. Other formats have only one order.
    encoding
        Such as ``"cp1252"``, for text that is not UTF-8 or UTF-16.
    steps
        For a dynamic network: the time steps to `unroll`. ``Rain`` becomes ``Rain_0``, ``Rain_1``
        and so on. Without this, the model has its first two slices, for `Engine.filter`.
    mission_time
        For a fault tree with failure rates: the time by which they give each event's probability,
        in the unit of the rates.

    Examples
    --------
    >>> pump = mpe.load("examples/pump.bif")
    >>> pump.states("Flow"), pump.parents("Lamp")
    (('normal', 'low', 'none'), ('Power',))
    >>> scope, table = pump.table("Lamp")
    >>> table.tolist()
    [[0.99, 0.01], [0.0, 1.0]]
    """
    if mission_time is not None:
        mission_time = check_number("mission_time", mission_time, least=0)
    steps = None if steps is None else check_count("steps", steps)
    if table_order not in (None, *get_args(TableOrder)):
        raise InputError(
            f"table_order must be 'standard', 'pyagrum' or 'pgmpy', not {table_order!r}."
        )
    if isinstance(path, io.TextIOBase):
        encoding = "utf-8"  # whatever the text says of itself
    with as_path(path) as path, reading(path), _collector_paused():
        data = read_bytes(path)
        text = as_utf8(data, encoding)
        kind = _model_format(text, path)
        if steps and kind in ("uai", "ergo"):
            raise InputError(NOT_DYNAMIC)
        root = parse_xml(data, encoding) if kind == "xml" else None
        if kind == "galileo" or (root and root.tag in ("opsa-mef", "open-psa")):
            time = MissionTime(mission_time)
            model = read_open_psa(root, time) if root else read_galileo(decode(text), time)
            time.check_used()
            return _unrolled(model, steps)
        if mission_time is not None:
            raise InputError(NO_MISSION_TIME)
        if kind == "uai":
            build = scan_uai(text, table_order, logarithms=format_suffix(path) == ".lg")
            del data, text  # the logarithms reuse these pages; fresh ones cost more than the scan
            return build()
        if kind == "ergo":
            return read_ergo(text)
        if root:
            return _unrolled(_read_xml(root, text, table_order), steps)
        if kind == "dsl":
            reason = "This is GeNIe's older DSL format. Open it in GeNIe, and save it as XDSL."
            raise InputError(reason, line=1)
        return _unrolled(_TEXT_READERS[kind](decode(text)), steps)


@contextmanager
def _collector_paused() -> Iterator[None]:
    """A reader makes millions of objects and no cycles. Searching them takes 40% of its time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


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


def _read_xml(root: Element, text: ReadBytes, order: TableOrder | None) -> Model:
    if root.tag == "smile":
        return read_xdsl(root, order or xdsl_order(text, writers(root)))
    if root.tag in _XML_READERS:
        return _XML_READERS[root.tag](root)
    reason = (
        f"The XML opens with <{root.tag}>, so it is not XMLBIF, XDSL, ProbModelXML or Open-PSA."
    )
    raise InputError(reason, line=root.line)


def _unrolled(model: Model, steps: int | None) -> Model:
    if steps and not any(name.endswith(("0", "[0]")) for name in model.variables):
        raise InputError(NOT_DYNAMIC)
    return unroll(model, steps) if steps else model
