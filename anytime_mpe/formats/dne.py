"""Netica's text format, DNE or DNET."""

import math
import re
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from anytime_mpe.formats.builder import NetworkBuilder, read_numbers, unsupported
from anytime_mpe.formats.cursor import QUOTED, Cursor, pattern, without_comments
from anytime_mpe.formats.statements import Attributes, take_attribute
from anytime_mpe.jit import Floats
from anytime_mpe.model.errors import InputError
from anytime_mpe.model.limits import MAX_NESTING
from anytime_mpe.model.model import Model

_COMMENTS = pattern(rf"{QUOTED}?|//[^\n]*|/\*.*?(?:\*/|\Z)")
_BLOCK = pattern(r"(define\s+)?(\w++)\s*+([^\s{}();=]*+)\s*+(?:\(([^(){}]*+)\)\s*+)?\{")
_SINGLE = ("kind", "states", "parents", "probs", "functable")
_STATE_NUMBER = re.compile(r"#(\d{1,9})")
_ROUNDING = 1e-12


@dataclass(slots=True)
class _Block:
    kind: str
    name: str
    line: int
    attributes: Attributes = field(default_factory=dict)
    children: list["_Block"] = field(default_factory=list)

    def items(self, key: str) -> list[str]:
        return self.attributes[key].items() if key in self.attributes else []

    def word(self, key: str) -> str:
        return "".join(self.items(key)).upper()


def read_dne(text: str) -> Model:
    cursor, builder = Cursor(without_comments(text, _COMMENTS)), NetworkBuilder()
    network = _read_block(cursor, {}, 1)
    if network.kind != "bnet":
        raise InputError(f"Expected bnet, but found {network.kind!r}.", line=network.line)
    if not cursor.at_end:
        raise cursor.expected("the end of the file after one network")
    nodes = [block for block in network.children if block.kind == "node"]
    constants = {node.name for node in nodes if node.word("kind") in ("CONSTANT", "ASSUME")}
    nodes = [node for node in nodes if node.name not in constants]
    for node in nodes:
        _check_kind(node)
    for node in nodes:
        builder.add_variable(node.name, _states(node), node.line)
        if node.attributes.keys() & {"evidence", "value", "likelihood"}:
            builder.saved_findings.append(node.name)
    for node in nodes:
        if fixed := constants.intersection(node.items("parents")):
            reason = f"{node.name!r} has the CONSTANT node {min(fixed)!r} as a parent."
            raise InputError(reason, line=node.line)
        _add_table(node, builder)
    return builder.build()


def _read_block(cursor: Cursor, classes: dict[str, Attributes], depth: int) -> _Block:
    line = cursor.line
    defined, kind, name, bases = cursor.expect(_BLOCK, "an attribute, a block or '}'").groups()
    block = _Block("class" if defined else kind.lower(), name, line)
    _read_body(cursor, block, classes, depth)
    for base in (bases or "").replace(",", " ").split():
        if base not in classes:
            raise InputError(f"{name!r} inherits from {base!r}, which is not defined.", line=line)
        block.attributes = classes[base] | block.attributes
    if defined:
        classes[name] = block.attributes
    return block


def _read_body(cursor: Cursor, block: _Block, classes: dict[str, Attributes], depth: int) -> None:
    if depth > MAX_NESTING:
        raise cursor.error(f"The nesting is past the limit of {MAX_NESTING}.")
    while not cursor.take_symbol("}"):
        if not take_attribute(cursor, block.attributes, _SINGLE if block.kind == "node" else ()):
            block.children.append(_read_block(cursor, classes, depth + 1))
        elif cursor.take_symbol("{"):  # as in: nodefont = font {size = 9;};
            _read_body(cursor, _Block("", "", cursor.line), classes, depth + 1)
        else:
            cursor.expect_symbol(";")
    cursor.take_symbol(";")


def _check_kind(node: _Block) -> None:
    kind = node.word("kind") or "NATURE"
    if kind in ("DECISION", "UTILITY", "ADVERSARY"):
        raise unsupported("an influence diagram", f"{node.name!r} is a {kind} node", node.line)
    if kind == "DISCONNECTED":
        reason = f"{node.name!r} is a DISCONNECTED link. Reconnect or delete it in Netica."
        raise InputError(reason, line=node.line)
    if kind != "NATURE":
        raise InputError(f"{node.name!r} is of the unknown kind {kind!r}.", line=node.line)
    if any(delay.strip("0.") for delay in node.items("delays")):
        raise unsupported("a dynamic network", f"{node.name!r} has a time-delayed link", node.line)
    if node.word("discrete") == "FALSE" and not node.items("levels"):
        raise unsupported("a continuous network", f"{node.name!r} has no intervals", node.line)


def _states(node: _Block) -> list[str]:
    """Names if there are any; otherwise what Netica shows in their place."""
    titles, levels = node.items("statetitles"), node.items("levels")
    if states := node.items("states"):
        return states
    if titles and all(titles):
        return titles
    if levels:
        continuous = node.word("discrete") == "FALSE"
        return list(map("{} to {}".format, levels, levels[1:])) if continuous else levels
    count = node.word("numstates")
    return list(map(str, range(int(count)))) if re.fullmatch(r"\d{1,5}", count) else []


def _add_table(node: _Block, builder: NetworkBuilder) -> None:
    parents = node.items("parents")
    if any(parent.startswith(("*", "@")) for parent in parents):
        raise InputError(f"{node.name!r} has a DISCONNECTED link.", line=node.line)
    shape = builder.reserve(node.name, parents, node.line)
    if probs := node.attributes.get("probs"):
        if "@undef" in probs.text or "*" in probs.text:
            raise InputError(f"The table of {node.name!r} has undefined entries.", line=probs.line)
        # Netica marks the rows of impossible conditions, whose probability is then zero.
        values, line = read_numbers(probs.text.replace("@imposs", "0"), probs.line), probs.line
        rows, size = math.prod(shape[:-1]), shape[-1]
        if len(values) == rows * (size - 1) and size not in probs.group_lengths():
            values = _with_last_column(values.reshape(rows, size - 1))
    elif table := node.attributes.get("functable"):
        results = [_result(node, item, builder.states[node.name]) for item in table.items()]
        values, line = builder.deterministic(node.name, parents, results, table.line), table.line
    else:
        hint = " In Netica, use Equation to Table." if "equation" in node.attributes else ""
        raise InputError(f"{node.name!r} has no table.{hint}", line=node.line)
    builder.add_table(node.name, parents, values, line)


def _with_last_column(rows: Floats) -> Floats:
    """Early files leave out what each row lacks of 1."""
    rest = 1 - rows.sum(axis=1, keepdims=True)
    return np.hstack((rows, np.where(rest > _ROUNDING, rest, 0.0)))


def _result(node: _Block, item: str, states: tuple[str, ...]) -> str:
    """A deterministic node's state, given by name, as ``#position``, or by its real value."""
    if (number := _STATE_NUMBER.fullmatch(item)) and int(number[1]) < len(states):
        return states[int(number[1])]
    if item in states:
        return item
    try:
        value, levels = float(item), [float(level) for level in node.items("levels")]
    except ValueError:
        return item
    if node.word("discrete") != "FALSE":
        fits = [level == value for level in levels]
    else:
        # An interval holds its lower end, and the highest one its upper end too.
        spans = [sorted(ends) for ends in pairwise(levels)]
        fits = [low <= value < high or low == value == high for low, high in spans]
        fits = fits if any(fits) else [high == value for _, high in spans]
    return next((state for state, fit in zip(states, fits, strict=False) if fit), item)
