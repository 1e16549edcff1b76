"""A diagnosis that is limited by work. Its parts run in turn, so that no timing orders them."""

from anytime_mpe.actors.messages import Clock
from anytime_mpe.diagnosis.parts import DiagnosisCase
from anytime_mpe.diagnosis.query import Ask, DiagnosisQuery
from anytime_mpe.model.result import Result
from anytime_mpe.query import Query

EXPLANATION_SHARE = 0.4  # of the work; each later part has an equal share of what is then left


class RepeatableDiagnosisQuery(DiagnosisQuery):
    def __init__(
        self, case: DiagnosisCase, clock: Clock, explanation: Query[Result], ask: Ask, work: int
    ) -> None:
        super().__init__(case, clock, explanation, ask)
        self._work_limit: int = work

    def _start_parts(self) -> None:
        if not all(part.done() for part in self._parts.values()):
            return
        explains_fault = not (self._case.picked or self._fault) and len(self._case.seen) > 0
        later = len(self._waiting) + self._has_new_leader() + explains_fault
        work = max(1, (self._work_limit - self._work_done()) // max(1, later))
        if name := next(iter(self._waiting), None):
            if self._start_part(name, *self._waiting[name], work=work):
                del self._waiting[name]
        elif self._has_new_leader():
            self._analyse_leader(work)
        else:
            self._explain_fault(work)
