"""A diagnosis: the probable faults, the tests to do next, and why."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from anytime_mpe.actors.messages import Clock
from anytime_mpe.actors.model_cache import RecentModels
from anytime_mpe.model.evidence import Findings
from anytime_mpe.model.model import Model
from anytime_mpe.model.result import Result
from anytime_mpe.queries import options
from anytime_mpe.queries.query import Query
from anytime_mpe.queries.solver_query import Runner
from anytime_mpe.questions.diagnosis.columns import DiagnosisColumns
from anytime_mpe.questions.diagnosis.hypotheses import GivenHypothesis, picked_hypotheses
from anytime_mpe.questions.diagnosis.parts import DiagnosisCase
from anytime_mpe.questions.diagnosis.query import DiagnosisQuery, RepeatableDiagnosisQuery
from anytime_mpe.questions.diagnosis.result import Diagnosis
from anytime_mpe.questions.diagnosis.roles import GivenRoles, Roles, roles_of
from anytime_mpe.questions.diagnosis.view import DiagnosisView, named
from anytime_mpe.questions.explanation.start import checked_start, start_from
from anytime_mpe.questions.question import LiveLine, Names, QueryKeywords, Question
from anytime_mpe.report.chances import with_interval
from anytime_mpe.report.view import View

TOP_K = 5


class DiagnosisKeywords(QueryKeywords, total=False):
    """The options of a diagnosis. `Engine.submit_diagnosis` explains them."""

    normal: Mapping[str, Any] | None
    observable: Names | None
    costs: Mapping[str, float] | None
    roles: GivenRoles | None
    why: GivenHypothesis | None
    versus: GivenHypothesis | None
    start: Result | Mapping[Any, Any] | None
    width: float | None


class DiagnosisQuestion(Question[Diagnosis]):
    NOUN = "diagnoses"
    KEYWORDS = frozenset({"faults", "top_k", *DiagnosisKeywords.__annotations__})
    title = "a diagnosis"
    _limit: int | None = None

    def __init__(
        self,
        model: Model,
        deadline: float | None = None,
        faults: Names | None = None,
        top_k: int = TOP_K,
        *,
        normal: Mapping[str, Any] | None = None,
        observable: Names | None = None,
        costs: Mapping[str, float] | None = None,
        roles: GivenRoles | None = None,
        why: GivenHypothesis | None = None,
        versus: GivenHypothesis | None = None,
        start: Result | Mapping[Any, Any] | None = None,
        width: float | None = None,
        **keywords: Any,
    ) -> None:
        for name in keywords.keys() - self.KEYWORDS:
            raise TypeError(f"A diagnosis has no option {name!r}.")
        super().__init__(model, deadline, **keywords)
        self.roles = kept_roles(model, faults, normal, observable, costs, roles)
        if self.interventions:
            self.roles = _without_tests(self.roles, list(self.interventions))
        self.top_k, self.width = options.checked_top_k(top_k), options.checked_width(width)
        self._picked = picked_hypotheses(model, self.roles, why, versus)
        self._start = None if start is None else checked_start(start, model)

    def start(self, runner: Runner, clock: Clock, findings: Findings) -> Query[Diagnosis]:
        case, start = (
            DiagnosisCase(self.model, self.roles, findings, self.top_k, self._picked),
            None,
        )
        if self._start is not None:
            start = start_from(self._start, self.model, case.findings, self.roles.faults)
        kind = RepeatableDiagnosisQuery if self.options.work else DiagnosisQuery
        query = kind(case, clock, runner, self.options, self.width)
        try:
            query.explain(start)
        except BaseException:
            query.cancel()
            raise
        return query

    def show(self, limit: int | None = None, **others: Any) -> None:
        super().show(**others)
        self._limit = limit

    def fields(self, answer: Diagnosis, brief: bool) -> dict[str, Any]:
        return answer.to_dict(brief=brief, limit=self._limit)

    def columns(self) -> DiagnosisColumns:
        asked = self.roles, self.top_k, self._picked, self.width
        return DiagnosisColumns(self.model, self.options, *asked)

    def view(self, answer: Diagnosis, terse: bool = False) -> View:
        return DiagnosisView(answer, terse).view()

    def progress(self, estimate: Diagnosis) -> LiveLine:
        for fault in estimate.faults[:1]:
            chance = with_interval(fault.probability or 0.0, fault.interval or (0.0, 1.0))
            # A final one is no news, since the answer itself comes next.
            return LiveLine(
                f"{named(fault)}  {chance}", None if estimate.final else estimate.elapsed
            )
        return LiveLine("no fault ranked yet", None)


@dataclass
class _LastRoles:
    by_options: dict[str, Roles] = field(default_factory=dict)
    nbytes: int = 0


_last_roles = RecentModels[_LastRoles]()


def kept_roles(model: Model, *given: Any) -> Roles:
    """Hosts send the same options with each case. A file may change, so it is always read."""
    try:
        text = json.dumps(given) and repr(given)  # which is whole only for plain data
    except (TypeError, ValueError):
        text = ""
    if not text or isinstance(given[4], str):
        return roles_of(model, *given)
    last = _last_roles.get(model) or _last_roles.keep(model, _LastRoles())
    if (roles := last.by_options.get(text)) is None:
        roles = roles_of(model, *given)
        last.by_options, last.nbytes = {text: roles}, 100 * len(roles.faults)
    return roles


def _without_tests(roles: Roles, variables: list[int]) -> Roles:
    """A variable that is set is not worth testing, and has no default."""
    return replace(
        roles,
        ranked=roles.ranked[np.isin(roles.ranked, variables, invert=True)],
        mandatory=tuple(test for test in roles.mandatory if test not in variables),
        defaults={test: state for test, state in roles.defaults.items() if test not in variables},
    )
