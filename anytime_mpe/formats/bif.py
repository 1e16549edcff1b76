"""The Bayesian Interchange Format, as bnlearn, JavaBayes, aGrUM and pgmpy write it."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from anytime_mpe.formats.builder import NetworkBuilder, read_numbers, unsupported
from anytime_mpe.formats.cursor import Cursor, pattern, without_comments
from anytime_mpe.formats.rows import NumberError, scan_rows
from anytime_mpe.jit import Floats
from anytime_mpe.model.checks import is_unnormalised
from anytime_mpe.model.errors import InputError, suggestion
from anytime_mpe.model.model import Model
from anytime_mpe.model.tables import row_name

_QUOTED = r'"(?:[^"\\\n]++|\\.)*+"'
# A "//" after a colon is part of an address in a property.
_COMMENTS = pattern(rf"{_QUOTED}?|/(?<!:/)/[^\n]*|/\*.*?(?:\*/|\Z)")
_BLOCK = pattern(r"(network|variable|probability)\b")
_NAME = pattern(rf'{_QUOTED}|[^{{}}";\n]*+')
# A property ends at its semicolon, or else with its line; only a quoted part may run on.
_PROPERTY = pattern(
    r'property\b((?:"[^"\n]*+"|[^;\n])*+\s*+;|(?:"[^"]*+"|[^;"\n])*+\s*+;|[^;\n]*+\n)'
)
_TYPE = pattern(r"type\s+(\w+)")
_STATES = pattern(rf'(?:\[\s*(\d{{1,18}})\s*\])?\s*\{{((?:{_QUOTED}|[^{{}}";]++)*+)\}}\s*;?')
# Up to the last closing bracket before the numbers or the block, since a bare name may hold some.
_BRACKETS = rf'\(((?:{_QUOTED}|[^{{}}";)]++|\)(?=[^{{}}";()]*+\)))*+)\)'
_SCOPE = pattern(_BRACKETS)
_ROW = pattern(rf"{_BRACKETS}([^;(){{}}]*+);")
_WHOLE = pattern(r"(table|default)\b([^;{}]*+);")
_WORDS = pattern(rf'{_QUOTED}|[^\s,|"]+')
_PHRASES = pattern(rf'{_QUOTED}|[^\s,|"](?:[^,|"\n]*[^\s,|"])?')
_ESCAPE = re.compile(r'\\(["\\])')
_OBSERVED = pattern(r'\s*"?\s*observed\b')


class _Row(NamedTuple):
    labels: str
    numbers: str
    line: int


@dataclass(slots=True)
class _Block:
    """A ``probability`` block. It is read last, because its variables may be declared after it."""

    scope: str
    line: int
    rows: list[_Row] = field(default_factory=list)
    whole: dict[str, _Row] = field(default_factory=dict)  # "table" and "default"


def read_bif(text: str) -> Model:
    if "//" in text or "/*" in text:
        text = without_comments(text, _COMMENTS)
    cursor, builder, blocks = Cursor(text), NetworkBuilder(), []
    while not cursor.at_end:
        line = cursor.line
        keyword = cursor.expect(_BLOCK, "network, variable or probability")[1].lower()
        if keyword == "probability":
            blocks.append(_read_block(cursor, line))
        elif keyword == "variable":
            _read_variable(cursor, builder, line)
        else:
            cursor.take(_NAME)
            cursor.expect_symbol("{")
            while not cursor.take_symbol("}"):
                cursor.expect(_PROPERTY, "a property or '}'")
        cursor.take_symbol(";")
    scopes = [_scope(block, builder) for block in blocks]
    for block, (child, *parents) in zip(blocks, scopes, strict=True):
        builder.reserve(child, parents, block.line)
    for block, (child, *parents) in zip(blocks, scopes, strict=True):
        builder.add_table(child, parents, _table(block, child, parents, builder), block.line)
    return builder.build()


def _unquote(name: str) -> str:
    return _ESCAPE.sub(r"\1", name[1:-1]) if name.startswith('"') else name


def _split(text: str, fits: Callable[[list[str]], bool]) -> list[str]:
    """Names between commas, which may hold spaces; or, if those don't fit, between spaces too."""
    names = _PHRASES.findall(text)
    names = list(map(_unquote, names)) if '"' in text else names
    return names if fits(names) else list(map(_unquote, _WORDS.findall(text)))


def _read_variable(cursor: Cursor, builder: NetworkBuilder, line: int) -> None:
    name = _unquote(cursor.expect(_NAME, "a name")[0].strip())
    cursor.expect_symbol("{")
    states: list[str] = []
    while not cursor.take_symbol("}"):
        if found := cursor.take(_PROPERTY):
            if _OBSERVED.match(found[1]):
                builder.saved_findings.append(name)
        elif states:
            raise cursor.expected("a property or '}'")
        else:
            states = _read_states(cursor, name)
    builder.add_variable(name, states, line)


