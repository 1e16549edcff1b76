"""The best answer and the tightest bound of one query, and how they came about."""

import math
from collections.abc import Sequence
from dataclasses import replace

from anytime_mpe.actors.messages import Estimate, Report
from anytime_mpe.inference.candidates import TopK
from anytime_mpe.inference.objectives import Incumbent, Objective, tolerance
from anytime_mpe.inference.policy import Policy
from anytime_mpe.inference.task import Beliefs
from anytime_mpe.model.result import Improvement, Status

LONGEST_TRACE = 1000
MOST_FAULTS = 50
# Bounds that follow each other within this part of the work done share an entry of the trace.
BOUND_SPACING = 0.05
# A claim that is wrong by this many tolerances is a fault, not rounding.
CLEARLY = 1000

_NO_ANSWER = Incumbent()


class BestKnown:
    """Takes checked answers and claimed bounds, and believes no claim that an answer refutes."""

    slack = 0.0  # by which two true claims may contradict each other, beside rounding
    beliefs: Beliefs | None = None
    source: str | None = None
    conflict: tuple[int, ...] | None = None
    policy: Policy | None = None

    def __init__(self, question: Objective, loose_bound: float) -> None:
        self.best = _NO_ANSWER
        self.solver: str | None = None
        self.ranking_proved = False
        self.work = 0  # of all workers, as far as their reports have been taken
        self.trace: list[Improvement] = []
        self.faults: list[str] = []
        self._question = question
        self._top = TopK(question)
        self._loose_bound = self._bound = loose_bound
        self._claims: dict[str, float] = {}
        self._refuted: set[str] = set()
        self._bound_entry_until = -math.inf

    @property
    def status(self) -> Status:
        answer = self.best.log10_prob
        if self.best.states is None:
            return Status.IMPOSSIBLE if self._bound == -math.inf else Status.UNKNOWN
        return Status.OPTIMAL if self._bound <= answer + tolerance(answer) else Status.FEASIBLE

    @property
    def log10_upper_bound(self) -> float:
        answer = self.best.log10_prob
        return answer if self._bound <= answer + tolerance(answer) else self._bound

    @property
    def is_complete(self) -> bool:
        """Whether the question has its whole answer, proved."""
        status, is_ranked = self.status, self._question.top_k == 1 or self.ranking_proved
        return status is Status.IMPOSSIBLE or (status is Status.OPTIMAL and is_ranked)

    @property
    def alternatives(self) -> tuple[Incumbent, ...]:
        others = [answer for answer in self._top.ranked if answer is not self.best]
        return tuple(others[: self._question.top_k - 1])

    def note_fault(self, fault: str) -> None:
        if fault and fault not in self.faults and len(self.faults) < MOST_FAULTS:
            self.faults.append(fault)

    def take_report(self, report: Report, elapsed: float) -> None:
        self.take(report.solver, elapsed, report.candidates, report.log10_upper_bound)
        if report.ranking is not None:
            self.take_ranking(report.solver, elapsed, report.ranking)
        if report.ranked_scores is not None:
            self.take_ranked_scores(report.solver, elapsed, report.ranked_scores)

    def take(
        self, solver: str, elapsed: float, candidates: Sequence[Incumbent], bound: float = math.inf
    ) -> None:
        """Consider a solver's answers, and then its bound."""
        answer_before, bound_before = self.best.log10_prob, self._bound
        for candidate in candidates:
            if self._top.admit(candidate) and candidate.beats(self.best):
                self.best, self.solver = candidate, solver
        if bound < self._claims.get(solver, math.inf) and solver not in self._refuted:
            self._claims[solver] = bound
            self._bound = min(self._bound, bound)
        if self._bound < (floor := _clearly_below(self.best.log10_prob) - self.slack):
            for claimant in [name for name, claim in self._claims.items() if claim < floor]:
                self._refute(claimant, f"a bound of {self._claims[claimant]:.6f}")
        if self.best.log10_prob > answer_before or self._bound < bound_before:
            self._record(solver, elapsed, bound_only=self.best.log10_prob == answer_before)

    def take_ranking(self, solver: str, elapsed: float, ranking: Sequence[Incumbent]) -> None:
        """Consider a list that a solver has proved to be the best ``top_k``."""
        claimed = TopK(self._question)
        for candidate in ranking:
            claimed.admit(candidate)
        self.take(solver, elapsed, claimed.ranked)
        self.take_ranked_scores(solver, elapsed, [answer.log10_prob for answer in claimed.ranked])

    def take_ranked_scores(self, solver: str, elapsed: float, claimed: Sequence[float]) -> None:
        """Consider the scores of such a list. It is proved if the known answers have them all."""
        known = [answer.log10_prob for answer in self._top.ranked]
        pairs = list(zip(claimed, known, strict=False))
        if len(known) > len(claimed) or any(
            theirs < _clearly_below(ours) for theirs, ours in pairs
        ):
            self._refute(solver, "a ranking")
            return
        rest = claimed[len(known) : self._question.top_k]
        if rest and (not known or rest[0] > self._top.floor + tolerance(known[0]) / 2):
            return  # some answers were lost on the way
        if solver not in self._refuted and all(ours >= _clearly_below(s) for s, ours in pairs):
            for answer, score in zip([*self._top.ranked], claimed, strict=False):
                # Lower bounds that reach the proved scores, rank for rank, are the sums themselves.
                if not answer.is_exact and answer.log10_prob >= score - tolerance(score):
                    self.take(self.solver or solver, elapsed, [answer._replace(is_exact=True)])
            self.take(solver, elapsed, (), self.best.log10_prob)
            self.ranking_proved = True

    def resume(self, earlier: Estimate, answers: list[Incumbent]) -> None:
        """Carry on from another meta-reasoner's estimate, whose ``answers`` are rescored."""
        self.take("an earlier solver", 0.0, answers, earlier.log10_upper_bound)
        self.solver, self.trace, self.faults = earlier.solver, [*earlier.trace], [*earlier.faults]
        self.work = earlier.work
        self._bound_entry_until = -math.inf

    def _refute(self, solver: str, claim: str) -> None:
        self.note_fault(
            f"{solver} claimed {claim} that a known answer refutes; it is not believed."
        )
        self._refuted.add(solver)
        self._claims.pop(solver, None)
        self._bound = min([self._loose_bound, *self._claims.values()])
        self.trace = [
            entry
            if entry.log10_upper_bound >= self._bound
            else replace(entry, log10_upper_bound=self._bound)
            for entry in self.trace
        ]

    def _record(self, solver: str, elapsed: float, bound_only: bool) -> None:
        entry = Improvement(
            elapsed, self.best.log10_prob, self.log10_upper_bound, solver, self.work
        )
        if bound_only and self.work < self._bound_entry_until:
            self.trace[-1] = entry
            return
        self._bound_entry_until = self.work * (1 + BOUND_SPACING) if bound_only else -math.inf
        if len(self.trace) == LONGEST_TRACE:
            del self.trace[1::2]
        self.trace.append(entry)


def _clearly_below(log10_prob: float) -> float:
    return log10_prob - CLEARLY * tolerance(log10_prob)
