"""No page reports a success that did not happen, and nothing broken looks healthy."""

from datetime import timedelta

import pytest
from django.utils import timezone

from activity.models import Listener, Schedule, WebhookDelivery
from email_tools.models import Erasure, OutboundMessage
from email_tools.outbox import status
from email_tools.outbox.status_updates import status_transaction
from inboxes.models import Inbox, Message
from integrations import vault
from integrations.admin.markup import page_of, url_of
from integrations.models import Agent, ApiKey, Integration
from tests.support.calls import ADA, BO, mail
from tests.support.http import Reply, Server
from tests.support.inprocess import SIGNING_SECRET, apply, pass_time, work
from tests.support.visitor import document


def badges(visitor, model, **query):
    page = document(visitor.get(url_of(model), **query))
    return [badge.text for badge in page.xpath("//*[@id='result_list']//*[contains(@class, 'mw-badge')]")]


def links(visitor, url):
    return document(visitor.get(url)).xpath("//*[@id='main']//a/@href")


def shows(admin, row, word, text):
    """Check the row's list, its page and the front page."""
    assert badges(admin, type(row)) == [word]
    assert text in admin.read(page_of(row))
    assert text in admin.read("/admin/") and page_of(row) in links(admin, "/admin/")


def test_the_checklist_does_not_count_the_sandbox(admin, new_agent):
    def done():
        return [text for text, _, is_done in admin.get("/admin/").context["steps"] if is_done]

    demo = new_agent({"provider": "sandbox"})
    demo.send()
    work()
    assert done() == ["Add an inbox"]
    assert badges(admin, OutboundMessage) == ["delivered", "sandbox"]
    assert "did not leave Mailward" in admin.read(page_of(OutboundMessage.objects.get()))
    Integration.objects.update(provider="postmark")
    assert "Send a mail with that key" not in done()
    new_agent().send()
    work()
    assert "Send a mail with that key" in done()


def test_a_test_message_says_whether_a_listener_hears_of_it(admin, new_agent, listen):
    agent = new_agent()
    listen(agent, subject_contains="invoice")
    assert "No listener matches it" in admin.press(agent.inbox, "Test message")
    listen(agent)
    assert "a webhook is queued for 1 listener." in admin.press(agent.inbox, "Test message")


def test_check_key_tries_what_is_typed_and_saves_nothing(admin, new_agent, provider):
    integration = new_agent().row.integration
    stored = vault.read(integration.api_key)
    provider.routes["/server"] = Reply(200, {"Name": "Acme"})
    assert "The key works" in admin.check_key(integration, new_api_key=" typed-key ", name="renamed")
    assert "The key works" in admin.check_key(integration)
    used = [request.headers["X-Postmark-Server-Token"] for request in provider.requests]
    assert used == ["typed-key", stored]
    saved = Integration.objects.get()
    assert (saved.name, vault.read(saved.api_key)) == (integration.name, stored)
    with Server() as elsewhere:
        assert "Enter this again" in admin.check_key(integration, api_url=elsewhere.url)
        assert not elsewhere.requests


def test_check_key_works_before_the_first_save_and_only_for_admins(admin, member, provider):
    provider.routes["/server"] = Reply(200, {"Name": "Acme"})
    typed = {"provider": "postmark", "api_url": provider.url, "new_api_key": "k", "_test_connection": "1"}
    url, headers = url_of(Integration, "add"), {"Accept": "application/json"}
    assert admin.client.post(url, typed, headers=headers).json()["ok"]
    assert not admin.client.post(url, typed | {"provider": ""}, headers=headers).json()["ok"]
    assert member.client.post(url, typed, headers=headers).status_code == 403
    assert len(provider.requests) == 1 and not Integration.objects.exists()


@pytest.mark.parametrize(("kind", "path"), [("postmark", "/server"), ("resend", "/domains")])
def test_check_key_blames_the_url_only_for_a_strange_answer(admin, new_agent, provider, kind, path):
    integration = new_agent({"provider": kind}).row.integration
    for code, advice in ((429, "limits requests"), (503, "on its side"), (403, "the key"), (404, "API URL")):
        provider.routes[path] = Reply(code, {})
        answer = admin.check_key(integration, as_json=True)
        assert advice in answer and ("API URL" in answer) == (code == 404)


def test_a_schedule_whose_agent_is_off(admin, new_agent, endpoint):
    hook = {"name": "daily", "agent": new_agent().name, "url": endpoint.url, "secret_env": SIGNING_SECRET}
    apply(schedules=[{**hook, "cron": "0 8 * * *", "prompt": "Report"}])
    assert badges(admin, Schedule) == ["on"]
    Agent.objects.update(active=False)
    shows(admin, Schedule.objects.get(), "stopped", "Its agent is switched off, so it does not fire.")
    assert admin.get(page_of(Schedule.objects.get())).context["next_times"] == []
    assert badges(admin, ApiKey) == ["stopped"]


