"""Answers `Result.log10_posterior` and `Result.conflict` in the thread that asks for them."""

from contextlib import closing, suppress
from dataclasses import dataclass
from time import perf_counter
from typing import TypeVar

from anytime_mpe.actors.memory import default_memory_limit
from anytime_mpe.model.evidence import UNOBSERVED, Findings
from anytime_mpe.model.model import Model
from anytime_mpe.solvers.base import Sliced
from anytime_mpe.solvers.evidence_questions import log10_evidence, shrink_conflict
from anytime_mpe.solvers.memory import MemoryBudget, OverBudgetError
from anytime_mpe.solvers.problem import PackedModel, Problem

_Value = TypeVar("_Value")


@dataclass(frozen=True, slots=True)
class FollowUp:
    """Each question may take the time that the query had left when it ended."""

    model: Model
    findings: Findings
    seconds_left: float
    memory_limit: int | None

    def log10_evidence(self) -> float | None:
        return self._run(log10_evidence(self._problem(), MemoryBudget(self._memory())))

    def conflict(self) -> list[int]:
        problem = self._problem()
        observed = (problem.observed != UNOBSERVED).nonzero()[0].tolist()
        conflict = sorted({*observed, *problem.findings.likelihoods})
        self._run(shrink_conflict(problem, conflict, self._memory()))
        return conflict

    def _problem(self) -> Problem:
        return Problem(PackedModel(self.model), self.findings)

    def _memory(self) -> int:
        return self.memory_limit or default_memory_limit()

    def _run(self, work: Sliced[_Value]) -> _Value | None:
        ends = perf_counter() + self.seconds_left
        with closing(work), suppress(OverBudgetError):
            try:
                while perf_counter() < ends:
                    next(work)
            except StopIteration as stop:
                return stop.value
        return None
