"""The posteriors of some variables, and P(e)."""

from typing import Any

import numpy as np

from anytime_mpe.actors.messages import Clock, Request
from anytime_mpe.inference.objectives import Marginals
from anytime_mpe.model.errors import InputError
from anytime_mpe.model.evidence import Findings
from anytime_mpe.model.model import Model
from anytime_mpe.model.posteriors import Posteriors
from anytime_mpe.queries import options
from anytime_mpe.queries.solver_query import Runner, SolverQuery
from anytime_mpe.questions.posteriors.answers import read_posteriors
from anytime_mpe.questions.posteriors.columns import PosteriorsColumns
from anytime_mpe.questions.posteriors.view import live_text, view_of
from anytime_mpe.questions.question import LiveLine, Names, Question, SolverKeywords
from anytime_mpe.report.view import View


class PosteriorsKeywords(SolverKeywords, total=False):
    """The options of posteriors. `Engine.submit_posteriors` explains them."""

    width: float | None


class PosteriorsQuestion(Question[Posteriors]):
    NOUN, KEYWORDS = "'of'", frozenset({"of", *PosteriorsKeywords.__annotations__})
    title = "posteriors"

    def __init__(
        self,
        model: Model,
        deadline: float | None = None,
        of: Names | None = None,
        *,
        width: float | None = None,
        **keywords: Any,
    ) -> None:
        super().__init__(model, deadline, **keywords)
        if of is None:
            self.objective = Marginals(targets=np.arange(len(model.sizes)))
        else:
            self.objective = Marginals(targets=options.variables("of", of, model, True))
        self.width = options.checked_width(width)
        if width is not None and not len(self.objective.targets):
            raise InputError("width is that of the variables' intervals, and none is asked for.")
        self.options.check_solvers(self.objective)

    def request(self, clock: Clock, findings: Findings, runner: Runner | None = None) -> Request:
        request = self.options.request(self.objective, clock, findings)
        request.width = self.width
        return request

    def start(self, runner: Runner, clock: Clock, findings: Findings) -> SolverQuery[Posteriors]:
        return runner.start(self.request(clock, findings), self.model, read_posteriors)

    def columns(self) -> PosteriorsColumns:
        return PosteriorsColumns(self.model, self.options, self.objective.targets, self.width)

    def view(self, answer: Posteriors, terse: bool = False) -> View:
        return view_of(answer, terse)

    def progress(self, estimate: Posteriors) -> LiveLine:
        return LiveLine(live_text(estimate), estimate.elapsed, estimate.solver)
