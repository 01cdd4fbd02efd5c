"""The migration gives stored mail the thread state that it would have got had it arrived today."""

from importlib import import_module
from pathlib import Path

import pytest
from django.apps import apps
from django.db import connection

from email_tools import migrations
from email_tools.models import OutboundMessage
from email_tools.outbox import changes
from inboxes.models import Inbox, Message, Thread, ThreadAddress
from tests.support.calls import ADA, BO, FROM
from tests.support.inprocess import SIGNING_SECRET, work
from tests.support.providers import event_for
from tests.support.threads import AUTOMATED, receive, reply, send

pytestmark = pytest.mark.every_database


FILLS = sorted(Path(migrations.__file__).parent.glob("*_fill_thread_*.py"))


def state():
    columns = (
        "inbox",
        "agent",
        "uid",
        "status",
        "automated",
        "last_activity_at",
        "open_since",
        "unanswered_at",
        "unanswered_verified",
    )
    return {
        "threads": set(Thread.objects.values_list(*columns)),
        "addresses": set(ThreadAddress.objects.values_list("thread__uid", "address", "agent_id")),
        "received": set(Message.objects.values_list("subject", "covered_by", "copy_of")),
        "sent": set(OutboundMessage.objects.values_list("uid", "covers_up_to", "withdrawn")),
    }


def test_the_filled_state_equals_the_live_one(new_agent, provider, monkeypatch):
    agent = new_agent(allowlist=["*"], key={"issues_tokens": True}, hourly_limit=100)

    def first(subject, **headers):
        return receive(agent, subject, In_Reply_To=None, **headers)

    def following(mail, subject, sender=ADA, **headers):
        return receive(agent, subject, sender, **{"In_Reply_To": mail.internet_message_id, **headers})

    first("Unanswered", Cc="Cy <CY@example.net>")
    Inbox.objects.update(trusted_authserv_id="mx.example.com")
    passed = {"Authentication_Results": "mx.example.com; dmarc=pass header.from=example.org"}
    following(first("Verified at first", **passed), "Forged")
    following(first("Unverified at first"), "Verified", **passed)
    first("Newsletter", **AUTOMATED)
    reply(agent, first("No Message-ID", Message_ID=None))
    send(agent, headers={"In-Reply-To": first("By header").internet_message_id})
    changes.cancel(reply(agent, first("Cancelled")))
    reply(agent.token(subscriber=ADA), following(following(first("Ada"), "Bo", BO), "Ada again"))
    answer = reply(agent, following(first("Earlier"), "Answered", BO))
    offers = [send(agent, cc=[BO]) for _ in range(3)]
    changes.cancel(send(agent))
    reply(agent, first("Bounced"), to="gone@example.org")
    work()
    [gone] = [sent for sent in provider.sent if sent.recipients == ["gone@example.org"]]
    agent.hook("events", *event_for(gone, "hard", "gone@example.org", SIGNING_SECRET))
    following(answer, "Our copy", FROM, Message_ID=answer.internet_message_id)
    following(offers[0], "Yes")
    following(offers[1], "Away", **AUTOMATED)
    live = state()

    # Forget everything that release 0.1 did not store.
    ThreadAddress.objects.all().delete()
    Thread.objects.filter(inbox=None).delete()
    Thread.objects.update(status="open", automated=False, last_activity_at=None, open_since=None)
    Thread.objects.update(unanswered_at=None, unanswered_verified=None)
    Message.objects.update(covered_by=None, copy_of=None)
    OutboundMessage.objects.update(covers_up_to=None, read_scope=None, withdrawn=None)
    for path in FILLS:
        migration = import_module(f"{migrations.__name__}.{path.stem}")
        monkeypatch.setattr(migration, "BATCH", 4)
        with connection.schema_editor() as editor:
            migration.fill(apps, editor)
    assert state() == live
