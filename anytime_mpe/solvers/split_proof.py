"""The solver ``split-proof``: a worker's part in a proof that another solver has split.

``branch-and-bound`` and ``soft-arc`` predict the size of their proof from how their probes grow. If
it is more than about 30 ms, and within the workers' reach, they split it: for each worker, that is
eight times the round's effort in ``branch-and-bound``, and twelve times the latest probe in
``soft-arc``, whose last probe may be of any size. Every worker then adds ``split-proof`` to its
lineup, which takes half of its time, or nearly all once the answer has long stood. After three
times the predicted work, it is one prover among the others. If you name solvers, only the workers
that run one of those two join.

A subproblem fixes the first choices of the search. A worker sheds the untried choices near the top
of its search whenever it has few to spare, and the meta-reasoner hands them to workers that have
none. The query's bound changes only when no subproblem is open. The subproblems of a worker that
dies or falls silent go to another.

All workers of ``branch-and-bound`` use the same order and mini-buckets: threads share them, and a
Ray worker makes its own. Each has its own cache, so a search that lives on its cache, as on
pedigrees, gains less.
"""

from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import dataclass

from anytime_mpe.inference.subproblems import Allotment, Subproblem, SubproblemOutcomes
from anytime_mpe.inference.task import Progress, Split, Task
from anytime_mpe.inference.traits import Traits

SPLIT_PROOF, SPLIT_PROOF_SHARE = "split-proof", 0.1
# While a split keeps to its prediction it has half of a worker, or nearly all if the answer is old.
ON_TIME_PROMISE = 10.0
BESIDE_A_SPLIT = 0.02  # the part of its time that a solver which splits proofs then keeps
OVERRUN = 3.0
SPARE = 6  # subproblems that a worker keeps ready for the others, beside one for every two of them
# It sheds more only after so many slices, and so large a part of all, so that they stay few.
LEAST_SLICES, LEAST_PART = 4, 0.01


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
    search, outcomes = (yield from split.prepare(task)), SubproblemOutcomes(split.floor)
    heard: Allotment | None = None
    queue: list[Subproblem] = []
    slices = last_outcome = 0
    while True:
        if (allotment := task.workspace.allotment) is not heard:
            is_current = allotment is not None and allotment.split == split.key
            heard = allotment
            queue = outcomes.open_in(allotment.subproblems) if allotment and is_current else []
        task.is_idle = not queue
        if not queue:
            yield None
            continue
        slices += 1
        is_due = slices - last_outcome >= max(LEAST_SLICES, LEAST_PART * slices)
        wanted = SPARE + task.workspace.workers // 2 - len(queue)
        progress = search.advance(queue[0], wanted if is_due else 0)
        if progress is not None and progress.outcome is not None:
            outcomes.add(progress.outcome)
            queue, last_outcome = outcomes.open_in(queue), slices
        yield progress
