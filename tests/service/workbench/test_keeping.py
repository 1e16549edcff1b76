"""A case survives saving, reloading and an edit of its model, and holds only what was observed."""

import json
import re
from pathlib import Path

from playwright.sync_api import expect

import anytime_mpe as mpe
from anytime_mpe.questions.diagnosis.roles import roles_of
from tests.service.workbench.browsing import (
    ONLY_PUMP,
    PUMP,
    add,
    expect_answer,
    expect_findings,
    open_case,
    pick,
    press,
    saved,
)

RELEASED = Path(__file__).parents[2] / "released" / "v2"
OVEN_NET = """net {}
node Element { states = ("NORMAL" "broken"); }
node Heat { states = ("cold" "hot"); subtype = interval; state_values = (0 EDGE 300); }
potential (Element) { data = (0.6 0.4); }
potential (Heat | Element) { data = ((0.1 0.9) (0.8 0.2)); }
"""


def oven(edge=150, normal="sound"):
    return OVEN_NET.replace("EDGE", str(edge)).replace("NORMAL", normal).encode()


def test_a_case_stays_with_its_model_and_is_placed_anew_in_an_edited_one(visit, start):
    client = start(served={})
    page = visit(client)
    pick(page, "печь.net", oven())
    press(page, "Choose the faults…")
    press(page, "Tick the 1 without causes")
    page.get_by_label("Normal state of Element").select_option(label="Normal: sound")
    press(page, "Use 1 fault")
    add(page, "heat 120")
    expect(page.locator(".chance")).to_have_text("84.2%")
    case = saved(page, "case")

    other = visit(client, reduced_motion="reduce")  # with nothing of the first's storage
    pick(other, "печь.net", oven(100))
    other.locator("#search").wait_for()
    open_case(other, case)
    expect(other).to_have_title(re.compile("^печь · "))
    expect_findings(other, "Heat 120 (cold)")
    expect(other.locator(".chance")).to_have_text("84.2%")
    pick(other, "copy.net", oven())
    expect(other.locator("#notice")).to_be_empty()
    assert len(client.get("/models").json()) == 2

    pick(page, "печь.net", oven(110, "intact"))
    expect(page).to_have_title(re.compile(r"^печь \(3\)"))
    expect(page.locator("#notice")).to_contain_text("the normal state of Element")
    expect_findings(page, "Heat 120 (hot)")
    page.get_by_title("Choose the faults").click()
    press(page, "Use 1 fault")
    expect(page.locator(".state")).to_contain_text("Exact")

    pick(page, "day.yaml", b"Heat: 120")  # of which the page learns only the state
    expect_findings(page, "Heat hot")
    pick(page, "печь.net", oven(130, "intact"))
    expect(page.locator("#notice")).to_contain_text("the finding on Heat")

    pick(page, "a.net", oven().replace(b"broken", "cassé".encode("cp1252")))
    expect(page.locator("#notice")).to_contain_text("the option “Text encoding”")


def test_a_case_brings_its_roles_and_opens_on_another_model_only_if_asked(visit, start, engine):
    page = visit(start(**ONLY_PUMP))
    add(page, "temp high")
    expect_answer(page, engine, {"Temperature": "high"})
    case, tests = saved(page, "case"), page.locator(".test > span:first-child").all_inner_texts()
    page = visit(start(served={"pump": PUMP}))
    page.locator("#search").wait_for()
    case["model"]["identity"], case["evidence"]["Flow"] = "0" * 64, "gushing"
    open_case(page, case)
    expect(page.locator("#notice")).to_contain_text("has another version of its model")
    press(page, "Use it with “pump”")
    expect(page.locator("#notice")).to_contain_text("the finding on Flow")
    expect_answer(page, engine, {"Temperature": "high"})
    expect(page.locator(".test > span:first-child")).to_have_text(tests)


