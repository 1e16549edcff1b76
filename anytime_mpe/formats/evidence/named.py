"""One set of evidence by name: JSON, YAML, a table, SamIam's XML, or a finding on each line."""

import io
import json
import re
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from typing import Any

import yaml

from anytime_mpe.formats.case_tables.cells import read_cell
from anytime_mpe.formats.case_tables.delimited import (
    CUT_OFF,
    DELIMITERS,
    Record,
    UnsplitLine,
    records,
)
from anytime_mpe.formats.case_tables.header import is_known
from anytime_mpe.formats.case_tables.opening import IsColumn, text_records
from anytime_mpe.formats.case_tables.workbook import sheet_records
from anytime_mpe.formats.cases import CaseTable
from anytime_mpe.formats.config_files import LocatingLoader, parsing_yaml
from anytime_mpe.formats.evidence.typed import likelihoods_from, split_finding
from anytime_mpe.formats.models.builder import at_line
from anytime_mpe.formats.source import FilePath, check_decoded
from anytime_mpe.formats.text.xmltree import Element
from anytime_mpe.model.errors import InputError
from anytime_mpe.model.evidence import Evidence, add_finding, find_state, find_variable
from anytime_mpe.model.measured import read_measured
from anytime_mpe.model.model import Model
from anytime_mpe.model.names import as_number, folded
from anytime_mpe.model.weight_lists import Numeral

EMPTY = "The file is empty. For no findings, write {} in a .json or .yaml file."
SAVED_CASE, SAVED_CASE_VERSION = "anytime-mpe case", 2  # version 1 is plain evidence
_NOT_A_MAPPING = "Evidence must map each variable's name to its state."
_TOO_DEEP = "The nesting is too deep: a finding is a state, a list of states, or their likelihoods."
_YAML_NULLS = ("", "~", "null", "Null", "NULL")
_NAME_HEADERS = ("variable", "node", "name")
_STATE_HEADERS = ("state", "value")


class _Pairs(list[tuple[str, Any]]):
    """A JSON object as written, so that a repeated key is seen."""


class _FindingsLoader(LocatingLoader):
    def compose_node(self, parent: Any, index: Any) -> Any:
        if self.depth > 2:
            raise InputError(_TOO_DEEP, line=self.peek_event().start_mark.line + 1)
        return super().compose_node(parent, index)


def read_json_evidence(text: str, model: Model) -> Evidence:
    try:
        # Numbers stay text: 1.10 and 1.1 may be different states.
        pairs = json.loads(text, object_pairs_hook=_Pairs, parse_float=Numeral, parse_int=Numeral)
    except json.JSONDecodeError as error:
        raise InputError(f"This is not valid JSON: {error.msg}.", line=error.lineno) from None
    except RecursionError:
        raise InputError(_TOO_DEEP, line=1) from None
    if type(pairs) is list and len(pairs) == 1:  # one row, as pandas writes it
        pairs = pairs[0]
    if not isinstance(pairs, _Pairs):
        raise InputError(_NOT_A_MAPPING, line=1)
    if ("format", SAVED_CASE) in pairs:
        pairs = _saved_findings(dict(pairs))
    evidence: Evidence = {}
    for name, value in pairs:
        try:
            check_decoded(name + value if isinstance(value, str) else name)
            value = likelihoods_from(name, value) if isinstance(value, _Pairs) else value
            add_finding(evidence, model, name, "" if value is None else value)
        except InputError as error:
            key = re.search(re.escape(json.dumps(name, ensure_ascii=False)) + r"\s*:", text)
            line = key and 1 + text.count("\n", 0, key.start())
            raise InputError(error.reason, line=line) from None
    return evidence


