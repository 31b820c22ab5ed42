"""Fixtures that open pages in real Chromium."""

import os
import shutil
from contextlib import ExitStack

import pytest
from playwright.sync_api import expect, sync_playwright

DESKTOP = {"width": 1440, "height": 900}
PHONE = {"width": 360, "height": 780}
HURRY = "{ const wait = setTimeout; setTimeout = (act, ms, ...rest) => wait(act, ms / 5, ...rest); }"
FITS = "[document.documentElement, ...document.querySelectorAll('.sheet')].every(e => e.scrollWidth <= e.clientWidth)"
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser(unavailable):
    chromium = os.environ.get("CHROMIUM") or shutil.which("chromium") or unavailable("chromium is not on PATH")
    offline = ["--disable-gpu", "--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=offline)


@pytest.fixture
def visit(browser):
    """Opens an address. The test fails if the page throws, breaks its own policy, or asks any other address."""
    faults = []
    with ExitStack() as pages:

        def open_page(url, viewport=DESKTOP, **options):
            site = url.partition("#")[0]
            page = browser.new_page(viewport=viewport, timezone_id="Europe/Paris", **options)
            pages.callback(page.close)
            page.on("pageerror", lambda error: faults.append(error.stack))
            page.on("console", lambda line: "Failed to load resource" in line.text or faults.append(line.text))
            page.on("request", lambda request: request.url.startswith(site) or faults.append(request.url))
            page.add_init_script(HURRY)
            page.goto(url)
            return page

        yield open_page
    assert not faults


def part(page, title):
    """A titled part of the open detail."""
    return page.locator("dialog section.part", has=page.get_by_role("heading", name=title, exact=True))


def search(page, query):
    page.get_by_role("searchbox").fill(query)
    page.keyboard.press("Enter")
