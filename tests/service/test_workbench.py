"""The page in a real Chromium, against a real service."""

import json
import os
import re
import shutil
from contextlib import ExitStack
from pathlib import Path

import pytest

import anytime_mpe as mpe
from anytime_mpe.questions.diagnosis.roles import roles_of
from tests.service.serving import OVEN, PATIENCE, RAIN_BIF, TOKEN, serving, tangle, wait_until

NAMES = (os.environ.get("CHROMIUM", "chromium"), "chromium-browser", "google-chrome")
if not (CHROMIUM := next(filter(None, map(shutil.which, NAMES)), None)):
    reason = "the workbench's tests need Chromium: put it on PATH, or set CHROMIUM to its path"
    pytest.skip(reason, allow_module_level=True)
playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect

# The browser looks up no name, and so reaches nothing but the test's own service.
OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
EXAMPLES = Path(__file__).parents[2] / "examples"
PUMP = mpe.load(EXAMPLES / "pump.bif")
ROLES = roles_of(PUMP, roles=EXAMPLES / "pump.roles.yaml")
ONLY_PUMP = {"served": {"pump": PUMP}, "roles": {"pump": ROLES}}


@pytest.fixture(scope="module")
def browser():
    expect.set_options(timeout=1000 * PATIENCE)
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=CHROMIUM, args=OFFLINE)


@pytest.fixture(scope="module")
def desktop(browser):
    """One for all tests, which is quicker. Each service's port gives it storage of its own."""
    return browser.new_context(reduced_motion="reduce")


@pytest.fixture
def visit(browser, desktop, start):
    """Opens a service's page. A script's error or a breach of the content policy fails the test."""
    faults = []

    def note_error(line):
        if line.type == "error" and "Failed to load" not in line.text:  # as for any refusal
            faults.append(line.text)

    def open_page(client, **device):
        context = stack.enter_context(browser.new_context(**device)) if device else desktop
        page = stack.enter_context(context.new_page())
        page.set_default_timeout(1000 * PATIENCE)
        page.on("pageerror", faults.append)
        page.on("console", note_error)
        page.on("request", lambda own: client.url in own.url or faults.append(own.url))
        page.goto(client.url)
        return page

    with ExitStack() as stack:
        yield open_page
    assert not faults


@pytest.fixture
def page(visit, start):
    return visit(start(**ONLY_PUMP))


def add(page, *findings):
    for text in findings:
        page.fill("#search", text)
        page.press("#search", "Enter")


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def pick(page, name, content):
    page.set_input_files("#file", {"name": name, "mimeType": "text/plain", "buffer": content})


def expect_findings(page, *texts):
    expect(page.locator(".finding .edit")).to_have_text(list(texts))


def expect_answer(page, engine, evidence):
    """The page's leading probability is the engine's for this evidence."""
    chance = engine.diagnose(PUMP, evidence, PATIENCE, roles=ROLES).leader_probability
    expect(page.locator(".chance strong")).to_have_text(f"{chance:.1%}")
    expect(page.locator(".state")).to_contain_text("Exact")


def test_the_answer_follows_the_keyboard(page, engine):
    expect_answer(page, engine, {})
    page.keyboard.press("/")
    page.keyboard.type("temp hi\nnoise")
    page.keyboard.press("ArrowDown")
    both = {"Temperature": "high", "Noise": "grinding"}
    expect_answer(page, engine, both)
    expect_findings(page, "Temperature high")
    page.keyboard.press("Enter")
    expect_findings(page, "Noise grinding", "Temperature high")

    report = engine.diagnose(PUMP, both, PATIENCE, roles=ROLES)
    faults = [f"{own.label} {own.state}" for own in report.faults]
    expect(page.locator("#faults .named")).to_have_text(faults)
    expect(page.locator(".test > span > .name")).to_have_text([t.label for t in report.next_tests])
    expect(page.locator(".diagnosis")).to_have_count(5)
    expect(page.locator(".reason").first).to_contain_text(f"{report.findings[0].factor:.3g}")
    expect(page.locator(".node.seen")).to_have_count(2)

    page.keyboard.press("Control+z")
    expect_answer(page, engine, {"Temperature": "high"})
    page.keyboard.type("puddle yes")
    expect(page.locator(".trial")).to_contain_text("Puddle = yes")
    page.keyboard.press("Escape")
    expect_answer(page, engine, {"Temperature": "high"})


