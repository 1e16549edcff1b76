"""Diagnosing each row of a labelled table, with its faults hidden."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from numbers import Integral
from time import monotonic
from typing import Any, Unpack

import numpy as np

from anytime_mpe.batch.answers import CaseAnswer, open_cases
from anytime_mpe.engine.engine import Engine
from anytime_mpe.evaluation.drawing import drawn_cases
from anytime_mpe.evaluation.scores import Evaluation
from anytime_mpe.evaluation.sensors import SensorReview, checked_sensors
from anytime_mpe.formats.cases import Case, CaseTable
from anytime_mpe.formats.source import FilePath
from anytime_mpe.model.errors import InputError
from anytime_mpe.model.evidence import UNOBSERVED, Evidence, Findings
from anytime_mpe.model.model import Model
from anytime_mpe.model.validation import check_count
from anytime_mpe.queries.query import Query, wait_for
from anytime_mpe.questions.diagnosis.question import TOP_K, DiagnosisQuestion
from anytime_mpe.questions.diagnosis.roles import GivenRoles
from anytime_mpe.questions.explanation.question import ExplanationQuestion
from anytime_mpe.questions.posteriors.question import PosteriorsQuestion
from anytime_mpe.questions.question import QueryKeywords

DRAWN_CASES = 1000
NO_TRUTH = "No column holds the truth. Give a fault a column under its name, and do not carry it."


def evaluate(
    model: Model,
    cases: FilePath | Iterable[Any] | int = DRAWN_CASES,
    deadline: float | None = None,
    faults: Iterable[str] | None = None,
    top_k: int = TOP_K,
    *,
    normal: Mapping[str, Any] | None = None,
    observable: Iterable[str] | None = None,
    roles: GivenRoles | None = None,
    sensors: Iterable[str] | Mapping[str, float | None] | None = None,
    id_column: str | None = None,
    carry: Sequence[str] = (),
    encoding: str | None = None,
    sheet: str | None = None,
    engine: Engine | None = None,
    on_case: Callable[[CaseAnswer, Evaluation], object] | None = None,
    **options: Unpack[QueryKeywords],
) -> Evaluation:
    """Score diagnoses against the fault columns of ``cases``, which are never evidence.

    Parameters
    ----------
    cases
        A table's file, a pandas frame or dicts; or how many cases to draw from the model. Each
        fault that is in fewer than 100 of those gets more cases of its own, which count only for
        its ``detection``.
    sensors
        With drawn cases, the variables that could be made observable: names or patterns, or a dict
        of those with their costs. By default they are all that are neither faults nor observable.
    deadline
        For each case. Its diagnosis, posteriors and MPE share the workers.
    faults, top_k, normal, observable, roles
        As for `diagnose`. Only the observable variables give findings.
    on_case
        Called after each row, with its answer over the faults and the evaluation so far.
    id_column, carry, encoding, sheet, engine, **options
        As for `solve_cases`.

    Examples
    --------
    >>> pump, roles = mpe.load("examples/pump.bif"), "examples/pump.roles.yaml"
    >>> cases = [{"Lamp": "dark", "Power": "off"}, {"Puddle": "no", "Seal": "leaking"}]
    >>> mpe.evaluate(pump, cases, roles=roles).accuracy
    0.5
    """
    asked = DiagnosisQuestion(
        model, deadline, faults, top_k, normal=normal, observable=observable, roles=roles, **options
    )
    evaluation = Evaluation(model, asked.roles, top_k)
    faults = list(map(model.name_at, asked.roles.faults.tolist()))
    questions = (  # the two parts of a diagnosis that are scored, and the MPE
        ExplanationQuestion(model, deadline, over=faults, top_k=top_k, **options),
        PosteriorsQuestion(model, deadline, faults, **options),
        ExplanationQuestion(model, deadline, **options),
    )
    with ExitStack() as stack:
        if isinstance(cases, Integral):
            count = check_count("cases", cases)
            evaluation.review = SensorReview(
                model, asked.roles, checked_sensors(model, asked.roles, sensors)
            )
            reviewing = PosteriorsQuestion(
                model, deadline, map(model.name_at, evaluation.review.asked.tolist()), **options
            )
            engine = engine or stack.enter_context(Engine())
            rows = _drawn_rows(asked, count, evaluation.review, partial(engine.ask, reviewing))
        elif sensors is not None:
            raise InputError(
                "Sensors are judged on drawn cases. Give a number in place of a table."
            )
        else:
            rows = stack.enter_context(open_cases(model, cases, id_column, carry, encoding, sheet))
            if isinstance(rows, CaseTable) and set(faults).isdisjoint(rows.variables):
                raise InputError(NO_TRUTH, rows.path)
        engine, started = engine or stack.enter_context(Engine()), monotonic()
        for case in rows:
            truth, findings, diagnosis = *evaluation.split(case), None
            if truth:
                with ExitStack() as running:
                    queries = [running.enter_context(engine.ask(q, findings)) for q in questions]
                    diagnosis, posteriors, mpe = (query.result() for query in queries)
                evaluation.add(case, truth, diagnosis, posteriors, mpe)
            else:
                evaluation.skip(case.error)
            evaluation.elapsed = monotonic() - started
            if on_case is not None:
                on_case(CaseAnswer(case, diagnosis), evaluation)
        evaluation.elapsed = monotonic() - started
    return evaluation


def _drawn_rows(
    asked: DiagnosisQuestion,
    count: int,
    review: SensorReview,
    ask: Callable[[Findings], Query[Any]],
) -> Iterable[Case]:
    """Every drawn case goes to ``review``. Those drawn for a rare fault would bias the scores."""
    model, roles = asked.model, asked.roles
    tests = np.setdiff1d(roles.observable, roles.faults)
    known = np.append(roles.faults, tests)
    for number, drawn in enumerate(drawn_cases(model, roles, count, asked.options.seed or 0), 1):
        observed = np.full(len(model.sizes), UNOBSERVED)
        observed[tests] = drawn.states[tests]
        review.add(drawn, Findings(observed), lambda findings: wait_for(partial(ask, findings)))
        if drawn.rare is None:
            named: Evidence = {**model.named_findings(known.tolist(), drawn.states[known].tolist())}
            yield Case(number, None, {}, named, None)
