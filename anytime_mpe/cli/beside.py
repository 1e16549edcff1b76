"""The further queries that keep ``solve``'s answer from misleading a reader."""

from collections.abc import Sequence
from typing import Any

from anytime_mpe.engine import Engine
from anytime_mpe.inference.work import WORK_PER_SECOND
from anytime_mpe.model.evidence import Evidence
from anytime_mpe.model.model import Model
from anytime_mpe.model.result import Result
from anytime_mpe.query import Query
from anytime_mpe.report.explanation import Explanation

USUAL_SECONDS = 0.5
SHOWN_SECONDS = 2.0  # estimates go on improving, and would hold up an answer that is proved


class ShownQueries:
    """The shown variables' posteriors and, with ``top_k``, their own ranking.

    They run beside the search, so as to keep its deadline.
    """

    def __init__(
        self,
        engine: Engine,
        model: Model,
        evidence: Evidence,
        deadline: float,
        work: float | None,
        shown: Sequence[int],
        top_k: int,
    ) -> None:
        names = list(map(model.name_at, shown))
        limits = _limits(deadline, work, SHOWN_SECONDS)
        self._posteriors = engine.submit_posteriors(model, evidence, of=names, **limits)
        self._queries: list[Query[Any]] = [self._posteriors]
        self._joint = None
        if top_k > 1:
            self._joint = engine.submit(model, evidence, over=names, top_k=top_k, **limits)
            self._queries.append(self._joint)

    def wait(self) -> None:
        for query in self._queries:
            query.result()

    def add_to(self, explanation: Explanation) -> None:
        for query in self._queries:
            query.cancel()
        explanation.posteriors = self._posteriors.best()
        explanation.joint = self._joint.best() if self._joint else None


def usual_states(engine: Engine, result: Result, deadline: float) -> Result:
    """The answer to the same question without evidence."""
    model = result.model
    over = None if result.over is None else list(map(model.name_at, result.over.tolist()))
    # Starting from the answer keeps ties from looking like moves.
    limits = _limits(deadline, result.work_limit, USUAL_SECONDS)
    return engine.solve(model, over=over, start=result, **limits)


def _limits(deadline: float, work: float | None, seconds: float) -> dict[str, Any]:
    """Those of the query, cut to about ``seconds``."""
    if work is None:
        return {"deadline": min(deadline, seconds)}
    return {"deadline": deadline, "work": min(work, seconds * WORK_PER_SECOND)}
