from dataclasses import replace

import numpy as np
import pytest

import anytime_mpe as mpe
from anytime_mpe.cli.screen import view_lines
from anytime_mpe.model.plan import Plan
from anytime_mpe.questions.explanation.view import Explanation
from anytime_mpe.questions.posteriors.view import view_of
from anytime_mpe.report.page import report_page
from anytime_mpe.report.plans import plan_rows
from anytime_mpe.report.wording import percentage
from tests.report.test_page import MODEL, NAME, RESULT, STATE, Page

ESTIMATE = mpe.Posteriors(
    MODEL,
    RESULT.findings,
    mpe.Status.FEASIBLE,
    variables=np.array([0]),
    values=np.array([0.75, 0.25]),
    log10_evidence=-1.0,
    log10_evidence_bounds=(-2.0, 0.0),
    activity=RESULT.activity,
)


def texts(view):
    page = Page(report_page(view, "title"))
    assert not page.tags & {"script", "img", "iframe"}
    return page.text, "\n".join(view_lines(view, None))


def test_a_lower_bound_is_labelled_and_gives_no_ratio():
    others = tuple(replace(other, score_is_exact=False) for other in RESULT.alternatives)
    result = replace(RESULT, over=np.array([0]), score_is_exact=False, alternatives=others)

    for text in (*texts(Explanation(result).view()), result._repr_html_()):
        assert "at least -0.0969" in text and "at least -0.6990" in text
        assert "0.25 times" not in text


@pytest.mark.parametrize(
    "view", [view_of(ESTIMATE), Explanation(RESULT, posteriors=ESTIMATE).view()]
)
def test_an_estimate_is_labelled(view):
    for text in texts(view):
        assert NAME in text and STATE in text
        assert "~75% (any value)" in text and "estimate" in text


@pytest.mark.parametrize(
    ("probability", "text"), [(1, "100%"), (0.99999, ">99.9%"), (1e-9, "<0.001%"), (0, "0%")]
)
def test_rounding_makes_nothing_certain(probability, text):
    assert percentage(probability) == text


def test_a_first_answer_takes_no_share_of_the_plan():
    plan = Plan({}, False, ({"greedy": 20.0, "gls": 0.25, "lns": 0.75},))

    assert dict(plan_rows(plan))["worker 0"] == "greedy once, then gls 25%, lns 75%"
