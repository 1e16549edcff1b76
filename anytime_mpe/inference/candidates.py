"""Assignments from solvers: checked, scored and ranked."""

import math
from bisect import insort

import numpy as np

from anytime_mpe.inference.objectives import Incumbent, Objective, list_floor, tolerance
from anytime_mpe.inference.task import Progress, Task, Workspace

FIRST_ROOM = 16  # answers of a list that goes by ``within``, whose length is not known beforehand
COPIES = 3  # of an answer: the worker's, the meta-reasoner's and the caller's


def accept(progress: Progress, workspace: Workspace) -> Incumbent | None:
    """Check the assignment in ``progress``, if any. A better one becomes ``workspace.best``."""
    if not isinstance(progress, Progress):
        raise TypeError(f"a solver must yield Progress or None, not {type(progress).__name__}")
    if progress.states is None:
        return None
    candidate = workspace.question.checked(workspace.problem, progress.states)
    if candidate.beats(workspace.best):
        workspace.best = candidate
    return candidate


def answer_bytes(variables: int, question: Objective) -> int:
    """Room for an actor's list, a candidate, and the answer that others still have."""
    listed = question.top_k if question.within == math.inf else min(question.top_k, FIRST_ROOM)
    return 8 * variables * (listed + 2)


class ListRoom:
    """Holds memory for the answers that a solver lists, with ``extra`` bytes for each."""

    def __init__(self, task: Task, extra: int = 0) -> None:
        question = task.workspace.question
        copies = 1 if question.within == math.inf else COPIES  # or `answer_bytes` has the others
        self._each = 8 * copies * len(task.problem.observed) + extra
        self._memory, self._most, self._answers = task.memory, question.top_k, 0
        self._held: list[object] = []

    def hold(self, answers: int) -> None:
        if answers > self._answers:
            more = min(answers + FIRST_ROOM, self._most) - self._answers
            self._held.append(self._memory.reserve(more * self._each))
            self._answers += more


class TopK:
    """The question's best distinct answers of probability above zero, best first."""

    def __init__(self, question: Objective) -> None:
        self.ranked: list[Incumbent] = []
        self._question = question
        self._by_key: dict[bytes, Incumbent] = {}

    def admit(self, candidate: Incumbent) -> bool:
        """Take ``candidate`` in if it is good enough, and new or better summed than before."""
        full = len(self.ranked) == self._question.top_k
        if not candidate.beats(self.ranked[-1] if full else Incumbent()):
            return full and self._settle(candidate)
        if self._question.top_k == 1:
            self.ranked = [candidate]
            return True
        if self.ranked and candidate.log10_prob < self.floor:
            return False
        if earlier := self._by_key.get(key := self._key(candidate)):
            if not candidate.beats(earlier):
                return False
            self.ranked = [own for own in self.ranked if own is not earlier]
        elif full:
            del self._by_key[self._key(self.ranked.pop())]
        self._by_key[key] = candidate
        if self.ranked and candidate.log10_prob <= self.ranked[-1].log10_prob:
            self.ranked.append(candidate)  # as most of a long list are
            return True
        insort(self.ranked, candidate, key=lambda own: -own.log10_prob)
        while self.ranked[0] is candidate and self.ranked[-1].log10_prob < self.floor:
            del self._by_key[self._key(self.ranked.pop())]
        return True

    def _settle(self, candidate: Incumbent) -> bool:
        """Let an exact sum replace its lower bound, though it only ties with the last."""
        last, may_settle = self.ranked[-1].log10_prob, self._question.has_sums and self._by_key
        if not may_settle or candidate.log10_prob < last - tolerance(last):
            return False
        earlier = self._by_key.get(key := self._key(candidate))
        if earlier is None or not candidate.beats(earlier):
            return False
        self._by_key[key] = candidate
        self.ranked = [candidate if answer is earlier else answer for answer in self.ranked]
        return True

    @property
    def floor(self) -> float:
        """The lowest score that is close enough to the best. There must be one."""
        return list_floor(self.ranked[0].log10_prob, self._question.within)

    def _key(self, candidate: Incumbent) -> bytes:
        assert candidate.states is not None
        states = self._question.identity(candidate.states)
        return states.astype(np.min_scalar_type(states.max(initial=0))).tobytes()
