"""What the caller, the meta-reasoner and the solver actors tell each other."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from anytime_mpe.inference.objectives import Incumbent, Marginals, Objective
from anytime_mpe.inference.policy import Policy
from anytime_mpe.inference.problem import Problem
from anytime_mpe.inference.shared_work import SharedWorkTable
from anytime_mpe.inference.subproblems import SubproblemOutcome
from anytime_mpe.inference.task import Beliefs, Solver, Split, TreeSize, Tries
from anytime_mpe.jit import Ints
from anytime_mpe.jit.clock import now
from anytime_mpe.model.evidence import Findings
from anytime_mpe.model.plan import Plan, Restarts
from anytime_mpe.model.result import Activity, Improvement, Status
from anytime_mpe.policies.planning.fallback import Fallback
from anytime_mpe.policies.planning.portfolio import Member
from anytime_mpe.policies.planning.profile import Profile
from anytime_mpe.policies.planning.share_weights import ShareWeights

Message = tuple[Any, ...]  # the name of a method, and its arguments


class Clock:
    """A query's time. It is pickled as time elapsed, since machines share no clock."""

    __slots__ = ("origin", "seconds")

    def __init__(self, seconds: float, elapsed: float = 0.0) -> None:
        self.origin = now() - elapsed
        self.seconds = seconds

    def elapsed(self) -> float:
        return now() - self.origin

    def left(self) -> float:
        return self.origin + self.seconds - now()

    def __reduce__(self) -> tuple[Any, ...]:
        return Clock, (self.seconds, self.elapsed())


class Start(NamedTuple):
    """What carries over from an earlier result."""

    answer: Incumbent  # with a score of -inf, unless the earlier one still holds
    changed: Ints  # the variables whose findings differ, or that are new
    bound: float

    def answers(self, question: Objective, problem: Problem) -> list[Incumbent]:
        """The answer, checked, if there is one."""
        if (states := self.states_in(problem)) is None:
            return []
        is_scored = self.answer.log10_prob > -math.inf
        return [
            question.checked(problem, self.answer._replace(states=states) if is_scored else states)
        ]

    def states_in(self, problem: Problem) -> Ints | None:
        """They may have been found with chains, or without."""
        states, count = self.answer.states, len(problem.observed)
        if states is None or len(states) == count:
            return states
        return np.pad(states, (0, count))[:count]


@dataclass(slots=True, eq=False)
class Request:
    """A checked query, from the caller to the meta-reasoner. The model travels beside it."""

    query: int
    clock: Clock
    findings: Findings
    question: Objective
    solvers: Mapping[str, Solver]  # those that the user named; empty leaves it to the planner
    members: tuple[Member, ...]  # of a portfolio, whose solvers are in `solvers`
    seed: int
    memory_limit: int | None
    over: Ints | None = None  # as the caller asked
    gap: float | None = None
    target: float | None = None
    width: float | None = None  # of the posteriors' widest interval
    start: Start | None = None
    profile: Profile | None = None
    resumed: "Estimate | None" = None  # from a meta-reasoner that died, or from the caller
    work: int | None = None  # the limit of a repeatable query
    workers: int = 1  # that the engine has


class RoundOrder(NamedTuple):
    """More work that a lineup of a repeatable query may do, and what it hears before that."""

    number: int
    work: int
    messages: tuple[Message, ...]
    is_kept: bool  # with all before it, so that the lineup can be run again


class WorkOrder(NamedTuple):
    """One lineup to run, from the meta-reasoner to a worker. The problem travels beside it.

    On threads the clock is the caller's own, so no worker drops a query that was just extended.
    """

    query: int
    worker: int
    place: int  # of the lineup in the plan
    clock: Clock
    lineup: Mapping[str, float]
    solvers: Mapping[str, Solver]  # those that a worker's own registry may lack
    restarts: Mapping[str, Restarts]
    seed: int
    question: Objective
    memory: int  # bytes for this lineup
    overdraft: float  # the query's memory limit over the engine's
    best: Incumbent
    shared_work: SharedWorkTable
    starts_at: float = 0.0  # on the query's clock
    rounds: tuple[RoundOrder, ...] = ()  # those granted so far, if the query is repeatable
    proof_workers: int = 1  # how many would share a proof with this one, itself included
    fallback: Fallback | None = None
    work_limit: float = math.inf  # about its part of a repeatable query's work
    weights: ShareWeights | None = None  # see `TimeShares`


@dataclass(slots=True)
class Report:
    """What one solver on one worker has done since its last report."""

    query: int
    worker: int
    solver: str
    busy: tuple[float, float, float]  # first start, last end, seconds between them at work
    top_k: int = 1
    candidates: tuple[Incumbent, ...] = ()
    log10_upper_bound: float = math.inf
    tries: tuple[Tries, ...] = ()
    ranking: tuple[Incumbent, ...] | None = None
    ranked_scores: tuple[float, ...] | None = None
    tree: TreeSize | None = None
    beliefs: Beliefs | None = None
    conflict: tuple[int, ...] | None = None
    policy: Policy | None = None
    work: int = 0  # of the whole lineup so far
    split: Split | None = None
    outcomes: tuple[SubproblemOutcome, ...] = ()
    is_idle: bool = False  # the solver waits to hear something
    is_urgent: bool = False  # the caller or another worker waits for it
    fault: str | None = None
    over_budget: bool = False  # the fault is only that the solver needs more memory
    last: bool = False  # the worker has nothing more to do for this query


@dataclass(slots=True)
class RoundReport(Report):
    """All the reports of a lineup's round."""

    number: int = 0
    reports: tuple[Report, ...] = ()
    is_repeatable: bool = True


class Estimate(NamedTuple):
    """All that is known about a query, from the meta-reasoner to the caller."""

    status: Status = Status.UNKNOWN
    best: Incumbent = Incumbent()
    log10_upper_bound: float = math.inf
    solver: str | None = None
    trace: tuple[Improvement, ...] = ()
    plan: Plan | None = None
    alternatives: tuple[Incumbent, ...] = ()
    alternatives_proved: bool = False
    activity: tuple[Activity, ...] = ()
    faults: tuple[str, ...] = ()
    final: bool = False
    beliefs: Beliefs | None = None
    source: str | None = None  # the solver of the beliefs
    conflict: tuple[int, ...] | None = None
    compiled: Any = None  # a `CompiledAnswer`, from which the result is made
    work: int = 0
    repeatable: bool = False
    policy: Policy | None = None

    def is_complete(self, question: Objective) -> bool:
        """Whether no further search could change the answer."""
        if self.status is Status.IMPOSSIBLE:
            return True
        if isinstance(question, Marginals):
            return self.beliefs is not None and not self.beliefs.doubt
        return self.status is Status.OPTIMAL and (question.top_k == 1 or self.alternatives_proved)


class Slice(NamedTuple):
    """The slice that a worker is in. While it is the same, the solver has not yielded."""

    number: int
    query: int
    solver: str
    wanted: bool  # its query is still running
    blocking: bool  # other work waits for it
