"""What is known of a query for posteriors, a conflict or a policy, beside its answer and bound."""

from functools import partial
from operator import attrgetter

from anytime_mpe.actors.messages import Estimate, Report
from anytime_mpe.actors.meta.best_known import BestKnown
from anytime_mpe.inference.objectives import Conflict, Incumbent, Marginals, Objective
from anytime_mpe.inference.policy import LeastCost, Policy, pooled_policy
from anytime_mpe.inference.problem import PRUNING_ERROR, Problem
from anytime_mpe.inference.sums.pooling import PosteriorPool, pooled
from anytime_mpe.inference.task import Beliefs
from anytime_mpe.model.result import Status

_EARLIER = -1  # the worker of an estimate that a query resumes from


class BestBeliefs(BestKnown):
    """The answer and the bound are those on P(e). Each solver's latest posteriors count."""

    slack = PRUNING_ERROR  # solvers prune different tables

    def __init__(self, question: Objective, loose_bound: float) -> None:
        super().__init__(question, loose_bound)
        self._latest: dict[tuple[str, int], Beliefs] = {}

    @property
    def is_complete(self) -> bool:
        return self.status is Status.IMPOSSIBLE or bool(self.beliefs and not self.beliefs.doubt)

    def take_report(self, report: Report, elapsed: float) -> None:
        super().take_report(report, elapsed)
        if report.beliefs is not None:
            self.take_beliefs(report.solver, report.worker, report.beliefs)

    def take_beliefs(self, solver: str, worker: int, beliefs: Beliefs) -> None:
        self._latest[solver, worker] = beliefs
        chief, self.beliefs = pooled(list(self._latest.values()))
        self.source = list(self._latest)[chief][0]

    def resume(self, earlier: Estimate, answers: list[Incumbent]) -> None:
        super().resume(earlier, answers)
        if earlier.beliefs is not None:
            self.take_beliefs(earlier.source or "", _EARLIER, earlier.beliefs)


class BestPosteriors(BestBeliefs):
    """Its estimates have intervals."""

    def __init__(self, question: Marginals, problem: Problem) -> None:
        super().__init__(question, question.loose_upper_bound(problem))
        self._make_pool = partial(PosteriorPool, problem, question.targets)
        self._pool: PosteriorPool | None = None  # an exact answer needs none
        self._other: Beliefs | None = None
        self._earlier: Beliefs | None = None  # shown for as long as it is the better

    def take_report(self, report: Report, elapsed: float) -> None:
        super().take_report(report, elapsed)
        if report.beliefs is None and report.candidates and self._pool and self._pool.has_samples:
            self._estimate(self._pool)  # a better answer may show that the runs have missed it

    def take_beliefs(self, solver: str, worker: int, beliefs: Beliefs) -> None:
        if not beliefs.doubt:
            self.beliefs, self.source = beliefs, solver
            return
        pool = self._pool = self._pool or self._make_pool()
        if worker == _EARLIER and beliefs.ends is not None:
            self._earlier, beliefs = beliefs, beliefs._replace(ends=None)
        elif beliefs.run is None and beliefs.ends is None:
            self._latest[solver, worker] = beliefs
            self._other = pooled(list(self._latest.values()))[1]
        pool.add(beliefs, worker)
        if beliefs.run is not None or not pool.has_runs:
            self.source = solver
        self._estimate(pool)

    def _estimate(self, pool: PosteriorPool) -> None:
        known = [self._earlier] if self._earlier else []
        if pool.has_samples or self._other:
            bounds = self.best.log10_prob, self.log10_upper_bound
            known.insert(0, pool.estimate(self._other, bounds))
        self.beliefs = min(known, key=attrgetter("doubt"))


class SmallestConflict(BestKnown):
    """The query ends with its solver."""

    def take_report(self, report: Report, elapsed: float) -> None:
        if report.conflict is not None:
            self.conflict = report.conflict


class BestPolicy(BestKnown):
    """Each solver's latest policy counts."""

    def __init__(self, question: LeastCost, loose_bound: float) -> None:
        super().__init__(question, loose_bound)
        self._asked = question
        self._latest: dict[tuple[str, int], Policy] = {}

    @property
    def is_complete(self) -> bool:
        return super().is_complete or bool(self.policy and self.policy.is_complete(self._asked))

    def take_report(self, report: Report, elapsed: float) -> None:
        super().take_report(report, elapsed)
        if report.policy is not None:
            self._latest[report.solver, report.worker] = report.policy
            self.policy = pooled_policy(list(self._latest.values()))


def nothing_known(question: Objective, problem: Problem) -> BestKnown:
    """The owner of this kind of question's answers."""
    if type(question) is Marginals:
        return BestPosteriors(question, problem)
    loose_bound = question.loose_upper_bound(problem)
    if isinstance(question, Marginals):
        return BestBeliefs(question, loose_bound)
    if isinstance(question, LeastCost):
        return BestPolicy(question, loose_bound)
    return (SmallestConflict if isinstance(question, Conflict) else BestKnown)(
        question, loose_bound
    )
