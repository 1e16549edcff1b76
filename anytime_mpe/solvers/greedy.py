"""The solver ``greedy``: one answer at once, before any preprocessing."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from anytime_mpe.kernels import consistency
from anytime_mpe.kernels.greedy import assign_greedily
from anytime_mpe.solvers.base import Progress, Task
from anytime_mpe.solvers.simplify import SLICE_WORK, has_live_states, zero_tables


@dataclass(frozen=True, slots=True)
class Greedy:
    """Assigns the variables in topological order, propagating zeros after each."""

    def search(self, task: Task) -> Iterator[Progress | None]:
        problem, net = task.problem, task.problem.net
        if not has_live_states(net, net.unary):
            return
        propagation = consistency.start_propagation(net, net.unary.copy(), zero_tables(problem))
        order, states = problem.packed.sampling_order, np.empty(len(net.sizes), np.int64)
        cursor, (scores, terms) = np.zeros(3, np.int64), np.empty((2, net.sizes.max(initial=0)))
        while not (
            status := assign_greedily(
                net, propagation, order, states, cursor, scores, terms, SLICE_WORK
            )
        ):
            yield None
        if status == consistency.CONSISTENT:
            yield Progress(states)
