"""axe-core finds no fault in any state of the page, and the focus can always be seen."""

import pytest
from axe_playwright_python.sync_playwright import Axe

from tests.service.serving import OVEN, TOKEN
from tests.service.workbench.browsing import ONLY_HARD, PHONE, PUMP, add, pick, press

AXE = Axe()
VIOLATIONS = """async () => (await axe.run({ resultTypes: ["violations"] })).violations.flatMap(
    ({ id, nodes }) => nodes.map((node) => `${id}: ${node.html} ${node.failureSummary}`))"""
HAS_RING = """[document.activeElement].every((focused) => focused !== document.body &&
    focused.matches(":focus-visible") && getComputedStyle(focused).outlineStyle !== "none" &&
    focused.getBoundingClientRect().height > 0)"""


def check(page, shown):
    page.locator(shown).first.wait_for()
    if not page.evaluate("'axe' in window"):
        page.evaluate(AXE.axe_script)
    assert page.evaluate(VIOLATIONS) == [], shown


@pytest.mark.parametrize(
    "device", [{}, {"color_scheme": "dark", **PHONE}], ids=["light", "dark phone"]
)
def test_each_state_of_a_case_is_accessible(visit, start, device):
    page = visit(
        start(token=TOKEN, served={"pump": PUMP, "oven": OVEN}), reduced_motion="reduce", **device
    )
    page.get_by_label("Token").fill("wrong")
    press(page, "Continue")
    check(page, "text=not accepted")
    page.get_by_label("Token").fill(TOKEN)
    press(page, "Continue")
    check(page, ".models")
    page.locator(".model").first.click()
    pick(page, "bad.csv", b"Nothing\n")
    check(page, ".notice.bad")
    press(page, "Choose the faults…")
    press(page, "Tick the 4 without causes")
    check(page, "dialog select")
    press(page, "Use 4 faults")
    pick(page, "log.csv", b"id,Lamp,Noise,Seal\na,dark,hum,tight\nb,dim,,\n")
    page.locator(".finding").first.wait_for()
    press(page, "Pin to compare")
    page.get_by_title("Try Puddle = yes").click()
    page.get_by_label("Against").select_option(index=2)
    page.locator(".node").first.wait_for()
    check(page, ".cards[aria-busy=false] .change")
    page.get_by_title("Change this finding").first.click()
    check(page, "dialog fieldset")
    press(page, "Cancel")
    add(page, "power off", "motor running")
    page.fill("#search", "flow low")
    check(page, ".conflict")
    page.fill("#search", "xyz")
    press(page, "Next case")
    check(page, "text=of the table can't be read")
    page.locator("#problem button").click()
    check(page, "dialog input")


def test_a_long_search_and_a_lost_connection_are_accessible(visit, start):
    page = visit(start(**ONLY_HARD))
    page.get_by_label("Time limit").select_option("60")
    page.click("#search")
    check(page, ".progress")
    page.fill("#search", "xyz")
    page.get_by_role("button", name="Stop").press("Enter")
    check(page, ".state.warn")
    assert page.evaluate(HAS_RING)
    page.route("**/queries/diagnose", lambda route: route.abort())
    add(page, "20 1")
    page.fill("#search", "xyz")
    check(page, "text=The connection is lost")


def test_the_focus_shows_after_its_control_has_gone(page):
    def use(control, then):
        control.press("Enter")
        page.locator(then).first.wait_for()
        assert page.evaluate(HAS_RING)

    def button(name):
        return page.get_by_role("button", name=name, exact=True)

    add(page, "temp high", "lamp lit", "noise hum", "flow low")
    use(page.get_by_title("Try Puddle = yes"), "text=No test is left")
    use(button("Take back"), ".deadline")
    use(page.get_by_title("Try Puddle = no"), "text=No test is left")
    use(button("Keep"), ".deadline")
    use(button("Clear"), "text=No findings yet")
    use(page.get_by_title("Choose another model"), ".models")
