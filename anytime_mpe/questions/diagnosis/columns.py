"""The diagnosis of each case."""

from typing import Any

from anytime_mpe.inference.sums.by_circuit import can_rank
from anytime_mpe.model.model import Model
from anytime_mpe.queries.options import QueryOptions
from anytime_mpe.questions.columns import Cells, Columns, interval_names, settings_of
from anytime_mpe.questions.diagnosis.blocks import DiagnosisCircuits, joint_text
from anytime_mpe.questions.diagnosis.hypotheses import Hypothesis
from anytime_mpe.questions.diagnosis.result import Diagnosis
from anytime_mpe.questions.diagnosis.roles import Roles
from anytime_mpe.questions.diagnosis.view import normal_line
from anytime_mpe.report.cells import Cell

_FIELDS = (
    *("exact", "proved", "quality", "faults", "diagnoses", "next_tests", "findings"),
    *("normal", "ties", "ties_proved", "tied_faults", "ask_first", "any_fault", "why"),
    "order_settled",
)


class DiagnosisColumns(Columns[Diagnosis]):
    """The joint diagnoses, each fault's probability, and the next test."""

    def __init__(
        self,
        model: Model,
        options: QueryOptions,
        roles: Roles,
        top_k: int,
        picked: dict[str, Hypothesis],
        width: float | None,
    ) -> None:
        self.model, self._options, self._roles, self._top_k = model, options, roles, top_k
        self.labels, self._picked, self._width = roles.labels(model), picked, width
        self._faults = [
            (model.name_at(fault), name)
            for fault, normal in zip(roles.faults.tolist(), roles.normal, strict=True)
            for state, name in enumerate(model.states_at(fault))
            if state not in normal
        ]

    def note(self) -> str:
        return normal_line(self.model, self._roles)

    def attributes(self) -> dict[str, Any]:
        return {"normal": self._roles.normal_by_name(self.model)}

    def settings(self) -> dict[str, Any]:
        roles = self._roles
        return {
            "faults": (roles.faults.tolist(), self._faults, self._top_k),
            "tests": (roles.ranked.tolist(), sorted(roles.costs.items())),
            **({"defaults": sorted(roles.defaults.items())} if roles.defaults else {}),
            **self._picked,
            **settings_of(self._options, width=self._width),
        }

    def blocks(self, as_fields: bool) -> DiagnosisCircuits | None:
        """They give neither the parts that only fields have, nor the notes on a model's marks."""
        roles = self._roles
        needs_more = as_fields or self._options.work or roles.defaults or roles.mandatory
        if needs_more or self._picked or not can_rank(roles.faults, self._top_k):
            return None
        return DiagnosisCircuits(self.model, roles, self._top_k)

    def names(self) -> Cells:
        figures = ["diagnosis", "probability", "next_test", "information", "exact"]
        ranks = range(2, self._top_k + 1)
        details = [f"{name}_{rank}" for rank in ranks for name in figures[:2]]
        faults, joint = list(map("=".join, self._faults)), ["probability", *details[1::2]]
        return Cells(figures, faults, details, interval_names([*faults, *joint]))

    def cells(self, result: Diagnosis) -> Cells:
        if not result.diagnoses and not result.faults:
            return Cells()
        joint: list[Cell] = []
        for own in result.diagnoses:
            joint += (joint_text((f.variable, f.state) for f in own.faults), own.probability)
        tests: list[tuple[Cell, Cell]] = [(name, None) for name in result.ask_first]
        tests += [(test.variable, test.information) for test in result.next_tests[:1]]
        test = next(iter(tests), (None, None))
        by_name = {(own.variable, own.state): own for own in result.faults}
        entries = list(map(by_name.get, self._faults))
        intervals = [own and own.interval for own in entries]
        intervals += [own.interval for own in result.diagnoses]
        ends = [end for own in intervals for end in own or (None, None)]
        figures = [*(joint[:2] or (None, None)), *test, bool(result.exact)]
        return Cells(figures, [own and own.probability for own in entries], joint[2:], ends)

    def fields(self, result: Diagnosis | None) -> dict[str, Any]:
        answer = result.to_dict(brief=True) if result else {}
        return {name: answer.get(name) for name in _FIELDS}
