"""Netica's text format, DNE or DNET."""

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np

from anytime_mpe.formats.allowance import check_parts
from anytime_mpe.formats.models.borders import interval_names, intervals_between
from anytime_mpe.formats.models.builder import (
    NetworkBuilder,
    read_numbers,
    unsupported,
    unsupported_dynamic,
)
from anytime_mpe.formats.text.cursor import (
    CLOSING,
    QUOTED,
    Attributes,
    Cursor,
    items,
    pattern,
    token,
)
from anytime_mpe.jit import Floats
from anytime_mpe.model.errors import InputError
from anytime_mpe.model.intervals import Interval, Intervals
from anytime_mpe.model.limits import MAX_NESTING
from anytime_mpe.model.model import Model

_COMMENTS = pattern(rf"{QUOTED}?|//[^\n]*|/\*.*?(?:\*/|\Z)")
_BLOCK = token(r"(define\s+)?(\w++)\s*+([^\s{}();=]*+)\s*+(?:\(([^(){}]*+)\)\s*+)?\{")
_SINGLE = ("kind", "states", "parents", "probs", "functable")
_STATE_NUMBER = re.compile(r"#(\d{1,9})")
_ROUNDING = 1e-12


@dataclass(slots=True)
class _DneBlock:
    kind: str
    name: str
    line: int
    attributes: Attributes = field(default_factory=dict)
    children: list["_DneBlock"] = field(default_factory=list)

    def items(self, key: str) -> list[str]:
        return items(self.attributes[key].text) if key in self.attributes else []

    def word(self, key: str) -> str:
        return "".join(self.items(key)).upper()

    @property
    def is_continuous(self) -> bool:
        return self.word("discrete") == "FALSE"


