"""Drives `plan_steps`, which turns an elimination order into products of two tables at a time."""

import math

import numpy as np

from anytime_mpe.inference.memory import MemoryBudget
from anytime_mpe.jit import Flags, Ints
from anytime_mpe.kernels.exact.circuit import NODE, Nodes, plan_steps
from anytime_mpe.kernels.network import Network


class StepPlanner:
    """Plans for one network, or for the same with fewer states. Each plan overwrites the last."""

    def __init__(self, net: Network, memory: MemoryBudget, most_terms: float) -> None:
        room = 3 * len(net.sizes) + 2 * len(net.table_start)
        self.scopes = memory.empty(room * int(math.log2(most_terms) + 1), np.uint32)
        self._nodes = memory.zeros(room, NODE)
        self._members, self._maximised = (
            np.empty(room, np.int64),
            np.zeros(len(net.sizes), np.bool_),
        )

    def plan(
        self, net: Network, order: Ints, most_terms: float, summed: Flags | None = None
    ) -> Nodes | None:
        """None past the limit. With ``summed``, the plan is a circuit's.

        Without, it is for one case's MPE, and ``order`` may lack the variables with one state.
        """
        is_one_case, summed = summed is None, self._maximised if summed is None else summed
        rank_of, heads = np.empty((2, len(net.sizes) + 1), np.int64)
        buffers = rank_of[:-1], heads, self._members, self._nodes, self.scopes
        count = plan_steps(net, order, summed, *buffers, most_terms, is_one_case)
        return self._nodes[:count] if count else None
