"""What a circuit proved, as a result and as an estimate."""

import math
from typing import Any, NamedTuple, TypeVar

from anytime_mpe.actors.messages import Estimate
from anytime_mpe.inference.objectives import (
    Incumbent,
)
from anytime_mpe.inference.task import Beliefs
from anytime_mpe.inference.work import WORK_PER_SECOND
from anytime_mpe.jit import Ints
from anytime_mpe.model.evidence import Findings
from anytime_mpe.model.plan import Plan
from anytime_mpe.model.result import Activity, Improvement, Status, with_fields
from anytime_mpe.policies.features.costs import Budget
from anytime_mpe.policies.features.model import ModelFeatures
from anytime_mpe.policies.features.tree_estimate import TreeEstimate
from anytime_mpe.policies.planning import compiling
from anytime_mpe.policies.teams import SUM_TREE

_Outcome = TypeVar("_Outcome")
_OPTIMAL = Status.OPTIMAL


class Grounds(NamedTuple):
    """Why no solver is asked."""

    features: ModelFeatures
    tree: TreeEstimate
    reason: str

    def plan(self, findings: Findings, budget: Budget, solver: str) -> Plan:
        features, tree, reason = self
        return compiling.compiled_plan(features, findings.observed, budget, tree, solver, reason)


class CompiledAnswer(NamedTuple):
    """A proved answer. Its plan, trace and activity are made when they are read."""

    found: Any  # read-only states, or posteriors
    score: float
    solver: str
    elapsed: float
    findings: Findings
    variables: Ints  # of the posteriors
    grounds: Grounds
    budget: tuple[float, int, int]
    finder: str  # the solver, unless the caller's start was as good
    seconds: float  # expected
    runners_up: tuple[Incumbent, ...] | None = None  # if any were asked for

    def work(self) -> int:
        return math.ceil(self.seconds * WORK_PER_SECOND)

    def workers(self) -> int:
        return self.budget[1]

    def plan(self) -> Plan:
        return self.grounds.plan(self.findings, Budget(*self.budget), self.solver)

    def trace(self) -> tuple[Improvement, ...]:
        return (Improvement(self.elapsed, self.score, self.score, self.finder, self.work()),)

    def activity(self) -> tuple[Activity, ...]:
        return (Activity(self.solver, 0, 0.0, self.elapsed, self.elapsed),)

    def outcome(self, kind: type[_Outcome], **fields: Any) -> _Outcome:
        fields["findings"], fields["made_from"] = self.findings, self
        if self.score > -math.inf:
            fields["status"], fields["solver"] = _OPTIMAL, self.finder
        else:
            fields["status"] = Status.IMPOSSIBLE
        return with_fields(kind, fields)

    def estimate(self) -> Estimate:
        score, trace = self.score, self.trace()
        known = Estimate(
            Status.IMPOSSIBLE,
            Incumbent(),
            score,
            None,
            trace,
            final=True,
            compiled=self,
            work=trace[0].work,
        )
        if score == -math.inf:
            return known
        if self.solver == SUM_TREE:
            return known._replace(status=Status.OPTIMAL, beliefs=Beliefs(self.found, score, 0.0))
        return known._replace(
            status=Status.OPTIMAL,
            best=Incumbent(self.found, score),
            alternatives=self.runners_up or (),
            alternatives_proved=self.runners_up is not None,
        )
