"""What the views of explanations and of posteriors share: tables of variables, and of findings."""

from collections.abc import Iterable, Sequence

import numpy as np

from anytime_mpe.jit import Ints
from anytime_mpe.model.evidence import UNOBSERVED
from anytime_mpe.model.result import Outcome
from anytime_mpe.report.view import Line, Table, View
from anytime_mpe.report.wording import counted, power_of_ten

ON_SCREEN, ROUTINE_ON_SCREEN, ON_PAGE = 15, 4, 50


def variable_line(name: str, state: str, probability: str = "", remark: str = "") -> Line:
    return Line((name, state, probability, remark))


def variables_table(title: str, rows: list[Line], routine: bool = False) -> Table:
    """A ``routine`` one tells the reader little that is new."""
    on_screen, on_page = (ROUTINE_ON_SCREEN, ON_SCREEN) if routine else (ON_SCREEN, ON_PAGE)
    return Table(title, (), rows, on_screen=on_screen, on_page=on_page)


def view_with_findings(
    question: str, headline: str, answer: Outcome, shown: Ints, tables: Sequence[Table], terse: bool
) -> View:
    """A ``terse`` one has only the findings on ``shown`` variables."""
    model, findings = answer.model, answer.findings
    conflict = _findings(answer, map(model.index, answer.conflict or ()))
    seen = findings.variables()
    if terse:
        observed = shown[findings.observed[shown] != UNOBSERVED]
        last = variables_table("Observed", _findings(answer, observed.tolist()), routine=True)
    else:
        last = variables_table("Findings", _findings(answer, seen), routine=True)
    return View(
        question,
        f"{question}: {counted(len(model.sizes), 'variable')}, {counted(len(seen), 'finding')}",
        answer.status,
        headline,
        answer,
        [variables_table("Findings that can't hold together", conflict), *tables, last],
        errors=answer.errors,
    )


def _findings(answer: Outcome, variables: Iterable[int]) -> list[Line]:
    model, findings, lines = answer.model, answer.findings, []
    for variable in variables:
        name, state = model.name_at(variable), findings.observed[variable]
        if state != UNOBSERVED:
            lines.append(variable_line(name, model.state_name(variable, state)))
            continue
        weights = zip(model.states_at(variable), findings.likelihoods[variable], strict=True)
        allowed, remark = {state: weight for state, weight in weights if weight > -np.inf}, ""
        if len(set(allowed.values())) > 1:
            remark = "likelihoods " + " : ".join(map(power_of_ten, allowed.values()))
        lines.append(variable_line(name, " or ".join(allowed), remark=remark))
    return lines
