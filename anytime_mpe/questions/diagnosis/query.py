"""Which queries a diagnosis asks when, and which of their answers it shows together.

Where an exact part takes more than about a tenth of a second an estimate comes first, and past
about half a minute there is only the estimate. A leading diagnosis that is not proved, and less
than ten times as probable as the last, is shown once its outcomes and impacts are known.
"""

import math
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from anytime_mpe.actors.messages import Clock, Start
from anytime_mpe.inference.objectives import MarginalMap, Marginals
from anytime_mpe.model.posteriors import Posteriors
from anytime_mpe.model.result import Result, Status
from anytime_mpe.queries.composite import CompositeQuery
from anytime_mpe.queries.options import QueryOptions
from anytime_mpe.queries.solver_query import Runner, SolverQuery
from anytime_mpe.questions.diagnosis.consistency import reconciled
from anytime_mpe.questions.diagnosis.hypotheses import Hypothesis
from anytime_mpe.questions.diagnosis.parts import (
    NOTHING_TO_ASK,
    Answers,
    Asked,
    Assumed,
    DiagnosisCase,
)
from anytime_mpe.questions.diagnosis.result import Diagnosis
from anytime_mpe.questions.diagnosis.ties import ask_ties, best_known_ties, is_alone, may_hide_ties
from anytime_mpe.questions.diagnosis.view import notebook
from anytime_mpe.questions.explanation.answers import read_result
from anytime_mpe.questions.explanation.start import start_from

HEAD_START = 0.3  # the most of the deadline that the other parts wait for the ranked faults
LEADER_MARGIN = 1.0  # in log10: a leader that is better by more is shown and analysed at once
EXPLANATION_SHARE = 0.4  # of the work; each later part has an equal share of what is then left


class _Shown(NamedTuple):
    explanation: Result
    posteriors: Posteriors
    answers: Answers
    errors: tuple[str, ...]
    ties: Result | None


