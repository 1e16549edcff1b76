"""Follows one model whose findings change a few at a time."""

import threading
from collections import deque
from collections.abc import Hashable, Iterator, Mapping
from copy import copy
from functools import partial
from typing import Any, Self, Unpack

from anytime_mpe.engine.dispatcher import Dispatcher
from anytime_mpe.engine.searches import LastExplanation, Searches
from anytime_mpe.jit.clock import now
from anytime_mpe.model.evidence import resolve_evidence, with_changes
from anytime_mpe.model.model import Model
from anytime_mpe.model.posteriors import Posteriors
from anytime_mpe.model.result import Result
from anytime_mpe.model.validation import check_number
from anytime_mpe.queries.query import Query, wait_for
from anytime_mpe.questions.diagnosis.question import TOP_K, DiagnosisKeywords, DiagnosisQuestion
from anytime_mpe.questions.diagnosis.result import Diagnosis
from anytime_mpe.questions.explanation.question import ExplanationKeywords, ExplanationQuestion
from anytime_mpe.questions.posteriors.question import PosteriorsKeywords, PosteriorsQuestion
from anytime_mpe.questions.question import Names, QueryKeywords, Question

FIRST_ANSWER_SECONDS = 2.0
REMEMBERED_FINDINGS = 8  # a reading that flickers comes back to findings that were just solved
ANY_ANSWER = -1e12


class ClosedMonitorError(RuntimeError):
    """The monitor was used after `Monitor.close`."""


class Monitor:
    """From `Engine.monitor`. Any thread or event loop may use it, for as long as it likes.

    Its questions are those of `Engine`, with the same options, on the findings as they are at the
    call. A later `update` does not change a query that was submitted.

    It keeps its searches while the findings stay the same, and each counts as a query toward
    ``max_queries``. After a change, the next explanation starts from the last one, and posteriors
    start afresh. It remembers its proofs for the last eight sets of findings. A query with ``work``
    uses none of this, so that it can be repeated.

    Examples
    --------
    >>> with mpe.Engine() as engine, engine.monitor(mpe.load("examples/pump.bif")) as monitor:
    ...     monitor.update({"Lamp": "dark"})
    ...     monitor.solve().assignment["Power"]
    'off'
    """

    def __init__(self, dispatcher: Dispatcher, model: Model, idle: float, **defaults: Any) -> None:
        self.model = model
        self._dispatcher = dispatcher
        self._idle = check_number("idle", idle, least=0)
        self._defaults = {name: _reusable(value) for name, value in defaults.items()}
        first: dict[str, Any] = self._defaults | {"target": ANY_ANSWER}
        question = ExplanationQuestion(model, FIRST_ANSWER_SECONDS, **first)
        self._findings = resolve_evidence(model, None)
        self._lock = threading.Lock()
        self._closed = False
        self._last: dict[Hashable, LastExplanation] = {}
        self._recent = deque(
            [Searches(dispatcher, self._findings, self._last)], REMEMBERED_FINDINGS + 1
        )
        # This packs the model, and leaves an answer to start from.
        wait_for(partial(dispatcher.ask, question, self._findings, None, self._recent[0]))

    def update(self, changes: Mapping[Any, Any]) -> None:
        """Change these findings only. None retracts one. After an error, none has changed."""
        self._dispatcher.process.check()
        with self._lock:
            self._check_open()
            findings = with_changes(self.model, self._findings, changes)
            if len(findings.differences(self._findings)):
                self._findings = findings
                self._recent[-1].retire()

    def submit(
        self, deadline: float | None = None, **options: Unpack[ExplanationKeywords]
    ) -> Query[Result]:
        """As `Engine.submit`."""
        return self._submit(ExplanationQuestion, deadline, options)

    def submit_posteriors(
        self,
        deadline: float | None = None,
        of: Names | None = None,
        **options: Unpack[PosteriorsKeywords],
    ) -> Query[Posteriors]:
        """As `Engine.submit_posteriors`."""
        return self._submit(PosteriorsQuestion, deadline, {"of": of, **options})

    def submit_diagnosis(
        self,
        deadline: float | None = None,
        faults: Names | None = None,
        top_k: int = TOP_K,
        **options: Unpack[DiagnosisKeywords],
    ) -> Query[Diagnosis]:
        """As `Engine.submit_diagnosis`."""
        asked = {"faults": faults, "top_k": top_k, **options}
        return self._submit(DiagnosisQuestion, deadline, asked)

    def solve(
        self, deadline: float | None = None, **options: Unpack[ExplanationKeywords]
    ) -> Result:
        """`submit`, and wait for the result."""
        return wait_for(partial(self.submit, deadline, **options))

    def posteriors(
        self,
        deadline: float | None = None,
        of: Names | None = None,
        **options: Unpack[PosteriorsKeywords],
    ) -> Posteriors:
        """`submit_posteriors`, and wait for them."""
        return wait_for(partial(self.submit_posteriors, deadline, of, **options))

    def diagnose(
        self,
        deadline: float | None = None,
        faults: Names | None = None,
        top_k: int = TOP_K,
        **options: Unpack[DiagnosisKeywords],
    ) -> Diagnosis:
        """`submit_diagnosis`, and wait for it."""
        return wait_for(partial(self.submit_diagnosis, deadline, faults, top_k, **options))

    def defaults_for(self, kind: type[Question[Any]]) -> dict[str, Any]:
        """The options that were given to `Engine.monitor`, as far as they apply to a question."""
        names = kind.KEYWORDS if kind is ExplanationQuestion else QueryKeywords.__annotations__
        return {name: value for name, value in self._defaults.items() if name in names}

    def ask(self, question: Question[Any], began: float | None = None) -> Query[Any]:
        """As `Engine.ask`."""
        self._dispatcher.process.check()
        with self._lock:
            self._check_open()
            searches = self._searches()
            return self._dispatcher.ask(question, searches.findings, began, searches)

    def close(self) -> None:
        """Stop searching as soon as the queries that were submitted have ended."""
        with self._lock:
            self._closed = True
            while self._recent:
                self._recent.pop().retire()
            self._last.clear()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _check_open(self) -> None:
        if self._closed:
            raise ClosedMonitorError("The monitor is closed.")

    def _submit(
        self, kind: type[Question[Any]], deadline: float | None, options: Mapping[str, Any]
    ) -> Query[Any]:
        began = now()
        return self.ask(kind(self.model, deadline, **{**self.defaults_for(kind), **options}), began)

    def _searches(self) -> Searches:
        """Those of the present findings, which may have been asked about before."""
        if self._recent[-1].findings is not self._findings:
            known = (s for s in self._recent if not len(s.findings.differences(self._findings)))
            if searches := next(known, None):
                self._recent.remove(searches)
            self._recent.append(searches or Searches(self._dispatcher, self._findings, self._last))
            self._findings = self._recent[-1].findings
        self._recent[-1].idle = self._idle
        return self._recent[-1]


def _reusable(value: Any) -> Any:
    """A value that neither one reading nor the caller can change."""
    return list(value) if isinstance(value, Iterator) else copy(value)
