"""All that a batch knows of its question."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np

from anytime_mpe.engine import Engine
from anytime_mpe.inference.exact.compiled import CompiledModel
from anytime_mpe.jit import Floats, Ints
from anytime_mpe.model.evidence import Evidence
from anytime_mpe.model.model import Model
from anytime_mpe.query import Query

Variables = str | Iterable[str] | None
_MET_BY_A_PROOF = frozenset(["seed", "gap", "target", "profile", "memory_limit"])


class Columns(NamedTuple):
    """A question's part of a row, as names or as cells. Missing cells are left empty."""

    figures: Sequence[Any] = ()  # between the status and the reason
    variables: Sequence[Any] = ()  # their names never give way to another column's
    details: Sequence[Any] = ()


class CaseQuestion(Protocol):
    labels: frozenset[str]  # the variables whose columns hold the truth, and are no findings

    def attributes(self) -> dict[str, Any]:
        """What holds for all rows of a frame."""

    def submit(self, engine: Engine, evidence: Evidence | None) -> Query[Any]: ...

    def could_be_better(self, result: Any) -> bool:
        """Whether an ``optimal`` result still has a part that more time might improve."""

    def settings(self) -> dict[str, Any]:
        """What decides a row. Stored checksums hold its ``repr``, so that may never change."""

    def columns(self) -> Columns: ...

    def cells(self, result: Any) -> Columns: ...

    def fields(self, result: Any | None) -> dict[str, Any]:
        """Its part of a line of JSON. A bad case has no result."""

    @property
    def deadline(self) -> float: ...


class BlockAnswers(NamedTuple):
    """What circuits found, with a row for each case. Only a finite score has an answer."""

    scores: Floats
    answers: np.ndarray  # states or posteriors
    log10_posteriors: Floats


@runtime_checkable
class BlockQuestion(Protocol):
    """A question that circuits can answer for many cases at once."""

    model: Model
    deadline: float
    options: dict[str, Any]
    solver: str  # whose proof a circuit's answer is

    def circuits(self) -> list[tuple[Ints | None, bool]]:
        """The ``over`` and ``sums`` of each one that it needs; none if they would not do."""

    def find(self, circuits: Sequence[CompiledModel], observed: Ints) -> BlockAnswers: ...

    def many_cells(self, found: BlockAnswers) -> Columns: ...

    def many_fields(self, found: BlockAnswers) -> Iterator[dict[str, Any]]: ...


def work_setting(options: Mapping[str, Any]) -> dict[str, int]:
    """Nothing without a limit, so that stored checksums hold."""
    return {"work": options["work"]} if options.get("work") else {}


def allow_circuits(options: Mapping[str, Any]) -> bool:
    return all(value is None or name in _MET_BY_A_PROOF for name, value in options.items())
