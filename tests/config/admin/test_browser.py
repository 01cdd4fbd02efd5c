"""The admin's behaviour that depends on a browser: scripts, the keyboard and a phone's screen."""

import pytest
from django.contrib.sessions.models import Session
from playwright.sync_api import expect

from email_tools.models import OutboundMessage, Status
from inboxes.models import Inbox, Message
from integrations import vault
from integrations.admin.markup import page_of, url_of
from integrations.models import Agent, ApiKey, Integration
from tests.support.browser import PHONE, sign_in
from tests.support.calls import FROM
from tests.support.visitor import PASSWORD
from tests.support.waiting import until

pytestmark = pytest.mark.live


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def sees(page, text):
    expect(page.locator("body")).to_contain_text(text)


def statuses():
    return list(OutboundMessage.objects.filter(notice=False).order_by("pk").values_list("status", flat=True))


def tab_to(page, target):
    """Press Tab until the target has the focus. Each stop on the way must show that it has it."""
    target.wait_for()
    page.wait_for_load_state()  # The scripts that handle the keyboard have run.
    element = target.element_handle()
    for _ in range(100):
        page.keyboard.press("Tab")
        arrived, unmarked = page.evaluate(
            """(target) => {
              const focused = document.activeElement;
              const ringed = focused.id === "searchbar" ? focused.parentElement : focused;
              const marked = getComputedStyle(ringed).outlineStyle !== "none"
                || focused.matches("body, iframe");
              return [focused === target, marked ? "" : focused.outerHTML];
            }""",
            element,
        )
        assert unmarked == ""
        if arrived:
            return
    pytest.fail(f"Tab does not reach {target}")


def enter_on(page, target):
    tab_to(page, target)
    expect(target).to_be_enabled()
    page.keyboard.press("Enter")


def test_a_member_works_through_the_queue_on_a_phone_by_keyboard(page, member, give_agent):
    give_agent(member, "apricot").agent.send(subject="Second " + "x" * 150)
    sign_in(page, member)
    page.set_viewport_size(PHONE)
    page.goto("/admin/")
    enter_on(page, button(page, "Show or hide the menu"))
    expect(page.locator("#nav-sidebar :focus")).to_be_visible()
    enter_on(page, page.get_by_role("link", name="Approvals 2"))
    enter_on(page, page.get_by_role("link", name="Start reviewing"))
    expect(page.frame_locator("iframe").locator("b")).to_have_text("apricot")
    enter_on(page, page.get_by_role("link", name="Edit"))
    tab_to(page, page.get_by_label("Subject"))
    page.keyboard.type("Better\n")
    sees(page, "Saved.")
    enter_on(page, button(page, "Approve"))
    sees(page, "“Better”: Approved.")
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    page.once("dialog", lambda dialog: dialog.accept())
    enter_on(page, button(page, "Reject"))
    sees(page, "No mail waits for approval.")
    assert statuses() == [Status.QUEUED, Status.CANCELLED]


def test_filters_switches_and_logging_out_work_by_keyboard(page, admin, give_agent):
    agent = give_agent(admin, "apricot").agent.row
    page.goto(page_of(agent))
    enter_on(page, page.get_by_role("link", name="Skip to the content"))
    tab_to(page, page.locator("#id_active"))
    page.keyboard.press("Space")
    enter_on(page, button(page, "Save"))
    sees(page, "was saved")
    assert not Agent.objects.get().active

    page.goto(url_of(OutboundMessage))
    enter_on(page, button(page, "Filters"))
    expect(page.locator("#changelist-filter :focus")).to_be_visible()
    page.keyboard.press("Escape")
    expect(button(page, "Filters")).to_be_focused()
    expect(page.locator("#changelist-filter")).to_be_hidden()
    page.keyboard.press("Space")
    expect(page.locator("#changelist-filter :focus")).to_be_visible()
    enter_on(page, page.locator("#changelist-filter").get_by_role("link", name="Failed"))
    sees(page, "Nothing matches")
    enter_on(page, page.get_by_role("button", name="admin@example.com"))
    enter_on(page, button(page, "Log out"))
    expect(page.locator("#nav-sidebar")).to_have_count(0)


