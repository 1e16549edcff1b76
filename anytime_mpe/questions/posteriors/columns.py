"""The posteriors of each case."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from anytime_mpe.inference.exact.compiled import CompiledModel
from anytime_mpe.jit import Ints
from anytime_mpe.kernels.network import positions_of
from anytime_mpe.model.model import Model
from anytime_mpe.model.posteriors import Posteriors
from anytime_mpe.queries.options import QueryOptions
from anytime_mpe.questions.columns import (
    BlockAnswers,
    BlockCircuits,
    Cells,
    Columns,
    interval_names,
    settings_of,
)

_FIELDS = ("exact", "log10_evidence", "log10_evidence_bounds", "probabilities")
_OF_ESTIMATES = ("log10_evidence_interval", "intervals")  # null in a line that is exact


class PosteriorsColumns(Columns[Posteriors], BlockCircuits):
    def __init__(
        self, model: Model, options: QueryOptions, asked: Ints, width: float | None
    ) -> None:
        self.model, self._options, self._asked, self._width = model, options, asked, width
        self._of = list(map(model.name_at, asked.tolist()))

    def settings(self) -> dict[str, Any]:
        settings = settings_of(self._options, "solvers", "portfolio", width=self._width)
        return settings | {"of": self._of}

    def blocks(self, as_fields: bool) -> BlockCircuits:
        return self

    def names(self) -> Cells:
        figures = ["exact", "log10_evidence", "log10_evidence_lower", "log10_evidence_upper"]
        states = self.model.states
        chances = [f"{name}={state}" for name in self._of for state in states(name)]
        return Cells(figures, chances, (), interval_names(["log10_evidence", *chances]))

    def cells(self, result: Posteriors) -> Cells:
        evidence = result.log10_evidence, *result.log10_evidence_bounds
        if result.values is None:
            return Cells([None, *evidence])
        ends = [*result.log10_evidence_interval, *result.interval_ends.ravel().tolist()]
        return Cells([bool(result.exact), *evidence], result.values.tolist(), (), ends)

    def fields(self, result: Posteriors | None) -> dict[str, Any]:
        answer = result.to_dict(brief=True) if result else {}
        estimate = {} if answer.get("exact") else answer
        fields = {name: answer.get(name) for name in _FIELDS}
        return fields | {name: estimate.get(name) for name in _OF_ESTIMATES}

    def find(self, circuits: Sequence[CompiledModel], observed: Ints) -> BlockAnswers:
        if not self._of:
            scores = circuits[0].log10_evidence_of_many(observed)
            return BlockAnswers(scores, np.empty((len(scores), 0)), scores)
        values, scores = circuits[0].posteriors_of_many(observed)
        return BlockAnswers(scores, values[:, positions_of(circuits[0].net, self._asked)], scores)

    def many_cells(self, found: BlockAnswers) -> Cells:
        chances = [found.answers] * bool(self._of)
        ends = [found.scores, found.scores, *(own.repeat(2, axis=1) for own in chances)]
        return Cells([True, *[found.scores] * 3], chances, (), ends)

    def many_fields(self, found: BlockAnswers) -> Iterator[dict[str, Any]]:
        states = {name: self.model.states(name) for name in self._of}
        for score, row in zip(found.scores.tolist(), found.answers.tolist(), strict=True):
            values = iter(row)
            chances = {name: dict(zip(own, values, strict=False)) for name, own in states.items()}
            fields = True, score, [score, score], chances, None, None
            yield dict(zip((*_FIELDS, *_OF_ESTIMATES), fields, strict=True))