def read_yaml_evidence(text: str, model: Model) -> Evidence:
    for number, line in enumerate(text.split("\n"), 1):
        with at_line(number):
            check_decoded(line)
    with parsing_yaml(text):
        # Nodes, not values: YAML would turn the states `no`, `on` and `010` into something else.
        root = yaml.compose(text, _FindingsLoader)
    if root is None or root.value == "":
        raise InputError(EMPTY, line=1)
    if not isinstance(root, yaml.MappingNode):
        raise InputError(_NOT_A_MAPPING, line=root.start_mark.line + 1)
    evidence: Evidence = {}
    for key, node in root.value:
        with at_line(key.start_mark.line + 1):
            name = _scalar(key)
            add_finding(evidence, model, name, _yaml_value(model, name, node))
    return evidence


def read_csv_evidence(text: str, path: FilePath, model: Model) -> Evidence:
    """A table with one case, or with a variable and its state in each row."""
    for delimiter in DELIMITERS:
        if (pairs := _pair_rows(records(io.StringIO(text), delimiter), model)) is not None:
            return _paired_findings(pairs, model)
    return _only_case(partial(text_records, io.StringIO(text), path), path, model)


def read_workbook_evidence(
    content: bytes, path: FilePath, model: Model, sheet: str | None
) -> Evidence:
    """As `read_csv_evidence`, for a sheet."""
    stream, header = sheet_records(content, sheet, partial(is_known, model))
    rows = list(stream)
    columns = zip(*(row.cells for row in rows), strict=True)
    margin = next((at for at, column in enumerate(columns) if any(column)), 0)
    pairs = _pair_rows((row._replace(cells=row.cells[margin:]) for row in rows), model)
    if pairs is not None:
        return _paired_findings(pairs, model)
    return _only_case(lambda _: islice(rows, header - 1, None), path, model)


def read_listed_evidence(text: str, model: Model) -> Evidence:
    """A ``VARIABLE=STATE`` on each line, with ``#`` comment lines."""
    evidence: Evidence = {}
    for number, line in enumerate(text.split("\n"), 1):
        if line.strip() and not line.lstrip().startswith("#"):
            with at_line(number):
                check_decoded(line)
                add_finding(evidence, model, *split_finding(line, model))
    if not evidence:
        raise InputError(EMPTY, line=1)
    return evidence


def read_samiam_evidence(root: Element, model: Model) -> Evidence:
    """An instantiation file, which observes states or rules them out."""
    if root.tag != "instantiation":
        reason = f"The XML opens with <{root.tag}>, so it is not a SamIam instantiation."
        raise InputError(reason, line=root.line)
    allowed: dict[str, dict[str, None]] = {}
    for element in root.all("inst"):
        with at_line(element.line):
            variable, state, negative = _samiam_finding(element, model)
            if variable not in allowed:
                allowed[variable] = dict.fromkeys(model.states(variable))
            if negative:
                allowed[variable].pop(state, None)
            else:
                allowed[variable] = {state: None} if state in allowed[variable] else {}
            if not allowed[variable]:
                raise InputError(f"The findings on {variable!r} leave it no state.")
    evidence: Evidence = {}
    for variable, states in allowed.items():
        add_finding(evidence, model, variable, list(states))
    return evidence


def _saved_findings(case: dict[str, Any]) -> _Pairs:
    """A measured value stands before its state, since the intervals may have been edited."""
    if case.get("version") != str(SAVED_CASE_VERSION):
        raise InputError("This case was saved by a later version of anytime-mpe.", line=1)
    evidence, measured = case.get("evidence"), case.get("measured", _Pairs())
    if not (isinstance(evidence, _Pairs) and isinstance(measured, _Pairs)):
        raise InputError(_NOT_A_MAPPING, line=1)
    values = dict(measured)
    return _Pairs((name, values.get(name, state)) for name, state in evidence)


def _scalar(node: yaml.Node) -> str:
    if not isinstance(node, yaml.ScalarNode):
        raise InputError(_TOO_DEEP)
    return node.value


def _yaml_item(node: yaml.Node) -> str:
    text = _scalar(node)
    return text if getattr(node, "style", None) or as_number(text) is None else Numeral(text)


