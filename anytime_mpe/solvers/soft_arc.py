"""The solver ``soft-arc``: search with soft arc consistency, for where mini-buckets are weak.

It needs no order of small width. Two searches take turns:

1. The whole network. Branch and bound keeps existential directional soft arc consistency at each
   node. It branches where losses are large and conflicts have been, and halves the range of a
   variable with more than four states. Probes alternate with hybrid best-first search for a better
   answer. The direction in which costs flow matters greatly, so four directions compete on the
   early probes.
2. Only where the root bound is loose. It takes the region in which the decoded answer falls short
   of the shifted tables' maxima, and solves each connected part apart, by the first search. The
   region grows until the answer loses nothing outside it, which is the proof, or until one part has
   a third of the variables. So the work on separate hard places adds up, where one search would
   multiply it.

CPU seconds to a proof, alone and with preprocessing, on one AMD EPYC core:

- Five Promedas instances: 0.05 to 0.2
- Side chains: pdb1jmx, pdb1m3y and pdb1kgn; pdb1b25: 0.3 to 0.4; 1.0
- Pedigrees 13, 9 and 7: 0.4, 0.7 and 1.7
- The frequency assignment problem CELAR6-SUB1: 1.3
- The whole of CELAR6 (scen06): None in 3

It makes no random choice.
"""

import math
from collections import deque
from collections.abc import Generator
from contextlib import closing
from dataclasses import dataclass
from functools import partial

import numpy as np

from anytime_mpe.inference.bounds.cost_shifting import shift_costs
from anytime_mpe.inference.bounds.root_bound import root_bound
from anytime_mpe.inference.objectives import tolerance
from anytime_mpe.inference.search.confinement import search_confined
from anytime_mpe.inference.search.soft_arc_dfs import SoftArcDescent, start_descent
from anytime_mpe.inference.search.soft_arc_split import split_descent
from anytime_mpe.inference.search.splits import is_worth_splitting
from anytime_mpe.inference.search.thresholds import ProbeGrowth, Thresholds
from anytime_mpe.inference.simplify.lifting import IMPOSSIBLE, is_settled, lifted_progress
from anytime_mpe.inference.simplify.pipeline import simplified
from anytime_mpe.inference.simplify.reduction import Reduction
from anytime_mpe.inference.task import Progress, Task
from anytime_mpe.inference.traits import Traits
from anytime_mpe.inference.work import SLICE_OVERHEAD, counted
from anytime_mpe.jit import Floats, Ints

OPENING_SWEEPS = 20
FIRST_DIVE_WORK = 2_000_000
CHALLENGES_EACH = 1
LEAST_WORK_TO_COMPARE = 2_000_000
DIVING_SHARE, SHARE_WITHOUT_ANSWER = 0.3, 3.0
LEAP = 2  # a probe that would end within so many steps of the best answer goes all the way
# The proof is split at that probe, or once each worker would have so many times the last's work.
NEAR_THE_END = 12
MOST_GROWTH = 100  # that is believed of the last probe

_ENDED = Progress()
_Slices = Generator[Progress | None, None, None]


@dataclass(frozen=True, slots=True)
class SoftArcSearch:
    """Searches the whole network and, in turn with that, only where its root bound is loose."""

    traits = Traits(proves=True, one_copy=True, splits=True)

    def search(self, task: Task) -> _Slices:
        return _search(task, confines=True)


def _search(task: Task, confines: bool) -> _Slices:
    reduction = yield from simplified(task)
    if reduction is None:
        yield IMPOSSIBLE
        return
    if (root := (yield from root_bound(task, reduction))) is None:
        return
    shifter = yield from root.fork(task.memory)
    yield from shift_costs(task, shifter, OPENING_SWEEPS * 2 * shifter.sweep_work)
    yield from shifter.sweep(task.best.log10_prob)
    yield Progress(log10_upper_bound=shifter.bound)
    if is_settled(task, shifter.bound):
        return
    reduction = shifter.reduction
    with closing(_probe_and_dive(task, reduction)) as whole:
        if not confines:
            yield from whole
            return
        states, prover = (yield from shifter.decode()), partial(_search, confines=False)
        with closing(search_confined(task, reduction, states, prover)) as confined:
            yield from _in_turn(task, confined, whole)