class _Classes:
    """The attributes that ``define`` blocks pass on."""

    def __init__(self) -> None:
        self.defined: dict[str, Attributes] = {}
        self._inherited = 0

    def pass_on(self, base: str, block: _DneBlock) -> None:
        if base not in self.defined:
            reason = f"{block.name!r} inherits from {base!r}, which is not defined."
            raise InputError(reason, line=block.line)
        # Every heir reads the values anew, so a short file could ask for any amount of work.
        self._inherited += 1 + sum(1 + len(own.text) // 2 for own in self.defined[base].values())
        check_parts(self._inherited, "inherited values")
        block.attributes = self.defined[base] | block.attributes


def read_dne(text: str) -> Model:
    cursor, builder = Cursor(text, _COMMENTS), NetworkBuilder()
    network = _read_block(cursor, _Classes(), 1)
    if network.kind != "bnet":
        raise InputError(f"Expected bnet, but found {network.kind!r}.", line=network.line)
    if not cursor.at_end:
        raise cursor.expected("the end of the file after one network")
    nodes = [block for block in network.children if block.kind == "node"]
    constants = {node.name for node in nodes if node.word("kind") in ("CONSTANT", "ASSUME")}
    nodes = [node for node in nodes if node.name not in constants]
    for node in nodes:
        _check_kind(node)
    check_parts(sum(map(_declared_count, nodes)), "states")
    for node in nodes:
        states = _states(node)
        builder.add_variable(node.name, states, node.line, _intervals(node, len(states)))
        builder.add_labels(node.name, " ".join(node.items("title")), node.items("statetitles"))
        if len(points := _points(node)) == len(states):
            builder.levels[node.name] = [point.low for point in points]
        if node.attributes.keys() & {"evidence", "value", "likelihood"}:
            builder.saved_findings.append(node.name)
    families = [(node, node.items("parents")) for node in nodes]
    for node, parents in families:
        has_stub = any(child.word("kind") == "DISCONNECTED" for child in node.children)
        if has_stub or any(parent.startswith(("*", "@")) for parent in parents):
            raise InputError(f"{node.name!r} has a DISCONNECTED link.", line=node.line)
        if fixed := constants.intersection(parents):
            reason = f"{node.name!r} has the CONSTANT node {min(fixed)!r} as a parent."
            raise InputError(reason, line=node.line)
        builder.reserve(node.name, parents, node.line)
    for node, parents in families:
        _add_table(node, parents, builder)
    return builder.build()


def _read_block(cursor: Cursor, classes: _Classes, depth: int) -> _DneBlock:
    line = cursor.line
    defined, kind, name, bases = cursor.expect(_BLOCK, "an attribute, a block or '}'").groups()
    block = _DneBlock("class" if defined else kind.lower(), name, line)
    _read_body(cursor, block, classes, depth)
    for base in items(bases) if bases else ():
        classes.pass_on(base, block)
    if defined:
        classes.defined[name] = block.attributes
    return block


def _read_body(cursor: Cursor, block: _DneBlock, classes: _Classes, depth: int) -> None:
    if depth > MAX_NESTING:
        raise cursor.error(f"The nesting is past the limit of {MAX_NESTING}.")
    single = _SINGLE if block.kind == "node" else ()
    while True:
        if semicolon := cursor.take_attribute(block.attributes, single):
            continue
        if semicolon is None:
            if cursor.take(CLOSING):
                return
            block.children.append(_read_block(cursor, classes, depth + 1))
        elif cursor.take_symbol("{"):  # as in: nodefont = font {size = 9;};
            _read_body(cursor, _DneBlock("", "", cursor.line), classes, depth + 1)
        else:
            raise cursor.expected("';'")


def _check_kind(node: _DneBlock) -> None:
    kind = node.word("kind") or "NATURE"
    if kind in ("DECISION", "UTILITY", "ADVERSARY"):
        raise unsupported("an influence diagram", f"{node.name!r} is a {kind} node", node.line)
    if kind == "DISCONNECTED":
        reason = f"{node.name!r} is a DISCONNECTED link. Reconnect or delete it in Netica."
        raise InputError(reason, line=node.line)
    if kind != "NATURE":
        raise InputError(f"{node.name!r} is of the unknown kind {kind!r}.", line=node.line)
    if any(delay.strip("0.") for delay in node.items("delays")):
        raise unsupported_dynamic("Netica", f"{node.name!r} has a time-delayed link", node.line)
    if node.is_continuous and not node.items("levels"):
        raise unsupported("a continuous network", f"{node.name!r} has no intervals", node.line)


def _declared_count(node: _DneBlock) -> int:
    count = node.word("numstates")
    return int(count) if re.fullmatch(r"\d{1,5}", count) else 0


def _intervals(node: _DneBlock, count: int) -> Sequence[Interval] | None:
    return intervals_between(node.items("levels"), count) if node.is_continuous else None


def _states(node: _DneBlock) -> list[str]:
    """Names if there are any; otherwise what Netica shows in their place."""
    titles, levels = node.items("statetitles"), node.items("levels")
    if states := node.items("states"):
        return states
    if titles and all(titles):
        return titles
    if levels:
        return interval_names(levels) if node.is_continuous else levels
    return list(map(str, range(_declared_count(node))))


def _add_table(node: _DneBlock, parents: list[str], builder: NetworkBuilder) -> None:
    shape = [len(builder.states[name]) for name in (*parents, node.name)]
    if probs := node.attributes.get("probs"):
        if "@undef" in probs.text or "*" in probs.text:
            raise InputError(f"The table of {node.name!r} has undefined entries.", line=probs.line)
        # Netica marks the rows of impossible conditions, whose probability is then zero.
        values, line = read_numbers(probs.text.replace("@imposs", "0"), probs.line), probs.line
        rows, size = math.prod(shape[:-1]), shape[-1]
        if len(values) == rows * (size - 1) and size not in probs.group_lengths():
            values = _with_last_column(values.reshape(rows, size - 1))
    elif table := node.attributes.get("functable"):
        results = _results(node, items(table.text), builder.states[node.name])
        values, line = builder.deterministic(node.name, parents, results, table.line), table.line
    elif "equation" in node.attributes:
        reason = f"{node.name!r} has no table. In Netica, use Equation to Table."
        raise InputError(reason, line=node.line)
    else:
        builder.add_missing_table(node.name, parents, node.line)
        return
    builder.add_table(node.name, parents, values, line)


def _with_last_column(rows: Floats) -> Floats:
    """Early files leave out what each row lacks of 1."""
    rest = 1 - rows.sum(axis=1, keepdims=True)
    return np.hstack((rows, np.where(rest > _ROUNDING, rest, 0.0)))


def _results(node: _DneBlock, listed: list[str], states: tuple[str, ...]) -> list[str]:
    """A deterministic node's states, each given by name, as ``#position``, or by its real value."""
    declared = _intervals(node, len(states)) or _points(node)
    spans = Intervals(declared, states) if len(declared) == len(states) else None
    named, found = set(states), {}
    for item in set(listed):
        if (number := _STATE_NUMBER.fullmatch(item)) and int(number[1]) < len(states):
            found[item] = states[int(number[1])]
        elif item not in named:
            with suppress(InputError, ValueError):
                found[item] = states[spans.locate(float(item))] if spans else item
    return [found.get(item, item) for item in listed]


def _points(node: _DneBlock) -> list[Interval]:
    """The values of a discrete node's states."""
    with suppress(ValueError):
        values = () if node.is_continuous else map(float, node.items("levels"))
        return [Interval(value, value, True, True) for value in values]
    return []
