"""Drives the sampling kernel on the relevant part of a network."""

import numpy as np

from anytime_mpe.inference import work
from anytime_mpe.inference.elimination.eliminator import SLICE_WORK, Eliminator
from anytime_mpe.inference.memory import MemoryBudget, array_bytes
from anytime_mpe.inference.sums.relevance import RelevantPart
from anytime_mpe.inference.task import Sliced
from anytime_mpe.jit import Floats, Ints, read_only
from anytime_mpe.kernels.sums.sampling import Draw, DrawCounts, Paths, complete_paths

WORK_PER_SLOT = 12


class Sampler:
    """Extends draws from sums over a part to the targets below it, and counts those."""

    def __init__(self, part: RelevantPart, memory: MemoryBudget) -> None:
        model, step = part.problem.net, part.restriction
        self._part = part
        self._scores = np.empty(model.sizes.max(initial=0))
        self._tally = DrawCounts(
            step.kept,
            step.survivors.state_start,
            step.survivors.old_state,
            part.below,
            step.survivors.fixed_state.copy(),
            memory.zeros(len(model.unary), extra=array_bytes(model, variables=3, states=3)),
        )
        net = part.reduction.net
        slots = len(net.slot_variable) + 2 * len(net.sizes) + 4 * len(part.below.tables)
        self.work_per_draw = WORK_PER_SLOT * (slots + 1)

    def draw(self, eliminator: Eliminator, states: Ints, paths: Paths) -> Sliced[None]:
        """Redraw in ``states`` the variables of the last sum, once for each of ``paths``."""
        model, net, order = self._part.problem.net, eliminator.net, eliminator.order
        layout, messages = eliminator.layout, eliminator.messages
        draw = Draw(
            read_only(order.view()), np.zeros_like(order), states, self._scores, eliminator.rng
        )
        at_once = max(1, SLICE_WORK // 2 // self.work_per_draw)
        for first in range(0, paths.draws, at_once):
            if first:
                yield
            last = min(first + at_once, paths.draws)
            complete_paths(model, net, layout, messages, draw, self._tally, paths, first, last)
            work.count((last - first) * self.work_per_draw)

    def marginals(self, marginals: Floats) -> Floats:
        """By state of the model: the part's ``marginals``, and the counts below it."""
        work.count_pass(self._part.problem.net, calls=15)
        return self._part.lift(marginals) + self._tally.counts
