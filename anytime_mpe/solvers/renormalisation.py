"""The solver ``renormalisation``, for spin glasses (after Houdayer and Martin, 1999).

``renormalisation`` follows Houdayer and Martin, *Renormalization for Discrete Optimization* (1999).
It needs variables of at most two states, tables of at most four variables, and no zeros in the
tables. Evidence of any kind is fine. On any other network it runs ``lns``.

It rewrites the network as spins with fields and pairwise couplings. A product of three or four
spins takes one auxiliary spin, and the optimum stays the same. Each round then has three steps.

- Draw: Makes up to 60 independent local optima. Each comes from contracting strong couplings,
  chosen with much noise, level by level, and climbing at each level on the way back.
- Cross: Contracts each block of spins on which all parents agree up to a flip. The parents climb on
  the blocks, and are crossed again, until no coupling is left. The child is no worse than any
  parent.
- Keep: Crosses the best answer with the last 12 children, and with any better answer from another
  solver. No child descends from the best answer, so they stay varied.

Climbing flips connected clusters, grown one best neighbour at a time as by Kernighan and Lin. Above
2,500 spins, about half of the time goes to windows of that size, with the spins around them fixed.
A contraction is not divided into slices, so slices lengthen beyond some 20,000 variables.
"""

import math
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from anytime_mpe.inference.objectives import tolerance
from anytime_mpe.inference.simplify.lifting import IMPOSSIBLE, lifted_progress
from anytime_mpe.inference.simplify.pipeline import conditioned
from anytime_mpe.inference.simplify.reduction import Reduction
from anytime_mpe.inference.spins.ising_form import has_ising_form, ising_form
from anytime_mpe.inference.spins.multilevel import Multilevel
from anytime_mpe.inference.task import Progress, Task
from anytime_mpe.kernels.spins.glass import Population
from anytime_mpe.solvers.lns import NeighbourhoodSearch

FIRST_DRAWS, MOST_DRAWS = 4, 60
MOST_PATIENCE = 3  # many rough draws make a better child than a few polished ones
KEPT_CHILDREN = 12
WINDOW = 2500  # nodes


@dataclass(frozen=True, slots=True)
class Renormalisation:
    """Crosses many local optima at once, by searching over the blocks on which they all agree.

    On a network that has no Ising form, it runs ``lns``.
    """

    def search(self, task: Task) -> Iterator[Progress | None]:
        if not has_ising_form(task.problem.net):
            yield from NeighbourhoodSearch().search(task)
        elif (reduction := (yield from conditioned(task.problem, task.memory))) is None:
            yield IMPOSSIBLE
        else:
            yield from _evolve(task, reduction)


def _evolve(task: Task, reduction: Reduction) -> Iterator[Progress | None]:
    form = yield from ising_form(reduction.net, task.memory)
    glass, nodes = form.glass, len(form.glass.field)
    levels, rng = Multilevel(glass, task.memory, task.seed), np.random.default_rng(task.seed)
    best = (yield from levels.draw(glass, 1, patience=1))[0]
    yield lifted_progress(task, reduction, form.states(best))
    if not len(glass.neighbour):
        return
    # These never descend from the best answer, and so stay varied.
    children: deque[Population] = deque(maxlen=KEPT_CHILDREN)
    task.memory.hold(children, KEPT_CHILDREN * nodes)
    draws, windows, heard = FIRST_DRAWS, 0, -math.inf
    while True:
        patience = int(rng.integers(1, MOST_PATIENCE + 1))
        if windows:
            centre, windows = int(rng.integers(nodes)), windows - 1
            best = yield from levels.search_window(glass, best, centre, WINDOW, draws, patience)
        else:
            members = yield from levels.draw(glass, draws, patience)
            children.append((yield from levels.cross(glass, members))[None])
            best = yield from levels.cross(glass, best[None], *children)
            windows = (nodes - 1) // WINDOW if draws == MOST_DRAWS else 0
            draws = min(3 * draws, MOST_DRAWS)
        if task.best.states is not None and task.best.log10_prob > heard + tolerance(heard):
            heard, shared = task.best.log10_prob, form.spins(reduction.project(task.best.states))
            best = yield from levels.cross(glass, best[None], shared[None])
        yield lifted_progress(task, reduction, form.states(best))
