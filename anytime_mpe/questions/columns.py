"""How a question's answers fill the rows of a table."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from anytime_mpe.inference.exact.compiled import CompiledModel
from anytime_mpe.jit import Floats, Ints
from anytime_mpe.queries.circuit_keys import CircuitKey
from anytime_mpe.queries.options import QueryOptions

_Answer = TypeVar("_Answer")


class Cells(NamedTuple):
    """A question's part of a row, as names or as values. Missing ones are left empty."""

    figures: Sequence[Any] = ()  # between the status and the reason
    variables: Sequence[Any] = ()  # their names never give way to another column's
    details: Sequence[Any] = ()
    intervals: Sequence[Any] = ()  # left out of a table whose answers will all be exact


class BlockAnswers(NamedTuple):
    """What circuits found, with a row for each case. Only a finite score has an answer."""

    scores: Floats
    answers: np.ndarray  # states or posteriors
    log10_posteriors: Floats


class BlockCircuits(ABC):
    """How circuits answer many cases at once."""

    passes = 1  # through each circuit, that a case is expected to take

    def circuits(self, own: CircuitKey | None) -> Sequence[CircuitKey]:
        """Those that it needs, or none if they won't do. ``own`` would answer a single query."""
        return [own] if own else []

    @abstractmethod
    def find(self, circuits: Sequence[CompiledModel], observed: Ints) -> Any:
        """A named tuple of arrays, like `BlockAnswers` with ``scores`` first."""

    @abstractmethod
    def many_cells(self, found: Any) -> Cells: ...

    def many_fields(self, found: Any) -> Iterator[dict[str, Any]]:
        raise NotImplementedError


class Columns(ABC, Generic[_Answer]):
    labels: frozenset[str] = frozenset()  # the variables whose columns are the truth, not findings

    @abstractmethod
    def names(self) -> Cells: ...

    @abstractmethod
    def cells(self, answer: _Answer) -> Cells: ...

    @abstractmethod
    def fields(self, answer: _Answer | None) -> dict[str, Any]:
        """Its part of a line of JSON. A bad case has no answer."""

    @abstractmethod
    def settings(self) -> dict[str, Any]:
        """What decides a row. Stored checksums hold its ``repr``, so that may never change."""

    def blocks(self, as_fields: bool) -> BlockCircuits | None:
        """Its way with many cases, for rows of cells or else for lines of JSON."""
        return None

    def attributes(self) -> dict[str, Any]:
        """What holds for all rows."""
        return {}

    def note(self) -> str:
        """What a reader of the table should be told."""
        return ""


def interval_names(names: Sequence[str]) -> list[str]:
    return [f"{name}_{end}" for name in names for end in ("low", "high")]


def settings_of(options: QueryOptions, *names: str, width: float | None = None) -> dict[str, Any]:
    """The work and the width are left out unless they are given, so that stored checksums hold."""
    names = ("deadline", "seed", *names, *["work"] * bool(options.work))
    settings = {name: getattr(options, name) for name in names}
    return settings if width is None else settings | {"width": width}
