"""The solver ``greedy``: one answer at once, before any preprocessing."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from anytime_mpe.inference.problem import CacheKey, PackedModel, Problem
from anytime_mpe.inference.simplify.pipeline import SLICE_WORK, has_live_states, zero_tables
from anytime_mpe.inference.task import Progress, Sliced, Task
from anytime_mpe.inference.traits import WITH_ASSIGNMENTS, Traits
from anytime_mpe.inference.work import count_part
from anytime_mpe.jit import Ints
from anytime_mpe.kernels.network import Network
from anytime_mpe.kernels.search.greedy import assign_greedily, assign_in_order
from anytime_mpe.kernels.simplify import consistency
from anytime_mpe.model.evidence import UNOBSERVED

# From this many entries, looking ahead takes milliseconds, so an answer without it comes first.
MANY_ENTRIES = 50_000
SLICE_SLOTS = 30_000
_USUAL_STATES = CacheKey[Ints]()


def greedy_bytes(variables: int, states: int, tables: int) -> int:
    """The memory that `Greedy` needs, which is the least that gives an answer."""
    return 8 * 5 * variables + 17 * states + 12 * tables


@dataclass(frozen=True, slots=True)
class Greedy:
    """Assigns the variables in topological order, propagating zeros after each."""

    traits = Traits(first_answer=True, answers=WITH_ASSIGNMENTS)

    def search(self, task: Task) -> Iterator[Progress | None]:
        net = task.problem.net
        try:
            room = task.problem.room_for_greedy.pop()
        except IndexError:
            room = task.memory.reserve(
                greedy_bytes(len(net.sizes), len(net.unary), len(net.table_start) - 1)
            )
        with room:
            yield from self._assign(task.problem)

    def _assign(self, problem: Problem) -> Iterator[Progress | None]:
        net = problem.net
        if not has_live_states(net, net.unary):
            return
        if len(net.values) >= MANY_ENTRIES:
            usual = yield from usual_states(problem.packed)
            quick = np.where(problem.observed == UNOBSERVED, usual, problem.observed)
            if problem.score(quick) == -np.inf:
                quick = yield from _without_looking_ahead(problem.packed, net, problem.observed)
            yield Progress(quick)
        propagation = consistency.start_propagation(net, net.unary.copy(), zero_tables(problem))
        order, states = problem.packed.sampling_order, np.empty(len(net.sizes), np.int64)
        cursor, (scores, terms) = np.zeros(3, np.int64), np.empty((2, net.sizes.max(initial=0)))
        while not (
            status := assign_greedily(
                net, propagation, order, states, cursor, scores, terms, SLICE_WORK
            )
        ):
            yield None
        count_part(net, entries=8, slots=80)
        if status == consistency.CONSISTENT:
            yield Progress(states)


def usual_states(packed: PackedModel) -> Sliced[Ints]:
    """A likely assignment without any evidence."""
    if (states := packed.cached(_USUAL_STATES)) is None:
        nothing = np.full(len(packed.net.sizes), UNOBSERVED)
        states = yield from _without_looking_ahead(packed, packed.net, nothing)
        states = packed.keep(_USUAL_STATES, states)
    return states


def _without_looking_ahead(packed: PackedModel, net: Network, observed: Ints) -> Sliced[Ints]:
    order, states = packed.sampling_order, observed.copy()
    scores, step = (
        np.empty(net.sizes.max(initial=0)),
        SLICE_SLOTS * len(order) // (len(net.slot_variable) + 1) + 1,
    )
    for first in range(0, len(order), step):
        if first:
            yield
        assign_in_order(net, order[first : first + step], states, scores)
        count_part(net, slots=25)
    return states
