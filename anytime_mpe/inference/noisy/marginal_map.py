"""Exact marginal MAP where the query leaves independent causes and observed noisy nodes."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from anytime_mpe.inference.memory import MemoryBudget, array_bytes
from anytime_mpe.inference.work import count
from anytime_mpe.jit import Ints, ReadInts, read_only
from anytime_mpe.kernels.network import Network, starts_of
from anytime_mpe.kernels.noisy import branching, first_choice, two_layers
from anytime_mpe.kernels.noisy.bound import HIGHEST_POINT, Relaxation
from anytime_mpe.kernels.noisy.first_choice import Kept
from anytime_mpe.kernels.noisy.scores import LN10
from anytime_mpe.kernels.noisy.two_layers import LayerRoles, TwoLayers
from anytime_mpe.model.noisy_max import NoisyNodes

SLICE_WORK = 250_000
_FIRST_CHOICE_WORK = 80_000
_LEAST_FIRST_STEPS = 8


class Found(NamedTuple):
    """What a search knows so far.

    Parameters
    ----------
    states
        The best answer, in model order, with -1 for a summed variable. None before the first.
    log10_upper_bound
        Proved; ``-inf`` says that the evidence is impossible.
    ranking
        The best answers with their scores, proved and best first; all there are, if fewer.
    """

    states: Ints | None
    log10_score: float
    log10_upper_bound: float
    ranking: tuple[tuple[Ints, float], ...] | None = None


def has_two_layers(noisy: NoisyNodes, net: Network, observed: ReadInts, asked: ReadInts) -> bool:
    """Whether `best_causes` can answer, after leaves that sum to 1 are dropped.

    Each noisy node that is left must be observed, and its unobserved parents asked, unless it is at
    its lowest level. Each other table must have one unobserved variable at most, besides a leaf
    that is summed.
    """
    return _roles(noisy, net, observed, asked) is not None


def best_causes(
    noisy: NoisyNodes,
    net: Network,
    observed: ReadInts,
    asked: ReadInts,
    top_k: int,
    memory: MemoryBudget,
    seed: int = 0,
) -> Iterator[Found | None]:
    """The likeliest states of the variables ``asked``, with all others summed out.

    It ends with a ranking, or at once and without a word unless the query `has_two_layers`.
    ``net`` has the model's flat tables, and the evidence in ``unary``. Nothing is random.
    """
    with memory.reserve(array_bytes(net, variables=12, states=3)):
        if (roles := _roles(noisy, net, observed, asked)) is None:
            return
        causes = np.flatnonzero(roles.is_asked & (observed < 0))
        layers, constant = _reduce(noisy, net, roles, causes, memory)
        is_left = layers.unary > -np.inf
        counts = np.add.reduceat(is_left, layers.state_start[:-1], dtype=np.int64)
        if constant == -math.inf or not counts.all():
            yield Found(None, -math.inf, -math.inf, ())
            return
        top_k = min(top_k, math.prod(counts[counts > 1][:64].tolist()))
        choices = memory.empty(top_k * len(causes), np.int64, top_k * (8 * len(observed) + 200))
        kept = Kept(np.full(top_k, -np.inf), choices, np.zeros(1, np.int64))

        def answer(place: int) -> tuple[Ints, float]:
            states = observed.copy()
            choice = choices[place * len(causes) : (place + 1) * len(causes)]
            states[causes] = choice - layers.state_start[:-1]
            return states, constant + float(kept.scores[place]) / LN10

        last = (-math.inf, math.inf)
        for rest in _search(layers, kept):
            best = int(kept.scores.argmax())
            now = (float(kept.scores[best]), max(rest, float(kept.scores[best])))
            states, score = answer(best) if now[0] > -math.inf else (None, -math.inf)
            yield None if now == last else Found(states, score, constant + now[1] / LN10)
            last = now
        places = np.argsort(-kept.scores, kind="stable")[: (kept.scores > -np.inf).sum()]
        ranking = tuple(map(answer, places.tolist()))
        states, score = ranking[0] if ranking else (None, -math.inf)
        yield Found(states, score, score, ranking)


def _roles(
    noisy: NoisyNodes, net: Network, observed: ReadInts, asked: ReadInts
) -> LayerRoles | None:
    is_asked = np.zeros(len(observed), np.bool_)
    is_asked[asked] = True
    table, node, place, stack = np.empty((4, len(observed)), np.int64)
    roles = LayerRoles(read_only(observed.view()), is_asked, table, node, place)
    return roles if two_layers.assign_roles(noisy, net, roles, stack) else None


def _reduce(
    noisy: NoisyNodes, net: Network, roles: LayerRoles, causes: Ints, memory: MemoryBudget
) -> tuple[TwoLayers, float]:
    """The layers, which hold the memory for their search too, and the log10 of all else."""
    unary = net.unary.copy()
    constant = two_layers.fold_unary(noisy, net, roles, unary)
    seen = roles.observed[noisy.child]
    nodes = np.flatnonzero((seen >= 0) & (seen != noisy.level_state[noisy.level_start[:-1]]))
    first, end = noisy.arc_start[nodes], noisy.arc_start[nodes + 1]
    effects = noisy.effect_start[end] - noisy.effect_start[first]
    arcs, entries = int((end - first).sum()), int((effects // net.sizes[noisy.child[nodes]]).sum())
    state_start = starts_of(net.sizes[causes])
    rest = 8 * (3 * entries + 3 * arcs + 6 * len(nodes) + 5 * len(causes) + 5 * state_start[-1])
    weights = memory.empty(entries, extra=rest)
    cause_of = np.full(len(net.sizes), -1)
    cause_of[causes] = np.arange(len(causes))
    layers = TwoLayers(
        state_start,
        unary[(cause_of >= 0).repeat(net.sizes)] * LN10,
        np.empty(len(nodes)),
        np.zeros(len(nodes) + 1, np.int64),
        np.empty(arcs, np.int64),
        np.empty(arcs, np.int64),
        weights,
    )
    two_layers.fill_findings(noisy, roles.observed, nodes, cause_of, layers)
    return layers, constant


def _search(layers: TwoLayers, kept: Kept) -> Iterator[float]:
    """Fill ``kept``. After each slice, yields a bound on the choices that are not yet seen."""
    causes, states, findings = len(layers.state_start) - 1, len(layers.unary), len(layers.leak)
    size = len(layers.weights) + states + len(kept.scores)
    choice, trial, taken, marks = np.empty((4, causes), np.int64)
    values, gains = np.empty((2, states))
    bound = float(np.maximum.reduceat(layers.unary, layers.state_start[:-1]).sum())
    steps = max(_FIRST_CHOICE_WORK // size, _LEAST_FIRST_STEPS)
    first_choice.first_choices(layers, kept, choice, trial, values, steps)
    yield bound
    if len(kept.scores) > 1:
        step = max(SLICE_WORK * causes // (size * max(states, 1)), 1)
        for first in range(0, causes, step):
            first_choice.offer_changes(layers, kept, choice, first, min(first + step, causes))
            yield bound
    base, point, intercept = np.full((3, findings), HIGHEST_POINT)
    extra, alone, share = np.zeros((3, len(layers.weights)))
    open_start, open_arcs = np.zeros_like(layers.arc_start), np.empty_like(layers.arc_cause)
    is_left = layers.unary > -np.inf
    relaxed = Relaxation(
        is_left, values, base, point, intercept, open_start, open_arcs, extra, alone, share
    )
    cursor, trail = np.zeros(2, np.int64), np.empty(states, np.int64)
    tree = branching.Tree(cursor, trail, taken, marks, np.full(causes + 1, bound), choice, gains)
    while (bound := branching.search(layers, relaxed, tree, kept, SLICE_WORK)) > -math.inf:
        count(3 * SLICE_WORK)
        yield bound
