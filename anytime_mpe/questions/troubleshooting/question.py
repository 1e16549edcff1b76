"""Troubleshooting as a question. Importing it loads its kernels, so do that only where needed."""

import math
from functools import partial
from typing import Any, NoReturn

from anytime_mpe.actors.messages import Clock
from anytime_mpe.model.errors import InputError
from anytime_mpe.model.evidence import Findings
from anytime_mpe.model.model import Model
from anytime_mpe.model.validation import check_number
from anytime_mpe.queries.solver_query import Runner, SolverQuery
from anytime_mpe.questions.diagnosis.question import kept_roles
from anytime_mpe.questions.diagnosis.remedies import MOST_COST
from anytime_mpe.questions.question import LiveLine, Question
from anytime_mpe.questions.troubleshooting.advice import Advice
from anytime_mpe.questions.troubleshooting.answers import read_advice
from anytime_mpe.questions.troubleshooting.case import case_of
from anytime_mpe.questions.troubleshooting.history import History, checked_history
from anytime_mpe.questions.troubleshooting.keywords import TroubleshootingKeywords
from anytime_mpe.questions.troubleshooting.reasons import step_words
from anytime_mpe.questions.troubleshooting.view import view_of
from anytime_mpe.report.view import View
from anytime_mpe.solvers.troubleshooting import SOLVERS

NO_ROLES = (
    "Troubleshooting needs a goal and repairs. Give goal= and repairs= (--goal and --repair on the "
    "command line), or put them in a roles file."
)
_ROLES = ("faults", "normal", "observable", "costs", "roles", "goal", "repairs")


class TroubleshootingQuestion(Question[Advice]):
    """Its findings are in its history, so it is asked with no other evidence."""

    NOUN = title = "troubleshooting"
    KEYWORDS = frozenset({"history", *TroubleshootingKeywords.__annotations__})
    _shows_policy = False

    def __init__(
        self,
        model: Model,
        deadline: float | None = None,
        history: History = (),
        give_up: float | None = None,
        **keywords: Any,
    ) -> None:
        for name in keywords.keys() - self.KEYWORDS:
            raise TypeError(f"Troubleshooting has no option {name!r}.")
        given = [keywords.pop(name, None) for name in _ROLES]
        super().__init__(model, deadline, **keywords)
        roles = kept_roles(model, *given) if any(own is not None for own in given[4:]) else None
        if not roles or not roles.goal or not roles.repairs:
            raise InputError(NO_ROLES)
        price = math.inf if give_up is None else check_number("give_up", give_up, 0, MOST_COST)
        events = checked_history(model, history)
        self.case = case_of(self.model, roles, events, price, self.interventions)

    def start(self, runner: Runner, clock: Clock, findings: Findings) -> SolverQuery[Advice]:
        if findings.variables():
            raise InputError("Troubleshooting takes its findings in the history.")
        request = self.options.request(self.case.objective, clock, findings)
        request.solvers = SOLVERS
        return runner.start(request, self.model, partial(read_advice, self.case))

    def show(self, policy: bool = False, **others: Any) -> None:
        super().show(**others)
        self._shows_policy = policy

    def follow_up(self, answer: Advice) -> None:
        return None

    def fields(self, answer: Advice, brief: bool) -> dict[str, Any]:
        return answer.to_dict(brief=brief, policy=self._shows_policy and not brief)

    def columns(self) -> NoReturn:
        raise InputError("Troubleshooting takes one history at a time, and no table.")

    def view(self, answer: Advice, terse: bool = False) -> View:
        return view_of(answer, terse, self._shows_policy)

    def progress(self, estimate: Advice) -> LiveLine:
        return LiveLine(
            step_words(estimate.next_step), None if estimate.final else estimate.elapsed
        )
