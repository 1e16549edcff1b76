"""Draws assignments from the messages of a sum, and counts the variables below them."""

from typing import NamedTuple

import numpy as np

from anytime_mpe.jit import Floats, Ints, ReadInts, kernel, subroutine
from anytime_mpe.kernels.elimination.buckets import Layout
from anytime_mpe.kernels.elimination.decoding import score_bucket
from anytime_mpe.kernels.network import Network, entry_of
from anytime_mpe.kernels.powers import power_of_ten
from anytime_mpe.kernels.random import random_unit
from anytime_mpe.kernels.tables.directed_graph import Leaves


class Draw(NamedTuple):
    order: ReadInts
    choices: Ints  # by rank
    states: Ints  # by variable; those outside the order stay as they are
    scores: Floats
    rng: Ints


class Paths(NamedTuple):
    """Draws that are made already for some ranks. The messages of the others are exact."""

    ranks: Ints
    others: Ints  # highest first
    draws: int
    states: Ints  # by place in ``ranks``, and by draw


class DrawCounts(NamedTuple):
    """Counts on the model, below draws from a restriction of it."""

    kept: Ints  # these three are as in `Survivors`
    state_start: Ints
    old_state: Ints
    below: Leaves  # drawn from their own tables, last first
    states: Ints
    counts: Floats  # by state


@subroutine
def _pick(weights: Floats, total: float, rng: Ints) -> int:
    rest, chosen = random_unit(rng) * total, 0
    for state in range(len(weights)):
        if weights[state] > 0 and rest >= 0:
            chosen = state
        rest -= weights[state]
    return chosen


@subroutine
def _draw_rank(net: Network, layout: Layout, messages: Floats, draw: Draw, rank: int) -> None:
    scores, best, total = draw.scores[: layout.buckets[rank]["size"]], -np.inf, 0.0
    score_bucket(net.values, layout, messages, draw.choices, rank, scores)
    for state in range(len(scores)):
        best = max(best, scores[state])
    for state in range(len(scores)):
        scores[state] = power_of_ten(scores[state] - best)
        total += scores[state]
    draw.choices[rank] = draw.states[draw.order[rank]] = _pick(scores, total, draw.rng)


@subroutine
def _count(model: Network, tally: DrawCounts, draw: Draw) -> None:
    states = tally.states
    for variable in range(len(tally.kept)):
        own = tally.kept[variable]
        states[own] = tally.old_state[tally.state_start[variable] + draw.states[variable]]
    for place in range(len(tally.below.tables) - 1, -1, -1):
        leaf, table, stride = tally.below.variables[place], tally.below.tables[place], 0
        for slot in range(model.slot_start[table], model.slot_start[table + 1]):
            stride += model.slot_stride[slot] * (model.slot_variable[slot] == leaf)
        states[leaf] = 0
        row, first = draw.scores[: model.sizes[leaf]], entry_of(model, table, states)
        for state in range(len(row)):
            row[state] = power_of_ten(model.values[first + state * stride])
            tally.counts[model.state_start[leaf] + state] += row[state]
        states[leaf] = _pick(row, 1.0, draw.rng)


@kernel
def complete_paths(
    model: Network,
    net: Network,
    layout: Layout,
    messages: Floats,
    draw: Draw,
    tally: DrawCounts,
    paths: Paths,
    first: int,
    last: int,
) -> None:
    """Draw the other ranks of these paths, and tally the variables below."""
    for number in range(first, last):
        for place in range(len(paths.ranks)):
            rank, state = paths.ranks[place], paths.states[place * paths.draws + number]
            draw.choices[rank] = draw.states[draw.order[rank]] = state
        for rank in paths.others:
            _draw_rank(net, layout, messages, draw, rank)
        _count(model, tally, draw)


@kernel
def draw_once(net: Network, layout: Layout, messages: Floats, draw: Draw) -> None:
    """Redraw the variables of an exact sum above zero."""
    for rank in range(len(draw.order) - 1, -1, -1):
        _draw_rank(net, layout, messages, draw, rank)


@kernel
def draw_leaves(net: Network, leaves: Leaves, states: Ints, row: Floats, rng: Ints) -> None:
    """Draw each of ``leaves`` from its own table, last first."""
    for place in range(len(leaves.tables) - 1, -1, -1):
        leaf = leaves.variables[place]
        for state in range(net.sizes[leaf]):
            states[leaf] = state
            row[state] = power_of_ten(net.values[entry_of(net, leaves.tables[place], states)])
        states[leaf] = _pick(row[: net.sizes[leaf]], 1.0, rng)
