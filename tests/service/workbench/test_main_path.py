"""Entering findings and reading the answer."""

import json
import re

from playwright.sync_api import expect

import anytime_mpe as mpe
from anytime_mpe.questions.diagnosis.roles import roles_of
from tests.formats.test_genie_marks import FAN
from tests.service.serving import OVEN, PATIENCE, RAIN_BIF
from tests.service.workbench.browsing import (
    EXAMPLES,
    ONLY_PUMP,
    PHONE,
    PUMP,
    ROLES,
    add,
    expect_answer,
    expect_findings,
    pick,
    press,
    saved,
)

WORDS_BROKEN = """[...document.querySelectorAll(".name, .value")]
    .filter((name) => name.checkVisibility())
    .flatMap((name) => [...name.childNodes])
    .filter((text) => {
        const range = new Range();
        range.selectNode(text);
        return [...range.getClientRects()].filter(({ width }) => width > 1).length > 1;
    })
    .map((text) => text.data)"""
IS_FOCUS_UNCOVERED = """document.activeElement.closest("#answer") === null ||
    document.activeElement.getBoundingClientRect().top >=
    document.getElementById("status").getBoundingClientRect().bottom"""


def test_the_answer_follows_the_keyboard(page, engine):
    expect_answer(page, engine, {})
    page.keyboard.press("/")
    page.keyboard.type("temp hi\nnoise")
    page.keyboard.press("ArrowDown")
    page.keyboard.press("ArrowDown")
    both = {"Temperature": "high", "Noise": "grinding"}
    expect_answer(page, engine, both)
    expect_findings(page, "Temperature high")
    page.keyboard.press("Enter")
    expect_findings(page, "Noise grinding", "Temperature high")

    report = engine.diagnose(PUMP, both, PATIENCE, roles=ROLES)
    faults = [f"{fault.label} {fault.state}" for fault in report.faults]
    expect(page.locator("#faults .named")).to_have_text(faults)
    expect(page.locator(".test > span > .name")).to_have_text([t.label for t in report.next_tests])
    expect(page.locator(".diagnosis")).to_have_count(5)
    expect(page.locator(".reason").first).to_contain_text(f"{report.why.reasons[0].factor:.3g}")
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
    assert page.locator("#results").evaluate("box => box.scrollWidth === box.clientWidth")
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
    page.get_by_label("one of several states").check()
    for state in ("low", "none"):
        page.get_by_role("checkbox", name=state, exact=True).check()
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
    expect(page.locator("#search-message")).not_to_contain_text("Line")
    add(page, "heat: 20,5")
    expect_findings(page, "Heat 20,5 (cold)")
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
    press(page, "Pin to compare")
    press(page, "Next case")
    page.reload()
    expect_answer(page, engine, {"Puddle": "no"})
    rows = page.locator(".compare tr")
    expect(rows.last).to_have_text("Puddleyesno")
    wet, dry = (
        engine.posteriors(PUMP, {"Puddle": state}, PATIENCE).probabilities["Seal"]["leaking"]
        for state in ("yes", "no")
    )
    expect(rows.nth(2)).to_have_text(f"Seal leaking{wet:.1%}{dry:.1%}")
    press(page, "Next case")
    expect(page.locator("#problem")).to_contain_text(re.compile("Line 4.*'damp'"))
    expect(page.locator("#faults")).to_have_count(0)


def test_a_dropped_model_without_marks_has_its_faults_chosen(visit, start):
    page = visit(start(served={"oven": OVEN, "pump": PUMP}))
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
    page.get_by_label("Normal state of Rain").select_option(label="Normal: yes")
    press(page, "Use 1 fault")
    page.reload()
    expect(page.locator("#faults .fault")).to_have_text(re.compile(r"Rain no\s*80.0%"))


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


def test_a_large_model_draws_only_what_is_in_view_and_fits_a_phone(visit, start):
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
    assert page.locator("*").count() < 2500

    page.keyboard.press("Escape")
    page.set_viewport_size(PHONE["viewport"])
    expect(page.locator("#findings .more")).to_contain_text(f"3 of {len(evidence)}")
    assert page.locator(".chance").bounding_box()["y"] < 700
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    assert page.evaluate(WORDS_BROKEN) == []
    page.locator("#network select").focus()
    for _ in range(25):
        page.keyboard.press("Shift+Tab")
        assert page.evaluate(IS_FOCUS_UNCOVERED)


def test_the_leader_is_a_fault_and_why_explains_what_is_picked(page, engine):
    evidence = {"Temperature": "high", "Lamp": "lit"}
    add(page, "temp high", "lamp lit")
    report = engine.diagnose(PUMP, evidence, PATIENCE, roles=ROLES, top_k=5)
    expect_answer(page, engine, evidence)
    expect(page.locator("#leader .named")).to_have_text("Filter clogged")
    expect(page.locator(".any strong")).to_have_text(f"{report.any_fault:.1%}")
    expect(page.locator(".diagnosis").first).to_contain_text("Only Filter clogged")
    expect(page.locator(".normal")).to_contain_text("Power = on; Bearing = good")
    expect(page.locator("#why .caption strong")).to_have_text("Filter = clogged")

    page.get_by_label("Explain").select_option(label="Seal = leaking")
    page.get_by_label("Against").select_option(label="no fault")
    asked = {"why": {"Seal": "leaking"}, "versus": {"only": {}}}
    why = engine.diagnose(PUMP, evidence, PATIENCE, roles=ROLES, **asked).why
    expect(page.locator("#why .caption strong")).to_have_text(["Seal = leaking", "no fault"])
    expect(page.locator(".reason .number").first).to_contain_text(f"↑ {why.reasons[0].factor:.3g}")
    assert "Seal = leaking (" in saved(page, "report").partition("Asked about: ")[2]


def test_a_state_is_not_called_a_fault_while_the_normal_one_is_in_doubt(visit, start):
    model = mpe.Model.bayesian({"Gear": ["a", "b"]}, {"Gear": ([], [0.5, 0.5])})
    page = visit(start(served={"gear": model}, roles={"gear": roles_of(model, ["Gear"])}))
    expect(page.locator("#leader h2")).to_contain_text("Most probable state")
    expect(page.locator("#faults")).to_contain_text("No normal state is known for Gear")
    expect(page.locator(".rank")).to_have_text(["#1", "="])


def test_defaults_are_shown_as_such_and_mandatory_tests_come_first(visit, start, tmp_path):
    (file := tmp_path / "fan.xdsl").write_text(FAN)
    page = visit(start(served={"fan": mpe.load(file)}))
    expect_findings(page, "Led on default")
    page.locator("#tests .first").get_by_role("button", name="Code").click()
    page.get_by_label("b", exact=True).check()
    press(page, "Enter finding")
    press(page, "Remove Led")
    expect_findings(page, "Led unknown", "Code b")
    expect(page.locator("#tests .first")).to_have_count(0)
