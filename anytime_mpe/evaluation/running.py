"""Diagnosing each row of a labelled table, with its faults hidden."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack
from time import monotonic
from typing import Any, Unpack

from anytime_mpe.batch.answers import CaseAnswer, open_cases
from anytime_mpe.engine.engine import Engine
from anytime_mpe.evaluation.scores import Evaluation
from anytime_mpe.formats.cases import CaseTable
from anytime_mpe.formats.source import FilePath
from anytime_mpe.model.errors import InputError
from anytime_mpe.model.evidence import resolve_evidence
from anytime_mpe.model.model import Model
from anytime_mpe.questions.diagnosis.question import TOP_K, DiagnosisQuestion
from anytime_mpe.questions.diagnosis.roles import GivenRoles
from anytime_mpe.questions.explanation.question import ExplanationQuestion
from anytime_mpe.questions.posteriors.question import PosteriorsQuestion
from anytime_mpe.questions.question import QueryKeywords

NO_TRUTH = "No column holds the truth. Give a fault a column under its name, and do not carry it."


def evaluate(
    model: Model,
    cases: FilePath | Iterable[Any],
    deadline: float | None = None,
    faults: Iterable[str] | None = None,
    top_k: int = TOP_K,
    *,
    normal: Mapping[str, Any] | None = None,
    observable: Iterable[str] | None = None,
    roles: GivenRoles | None = None,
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
    deadline
        For each case. Its diagnosis, posteriors and MPE share the workers.
    faults, top_k, normal, observable, roles
        As for `diagnose`. Only the observable variables give findings.
    on_case
        Called after each row, with its answer over the faults and the evaluation so far.
    id_column, carry, encoding, sheet, engine, **options
        As for `solve_cases`.
    """
    asked = DiagnosisQuestion(
        model, deadline, faults, top_k, normal=normal, observable=observable, roles=roles, **options
    )
    evaluation = Evaluation(model, asked.roles, top_k)
    tests = set(map(model.name_at, evaluation.roles.observable.tolist()))
    positions = {model.name_at(fault): fault for fault in evaluation.roles.faults.tolist()}
    questions = (  # the two parts of a diagnosis that are scored, and the MPE
        ExplanationQuestion(model, deadline, over=list(positions), top_k=top_k, **options),
        PosteriorsQuestion(model, deadline, list(positions), **options),
        ExplanationQuestion(model, deadline, **options),
    )
    with ExitStack() as stack:
        rows = stack.enter_context(open_cases(model, cases, id_column, carry, encoding, sheet))
        if isinstance(rows, CaseTable) and positions.keys().isdisjoint(rows.variables):
            raise InputError(NO_TRUTH, rows.path)
        engine = engine or stack.enter_context(Engine())
        started = monotonic()
        for case in rows:
            given, diagnosis = case.evidence or {}, None
            truth = {
                fault: model.states_at(fault).index(state)
                for name, fault in positions.items()
                if isinstance(state := given.get(name), str)
            }
            if truth:
                others = given.keys() - positions.keys()
                evaluation.not_observable |= others - tests
                evidence = {name: given[name] for name in others & tests}
                findings = evaluation.roles.with_defaults(resolve_evidence(model, evidence))
                with ExitStack() as running:
                    queries = [running.enter_context(engine.ask(q, findings)) for q in questions]
                    diagnosis, posteriors, mpe = (query.result() for query in queries)
                evaluation.add(truth, diagnosis, posteriors, mpe)
            else:
                evaluation.skip(case.error)
            evaluation.elapsed = monotonic() - started
            if on_case is not None:
                on_case(CaseAnswer(case, diagnosis), evaluation)
    return evaluation
