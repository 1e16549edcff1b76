"""Gibbs sampling of many independent replicas side by side, on a network without zeros."""

from typing import NamedTuple

import numpy as np

from anytime_mpe.jit import Floats, Ints, kernel, subroutine
from anytime_mpe.kernels.network import Network
from anytime_mpe.kernels.powers import power_of_ten
from anytime_mpe.kernels.random import random_unit

REPLICAS = 32


class Replicas(NamedTuple):
    """Each array but ``rng`` has the replicas fastest."""

    states: Ints  # by variable
    entries: Ints  # by table: the one that the states select
    log10_scores: Floats
    log10_weights: Floats  # those of annealed importance sampling
    sums: Floats  # by state: of its probability given all other variables
    scores: Floats  # by state of one variable
    chances: Floats  # likewise
    peaks: Floats
    totals: Floats
    moves: Ints
    rng: Ints


@subroutine
def _score_states(net: Network, replicas: Replicas, variable: int) -> None:
    size, states = net.sizes[variable], replicas.states[variable * REPLICAS :]
    for state in range(size):
        scores, unary = (
            replicas.scores[state * REPLICAS :],
            net.unary[net.state_start[variable] + state],
        )
        for replica in range(REPLICAS):
            scores[replica] = unary
    for link in range(net.link_start[variable], net.link_start[variable + 1]):
        entries = replicas.entries[net.link_table[link] * REPLICAS :]
        stride = np.int64(np.uint32(net.slot_stride[net.link_slot[link]]))
        for replica in range(REPLICAS):  # to the entry of the first state, until `_move`
            entries[replica] -= np.int64(np.uint32(states[replica])) * stride
        for state in range(size):
            scores, values = replicas.scores[state * REPLICAS :], net.values[state * stride :]
            for replica in range(REPLICAS):
                scores[replica] += values[np.uint64(entries[replica])]


@subroutine
def _weigh_states(replicas: Replicas, size: int, coldness: float) -> None:
    peaks, totals = replicas.peaks, replicas.totals
    for replica in range(REPLICAS):
        peaks[replica], totals[replica] = -np.inf, 0.0
    for state in range(size):
        scores = replicas.scores[state * REPLICAS :]
        for replica in range(REPLICAS):
            peaks[replica] = scores[replica] if scores[replica] > peaks[replica] else peaks[replica]
    for state in range(size):
        scores, chances = replicas.scores[state * REPLICAS :], replicas.chances[state * REPLICAS :]
        for replica in range(REPLICAS):
            chances[replica] = power_of_ten(coldness * (scores[replica] - peaks[replica]))
            totals[replica] += chances[replica]


@subroutine
def _draw_states(net: Network, replicas: Replicas, variable: int) -> None:
    """Into ``moves``. The chances join the sums."""
    rests, scales, moves = replicas.peaks, replicas.totals, replicas.moves
    for replica in range(REPLICAS):
        rests[replica] = random_unit(replicas.rng)
    for replica in range(REPLICAS):
        scales[replica], moves[replica] = 1 / scales[replica], 0
    for state in range(net.sizes[variable]):
        chances = replicas.chances[state * REPLICAS :]
        sums = replicas.sums[(net.state_start[variable] + state) * REPLICAS :]
        for replica in range(REPLICAS):
            moves[replica] = state if rests[replica] >= 0 else moves[replica]
            rests[replica] -= chances[replica] * scales[replica]
            sums[replica] += chances[replica] * scales[replica]


@subroutine
def _move(net: Network, replicas: Replicas, variable: int) -> None:
    states, scores, moves = replicas.states[variable * REPLICAS :], replicas.scores, replicas.moves
    for replica in range(REPLICAS):
        after, before = moves[replica] * REPLICAS + replica, states[replica] * REPLICAS + replica
        replicas.log10_scores[replica] += scores[np.uint64(after)] - scores[np.uint64(before)]
        states[replica] = moves[replica]
    for link in range(net.link_start[variable], net.link_start[variable + 1]):
        entries = replicas.entries[net.link_table[link] * REPLICAS :]
        stride = np.int64(np.uint32(net.slot_stride[net.link_slot[link]]))
        for replica in range(REPLICAS):
            entries[replica] += np.int64(np.uint32(moves[replica])) * stride


@kernel
def redraw(net: Network, replicas: Replicas, first: int, last: int, annealing: int) -> None:
    """Make these steps, each of which redraws the next variable.

    Over the first ``annealing`` sweeps the scores count from not at all to fully, and the weights
    gain what that changes (Neal, 2001).
    """
    for step in range(first, last):
        sweep, variable = divmod(step, len(net.sizes))
        coldness = min(sweep / annealing, 1.0) ** 2
        if not variable and 0 < sweep <= annealing:
            gain = coldness - ((sweep - 1) / annealing) ** 2
            for replica in range(REPLICAS):
                replicas.log10_weights[replica] += gain * replicas.log10_scores[replica]
        _score_states(net, replicas, variable)
        _weigh_states(replicas, net.sizes[variable], coldness)
        _draw_states(net, replicas, variable)
        _move(net, replicas, variable)
