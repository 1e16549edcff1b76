"""An answer as one HTML page that runs no script and fetches nothing."""

from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from anytime_mpe.diagnosis.evaluation import Evaluation
from anytime_mpe.diagnosis.result import Diagnosis
from anytime_mpe.model.result import Result
from anytime_mpe.report import plans, timeline, wording
from anytime_mpe.report.diagnosis import DiagnosisView
from anytime_mpe.report.evaluation import EvaluationView
from anytime_mpe.report.view import View


def report_page(view: View, title: str) -> str:
    result = view.result
    trace = result.trace if isinstance(result, Result) else ()
    return render("page.html", title=title, view=view, result=result, trace=trace)


def diagnosis_page(diagnosis: Diagnosis, title: str) -> str:
    """For impossible evidence this may wait, while the conflict is found."""
    view, result = DiagnosisView(diagnosis), diagnosis.explanation
    return render("diagnosis.html", title=title, view=view, result=result, trace=result.trace)


def evaluation_page(evaluation: Evaluation, title: str, interrupted: bool = False) -> str:
    view = EvaluationView(evaluation)
    return render("evaluation.html", title=title, view=view, interrupted=interrupted)


def render(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(values)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("anytime_mpe.report"),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=lambda value: f"{value:.6g}" if isinstance(value, float) else value,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.globals.update(plans=plans, timeline=timeline, wording=wording)
    return environment
