"""What the searches that can be split have in common."""

import pickle
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from anytime_mpe.inference.search.thresholds import ProbeGrowth
from anytime_mpe.inference.task import Sliced, Split, SubproblemSearch, Task

LEAST_WORK_TO_SPLIT = 3e7
# Of a search whose bound falls as it goes, in multiples of the work that it has done:
LOOK_AGAIN = 1.2
REACH = 12  # for each worker
LEAST_WORK_TO_PREDICT = 3e7
TIME_TO_SPARE = 2  # the workers must have so many times the predicted work left

Prepare = Callable[[Task], Sliced[SubproblemSearch]]


def is_worth_splitting(task: Task, work: float, most_for_one: float) -> bool:
    """Whether a proof of so much predicted ``work`` is long, and yet within the workers' reach."""
    workers = task.workspace.workers
    return workers > 1 and LEAST_WORK_TO_SPLIT <= work <= most_for_one * workers


class SplitOutlook:
    """Tells a search whose bound falls as it goes when to offer a split, which it does once.

    The query's bound all but stands while a split runs, so the split must be likely to end in time.
    It is taken to need ``caution`` times the work that the fall predicts for the whole proof.
    """

    def __init__(self, task: Task, caution: float = 1.0) -> None:
        self._task, self._caution = task, caution
        self._growth: ProbeGrowth | None = None
        self._work, self._has_offered = 0.0, False

    def work_to_share(self, work: float, bound: float, target: float) -> float | None:
        """The work that is left, if now is the time. It took ``work`` to reach ``bound``."""
        workspace = self._task.workspace
        if self._has_offered or workspace.top_k > 1 or work < LOOK_AGAIN * self._work:
            return None
        self._growth = self._growth or ProbeGrowth(bound, 0)
        self._growth.note(bound, work - self._work)
        self._work = work
        if work < LEAST_WORK_TO_PREDICT or workspace.split_is_on_time:
            return None
        left = self._caution * self._growth.work_to(target)
        most_for_one = min(self._caution * REACH * work, workspace.work_left / TIME_TO_SPARE)
        self._has_offered = is_worth_splitting(self._task, left, most_for_one)
        return left if self._has_offered else None


def new_split(task: Task, work: float, prepare: Callable[[int], Prepare]) -> Split:
    """``prepare`` is given the key. The floor is the answer, since what is worse may be pruned."""
    key = hash((task.seed, task.work, work))
    return Split(key, task.best.log10_prob, work, prepare(key))


def sent(kind: Callable[..., Prepare], *fields: Any) -> tuple[Any, ...]:
    """What the ``__reduce__`` of a `Prepare` returns."""
    return _Sent, (pickle.dumps((kind, fields), protocol=5),)


@dataclass(frozen=True, slots=True)
class _Sent:
    """As bytes, arrays stay writable on Ray, and the meta-reasoner passes them on unread."""

    pickled: bytes

    def __call__(self, task: Task) -> Sliced[SubproblemSearch]:
        with task.memory.reserve(len(self.pickled)):
            kind, fields = pickle.loads(self.pickled)
            search = yield from kind(*fields)(task)
        return task.memory.hold(search, len(self.pickled))
