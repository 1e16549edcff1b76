"""A client's request as a question, within the service's limits."""

import secrets
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

from pydantic import BaseModel

from anytime_mpe.engine.engine import Engine
from anytime_mpe.engine.monitor import Monitor
from anytime_mpe.model.errors import InputError
from anytime_mpe.model.evidence import Findings
from anytime_mpe.model.model import Model
from anytime_mpe.queries.follow_ups import LaterQueries
from anytime_mpe.queries.options import checked_deadline
from anytime_mpe.queries.query import Query
from anytime_mpe.questions.choosing import question_of
from anytime_mpe.questions.diagnosis.question import TOP_K, DiagnosisQuestion
from anytime_mpe.questions.explanation.question import ExplanationQuestion
from anytime_mpe.questions.posteriors.question import PosteriorsQuestion
from anytime_mpe.questions.question import Answer, Question
from anytime_mpe.questions.troubleshooting.question import TroubleshootingQuestion
from anytime_mpe.service import diagnosis_schemas, schemas, troubleshooting
from anytime_mpe.service.limits import Limits
from anytime_mpe.service.models import StoredModel

# A fault's own text quotes an exception, which may name the server's files.
FAULT = "A solver or a worker failed. The service's log has the cause."
QUICK_STATES, QUICK_BYTES = 1000, 2**20
_NAMING = ("over", "of", "show", "faults", "normal", "observable", "costs", "repairs")
_OF_THE_SERVICE = ("model", "evidence", "deadline", "detach", "report", "resume")

Start = Callable[[Engine], Query[Any]]


class Kind(NamedTuple):
    """A question's routes. ``verb`` is its path, and ``suffix`` that below ``/queries``."""

    question: type[Question[Any]]
    verb: str
    suffix: str
    submitting: str  # the OpenAPI operation of the route that does not wait
    on_model: type[schemas.Asked]
    on_monitor: type[schemas.Asked] | None
    answer: type[BaseModel]
    reports: str = "reports"  # the folder of their paths


KINDS = (
    Kind(
        ExplanationQuestion,
        "solve",
        "",
        "submit",
        schemas.Question,
        schemas.MonitorQuestion,
        schemas.Answer,
    ),
    Kind(
        PosteriorsQuestion,
        "posteriors",
        "/posteriors",
        "submit_posteriors",
        schemas.AskedPosteriors,
        schemas.MonitorPosteriorsQuestion,
        schemas.PosteriorsAnswer,
    ),
    Kind(
        DiagnosisQuestion,
        "diagnose",
        "/diagnose",
        "submit_diagnosis",
        diagnosis_schemas.DiagnosisQuestion,
        diagnosis_schemas.MonitorDiagnosisQuestion,
        diagnosis_schemas.DiagnosisAnswer,
    ),
    Kind(
        TroubleshootingQuestion,
        "troubleshoot",
        "/troubleshoot",
        "submit_troubleshooting",
        troubleshooting.TroubleshootingBody,
        None,
        troubleshooting.AdviceAnswer,
        troubleshooting.ADVICE_REPORTS,
    ),
)


