"""Running cases through an engine, a few at a time."""

from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, nullcontext
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import starmap
from os import PathLike
from typing import Any, Unpack

from anytime_mpe.batch.queries import results_in_order
from anytime_mpe.engine.engine import Engine
from anytime_mpe.formats.cases import Case, read_cases
from anytime_mpe.formats.source import FilePath
from anytime_mpe.model.errors import InputError
from anytime_mpe.model.evidence import checked_evidence
from anytime_mpe.model.model import Model
from anytime_mpe.model.names import Names
from anytime_mpe.model.posteriors import Posteriors
from anytime_mpe.model.result import Result
from anytime_mpe.model.selection import select_names
from anytime_mpe.model.validation import check_count
from anytime_mpe.questions.choosing import AnyKeywords, table_question
from anytime_mpe.questions.diagnosis.result import Diagnosis
from anytime_mpe.questions.question import Question

BAD_ROW = "error"
MOST_AT_ONCE = 128


@dataclass(frozen=True, slots=True)
class CaseAnswer:
    """A case and its result, which is None if the case was bad input."""

    case: Case
    result: Result | Posteriors | Diagnosis | None

    @property
    def status(self) -> str:
        """The result's status, or ``error``."""
        return BAD_ROW if self.result is None else self.result.status.value

    @property
    def solver(self) -> str | None:
        return None if self.result is None else self.result.solver

    @property
    def reason(self) -> str | None:
        """Why there is no answer, or what is not exact where no other column would say so."""
        if self.result is None:
            return None if self.case.error is None else self.case.error.reason
        return " ".join(filter(None, (self.result.reason, self.result.why_not_repeatable))) or None


def solve_cases(
    model: Model,
    cases: FilePath | Iterable[Any],
    deadline: float | None = None,
    *,
    id_column: str | None = None,
    carry: Sequence[str] = (),
    encoding: str | None = None,
    sheet: str | None = None,
    engine: Engine | None = None,
    at_once: int = 1,
    **options: Unpack[AnyKeywords],
) -> Generator[CaseAnswer, None, None]:
    """Yield a `CaseAnswer` for each case, in order. A bad case does not stop the others.

    It makes a query of each case, so for many cases `solve_table` and `write_answers` are quicker.

    Parameters
    ----------
    cases
        A table's file, a pandas frame, or any iterable of evidence.
    deadline
        For each case.
    id_column, carry
        Columns that are never findings; ``carry`` takes patterns too. By default a file's ``id``
        column is its id, and a frame's index.
    encoding, sheet
        Of a file: see `read_cases`.
    engine
        By default one that lasts as long as the iteration.
    at_once
        How many cases share the workers.
    **options
        As for `Engine.submit`. With ``of``, as for `Engine.submit_posteriors`, and each result
        is `Posteriors`. With ``faults`` or ``roles``, as for `Engine.submit_diagnosis`.

    Examples
    --------
    >>> pump = mpe.load("examples/pump.bif")
    >>> [answer.status for answer in mpe.solve_cases(pump, [{"Flow": "low"}, {"Flow": "lo"}])]
    ['optimal', 'error']
    """
    at_once = check_count("at_once", at_once, 1, MOST_AT_ONCE)
    question = table_question(model, deadline, options)
    with ExitStack() as stack:
        rows = stack.enter_context(
            open_cases(model, cases, id_column, carry, encoding, sheet, question.columns().labels)
        )
        yield from answer_cases(question, rows, engine or stack.enter_context(Engine()), at_once)


def answer_cases(
    question: Question[Any], cases: Iterable[Case], engine: Engine, at_once: int | None
) -> Generator[CaseAnswer, None, None]:
    """See `results_in_order`."""
    with closing(results_in_order(question, cases, engine, at_once)) as results:
        yield from starmap(CaseAnswer, results)


def open_cases(
    model: Model,
    cases: Any,
    id_column: str | None,
    carry: Sequence[str],
    encoding: str | None,
    sheet: str | None,
    labels: frozenset[str] = frozenset(),
) -> AbstractContextManager[Iterable[Case]]:
    """The rows of a file, which are a `CaseTable`; or of a frame, or a list of evidence."""
    carry = (carry,) if isinstance(carry, str) else tuple(carry)
    if isinstance(cases, str | PathLike):
        return closing(
            read_cases(
                cases, model, id_column, carry, encoding=encoding, sheet=sheet, labels=labels
            )
        )
    return nullcontext(
        _carrying(case, labels) for case in _as_cases(model, cases, id_column, carry)
    )


def _carrying(case: Case, labels: frozenset[str]) -> Case:
    if not case.evidence or labels.isdisjoint(case.evidence):
        return case
    truth = {name: str(state) for name, state in case.evidence.items() if name in labels}
    evidence = {name: state for name, state in case.evidence.items() if name not in labels}
    return replace(case, carried=case.carried | truth, evidence=evidence)


def _as_cases(
    model: Model, cases: Any, id_column: str | None, carry: tuple[str, ...]
) -> Iterator[Case]:
    labelled: Iterable[tuple[Any, Any]]
    if hasattr(cases, "itertuples"):  # unlike iterrows, it keeps each column's type
        names = list(cases.columns)
        _aside(tuple(names), id_column, carry, "column")  # a misspelt name must not leave a finding
        labelled = ((row[0], dict(zip(names, row[1:], strict=True))) for row in cases.itertuples())
    elif isinstance(cases, Iterable) and not hasattr(cases, "items"):
        labelled = ((None, row) for row in cases)
    else:
        raise InputError("cases must be a table's file, a pandas frame, or a list of evidence.")
    for number, (label, row) in enumerate(labelled, 1):
        if isinstance(row, Case):
            if id_column or carry:
                raise InputError("Give id_column and carry to read_cases, which made these cases.")
            yield row
            continue
        carried = {}
        if hasattr(row, "items") and (id_column or carry):
            row = dict(row.items())
            ids, others = _aside(tuple(row), id_column, carry, None)
            label = row[ids[0]] if ids else label
            carried = {str(name): str(row[name]) for name in others}
            for name in carry:
                if not _aside(tuple(others), None, (name,), None)[1] and not set(name) & set(
                    "*?[,"
                ):
                    carried[name] = ""  # one dict may lack what the others have
            for name in (*ids, *others):
                row.pop(name, None)
        identity = None if label is None else str(label)
        try:
            case = Case(number, identity, carried, checked_evidence(model, row), None)
        except InputError as error:
            case = Case(number, identity, carried, None, error)
        yield case


@lru_cache(maxsize=64)
def _aside(
    keys: tuple[Any, ...], id_column: str | None, carry: tuple[str, ...], kind: str | None
) -> tuple[list[Any], list[Any]]:
    """The keys of the id and of the carried columns. ``kind`` is as for `select_names`."""
    names = Names(list(map(str, keys)))
    ids = select_names(names, [] if id_column is None else [id_column], kind)
    return [keys[at] for at in ids[:1]], [keys[at] for at in select_names(names, carry, kind)]
