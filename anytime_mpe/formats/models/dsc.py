"""Microsoft's DSC, as MSBN, GeNIe and bnlearn write it.

A file opens with ``belief network``, or another word before ``network``, such as ``diagnostic``.
Rows are labelled by the zero-based positions of the parents' states, in any order. Nodes go by
their identifiers; ``name`` is a caption. The rows under ``function: max`` are the parameters of a
noisy node, and the file doesn't say whether they include the leak, so such a node is refused.
"""

import math

import numpy as np

from anytime_mpe.formats.models.builder import NetworkBuilder
from anytime_mpe.formats.models.labelled_rows import Places, RowBlock, row_error, sum_error
from anytime_mpe.formats.models.node_kinds import check_discrete
from anytime_mpe.formats.text.cursor import (
    CLOSING,
    OPENING,
    QUOTED,
    Cursor,
    Phrase,
    items,
    pattern,
    token,
)
from anytime_mpe.formats.text.rows import NumberError, scan_rows
from anytime_mpe.model.checks import first_unnormalised
from anytime_mpe.model.errors import InputError
from anytime_mpe.model.model import Model
from anytime_mpe.model.tables import States

_COMMENTS = pattern(rf"{QUOTED}|//[^\n]*|/\*.*?(?:\*/|\Z)")
_HEADER = token(rf'(?:\w++\s++)?network\b[ \t]*+(?:{QUOTED}|[^{{"\n]*+)')
_KEYWORD = token(r"([a-z]\w*)")
_NAME = Phrase((rf'({QUOTED}|[^{{}}";\n]*+)', "a name"), OPENING)
_INSIDE_BRACES = token(rf'(?:{QUOTED}|[^{{}}"]++)*+')
_TYPE = token(r"type\s*+[:=]\s*+(\w+)")
_STATES = Phrase(
    (r"\[\s*+(\d{1,18})\s*+\]", "the number of states, as in [2]"),
    (
        rf'(?:=|choice\s++of)?\s*+[{{\[]((?:{QUOTED}|[^{{}}\]";]++)*+)[}}\]]\s*+;?',
        'states, as in = { "yes", "no" }',
    ),
)
_FUNCTION = token(r"function\s*+[:=]\s*+(\w+)")
_ATTRIBUTE = token(rf'[a-z](?:{QUOTED}|[^{{}}";]++|\{{(?:{QUOTED}|[^{{}}"]++)*+\}})*+;')
_SCOPE = token(rf'\(((?:{QUOTED}|[^{{}}";)]++|\)(?!\s*+[{{;]))*+)\)')
_SCOPE_NAME = pattern(rf'{QUOTED}|[^\s,|"][^,|"]*+')
_ROW = token(r"\((?P<label>[^()]*+)\)\s*+[:=](?P<numbers>[^;:(){}]*+);")
_UNLABELLED = token(r"(?P<default>default\s*+[:=])?(?P<numbers>[^;:(){}]++);")


def read_dsc(text: str) -> Model:
    cursor, builder, blocks = Cursor(text, _COMMENTS), NetworkBuilder(), []
    cursor.expect(_HEADER, "'belief network'")
    if cursor.take_symbol("{"):
        _skip_block(cursor)
    while not cursor.at_end:
        line = cursor.line
        keyword = cursor.expect(_KEYWORD, "node or probability")[1].lower()
        if keyword == "node":
            _read_node(cursor, builder, line)
        elif keyword == "probability":
            blocks.append(_read_block(cursor, line))
        else:  # such as properties, service and partitions, which hold no probabilities
            cursor.expect_phrase(_NAME)
            _skip_block(cursor)
            cursor.take_symbol(";")
    shapes = [builder.reserve(block.child, block.parents, block.line) for block in blocks]
    known_places = Places(_places, builder.states)
    for block, shape in zip(blocks, shapes, strict=True):
        places = known_places.of(block)
        if default := block.default:
            row, total = first_unnormalised(block.numbers([default], shape[-1]), shape[-1])
            if row >= 0:
                raise sum_error(f"A row of {block.child!r}", total, default)
        table = block.table(places, shape, builder.states)
        builder.add_table(block.child, block.parents, table, block.line)
    return builder.build()


def _skip_block(cursor: Cursor) -> None:
    depth = 1
    while depth:
        cursor.take(_INSIDE_BRACES)
        if cursor.take_symbol("{"):
            depth += 1
        else:
            cursor.expect_symbol("}")
            depth -= 1


def _unquote(name: str) -> str:
    return items(name)[0] if name.startswith('"') else name.strip()


def _read_node(cursor: Cursor, builder: NetworkBuilder, line: int) -> None:
    name = _unquote(cursor.expect_phrase(_NAME)[1])
    states: list[str] = []
    while not cursor.take(CLOSING):
        if kind := cursor.take(_TYPE):
            if states:
                raise cursor.error(f"{name!r} has a second type.")
            states = _read_states(cursor, name, kind[1].lower())
        else:
            _refuse_function(cursor, name)
            cursor.expect(_ATTRIBUTE, "an attribute that ends in ';', or '}'")
    builder.add_variable(name, states, line)


def _refuse_function(cursor: Cursor, name: str) -> None:
    if function := cursor.take(_FUNCTION):
        reason = f"{name!r} is given by the function {function[1]!r}, which is not read."
        raise cursor.error(f"{reason} Give it a full table, or save the network as XDSL.")


def _read_states(cursor: Cursor, name: str, kind: str) -> list[str]:
    line = cursor.line
    check_discrete(name, kind, line, "discrete")
    found = cursor.expect_phrase(_STATES)
    count, states = int(found[1]), items(found[2])
    if len(states) != count:
        raise InputError(f"{name!r} declares {count} states, but lists {len(states)}.", line=line)
    return states


def _read_block(cursor: Cursor, line: int) -> RowBlock:
    scope = _SCOPE_NAME.findall(cursor.expect(_SCOPE, "nodes, as in (child | parent)")[1])
    if not scope:
        raise InputError("The probability block names no node.", line=line)
    child, *parents = map(_unquote, scope)
    block = RowBlock(line, child, parents)
    cursor.expect_symbol("{")
    while True:
        block.rows += cursor.take_all(_ROW)
        if cursor.take(CLOSING):
            return block
        _refuse_function(cursor, child)
        row = cursor.expect(_UNLABELLED, "a row that ends in ';', or '}'")
        if parents and not row["default"]:
            raise row_error(f"A row of {child!r} has no label, such as (0, 1):.", row)
        if block.default:
            raise row_error(f"{child!r} has a second row without a label.", row)
        block.default = row


def _places(block: RowBlock, states: States) -> list[int]:
    sizes = [len(states[parent]) for parent in block.parents]
    try:
        labels, lengths = scan_rows([row["label"] for row in block.rows])
    except NumberError as error:
        fault = block.rows[error.row]
        raise row_error("A row's label must be positions of states.", fault) from None
    if (wrong := lengths != len(sizes)).any():
        row = int(wrong.argmax())
        raise block.label_count_error(lengths[row], block.rows[row])
    labels = labels.reshape(len(block.rows), len(sizes))
    if (wrong := (labels >= sizes) | (labels % 1 != 0)).any():
        row, axis = np.argwhere(wrong)[0]
        reason = f"{block.parents[axis]!r} has no state at position {labels[row, axis]:g}."
        raise row_error(f"{reason} Positions count from 0.", block.rows[row])
    strides = np.array([math.prod(sizes[axis + 1 :]) for axis in range(len(sizes))], np.int64)
    places: list[int] = (labels.astype(np.int64) @ strides).tolist()
    return places
