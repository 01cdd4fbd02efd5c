"""Chromium in front of an admin that runs in the test process, which is much quicker than `mailward up`."""

import os
import shutil
from unittest import mock

import pytest
from django.conf import settings
from django.test.testcases import LiveServerThread

from tests.support.needs import program

OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
PATIENCE_MS = 60_000
PHONE = {"width": 375, "height": 700}
WIDE = {"width": 1400, "height": 900}


def chromium():
    """Return the path of Chromium's headless build, which takes a third of the CPU, or else of Chromium."""
    return shutil.which("chromium-headless-shell") or program("chromium", "chromium-headless-shell")


@pytest.fixture(scope="module")
def browser_context():
    """One server and one browser for all tests of a module."""
    # Slow to import, and every test run loads this module.
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=PATIENCE_MS)
    executable = chromium()
    server = LiveServerThread("127.0.0.1", static_handler=lambda application: application)
    server.daemon = True
    server.start()
    server.is_ready.wait()
    url = f"http://127.0.0.1:{server.port}"
    # Playwright keeps an event loop in this thread, and Django would refuse every query because of it.
    with mock.patch.dict(os.environ, DJANGO_ALLOW_ASYNC_UNSAFE="1"), sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=executable, args=OFFLINE)
        context = browser.new_context(base_url=url, viewport=WIDE, reduced_motion="reduce")
        context.set_default_timeout(PATIENCE_MS)
        yield context
        browser.close()
    server.terminate()


@pytest.fixture
def page(browser_context, admin):
    """A tab in which `admin` is signed in. The test fails if a script on a page throws an error."""
    tab, faults = browser_context.new_page(), []
    tab.on("pageerror", lambda error: faults.append(str(error)))
    sign_in(tab, admin)
    yield tab
    tab.close()
    assert faults == []


def resize(page, size):
    """Change the window's size, and wait for the frames in which Unfold's scripts adjust their widths."""
    page.set_viewport_size(size)
    page.evaluate("async () => { for (const _ of [1, 2]) await new Promise(requestAnimationFrame); }")


def sign_in(page, visitor):
    name = settings.SESSION_COOKIE_NAME
    cookie = {"name": name, "value": visitor.client.cookies[name].value, "domain": "127.0.0.1", "path": "/"}
    page.context.add_cookies([cookie])
