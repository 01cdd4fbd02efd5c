"""Each kind of page apart from lists and add forms. They come from links, so new ones count."""

from urllib.parse import urlsplit

import pytest
from django.urls import resolve

from email_tools.models import OutboundMessage
from integrations.admin.markup import page_of
from tests.config.admin.accessibility.checks import faults_of, lists_and_add_forms
from tests.email_tools.mcp_oauth.assistant import Assistant
from tests.support.visitor import admin_pages

pytestmark = pytest.mark.live


def one_url_for_each_view(admin):
    """Return the HTML pages that links lead to, and the page of each registered model's newest row."""
    walked = admin.walk()
    urls = [
        url
        for url, response in walked.items()
        if "Content-Security-Policy" not in response and response["Content-Type"].startswith("text/html")
    ]
    for model in admin_pages():
        newest = model.objects.order_by("pk").last()
        urls += [page_of(newest)] if newest else []
    by_view = {}
    for url in urls:
        view = resolve(urlsplit(url).path).view_name
        if view not in by_view and (url in walked or admin.get(url).status_code == 200):
            by_view[view] = url
    return list(by_view.values())


def test_no_page_has_a_serious_fault(page, axe, admin, own):
    held_url = f"/admin/approvals/{OutboundMessage.objects.get(subject='Held').pk}/"
    assert "What the guard found" in admin.read(held_url)
    checked_elsewhere = lists_and_add_forms()
    urls = [url for url in one_url_for_each_view(admin) if url not in checked_elsewhere]
    assert len(urls) > len(admin_pages())
    faults = []
    for url in (*urls, held_url, Assistant.register().consent_url()):
        page.goto(url)
        faults += faults_of(axe)
    assert not faults, "\n".join(faults)
