"""Using the page as a person would, and the models to use it on."""

import json
import re
from pathlib import Path

from playwright.sync_api import expect

import anytime_mpe as mpe
from anytime_mpe.questions.diagnosis.roles import roles_of
from tests.service.serving import PATIENCE, tangle

EXAMPLES = Path(__file__).parents[3] / "examples"
PUMP = mpe.load(EXAMPLES / "pump.bif")
ROLES = roles_of(PUMP, roles=EXAMPLES / "pump.roles.yaml")
ONLY_PUMP = {"served": {"pump": PUMP}, "roles": {"pump": ROLES}}
HARD = tangle()
ONLY_HARD = {"served": {"hard": HARD}, "roles": {"hard": roles_of(HARD, ["1*"])}}
PHONE = {"viewport": {"width": 390, "height": 844}, "has_touch": True, "is_mobile": True}


def add(page, *findings):
    for text in findings:
        page.fill("#search", text)
        page.press("#search", "Enter")


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def click_twice(control, has_moved):
    """A double click, between whose halves the page has time to change."""
    control.hover()
    for count in (1, 2):
        control.page.mouse.down(click_count=count)
        control.page.mouse.up(click_count=count)
        has_moved()


def pick(page, name, content):
    page.set_input_files("#file", {"name": name, "mimeType": "text/plain", "buffer": content})


def expect_findings(page, *texts):
    patterns = [re.compile(rf"^{re.escape(text)}( surprising| conflicts)?\s*$") for text in texts]
    expect(page.locator(".finding .edit")).to_have_text(patterns)


def leading_chance(engine, evidence, roles=ROLES):
    return f"{engine.diagnose(PUMP, evidence, PATIENCE, roles=roles).faults[0].probability:.1%}"


def expect_answer(page, engine, evidence, roles=ROLES):
    """The page's leading probability is the engine's for this evidence."""
    chance = leading_chance(engine, evidence, roles).replace("100.0", "100")
    expect(page.locator(".chance strong")).to_have_text(chance)
    expect(page.locator(".state")).to_contain_text("Exact")


def saved(page, what):
    with page.expect_download() as download:
        press(page, f"Save {what}")
    content = download.value.path().read_text("utf-8")
    return json.loads(content) if what == "case" else content


def open_case(page, case):
    pick(page, "saved.case.json", json.dumps(case).encode())
