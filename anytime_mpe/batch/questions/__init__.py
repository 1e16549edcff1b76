"""What is asked of each case, and how its answer fills a row."""

from typing import Any

from anytime_mpe import options
from anytime_mpe.batch.questions.diagnoses import DiagnosesQuestion
from anytime_mpe.batch.questions.explanations import ExplanationsQuestion
from anytime_mpe.batch.questions.posteriors import MarginalsQuestion
from anytime_mpe.batch.questions.question import CaseQuestion
from anytime_mpe.diagnosis.roles import roles_of
from anytime_mpe.model.errors import InputError
from anytime_mpe.model.model import Model

_ROLES = ("faults", "normal", "observable", "costs", "roles")
_OF_EXPLANATIONS = dict.fromkeys(("over", "show", "gap", "target", "start", "profile"))


def case_question(model: Model, deadline: float | None, **given: Any) -> CaseQuestion:
    """Diagnoses given ``faults`` or ``roles``, posteriors given ``of``, or else explanations."""
    deadline = options.deadline(deadline, given.get("work"))
    given["work"] = options.work(given.get("work"))
    given["portfolio"] = options.portfolio(given.get("portfolio"))
    roles = [given.pop(name, None) for name in _ROLES]
    if any(own is not None for own in roles):
        _refuse(given, dict.fromkeys(("of", "solvers", "portfolio")), "diagnoses")
        return DiagnosesQuestion(model, deadline, roles_of(model, *roles), **given)
    if (of := given.pop("of", None)) is None:
        return ExplanationsQuestion(model, deadline, **given)
    _refuse(given, {"top_k": 1}, "'of'")
    return MarginalsQuestion(model, deadline, of, **given)


def _refuse(given: dict[str, Any], defaults: dict[str, Any], question: str) -> None:
    for name, default in (_OF_EXPLANATIONS | {"posterior": False} | defaults).items():
        if given.pop(name, default) != default:
            raise InputError(f"'{name}' is for another question. It can't go with {question}.")
