"""An explanation as one HTML page that runs no script and fetches nothing."""

from collections.abc import Iterable
from importlib.resources import files
from xml.etree.ElementTree import Element, tostring

from anytime_mpe.model.evidence import UNOBSERVED
from anytime_mpe.model.result import Result
from anytime_mpe.report.explanation import Explanation
from anytime_mpe.report.markup import add
from anytime_mpe.report.timeline import add_activity_chart, add_progress_chart
from anytime_mpe.report.wording import counted, figure, plan_rows

OPEN_ROWS = 15  # a routine group with more starts folded
OPEN_RUNNERS_UP = 4
_POLICY = "default-src 'none'; style-src 'unsafe-inline'"


def report_page(explanation: Explanation, title: str) -> str:
    result = explanation.result
    page = Element("html", lang="en")
    head = add(page, "head")
    add(head, "meta", charset="utf-8")
    add(head, "meta", http_equiv="Content-Security-Policy", content=_POLICY)
    add(head, "meta", name="viewport", content="width=device-width, initial-scale=1")
    add(head, "title", f"{title}: most probable explanation")
    add(head, "style", (files("anytime_mpe.report") / "page.css").read_text("utf-8"))
    body = add(page, "body")
    _add_verdict(body, explanation, title)
    _add_explanation(body, explanation)
    if result.trace:
        add(body, "h2", "Answer and bound over time")
        add_progress_chart(body, result)
    _add_solvers(body, result)
    return "<!DOCTYPE html>\n" + tostring(page, "unicode", method="html") + "\n"


def _add_verdict(body: Element, explanation: Explanation, title: str) -> None:
    model, findings = explanation.result.model, explanation.result.findings
    seen = int((findings.observed != UNOBSERVED).sum()) + len(findings.likelihoods)
    add(body, "h1", title)
    size = f"{counted(len(model.sizes), 'variable')}, {counted(seen, 'finding')}"
    add(body, "p", f"Most probable explanation: {size}", css="soft")
    verdict = add(body, "div", css=f"verdict {explanation.result.status}")
    add(verdict, "p", explanation.headline)
    _add_table(verdict, explanation.figures())
    for note in (*model.notes, *explanation.result.faults):
        add(body, "p", note, css="soft")


def _add_explanation(body: Element, explanation: Explanation) -> None:
    if groups := list(explanation.groups()):
        add(body, "h2", "Conflict" if explanation.result.states is None else "Explanation")
    for title, rows, routine in groups:
        _add_fold(body, f"{title} ({len(rows):,})", rows, not routine or len(rows) <= OPEN_ROWS)
    for caveat in explanation.caveats():
        add(body, "p", caveat, css="soft")
    if explanation.result.alternatives:
        add(body, "h2", explanation.runners_up_title)
    for rank, (title, rows, _) in enumerate(explanation.runners_up()):
        _add_fold(body, title, rows, rank < OPEN_RUNNERS_UP)


def _add_solvers(body: Element, result: Result) -> None:
    if result.activity or result.plan:
        add(body, "h2", "Which solver ran, when and why")
    if result.activity:
        add_activity_chart(body, result)
        key = "A darker bar had more of its worker's time. A dot is a better answer or bound."
        add(body, "p", key, css="soft")
    if (plan := result.plan) is not None:
        reasons = add(body, "ul")
        for reason in plan.reasons:
            add(reasons, "li", reason)
        _add_fold(body, "Plan", ((label, "", text) for label, text in plan_rows(plan)), True)
        features = ((name, figure(value), "") for name, value in plan.features.items())
        _add_fold(body, "Features", features, False)


def _add_fold(
    parent: Element, title: str, rows: Iterable[tuple[str, str, str]], opened: bool
) -> None:
    fold = add(parent, "details", open="") if opened else add(parent, "details")
    add(fold, "summary", title)
    _add_table(add(fold, "div"), rows)


def _add_table(parent: Element, rows: Iterable[tuple[str, str, str]]) -> None:
    table = add(parent, "table")
    for label, value, remark in rows:
        row = add(table, "tr")
        add(row, "th", label, scope="row")
        if value:
            add(row, "td", value, css="value")
        add(row, "td", remark, css="remark")
