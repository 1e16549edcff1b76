"""A walk on the simplified network, whose best answer takes the good parts of all that it sees."""

import math

import numpy as np

from anytime_mpe.inference.local.landscape import SolverBest
from anytime_mpe.inference.objectives import tolerance
from anytime_mpe.inference.simplify.lifting import offer
from anytime_mpe.inference.simplify.reduction import Reduction
from anytime_mpe.inference.task import Progress, Sliced, Task
from anytime_mpe.inference.work import count, count_part
from anytime_mpe.kernels.local.grafting import SEED, graft, new_grafting, rebuild_slice
from anytime_mpe.kernels.local.landscape import SLICE_WORK, Landscape
from anytime_mpe.kernels.local.walk import BEST, CHANGED, CURSOR, SCORE, Gains, new_walk
from anytime_mpe.kernels.network import score

SEARCH_PER_GRAFT = 10
"""Grafting in mid-search waits until the search has done this many times its work."""
SEARCH_PER_REPORTED_SLOT = 20
"""An answer is lifted and scored in full, which on a large model takes longer than a slice."""


class GraftingWalk:
    """Starts at random."""

    def __init__(self, task: Task, reduction: Reduction, land: Landscape) -> None:
        self._task, self._reduction, self._land = task, reduction, land
        self._net = net = reduction.net
        self._own_best = SolverBest(net)
        self._adopted = -math.inf
        self._work_until_graft = self._work_until_report = 0
        self.walk = new_walk(net, land)
        rng = np.random.default_rng(task.seed % 2**63)
        self.walk.states[land.free] = rng.integers(net.sizes[land.free])
        self.walk.best[:] = self.walk.states

    def rebuild(self, gains: Gains) -> Sliced[None]:
        """Compute the walk's entries and ``gains`` afresh."""
        rebuild_slice(self._net, self._land, self.walk, gains, SLICE_WORK)
        while self.walk.counts[CURSOR]:
            yield
            rebuild_slice(self._net, self._land, self.walk, gains, SLICE_WORK)
        count_part(self._net, slots=30)
        if self.walk.totals[BEST] == -math.inf:
            self.walk.totals[BEST] = self.walk.totals[SCORE]

    def adopt_shared_best(self) -> bool:
        """Take the task's best answer for the walk's own, if it is better. Says whether it was."""
        shared, known = self._task.best, max(self._adopted, self._own_best.log10_prob)
        if shared.states is None or shared.log10_prob <= known + tolerance(known):
            return False
        self._adopted = shared.log10_prob
        states = self._reduction.project(shared.states)
        walk, log10_prob = self.walk, score(self._net, states)
        if log10_prob <= walk.totals[BEST]:
            return False
        walk.best[:], walk.totals[BEST] = states, log10_prob
        walk.changed[:], walk.is_changed[:] = np.arange(len(states)), True
        walk.counts[CHANGED] = len(states)
        return True

    def is_far_behind(self) -> bool:
        """Whether the walk is further below its best answer than that is below the bound.

        Then the optimum is likely to be near that answer. Otherwise a walk is worth more where it
        is, since crossover needs parents that differ.
        """
        best, bound = self.walk.totals[BEST], self._task.workspace.log10_upper_bound
        return best - self.walk.totals[SCORE] > bound - best

    def catch_up(self, gains: Gains) -> Sliced[None]:
        """Go on from the best answer."""
        self.walk.states[:] = self.walk.best
        return self.rebuild(gains)

    def after_slice(self, at_peak: bool = False) -> Sliced[Progress | None]:
        """Graft if that is due, and return any better answer."""
        self._work_until_graft -= SLICE_WORK
        self._work_until_report -= SLICE_WORK
        if at_peak or self._work_until_graft <= 0:
            offer(self._task, self._reduction, self.walk.states)
            grafting = new_grafting(self.walk)
            work = graft(self._net, self._land, self.walk, grafting)
            while grafting.counts[SEED] < len(self.walk.states):
                yield
                work += graft(self._net, self._land, self.walk, grafting)
            count(3 * min(work, SLICE_WORK))
            self._work_until_graft = SEARCH_PER_GRAFT * work
        if self._work_until_report > 0:
            return None
        states = self._own_best.improved_by(self.walk.best, self.walk.totals[BEST])
        if states is None:
            return None
        self.walk.totals[BEST] = self._own_best.log10_prob
        if self._own_best.log10_prob <= self._adopted + tolerance(self._adopted):
            return None
        slots = len(self._task.problem.net.slot_variable)
        self._work_until_report = SEARCH_PER_REPORTED_SLOT * slots
        return Progress(self._reduction.lift(states))
