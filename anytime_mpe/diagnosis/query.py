"""Runs the queries of one diagnosis within one deadline, and shows them as a single query."""

import logging
import math
import threading
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from anytime_mpe.actors.messages import Clock
from anytime_mpe.diagnosis.hypotheses import Hypothesis
from anytime_mpe.diagnosis.parts import NOTHING_TO_ASK, Answers, Assumed, DiagnosisCase
from anytime_mpe.diagnosis.result import Diagnosis
from anytime_mpe.inference.questions import Question
from anytime_mpe.inference.task import Beliefs
from anytime_mpe.model.evidence import Findings
from anytime_mpe.model.posteriors import Posteriors
from anytime_mpe.model.result import Result, Status
from anytime_mpe.model.validation import check_duration
from anytime_mpe.outcomes import provenance_of
from anytime_mpe.query import Query

HEAD_START = 0.3  # the most of the deadline that the other parts wait for the ranked faults
LEADER_MARGIN = 1.0  # in log10: a leader that is better by more is shown and analysed at once
LONGEST_PAUSE = 0.02  # between looks at the parts, since a plan or a free slot wakes nobody

Ask = Callable[[Clock, Findings, Question, int | None], Query[Any] | None]
"""Starts a query, or returns None while the engine is full. Raises RuntimeError once it closes."""

_log = logging.getLogger("anytime_mpe")