def _yaml_value(model: Model, name: str, node: yaml.Node) -> Any:
    if isinstance(node, yaml.SequenceNode):
        return [_yaml_item(item) for item in node.value]
    if isinstance(node, yaml.MappingNode):
        return likelihoods_from(name, [(_scalar(s), _scalar(weight)) for s, weight in node.value])
    text, variable = _scalar(node), find_variable(model, name)
    if variable is None or getattr(node, "style", None) or find_state(model, variable, text):
        return text
    # A program that read `yes` as a Boolean writes it back as `true`.
    return "" if text in _YAML_NULLS else {"true": True, "false": False}.get(text, text)


def _swapped(row: Record) -> Record:
    first, second, *others = [*row.cells, "", ""]
    return row._replace(cells=[second, first, *others])


def _pair_rows(table: Iterator[Record], model: Model) -> list[Record] | None:
    """The rows of a two-column list of findings; None if the table has a column per variable."""
    rows = [row for row in table if any(row.cells) or row.fault]
    for at, row in enumerate(rows):
        first, second, *others = [*row.cells, "", ""]
        variable, other = find_variable(model, first), _heads_a_column(model, first, second)
        headers = folded(first), folded(second)
        if not other and headers[0] in _NAME_HEADERS and headers[1] in _STATE_HEADERS:
            return rows[at + 1 :]
        if not variable and headers[0] in _STATE_HEADERS and headers[1] in _NAME_HEADERS:
            return [_swapped(pair) for pair in rows[at + 1 :]]
        if variable and (other or any(others)):  # the header of a column per variable
            break
        if at == 0 and variable and _is_finding(model, variable, second):
            return rows
    return None


def _heads_a_column(model: Model, first: str, second: str) -> bool:
    """Whether ``second`` names a variable. A display name that is a state of ``first`` does not."""
    if model.lookup.variables.locate(second, by_label=False) is not None:
        return True
    if {folded(first), folded(second)} <= {*_NAME_HEADERS, *_STATE_HEADERS}:
        return False
    variable = find_variable(model, first)
    is_state = variable is not None and _is_finding(model, variable, second)
    return not is_state and find_variable(model, second) is not None


def _is_finding(model: Model, variable: str, cell: str) -> bool:
    try:
        return read_cell(model, variable, cell) is not None
    except InputError:
        return read_measured(cell) is not None  # its row will say what is wrong


def _paired_findings(pairs: list[Record], model: Model) -> Evidence:
    evidence: Evidence = {}
    for row in pairs:
        with at_line(row.line):
            name, cell, *others = [*row.cells, "", ""]
            if row.fault or any(map(str.strip, others)):
                raise InputError(row.fault or "Expected two cells: a variable and its state.")
            if len(row.cells) < 2 and not row.ended:
                raise InputError(CUT_OFF)
            check_decoded(name)
            variable = find_variable(model, name)
            finding = variable and read_cell(model, variable, cell, row.delimiter)
            add_finding(evidence, model, name, finding or "")
    return evidence


def _only_case(
    open_records: Callable[[IsColumn], Iterator[Record | UnsplitLine]], path: FilePath, model: Model
) -> Evidence:
    rows = list(CaseTable(open_records, path, model))
    if not rows:
        raise InputError("There is no row of findings below the header.")
    cases = [case for case in rows if case.error or case.evidence or case.id] or rows[:1]
    if len(cases) > 1:
        reason = "This is a second case. Evidence is one row; use batch or load_cases for several."
        raise cases[1].error or InputError(reason, line=cases[1].line)
    if cases[0].error:
        raise cases[0].error
    return cases[0].evidence or {}


def _samiam_finding(element: Element, model: Model) -> tuple[str, str, bool]:
    """The variable, the state, and whether it is ruled out."""
    given, one = element.attributes, Evidence()
    if "id" in given and "value" in given:
        add_finding(one, model, given["id"], given["value"])
    if not one:
        raise InputError("<inst> needs an id and a value.")
    negative = given.get("negative", "false").lower()
    if negative not in ("", "true", "false"):  # SamIam takes an empty one as true
        raise InputError(f"negative must be true or false, not {negative[:80]!r}.")
    variable, state = one.popitem()
    return variable, str(state), negative != "false"
