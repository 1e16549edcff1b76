"""A question with sums, reduced as far as is cheap, and MPE solvers put to work on what is left."""

import math
import threading
from collections import deque
from collections.abc import Generator, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace

import numpy as np

from anytime_mpe.inference.elimination.ordering import PLAIN_RULE, Orderer
from anytime_mpe.inference.memory import MemoryBudget, array_bytes
from anytime_mpe.inference.objectives import Incumbent, MarginalMap, Mpe
from anytime_mpe.inference.problem import Problem, problem_of
from anytime_mpe.inference.shared_work import SharedWorkTable
from anytime_mpe.inference.simplify.determination import determined
from anytime_mpe.inference.simplify.lifting import IMPOSSIBLE
from anytime_mpe.inference.simplify.partial_elimination import cheap_allowance, eliminate
from anytime_mpe.inference.simplify.pipeline import conditioned, zero_tables
from anytime_mpe.inference.simplify.reduction import Reduction, Restriction
from anytime_mpe.inference.sums.scoring import Scorer, start_scoring
from anytime_mpe.inference.task import Progress, Sliced, Solver, Task, Workspace
from anytime_mpe.jit import Flags, Ints, read_only

# All summed variables are eliminated at once if that takes no more entries than this.
ELIMINATED_ENTRIES, ENTRIES_PER_TABLE_ENTRY = 2**19, 4
PROPOSALS = 4
SLICES_PER_SUM_SLICE = 2  # after so many of its own, an MPE solver spends one on summing answers
_IDLE = Progress()


@dataclass(eq=False)
class Projection:
    """Shared by the threads of a query. Its assignments are those of the reduced network.

    Parameters
    ----------
    summed
        The variables that are still to be summed. Without any, the question is an MPE. That is also
        so if the others determine them all, since each sum then has one term.
    best
        The best assignment by its own score, with nothing summed.
    unsummed, proposals
        Good assignments: the last that no solver has begun to sum, and a few to cross with.
    sums, turn
        The summing of those, and the lock for a slice of it.
    """

    reduction: Reduction
    summed: Flags
    problem: Problem
    best: Incumbent = field(default_factory=Incumbent)
    shared_work: SharedWorkTable = field(default_factory=SharedWorkTable)
    unsummed: deque[Ints] = field(default_factory=lambda: deque(maxlen=1))
    proposals: deque[Ints] = field(default_factory=lambda: deque(maxlen=PROPOSALS))
    sums: Iterator[Progress | None] | None = None
    turn: threading.Lock = field(default_factory=threading.Lock)

    @property
    def is_mpe(self) -> bool:
        return not self.summed.any()

    def answer(self, states: Ints, log10_prob: float, is_exact: bool) -> Incumbent:
        """As an answer to the query."""
        return Incumbent(read_only(self.reduction.lift(states.copy())), log10_prob, is_exact)

    def propose(self, states: Ints) -> None:
        self.unsummed.append(states)
        self.proposals.append(states)


def projected(task: Task) -> Sliced[Projection | None]:
    """The task's projection, made once for all solvers. None if the evidence is impossible."""
    question = task.workspace.question
    assert isinstance(question, MarginalMap)
    return task.workspace.once("projected", _project(task.problem, question, task.memory))


def _project(
    problem: Problem, question: MarginalMap, memory: MemoryBudget
) -> Sliced[Projection | None]:
    barren = problem.barren(question.variables)
    if (reduction := (yield from conditioned(problem, memory, barren))) is None:
        return None
    net, all_summed = reduction.net, question.summed(problem)
    undetermined = yield from _undetermined(problem, reduction, all_summed, barren, memory)
    summed, needed = reduction.select(all_summed), reduction.select(undetermined)
    if not needed.any():
        return Projection(reduction, needed, problem_of(net))
    with memory.reserve(array_bytes(net, variables=10, states=2, tables=2, slots=2)):
        orderer, variables = Orderer(net, memory), np.arange(len(summed))
        rule = PLAIN_RULE._replace(
            cutoff=float(max(ELIMINATED_ENTRIES, ENTRIES_PER_TABLE_ENTRY * len(net.values)))
        )
        order = yield from orderer.order(variables, np.where(summed, np.inf, -1.0), rule)
        if order is None and not np.array_equal(needed, summed):
            order = yield from orderer.order(variables, np.where(needed, np.inf, -1.0), rule)
        if order is None:
            allowance = np.where(summed, cheap_allowance(net), -1.0)
            order = yield from orderer.order(variables, allowance, PLAIN_RULE)
        assert order is not None
        reduction = yield from eliminate(reduction, order, memory, summed)
    if reduction is None:
        return None
    left = reduction.select(all_summed) & reduction.select(undetermined).any()
    return Projection(reduction, left, problem_of(reduction.net))


