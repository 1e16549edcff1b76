"""What the searches that can be split have in common."""

import pickle
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from anytime_mpe.inference.task import Sliced, Split, SubproblemSearch, Task

LEAST_WORK_TO_SPLIT = 3e7

Prepare = Callable[[Task], Sliced[SubproblemSearch]]


def is_worth_splitting(task: Task, work: float, most_for_one: float) -> bool:
    """Whether a proof of so much predicted ``work`` is long, and yet within the workers' reach."""
    workers = task.workspace.workers
    return workers > 1 and LEAST_WORK_TO_SPLIT <= work <= most_for_one * workers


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
