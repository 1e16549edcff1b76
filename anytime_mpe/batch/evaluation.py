"""Diagnosing each row of a labelled table, with its faults hidden."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack
from time import monotonic
from typing import Any

from anytime_mpe import options
from anytime_mpe.batch.answers import CaseAnswer, open_cases
from anytime_mpe.diagnosis.evaluation import Evaluation
from anytime_mpe.diagnosis.roles import GivenRoles, roles_of
from anytime_mpe.engine import Engine
from anytime_mpe.formats.cases import CaseTable
from anytime_mpe.formats.source import FilePath
from anytime_mpe.model.errors import InputError
from anytime_mpe.model.evidence import Findings, resolve_evidence
from anytime_mpe.model.model import Model
from anytime_mpe.model.validation import check_count, check_duration
from anytime_mpe.query import Query

NO_TRUTH = "No column holds the truth. Give a fault a column under its name, and do not carry it."


def evaluate(
    model: Model,
    cases: FilePath | Iterable[Any],
    deadline: float = 1.0,
    faults: Iterable[str] | None = None,
    top_k: int = 5,
    *,
    normal: Mapping[str, Any] | None = None,
    observable: Iterable[str] | None = None,
    roles: GivenRoles | None = None,
    id_column: str | None = None,
    carry: Sequence[str] = (),
    encoding: str | None = None,
    sheet: str | None = None,
    engine: Engine | None = None,
    seed: int | None = None,
    on_case: Callable[[CaseAnswer, Evaluation], object] | None = None,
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

    The rest are as for `solve_cases`.
    """
    deadline = check_duration("deadline", deadline)
    top_k = check_count("top_k", top_k, 1, options.MOST_EXPLANATIONS)
    evaluation = Evaluation(model, roles_of(model, faults, normal, observable, roles=roles), top_k)
    tests = set(map(model.name_at, evaluation.roles.observable.tolist()))
    positions = {model.name_at(fault): fault for fault in evaluation.roles.faults.tolist()}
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
                diagnosis, posteriors, mpe = _answers(
                    engine, model, findings, deadline, list(positions), top_k, seed
                )
                evaluation.add(truth, diagnosis, posteriors, mpe)
            else:
                evaluation.skip(case.error)
            evaluation.elapsed = monotonic() - started
            if on_case is not None:
                on_case(CaseAnswer(case, diagnosis), evaluation)
    return evaluation


def _answers(
    engine: Engine,
    model: Model,
    findings: Findings,
    deadline: float,
    faults: list[str],
    top_k: int,
    seed: int | None,
) -> list[Any]:
    """The two parts of a diagnosis that are scored, and the MPE."""
    queries: list[Query[Any]] = []
    try:
        queries.append(
            engine.submit(model, findings, deadline, over=faults, top_k=top_k, seed=seed)
        )
        queries.append(engine.submit_posteriors(model, findings, deadline, faults, seed=seed))
        queries.append(engine.submit(model, findings, deadline, seed=seed))
        return [query.result() for query in queries]
    finally:
        for query in queries:
            query.cancel()