class DiagnosisQuery(CompositeQuery[Diagnosis, _Shown]):
    """The part "led" is about the leading diagnosis, and "fault" about the leading fault.

    The part "ties" is asked only if the joint diagnoses leave it open how many tie.
    """

    def __init__(
        self,
        case: DiagnosisCase,
        clock: Clock,
        runner: Runner,
        options: QueryOptions,
        width: float | None,
    ) -> None:
        super().__init__(clock)
        self._case, self._runner, self._options = case, runner, options
        self._waiting, self._width = case.questions(), width
        self._shown_score = -math.inf

    def explain(self, start: Start | None) -> None:
        """Begin with the joint diagnoses."""
        case, work = self._case, self._options.work
        asked = Asked(case.findings, MarginalMap(case.roles.faults, case.top_k), read_result)
        share = work and math.ceil(EXPLANATION_SHARE * work)
        self.begin("explanation", partial(self._ask, asked, start=start), share)

    def _ask(
        self, asked: Asked, clock: Clock, work: int | None, start: Start | None = None
    ) -> SolverQuery[Any]:
        request = self._options.request(asked.objective, clock, asked.findings)
        request.over, request.work, request.start = self._case.roles.faults, work, start
        if work and type(asked.objective) is Marginals and len(asked.objective.targets):
            request.width = self._width  # the later parts have the work that this leaves
        return self._runner.start(request, self._case.model, asked.read)

    def _start_parts(self) -> None:
        first = self._parts["explanation"].query
        if first.estimate.plan is None and not first.done():  # or each would pack the model
            return
        while self._waiting:
            if self._faults_come_first() or not self._start_next():
                return
        led = self._parts.get("led")
        is_far_better = (
            led and first.estimate.best.log10_prob > led.subject.log10_prob + LEADER_MARGIN
        )
        if is_far_better or self._may_replace("led"):
            self._analyse_leader()
        if self._may_replace("fault"):
            self._explain_fault()
        self._count_ties()

    def _start_next(self, work: int | None = None) -> bool:
        name, asked = next(iter(self._waiting.items()))
        if has_started := self._start_part(name, partial(self._ask, asked), work):
            del self._waiting[name]
        return has_started

    def _analyse_leader(self, work: int | None = None) -> None:
        if (leader := self._new_leader()) and leader.states is not None:
            asked = self._case.question_given(leader.states)
            self._start_part("led", partial(self._ask, asked), work, leader)

    def _explain_fault(self, work: int | None = None) -> None:
        if (fault := self._new_fault()) and (asked := self._case.question_assuming(fault)):
            self._start_part("fault", partial(self._ask, asked), work, fault)

    def _count_ties(self, work: int | None = None) -> None:
        if leader := self._tied_leader():
            case = self._case
            start = start_from(leader, case.model, case.findings, case.roles.faults)
            self._start_part("ties", partial(self._ask, ask_ties(case), start=start), work)

    def _tied_leader(self) -> Result | None:
        """The leading diagnosis, if it is time to ask for its ties."""
        query, sums = self._parts["explanation"].query, self._parts.get("posteriors")
        if "ties" in self._parts or query.estimate.status is not Status.OPTIMAL:
            return None
        if not may_hide_ties(leader := query.best()):
            return None
        return None if sums and is_alone(leader, sums.query.best()) else leader

    def _may_replace(self, name: str) -> bool:
        part = self._parts.get(name)
        return part is None or bool(part.beliefs) or part.query.done()

    def _faults_come_first(self) -> bool:
        is_early = self._clock.elapsed() < HEAD_START * self._clock.seconds
        return is_early and not self._may_replace("posteriors")

    def _new_leader(self) -> Result | None:
        best, led = self._parts["explanation"].query.best(), self._parts.get("led")
        return None if best.states is None or (led and _agree(best, led.subject)) else best

    def _new_fault(self) -> Hypothesis | None:
        """The leading fault, unless it is explained already, or the user has picked another."""
        part, explained = self._parts.get("posteriors"), self._parts.get("fault")
        if self._case.picked or not (len(self._case.seen) and part and (beliefs := part.beliefs)):
            return None
        fault = self._case.leading_fault(beliefs.probabilities)
        return None if explained and fault == explained.subject else fault

    def _has_more_to_ask(self) -> bool:
        return bool(self._waiting or self._new_leader() or self._new_fault() or self._tied_leader())

    def _is_settled(self) -> bool:
        """Whether the findings are impossible."""
        deciding = map(self._parts.get, ("explanation", "posteriors"))
        return any(part and part.query.estimate.status is Status.IMPOSSIBLE for part in deciding)

    def _is_good_enough(self) -> bool:
        """Whether the faults' intervals are narrow enough, and every other part has an answer."""
        if self._width is None or self._options.work or "posteriors" not in self._parts:
            return False
        for name, (query, _) in self._parts.items():
            estimate, is_ranking = query.estimate, name in ("explanation", "ties")
            if not (
                estimate.final
                or (estimate.best.states if is_ranking else estimate.beliefs) is not None
            ):
                return False
        width = _faults_of(self._gather()).width
        return width is not None and width <= self._width

    def _assumed(self, name: str) -> Assumed | None:
        if (hypothesis := self._case.picked.get(name)) is None:
            part = self._answered("fault") if name == "why" else None
            return Assumed(part.subject, part.beliefs) if part else None
        if not (summing := self._parts.get(f"{name} sum")):
            is_ruled_out = f"{name} sum" not in self._waiting
            return Assumed(hypothesis, log10_prob=-math.inf if is_ruled_out else None)
        if (total := summing.query.best()).status is Status.IMPOSSIBLE:
            return Assumed(hypothesis, log10_prob=-math.inf)
        beliefs = self._parts[name].beliefs if name in self._parts else None
        return Assumed(hypothesis, beliefs, total.log10_evidence, total.exact)

    def _gather(self) -> _Shown:
        parts, case = self._parts, self._case
        explanation, led = parts["explanation"].query.best(), None
        # A slightly better leader, unless it is proved, waits the moment that its analysis takes.
        least = max(self._shown_score, explanation.log10_prob - LEADER_MARGIN)
        for part in filter(None, (self._answered("led"), parts.get("led"))):
            if _agree(part.subject, explanation):
                led = part.beliefs
                break
            if explanation.status is not Status.OPTIMAL and part.subject.log10_prob >= least:
                explanation, led = part.subject, part.beliefs
                break
        self._shown_score = explanation.log10_prob
        if "posteriors" in parts:
            posteriors = parts["posteriors"].query.best()
        else:
            status = Status.IMPOSSIBLE if self._is_settled() else Status.UNKNOWN
            posteriors = Posteriors(case.model, case.findings, status, variables=case.roles.faults)
        tests, others, alone = (
            parts[name].beliefs
            if name in parts
            else None
            if name in self._waiting
            else NOTHING_TO_ASK
            for name in ("tests", "others", "alone")
        )
        answers = Answers(tests, others, alone, led, self._assumed("why"), self._assumed("versus"))
        errors = dict.fromkeys(error for p in parts.values() for error in p.query.estimate.faults)
        listing = parts.get("ties")  # a long list is too slow to read at each piece of news
        ties = listing.query.best() if listing and listing.query.done() else None
        answers = Answers() if self._is_settled() else answers
        return _Shown(explanation, posteriors, answers, (*errors,), ties)

    def _has_answer(self, shown: _Shown) -> bool:
        return shown.explanation.states is not None or shown.posteriors.values is not None

    def _make_answer(self) -> Diagnosis:
        explanation, _, answers, errors, ties = self._shown
        posteriors, is_over = _faults_of(self._shown), self._is_over
        return Diagnosis(
            *(explanation, posteriors, self._elapsed, is_over, errors, self._case, answers),
            best_known_ties(explanation, ties),
            seed=explanation.seed,
            workers=explanation.workers,
            work=self._work,
            work_limit=self._options.work,
            repeatable=self._repeatable,
            timed_out=is_over and not self._repeatable and self._elapsed >= self._clock.seconds,
            notebook=notebook,
        )


class RepeatableDiagnosisQuery(DiagnosisQuery):
    """It is limited by work. Its parts run in turn, so that no timing orders them."""

    def _start_parts(self) -> None:
        if not all(part.query.done() for part in self._parts.values()):
            return
        case, has_leader = self._case, bool(self._new_leader())
        has_fault = len(case.seen) > 0 and not case.picked and "fault" not in self._parts
        left = (self._options.work or 0) - self._work_done()
        has_ties = bool(self._tied_leader())
        work = max(1, left // max(1, len(self._waiting) + has_ties + has_leader + has_fault))
        if self._waiting:
            self._start_next(work)
        elif has_ties:
            self._count_ties(work)
        elif has_leader:
            self._analyse_leader(work)
        else:
            self._explain_fault(work)


def _faults_of(shown: _Shown) -> Posteriors:
    return reconciled(shown.posteriors, shown.explanation, *filter(None, [shown.ties]))


def _agree(one: Result, other: Result) -> bool:
    return (
        one.states is not None
        and other.states is not None
        and np.array_equal(one.states, other.states)
    )