def test_a_finding_is_tried_and_taken_back_or_kept_on_a_tablet(visit, start, engine):
    tablet = {"viewport": {"width": 768, "height": 1024}, "has_touch": True, "is_mobile": True}
    page = visit(start(**ONLY_PUMP), **tablet)
    page.get_by_title("Try Puddle = yes").tap()
    expect_answer(page, engine, {"Puddle": "yes"})
    expect(page.locator(".fault .change").first).to_contain_text("↑ from")
    assert page.locator("#results").evaluate("own => own.scrollWidth === own.clientWidth")
    press(page, "Take back")
    expect_answer(page, engine, {})
    page.get_by_title("Try Puddle = yes").tap()
    press(page, "Keep")
    expect_findings(page, "Puddle yes")
    press(page, "Try without Puddle")
    expect_answer(page, engine, {})


def test_several_states_survive_a_reload_and_a_saved_case(page, engine):
    page.fill("#search", "flow")
    page.get_by_role("option", name="choose states").click()
    page.get_by_label("low", exact=True).check()
    page.get_by_label("none", exact=True).check()
    page.keyboard.press("Enter")
    add(page, "lamp lit")
    page.reload()
    evidence = {"Lamp": "lit", "Flow": ["low", "none"]}
    expect_answer(page, engine, evidence)
    with page.expect_download() as report:
        press(page, "Save report")
    assert "Lamp = lit" in report.value.path().read_text()
    with page.expect_download() as case:
        press(page, "Save case")
    assert mpe.load_evidence(case.value.path(), PUMP) == evidence
    press(page, "Clear")
    pick(page, case.value.suggested_filename, case.value.path().read_bytes())
    expect_findings(page, "Lamp lit", "Flow low or none")


def test_a_measured_value_is_checked_and_display_names_are_shown(visit, start):
    page = visit(start(served={"oven": OVEN}))
    add(page, "heat -3")
    expect(page.locator("#search-message")).to_contain_text("outside the intervals")
    add(page, "heat 20.5")
    expect_findings(page, "Heat 20.5 (cold)")
    expect(page.locator("#leader .named")).to_have_text("Heater burnt out")


def test_impossible_findings_are_named_and_can_be_removed(page, engine):
    add(page, "power off", "puddle no", "motor running")
    expect(page.locator(".conflict .named")).to_have_text(["Power off", "Motor running"])
    expect(page.locator("#faults")).to_have_count(0)
    page.locator(".conflict button").first.click()
    expect_answer(page, engine, {"Puddle": "no", "Motor": "running"})


def test_a_table_is_stepped_through_and_two_cases_are_compared(page, engine):
    expect_answer(page, engine, {})
    pick(page, "log.csv", b"id,Puddle,Seal,Note\na,yes,leaking,x\nb,no,tight,\nc,damp,,\n")
    expect(page.locator("#notice")).to_contain_text("'Note' names no variable")
    press(page, "Table options…")
    page.get_by_label("Columns that are not findings").fill("Note")
    press(page, "Open the table")
    expect_findings(page, "Puddle yes")
    press(page, "Pin this case to compare")
    press(page, "Next case")
    page.reload()
    expect_answer(page, engine, {"Puddle": "no"})
    rows = page.locator(".compare tr")
    expect(rows.last).to_have_text("Puddleyesno")
    wet, dry = (
        engine.posteriors(PUMP, {"Puddle": own}, PATIENCE).probabilities["Seal"]["leaking"]
        for own in ("yes", "no")
    )
    expect(rows.nth(3)).to_have_text(f"Seal leaking{wet:.1%}{dry:.1%}")
    press(page, "Next case")
    expect(page.locator("#problem")).to_contain_text(re.compile("Line 4.*'damp'"))
    expect(page.locator("#faults")).to_have_count(0)


