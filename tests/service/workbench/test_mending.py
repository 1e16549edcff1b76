"""Troubleshooting on the page."""

import json

from playwright.sync_api import expect

from tests.service.workbench.browsing import add, pick, press, saved
from tests.service.workbench.test_accessibility import check


def test_the_pump_is_mended_from_complaint_to_report(page):
    step, done = page.locator(".step"), page.locator(".done li")

    def reply(name, then):
        expect(page.locator("#mending .cards")).to_have_attribute("aria-busy", "false")
        press(page, name)
        expect(step).to_have_text(then)

    add(page, "flow low")
    press(page, "Troubleshoot")
    expect(step).to_have_text("Test Puddle")
    reply("yes", "Repair Seal")
    check(page, ".cards[aria-busy=false] .tree")
    reply("Take back", "Test Puddle")
    reply("I can't do this", "Repair Filter")
    reply("low", "Repair Seal")
    page.reload()
    expect(done).to_have_count(3)
    reply("normal", "It is mended")

    report, history = saved(page, "report"), saved(page, "history")
    for text in ("could not test Puddle", "repaired Filter", "repaired Seal", "the goal is met"):
        assert text in report
    assert json.loads(history)["history"][-2:] == ["repair Seal", {"Flow": "normal"}]
    reply("Start again", "Test Puddle")
    assert "The whole policy" in saved(page, "the whole tree")
    page.get_by_text("Something else happened").click()
    page.select_option("#other-variable", "Filter")
    reply("Add", "Test Flow")
    pick(page, "pump.history.json", history.encode())
    expect(step).to_have_text("It is mended")
    press(page, "Diagnosis")
    expect(page.locator("#search")).to_be_visible()