def _undetermined(
    problem: Problem, reduction: Reduction, summed: Flags, barren: Flags, memory: MemoryBudget
) -> Sliced[Flags]:
    """The summed variables that the others leave a choice. The rest may as well be maximised.

    It reads the model's own tables, since conditioning merges some.
    """
    if not len(zero_tables(problem)):
        return summed
    net, (step,) = problem.net, reduction.steps
    assert isinstance(step, Restriction)
    with memory.reserve(array_bytes(net, variables=3, states=3, tables=4, slots=2)):
        unary = np.where(barren.repeat(net.sizes), 0.0, -np.inf)
        unary[step.positions] = unary[net.state_start[:-1] + step.survivors.fixed_state] = 0.0
        return ~(yield from determined(net, ~summed, unary))


@dataclass(frozen=True, slots=True)
class Projected:
    """An MPE solver that maximises the remaining summed variables too, and has its answers summed.

    That is how the marginal MAP track of the UAI 2022 competition was won.
    """

    solver: Solver

    def search(self, task: Task) -> Iterator[Progress | None]:
        if (projection := (yield from projected(task))) is None:
            yield IMPOSSIBLE
            return
        with closing(_solve_projection(self.solver, task, projection)) as progress:
            for turn, news in enumerate(progress):
                yield news
                if turn % SLICES_PER_SUM_SLICE == 0 and not projection.is_mpe:
                    yield from _sum_a_slice(task, projection)
        while not projection.is_mpe and (yield from _sum_a_slice(task, projection)):
            pass


def _solve_projection(
    solver: Solver, task: Task, projection: Projection
) -> Generator[Progress | None, None, None]:
    outer, is_mpe = task.workspace, projection.is_mpe
    if outer.projected is None:
        question = Mpe(outer.top_k, outer.question.within) if is_mpe else Mpe()
        outer.projected = Workspace(projection.problem, task.memory, question)
        outer.projected.shared_work = projection.shared_work
    inner, heard = outer.projected, Incumbent()
    own, task.can_prove = Task(inner, task.seed, task.restarts), is_mpe
    terms = float(np.log10(projection.problem.net.sizes[projection.summed]).sum())

    def scored(states: object) -> Incumbent:
        found = inner.question.checked(inner.problem, states)
        if found.log10_prob > projection.best.log10_prob and found.states is not None:
            projection.best = found
            if not is_mpe:
                projection.propose(found.states)
        return found

    def lifted(states: object) -> Incumbent:
        found = scored(states)
        assert found.states is not None
        return projection.answer(found.states, found.log10_prob, is_mpe)

    slices = iter(solver.search(own))
    while True:
        if task.best is not heard and (heard := task.best).states is not None:
            states = projection.reduction.project(heard.states)
            known = inner.question.checked(inner.problem, states)
            projection.best = max(projection.best, known, key=lambda one: one.log10_prob)
            if not heard.is_exact and known.log10_prob > -math.inf:
                if is_mpe:
                    yield Progress(projection.answer(states, known.log10_prob, is_exact=True))
                elif projection.best is known:
                    projection.propose(states)
        inner.best, own.restarts = projection.best, task.restarts
        inner.log10_upper_bound, inner.work_left = outer.log10_upper_bound, outer.work_left
        if (progress := next(slices, _IDLE)) is _IDLE:
            return
        outer.awaited, inner.awaited = inner.awaited, None
        yield progress and replace(
            progress,
            states=None if progress.states is None else lifted(progress.states),
            log10_upper_bound=max(progress.log10_upper_bound, projection.best.log10_prob) + terms,
            ranking=tuple(map(lifted, progress.ranking)) if progress.ranking and is_mpe else None,
            runners_up=tuple(map(lifted, progress.runners_up)) if is_mpe else (),
            ranked_scores=progress.ranked_scores if is_mpe else None,
        )


def _sum_a_slice(task: Task, projection: Projection) -> Generator[Progress | None, None, bool]:
    """All solvers share one sum, or a solver with little time would hold it up. False if idle."""
    if projection.sums is None:
        scorer = yield from start_scoring(task, projection.problem.net, projection.summed)
        sums = _sum_answers(scorer, projection.reduction, projection.unsummed)
        projection.sums = projection.sums or sums
    if projection.turn.locked():
        return False
    with projection.turn:
        news = next(projection.sums, _IDLE)
    if news is not _IDLE:
        yield news
    return news is not _IDLE


def _sum_answers(
    scorer: Scorer, reduction: Reduction, waiting: deque[Ints]
) -> Iterator[Progress | None]:
    while True:
        if (states := popped(waiting)) is None:
            yield _IDLE
            continue
        log10_prob = yield from scorer.score(states)
        yield Progress(Incumbent(reduction.lift(states.copy()), log10_prob, scorer.is_exact))


def popped(waiting: deque[Ints]) -> Ints | None:
    with suppress(IndexError):  # another thread may take the last one
        return waiting.pop()
    return None
