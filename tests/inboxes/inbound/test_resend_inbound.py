from datetime import UTC, datetime, timedelta

import pytest

from inboxes.inbound import pending_fetches
from inboxes.models import Message, PendingFetch
from tests.inboxes.inbound.test_push import DATE, ID, RAW, as_read
from tests.support.calls import ADA, BO, FROM, generate_secret, refused
from tests.support.http import Reply
from tests.support.inprocess import SIGNING_SECRET, logged, pass_time, work
from tests.support.providers import signed

PATH = "/emails/receiving/mail-1"
FIELDS = {"from": ADA, "to": [FROM], "cc": [BO], "reply_to": [BO], "subject": "Grüße", "message_id": ID}


@pytest.fixture
def agent(new_agent):
    return new_agent({"provider": "resend"}, {"kind": "resend", "address": FROM})


@pytest.fixture
def held(provider, files):
    """Resend has the raw mail, on another host."""
    files.routes["/raw"] = Reply(200, RAW)
    provider.routes[PATH] = Reply(200, FIELDS | {"raw": {"download_url": files.url + "raw"}})


def received_event(to=FROM, email_id="mail-1", type="email.received"):
    return {"type": type, "data": {"email_id": email_id, "to": [to]}}


def post_event(agent, event):
    assert agent.hook("inbound", *signed(SIGNING_SECRET, event)).status_code == 200


def test_the_event_is_stored_and_a_worker_fetches_the_mail_once(agent, new_agent, provider, files, held):
    post_event(agent, received_event())
    post_event(agent, received_event())
    assert (PendingFetch.objects.count(), provider.requests, agent.messages()) == (1, [], [])
    work()
    post_event(agent, received_event())
    work()
    [asked], [download] = provider.requests, files.requests
    assert asked.headers["Authorization"].startswith("Bearer ") and "Authorization" not in download.headers
    (raw := new_agent()).receive(RAW)
    assert as_read(agent) == as_read(raw)


def test_without_a_raw_mail_its_parts_give_the_same_message(agent, new_agent, provider, files):
    headers = {"from": f'"Quill, Zoë" <{ADA}>', "date": DATE, "precedence": "bulk"}
    file = {"id": "f", "filename": "Maße.txt", "content_type": "text/plain"}
    parts = {"text": "Zwei Stück, bitte.", "html": None, "raw": None, "headers": headers}
    provider.routes[PATH] = Reply(200, FIELDS | parts | {"attachments": [file]})
    provider.routes[f"{PATH}/attachments"] = Reply(200, {"data": [file | {"download_url": files.url + "f"}]})
    files.routes["/f"] = Reply(200, b"3 x 4\r\n")
    post_event(agent, received_event())
    work()
    (raw := new_agent()).receive(RAW)
    assert as_read(agent) == as_read(raw)


def test_only_a_fresh_signature_with_the_inboxs_secret_counts(agent):
    body, headers = signed(SIGNING_SECRET, received_event())
    for post in (
        (body, {}),
        (body.replace(b"mail-1", b"mail-2"), headers),
        signed(generate_secret(), received_event()),
        signed(SIGNING_SECRET, received_event(), datetime.now(UTC) - timedelta(hours=1)),
    ):
        refused(agent.hook("inbound", *post), 401, "unauthenticated")
    assert not PendingFetch.objects.exists()


def test_other_events_are_ignored_and_a_received_event_needs_an_id(agent):
    post_event(agent, received_event(type="email.sent"))
    refused(
        agent.hook("inbound", *signed(SIGNING_SECRET, received_event(email_id=""))), 400, "invalid_arguments"
    )
    assert not PendingFetch.objects.exists()


@pytest.mark.parametrize(("status", "message"), [(503, "could not be fetched"), (401, "full access")])
def test_a_failed_fetch_says_why_and_is_tried_again(agent, provider, held, status, message):
    good, provider.routes[PATH] = provider.routes[PATH], Reply(status, {"message": "No"})
    post_event(agent, received_event())
    work()
    waiting = PendingFetch.objects.get()
    assert waiting.due_at >= waiting.created_at + timedelta(seconds=5)
    pass_time(seconds=6)
    work()
    assert message in agent.inbox.last_error and len(logged("inbox.poll_failed")) == 1
    provider.routes[PATH] = good
    pass_time(minutes=15)
    work()
    assert (agent.subjects(), agent.inbox.last_error) == (["Grüße"], "")


@pytest.mark.every_database
def test_a_mail_that_is_gone_blocks_no_other_and_is_given_up_in_the_end(agent, held):
    post_event(agent, received_event(email_id="gone"))
    post_event(agent, received_event())
    work()
    assert agent.subjects() == ["Grüße"] and agent.inbox.last_error
    pass_time(days=31)
    work()
    assert not PendingFetch.objects.filter(due_at__isnull=False).exists()


@pytest.mark.every_database
def test_a_mail_over_the_limit_is_listed_by_its_headers(agent, held, monkeypatch):
    monkeypatch.setattr(pending_fetches, "MAX_MAIL_BYTES", len(RAW) - 1)
    post_event(agent, received_event())
    work()
    assert agent.subjects() == ["Grüße"] and "larger than" in Message.objects.get().problem


@pytest.mark.every_database
def test_mail_for_a_sibling_inbox_is_left_to_it(agent, new_agent):
    sibling = new_agent(inbox={"kind": "resend", "integration": agent.name, "address": "sales@example.com"})
    for inbox in (agent, sibling):
        post_event(inbox, received_event("Sales <SALES@example.com>", "for-sales"))
    post_event(agent, received_event("unknown@example.com", "for-nobody"))
    stored = set(PendingFetch.objects.values_list("inbox__name", "email_id"))
    assert stored == {(sibling.name, "for-sales"), (agent.name, "for-nobody")}
