"""The kinds of query that are served. One more needs its schemas and an entry in `app.KINDS`."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace
from typing import Any, ClassVar

from pydantic import BaseModel

from anytime_mpe import options
from anytime_mpe.engine import Engine, LaterQueries
from anytime_mpe.jit import Ints
from anytime_mpe.model.errors import InputError
from anytime_mpe.model.model import Model
from anytime_mpe.model.result import Outcome, Result, Status
from anytime_mpe.query import Query
from anytime_mpe.service import schemas
from anytime_mpe.service.answers import Later, public_fields, shown_fields
from anytime_mpe.service.limits import Limits
from anytime_mpe.service.models import StoredModel

QUICK_STATES = 1000

Start = Callable[[Engine], Query[Any]]


class Kind(ABC):
    """One client's question. Its results have a ``status`` and ``elapsed``."""

    # The path and the OpenAPI operation, of the route that waits and of the one that does not.
    waiting: ClassVar[tuple[str, str]]
    submitting: ClassVar[tuple[str, str]]
    question_schema: ClassVar[type[schemas.Timed]]
    submission_schema: ClassVar[type[schemas.Timed]]
    answer_schema: ClassVar[type[BaseModel]]

    def __init__(self, question: Any, limits: Limits) -> None:
        if (question.deadline or 0) > limits.deadline:
            raise InputError(f"deadline must be at most {limits.deadline:g} seconds here.")
        self.question, self._limits = question, limits
        self._work = getattr(question, "work", None)  # a monitor's question has none
        self._deadline = min(options.deadline(question.deadline, self._work), limits.deadline)

    def subject(self, stored: StoredModel) -> Model:
        """The model to ask. A kind may note what else is stored with it."""
        return stored.model

    def is_quick(self, subject: Any, engine: Engine) -> bool:
        """Whether `submit` and `fields` are short enough for the event loop."""
        return False

    @abstractmethod
    def submit(self, subject: Any, engine: Engine, /) -> Query[Any]:
        """Check the limits, and start the query on its model or monitor.

        Unless it `is_quick`, it runs on a thread, and so does `fields`.
        """

    def follow_up(self, result: Any) -> Start | None:
        """A second query that the final answer should wait for."""
        later = self._later(result) if result.status is Status.IMPOSSIBLE else None
        return later.submit_conflict if later else None

    def fields(self, result: Any, brief: bool, later: Later) -> dict[str, Any]:
        return public_fields(result, brief, later)

    def errors(self, result: Any) -> tuple[str, ...]:
        """The failures of solvers and workers, for the log."""
        return result.faults

    def _later(self, result: Outcome) -> LaterQueries | None:
        later = result.follow_up
        if not isinstance(later, LaterQueries) or later.is_spent:
            return None
        return replace(later, seconds_left=min(later.seconds_left, self._limits.follow_up_seconds))


def checked_names(
    field: str, names: list[str] | None, model: Model, limits: Limits
) -> list[str] | None:
    """Whatever is not exactly a variable's name is compared with every name."""
    known = model.lookup.variables.positions
    patterns = ",".join(name for name in names or () if name not in known)
    if patterns.count(",") >= limits.patterns or len(patterns) > limits.pattern_length:
        raise InputError(
            f"Apart from variables' exact names, {field} may have {limits.patterns} patterns "
            f"here, of {limits.pattern_length:,} characters together."
        )
    return names and list(dict.fromkeys(names))


def _is_small(subject: Any, names: list[str], engine: Engine) -> bool:
    """Whether it is a small, compiled model, and none of ``names`` is a pattern."""
    return (
        isinstance(subject, Model)
        and engine.has_compiled(subject)
        and subject.sizes.sum() <= QUICK_STATES
        and all(name in subject.lookup.variables.positions for name in names)
    )


def most_top_k(model: Model, limits: Limits) -> int:
    return min(limits.top_k, max(1, limits.result_states // max(1, len(model.sizes))))


def check_top_k(top_k: int, model: Model, limits: Limits) -> None:
    if top_k > (most := most_top_k(model, limits)):
        raise InputError(f"top_k must be at most {most} here, on this model.")


class ExplanationKind(Kind):
    """The MPE, or with ``over`` the marginal MAP."""

    waiting, submitting = ("/solve", "solve"), ("/queries", "submit")
    question_schema: ClassVar[type[schemas.Timed]] = schemas.Question
    submission_schema: ClassVar[type[schemas.Timed]] = schemas.Submission
    answer_schema = schemas.Answer
    question: schemas.Question
    _shown: Ints | None = None

    def is_quick(self, subject: Any, engine: Engine) -> bool:
        question = self.question
        if not isinstance(question, schemas.Question) or question.solvers or question.top_k > 1:
            return False
        return not self._work and _is_small(
            subject, (question.over or []) + (question.show or []), engine
        )

    def submit(self, model: Any, engine: Engine) -> Query[Any]:
        question, limits = self.question, self._limits
        check_top_k(question.top_k, model, limits)
        self._choose_shown(model)
        return engine.submit(
            model,
            question.evidence,
            self._deadline,
            over=checked_names("over", question.over, model, self._limits),
            solvers=question.solvers,
            work=self._work,
            seed=question.seed,
            top_k=question.top_k,
            gap=question.gap,
            target=question.target,
            start=question.start,
        )

    def fields(self, result: Any, brief: bool, later: Later) -> dict[str, Any]:
        if self._shown is None:
            return super().fields(result, brief, later)
        return shown_fields(result, brief, later, self._shown)

    def _choose_shown(self, model: Model) -> None:
        if (names := checked_names("show", self.question.show, model, self._limits)) is not None:
            self._shown = options.variables("show", names, model, may_be_empty=True)

    def follow_up(self, result: Result) -> Start | None:
        if self.question.posterior and result.states is not None and result.score_is_exact:
            return later.submit_evidence if (later := self._later(result)) else None
        return super().follow_up(result)


class PosteriorsKind(Kind):
    waiting = "/posteriors", "posteriors"
    submitting = "/queries/posteriors", "submit_posteriors"
    question_schema: ClassVar[type[schemas.Timed]] = schemas.AskedPosteriors
    submission_schema: ClassVar[type[schemas.Timed]] = schemas.PosteriorsSubmission
    answer_schema = schemas.PosteriorsAnswer
    question: schemas.AskedPosteriors

    def is_quick(self, subject: Any, engine: Engine) -> bool:
        question = self.question
        if not isinstance(question, schemas.AskedPosteriors) or question.solvers:
            return False
        return not self._work and _is_small(subject, question.of or [], engine)

    def submit(self, model: Any, engine: Engine) -> Query[Any]:
        question = self.question
        return engine.submit_posteriors(
            model,
            question.evidence,
            self._deadline,
            checked_names("of", question.of, model, self._limits),
            solvers=question.solvers,
            work=self._work,
            seed=question.seed,
        )
