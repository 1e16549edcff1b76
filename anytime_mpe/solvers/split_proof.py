"""The solver ``split-proof``: a worker's part in a proof that another solver has split.

``branch-and-bound`` and ``soft-arc`` predict the size of their proof from how their probes grow,
and ``branch-and-cut`` and ``clause-learning`` from how their bound falls. If it is more than about
30 ms, and within the workers' reach, they split it: for each worker, that is eight times the
round's effort in ``branch-and-bound``, twelve times the latest probe in ``soft-arc``, whose last
probe may be of any size, and twelve times the work so far in the other two. Those also need the
workers to have twice the predicted work left. Every worker then adds ``split-proof`` to its lineup,
which takes half of its time, or nearly all once the answer has long stood. After three times the
predicted work, it is one prover among the others. If you name solvers, only the workers that run
one of those four join.

A subproblem fixes the first choices of the search. A worker sheds the untried choices near the top
of its search whenever it has few to spare, and the meta-reasoner deals them to workers that have
none. On a large cluster it deals to the nodes, whose relays deal to their workers. The query's
bound changes only when no subproblem is open. The subproblems of a worker that dies or falls silent
go to another.

All workers of ``branch-and-bound`` use the same order and mini-buckets: threads share them, and a
Ray worker makes its own. Each has its own cache, so a search that lives on its cache, as on
pedigrees, gains less.
"""

from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import dataclass

from anytime_mpe.inference.subproblems import WHOLE, Allotment, Subproblem, SubproblemOutcomes
from anytime_mpe.inference.task import Progress, Split, Task
from anytime_mpe.inference.traits import Traits

SPLIT_PROOF, SPLIT_PROOF_SHARE = "split-proof", 0.1
# While a split keeps to its prediction it has half of a worker, or nearly all if the answer is old.
ON_TIME_PROMISE = 10.0
BESIDE_A_SPLIT = 0.02  # the part of its time that a solver which splits proofs then keeps
OVERRUN = 3.0
SPARE = 4  # subproblems that a worker keeps, for itself and the others
FEW_WORKERS, OPENING_PARTS = 8, 16  # more workers begin with so many each, to need few messages
# It sheds more only after so many slices, and so large a part of all, so that they stay few.
LEAST_SLICES, LEAST_PART = 8, 0.01


@dataclass(frozen=True, slots=True)
class SplitProof:
    """It is in no plan. A worker adds it to its lineup when it hears of a split."""

    traits = Traits(proves=True)

    def search(self, task: Task) -> Iterator[Progress | None]:
        workspace = task.workspace
        try:
            while (split := workspace.split) is not None:
                due = task.work + OVERRUN * split.work / workspace.workers
                with closing(_solve_allotments(task, split)) as slices:
                    while workspace.split is split:
                        workspace.split_is_on_time = task.work < due
                        task.promise = ON_TIME_PROMISE if workspace.split_is_on_time else 1.0
                        yield next(slices)
        finally:
            workspace.split_is_on_time = False


def _solve_allotments(task: Task, split: Split) -> Generator[Progress | None, None, None]:
    """An allotment is out of date when it comes, so the worker keeps its own outcomes too."""
    task.is_idle = False
    search, outcomes = (yield from split.prepare(task)), SubproblemOutcomes(split.floor)
    heard: Allotment | None = None
    queue: list[Subproblem] = []
    slices, last_outcome, is_asked = 0, 0, False
    while True:
        if (allotment := task.workspace.allotment) is not heard:
            is_current = allotment is not None and allotment.split == split.key
            heard, is_asked = allotment, True  # others took from it, or are short of work too
            queue = outcomes.open_in(allotment.subproblems) if allotment and is_current else []
        progress = None
        if queue:
            slices += 1
            is_due = slices - last_outcome >= max(LEAST_SLICES, LEAST_PART * slices)
            progress = search.advance(queue[0], _wanted(queue, task.workspace.workers, is_due))
        if outcome := progress and progress.outcome:
            outcomes.add(outcome)
            queue[:1], last_outcome = outcomes.open_in(queue[:1]), slices
            if is_asked and outcome.parts:
                task.is_urgent, is_asked = True, False
        task.is_urgent |= not queue and bool(outcome or not task.is_idle)
        task.is_idle = not queue
        yield progress


def _wanted(queue: list[Subproblem], workers: int, is_due: bool) -> int:
    """How many parts to shed."""
    is_many = workers > FEW_WORKERS
    if queue[0] == WHOLE:
        return OPENING_PARTS * workers if is_many else SPARE + workers
    # Among many, one in hand may be taken by mistake. Only the work since its last shed is lost.
    return max(SPARE - len(queue), is_many) * is_due