def _in_turn(task: Task, *searches: _Slices) -> _Slices:
    """Give each equal work, until all have ended or one has settled the query."""
    work = dict.fromkeys(searches, 0.0)
    while work:
        search, before = min(work, key=work.__getitem__), counted()
        if (progress := next(search, _ENDED)) is _ENDED:
            del work[search]
            continue
        work[search] += counted() - before + SLICE_OVERHEAD
        task.can_prove |= len(work) > 1  # one may be hopeless where the other is not
        yield progress
        if progress and is_settled(task, progress.log10_upper_bound):
            return


def _probe_and_dive(task: Task, reduction: Reduction) -> _Slices:
    """Alternates probes, which lower the bound, with best-first search for a better answer.

    The direction in which losses flow can change the work tenfold, and no rule picks it well. So
    other directions repeat the early probes, and one that is quicker takes over.
    """
    descent = yield from start_descent(reduction.net, task.memory)
    directions = _directions(descent.totals)
    if task.best.states is None:  # the gap says how far the first probe may go
        yield from _run(task, reduction, descent, directions[0], None, FIRST_DIVE_WORK)
    direction, thresholds = directions[0], Thresholds(descent.bound - task.best.log10_prob)
    rivals = deque((directions[1:] + directions[:1]) * CHALLENGES_EACH)
    growth, work = ProbeGrowth(descent.bound, len(reduction.net.sizes)), 0
    while not is_settled(task, descent.bound):
        answer, threshold = task.best.log10_prob, thresholds.below(descent.bound)
        if is_last := threshold - LEAP * (descent.bound - threshold) <= answer:
            threshold = answer
        left, task.can_prove = growth.work_to(answer), not (work and growth.is_hopeless(answer))
        if is_last:
            left = min(left, MOST_GROWTH * work)
        if is_worth_splitting(task, left, math.inf if is_last else NEAR_THE_END * work):
            split = split_descent(task, reduction, descent, direction, left)
            yield Progress(split=split)
            if is_last and task.workspace.split is split:  # and not another's, which may never end
                return
        work = yield from _run(task, reduction, descent, direction, threshold, math.inf)
        thresholds.took(work)
        growth.note(descent.bound, work)
        for _ in range(len(directions) // 2 if work >= LEAST_WORK_TO_COMPARE else 0):
            if rivals and (rival := rivals.popleft()) is not direction:
                taken = yield from _run(task, reduction, descent, rival, threshold, 0.8 * work)
                if descent.finished:
                    direction, work = rival, taken
        share = DIVING_SHARE if task.best.states is not None else SHARE_WITHOUT_ANSWER
        yield from _run(task, reduction, descent, direction, None, share * work)


def _directions(weights: Floats) -> list[Ints]:
    """Files tend to list causes before effects, so both ways through the file are worth a try."""
    in_file = np.arange(len(weights))
    by_weight = np.argsort(np.argsort(-weights, kind="stable"))
    return [by_weight, in_file[::-1], in_file, len(in_file) - 1 - by_weight]


def _run(
    task: Task,
    reduction: Reduction,
    descent: SoftArcDescent,
    direction: Ints,
    threshold: float | None,
    work: float,
) -> Generator[Progress | None, None, int]:
    """Search afresh above the best answer: a probe if above a ``threshold`` too, or else best
    first. Returns the work done.
    """
    began, preferred = descent.work, None
    if is_settled(task, descent.bound):
        return 0
    descent.restart(direction, reduction.net.constant - task.best.log10_prob, threshold is None)
    while descent.work - began < work and not descent.finished:
        best = task.best
        if best.states is not None and best.states is not preferred:
            descent.prefer(reduction.project(preferred := best.states))
        to_beat = best.log10_prob + tolerance(best.log10_prob) / 2
        states = yield from descent.step(to_beat if threshold is None else max(threshold, to_beat))
        yield lifted_progress(task, reduction, states, descent.bound)
    return descent.work - began
