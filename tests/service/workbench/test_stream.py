from playwright.sync_api import expect

from tests.service.workbench.browsing import EXAMPLES, pick, press


def test_a_table_is_stepped_through_from_its_first_row_to_an_alarm(visit, start):
    page = visit(start(served={}))
    expect(page.locator(".dropzone")).to_be_visible()
    page.set_input_files("#file", EXAMPLES / "conveyor.xdsl")
    expect(page.locator("#stream")).to_contain_text("Follow this dynamic network")
    pick(page, "day.csv", (EXAMPLES / "conveyor.csv").read_bytes())

    expect(page.locator("#notice")).to_contain_text("'time' names no variable")
    press(page, "Stream options…")
    page.get_by_label("Column that names each case").fill("time")
    press(page, "Open the stream")
    expect(page.locator("#step h2")).to_have_text("Step 479 (13:59)")
    page.get_by_label("Row", exact=True).press("Home")
    press(page, "Next alarm")

    belt = page.locator("li.lane", has_text="Belt = slack")
    expect(page.locator("#step h2")).to_have_text("Step 134 (08:14)")
    expect(belt).to_contain_text("96.1% alarm")
    assert belt.locator(".raised").get_attribute("d") == "M0 100H134V0H190V100H480V100Z"
    press(page, "Previous step")
    expect(belt).not_to_contain_text("alarm")
    press(page, "Play")
    expect(page.locator("#step")).to_contain_text("Alarms: ")
