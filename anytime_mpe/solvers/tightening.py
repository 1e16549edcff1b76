"""A simplified network whose bound falls by cost shifting, and which sheds hopeless states."""

import math

import numpy as np

from anytime_mpe.jit import Ints, read_only
from anytime_mpe.kernels import cost_shifting
from anytime_mpe.kernels.cost_shifting import BACKWARD, EVENLY, FORWARD, Shifted
from anytime_mpe.kernels.network import Network
from anytime_mpe.solvers.base import Sliced, tolerance
from anytime_mpe.solvers.copying import copy_into
from anytime_mpe.solvers.memory import MemoryBudget
from anytime_mpe.solvers.reduction import Reduction, restrict
from anytime_mpe.solvers.simplify import simplify

SLICE_WORK = 1_500_000
WORTHWHILE_DEAD_SHARE = 0.1


def start_shifting(net: Network, memory: MemoryBudget, room: int) -> Sliced[Shifted]:
    values = memory.empty(len(net.values))
    yield from copy_into(values, net.values)
    return Shifted(
        values,
        net.unary.copy(),
        np.array([net.constant]),
        memory.empty(room),
        np.empty(net.sizes.max(initial=0)),
    )


def start_tightening(reduction: Reduction, memory: MemoryBudget) -> Sliced["Tightening"]:
    return Tightening(reduction, (yield from _start_ascent(reduction.net, memory)), memory)


def _start_ascent(net: Network, memory: MemoryBudget) -> Sliced[Shifted]:
    return start_shifting(net, memory, (np.diff(net.link_start) * net.sizes).max(initial=0))


class Tightening:
    """Owns a copy of a reduction's scores, and changes it with each sweep."""

    def __init__(self, reduction: Reduction, shifted: Shifted, memory: MemoryBudget) -> None:
        self._memory = memory
        self._normalised = False
        self.bound = math.inf
        self._adopt(reduction, shifted)

    @property
    def reduction(self) -> Reduction:
        """The network as it stands; valid until the next sweep. Dead states are ``-inf``."""
        shifted = self._shifted
        net = self._start.net._replace(
            values=read_only(shifted.values.view()),
            unary=read_only(shifted.unary.view()),
            constant=float(shifted.constant[0]),
        )
        return Reduction(net, self._start.steps)

    @property
    def sweep_work(self) -> int:
        net = self._start.net
        return 2 * int(self._entries_by_slot) + 30 * len(net.slot_variable) + 10_000

    def sweep(self, log10_best: float, evenly: bool = False) -> Sliced[None]:
        """Lower `bound`, and kill the states that can't reach ``log10_best``."""
        net = self._start.net
        margin = 100 * tolerance(log10_best)  # rounding builds up over the sweeps
        for direction in (EVENLY,) if evenly else (FORWARD, BACKWARD):
            floor = log10_best - margin if self._normalised else -math.inf
            done = 0
            while done < len(net.sizes) and self._shifted.constant[0] > -math.inf:
                if done:
                    yield
                done = cost_shifting.ascend(net, self._shifted, direction, floor, done, SLICE_WORK)
            self._normalised = True
        self.bound = min(self.bound, float(self._shifted.constant[0]))

    def decode(self) -> Sliced[Ints]:
        """An assignment of `reduction`; best just after a sweep that was not even."""
        net = self.reduction.net
        states, variable = np.empty(len(net.sizes), np.int64), 0
        scores, terms = np.empty((2, len(self._shifted.shift)))
        while variable < len(states):
            if variable:
                yield
            variable = cost_shifting.decode_forward(
                net, states, scores, terms, variable, SLICE_WORK
            )
        return states

    def shed(self) -> Sliced[bool]:
        """If enough states are dead, simplify the network without them, and say so."""
        unary = self._shifted.unary
        if np.count_nonzero(unary == -np.inf) <= WORTHWHILE_DEAD_SHARE * len(unary):
            return False
        reduction = yield from restrict(self.reduction, unary, self._memory)
        if reduction is not None:
            reduction = yield from simplify(reduction, self._memory)
        if reduction is None:
            self.bound = -math.inf
            return False
        self._adopt(reduction, (yield from _start_ascent(reduction.net, self._memory)))
        return True

    def _adopt(self, reduction: Reduction, shifted: Shifted) -> None:
        net, self._shifted = reduction.net, shifted
        # Only the copy of the tables is kept, so that the original can be freed.
        self._start = Reduction(
            net._replace(values=read_only(self._shifted.values.view())), reduction.steps
        )
        self._entries_by_slot = np.diff(net.table_start) @ np.diff(net.slot_start)
        self._normalised = False
