"""What an answer asks on first use, as queries within the time and work that its own left."""

import weakref
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from anytime_mpe.actors.messages import Clock
from anytime_mpe.inference.objectives import Conflict, Marginals, Objective
from anytime_mpe.model.evidence import Findings
from anytime_mpe.model.model import Model
from anytime_mpe.policies.teams import SUM_TREE
from anytime_mpe.queries.options import QueryOptions
from anytime_mpe.queries.query import Query, wait_for
from anytime_mpe.queries.solver_query import Runner, Snapshot


@dataclass(slots=True)
class LaterQueries:
    """``stand_in`` makes a runner with one worker, for when the engine is closed or full."""

    runner: "weakref.ref[Any] | None"
    stand_in: Callable[[int], AbstractContextManager[Runner]]
    model: Model
    findings: Findings
    memory_limit: int | None
    seconds_left: float
    work_left: int | None = None
    answers: dict[str, Any] = field(default_factory=dict)

    @property
    def is_spent(self) -> bool:
        return self.seconds_left <= 0 or (self.work_left is not None and self.work_left <= 0)

    def submit_evidence(self, runner: Runner) -> Query[float | None]:
        """Only an exact log10 P(e) will do, so a hopeless one is given up at once."""
        nothing = Marginals(targets=np.empty(0, np.int64))
        return self._submit(runner, nothing, [SUM_TREE], _exact_evidence)

    def submit_conflict(self, runner: Runner) -> Query[tuple[int, ...] | None]:
        """Its result is None if no finding could be spared."""
        return self._submit(runner, Conflict(), None, lambda known: known.estimate.conflict)

    def log10_evidence(self) -> float | None:
        return self._ask_once(self.submit_evidence)

    def conflict(self) -> list[int]:
        conflict = self._ask_once(self.submit_conflict)
        return self.findings.variables() if conflict is None else list(conflict)

    def _submit(
        self,
        runner: Runner,
        objective: Objective,
        solvers: list[str] | None,
        read: Callable[[Snapshot], Any],
    ) -> Query[Any]:
        options = QueryOptions(work=self.work_left, memory_limit=self.memory_limit, solvers=solvers)
        request = options.request(objective, Clock(self.seconds_left), self.findings)
        return runner.start(request, self.model, read)

    def _ask_once(self, submit: Callable[[Runner], Query[Any]]) -> Any:
        if submit.__name__ not in self.answers:
            self.answers[submit.__name__] = None if self.is_spent else self._ask(submit)
        return self.answers[submit.__name__]

    def _ask(self, submit: Callable[[Runner], Query[Any]]) -> Any:
        if runner := self.runner and self.runner():
            with suppress(RuntimeError):  # it is closed, overloaded, or a parent process's
                return wait_for(partial(submit, runner))
        with self.stand_in(1) as runner:
            return wait_for(partial(submit, runner))

    def __reduce__(self) -> tuple[Any, ...]:
        case = self.model, self.findings, self.memory_limit
        left = self.seconds_left, self.work_left
        return LaterQueries, (None, self.stand_in, *case, *left, self.answers)


def _exact_evidence(known: Snapshot) -> float | None:
    beliefs = known.estimate.beliefs
    return beliefs.log10_evidence if beliefs and not beliefs.doubt else None
