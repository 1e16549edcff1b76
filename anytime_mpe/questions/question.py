"""What every question has. Engines, monitors, tables, the service and the commands all take one."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from typing import Any, ClassVar, Generic, NamedTuple, Protocol, Self, TypedDict, TypeVar

import numpy as np

from anytime_mpe.actors.messages import Clock, Request
from anytime_mpe.model.errors import InputError
from anytime_mpe.model.evidence import Findings
from anytime_mpe.model.model import Model
from anytime_mpe.model.result import FollowUp, Status
from anytime_mpe.queries.circuit_keys import CircuitKey, circuit_for
from anytime_mpe.queries.follow_ups import LaterQueries
from anytime_mpe.queries.options import GivenPortfolio, QueryOptions
from anytime_mpe.queries.query import Query
from anytime_mpe.queries.solver_query import Runner
from anytime_mpe.questions.columns import Columns
from anytime_mpe.questions.interventions import checked_interventions, model_after
from anytime_mpe.report.view import View

Evidence = Mapping[Any, Any] | Findings | None
Names = str | Iterable[str]
StartFollowUp = Callable[[LaterQueries, Runner], Query[Any]]
_NO_FINDINGS = Findings(np.empty(0, np.int64))


class QueryKeywords(TypedDict, total=False):
    """The options of every question. `Engine.submit` explains them."""

    do: Mapping[Any, Any] | None
    work: float | None
    seed: int | None
    memory_limit: int | str | None
    on_estimate: Callable[[Any], object] | None
    on_result: Callable[[Any], object] | None


class SolverKeywords(QueryKeywords, total=False):
    """Those, and the choice of solvers."""

    solvers: Names | None
    portfolio: GivenPortfolio | None


class Answer(Protocol):
    """What the interfaces read of any question's answer. `Result` explains each."""

    @property
    def status(self) -> Status: ...
    @property
    def elapsed(self) -> float: ...
    @property
    def solver(self) -> str | None: ...
    @property
    def errors(self) -> tuple[str, ...]: ...
    @property
    def conflict(self) -> tuple[str, ...] | None: ...
    @property
    def has_answer(self) -> bool: ...
    @property
    def is_complete(self) -> bool: ...
    @property
    def reason(self) -> str | None: ...
    @property
    def repeatable(self) -> bool: ...
    @property
    def why_not_repeatable(self) -> str | None: ...
    @property
    def follow_up(self) -> FollowUp | None: ...

    def redacted(self, follow_up: FollowUp, error: str) -> Self: ...
    def to_dict(self, *, brief: bool = False) -> dict[str, Any]: ...


_Answer = TypeVar("_Answer", bound=Answer)


class LiveLine(NamedTuple):
    """A running query in a few words. ``at`` is when that became so, or None if it is no news."""

    text: str
    at: float | None
    solver: str | None = None


class Question(ABC, Generic[_Answer]):
    """A question about a model with all its options, checked once, for any number of cases.

    Attributes
    ----------
    model, given_model
        The model that is asked, after any intervention, and the one that the caller gave.
    """

    NOUN: ClassVar[str]
    KEYWORDS: ClassVar[frozenset[str]]

    def __init__(
        self, model: Model, deadline: float | None, do: Any = None, **options: Any
    ) -> None:
        self.options = QueryOptions(deadline, **options)
        if not isinstance(model, Model):
            raise InputError(f"model must be a Model, as from load(), not {type(model).__name__}.")
        if model.marks.plate:
            raise InputError(
                "This is a dynamic network. Give the time steps to unroll with --steps or steps=, "
                "or follow it step by step with a filter."
            )
        self.interventions = {} if do is None else checked_interventions(model, do)
        self.given_model = model
        self.model = model_after(model, self.interventions) if self.interventions else model

    @property
    @abstractmethod
    def title(self) -> str: ...

    @abstractmethod
    def start(self, runner: Runner, clock: Clock, findings: Findings) -> Query[_Answer]: ...

    @abstractmethod
    def columns(self) -> Columns[_Answer]: ...

    @abstractmethod
    def view(self, answer: _Answer, terse: bool = False) -> View:
        """A ``terse`` view is for a screen."""

    @abstractmethod
    def progress(self, estimate: _Answer) -> LiveLine: ...

    def request(
        self, clock: Clock, findings: Findings, runner: Runner | None = None
    ) -> Request | None:
        """What it asks of the solvers, unless it takes several queries. ``runner`` has defaults."""
        return None

    def circuit(self, runner: Runner) -> CircuitKey | None:
        """The circuit that would answer, if the model is small enough to have one."""
        request = self.request(Clock(self.options.deadline), _NO_FINDINGS, runner)
        return circuit_for(request) if request else None

    def show(self, **shown: Any) -> None:
        """Choose what a row, a page or a response has of each answer."""
        for name in shown:
            raise InputError(f"{name!r} is for another question.")

    def is_complete(self, answer: _Answer) -> bool:
        """Whether more time would change nothing that is shown."""
        return answer.is_complete

    def follow_up(self, answer: _Answer) -> StartFollowUp | None:
        """A second query that `fields` would wait for."""
        return LaterQueries.submit_conflict if answer.status is Status.IMPOSSIBLE else None

    def fields(self, answer: _Answer, brief: bool) -> dict[str, Any]:
        """What is shown of an answer, as strict JSON."""
        return answer.to_dict(brief=brief)
