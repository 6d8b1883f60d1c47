"""Tabs of Chromium, as fixtures."""

from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.programs import program

PATIENCE_MS = 60_000  # reached only when a test fails


@pytest.fixture(scope="module")
def chromium():
    path = program("chromium")
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-gpu"])


@contextmanager
def tab(chromium, **device):
    """The test fails if its page throws, breaks its own policy, or opens a dialog."""
    faults = []

    def on_console(message):
        if message.type == "error" and not message.text.startswith("Failed to load resource"):
            faults.append(message.text)

    # No time on a page may depend on the reader's own zone.
    with chromium.new_context(timezone_id="America/Denver", **device) as context:
        context.set_default_timeout(PATIENCE_MS)
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("dialog", lambda dialog: faults.append(dialog.message))
        page.on("console", on_console)
        yield page
    assert faults == []


@pytest.fixture
def page(chromium):
    with tab(chromium, viewport={"width": 1280, "height": 800}) as page:
        yield page


@pytest.fixture
def phone(chromium):
    screen = {"width": 390, "height": 844}
    with tab(chromium, viewport=screen, has_touch=True, is_mobile=True) as page:
        yield page
