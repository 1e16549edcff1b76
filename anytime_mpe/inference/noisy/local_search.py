"""Local search for the MPE of a network with noisy-MAX nodes, bounded by a marginal MAP."""

import math
from collections.abc import Iterator

import numpy as np

from anytime_mpe.inference.memory import MemoryBudget, array_bytes
from anytime_mpe.inference.noisy.marginal_map import Found, best_causes
from anytime_mpe.inference.objectives import tolerance
from anytime_mpe.inference.work import count
from anytime_mpe.jit import Flags, Ints, ReadInts, read_only
from anytime_mpe.kernels.network import Network
from anytime_mpe.kernels.noisy import walk as walking
from anytime_mpe.kernels.noisy.scores import full_score
from anytime_mpe.kernels.noisy.walk import NoisyWalk
from anytime_mpe.kernels.random import random_state
from anytime_mpe.model.noisy_max import NoisyNodes

SLICE_WORK = 60_000


def best_explanations(
    noisy: NoisyNodes,
    net: Network,
    observed: ReadInts,
    asked: ReadInts,
    top_k: int,
    memory: MemoryBudget,
    seed: int = 0,
) -> Iterator[Found | None]:
    """Ever better complete assignments, of a network of any shape. ``asked`` is not used.

    Only a query with two layers has a finite bound. The search ends if its best answer is proved,
    which makes a ranking if ``top_k`` is 1.
    """
    size = array_bytes(net, variables=16, states=2) + 16 * (len(noisy.parent) + len(noisy.leak))
    with memory.reserve(size):
        has_children = np.bincount(net.slot_variable, minlength=len(observed)) > 1
        has_children[noisy.parent] = True
        is_free_leaf = np.zeros(len(observed), np.bool_)
        is_free_leaf[noisy.child] = True
        is_free_leaf &= ~has_children & (observed < 0)
        # A sum over the leaves is at least their maximum.
        summed = _without_likelihoods(net, is_free_leaf)
        bounding = best_causes(noisy, summed, observed, np.flatnonzero(has_children), 1, memory)
        start = next(bounding, None) or Found(None, -math.inf, math.inf)
        best = Found(None, -math.inf, start.log10_upper_bound)
        yield None
        states = observed if start.states is None else start.states
        walk = _new_walk(noisy, net, observed, is_free_leaf, states.copy(), seed)
        improved, last = True, None
        while True:
            if improved:
                yield None
                states = walk.best.copy()
                walking.settle_leaves(noisy, net, is_free_leaf, states)
                count(20_000 + 10 * len(noisy.parent))
                if (score := full_score(noisy, net, states)) > best.log10_score:
                    best = best._replace(states=states, log10_score=score)
            score, bound = best.log10_score, best.log10_upper_bound
            if not len(walk.movable) or bound <= score + tolerance(score):
                ranking = () if best.states is None else ((best.states, score),)
                yield Found(best.states, score, score, None if ranking and top_k > 1 else ranking)
                return
            yield None if best is last else best
            last = best
            if (found := next(bounding, None)) and found.log10_upper_bound < bound:
                best = best._replace(log10_upper_bound=found.log10_upper_bound)
                yield None
            improved = walking.advance(noisy, net, walk, SLICE_WORK)
            count(10 * SLICE_WORK)


def _without_likelihoods(net: Network, variables: Flags) -> Network:
    """With the soft evidence on these variables raised to its largest weight."""
    most = np.maximum.reduceat(net.unary, net.state_start[:-1])
    unary = np.where(variables.repeat(net.sizes), 0.0, net.unary)
    constant = net.constant + float(most[variables].sum())
    return net._replace(unary=read_only(unary), constant=constant)


def _new_walk(
    noisy: NoisyNodes,
    net: Network,
    observed: ReadInts,
    is_free_leaf: Flags,
    states: Ints,
    seed: int,
) -> NoisyWalk:
    count = len(observed)
    is_movable = (observed < 0) & ~is_free_leaf & (net.sizes > 1)
    node_of = np.full(count, -1)
    node_of[noisy.child] = np.arange(len(noisy.child))
    is_noisy_table = np.zeros(count, np.bool_)
    is_noisy_table[noisy.table] = True
    walk = NoisyWalk(
        movable=np.flatnonzero(is_movable),
        is_movable=is_movable,
        is_free_leaf=is_free_leaf,
        node_of=node_of,
        is_noisy_table=is_noisy_table,
        child_start=np.zeros(count + 2, np.int64),
        child_arcs=np.empty(len(noisy.parent), np.int64),
        arc_node=np.empty(len(noisy.parent), np.int64),
        usual=np.zeros(count, np.int64),
        states=states,
        accepted=np.empty(count, np.int64),
        best=np.empty(count, np.int64),
        chances=np.empty(len(noisy.leak)),
        node_scores=np.zeros(len(noisy.child)),
        row=np.empty(net.sizes.max()),
        waiting=np.empty(count, np.int64),
        is_waiting=np.zeros(count, np.bool_),
        cursor=np.zeros(4, np.int64),
        scores=np.zeros(3),
        rng=random_state(seed),
    )
    walking.begin(noisy, net, walk)
    return walk
