"""The MPE, or with ``over`` the marginal MAP."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from anytime_mpe.actors.messages import Clock, Request
from anytime_mpe.inference.objectives import MarginalMap, Mpe, Objective
from anytime_mpe.jit import Ints
from anytime_mpe.model.evidence import Findings
from anytime_mpe.model.model import Model
from anytime_mpe.model.result import Result
from anytime_mpe.model.selection import check_shown
from anytime_mpe.model.validation import check_number
from anytime_mpe.queries import options
from anytime_mpe.queries.follow_ups import LaterQueries
from anytime_mpe.queries.options import GivenProfile
from anytime_mpe.queries.solver_query import Runner, SolverQuery
from anytime_mpe.questions.explanation.answers import capped_list, only_shown, read_result
from anytime_mpe.questions.explanation.columns import ExplanationColumns
from anytime_mpe.questions.explanation.start import checked_start, start_from
from anytime_mpe.questions.explanation.view import Explanation
from anytime_mpe.questions.question import LiveLine, Names, Question, SolverKeywords, StartFollowUp
from anytime_mpe.report.view import View
from anytime_mpe.report.wording import log10, score

_LONG_FIELDS = ("states", "over", "trace", "plan", "activity")


class ExplanationKeywords(SolverKeywords, total=False):
    """The options of an explanation. `Engine.submit` explains them."""

    over: Names | None
    top_k: int | None
    within: float | None
    gap: float | None
    target: float | None
    start: Result | Mapping[Any, Any] | None
    profile: GivenProfile | None


class ExplanationQuestion(Question[Result]):
    NOUN, KEYWORDS = "explanations", frozenset(ExplanationKeywords.__annotations__)
    shown: Ints | None = None
    posterior = False

    def __init__(
        self,
        model: Model,
        deadline: float | None = None,
        *,
        over: Names | None = None,
        top_k: int | None = None,
        within: float | None = None,
        gap: float | None = None,
        target: float | None = None,
        start: Result | Mapping[Any, Any] | None = None,
        profile: GivenProfile | None = None,
        **keywords: Any,
    ) -> None:
        super().__init__(model, deadline, **keywords)
        self.top_k = None if top_k is None else options.checked_top_k(top_k)
        self.within = None if within is None else check_number("within", within, least=0)
        listed = self.top_k or 1, math.inf
        if self.within is not None:
            listed = capped_list(self.top_k or options.MOST_EXPLANATIONS, self.within)
        self.over = asked = None if over is None else options.variables("over", over, model)
        self.objective: Objective
        if asked is None and not self.model.is_compact:  # or its chains have to be summed out
            self.objective = Mpe(*listed)
        else:
            variables = np.arange(len(model.sizes)) if asked is None else asked
            self.objective = MarginalMap(variables, *listed)
        self.options.check_solvers(self.objective)
        self.gap, self.target = gap, target  # as given, which stored checksums hold
        if gap is not None:
            check_number("gap", gap, least=0)
        if target is not None:
            check_number("target", target)
        self._start = None if start is None else checked_start(start, model)
        self.profile = options.checked_profile(profile)
        if self.profile:
            self.profile.check(model)

    @property
    def title(self) -> str:
        return "the MPE" if self.over is None else "marginal MAP"

    def request(self, clock: Clock, findings: Findings, runner: Runner | None = None) -> Request:
        portfolio, profile = (runner.portfolio, runner.profile) if runner else (None, None)
        request = self.options.request(self.objective, clock, findings, portfolio)
        request.over, request.gap, request.target = self.over, self.gap, self.target
        request.profile = self.profile or profile
        if request.profile and not self.profile:
            request.profile.check(self.given_model)
        return request

    def start(self, runner: Runner, clock: Clock, findings: Findings) -> SolverQuery[Result]:
        request = self.request(clock, findings, runner)
        if self._start is not None:
            request.start = start_from(self._start, self.model, findings, self.over)
        return runner.start(request, self.model, read_result)

    def show(self, show: Names | None = None, posterior: bool = False, **others: Any) -> None:
        super().show(**others)
        self.posterior = posterior
        if show is not None:
            self.shown = options.variables("show", show, self.given_model, may_be_empty=True)
            check_shown(self.model, self.shown, self.over)

    def is_complete(self, answer: Result) -> bool:
        wants_posterior = self.posterior and answer.states is not None
        return answer.is_complete and not (wants_posterior and answer.log10_posterior is None)

    def follow_up(self, answer: Result) -> StartFollowUp | None:
        if self.posterior and answer.states is not None and answer.score_is_exact:
            return LaterQueries.submit_evidence
        return super().follow_up(answer)

    def fields(self, answer: Result, brief: bool) -> dict[str, Any]:
        """With shown variables, it leaves out all that grows with the model."""
        if (shown := self.shown) is None:
            return answer.to_dict(brief=brief)
        model = answer.model
        small = replace(
            answer,
            states=None if answer.states is None else only_shown(answer.states, model, shown),
            alternatives=tuple(
                replace(other, states=only_shown(other.states, model, shown))
                for other in answer.alternatives
            ),
            plan=None,
        )
        fields = small.to_dict(brief=brief)
        return {name: value for name, value in fields.items() if name not in _LONG_FIELDS}

    def columns(self) -> ExplanationColumns:
        settings = {"gap": self.gap, "target": self.target, "profile": self.profile}
        contents = self.over, self.shown, self.top_k or 1, self.within, self.posterior
        return ExplanationColumns(self.model, self.options, settings, *contents, bool(self._start))

    def view(self, answer: Result, terse: bool = False) -> View:
        return Explanation(answer, shown=self.shown).view(terse)

    def progress(self, estimate: Result) -> LiveLine:
        text = f"best {score(estimate):>10}  bound {log10(estimate.log10_upper_bound):>10}"
        step = estimate.trace[-1] if estimate.trace else None
        return LiveLine(text, step.elapsed, step.solver) if step else LiveLine(text, None)
