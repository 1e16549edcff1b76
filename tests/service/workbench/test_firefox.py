"""The main path in Firefox, which Playwright can drive only in a build of its own."""

import json
import os
import shutil
import socket

import pytest
from marionette_driver import Keys
from marionette_driver.marionette import Marionette

from tests.service.serving import PATIENCE, TOKEN, wait_until
from tests.service.workbench.browsing import EXAMPLES, ONLY_PUMP, leading_chance

NAMES = (os.environ.get("FIREFOX", "firefox"), "firefox-esr")
# The browser looks up no name, and so reaches nothing but the test's own service.
OFFLINE = {"network.dns.disabled": True, "network.proxy.type": 0, "network.trr.mode": 5}

pytestmark = pytest.mark.browser


@pytest.fixture
def firefox(tmp_path):
    if not (program := next(filter(None, map(shutil.which, NAMES)), None)):
        pytest.skip("this test needs Firefox: put it on PATH, or set FIREFOX to its path")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    downloads = {"browser.download.folderList": 2, "browser.download.dir": str(tmp_path)}
    driver = Marionette(
        app="fxdesktop",
        bin=program,
        port=port,
        headless=True,
        prefs=OFFLINE | downloads,
        workspace=str(tmp_path),
        gecko_log=str(tmp_path / "firefox.log"),
    )
    try:
        driver.start_session()
        driver.timeout.implicit = PATIENCE
        yield driver
    finally:
        driver.cleanup()


def test_a_case_is_entered_tried_saved_and_reopened(firefox, start, engine, tmp_path):
    def find(selector):
        return firefox.find_element("css selector", selector)

    def press(name):
        firefox.find_element("xpath", f"//button[.='{name}' and not(@disabled)]").click()

    def expect_answer(evidence):
        shown = "return document.querySelector('[aria-busy=false] .chance')?.textContent"
        chance = leading_chance(engine, evidence)
        wait_until(lambda: firefox.execute_script(shown) == chance)

    def saved(what, ending):
        press(f"Save {what}")
        file = tmp_path / f"pump.{ending}"
        wait_until(lambda: file.exists() and file.stat().st_size)
        return file

    firefox.navigate(f"{start(token=TOKEN, **ONLY_PUMP).url}/#token={TOKEN}")
    expect_answer({})
    find("#search").send_keys("temp hi", Keys.ENTER, "lamp lit", Keys.ENTER)
    evidence = {"Temperature": "high", "Lamp": "lit"}
    expect_answer(evidence)
    find("[title='Try Puddle = yes']").click()
    press("Keep")
    expect_answer(evidence := evidence | {"Puddle": "yes"})
    assert find(".node.seen").is_displayed()
    assert "Puddle = yes" in saved("report", "report.html").read_text("utf-8")
    case = saved("case", "case.json")
    assert json.loads(case.read_text())["evidence"] == evidence
    firefox.execute_script("document.getElementById('file').hidden = false")  # to take keys
    find("#file").send_keys(str(EXAMPLES / "pump.labelled.csv"))
    expect_answer({"Flow": "normal", "Temperature": "normal", "Puddle": "no"})
    find("#file").send_keys(str(case))
    expect_answer(evidence)
    firefox.refresh()
    expect_answer(evidence)
