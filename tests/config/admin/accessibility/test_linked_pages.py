"""axe-core on every kind of page. The pages come from the admin's registry and links, so new ones count."""

from pathlib import Path
from urllib.parse import urlsplit

import axe_playwright_python
import pytest
from django.contrib.auth.models import User
from django.urls import resolve

from activity.models import Listener
from email_tools.models import OutboundMessage, Suppression
from integrations.admin.markup import page_of, url_of
from integrations.models import Agent, Guard
from tests.email_tools.mcp_oauth.assistant import Assistant
from tests.support.browser import PHONE, WIDE
from tests.support.calls import mail
from tests.support.visitor import admin_pages

pytestmark = pytest.mark.live

AXE = Path(axe_playwright_python.__file__).parent / "axe.min.js"
# A mail's own HTML is in a sandboxed frame, where no script runs. Only its colours differ in the dark theme.
FIND_FAULTS = """async (withSidebar) => {
  const context = { exclude: withSidebar ? [] : ["#nav-sidebar"] };
  const faults = [];
  for (const dark of [false, true]) {
    document.documentElement.classList.toggle("dark", dark);
    document.getAnimations().forEach((animation) => animation.finish());
    const runOnly = dark ? ["color-contrast", "link-in-text-block"] : undefined;
    const rules = { region: { enabled: false } }; // It is slow, and never serious.
    const options = { rules, iframes: false, preload: false, resultTypes: ["violations"], runOnly };
    const { violations } = await axe.run(context, options);
    for (const { id, nodes } of violations.filter(({ impact }) => ["serious", "critical"].includes(impact))) {
      const details = nodes.slice(0, 3).map((node) => `${node.html.slice(0, 200)} ${node.any[0]?.message}`);
      faults.push(`${id}${dark ? " (dark)" : ""}: ${details.join(" | ")}`);
    }
  }
  return faults;
}"""
# Unfold makes a control out of any element with a click handler. The filter's backdrop only closes it.
MOUSE_ONLY = """() =>
  [...document.querySelectorAll("#page [x-on\\\\:click]:not(#changelist-filter-close, input)")]
  .filter((element) => element.checkVisibility() && !element.matches("a[href], button, [tabindex]"))
  .map((element) => `only for a mouse: ${element.outerHTML.slice(0, 200)}`)"""


def one_url_for_each_view(admin):
    """Return the HTML pages that links lead to, and each registered model's list, form and newest row."""
    walked = admin.walk()
    urls = [
        url
        for url, response in walked.items()
        if "Content-Security-Policy" not in response and response["Content-Type"].startswith("text/html")
    ]
    for model in admin_pages():
        newest = model.objects.order_by("pk").last()
        urls += [url_of(model), url_of(model, "add"), *([page_of(newest)] if newest else [])]
    by_view = {}
    for url in urls:
        view = resolve(urlsplit(url).path).view_name
        if view not in by_view and (url in walked or admin.get(url).status_code == 200):
            by_view[view] = url
    return list(by_view.values())


def faults_of(page, with_sidebar=False):
    """The sidebar is the same everywhere, and takes long to check."""
    page.wait_for_function("!document.documentElement.hasAttribute('x-cloak')")
    found = [*page.evaluate(FIND_FAULTS, with_sidebar), *page.evaluate(MOUSE_ONLY)]
    page.set_viewport_size(PHONE)
    if not page.evaluate("document.documentElement.scrollWidth <= innerWidth"):
        found.append("it is wider than a phone")
    page.set_viewport_size(WIDE)
    return [f"{urlsplit(page.url).path}: {fault}" for fault in found]


def test_no_page_has_a_serious_fault(page, admin, give_agent):
    own = give_agent(admin, "apricot")
    Agent.objects.update(guard=Guard.HOLD)
    own.agent.receive(mail("A private matter"))
    own.agent.messages()
    held = own.agent.send(to="stranger@example.net", body_text="See https://elsewhere.example/a")
    Suppression.objects.create(address="gone@example.com")
    held_url = f"/admin/approvals/{OutboundMessage.objects.get(uid=held['message_id']).pk}/"
    assert "What the guard found" in admin.read(held_url)
    urls = [*one_url_for_each_view(admin), held_url, Assistant.register().consent_url()]
    assert len(urls) > 2 * len(admin_pages())
    page.add_init_script(path=AXE)
    faults = []
    for url in urls:
        page.goto(url)
        faults += faults_of(page)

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
        faults += faults_of(page)
    page.goto(url_of(OutboundMessage) + "?status=pending_approval")
    page.get_by_role("button", name="Filters").click()
    faults += faults_of(page)
    page.reload()
    page.get_by_role("button", name="admin@example.com").click()
    faults += faults_of(page, with_sidebar=True)
    page.set_viewport_size(PHONE)
    page.reload()
    faults += faults_of(page)
    page.context.clear_cookies()
    for url in ("/admin/login/", "/no-such-page", "/connect/link/expired"):
        page.goto(url)
        faults += faults_of(page)
    assert not faults, "\n".join(faults)
