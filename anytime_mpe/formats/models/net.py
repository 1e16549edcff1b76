"""The NET language of Hugin, which SamIam and bnlearn write too."""

import re

import numpy as np

from anytime_mpe.formats.allowance import split_words
from anytime_mpe.formats.models.borders import intervals_between
from anytime_mpe.formats.models.builder import (
    NetworkBuilder,
    read_numbers,
    unsupported,
    unsupported_dynamic,
)
from anytime_mpe.formats.models.spaced_names import SpacedNames
from anytime_mpe.formats.text.cursor import (
    CLOSING,
    QUOTED,
    Attributes,
    Cursor,
    Value,
    items,
    pattern,
    token,
)
from anytime_mpe.model.checks import first_unnormalised, is_unnormalised
from anytime_mpe.model.errors import InputError
from anytime_mpe.model.model import Model

_COMMENTS = pattern(rf"{QUOTED}?|%[^\n]*")
_NAME = rf'({QUOTED}|[^\s{{}}()|";=:]+)'
_NET = token(r"net(?=\s*\{)")
_CLASS = token(rf"class\s+{_NAME}\s*\{{")
_INSTANCE = token(rf"instance\s+{_NAME}")
_NODE = token(
    rf"(?:(discrete|continuous)\s+)?(node|decision|utility|function|temporal)\s+"
    # bnlearn, pgmpy and pyAgrum leave a name bare even if it has spaces or brackets.
    rf'({QUOTED}|[^{{}}|";\n]++)'
)
_VARIABLES = rf'((?:{QUOTED}|[^{{}}|;")]++|\)(?!\s*+\{{))*+)'
_POTENTIAL = token(rf"potential\s*\({_VARIABLES}(?:\|{_VARIABLES})?\)")
_BARE_STATES = token(r'states\s*=\s*(\([^"(){}=]*+\))\s*;')  # pyAgrum's [0;5[ holds a ";"
_MODEL_DATA = token(rf'model_data\s*=(?:{QUOTED}|[^";{{}}]++)*+;')
_SINGLE = ("states", "data")
_FINDINGS = {"finding", "evidence", "hr_finding", "hr_evidence"}


def read_net(text: str) -> Model:
    cursor, builder = Cursor(text, _COMMENTS), NetworkBuilder()
    potentials: list[tuple[str, str, Attributes, int]] = []
    # Hugin saves an ordinary network as a class too. Only instances make it object-oriented.
    in_class = bool(cursor.take(_CLASS))
    while not (cursor.take_symbol("}") if in_class else cursor.at_end):
        line = cursor.line
        if found := cursor.take(_NODE):
            _read_node(cursor, builder, found, line)
        elif found := cursor.take(_POTENTIAL):
            potentials.append((found[1], found[2] or "", _read_attributes(cursor), line))
        elif cursor.take(_NET):
            _read_attributes(cursor)
        elif found := cursor.take(_INSTANCE):
            raise unsupported("an object-oriented network", f"{found[1]!r} is an instance", line)
        elif not (in_class and _take_attribute(cursor, {})):
            raise cursor.expected("a node or a potential")
    if not cursor.at_end:
        line = cursor.line
        cursor.expect(_CLASS, "the end of the file")
        raise unsupported("an object-oriented network", "it has several classes", line)
    names = SpacedNames(builder.states)
    for head, given, attributes, line in potentials:
        child = head.strip()
        children = [child] if child in builder.states else _listed(head, names, line)
        if len(children) != 1:
            raise InputError("A potential must have one node before its '|'.", line=line)
        _add_potential(builder, children[0], _listed(given, names, line), attributes, line)
    return builder.build()


def _listed(text: str, names: SpacedNames, line: int) -> list[str]:
    if '"' not in text and (found := names.spelled(split_words(text), line)):
        return found
    return items(text)


def _read_attributes(cursor: Cursor) -> Attributes:
    attributes: Attributes = {}
    cursor.expect_symbol("{")
    while not cursor.take(CLOSING):
        if cursor.take(_MODEL_DATA):  # an expression, which may hold "="
            attributes["model_data"] = Value("", cursor.line)
        elif "states" not in attributes and (found := cursor.take(_BARE_STATES)):
            attributes["states"] = Value(found[1], cursor.line)
        elif not _take_attribute(cursor, attributes):
            raise cursor.expected("an attribute or '}'")
    return attributes


def _take_attribute(cursor: Cursor, attributes: Attributes) -> bool:
    if (semicolon := cursor.take_attribute(attributes, _SINGLE)) == "":
        raise cursor.expected("';'")
    return bool(semicolon)


def _read_node(cursor: Cursor, builder: NetworkBuilder, head: re.Match[str], line: int) -> None:
    domain, kind, name = head[1], head[2].lower(), head[3].rstrip().strip('"')
    if kind in ("decision", "utility"):
        raise unsupported("an influence diagram", f"{name!r} is a {kind} node", line)
    if kind == "temporal":
        clone = name.partition(":")[0].strip()  # the node that it copies comes after the colon
        raise unsupported_dynamic("Hugin", f"{clone!r} is a temporal clone", line)
    if kind == "function":
        raise unsupported("a network with function nodes", f"{name!r} is one", line)
    if domain and domain.lower() == "continuous":
        raise unsupported("a continuous network", f"{name!r} is a continuous node", line)
    attributes = _read_attributes(cursor)
    labels, values, subtype = [
        items(attributes[key].text) if key in attributes else []
        for key in ("states", "state_values", "subtype")
    ]
    states = _states(labels, values, subtype)
    intervals = intervals_between(values, len(states)) if subtype == ["interval"] else None
    builder.add_variable(name, states, line, intervals)
    if "label" in attributes:
        builder.add_labels(name, " ".join(items(attributes["label"].text)))
    if not _FINDINGS.isdisjoint(attributes):
        builder.saved_findings.append(name)


def _states(labels: list[str], values: list[str], subtype: list[str]) -> list[str]:
    """Hugin leaves the labels of numbered, interval and Boolean nodes empty."""
    if labels and all(labels):
        return labels
    if subtype == ["interval"]:
        defaults = list(map("{} - {}".format, values, values[1:]))
    else:
        defaults = ["false", "true"] if subtype == ["boolean"] else values
    if not labels:
        return defaults
    if len(defaults) != len(labels):
        defaults = labels if any(labels) else list(map(str, range(len(labels))))
    return [label or default for label, default in zip(labels, defaults, strict=True)]


def _add_potential(
    builder: NetworkBuilder, child: str, parents: list[str], attributes: Attributes, line: int
) -> None:
    shape = builder.reserve(child, parents, line)
    if "data" not in attributes:
        hint = " Expressions are not evaluated." if "model_data" in attributes else ""
        raise InputError(f"The potential of {child!r} has no data.{hint}", line=line)
    data = attributes["data"]
    values = read_numbers(data.text, data.line)
    builder.check_count(child, parents, values, data.line)
    if first_unnormalised(values, shape[-1])[0] >= 0:
        if any(length % shape[-1] for length in data.group_lengths()):
            reason = f"Each row of {child!r} must have {shape[-1]} numbers in its brackets."
            raise InputError(reason, line=data.line)
        rows = values.reshape(-1, shape[-1])
        with np.errstate(over="ignore"):
            weights = is_unnormalised(rows.sum(axis=1))
        scaled = rows[weights] / rows[weights].max(axis=1, keepdims=True)  # so no sum overflows
        rows[weights] = scaled / scaled.sum(axis=1, keepdims=True)
    builder.add_table(child, parents, values, data.line)
