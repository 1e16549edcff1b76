"""Uniformly random connected DAGs, by a Markov chain over graphs (Ide and Cozman, 2002)."""

from typing import Literal

import numpy as np

from anytime_mpe.jit import Ints, ReadInts, kernel, subroutine
from anytime_mpe.model.components import count_merges

Shape = Literal["polytree", "two-level", "multiply-connected"]
STEPS_PER_ARC = 12


def random_dag(
    rng: np.random.Generator, shape: Shape, nodes: int, connectedness: float, max_parents: int
) -> list[list[int]]:
    """Each node's parents. ``nodes`` is at least 4 and ``max_parents`` at least 2.

    There are ``connectedness * nodes`` arcs, or as near as the shape and ``max_parents`` allow. A
    step moves one end of an arc and may turn it round, and is undone if that breaks a constraint.
    The proposal is symmetric, so the chain tends to the uniform distribution.
    """
    causes = max(2, nodes // 3) if shape == "two-level" else 0
    arcs = 0 if shape == "polytree" else round(connectedness * nodes)
    start = _first_graph(rng, nodes, causes, arcs, max_parents)
    heads = np.arange(nodes).repeat([len(own) for own in start])
    tails = np.array([parent for own in start for parent in own])
    proposals = rng.integers(4 * len(tails) * nodes, size=STEPS_PER_ARC * len(tails))
    into = np.full((nodes, max_parents), -1)
    for node in range(nodes):
        into[node, : len(start[node])] = (heads == node).nonzero()[0]
    marks, scratch = np.zeros((2, nodes), np.int64)
    _walk(tails, heads, into.ravel(), causes, proposals, marks, scratch)
    return [sorted(tails[own[own >= 0]].tolist()) for own in into]


def _first_graph(
    rng: np.random.Generator, nodes: int, causes: int, arcs: int, max_parents: int
) -> list[list[int]]:
    parents: list[list[int]]
    if causes:
        effects = range(nodes - causes)
        parents = [[] for _ in range(causes)]
        parents += [[e, e + 1] if e + 1 < causes else [e % causes] for e in effects]
    else:
        parents = [[], *([int(rng.integers(node))] for node in range(1, nodes))]
    spare = [min(max_parents, causes or node) - len(parents[node]) for node in range(causes, nodes)]
    places = rng.permutation(np.arange(causes, nodes).repeat(spare))
    for node in places[: max(0, arcs - sum(map(len, parents)))].tolist():
        while (parent := int(rng.integers(causes or node))) in parents[node]:
            pass
        parents[node].append(parent)
    return parents


@subroutine
def _place_of(into: Ints, room: int, node: int, arc: int) -> int:
    for place in range(node * room, (node + 1) * room):
        if into[place] == arc:
            return place
    return -1


@subroutine
def _would_close_cycle(
    tails: Ints, into: Ints, tail: int, head: int, marks: Ints, mark: int, stack: Ints
) -> bool:
    """Whether ``head`` is ``tail`` or one of its ancestors."""
    room, height = len(into) // len(marks), 1
    stack[0], marks[tail] = tail, mark
    while height and marks[head] != mark:
        height -= 1
        node = stack[height]
        for place in range(node * room, (node + 1) * room):
            if into[place] >= 0 and marks[tails[into[place]]] != mark:
                stack[height] = tails[into[place]]
                marks[stack[height]] = mark
                height += 1
    return marks[head] == mark


@kernel
def _walk(
    tails: Ints,
    heads: Ints,
    into: Ints,
    causes: int,
    proposals: ReadInts,
    marks: Ints,
    scratch: Ints,
) -> None:
    """``into`` lists the arcs into each node, padded with -1."""
    nodes = len(marks)
    room = len(into) // nodes
    for step in range(len(proposals)):
        draw = proposals[step]
        arc, other = (draw >> 2) // nodes, (draw >> 2) % nodes
        old_tail, old_head = tails[arc], heads[arc]
        kept = old_tail if draw & 1 else old_head
        tail, head = (kept, other) if draw & 2 else (other, kept)
        into[_place_of(into, room, old_head, arc)] = -1
        allowed = _place_of(into, room, head, -1) >= 0 and (not causes or tail < causes <= head)
        for place in range(head * room, (head + 1) * room):
            allowed = allowed and (into[place] < 0 or tails[into[place]] != tail)
        if allowed and not _would_close_cycle(tails, into, tail, head, marks, step + 1, scratch):
            tails[arc], heads[arc] = tail, head
            if count_merges(tails, heads, scratch) < nodes - 1:
                tails[arc], heads[arc] = old_tail, old_head
        into[_place_of(into, room, heads[arc], -1)] = arc
