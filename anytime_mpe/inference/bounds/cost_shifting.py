"""A simplified network whose bound falls by cost shifting, and which sheds hopeless states."""

import math
from collections.abc import Iterator

import numpy as np

from anytime_mpe.inference.memory import MemoryBudget, array_bytes
from anytime_mpe.inference.objectives import tolerance
from anytime_mpe.inference.simplify.lifting import is_settled, lifted_progress
from anytime_mpe.inference.simplify.pipeline import simplify
from anytime_mpe.inference.simplify.reduction import Reduction, restrict
from anytime_mpe.inference.slicing import copy_into
from anytime_mpe.inference.task import Progress, Sliced, Task
from anytime_mpe.inference.work import count, count_part
from anytime_mpe.jit import Ints, read_only
from anytime_mpe.kernels.bounds import cost_shifting
from anytime_mpe.kernels.bounds.cost_shifting import BACKWARD, EVENLY, FORWARD, Shifted
from anytime_mpe.kernels.network import Network, score

SLICE_WORK = 1_500_000
WORTHWHILE_DEAD_SHARE = 0.1
# Sweeping has stalled when a sweep closes less than this share of the gap.
STALLED_SHARE = 0.002
# While it closes more than this share, nothing else pays better, so it may overspend.
BRISK_SHARE = 0.015
SWEEPS_PER_DECODING = 3


def start_shifting(net: Network, memory: MemoryBudget, room: int) -> Sliced[Shifted]:
    # The extra is for the unary scores, for decoding them, and for an order of the tables.
    values = memory.empty(len(net.values), extra=array_bytes(net, variables=3, states=4, tables=2))
    yield from copy_into(values, net.values)
    return Shifted(
        values,
        net.unary.copy(),
        np.array([net.constant]),
        memory.empty(room),
        np.empty(net.sizes.max(initial=0)),
    )


def start_cost_shifter(reduction: Reduction, memory: MemoryBudget) -> Sliced["CostShifter"]:
    return CostShifter(reduction, (yield from _start_ascent(reduction.net, memory)), memory)


def _start_ascent(net: Network, memory: MemoryBudget) -> Sliced[Shifted]:
    return start_shifting(net, memory, (np.diff(net.link_start) * net.sizes).max(initial=0))


class CostShifter:
    """Owns a copy of a reduction's scores, and changes it with each sweep."""

    def __init__(self, reduction: Reduction, shifted: Shifted, memory: MemoryBudget) -> None:
        self._memory = memory
        self._normalised = False
        self.bound = math.inf
        self.best_decoded = -math.inf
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

    def fork(self, memory: MemoryBudget) -> Sliced["CostShifter"]:
        """A copy that goes on from here."""
        fork = yield from start_cost_shifter(self.reduction, memory)
        fork.bound, fork.best_decoded = self.bound, self.best_decoded
        fork._normalised = self._normalised
        return fork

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
                count(min(self.sweep_work, SLICE_WORK) / 2)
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
            count_part(net, entries=1, slots=20)
        return states

    def prune(self) -> Sliced[bool]:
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


def shift_costs(
    task: Task, shifter: CostShifter, work: float, stalled_share: float = STALLED_SHARE
) -> Iterator[Progress | None]:
    """Sweep, decode and shed states until the gap stalls, or closes slowly after ``work``.

    The gap closes from above by the bound, and from below by ever better decodings.
    """
    sweeps, first_bound, rise = 0, math.nan, 0.0
    while True:
        before = shifter.bound
        yield from shifter.sweep(task.best.log10_prob)
        work -= 2 * shifter.sweep_work
        sweeps += 1
        states = None
        if sweeps % SWEEPS_PER_DECODING == 1 and shifter.bound > -math.inf:
            states = yield from shifter.decode()
            decoded, earlier = score(shifter.reduction.net, states), shifter.best_decoded
            rise = (decoded - earlier) / SWEEPS_PER_DECODING if decoded > earlier else 0.0
            shifter.best_decoded = max(decoded, earlier)
        yield lifted_progress(task, shifter.reduction, states, shifter.bound)
        if is_settled(task, shifter.bound):
            return
        if (yield from shifter.prune()):
            sweeps = 0
            continue
        if math.isnan(first_bound):
            first_bound = shifter.bound
        gap = shifter.bound - task.best.log10_prob
        if gap == math.inf:
            gap = first_bound - shifter.bound + 1e-6
        closed = before - shifter.bound + rise
        if not closed > (stalled_share if work > 0 else BRISK_SHARE) * gap:
            return