def test_what_the_released_page_saved_and_stored_still_opens(visit, start):
    """Commit 724be99 wrote both files, with a table open, a case pinned and faults chosen."""
    client, findings = start(**ONLY_PUMP), ["Lamp lit", "Flow low or none", "Puddle no"]
    page = visit(client, "/health")
    stored = json.loads((RELEASED / "browser-storage.json").read_text())
    page.evaluate(
        "all => Object.keys(all).forEach(at => Object.assign(window[at], all[at]))", stored
    )
    page.goto(client.url)
    expect_findings(page, *findings)
    expect(page.locator(".table")).to_contain_text("log.csv")
    expect(page.locator(".normal")).to_contain_text("Seal = leaking")
    expect(page.locator(".compare tr").last).to_contain_text("not observed")
    press(page, "Clear")
    page.set_input_files("#file", RELEASED / "saved-case.json")
    expect_findings(page, *findings)


def test_what_is_only_tried_is_not_saved_as_observed(page, engine):
    add(page, "temp high", "lamp lit")
    page.get_by_title("Try Puddle = yes").click()
    press(page, "Try without Lamp")
    expect_answer(page, engine, {"Temperature": "high", "Puddle": "yes"})
    assert saved(page, "case")["evidence"] == {"Temperature": "high", "Lamp": "lit"}
    report = saved(page, "report")
    assert "not observed: Puddle = yes; leaving out Lamp." in report
    assert "Puddle = yes (only tried)" in report


def test_a_cleared_case_can_be_brought_back_after_a_reload(page):
    add(page, "lamp lit")
    press(page, "Clear")
    page.reload()
    press(page, "Undo")
    expect_findings(page, "Lamp lit")


def test_an_unreadable_row_is_no_case_and_its_encoding_can_be_given(page, engine):
    expect_answer(page, engine, {})
    pick(page, "log.txt", "id\tLamp\tFlow\na\tdim\tlow\nZoë\tlit\tlow\n".encode("cp1252"))
    expect(page.locator("#notice")).to_contain_text("2 of 2 rows can't be read")
    for name in ("Save case", "Pin to compare"):
        expect(page.get_by_role("button", name=name)).to_be_disabled()
    add(page, "puddle no")
    assert saved(page, "case")["name"] == ""
    press(page, "Next case")
    expect(page.locator("#problem")).to_contain_text("the option “Text encoding”")
    page.locator("#problem").get_by_text("Table options…").click()
    page.get_by_label("Text encoding").fill("cp1252")
    press(page, "Open the table")
    expect(page.locator("#notice")).to_contain_text("1 of 2 rows")
    press(page, "Next case")
    add(page, "puddle no")
    assert saved(page, "case")["name"] == "Zoë (changed)"
    pick(page, "one.txt", b"Lamp=dark\n")
    expect_findings(page, "Lamp dark")


def test_a_report_has_its_case_and_prints_all_findings(visit, start):
    sensors = [f"Sensor {letter}" for letter in "ABCDEFGHIJKLMN"]
    model = mpe.Model.bayesian(
        {"Fan": ["ok", "stuck"]} | {name: ["<50", ">=50"] for name in sensors},
        {"Fan": ([], [0.9, 0.1])} | {name: (["Fan"], [[0.6, 0.4], [0.5, 0.5]]) for name in sensors},
    )
    page = visit(start(served={"fan": model}, roles={"fan": roles_of(model, ["Fan"])}))
    page.locator("#search").wait_for()
    rows = [["id", *sensors], ["Monday", *["20"] * 14], ["<b>Tuesday", "63.2", *["20"] * 13]]
    pick(page, "days.csv", "".join(",".join(row) + "\n" for row in rows).encode())
    expect(page.locator(".finding")).to_have_count(14)
    press(page, "Pin to compare")
    press(page, "Next case")
    expect(page.locator(".compare")).to_contain_text("Fan stuck")
    report = page.context.new_page()
    report.set_content(saved(page, "report"))
    report.emulate_media(media="print")
    printed = report.inner_text("body")
    report.close()
    assert printed.startswith("<b>Tuesday (fan)")
    assert "Sensor A = >=50 (measured 63.2)" in printed
    assert all(f"{name} = <50 (measured 20)" in printed for name in sensors[1:])
    assert "Pinned: Monday" in printed and "Sensor A\t20 (<50)\t63.2 (>=50)" in printed
