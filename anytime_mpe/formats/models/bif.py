"""The Bayesian Interchange Format, as bnlearn, JavaBayes, aGrUM and pgmpy write it."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from anytime_mpe.formats.allowance import find_words
from anytime_mpe.formats.models.bif_properties import declares_marks, read_intervals, read_marks
from anytime_mpe.formats.models.builder import NetworkBuilder, read_numbers
from anytime_mpe.formats.models.labelled_rows import Places, RowBlock, row_error
from anytime_mpe.formats.models.node_kinds import check_discrete
from anytime_mpe.formats.text.cursor import CLOSING, OPENING, Cursor, Phrase, Value, pattern, token
from anytime_mpe.jit import Floats
from anytime_mpe.model.errors import InputError, suggestion
from anytime_mpe.model.model import Model
from anytime_mpe.model.tables import States

_QUOTED = r'"(?:[^"\\\n]++|\\.)*+"'
# A "//" after a colon is part of an address in a property.
_COMMENTS = pattern(rf"{_QUOTED}?|/(?<!:/)/[^\n]*|/\*.*?(?:\*/|\Z)")
_BLOCK = token(r"(network|variable|probability)\b")
_NAME = Phrase((rf'({_QUOTED}|[^{{}}";\n]*+)', "a name"), OPENING)
# A property ends at its semicolon, or else with its line; only a quoted part may run on.
_PROPERTY = token(
    r'property\b((?:"[^"\n]*+"|[^;\n])*+\s*+;|(?:"[^"]*+"|[^;"\n])*+\s*+;|[^;\n]*+\n)'
)
_TYPE = token(r"type\s+(\w+)")
_STATES = token(rf'(?:\[\s*(\d{{1,18}})\s*\])?\s*\{{((?:{_QUOTED}|[^{{}}";]++)*+)\}}\s*;?')
# Up to the last closing bracket before the numbers or the block, since a bare name may hold some.
_BRACKETS = rf'\(((?:{_QUOTED}|[^{{}}";)]++|\)(?=[^{{}}";)]*+\)))*+)\)'
_SCOPE = Phrase((_BRACKETS, "variables, as in (child | parent)"), OPENING)
_ROW = token(rf"{_BRACKETS}(?P<numbers>[^;(){{}}]*+);")
_WHOLE = token(r"(table|default)\b(?P<numbers>[^;{}]*+);")
_WORDS = pattern(rf'{_QUOTED}|[^\s,|"]+')
_PHRASES = pattern(rf'{_QUOTED}|[^\s,|"](?:[^,|"\n]*[^\s,|"])?')
# As phrases, but a comma between brackets, as in (0, 2.5], is part of the name.
_BRACKETED = pattern(rf'{_QUOTED}|(?=\S)(?:[(\[][^()\[\]|"\n]*+[)\]]|[^,|"\n])++')
_ESCAPE = re.compile(r'\\(["\\])')
_OBSERVED = pattern(r'\s*"?\s*observed\b')


@dataclass(slots=True)
class _BifBlock(RowBlock):
    scope: str = ""  # as written: only the declared names show where to split it
    whole: Value | None = None


def read_bif(text: str) -> Model:
    comments = _COMMENTS if "//" in text or "/*" in text else None
    cursor, builder, blocks = Cursor(text, comments), NetworkBuilder(), []
    properties: dict[str, list[Value]] = {}
    known_states: dict[str, list[str]] = {}  # by their text, which like variables repeat
    has_marks = False
    while not cursor.at_end:
        line = cursor.line
        keyword = cursor.expect(_BLOCK, "network, variable or probability")[1].lower()
        if keyword == "probability":
            blocks.append(_read_block(cursor, line))
        elif keyword == "variable":
            properties |= _read_variable(cursor, builder, line, known_states)
        else:
            cursor.expect_phrase(_NAME)
            while not cursor.take(CLOSING):
                line, found = cursor.line, cursor.expect(_PROPERTY, "a property or '}'")
                has_marks |= declares_marks(Value(found[1], line))
    if has_marks:
        for name, listed in properties.items():
            read_marks(name, listed, builder)

    def are_declared(names: list[str]) -> bool:
        return all(map(builder.states.__contains__, names))

    shapes, places = [], Places(_places, builder.states)
    for block in blocks:
        if not (scope := _split(block.scope, are_declared)):
            raise InputError("The probability block names no variable.", line=block.line)
        block.child, *block.parents = scope
        shapes.append(builder.reserve(block.child, block.parents, block.line))
    for block, shape in zip(blocks, shapes, strict=True):
        if block.whole:
            table = _whole_table(block, block.whole, builder)
        else:
            table = block.table(places.of(block), shape, builder.states)
        builder.add_table(block.child, block.parents, table, block.line)
    return builder.build()


def _unquote(name: str) -> str:
    return _ESCAPE.sub(r"\1", name[1:-1]) if name.startswith('"') else name


def _split(text: str, fits: Callable[[list[str]], bool]) -> list[str]:
    """Names between commas, which may hold spaces; or, if those don't fit, between spaces too."""
    for name in (_PHRASES, _BRACKETED, _WORDS):
        names = find_words(name, text)
        if '"' in text or name is _BRACKETED:
            names = [_unquote(own.rstrip()) for own in names]
        if fits(names):
            break
    return names


