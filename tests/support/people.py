"""Hands Mailward what a poll of a followed mailbox would, without a server and with exact times."""

from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from email_tools.outbox import last_look
from inboxes.ingest import Incoming, ingest
from inboxes.models import Folder, Inbox, Location, Message
from inboxes.signals import MailboxChanges, mailbox_changed
from tests.support.calls import ADA, FROM, mail
from tests.support.inprocess import work

# The config keys of a followed inbox that is never polled.
FOLLOWED = {"kind": "imap", "host": "imap.example.com", "username": FROM, "password_env": "x", "sync": "read"}


def ago(seconds):
    """Return a time in whole seconds, as IMAP gives it."""
    return timezone.now().replace(microsecond=0) - timedelta(seconds=seconds)


def _references(answered):
    return {"In_Reply_To": answered.internet_message_id} if answered else {}


def question(subject, after=None, *, at=None, sender=ADA, body="Hello", **headers):
    """A mail in the main folder."""
    return Incoming(mail(subject, body, sender, **{**_references(after), **headers}), arrived=at)


def answer(subject, after=None, *, at=None, body="Done", **headers):
    """A person's mail in the Sent folder."""
    raw = mail(subject, body, FROM, **{"To": ADA, **_references(after), **headers})
    return Incoming(raw, outbound=True, arrived=at)


def poll(agent, *incoming):
    """Store the mails one after the other, as one poll would, and return the last."""
    inbox, stored = agent.inbox, None
    for one in incoming:
        [stored] = ingest(inbox, [one])
        if not one.outbound:
            _locate(stored)
    Inbox.objects.filter(pk=inbox.pk).update(last_checked_at=timezone.now())
    return stored


def _locate(message):
    folder, _ = Folder.objects.get_or_create(inbox_id=message.inbox_id, name="INBOX", role="main")
    Location.objects.get_or_create(message=message, folder=folder, validity=1, uid=message.pk)


def change(agent, **changes):
    """Report what people did. The arguments are those of MailboxChanges."""
    with transaction.atomic():
        Location.objects.filter(message__in=changes.get("left", [])).delete()
        for message in changes.get("returned", []):
            _locate(message)
        mailbox_changed.send(Message, inbox=agent.inbox, changes=MailboxChanges(**changes))


def work_after_a_look(agent):
    """Send what is due, just after a poll that found nothing."""
    last_look.record_look(agent.inbox, timezone.now())
    work()