def test_a_dropped_model_without_marks_has_its_faults_chosen(visit, start):
    page = visit(start())
    expect(page.locator(".models li")).to_have_count(2)
    pick(page, "broken.bif", RAIN_BIF.replace(b"0.8, 0.2", b"0.8"))
    expect(page.locator("#notice")).to_contain_text("Line 4")
    dropped = page.evaluate_handle(
        """text => {
            const transfer = new DataTransfer();
            transfer.items.add(new File([text], "rain.bif"));
            return transfer;
        }""",
        RAIN_BIF.decode(),
    )
    page.dispatch_event("body", "drop", {"dataTransfer": dropped})
    press(page, "Choose the faults…")
    press(page, "Tick the 1 without causes")
    page.get_by_label("Normal state of Rain").select_option(label="yes")
    press(page, "Use 1 fault")
    page.reload()
    expect(page.locator("#faults .fault")).to_have_text(re.compile(r"Rain no\s*80.0%"))
    expect(page).to_have_title(re.compile("^rain-2 "))


def test_names_stay_text(visit, start):
    fault, state = "<img src=x onerror=alert(1)>", "</span><b>bold"
    model = mpe.Model.bayesian(
        {fault: ["ok", state], "__proto__": ["constructor", "toString"]},
        {fault: ([], [0.9, 0.1]), "__proto__": ([fault], [[1, 0], [0, 1]])},
    )
    page = visit(start(served={"odd": model}, roles={"odd": roles_of(model, [fault])}))
    add(page, "proto tostring")
    page.reload()
    expect(page.locator("#leader .named")).to_have_text(f"{fault} {state}")
    expect(page.locator(".node")).to_have_count(2)
    expect(page.locator("#workbench img, #workbench b")).to_have_count(0)


def test_a_hard_search_shows_its_bound_takes_more_time_and_stops(visit, start):
    model = tangle()
    client = start(served={"hard": model}, roles={"hard": roles_of(model, ["1*"])})
    page = visit(client)
    page.get_by_label("Time limit").select_option("15")
    press(page, "Give 10 s more")
    expect(page.locator(".state")).to_contain_text("of 25 s")
    expect(page.locator(".progress")).to_contain_text("Upper bound")
    press(page, "Stop")
    expect(page.locator(".state")).to_contain_text("Stopped")
    expect(page.locator("#diagnoses")).to_contain_text("not proved best")
    wait_until(lambda: client.metric("running_queries") == 0)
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
    page.get_by_label("Token").fill("wröng")
    press(page, "Continue")
    expect(page.locator("#welcome")).to_contain_text("not accepted")
    page.get_by_label("Token").fill(TOKEN)
    press(page, "Continue")
    expect_answer(page, engine, {})
    page.reload()
    expect_answer(page, engine, {})


def test_a_large_model_draws_only_what_is_in_view(visit, start):
    plant = mpe.load(EXAMPLES / "plant.bif.gz")
    roles = {"plant": roles_of(plant, ["*_fault"])}
    page = visit(start(served={"plant": plant}, roles=roles))
    evidence = mpe.load_evidence(EXAMPLES / "plant.evid", plant)
    page.locator("#search").wait_for()
    pick(page, "day.json", json.dumps(evidence).encode())
    expect(page.locator("#findings .more")).to_contain_text(f"30 of {len(evidence)}")
    expect(page.locator(".node.seen").first).to_be_visible()
    page.fill("#search", "a")
    expect(page.locator("#options li")).to_have_count(40)
    assert page.locator("*").count() < 2000
