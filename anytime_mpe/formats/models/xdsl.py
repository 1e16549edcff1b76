"""GeNIe's XDSL: table, deterministic and noisy-MAX nodes."""

import numpy as np

from anytime_mpe.formats.allowance import split_words
from anytime_mpe.formats.models.borders import interval_names, intervals_between
from anytime_mpe.formats.models.builder import (
    NetworkBuilder,
    from_first_parent_fastest,
    read_numbers,
    unsupported,
)
from anytime_mpe.formats.models.genie_marks import read_marks
from anytime_mpe.formats.models.spaced_names import SpacedNames
from anytime_mpe.formats.models.table_order import OrderDoubt, TableOrder
from anytime_mpe.formats.models.xdsl_time import Definition, in_two_slices
from anytime_mpe.formats.text.xmltree import Element
from anytime_mpe.formats.unrolling import unroll_pairs
from anytime_mpe.model.checks import is_unnormalised
from anytime_mpe.model.errors import InputError
from anytime_mpe.model.model import Model
from anytime_mpe.model.noisy_max import NoisyTable

_REFUSED = {
    "decision": ("an influence diagram", "a decision node"),
    "utility": ("an influence diagram", "a utility node"),
    "mau": ("an influence diagram", "a utility node"),
    "equation": ("a continuous network", "an equation node"),
}


def writers(root: Element) -> list[str]:
    """The programs that the file names as having saved it."""
    tools = [tool for extensions in root.all("extensions") for tool in extensions.all("genie")]
    return [tool.attributes["app"] for tool in tools if "app" in tool.attributes]


def read_xdsl(root: Element, order: TableOrder | OrderDoubt = "standard") -> Model:
    """A dynamic network is read as its first two slices."""
    nodes, builder = root.one("nodes").children, NetworkBuilder()
    dynamic = root.optional("dynamic")
    timed = [node for node in nodes if "dynamic" in node.attributes]
    if dynamic and not timed:
        raise InputError("This dynamic network has no node on its plate.", line=dynamic.line)
    for node in nodes:
        _read_variable(node.attributes.get("id", ""), node, builder)
    names = SpacedNames(builder.states)

    def parents_of(node: Element) -> list[str]:
        listed = node.optional("parents")
        words = split_words(listed.text) if listed else []
        return names.spelled(words, node.line) or words

    definitions = [Definition(node.attributes["id"], parents_of(node), node) for node in nodes]
    pairs: dict[str, tuple[str, str]] = {}
    if timed:
        temporal = [
            Definition(node.attributes.get("id", ""), parents_of(node), node)
            for node in (dynamic.children if dynamic else ())
        ]
        definitions, pairs = in_two_slices(definitions, temporal)
        for node in timed:
            if pair := pairs.get(node.attributes["id"]):
                _read_variable(pair[1], node, builder)
    _read_tables(definitions, order, builder)
    read_marks(root, builder)
    builder.saved_findings += [
        finding.attributes.get("node", "")
        for cases in root.all("cases")
        for case in cases.all("case")
        for finding in case.all("evidence")
    ]
    model = builder.build()
    return unroll_pairs(model, pairs, None) if pairs else model


def _read_tables(
    definitions: list[Definition], order: TableOrder | OrderDoubt, builder: NetworkBuilder
) -> None:
    shapes = []
    for child, parents, node in definitions:
        reserve = builder.reserve_noisy if node.tag == "noisymax" else builder.reserve
        shapes.append(reserve(child, parents, node.line))
    for (child, parents, node), shape in zip(definitions, shapes, strict=True):
        line = node.line
        if node.tag == "noisymax":
            builder.add_noisy(child, parents, _noisy_max(node, shape), line)
            continue
        if node.tag == "deterministic":
            results = node.one("resultingstates")
            values = builder.deterministic(child, parents, split_words(results.text), results.line)
        else:
            table = node.one("probabilities")
            values, line = read_numbers(table.text, table.line), table.line
            if order == "pyagrum" or isinstance(order, OrderDoubt):
                builder.check_count(child, parents, values, line)
                written, values = values, from_first_parent_fastest(values, shape)
                if isinstance(order, OrderDoubt) and not np.array_equal(written, values.ravel()):
                    raise order
        builder.add_table(child, parents, values, line)


def _read_variable(name: str, node: Element, builder: NetworkBuilder) -> None:
    if node.tag in _REFUSED:
        network, kind = _REFUSED[node.tag]
        raise unsupported(network, f"{name!r} is {kind}", node.line)
    if node.tag not in ("cpt", "deterministic", "noisymax"):
        reason = (
            f"{name!r} is a <{node.tag}> node, which is not read. Make it a general chance node."
        )
        raise InputError(reason, line=node.line)
    states = [state.attributes.get("id", "") for state in node.all("state")]
    declared = node.optional("intervals")
    borders = split_words(declared.text) if declared else []
    intervals = intervals_between(borders, len(states))
    if intervals:  # GeNIe leaves such states unnamed
        states = [own or name for own, name in zip(states, interval_names(borders), strict=True)]
    elif declared and not all(states):
        reason = f"The intervals of {name!r} must be {len(states) + 1} numbers in order."
        raise InputError(reason, line=declared.line)
    builder.add_variable(name, states, node.line, intervals)


def _noisy_max(node: Element, shape: tuple[int, ...]) -> NoisyTable:
    *parent_sizes, size = shape
    name, parameters = node.attributes["id"], node.one("parameters")
    effects = read_numbers(parameters.text, parameters.line)
    wanted = (sum(parent_sizes) + 1) * size
    if len(effects) != wanted:
        reason = f"{name!r} has {len(effects)} parameters, but needs {wanted}."
        raise InputError(reason, line=parameters.line)
    effects = effects.reshape(-1, size)
    if (wrong := is_unnormalised(effects.sum(axis=1))).any():
        row = int(wrong.argmax())
        reason = (
            f"Row {row + 1} of the parameters of {name!r} sums to {effects[row].sum():.6g}, not 1."
        )
        raise InputError(reason, line=parameters.line)
    effects = effects[:, ::-1]  # the most severe state is the first
    return NoisyTable(
        np.arange(size)[::-1], effects[-1], effects[_rows_by_state(node, parent_sizes)]
    )


def _rows_by_state(node: Element, parent_sizes: list[int]) -> list[int]:
    """The parameter row of each state of each parent."""
    strengths = node.optional("strengths")
    if not strengths:
        return list(range(sum(parent_sizes)))
    listed = split_words(strengths.text)
    rows: list[int] = []
    for size in parent_sizes:
        first = len(rows)
        row_of = {state: row for row, state in enumerate(listed[first : first + size], first)}
        rows += [row_of.get(str(state), -1) for state in range(size)]
    if len(listed) != len(rows) or -1 in rows:
        reason = f"The strengths of {node.attributes['id']!r} must list each parent's states once."
        raise InputError(reason, line=strengths.line)
    return rows