def test_reject_and_cancel_ask_first(page, admin, give_agent, new_agent):
    give_agent(admin, "apricot")
    new_agent().send(send_in="2 hours")
    questions = []
    page.on("dialog", lambda dialog: (questions.append(dialog.message), dialog.dismiss()))
    for mail, label in zip(
        OutboundMessage.objects.filter(notice=False).order_by("pk"), ("Reject", "Cancel"), strict=True
    ):
        page.goto(page_of(mail))
        button(page, label).click()
        assert questions.pop().startswith(f"{label} this mail?")
        expect(button(page, label)).to_be_enabled()
    assert statuses() == [Status.PENDING_APPROVAL, Status.SCHEDULED]


def test_a_double_click_sends_one_request(page, admin, give_agent):
    own = give_agent(admin, "apricot")
    own.agent.send(subject="Second")
    posts = []
    page.on("request", lambda request: request.method == "POST" and posts.append(request.url))
    page.goto(page_of(own.agent.inbox))
    button(page, "Test message").dblclick()
    sees(page, "test message")
    page.goto(f"{url_of(ApiKey, 'add')}?agent={own.agent.row.pk}")
    page.fill("#id_name", "backend")
    button(page, "Save").evaluate("(save) => { save.click(); setTimeout(() => save.click()); }")
    sees(page, "Copy this key now")
    assert len(posts) == 2 and Message.objects.filter(test=True).count() == 1

    # The next mail's page has come before the second click.
    page.goto(f"/admin/approvals/{own.waiting.pk}/")
    button(page, "Approve").click()
    sees(page, "Approved.")
    expect(button(page, "Approve")).to_be_enabled()
    button(page, "Approve").hover()
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)
    page.reload()
    assert len(posts) == 3 and statuses() == [Status.QUEUED, Status.PENDING_APPROVAL]


def test_an_error_gets_the_focus_even_in_a_hidden_field_and_the_typed_key_survives(page):
    page.goto(url_of(Integration, "add"))
    for name, value in {"name": "main", "from_address": FROM, "new_api_key": "typed-key"}.items():
        page.fill(f"#id_{name}", value)
    page.fill("#id_api_url", "not a URL")
    page.select_option("#id_provider", "sandbox")
    expect(page.locator("#id_api_url")).to_be_hidden()
    button(page, "Save").click()
    expect(page.locator("#id_api_url")).to_be_focused()
    page.fill("#id_api_url", "")
    page.select_option("#id_provider", "postmark")
    button(page, "Save").click()
    sees(page, "main was saved")
    assert vault.read(Integration.objects.get().api_key) == "typed-key"


def test_what_was_typed_is_back_after_a_new_login(page, new_agent):
    integration = new_agent().row.integration
    page.goto(page_of(integration))
    page.fill("#id_allowlist", "@example.org")
    page.fill("#id_new_api_key", "typed-key")
    Session.objects.all().delete()
    button(page, "Save").click()
    sees(page, "Your login had expired, so nothing was done.")
    assert "typed-key" not in page.evaluate("JSON.stringify(sessionStorage)")
    page.fill("#id_username", "admin")
    page.fill("#id_password", PASSWORD)
    button(page, "Log in").click()
    sees(page, "What you typed is back below, and is not saved yet. Enter the password or key again.")
    button(page, "Save").click()
    sees(page, "was saved")
    integration.refresh_from_db()
    assert integration.allowlist == ["@example.org"]


def test_the_result_of_a_connection_test_goes_when_a_field_changes(page):
    page.goto(url_of(Inbox, "add"))
    result, held = page.locator("#connection-result"), []
    connected = {"json": {"ok": True, "text": "Connected."}}
    page.route("**/add/", lambda route: held.append(route))

    def press_test():
        button(page, "Test connection").click()
        # Playwright runs the route's handler only during a call such as `inner_text`.
        until(lambda: result.inner_text() == "Connecting…" and held, "the request")

    for change in (
        lambda: page.select_option("#id_preset", "Fastmail"),
        button(page, "Use smtp.fastmail.com").click,
    ):
        press_test()
        held.pop().fulfill(**connected)
        expect(result).to_have_text("Connected.")
        change()
        expect(result).to_have_text("The form has changed since the last test.")

    press_test()
    page.fill("#id_username", "changed while the test runs")
    held.pop().fulfill(**connected)
    expect(button(page, "Test connection")).to_be_enabled()
    expect(result).to_have_text("The form has changed since the last test.")