def _read_variable(
    cursor: Cursor, builder: NetworkBuilder, line: int, known_states: dict[str, list[str]]
) -> dict[str, list[Value]]:
    """Returns the variable's properties under its name, if it has any."""
    name = _unquote(cursor.expect_phrase(_NAME)[1].strip())
    states: list[str] = []
    properties = []
    while not cursor.take(CLOSING):
        inner_line = cursor.line
        if not states and (kind := cursor.take(_TYPE)):
            check_discrete(name, kind[1].lower(), inner_line, "discrete")
            found = cursor.expect(_STATES, "states, as in [2] { yes, no }")
            states = known_states.get(found[0]) or _states(name, found, inner_line)
            known_states[found[0]] = states
        else:
            found = cursor.expect(_PROPERTY, "a type, " * (not states) + "a property or '}'")
            properties.append(Value(found[1], inner_line))
            if _OBSERVED.match(found[1]):
                builder.saved_findings.append(name)
    builder.add_variable(name, states, line, read_intervals(name, len(states), properties))
    return {name: properties} if properties else {}


def _states(name: str, found: re.Match[str], line: int) -> list[str]:
    count, listed = found.groups()
    states = _split(listed, lambda names: len(names) == int(count) if count else "," in listed)
    if count and len(states) != int(count):
        raise InputError(f"{name!r} declares {count} states, but lists {len(states)}.", line=line)
    return states


def _read_block(cursor: Cursor, line: int) -> _BifBlock:
    block = _BifBlock(line, scope=cursor.expect_phrase(_SCOPE)[1])
    while True:
        block.rows += cursor.take_all(_ROW)
        if cursor.take(CLOSING):
            return block
        line = cursor.line
        if found := cursor.take(_WHOLE):
            keyword = found[1].lower()
            if block.whole if keyword == "table" else block.default:
                raise InputError(f"The block has a second {keyword!r}.", line=line)
            if keyword == "table":
                block.whole = Value(found["numbers"], line)
            else:
                block.default = found
        elif not cursor.take(_PROPERTY):
            raise cursor.expected("a row, table or default that ends in ';', or '}'")


def _whole_table(block: RowBlock, whole: Value, builder: NetworkBuilder) -> Floats:
    if block.rows:
        raise InputError(f"{block.child!r} has both a table and labelled rows.", line=whole.line)
    values = read_numbers(whole.text, whole.line)
    return builder.from_child_slowest(block.child, block.parents, values, whole.line)


def _places(block: RowBlock, states: States) -> list[int]:
    rows, parents, labels = block.rows, block.parents, _labels(block)
    places = [0] * len(rows)
    for axis, parent in enumerate(parents):
        positions = {state: position for position, state in enumerate(states[parent])}
        size, column = len(positions), labels[axis :: len(parents)]
        try:
            places = [
                size * at + positions[label] for at, label in zip(places, column, strict=True)
            ]
        except KeyError as error:
            label = error.args[0]
            reason = f"{parent!r} has no state {label!r}.{suggestion(label, positions)}"
            raise row_error(reason, rows[column.index(label)]) from None
    return places


def _labels(block: RowBlock) -> list[str]:
    """The labels of all rows, end to end."""
    texts, count = [row[1] for row in block.rows], len(block.parents)
    joined = ",".join(texts)
    if '"' not in joined and {text.count(",") for text in texts} == {count - 1}:
        return list(map(str.strip, joined.split(",")))
    labels = []
    for row in block.rows:
        own = _split(row[1], lambda names: len(names) == count)
        if len(own) != count:
            raise block.label_count_error(len(own), row)
        labels += own
    return labels