def test_a_listener_whose_inbox_is_off_or_gone(admin, new_agent, listen):
    listen(new_agent())
    assert badges(admin, Listener) == ["on"]
    Inbox.objects.update(active=False)
    shows(admin, Listener.objects.get(), "stopped", "Its inbox is switched off")
    Listener.objects.update(inbox_id=999)
    shows(admin, Listener.objects.get(), "stopped", "Its inbox was deleted")


def test_a_delivery_shows_that_it_is_retried_and_links_to_its_mail(admin, new_agent, listen, endpoint):
    agent = new_agent()
    listen(agent)
    agent.receive(mail())
    assert badges(admin, WebhookDelivery) == badges(admin, WebhookDelivery, status="pending") == ["pending"]
    endpoint.script = [Reply(0), Reply(500)]
    work()
    listener, delivery = Listener.objects.get(), WebhookDelivery.objects.get()
    assert badges(admin, WebhookDelivery, status="retrying") == ["retrying"]
    shows(admin, listener, "failing", "are being retried")
    assert {page_of(listener), page_of(Message.objects.get())} <= set(links(admin, page_of(delivery)))

    Listener.objects.update(active=False)
    assert (badges(admin, WebhookDelivery), badges(admin, Listener)) == (["stopped"], ["off"])
    assert "Switch it on first" in admin.press(delivery, "Replay")
    Listener.objects.update(active=True)
    pass_time(hours=25)
    work()
    shows(admin, listener, "failing", "was given up")


@pytest.mark.every_database
def test_a_mail_whose_to_address_was_dropped(admin, member, new_agent):
    new_agent(allowlist=["*"]).send(to=ADA, cc=[BO])
    work()
    with status_transaction() as updates:
        [sent] = updates.lock(OutboundMessage.objects.all())
        status.record_delivery_status(updates, sent, "failed", ADA, "Inactive recipient")
        status.record_delivery_status(updates, sent, "delivered", BO)
    assert badges(admin, OutboundMessage) == ["delivered", "recipient dropped"]
    assert f"It did not go to {ADA}." in admin.read(page_of(sent))
    assert f"Did not go to {ADA}" in admin.read("/admin/") and ADA not in member.read("/admin/")


def test_a_mail_that_is_being_retried(admin, new_agent, provider):
    provider.script = [Reply(503)]
    new_agent().send()
    work()
    assert badges(admin, OutboundMessage) == ["queued", "retrying"]


def test_a_revoked_key_that_is_still_in_use(admin, member, new_agent):
    agent = new_agent()
    admin.press(ApiKey.objects.get(), "Revoke")
    assert "Every call with this key is refused" in admin.read(page_of(ApiKey.objects.get()))
    assert "still calls" not in admin.read("/admin/")
    agent.try_send()
    assert f"still calls with the revoked API key {agent.name}" in admin.read("/admin/")
    assert "still calls" not in member.read("/admin/")


def test_an_agent_whose_integration_is_off(admin, new_agent):
    agent = new_agent().row
    Integration.objects.update(active=False)
    shows(admin, agent, "stopped", "It cannot send")


@pytest.mark.every_database
def test_an_inboxs_old_error_does_not_look_current(admin):
    now = timezone.now()
    inbox = Inbox.objects.create(name="box", kind="imap", host="imap.example.com")
    Inbox.objects.update(last_error="Wrong password.", last_checked_at=now, next_poll_at=now)
    shows(admin, inbox, "failing", f"Wrong password. ({now.day} {now:%b %Y, %H:%M} UTC)")
    Inbox.objects.update(next_poll_at=None)
    shows(admin, inbox, "checking", "A new poll is on its way")
    Inbox.objects.update(last_error="", next_poll_at=now - timedelta(hours=1))
    shows(admin, inbox, "overdue", "A poll has been due since")
    long_ago = {"last_error": "Wrong password.", "last_checked_at": now - timedelta(days=9)}
    for kind, active, word in (("imap", False, "off"), ("raw", True, "on"), ("resend", True, "on")):
        Inbox.objects.update(kind=kind, active=active, **long_ago)
        assert badges(admin, Inbox) == [word] and "Wrong password" not in admin.read("/admin/")
        assert "An earlier error, which may no longer apply: Wrong password." in admin.read(page_of(inbox))


def test_a_member_is_told_that_their_agents_mailbox_cannot_send(member, new_member, new_agent):
    agent = new_agent(owner="maria").row
    Integration.objects.update(provider="mailbox")
    assert f"Agent {agent.name}: It cannot send." in member.read("/admin/")
    assert "cannot send" not in new_member("otto").read("/admin/")


def test_an_erasure_that_has_failed(admin, member):
    Erasure.objects.create(kind=Erasure.Kind.PERSON)
    assert "erasure has failed" not in admin.read("/admin/")
    Erasure.objects.update(attempts=1)
    assert "erasure has failed" in admin.read("/admin/")
    assert "erasure has failed" not in member.read("/admin/")


def test_an_agent_whose_guard_holds_mail_is_not_said_to_need_no_approval(admin, new_agent):
    new_agent(guard="hold")
    assert "if the guard holds it" in admin.read(url_of(Agent))
