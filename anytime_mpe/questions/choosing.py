"""Which question some options ask, for the interfaces that take the options of them all."""

from collections.abc import Mapping
from typing import Any

from anytime_mpe.model.errors import InputError
from anytime_mpe.model.model import Model
from anytime_mpe.questions.diagnosis.question import DiagnosisKeywords, DiagnosisQuestion
from anytime_mpe.questions.explanation.question import ExplanationKeywords, ExplanationQuestion
from anytime_mpe.questions.posteriors.question import PosteriorsQuestion
from anytime_mpe.questions.question import Names, Question

_ROLES = ("faults", "normal", "observable", "costs", "roles", "why")
_KINDS: tuple[type[Question[Any]], ...] = (
    ExplanationQuestion,
    PosteriorsQuestion,
    DiagnosisQuestion,
)
_SHOWN = ("show", "posterior", "limit", "policy")


class AnyKeywords(ExplanationKeywords, DiagnosisKeywords, total=False):
    """The options of all three questions, with what to show of an explanation."""

    of: Names | None
    faults: Names | None
    show: Names | None
    posterior: bool


def kind_asked(keywords: Mapping[str, Any]) -> type[Question[Any]]:
    """A diagnosis given any roles, posteriors given ``of``, or else explanations."""
    if any(keywords.get(name) is not None for name in _ROLES):
        return DiagnosisQuestion
    return ExplanationQuestion if keywords.get("of") is None else PosteriorsQuestion


def table_question(
    model: Model, deadline: float | None, keywords: Mapping[str, Any]
) -> Question[Any]:
    """A row has one joint diagnosis, unless it is asked for more."""
    defaults = {"top_k": 1} if kind_asked(keywords) is DiagnosisQuestion else {}
    return question_of(model, deadline, {**defaults, **keywords})


def question_of(
    model: Model,
    deadline: float | None,
    keywords: Mapping[str, Any],
    kind: type[Question[Any]] | None = None,
) -> Any:
    """An option that is None or False counts as not given, and so does a ``top_k`` of 1."""
    kind = kind or kind_asked(keywords)
    given = {name: value for name, value in keywords.items() if value is not None}
    shown = {name: value for name in _SHOWN if (value := given.pop(name, False)) is not False}
    for name in given.keys() - kind.KEYWORDS:
        if name == "top_k" and given[name] == 1:
            del given[name]
        elif any(name in other.KEYWORDS for other in _KINDS):
            raise InputError(f"{name!r} is for another question. It can't go with {kind.NOUN}.")
    question = kind(model, deadline, **given)
    question.show(**shown)
    return question
