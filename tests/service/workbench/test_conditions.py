"""Long searches, and a service that is slow, gone, restarted or locked."""

import re

import pytest
from playwright.sync_api import expect

from anytime_mpe.questions.diagnosis.roles import roles_of
from tests.service.serving import PATIENCE, RAIN, TOKEN, serving, wait_until
from tests.service.workbench.browsing import (
    ONLY_HARD,
    ONLY_PUMP,
    PUMP,
    add,
    click_twice,
    expect_answer,
    press,
)


def test_a_hard_search_shows_its_bound_takes_more_time_and_stops(visit, start):
    client = start(**ONLY_HARD)
    page = visit(client)
    page.get_by_label("Time limit").select_option("15")
    press(page, "Give 10 s more")
    expect(page.locator(".state")).to_contain_text("of 25 s")
    expect(page.locator(".progress")).to_contain_text("Upper bound")
    again = page.get_by_role("button", name="Search again")
    click_twice(page.get_by_role("button", name="Stop"), again.wait_for)
    expect(page.locator(".state")).to_contain_text("Stopped")
    expect(page.locator("#diagnoses")).to_contain_text("not proved best")
    wait_until(lambda: client.metric("running_queries") == 0)
    assert client.metric("queries_total") == 2  # one for each time limit
    assert client.metric("queries_total", state="abandoned") == 0


@pytest.mark.parametrize("late", ["**/queries/diagnose", "**/events"])
def test_a_late_answer_never_replaces_a_newer_one(page, engine, late):
    expect_answer(page, engine, {})
    held = []
    page.route(late, lambda route: held.append(route), times=1)
    add(page, "puddle yes")
    wait_until(lambda: page.evaluate("1") and held)
    add(page, "puddle no")
    expect_answer(page, engine, {"Puddle": "no"})
    newer = page.locator(".chance strong").inner_text()
    held[0].continue_()
    page.wait_for_timeout(400)
    assert page.locator(".chance strong").inner_text() == newer
    assert page.locator(".state strong").inner_text() == "Exact"


def test_a_lost_connection_is_explained_and_recovered_from(visit, start, engine):
    with serving(engine, **ONLY_PUMP) as client:
        page = visit(client)
        expect_answer(page, engine, {})
    add(page, "puddle yes")
    expect(page.locator("#problem")).to_contain_text("The connection is lost")
    expect(page.locator(".cards")).to_have_attribute("aria-busy", "true")
    start(port=client.base_url.port, **ONLY_PUMP)
    expect_answer(page, engine, {"Puddle": "yes"})
    expect(page.locator("#problem")).to_be_empty()


def test_the_token_is_asked_for_once(visit, start, engine):
    page = visit(start(token=TOKEN, **ONLY_PUMP))
    expect(page.get_by_label("Token")).to_be_focused()
    page.get_by_label("Token").fill("wröng")
    press(page, "Continue")
    expect(page.locator("#welcome")).to_contain_text("not accepted")
    page.get_by_label("Token").fill(TOKEN)
    press(page, "Continue")
    expect_answer(page, engine, {})
    page.reload()
    expect_answer(page, engine, {})


def test_the_token_is_taken_from_the_link_and_removed_from_it(visit, start, engine):
    client = start(token=TOKEN, **ONLY_PUMP)
    page = visit(client, "/?token=outdated")
    expect(page.get_by_label("Token")).to_be_focused()
    page.goto(f"{client.url}/#token={TOKEN}")
    expect_answer(page, engine, {})
    assert page.url == f"{client.url}/"
    page.reload()
    expect_answer(page, engine, {})


def test_a_token_is_not_blamed_while_the_service_is_down(visit, start, engine):
    with serving(engine, TOKEN, **ONLY_PUMP) as client:
        page = visit(client)
        page.get_by_label("Token").fill(f"{client.url}/#token={TOKEN}")
    press(page, "Continue")
    expect(page.locator("#notice")).to_contain_text("can't be reached")
    expect(page.locator("#welcome")).not_to_contain_text("not accepted")
    start(port=client.base_url.port, token=TOKEN, **ONLY_PUMP)
    press(page, "Continue")
    expect_answer(page, engine, {})


