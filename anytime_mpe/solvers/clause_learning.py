"""The solver ``clause-learning``: conflict-driven search, for models that are mostly logic.

It writes the simplified network as clauses, for any number of states. Zeros become clauses that
must hold. Each distinct cost in a table becomes a weighted atom, so it is weak on large tables with
many different entries. Costs are rounded down to integers, in units of about 6e-14, which keeps its
sums exact and its bounds valid. A conflict-driven search, which learns a clause from each conflict,
then serves four ends:

1. A first answer. If there is none yet and the tables are small, it searches the model as it is,
   before simplification.
2. Probes fix the states that every possible assignment has.
3. Cores lower the bound. It assumes that no heavy cost is paid, finds a small set of those
   assumptions that can't all hold, and takes the least of their costs off the bound. Lighter costs
   join in stages. Those that the best answer leaves no room for are forbidden. It ends when the
   bound meets the answer.
4. Repairs fix the best answer outside a region, and solve the region by cores, on a copy of the
   clauses. Regions grow or shrink so that half of the repairs finish. When they stop gaining, one
   must change a state, even for the worse, and they go on from there. They get a tenth of the
   cores' work, and up to three times it while they gain or while, at the bound's pace, a proof is
   over ten doublings of the work away.

When the bound's fall says that a proof of the MPE is long but within the workers' reach, it splits
the search for cores into cubes (see ``split-proof``). It does so only on a network that is wide for
its size, as in planning, auctions and codes. A pedigree or a circuit has many separate hard places,
which each cube would repeat. Its own search goes on beside the split, and either may end first.
"""

import math
from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import dataclass
from itertools import islice, takewhile

import numpy as np

from anytime_mpe.inference.candidates import ListRoom
from anytime_mpe.inference.clauses.core_search import (
    OPERATIONS_PER_WORK,
    CoreSearch,
    Encoded,
    encoded,
)
from anytime_mpe.inference.clauses.cube_split import split_cores, suits_cubes
from anytime_mpe.inference.clauses.ranking_search import (
    ListingSearch,
    SparingSearch,
    deciding_variables,
)
from anytime_mpe.inference.clauses.regions import Regions
from anytime_mpe.inference.objectives import search_floor, tolerance
from anytime_mpe.inference.search.splits import SplitOutlook
from anytime_mpe.inference.simplify.lifting import IMPOSSIBLE, is_settled, lifted_progress
from anytime_mpe.inference.simplify.pipeline import conditioned, simplified
from anytime_mpe.inference.simplify.reduction import Reduction
from anytime_mpe.inference.task import Progress, Split, Task
from anytime_mpe.inference.traits import Traits
from anytime_mpe.kernels.network import score

SMALL_TABLE = 100  # entries on average; larger ones are quicker to simplify than to encode
FIRST_ANSWER_WORK = 3_000_000
REPAIR_WORK = 400_000
# Repairs get this much work for each unit that the cores get, by how often they have lately gained.
LEAST_SHARE, MOST_SHARE = 0.1, 3.0
FAILURE_DECAY = 0.8
FIRST_OUTLOOK_WORK = 1_000_000
MOST_DOUBLINGS = 10
CAUTION = 6  # the last cores are far harder to find than the bound's fall suggests
# Once its split is past the predicted work, its own search makes up for the time that it gave way.
CATCHING_UP_PROMISE = 15.0
RANKING_HEAD_START = 10_000_000  # work
# Cores are found sooner when all that is further than this from the best is ruled out, in log10.
FIRST_REACH, REACH_GROWTH = 1.0, 2.0


@dataclass(frozen=True, slots=True)
class ClauseLearning:
    """Finds cores of the whole network, and in between solves regions of the best answer.

    For runners-up it proves the best, and then blocks each answer that is close to it.
    """

    traits = Traits(proves=True, walks=True, one_copy=True, races=True)

    def search(self, task: Task) -> Iterator[Progress | None]:
        return _find_best(task) if task.workspace.top_k == 1 else _find_ranking(task)


def _find_ranking(task: Task) -> Iterator[Progress | None]:
    """Lists the answers in rounds, each from the cores of the best, and further below it.

    It does without simplification, which keeps the best explanation but not the runners-up.
    """
    problem, memory = task.problem, task.memory
    reduction: Reduction | None = Reduction(problem.net)
    if len(problem.findings.variables()):
        reduction = yield from conditioned(problem, memory)
    if reduction is None or not (clauses := (yield from encoded(reduction.net, memory))):
        yield IMPOSSIBLE
        return
    within = task.workspace.question.within
    search = SparingSearch(clauses, memory, min(within, FIRST_REACH))
    yield from _prove_best(task, reduction, search)
    if search.best == -math.inf:
        return
    deciding, room, reported = (yield from deciding_variables(clauses)), ListRoom(task), math.inf
    for distance in search.distances(within):
        if distance > search.reach:
            search = SparingSearch(clauses, memory, min(within, REACH_GROWTH * distance))
            yield from _prove_best(task, reduction, search)
        floor = search_floor(search.best, distance)
        listing = ListingSearch(search.with_cores(), memory, deciding, task.workspace.top_k, floor)
        while not listing.finished:
            found = tuple(map(reduction.lift, listing.find_more(reported)))
            room.hold(len(listing.scores))
            yield Progress(runners_up=found) if found else None
        if listing.is_full:
            break
        reported = floor + tolerance(floor)
    yield Progress(ranked_scores=tuple(listing.scores))


