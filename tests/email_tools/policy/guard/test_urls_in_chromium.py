"""Whatever Chromium tries to load, the URL finder must have found. No request leaves the browser."""

import random
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import sync_playwright

from email_tools.policy.guard.urls import untrusted_loads
from tests.email_tools.policy.guard.awkward_html import LOADING
from tests.support.browser import OFFLINE
from tests.support.needs import program

pytestmark = pytest.mark.slow

TRUSTED = ["docs.example.com"]
WEBMAIL = "http://webmail.example.com"
# Every request is aborted. These also stop what cannot be intercepted, such as a DNS prefetch.
NO_NETWORK = ["--host-resolver-rules=MAP * ~NOTFOUND", "--no-proxy-server"]
PIECES = [
    *"<>\"'`\\/=&#;,:@()%{} \t\n\r\f\x0b\xa0",
    *("<!--", "-->", "/*", "*/", "<svg>", "<math>", "<style>", "</style>", "<noscript>", "<![CDATA[", "]]>"),
    *("&#9;", "&quot;", "\\9 ", "\\\n", "cid:a", "data:image/png,", "url(#a)", "https://docs.example.com/"),
]


@pytest.fixture(scope="module")
def browser():
    chromium = program("chromium", "chromium")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=[*OFFLINE, *NO_NETWORK])
        yield browser
        browser.close()


def loading_from_strangers(browser, documents):
    """Render each document in a frame, and return those that asked an untrusted host for something."""
    page, loading = browser.new_page(), set()
    bodies = {f"{WEBMAIL}/mail/{number}": html for number, html in enumerate(documents)}
    frames = "".join(f'<iframe name="{url}" src="{url}" height="20" width="20"></iframe>' for url in bodies)

    def intercept(route):
        url, frame = route.request.url, route.request.frame
        if (body := {f"{WEBMAIL}/": frames, **bodies}.get(url)) is not None:
            route.fulfill(body=body, content_type="text/html; charset=utf-8")
            return
        # A `cid:` URL has no host.
        if urlsplit(url).hostname not in [*TRUSTED, urlsplit(WEBMAIL).hostname, None]:
            while frame.parent_frame != page.main_frame:
                frame = frame.parent_frame
            loading.add(bodies[frame.name])
        route.abort()

    page.route("**/*", intercept)
    page.goto(f"{WEBMAIL}/", wait_until="networkidle", timeout=120_000)
    page.close()
    return loading


def test_the_finder_reports_each_document_that_loads_something(browser):
    loading = loading_from_strangers(browser, LOADING)
    assert [html for html in loading if not untrusted_loads(html, TRUSTED)] == []
    # The others are for other clients. If few loaded, this test would prove nothing.
    assert len(loading) > 0.85 * len(LOADING)


def damaged_until_they_pass(count, seed):
    """Make random edits to the awkward documents, and return those in which the finder sees no load."""
    chance, passing = random.Random(seed), {}
    while len(passing) < count:
        html = chance.choice(LOADING)
        for _ in range(chance.randint(1, 3)):
            at = chance.randrange(len(html))
            html = html[:at] + chance.choice(PIECES) + html[at + chance.randint(0, 1) :]
        if not untrusted_loads(html, TRUSTED):
            passing[html] = None
    return list(passing)


def test_what_the_finder_lets_through_loads_nothing(browser):
    assert loading_from_strangers(browser, damaged_until_they_pass(60, seed=1)) == set()
