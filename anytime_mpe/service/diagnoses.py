"""A diagnosis as a kind of query."""

import secrets
from dataclasses import replace
from typing import Any, ClassVar

from anytime_mpe.diagnosis.result import Diagnosis
from anytime_mpe.diagnosis.roles import Roles, roles_of
from anytime_mpe.engine import Engine
from anytime_mpe.model.model import Model
from anytime_mpe.model.result import Status
from anytime_mpe.query import Query
from anytime_mpe.service import diagnosis_schemas as schemas
from anytime_mpe.service.answers import FAULT, Later, public
from anytime_mpe.service.kinds import Kind, Start, check_top_k, checked_names, most_top_k
from anytime_mpe.service.models import StoredModel
from anytime_mpe.service.schemas import Timed

DEFAULT_TOP_K = 5


class DiagnosisKind(Kind):
    waiting = "/diagnose", "diagnose"
    submitting = "/queries/diagnose", "submit_diagnosis"
    question_schema: ClassVar[type[Timed]] = schemas.DiagnosisQuestion
    submission_schema: ClassVar[type[Timed]] = schemas.DiagnosisSubmission
    answer_schema = schemas.DiagnosisAnswer
    question: schemas.DiagnosisQuestion

    def subject(self, stored: StoredModel) -> Model:
        self._stored = stored
        return stored.model

    def submit(self, model: Any, engine: Engine) -> Query[Any]:
        question = self.question
        top_k = question.top_k or min(DEFAULT_TOP_K, most_top_k(model, self._limits))
        check_top_k(top_k, model, self._limits)
        earlier = self._stored.reported(question.resume.rpartition("/")[2])
        return engine.submit_diagnosis(
            model,
            question.evidence,
            self._deadline,
            top_k=top_k,
            roles=self._roles(model),
            why=question.why,
            versus=question.versus,
            work=self._work,
            seed=question.seed,
            start=earlier.explanation if earlier else None,
        )

    def follow_up(self, result: Diagnosis) -> Start | None:
        is_proved = result.explanation.status is Status.IMPOSSIBLE
        return super().follow_up(result.explanation if is_proved else result.posteriors)

    def errors(self, result: Diagnosis) -> tuple[str, ...]:
        return result.errors

    def fields(self, result: Diagnosis, brief: bool, later: Later) -> dict[str, Any]:
        shown = replace(
            result,
            explanation=public(result.explanation, later),
            posteriors=public(result.posteriors, later),
            errors=(FAULT,) * len(result.errors),
        )
        fields = shown.to_dict(brief=brief, limit=self.question.limit)
        if self.question.report and not brief:
            key = secrets.token_hex(16)
            self._stored.reports.append((key, shown))
            fields["report"] = f"/models/{self.question.model}/reports/{key}"
        return fields

    def _roles(self, model: Model) -> Roles:
        served, asked = self._stored.roles, dict[str, Any]()
        for field in ("faults", "normal", "observable", "costs"):
            if (value := getattr(self.question, field)) is not None:
                names = checked_names(field, list(value), model, self._limits)
                asked[field] = value if isinstance(value, dict) else names
        return roles_of(model, **asked, roles=served)
