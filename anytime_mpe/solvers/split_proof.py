"""The solver ``split-proof``: a worker's part in a proof that another solver has split."""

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