class Asking:
    """One client's question, of the model served as ``name``, or of a monitor on that model."""

    def __init__(
        self,
        kind: Kind,
        body: schemas.Asked,
        limits: Limits,
        name: str,
        stored: StoredModel,
        monitor: Monitor | None = None,
    ) -> None:
        if (body.deadline or 0) > limits.deadline:
            raise InputError(f"deadline must be at most {limits.deadline:g} seconds here.")
        self.body, self._kind, self._limits = body, kind.question, limits
        self._given = {name: getattr(body, name) for name in body.model_fields_set}
        self._reports = kind.reports
        self._name, self._stored, self._monitor = name, stored, monitor
        self._question: Question[Any] | None = None

    @property
    def question(self) -> Question[Any]:
        """On a large model, making it takes long."""
        self._question = self._question or self._checked()
        return self._question

    def is_quick(self, engine: Engine) -> bool:
        """Whether `submit` and `fields` are short enough for the event loop, and need no thread."""
        model = self._stored.model
        return (
            self._monitor is None
            and model.nbytes <= QUICK_BYTES
            and engine.dispatcher.compiled.circuits.has_any(model)
            and model.sizes.sum() <= QUICK_STATES
            and not any(
                _patterns(self._given[name], model) for name in self._given.keys() & _NAMING
            )
            and engine.dispatcher.is_compiled(self.question)
        )

    def submit(self, engine: Engine) -> Query[Any]:
        question = self.question  # which must be right before a monitor changes
        if self._monitor is None:
            return engine.ask(question, self.body.evidence)
        self._monitor.update(self.body.evidence or {})
        return self._monitor.ask(question)

    def follow_up(self, answer: Answer) -> Start | None:
        """A second query that the final answer should wait for."""
        start, later = self.question.follow_up(answer), answer.follow_up
        if not (start and isinstance(later, LaterQueries)) or later.is_spent:
            return None
        seconds = min(later.seconds_left, self._limits.follow_up_seconds)
        return partial(_start_later, start, replace(later, seconds_left=seconds))

    def fields(self, answer: Answer, brief: bool, later: Any) -> dict[str, Any]:
        """It asks nothing further: P(e) or the conflict is ``later``, the follow-up's result."""
        asked = answer.follow_up
        findings = asked.findings if isinstance(asked, LaterQueries) else None
        public = answer.redacted(_Answered(findings, later), FAULT)
        fields = self.question.fields(public, brief)
        if not brief and self._given.get("report"):
            self._stored.reports.append((key := f"{self._reports}/{secrets.token_hex(16)}", public))
            fields["report"] = f"/models/{self._name}/{key}"
        return fields

    def _checked(self) -> Question[Any]:
        body, given, stored, limits = self.body, self._given, self._stored, self._limits
        keywords = self._monitor.defaults_for(self._kind) if self._monitor else {}
        if "roles" in self._kind.KEYWORDS:
            keywords["roles"] = stored.roles
        if "why" in self._kind.KEYWORDS:
            earlier = stored.reported(given.get("resume", ""))
            keywords["start"] = earlier and earlier.explanation
            keywords["top_k"] = min(TOP_K, most_top_k(stored.model, limits))
        keywords |= {k: v for k, v in given.items() if v is not None and k not in _OF_THE_SERVICE}
        if keywords.get("within") is not None and keywords.get("top_k") is None:
            keywords["top_k"] = most_top_k(stored.model, limits)
        check_limits(keywords, stored.model, limits)
        deadline = min(checked_deadline(body.deadline, body.work), limits.deadline)
        return question_of(stored.model, deadline, keywords, self._kind)


def _start_later(
    start: Callable[..., Query[Any]], later: LaterQueries, engine: Engine
) -> Query[Any]:
    return start(later, engine.dispatcher)


@dataclass(frozen=True, slots=True)
class _Answered:
    findings: Findings | None
    later: Any

    def log10_evidence(self) -> float | None:
        return self.later

    def conflict(self) -> list[int]:
        if self.later is None:
            return self.findings.variables() if self.findings else []
        return list(self.later)


def check_limits(keywords: dict[str, Any], model: Model, limits: Limits) -> None:
    if (top_k := keywords.get("top_k") or 1) > 1 and top_k > (most := most_top_k(model, limits)):
        raise InputError(f"top_k must be at most {most} here, on this model.")
    for field in keywords.keys() & _NAMING:
        check_names(field, keywords[field], model, limits)


def check_names(field: str, names: Any, model: Model, limits: Limits) -> None:
    """Whatever is not exactly a variable's name is compared with every name."""
    patterns = _patterns(names, model)
    if patterns.count(",") >= limits.patterns or len(patterns) > limits.pattern_length:
        raise InputError(
            f"Apart from variables' exact names, {field} may have {limits.patterns} patterns "
            f"here, of {limits.pattern_length:,} characters together."
        )


def _patterns(names: Any, model: Model) -> str:
    known = model.lookup.variables.positions
    return ",".join(name for name in names if name not in known) if names else ""


def most_top_k(model: Model, limits: Limits) -> int:
    return min(limits.top_k, max(1, limits.result_states // max(1, len(model.sizes))))