def test_a_restart_brings_the_new_limits_faults_and_models(visit, start, engine):
    with serving(engine, **ONLY_PUMP) as client:
        page = visit(client)
        expect_answer(page, engine, {})
    roles = roles_of(PUMP, ["Seal"])
    served = {"pump": PUMP, "rain": RAIN}
    start(port=client.base_url.port, served=served, roles={"pump": roles}, deadline=2)
    add(page, "puddle yes")
    expect_answer(page, engine, {"Puddle": "yes"}, roles)
    expect(page.get_by_title("Choose the faults")).to_have_text("Faults 1")
    expect(page.locator(".deadline option")).to_have_text(["1 s", "2 s"])
    page.get_by_title("Choose another model").click()
    expect(page.locator(".models .name")).to_have_text(["pump", "rain"])


def test_a_silent_service_and_a_failed_stop_are_reported(visit, start, engine):
    page = visit(start(**ONLY_PUMP), reduced_motion="reduce")  # a context for a clock of its own
    page.clock.install()
    page.reload()
    expect_answer(page, engine, {})
    page.route("**/events", lambda route: None)
    page.route("**/cancel", lambda route: route.abort())
    with page.expect_request("**/events"):
        add(page, "puddle yes")
    press(page, "Stop")
    expect(page.locator("#notice")).to_contain_text("The search could not be stopped")
    page.clock.fast_forward(9000)
    expect(page.locator(".state")).to_contain_text("not answering")
    page.route("**/events", lambda route: route.continue_())
    press(page, "Try again")
    expect_answer(page, engine, {"Puddle": "yes"})


def test_the_best_answer_to_each_set_of_findings_is_kept_and_searched_on_from(visit, start):
    page = visit(start(**ONLY_HARD, deadline=PATIENCE))
    page.get_by_label("Time limit").select_option(str(PATIENCE))
    page.locator(".outcome").first.wait_for()
    press(page, "Stop")
    expect(page.locator(".state")).to_contain_text("Stopped")
    reached, asked = page.locator("#diagnoses .rows").inner_text(), []
    page.on("request", lambda sent: "/diagnose" in sent.url and asked.append(sent.post_data_json))

    def expect_it_back():
        expect(page.locator(".state")).to_contain_text("Stopped")
        assert page.locator("#diagnoses .rows").inner_text() == reached
        assert all(question["evidence"] for question in asked)

    page.fill("#search", "20 1")
    expect(page.locator(".trial")).to_contain_text("20 = 1")
    page.keyboard.press("Escape")
    expect_it_back()
    page.locator(".outcome").first.click()
    press(page, "Take back")
    expect_it_back()
    page.route("**/events", lambda route: None)
    with page.expect_request("**/events"):
        page.get_by_role("button", name="Search again").click()
    assert "/reports/" in asked[-1]["resume"]
    assert page.locator("#diagnoses .rows").inner_text() == reached


def test_an_answer_gives_way_only_to_a_better_one(page):
    def answer(score, elapsed, faults="estimated", **more):
        fields = {"explanation": {"log10_prob": score}, "quality": {"faults": faults}}
        return {"id": "new", "elapsed": elapsed, "final": False, **fields, **more}

    worse = [
        answer(None, 9),
        answer(-11, 9, state="finished", final=True),
        answer(-10, 1, state="cancelled", final=True),
        answer(-9, 1, "missing"),
    ]
    better = [answer(-9, 1), answer(-10, 6), answer(-10, 1, exact=True)]
    replaced = page.evaluate(
        """async ([answers, earlier]) => {
            const { replaces } = await import("./static/best-answers.js");
            return answers.map((answer) => Boolean(replaces(answer, earlier)));
        }""",
        [worse + better, answer(-10, 5, id="old", final=True)],
    )
    assert replaced == [False] * len(worse) + [True] * len(better)


def test_an_estimate_is_shown_with_its_interval(visit, start):
    page = visit(start(**ONLY_HARD))
    expect(page.locator(".chance .interval")).to_contain_text("95% interval")
    expect(page.locator("#faults .interval").first).to_be_visible()
    expect(page.locator("#leader")).to_contain_text("is not settled")
    expect(page.locator("#faults")).not_to_contain_text(re.compile(r"(?<![\d.])(0|100)%"))
