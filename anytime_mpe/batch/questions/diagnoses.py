"""The diagnosis of each case."""

from typing import Any

from anytime_mpe import options
from anytime_mpe.batch.cells import Cell
from anytime_mpe.batch.questions.question import Columns, work_setting
from anytime_mpe.diagnosis.result import Diagnosis
from anytime_mpe.diagnosis.roles import Roles
from anytime_mpe.engine import Engine
from anytime_mpe.model.evidence import Evidence
from anytime_mpe.model.model import Model
from anytime_mpe.model.validation import check_count
from anytime_mpe.query import Query

NO_FAULT = "no fault"
_FIELDS: tuple[str, ...] = (
    "exact",
    "proved",
    "quality",
    "faults",
    "diagnoses",
    "next_tests",
    "findings",
)
_FIELDS += ("normal", "ties", "ask_first", "any_fault", "why")


class DiagnosesQuestion:
    """The joint diagnoses, each fault's probability, and the next test."""

    def __init__(
        self, model: Model, deadline: float, roles: Roles, top_k: int = 1, **given: Any
    ) -> None:
        self.model, self.deadline, self._roles = model, deadline, roles
        self.labels = roles.labels(model)
        self._top_k = check_count("top_k", top_k, 1, options.MOST_EXPLANATIONS)
        self._options: dict[str, Any] = given | {"roles": roles, "top_k": self._top_k}
        self._faults = [
            (model.name_at(fault), name)
            for fault, normal in zip(roles.faults.tolist(), roles.normal, strict=True)
            for state, name in enumerate(model.states_at(fault))
            if state not in normal
        ]

    def submit(self, engine: Engine, evidence: Evidence | None) -> Query[Diagnosis]:
        return engine.submit_diagnosis(self.model, evidence, self.deadline, **self._options)

    def could_be_better(self, result: Diagnosis) -> bool:
        return not result.exact

    def attributes(self) -> dict[str, Any]:
        return {"normal": self._roles.normal_by_name(self.model)}

    def settings(self) -> dict[str, Any]:
        roles = self._roles
        return {
            "deadline": self.deadline,
            "seed": self._options.get("seed"),
            "faults": (roles.faults.tolist(), self._faults, self._top_k),
            "tests": (roles.ranked.tolist(), sorted(roles.costs.items())),
            **({"defaults": sorted(roles.defaults.items())} if roles.defaults else {}),
            **work_setting(self._options),
        }

    def columns(self) -> Columns:
        figures = ["diagnosis", "probability", "next_test", "information", "exact"]
        ranks = range(2, self._top_k + 1)
        details = [f"{name}_{rank}" for rank in ranks for name in figures[:2]]
        return Columns(figures, list(map("=".join, self._faults)), details)

    def cells(self, result: Diagnosis) -> Columns:
        if not result.diagnoses and not result.faults:
            return Columns()
        joint: list[Cell] = []
        for own in result.diagnoses:
            faults = ", ".join(f"{fault.variable}={fault.state}" for fault in own.faults)
            joint += (faults or NO_FAULT, own.probability)
        tests: list[tuple[Cell, Cell]] = [(name, None) for name in result.ask_first]
        tests += [(test.variable, test.information) for test in result.next_tests[:1]]
        test = next(iter(tests), (None, None))
        chances = {(own.variable, own.state): own.probability for own in result.faults}
        figures = [*(joint[:2] or (None, None)), *test, bool(result.exact)]
        return Columns(figures, list(map(chances.get, self._faults)), joint[2:])

    def fields(self, result: Diagnosis | None) -> dict[str, Any]:
        answer = result.to_dict(brief=True) if result else {}
        return {name: answer.get(name) for name in _FIELDS}
