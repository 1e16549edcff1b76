"""The further queries that keep an explanation from misleading a reader."""

from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import Any

from anytime_mpe.inference.work import WORK_PER_SECOND
from anytime_mpe.model.result import Result
from anytime_mpe.queries.query import Query
from anytime_mpe.questions.explanation.question import ExplanationQuestion
from anytime_mpe.questions.explanation.view import Explanation
from anytime_mpe.questions.posteriors.question import PosteriorsQuestion
from anytime_mpe.questions.question import Evidence, Question

USUAL_SECONDS = 0.5
SHOWN_SECONDS = 2.0  # estimates go on improving, and would hold up an answer that is proved


class Beside(ExitStack):
    """The shown variables' posteriors and, with ``top_k``, their own ranking.

    They run beside the search, so as to keep its deadline, and only ``for_people``.
    """

    def __init__(
        self,
        question: ExplanationQuestion,
        evidence: Evidence,
        ask: Callable[[Question[Any], Evidence], Query[Any]],
        for_people: bool,
    ) -> None:
        super().__init__()
        self._question, self._ask = question, ask
        self._wants_usual = for_people and bool(evidence)
        self._queries: dict[str, Query[Any]] = {}
        model, shown, top_k = question.model, question.shown, question.objective.top_k
        if shown is None or not (for_people and question.posterior):
            return
        names, limits = list(map(model.name_at, shown.tolist())), self._limits(SHOWN_SECONDS)
        asked: dict[str, Question[Any]] = {
            "posteriors": PosteriorsQuestion(model, of=names, **limits)
        }
        if top_k > 1 and len(shown) < len(model.sizes if question.over is None else question.over):
            limits |= {"top_k": question.top_k, "within": question.within}
            asked["joint"] = ExplanationQuestion(model, over=names, **limits)
        for name, further in asked.items():
            self._queries[name] = self.enter_context(ask(further, evidence))

    def explanation(self, result: Result, wait: bool) -> Explanation:
        """Without ``wait``, and after a Ctrl-C, it has what is known by then."""
        explanation = Explanation(result, shown=self._question.shown)
        if wait and result.states is not None:
            with suppress(KeyboardInterrupt):
                if self._question.posterior:
                    explanation.log10_posterior = result.log10_posterior
                for query in self._queries.values():
                    query.result()
                if self._wants_usual:
                    explanation.usual = self._usual(result)
        self.close()
        for name, query in self._queries.items():
            setattr(explanation, name, query.best())
        return explanation

    def _usual(self, result: Result) -> Result:
        """The answer to the same question without evidence."""
        model = result.model
        over = None if result.over is None else list(map(model.name_at, result.over.tolist()))
        # Starting from the answer keeps ties from looking like moves.
        usual = ExplanationQuestion(model, over=over, start=result, **self._limits(USUAL_SECONDS))
        with self._ask(usual, None) as query:
            return query.result()

    def _limits(self, seconds: float) -> dict[str, Any]:
        """Those of the question, cut to about ``seconds``."""
        options = self._question.options
        if options.work is None:
            return {"deadline": min(options.deadline, seconds)}
        return {"deadline": options.deadline, "work": min(options.work, seconds * WORK_PER_SECOND)}
