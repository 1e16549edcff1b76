import json
import math
from html.parser import HTMLParser

import numpy as np
import pytest

import anytime_mpe as mpe
from anytime_mpe.model.evidence import resolve_evidence
from anytime_mpe.model.plan import Plan
from anytime_mpe.model.result import Activity, Alternative, Improvement
from anytime_mpe.questions.explanation.view import Explanation, notebook
from anytime_mpe.report.page import report_page
from anytime_mpe.report.wording import power_of_ten

NAME, STATE, SOLVER = "<script>a</script>", '"><img src=x>', "<iframe>"
MODEL = mpe.Model.bayesian({NAME: [STATE, "b"]}, {NAME: ([], [0.8, 0.2])})
NOTHING = mpe.Result(MODEL, resolve_evidence(MODEL, {}), notebook=notebook)
RESULT = mpe.Result(
    MODEL,
    NOTHING.findings,
    mpe.Status.FEASIBLE,
    states=np.array([0]),
    log10_prob=math.log10(0.8),
    log10_upper_bound=0.0,
    solver=SOLVER,
    notebook=notebook,
    elapsed=0.5,
    trace=(
        Improvement(0.0, -math.inf, 0.0, SOLVER),
        Improvement(0.1, math.log10(0.8), 0.0, SOLVER),
    ),
    plan=Plan(
        {"width": math.inf, "nodes": np.int64(1)}, False, ({SOLVER: 1.0},), reasons=("Because.",)
    ),
    alternatives=(Alternative(MODEL, np.array([1]), math.log10(0.2)),),
    activity=(Activity(SOLVER, 0, 0.0, 0.5, 0.4),),
)


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.text = set(), set(), ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes.update(name for name, _ in attributes)

    def handle_data(self, data):
        self.text += data


@pytest.mark.parametrize(
    "html",
    [report_page(Explanation(RESULT).view(), NAME), RESULT._repr_html_()],
    ids=["report", "notebook"],
)
def test_names_stay_text_and_nothing_is_fetched(html):
    page = Page(html)

    assert NAME in page.text and STATE in page.text
    assert not page.tags & {"script", "img", "iframe", "link"}
    assert not page.attributes & {"src", "href"}


def test_the_report_has_the_runners_up_the_charts_and_the_reasons():
    page = Page(report_page(Explanation(RESULT).view(), "title"))

    assert {"svg", "path", "rect"} <= page.tags
    for words in ("not proved)", "0.25 times as probable", f"instead of {STATE}", "Because."):
        assert words in page.text


def test_a_result_without_an_answer_still_displays():
    assert "unknown" in Page(report_page(Explanation(NOTHING).view(), "title")).text
    assert "unknown" in NOTHING._repr_html_()


def test_to_dict_is_strict_json_with_null_for_infinities():
    fields = json.loads(json.dumps(RESULT.to_dict(), allow_nan=False))

    assert fields == RESULT.to_dict()
    assert (fields["version"], fields["assignment"]) == (1, {NAME: STATE})
    assert fields["trace"][0]["log10_prob"] is None
    assert fields["plan"]["features"] == {"width": None, "nodes": 1}


@pytest.mark.parametrize(
    ("exponent", "text"), [(0, "1"), (-2, "0.01"), (-400.5, "3.16e-401"), (-500.00001, "1.00e-500")]
)
def test_probabilities_print_past_the_range_of_floats(exponent, text):
    assert power_of_ten(exponent) == text