class DiagnosisQuery(Query[Diagnosis]):
    """A `Query` whose estimates are diagnoses.

    Each part is a query of the engine. Unless they all end at once, a thread follows them.
    """

    def __init__(
        self, case: DiagnosisCase, clock: Clock, explanation: Query[Result], ask: Ask
    ) -> None:
        first = explanation
        super().__init__(first._request, case.model, first._host, _no_slot, first._follow_up)
        self._work_limit: int | None = None
        self._clock, self._case, self._ask = clock, case, ask
        self._parts: dict[str, Query[Any]] = {"explanation": explanation}
        self._waiting = case.questions()
        self._steering = threading.RLock()
        self._news = threading.Event()
        self._seen: list[tuple[Query[Any], int]] = []
        self._leader: Result | None = None  # which the part "led" is about
        self._analysed: tuple[Result, Beliefs] | None = None  # the last one with an answer
        self._fault: Hypothesis | None = None  # the leading one, which the part "fault" is about
        self._explained: Assumed | None = None  # the last one with an answer
        self._shown_score = -math.inf
        self._dropped_work = 0  # of the analyses of earlier leaders
        self._shown: tuple[Result, Posteriors, Answers, tuple[str, ...]] = self._gather()

    def start(self) -> None:
        self._advance()
        if not self._estimate.final:
            threading.Thread(target=self._follow, name="anytime-mpe-diagnosis", daemon=True).start()

    def cancel(self) -> None:
        """Stop now. What is known so far becomes the result."""
        if not self._estimate.final:
            self._process.check()
            with self._steering:
                for part in self._parts.values():
                    part.cancel()
                self._publish(final=True)
        self._news.set()

    def extend(self, seconds: float) -> bool:
        """Move the deadline ``seconds`` later. Returns False if the query was over already."""
        self._process.check()
        seconds = check_duration("seconds", seconds)
        with self._steering:
            if self._estimate.final or self._clock.left() <= 0:
                return False
            self._clock.seconds += seconds
            for part in self._parts.values():
                part.extend(seconds)
        return True

    def _follow(self) -> None:
        wake = self._news.set
        try:
            while not self.done():
                if all(part._enlist(wake, seen) for part, seen in self._seen if seen >= 0):
                    self._news.wait(min(LONGEST_PAUSE, self._time_to_wait()))
                self._news.clear()
                self._advance()
        except Exception:
            _log.exception("A diagnosis could not go on.")
            self.cancel()

    def _advance(self) -> None:
        """Start the parts that are due, and publish what is new."""
        try:
            self._start_parts()
        except RuntimeError:  # the engine has closed
            self.cancel()
        with self._steering:
            seen = [(own, -1 if own.done() else own._improvements) for own in self._parts.values()]
            is_over = not self._waiting and all(count < 0 for _, count in seen)
            if self._is_impossible() or (
                is_over and not (self._has_new_leader() or self._new_fault())
            ):
                self.cancel()
            elif seen != self._seen:
                self._publish(final=False)
            self._seen = seen

    def _start_parts(self) -> None:
        first = self._parts["explanation"]
        if first._estimate.plan is None and not first.done():  # or each would pack the model
            return
        for name in list(self._waiting):
            if self._faults_come_first() or not self._start_part(name, *self._waiting[name]):
                return
            del self._waiting[name]
        led = self._parts.get("led")
        score = self._leader.log10_prob if self._leader else -math.inf
        is_due = led is None or led.done() or led._estimate.beliefs
        if (
            is_due or first._estimate.best.log10_prob > score + LEADER_MARGIN
        ) and self._has_new_leader():
            self._analyse_leader()
        explaining = self._parts.get("fault")
        if explaining is None or explaining.done() or explaining._estimate.beliefs:
            self._explain_fault()

    def _explain_fault(self, work: int | None = None) -> None:
        if (fault := self._new_fault()) and (part := self._case.question_assuming(fault)):
            self._start_part("fault", *part, work=work, fault=fault)

    def _new_fault(self) -> Hypothesis | None:
        """The leading fault, unless it is explained already, or the user has picked another."""
        part, case = self._parts.get("posteriors"), self._case
        if case.picked or not (len(case.seen) and part and (beliefs := part._estimate.beliefs)):
            return None
        fault = case.leading_fault(beliefs.probabilities)
        return None if fault == self._fault else fault

    def _analyse_leader(self, work: int | None = None) -> None:
        leader = self._parts["explanation"].best()
        assert leader.states is not None
        self._start_part("led", *self._case.question_given(leader.states), leader, work)

    def _start_part(
        self,
        name: str,
        findings: Findings,
        question: Question,
        leader: Result | None = None,
        work: int | None = None,
        fault: Hypothesis | None = None,
    ) -> bool:
        clock = self._clock
        if self._estimate.final or clock.left() <= 0 or self._is_impossible():
            return False
        if earlier := self._parts.get(name):
            earlier.cancel()
        # Outside the lock, since it may run here for a while, and the deadline must not wait.
        part = self._ask(Clock(clock.seconds, clock.elapsed()), findings, question, work)
        if part is None:
            return False
        with self._steering:
            self._note_analysis()
            self._dropped_work += earlier._estimate.work if earlier else 0
            self._parts[name], self._leader = part, leader or self._leader
            self._fault = fault or self._fault
            if self._estimate.final:
                part.cancel()
            elif clock.seconds > part.deadline:
                part.extend(clock.seconds - part.deadline)
        return True

    def _faults_come_first(self) -> bool:
        own, clock = self._parts.get("posteriors"), self._clock
        if own is None or own._estimate.beliefs or own.done():
            return False
        return clock.elapsed() < HEAD_START * clock.seconds

    def _is_impossible(self) -> bool:
        deciding = map(self._parts.get, ("explanation", "posteriors"))
        return any(own and own._estimate.status is Status.IMPOSSIBLE for own in deciding)

    def _has_new_leader(self) -> bool:
        best = self._parts["explanation"].best()
        return best.states is not None and not (self._leader and _agree(best, self._leader))

    def _work_done(self) -> int:
        return self._dropped_work + sum(part._estimate.work for part in self._parts.values())

    def _is_repeatable(self) -> bool:
        return all(part._estimate.repeatable for part in self._parts.values()) and (
            self._is_impossible()
            or not (self._waiting or self._has_new_leader() or self._new_fault())
        )

    def _note_analysis(self) -> None:
        if self._leader and (beliefs := self._parts["led"]._estimate.beliefs):
            self._analysed = self._leader, beliefs
        if self._fault and (beliefs := self._parts["fault"]._estimate.beliefs):
            self._explained = Assumed(self._fault, beliefs)

    def _assumed(self, name: str) -> Assumed | None:
        if (hypothesis := self._case.picked.get(name)) is None:
            return self._explained if name == "why" else None
        if not (summing := self._parts.get(f"{name} sum")):
            is_ruled_out = f"{name} sum" not in self._waiting
            return Assumed(hypothesis, log10_prob=-math.inf if is_ruled_out else None)
        if (total := summing.best()).status is Status.IMPOSSIBLE:
            return Assumed(hypothesis, log10_prob=-math.inf)
        beliefs = self._parts[name]._estimate.beliefs if name in self._parts else None
        return Assumed(hypothesis, beliefs, total.log10_evidence, total.exact)

    def _gather(self) -> tuple[Result, Posteriors, Answers, tuple[str, ...]]:
        parts, case = self._parts, self._case
        explanation, led = parts["explanation"].best(), None
        self._note_analysis()
        # A slightly better leader, unless it is proved, waits the moment that its analysis takes.
        least = max(self._shown_score, explanation.log10_prob - LEADER_MARGIN)
        for leader, beliefs in (self._analysed or (None, None), (self._leader, None)):
            if leader and _agree(leader, explanation):
                led = beliefs
                break
            if leader and explanation.status is not Status.OPTIMAL and leader.log10_prob >= least:
                explanation, led = leader, beliefs
                break
        self._shown_score = explanation.log10_prob
        if "posteriors" in parts:
            posteriors = parts["posteriors"].best()
        else:
            status = Status.IMPOSSIBLE if self._is_impossible() else Status.UNKNOWN
            posteriors = Posteriors(case.model, case.findings, status, variables=case.roles.faults)
        tests, others, alone = (
            parts[name]._estimate.beliefs
            if name in parts
            else (None if name in self._waiting else NOTHING_TO_ASK)
            for name in ("tests", "others", "alone")
        )
        answers = Answers(tests, others, alone, led, self._assumed("why"), self._assumed("versus"))
        answers = Answers() if self._is_impossible() else answers
        errors = dict.fromkeys(error for own in parts.values() for error in own._estimate.faults)
        return explanation, posteriors, answers, tuple(errors)

    def _publish(self, final: bool) -> None:
        shown, work, repeatable = self._gather(), self._work_done(), final and self._is_repeatable()
        with self._lock:
            if self._estimate.final:
                return
            improved = final or shown[0].states is not None or shown[1].values is not None
            self._shown, self._result, self._elapsed = shown, None, self._clock.elapsed()
            self._improvements += improved
            self._estimate = self._estimate._replace(final=final, work=work, repeatable=repeatable)
            self._announce(improved)

    def _latest(self) -> tuple[int, Diagnosis]:
        self._process.check()
        with self._lock:
            if self._result is None:
                explanation, posteriors, answers, errors = self._shown
                final, case = self._estimate.final, self._case
                request = replace(self._request, clock=self._clock, work=self._work_limit)
                self._result = Diagnosis(
                    *(explanation, posteriors, self._elapsed, final, errors, case, answers),
                    **provenance_of(self._estimate, request, self._elapsed),
                )
            return self._improvements, self._result


def _agree(one: Result, other: Result) -> bool:
    return (
        one.states is not None
        and other.states is not None
        and np.array_equal(one.states, other.states)
    )


def _no_slot(query: int) -> None:
    """Only the parts count against the engine's ``max_queries``."""
