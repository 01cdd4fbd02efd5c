"""The thread pages in Chromium."""

import pytest
from playwright.sync_api import expect

from activity.models import Activity
from inboxes.models import Inbox, Message, Thread
from integrations.admin.markup import page_of, url_of
from integrations.models import Agent, ApiKey, Integration
from tests.support import threads
from tests.support.axe import Axe
from tests.support.browser import PHONE, WIDE, resize

pytestmark = pytest.mark.slow

LONG = "x" * 60
OVERFLOWS = """[...document.querySelectorAll('html, #main, #result_list, .mw-card')].some(
    one => one.scrollWidth > one.clientWidth + 1 || one.getBoundingClientRect().right > innerWidth + 1)"""


def test_a_person_finds_reads_labels_and_closes_a_conversation(page, new_agent):
    agent = new_agent(inbox={"labels": ["Refund", LONG]}, allowlist=["*"])
    first = threads.start(agent, "Broken lamp", "Zoë Müller <zoe@example.org>", body="It is cracked")
    threads.reply(agent, first, body_text="A new one is coming")
    long = threads.start(agent, LONG * 5, f"{LONG * 3} <{LONG}@{LONG}.example>", body=LONG * 9)
    answer = threads.reply(agent, long, to=f"{LONG}@{LONG}.example", subject=LONG * 3)
    agent.call("update_thread", id=str(long.uid), add_labels=[LONG])

    axe = Axe(page)
    page.goto("/admin/")
    page.locator("#nav-sidebar").get_by_role("link", name="Threads").click()
    page.locator("#searchbar").fill("MÜLLER")
    with page.expect_navigation():
        page.keyboard.press("Enter")
    expect(page.locator("#result_list tbody tr")).to_have_count(1)
    assert axe.serious_faults() == []
    page.get_by_role("link", name="Broken lamp").click()
    expect(page.locator("#conversation .mw-text")).to_have_text(["It is cracked", "A new one is coming"])
    page.get_by_role("button", name="Refund").press("Enter")
    expect(page.get_by_role("button", name="Refund")).to_have_attribute("aria-pressed", "true")
    page.locator("#main").get_by_role("button", name="Close", exact=True).press("Enter")
    expect(page.locator("#thread-status")).to_have_text("done")
    assert axe.serious_faults() == []
    summary = threads.summary(agent, first)
    assert (summary["status"], summary["labels"]) == ("done", ["Refund"])

    for model in (Agent, Inbox, Integration, ApiKey):
        model.objects.update(name=LONG + "y" * 40)
    lists = [
        url_of(model)
        for model in (Thread, Message, type(answer), Activity, Agent, Inbox, Integration, ApiKey)
    ]
    too_wide = []
    for url in (*lists, page_of(Thread.objects.get(uid=long.thread_id)), page_of(long), page_of(answer)):
        page.goto(url)
        for size in (PHONE, WIDE):
            resize(page, size)
            too_wide += [(url, size)] if page.evaluate(OVERFLOWS) else []
    assert too_wide == []
