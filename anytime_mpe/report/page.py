"""A view as HTML that runs no script and fetches nothing."""

from functools import cache
from typing import TYPE_CHECKING, Any

from anytime_mpe.report import plans, timeline, wording
from anytime_mpe.report.view import View

if TYPE_CHECKING:
    from jinja2 import Environment


def report_page(view: View, title: str) -> str:
    return render("page.html", title=title, view=view)


def notebook_html(view: View) -> str:
    return render("notebook.html", view=view)


def render(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(values)


@cache
def _environment() -> "Environment":
    from jinja2 import Environment, PackageLoader, StrictUndefined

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
