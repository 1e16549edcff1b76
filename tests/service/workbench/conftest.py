"""A real Chromium, for the page of a real service."""

import os
import shutil
from contextlib import ExitStack

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.service.serving import PATIENCE
from tests.service.workbench.browsing import ONLY_PUMP

NAMES = (os.environ.get("CHROMIUM", "chromium"), "chromium-browser", "google-chrome")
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


@pytest.fixture(scope="module")
def browser():
    if not (chromium := next(filter(None, map(shutil.which, NAMES)), None)):
        pytest.skip("the workbench's tests need Chromium: put it on PATH, or set CHROMIUM to it")
    expect.set_options(timeout=1000 * PATIENCE)
    with sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium, args=OFFLINE)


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

    def open_page(client, link="", **device):
        context = stack.enter_context(browser.new_context(**device)) if device else desktop
        page = stack.enter_context(context.new_page())
        page.set_default_timeout(1000 * PATIENCE)
        page.on("pageerror", faults.append)
        page.on("console", note_error)
        page.on("request", lambda sent: client.url in sent.url or faults.append(sent.url))
        page.goto(client.url + link)
        return page

    with ExitStack() as stack:
        yield open_page
    assert not faults


@pytest.fixture
def page(visit, start):
    return visit(start(**ONLY_PUMP))
