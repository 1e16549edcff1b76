"""The best explanations of each case."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from anytime_mpe.inference.exact.compiled import CompiledModel
from anytime_mpe.jit import Ints
from anytime_mpe.model.model import Model
from anytime_mpe.model.result import Alternative, Result, strict_json
from anytime_mpe.queries.circuit_keys import SUMS_CIRCUIT, CircuitKey
from anytime_mpe.queries.options import QueryOptions
from anytime_mpe.questions.columns import BlockAnswers, BlockCircuits, Cells, Columns, settings_of
from anytime_mpe.report.cells import Cell, StateNames, States
from anytime_mpe.report.wording import NOT_MARGINAL_MAP


class ExplanationColumns(Columns[Result], BlockCircuits):
    """``settings`` has those of the question's own options that no column shows.

    With ``within``, a row of cells counts the runners-up, and has only the first ``top_k`` in full.
    """

    def __init__(
        self,
        model: Model,
        options: QueryOptions,
        settings: dict[str, Any],
        over: Ints | None,
        shown: Ints | None,
        top_k: int,
        within: float | None,
        posterior: bool,
        has_start: bool,
    ) -> None:
        self.model, self._top_k, self._posterior = model, top_k, posterior
        self._within, self._has_list = within, top_k > 1 or within is not None
        self._is_marginal, self._has_start = over is not None, has_start
        self._is_projected = over is None and shown is not None
        self._has_sums = self._is_marginal or model.is_compact
        self._shown = next(v for v in (shown, over, np.arange(len(model.sizes))) if v is not None)
        self._settings = settings | settings_of(options, "solvers", "portfolio")
        self._settings["contents"] = self._shown.tolist(), top_k, posterior
        if within is not None:
            self._settings["within"] = within
        if over is not None:
            self._settings["over"] = list(map(model.name_at, over.tolist()))

    def settings(self) -> dict[str, Any]:
        return self._settings

    def note(self) -> str:
        return NOT_MARGINAL_MAP * self._is_projected

    def blocks(self, as_fields: bool) -> BlockCircuits | None:
        return None if self._has_start else self  # which would have to win a tie

    def names(self) -> Cells:
        score = ["log10_prob", *["score_is_exact"] * self._is_marginal]
        figures = [*score, "log10_upper_bound", *["log10_posterior"] * self._posterior]
        details = ["alternatives_proved"] * self._has_list
        details += ["alternatives"] * (self._within is not None)
        for rank in range(2, self._top_k + 1):
            details += (f"{name}_{rank}" for name in (*score, "differences"))
        return Cells(figures, self._names, details)

    def cells(self, result: Result) -> Cells:
        figures = [*self._score_cells(result), result.log10_upper_bound]
        if self._posterior:
            figures.append(result.log10_posterior)
        if (first := result.states) is None:
            return Cells(figures)
        shown = self._shown
        details: list[Cell] = [bool(result.alternatives_proved)] * self._has_list
        details += [len(result.alternatives)] * (self._within is not None)
        for other in result.alternatives[: self._top_k - 1]:
            differences = self._named(other.states, shown[other.states[shown] != first[shown]])
            details += self._score_cells(other)
            details.append(", ".join(map("=".join, differences.items())))
        return Cells(figures, self._labels.of(first[shown]).tolist(), details)

    def fields(self, result: Result | None) -> dict[str, Any]:
        fields = self._answer_fields(result)
        fields["log10_upper_bound"] = result and strict_json(result.log10_upper_bound)
        if self._posterior:
            fields["log10_posterior"] = result and strict_json(result.log10_posterior)
        if self._has_list:
            fields["alternatives_proved"] = bool(result and result.alternatives_proved)
            others = result.alternatives if result else ()
            fields["alternatives"] = [
                self._answer_fields(other)
                | ({"log10_posterior": other.log10_posterior} if self._posterior else {})
                for other in others
            ]
        return fields

    def circuits(self, own: CircuitKey | None) -> Sequence[CircuitKey]:
        return [own, *[SUMS_CIRCUIT] * self._posterior] if own else []

    def find(self, circuits: Sequence[CompiledModel], observed: Ints) -> BlockAnswers:
        states, scores = circuits[0].best_of_many(observed)
        posteriors = scores
        if self._posterior:
            with np.errstate(invalid="ignore"):
                posteriors = np.minimum(0, scores - circuits[1].log10_evidence_of_many(observed))
            scores = np.where(np.isfinite(posteriors), scores, np.nan)
        return BlockAnswers(scores, states[:, self._shown], posteriors)

    def many_cells(self, found: BlockAnswers) -> Cells:
        figures = [found.scores, *[True] * self._is_marginal, found.scores]
        figures += [found.log10_posteriors] * self._posterior
        return Cells(figures, [States(self._labels, found.answers)] * bool(self._names))

    def many_fields(self, found: BlockAnswers) -> Iterator[dict[str, Any]]:
        rows = found.scores, self._labels.of(found.answers), found.log10_posteriors
        for score, states, posterior in zip(*(own.tolist() for own in rows), strict=True):
            fields = self._fields(score, True, dict(zip(self._names, states, strict=True)))
            fields["log10_upper_bound"] = score
            yield fields | {"log10_posterior": posterior} if self._posterior else fields

    @cached_property
    def _names(self) -> list[str]:
        return list(map(self.model.name_at, self._shown.tolist()))

    @cached_property
    def _labels(self) -> StateNames:
        return StateNames(map(self.model.states_at, self._shown.tolist()))

    def _score_cells(self, answer: Result | Alternative) -> list[Cell]:
        exactness = None if answer.states is None else bool(answer.score_is_exact)
        return [answer.log10_prob, *[exactness] * self._is_marginal]

    def _answer_fields(self, answer: Result | Alternative | None) -> dict[str, Any]:
        if answer is None or answer.states is None:
            return self._fields(None, None, None)
        assignment = self._named(answer.states, self._shown)
        return self._fields(strict_json(answer.log10_prob), answer.score_is_exact, assignment)

    def _fields(self, score: float | None, is_exact: bool | None, named: Any) -> dict[str, Any]:
        fields = {"log10_prob": score, "assignment": named}
        return fields | {"score_is_exact": is_exact} if self._has_sums else fields

    def _named(self, states: np.ndarray, variables: np.ndarray) -> dict[str, str]:
        return self.model.named_findings(variables.tolist(), states[variables].tolist())
