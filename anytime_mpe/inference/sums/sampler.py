"""Drives the sampling kernel on the relevant part of a network."""

import math

import numpy as np

from anytime_mpe.inference import work
from anytime_mpe.inference.elimination.eliminator import SLICE_WORK, Eliminator
from anytime_mpe.inference.memory import MemoryBudget, array_bytes
from anytime_mpe.inference.sums.relevance import RelevantPart
from anytime_mpe.inference.task import Beliefs, Sliced
from anytime_mpe.jit import Floats, Ints, read_only
from anytime_mpe.kernels.sums.sampling import (
    DRAWS,
    SCALE,
    SQUARES,
    WEIGHTS,
    Draw,
    WeightedCounts,
    draw_samples,
)

WORK_PER_SLOT = 40
LEAST_EFFECTIVE_DRAWS = 10
DOUBT_OF_ONE_DRAW = 1.5


class Sampler:
    """Counts draws from sums over a part, extended to the targets below it."""

    def __init__(self, part: RelevantPart, memory: MemoryBudget) -> None:
        model, step = part.problem.net, part.restriction
        self._part = part
        self._scores = np.empty(2 * model.sizes.max(initial=0))
        self._tally = WeightedCounts(
            step.kept,
            step.survivors.state_start,
            step.survivors.old_state,
            part.below,
            step.survivors.fixed_state.copy(),
            memory.zeros(len(model.unary), extra=array_bytes(model, variables=3, states=3)),
            np.array([-math.inf, 0.0, 0.0, 0.0]),
        )
        net = part.reduction.net
        slots = len(net.slot_variable) + 2 * len(net.sizes) + 3 * len(part.below.tables)
        self.work_per_draw = WORK_PER_SLOT * (slots + 1)

    @property
    def effective_draws(self) -> float:
        """How many independent draws from the posterior the weighted ones are worth."""
        totals = self._tally.totals
        return float(totals[WEIGHTS] ** 2 / totals[SQUARES]) if totals[SQUARES] else 0.0

    @property
    def log10_mean_weight(self) -> float:
        totals = self._tally.totals
        return float(totals[SCALE]) + math.log10(totals[WEIGHTS] / totals[DRAWS])

    def draw(
        self, eliminator: Eliminator, order: Ints, states: Ints, count: int, weighted: bool
    ) -> Sliced[None]:
        """Redraw in ``states``, ``count`` times, the variables that its ranks stand for."""
        model, net = self._part.problem.net, self._part.reduction.net
        choices, layout, messages = np.zeros_like(order), eliminator.layout, eliminator.messages
        draw = Draw(read_only(order.view()), choices, states, self._scores, eliminator.rng)
        at_once = max(1, SLICE_WORK // self.work_per_draw)
        for done in range(0, count, at_once):
            if done:
                yield
            now = min(at_once, count - done)
            draw_samples(model, net, layout, messages, draw, self._tally, weighted, now)
            work.count(now * self.work_per_draw / 3)

    def marginals(self, own: Floats | None = None) -> Floats:
        """By state of the model. The part's ``own`` marginals, if given, replace its counts."""
        work.count_pass(self._part.problem.net, calls=35)
        part, counts = self._part, self._tally.counts
        lifted = part.lift(counts[part.restriction.positions] if own is None else own)
        return np.where(part.barren.repeat(part.problem.net.sizes), counts, lifted)

    def beliefs(self, own: Floats | None = None) -> Beliefs | None:
        """From weighted draws, once they are worth enough."""
        if (draws := self.effective_draws) < LEAST_EFFECTIVE_DRAWS:
            return None
        doubt = DOUBT_OF_ONE_DRAW / math.sqrt(draws)
        return self._part.beliefs(self.marginals(own), self.log10_mean_weight, doubt)
