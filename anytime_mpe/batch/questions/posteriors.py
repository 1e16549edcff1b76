"""The posteriors of each case."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from anytime_mpe import options
from anytime_mpe.batch.questions.question import (
    BlockAnswers,
    Columns,
    Variables,
    allow_circuits,
    work_setting,
)
from anytime_mpe.engine import Engine
from anytime_mpe.inference.exact.compiled import CompiledModel
from anytime_mpe.jit import Ints
from anytime_mpe.kernels.network import positions_of
from anytime_mpe.model.evidence import Evidence
from anytime_mpe.model.model import Model
from anytime_mpe.model.posteriors import Posteriors
from anytime_mpe.policies.planning.sums import SUM_TREE
from anytime_mpe.query import Query

_FIELDS = ("exact", "log10_evidence", "log10_evidence_bounds", "probabilities")


class MarginalsQuestion:
    """The posteriors of some variables, and P(e)."""

    solver = SUM_TREE

    labels: frozenset[str] = frozenset()

    def __init__(self, model: Model, deadline: float, of: Variables, **given: Any) -> None:
        self.model, self.deadline, self.options = model, deadline, given
        self._asked = asked = options.variables("of", of, model, may_be_empty=True)
        self._of = list(map(model.name_at, asked.tolist()))

    def submit(self, engine: Engine, evidence: Evidence | None) -> Query[Posteriors]:
        model, deadline = self.model, self.deadline
        return engine.submit_posteriors(model, evidence, deadline, self._of, **self.options)

    def could_be_better(self, result: Posteriors) -> bool:
        return False

    def attributes(self) -> dict[str, Any]:
        return {}

    def settings(self) -> dict[str, Any]:
        settings = {name: self.options.get(name) for name in ("solvers", "seed", "portfolio")}
        return settings | {"deadline": self.deadline, "of": self._of} | work_setting(self.options)

    def columns(self) -> Columns:
        figures = ["exact", "log10_evidence", "log10_evidence_lower", "log10_evidence_upper"]
        states = self.model.states
        return Columns(figures, [f"{name}={state}" for name in self._of for state in states(name)])

    def cells(self, result: Posteriors) -> Columns:
        evidence = result.log10_evidence, *result.log10_evidence_bounds
        if result.values is None:
            return Columns([None, *evidence])
        return Columns([bool(result.exact), *evidence], result.values.tolist())

    def fields(self, result: Posteriors | None) -> dict[str, Any]:
        answer = result.to_dict(brief=True) if result else {}
        return {name: answer.get(name) for name in _FIELDS}

    def circuits(self) -> list[tuple[Ints | None, bool]]:
        return [(None, True)] if allow_circuits(self.options) else []

    def find(self, circuits: Sequence[CompiledModel], observed: Ints) -> BlockAnswers:
        if not self._of:
            scores = circuits[0].log10_evidence_of_many(observed)
            return BlockAnswers(scores, np.empty((len(scores), 0)), scores)
        values, scores = circuits[0].posteriors_of_many(observed)
        return BlockAnswers(scores, values[:, positions_of(circuits[0].net, self._asked)], scores)

    def many_cells(self, found: BlockAnswers) -> Columns:
        return Columns([True, *[found.scores] * 3], [found.answers] * bool(self._of))

    def many_fields(self, found: BlockAnswers) -> Iterator[dict[str, Any]]:
        states = {name: self.model.states(name) for name in self._of}
        for score, row in zip(found.scores.tolist(), found.answers.tolist(), strict=True):
            values = iter(row)
            chances = {name: dict(zip(own, values, strict=False)) for name, own in states.items()}
            yield dict(zip(_FIELDS, (True, score, [score, score], chances), strict=True))
