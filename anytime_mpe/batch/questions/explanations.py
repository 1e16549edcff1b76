"""The best explanations of each case."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from anytime_mpe import options
from anytime_mpe.batch.cells import Cell, StateNames, States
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
from anytime_mpe.model.evidence import Evidence
from anytime_mpe.model.model import Model
from anytime_mpe.model.result import Alternative, Result, strict_json
from anytime_mpe.model.selection import select_shown
from anytime_mpe.model.validation import check_count
from anytime_mpe.policies.planning.allocation import EXACT
from anytime_mpe.policies.teams import SEARCH
from anytime_mpe.query import Query


class ExplanationsQuestion:
    """The MPE, or with ``over`` the marginal MAP."""

    labels: frozenset[str] = frozenset()

    def __init__(
        self,
        model: Model,
        deadline: float,
        over: Variables = None,
        show: Variables = None,
        posterior: bool = False,
        top_k: int = 1,
        **given: Any,
    ) -> None:
        self.model, self.deadline, self._posterior = model, deadline, posterior
        self._top_k = check_count("top_k", top_k, 1, options.MOST_EXPLANATIONS)
        asked = None if over is None else options.variables("over", over, model).tolist()
        self._shown = np.array(select_shown(model, show, asked), np.int64)
        self._over = None if asked is None else np.array(asked, np.int64)
        self._is_marginal = asked is not None
        self._has_sums = self._is_marginal or model.is_compact
        self.solver = SEARCH if self._has_sums else EXACT
        self.options = given
        self.options["profile"] = options.profile(given.get("profile"))
        if asked is not None:
            self.options["over"] = list(map(model.name_at, asked))

    def submit(self, engine: Engine, evidence: Evidence | None) -> Query[Result]:
        model, deadline = self.model, self.deadline
        return engine.submit(model, evidence, deadline, top_k=self._top_k, **self.options)

    def could_be_better(self, result: Result) -> bool:
        lacks_posterior = self._posterior and result.log10_posterior is None
        return lacks_posterior or (self._top_k > 1 and not result.alternatives_proved)

    def attributes(self) -> dict[str, Any]:
        return {}

    def settings(self) -> dict[str, Any]:
        names = ["solvers", "seed", "gap", "target", "portfolio", "profile"]
        names += ["over"] * ("over" in self.options)
        return {name: self.options.get(name) for name in names} | {
            "deadline": self.deadline,
            "contents": (self._shown.tolist(), self._top_k, self._posterior),
            **work_setting(self.options),
        }

    def columns(self) -> Columns:
        score = ["log10_prob", *["score_is_exact"] * self._is_marginal]
        figures = [*score, "log10_upper_bound", *["log10_posterior"] * self._posterior]
        details = ["alternatives_proved"] * (self._top_k > 1)
        for rank in range(2, self._top_k + 1):
            details += (f"{name}_{rank}" for name in (*score, "differences"))
        return Columns(figures, self._names, details)

    def cells(self, result: Result) -> Columns:
        figures = [*self._score_cells(result), result.log10_upper_bound]
        if self._posterior:
            figures.append(result.log10_posterior)
        if (first := result.states) is None:
            return Columns(figures)
        shown = self._shown
        details: list[Cell] = [bool(result.alternatives_proved)] * (self._top_k > 1)
        for other in result.alternatives:
            differences = self._named(other.states, shown[other.states[shown] != first[shown]])
            details += self._score_cells(other)
            details.append(", ".join(map("=".join, differences.items())))
        return Columns(figures, self._labels.of(first[shown]).tolist(), details)

    def fields(self, result: Result | None) -> dict[str, Any]:
        fields = self._answer_fields(result)
        fields["log10_upper_bound"] = result and strict_json(result.log10_upper_bound)
        if self._posterior:
            fields["log10_posterior"] = result and strict_json(result.log10_posterior)
        if self._top_k > 1:
            fields["alternatives_proved"] = bool(result and result.alternatives_proved)
            others = result.alternatives if result else ()
            fields["alternatives"] = list(map(self._answer_fields, others))
        return fields

    def circuits(self) -> list[tuple[Ints | None, bool]]:
        if self._top_k > 1 or not allow_circuits(self.options | {"over": None}):
            return []
        return [(self._over, False), *[(None, True)] * self._posterior]

    def find(self, circuits: Sequence[CompiledModel], observed: Ints) -> BlockAnswers:
        states, scores = circuits[0].best_of_many(observed)
        posteriors = scores
        if self._posterior:
            with np.errstate(invalid="ignore"):
                posteriors = np.minimum(0, scores - circuits[1].log10_evidence_of_many(observed))
            scores = np.where(np.isfinite(posteriors), scores, np.nan)
        return BlockAnswers(scores, states[:, self._shown], posteriors)

    def many_cells(self, found: BlockAnswers) -> Columns:
        figures = [found.scores, *[True] * self._is_marginal, found.scores]
        figures += [found.log10_posteriors] * self._posterior
        return Columns(figures, [States(self._labels, found.answers)] * bool(self._names))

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