def _prove_best(
    task: Task, reduction: Reduction, search: SparingSearch
) -> Iterator[Progress | None]:
    """If that takes long, the search of the simplified model helps it to good answers."""
    with closing(_find_best(task)) as helping:
        while True:
            states = search.step(task.best.log10_prob)
            yield Progress(None if states is None else reduction.lift(states), search.bound)
            if search.finished:
                return
            if search.work > RANKING_HEAD_START:
                yield from islice(helping, 1)


def _find_best(task: Task) -> Generator[Progress | None, None, None]:
    net = task.problem.net
    if task.best.states is None and len(net.values) <= SMALL_TABLE * len(net.table_start):
        with closing(_first_answer(task)) as slices:
            yield from takewhile(lambda _: task.best.states is None, slices)
    reduction = yield from simplified(task)
    if reduction is None or not (clauses := (yield from encoded(reduction.net, task.memory))):
        yield IMPOSSIBLE
        return
    whole, walk = CoreSearch(clauses, task.memory), _Walk(task, reduction, clauses)
    share, credit, outlook = LEAST_SHARE, 0.0, SplitOutlook(task, CAUTION)
    split: Split | None = None
    workspace, work_left_when_due = task.workspace, -math.inf
    bounds: list[float] = []  # at each doubling of the cores' work
    while True:
        before = whole.work
        states = whole.step(task.best.log10_prob)
        yield lifted_progress(task, reduction, states, whole.bound)
        if whole.finished or is_settled(task, whole.bound):
            return
        done = OPERATIONS_PER_WORK * whole.work
        work = outlook.work_to_share(done, whole.bound, task.best.log10_prob)
        if work and (yield from suits_cubes(reduction.net, task.memory)):
            yield Progress(split=(split := split_cores(task, reduction, whole, work)))
            work_left_when_due = workspace.work_left - work / workspace.workers
        is_late = workspace.split is split and workspace.work_left < work_left_when_due
        task.promise = CATCHING_UP_PROMISE if is_late and workspace.split_is_on_time else 1.0
        if whole.work > FIRST_OUTLOOK_WORK * 2 ** len(bounds):
            bounds.append(whole.bound)
        credit += (whole.work - before) * (MOST_SHARE if _is_far(task, bounds) else share)
        while credit > REPAIR_WORK / 2 and (best := task.best).states is not None:
            credit -= yield from walk.repair()
            gained = task.best.log10_prob > best.log10_prob
            share = MOST_SHARE if gained else max(share * FAILURE_DECAY, LEAST_SHARE)


def _is_far(task: Task, bounds: list[float]) -> bool:
    """Whether a proof is out of sight, at the pace of the last two doublings of the work."""
    if len(bounds) < 3:
        return False
    return bounds[-1] - task.best.log10_prob > (bounds[-3] - bounds[-1]) / 2 * MOST_DOUBLINGS


def _first_answer(task: Task) -> Generator[Progress | None, None, None]:
    """A short search of the model as it is: simplifying it can take many times as long."""
    if clauses := (yield from encoded(task.problem.net, task.memory)):
        search = CoreSearch(clauses, task.memory)
        while search.work < FIRST_ANSWER_WORK and not search.finished:
            yield Progress(search.step(task.best.log10_prob), search.bound)


class _Walk:
    """Repairs from each new best answer. When they are stuck, one must move, even for the worse."""

    def __init__(self, task: Task, reduction: Reduction, clauses: Encoded) -> None:
        self._task, self._reduction, self._clauses = task, reduction, clauses
        self._regions = Regions(clauses, task.seed)
        self._states, self._best = np.empty(0, np.int64), -math.inf

    def repair(self) -> Generator[Progress | None, None, int]:
        """Returns its work. Its bound holds for the region alone, and is kept back."""
        task, regions = self._task, self._regions
        if task.best.states is not None and task.best.log10_prob > self._best:
            self._states, self._best = (
                self._reduction.project(task.best.states),
                task.best.log10_prob,
            )
        start, kicks = self._states, regions.are_stuck
        to_beat = -math.inf if kicks else score(self._clauses.net, start)
        part = CoreSearch(self._clauses, task.memory, regions.fixed(start, kicks))
        while part.work < REPAIR_WORK and not part.finished:
            if (states := part.step(to_beat)) is not None:
                self._states = states
            yield lifted_progress(task, self._reduction, states)
        regions.record(part.finished, moved=self._states is not start)
        return part.work