def _read_states(cursor: Cursor, name: str) -> list[str]:
    line = cursor.line
    kind = cursor.expect(_TYPE, "a type, a property or '}'")[1].lower()
    if kind == "continuous":
        raise unsupported("a continuous network", f"{name!r} is continuous", line)
    if kind != "discrete":
        raise InputError(f"{name!r} has the unknown type {kind!r}.", line=line)
    count, listed = cursor.expect(_STATES, "states, as in [2] { yes, no }").groups()
    states = _split(listed, lambda names: len(names) == int(count) if count else "," in listed)
    if count and len(states) != int(count):
        raise InputError(f"{name!r} declares {count} states, but lists {len(states)}.", line=line)
    return states


def _read_block(cursor: Cursor, line: int) -> _Block:
    block = _Block(cursor.expect(_SCOPE, "variables, as in (child | parent)")[1], line)
    cursor.expect_symbol("{")
    while True:
        line = cursor.line
        if found := cursor.take(_ROW):
            block.rows.append(_Row(found[1], found[2], line))
        elif found := cursor.take(_WHOLE):
            keyword = found[1].lower()
            if keyword in block.whole:
                raise InputError(f"The block has a second {keyword!r}.", line=line)
            block.whole[keyword] = _Row("", found[2], line)
        elif cursor.take_symbol("}"):
            return block
        elif not cursor.take(_PROPERTY):
            raise cursor.expected("a row, table or default that ends in ';', or '}'")


def _scope(block: _Block, builder: NetworkBuilder) -> list[str]:
    """The child, then the parents."""
    scope = _split(block.scope, lambda names: all(name in builder.states for name in names))
    if not scope:
        raise InputError("The probability block names no variable.", line=block.line)
    return scope


def _table(block: _Block, child: str, parents: list[str], builder: NetworkBuilder) -> Floats:
    if whole := block.whole.get("table"):
        if block.rows:
            raise InputError(f"{child!r} has both a table and labelled rows.", line=whole.line)
        values = read_numbers(whole.numbers, whole.line)
        return builder.from_child_slowest(child, parents, values, whole.line)
    size = len(builder.states[child])
    row_count = math.prod(len(builder.states[parent]) for parent in parents)
    places = _places(block.rows, child, parents, builder)
    default = block.whole.get("default")
    if len(places) < row_count and not default:
        missing = next(row for row in range(row_count) if row not in places)
        given = row_name(parents, missing, builder.states)
        raise InputError(f"{child!r} has no row{given}, and no default.", line=block.line)
    listed = _numbers(block.rows, child, size)
    wrong = is_unnormalised(listed.sum(axis=1))
    if wrong.any():
        # The builder would refuse this too, but on the block's line and not the row's.
        row = int(wrong.argmax())
        given = row_name(parents, list(places)[row], builder.states)
        reason = f"The row of {child!r}{given} sums to {listed[row].sum():.6g}, not 1."
        raise InputError(reason, line=block.rows[row].line)
    table = np.empty((row_count, size))
    if default:
        table[:] = _numbers([default], child, size)
    table[list(places)] = listed
    return table


def _places(
    rows: list[_Row], child: str, parents: list[str], builder: NetworkBuilder
) -> dict[int, int]:
    """The place of each row in the table, in file order, with its line."""
    lookups = [{state: at for at, state in enumerate(builder.states[name])} for name in parents]
    places: dict[int, int] = {}
    for text, _, line in rows:
        labels = _split(text, lambda names: len(names) == len(parents))
        if len(labels) != len(parents):
            reason = f"The row has {len(labels)} labels, but {child!r} has {len(parents)} parents."
            raise InputError(reason, line=line)
        place = 0
        for parent, lookup, label in zip(parents, lookups, labels, strict=True):
            if label not in lookup:
                reason = f"{parent!r} has no state {label!r}.{suggestion(label, lookup)}"
                raise InputError(reason, line=line)
            place = place * len(lookup) + lookup[label]
        if place in places:
            reason = f"This row of {child!r} was already given on line {places[place]}."
            raise InputError(reason, line=line)
        places[place] = line
    return places


def _numbers(rows: list[_Row], child: str, size: int) -> Floats:
    try:
        values, lengths = scan_rows([row.numbers for row in rows])
    except NumberError as error:
        raise InputError(error.reason, line=rows[error.row].line + error.lines_in) from None
    if (lengths != size).any():
        row = int((lengths != size).argmax())
        reason = f"The row has {lengths[row]} numbers, but {child!r} has {size} states."
        raise InputError(reason, line=rows[row].line)
    return values.reshape(-1, size)
