"""Posteriors arranged for a reader."""

import math
from collections.abc import Iterator
from itertools import compress

import numpy as np

from anytime_mpe.model.evidence import UNOBSERVED
from anytime_mpe.model.posteriors import Posteriors
from anytime_mpe.model.result import Status
from anytime_mpe.report.chances import posterior
from anytime_mpe.report.page import notebook_html
from anytime_mpe.report.variables import variable_line, variables_table, view_with_findings
from anytime_mpe.report.view import IMPOSSIBLE, Line, View
from anytime_mpe.report.wording import duration, log10, power_of_ten

_HEADLINES = {
    Status.OPTIMAL: "exact: these probabilities are exact.",
    Status.FEASIBLE: "estimated: the probabilities that are marked with ~ are estimates.",
    Status.IMPOSSIBLE: IMPOSSIBLE,
    Status.UNKNOWN: "unknown: no probabilities were found in time.",
}
_MORE_TIME = "Brackets hold 95% intervals. A longer --deadline narrows them."
_UNPROVED = "unknown: these are estimates, and the evidence is not proved to be possible."


def view_of(answer: Posteriors, terse: bool = False) -> View:
    is_unproved = answer.status is Status.UNKNOWN and answer.values is not None
    headline = _UNPROVED if is_unproved else _HEADLINES[answer.status]
    shown = answer.variables[:0] if answer.values is None else answer.variables
    table = variables_table(
        "Posteriors" if answer.exact else "Estimated posteriors", _lines(answer)
    )
    view = view_with_findings("Posteriors", headline, answer, shown, [table], terse)
    caveats = [_MORE_TIME] * (answer.status is Status.FEASIBLE or is_unproved)
    return view._replace(figures=list(_figures(answer)), caveats=caveats)


def notebook(answer: Posteriors) -> str:
    return notebook_html(view_of(answer))


def live_text(estimate: Posteriors) -> str:
    value, (lower, upper) = estimate.log10_evidence, estimate.log10_evidence_bounds
    if lower == upper:
        return f"log10 P(e) {log10(lower)}"
    about = "" if value is None else f"about {_estimated_evidence(estimate)[0]}, "
    widest = f", widest interval {width:.2g}" if (width := estimate.width) else ""
    return f"log10 P(e) {about}bounds {log10(lower)} and {log10(upper)}{widest}"


def _estimated_evidence(answer: Posteriors) -> tuple[str, str]:
    """log10 P(e) and its interval, with as many decimals as are known."""
    low, high = answer.log10_evidence_interval
    decimals = -math.floor(math.log10(min(max((high - low) / 2, 1e-4), 1)))
    low, high = np.floor(low * 10**decimals), np.ceil(high * 10**decimals)
    value = answer.log10_evidence or 0.0
    ends = (f"{end / 10**decimals:z.{decimals}f}" for end in (low, high))
    return f"{value:z.{decimals}f}", " to ".join(ends)


def _figures(answer: Posteriors) -> Iterator[tuple[str, str, str]]:
    lower, upper = answer.log10_evidence_bounds
    what = "P(e)" if answer.model.directed else "the partition function"
    if (value := answer.log10_evidence) is not None and math.isfinite(value):
        if lower == upper:
            yield "log10 evidence", log10(value), f"{what} = {power_of_ten(value)}"
        else:
            about, interval = _estimated_evidence(answer)
            yield "log10 evidence", f"about {about}", f"95% interval {interval}"
    if lower < upper and answer.status is not Status.IMPOSSIBLE:
        yield "lower bound", log10(lower), f"on log10 of {what}, proved"
        yield "upper bound", log10(upper), ""
    yield "time", duration(answer.elapsed), f"by {answer.solver}" if answer.solver else ""


def _lines(answer: Posteriors) -> list[Line]:
    """Each variable with its most probable state, and then its other states."""
    lines, hidden = [], answer.findings.observed[answer.variables] == UNOBSERVED
    for name, chances in compress((answer.probabilities or {}).items(), hidden):
        best, *others = sorted(chances, key=chances.__getitem__, reverse=True)
        rest = ", ".join(f"{state} {posterior(answer, name, state)}" for state in others)
        lines.append(variable_line(name, best, posterior(answer, name, best), rest))
    return lines
