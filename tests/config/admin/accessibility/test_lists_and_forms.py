"""Each registered model's list and add form, and the pages that no link leads to."""

import pytest
from django.contrib.auth.models import User

from activity.models import Listener, Schedule
from email_tools.models import OutboundMessage
from inboxes.models import Inbox
from integrations.admin.markup import page_of, url_of
from integrations.models import Agent, ApiKey, Integration
from tests.config.admin.accessibility.checks import faults_of, lists_and_add_forms
from tests.support.browser import PHONE
from tests.support.visitor import admin_pages

pytestmark = pytest.mark.live


def test_no_page_has_a_serious_fault(page, axe, own):
    faults, opened = [], 0
    for url in lists_and_add_forms():
        status = page.goto(url).status
        if status != 403 or not url.endswith("/add/"):  # Nobody adds rows to some tables.
            assert status == 200, url
            faults += faults_of(axe)
            opened += 1
    assert opened > len(admin_pages())

    # Pages that only a click leads to.
    for url, label in (
        (url_of(Listener, "add"), "Save"),
        (url_of(User, "add"), "Save"),
        ("/admin/inboxes/inbox/connect/", "Connect"),
        (page_of(own.agent.inbox), "Test message"),
    ):
        page.goto(url)
        with page.expect_navigation():
            page.get_by_role("button", name=label, exact=True).click()
        faults += faults_of(axe)
    page.goto(url_of(OutboundMessage) + "?status=pending_approval")
    page.get_by_role("button", name="Filters").click()
    faults += faults_of(axe)
    page.reload()
    page.get_by_role("button", name="admin@example.com").click()
    faults += faults_of(axe)
    page.set_viewport_size(PHONE)
    page.reload()
    faults += faults_of(axe)
    page.context.clear_cookies()
    for url in ("/admin/login/", "/no-such-page", "/connect/link/expired"):
        page.goto(url)
        faults += faults_of(axe)
    assert not faults, "\n".join(faults)


def test_long_names_do_not_make_a_form_wider_than_a_phone(page, own):
    models = (Agent, ApiKey, Inbox, Integration, Listener, Schedule)
    for model in models:
        model.objects.update(name="m" * 100)
    page.set_viewport_size(PHONE)
    too_wide = []
    for model in models:
        page.goto(page_of(model.objects.get()))
        if page.evaluate("document.documentElement.scrollWidth > innerWidth"):
            too_wide.append(model)
    assert too_wide == []


def test_a_style_that_has_passed_hides_no_fault_on_a_later_page(page, axe):
    page.goto("/no-such-page")

    def faults(background):
        page.set_content(
            f"""<html lang="en"><title>Text</title>
            <main style="background: {background}"><p style="color: black">Some text</p></main>"""
        )
        return [fault.partition(":")[0] for fault in axe.serious_faults()]

    assert faults("white") == []
    assert faults("#222") == ["color-contrast (light)", "color-contrast (dark)"]
