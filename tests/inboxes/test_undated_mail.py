"""Scanners send different mails under one Message-ID, with no Date."""

import hashlib
import time
from datetime import timedelta

import pytest
from django.utils import timezone

from config.ops import retention
from inboxes.ingest import Incoming, ingest
from inboxes.models import Cursor, Message
from tests.inboxes.sync.test_polling import poll
from tests.support.calls import ADA, mail

ID = "<scan@example.org>"
IDENTITY_IN_0_1 = hashlib.sha256(f"{ID}\n{ADA}\n".encode()).hexdigest()


def scan(text):
    return mail("Scan", text, Message_ID=ID, Date=None)


def texts(agent):
    return [message["new_text"] for message in reversed(agent.messages())]


def test_the_content_tells_undated_mails_apart(new_agent):
    agent = new_agent()
    for raw in (scan("one"), scan("two"), b"Received: by relay\n" + scan("one").replace(b"\r\n", b"\n")):
        agent.receive(raw)
    assert texts(agent) == ["one", "two"]


def test_the_size_tells_apart_those_that_are_too_large_to_fetch(new_agent):
    inbox = new_agent().inbox
    heads = [Incoming(scan(""), problem="Too large.", size=size) for size in (1 << 26, 1 << 27, 1 << 26)]
    assert len(ingest(inbox, heads)) == 2


@pytest.mark.parametrize(("pruned", "expected"), [(False, ["one", "two"]), (True, ["two"])])
def test_mail_stored_by_release_0_1_is_still_recognised(new_agent, pruned, expected):
    agent = new_agent()
    agent.receive(scan("one"))
    Message.objects.update(identity=IDENTITY_IN_0_1, received_at=timezone.now() - timedelta(days=9))
    if pruned:
        assert retention.prune(days=5) == 1
    for text in ("one", "two", "one", "two"):
        agent.receive(scan(text))
    assert texts(agent) == expected


@pytest.mark.parametrize("first_polled_by_0_1", [False, True])
def test_a_renumbered_folder_gives_only_the_new_ones(new_agent, dovecot, mailbox, first_polled_by_0_1):
    agent, user = new_agent(inbox=mailbox | {"backfill": 1}), mailbox["username"]
    for text in ("left behind", "stored"):
        dovecot.deliver(user, scan(text), time.time() - 86400)
    poll(agent)
    if first_polled_by_0_1:
        Message.objects.update(identity=IDENTITY_IN_0_1)
        Cursor.objects.update(history=hashlib.sha256(f"{IDENTITY_IN_0_1} ".encode()).digest()[:8])
    dovecot.deliver(user, scan("new"), time.time() + 60)
    dovecot.reset_uidvalidity(user, 1)
    poll(agent)
    assert texts(agent) == ["stored", "new"]


@pytest.mark.parametrize("date", ["unknown", "0"])
@pytest.mark.parametrize("history", ["new", "stored by 0.1", "stored by 0.1 and pruned"])
def test_an_unreadable_date_counts_as_no_date(new_agent, date, history):
    agent = new_agent()
    headers = f"Received: by relay; Tue, 10 Mar 2026 09:00:00 +0100\r\nDate: {date}\r\n".encode()
    agent.receive(headers + scan("one"))
    if "0.1" in history:
        Message.objects.update(identity=hashlib.sha256(f"{ID}\n{ADA}\n{date}".encode()).hexdigest())
    if "pruned" in history:
        Message.objects.update(received_at=timezone.now() - timedelta(days=9))
        assert retention.prune(days=5) == 1
    for text in ("one", "two", "two"):
        agent.receive(headers + scan(text))
    assert texts(agent) == (["two"] if "pruned" in history else ["one", "two"])
