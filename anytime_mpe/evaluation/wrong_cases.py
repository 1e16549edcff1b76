"""The cases that went wrong, as a table that the workbench and the commands open."""

from anytime_mpe.evaluation.scores import Evaluation
from anytime_mpe.model.evidence import Finding
from anytime_mpe.report.cells import csv_cell


def wrong_cases_csv(evaluation: Evaluation) -> str:
    """Each has its id or else its line, its labels and its findings."""
    model, roles = evaluation.model, evaluation.roles
    names = list(dict.fromkeys(map(model.name_at, [*roles.faults, *roles.observable])))
    id_column = next((name for name in ("id", "case_id") if model.find(name) is None), "")
    rows = [[id_column, *names]]
    for case in evaluation.wrong:
        cells = case.evidence | case.truth
        rows.append([case.id or str(case.line), *(_cell(cells.get(name, "")) for name in names)])
    return "".join(",".join(map(csv_cell, row)) + "\n" for row in rows)


def _cell(finding: Finding) -> str:
    if isinstance(finding, dict):
        return "|".join(f"{state}:{weight!r}" for state, weight in finding.items())
    return finding if isinstance(finding, str) else "|".join(finding)
