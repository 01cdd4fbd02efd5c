"""Builds the thread object that the thread tools return."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from email.utils import parseaddr
from typing import Literal

from django.db.models.functions import Left
from typing_extensions import TypedDict

from email_tools.models import OutboundFile, OutboundMessage
from email_tools.threads import conversation, thread_outline, thread_privacy
from email_tools.threads.conversation import Mail
from email_tools.threads.thread_outline import Outline
from email_tools.tools.results import HasFrom
from inboxes import access, labels, mime
from inboxes.models import Message, Thread
from integrations.auth.credentials import Caller
from integrations.lib.times import iso

PREVIEW_CHARS = 160
# These keep a page of threads small, whatever senders write.
MAX_PEOPLE = 10
MAX_FILE_NAMES = 10
MAX_SUBJECT_CHARS = 200
# How much of a sent mail's text is searched for its new text.
_SENT_TEXT_CHARS = 4000
# A URL and any brackets around it. A link detector would also take words such as "notes.md" for one.
_URL = re.compile(r"[<(\[]?(?<![a-z0-9])(?:[a-z][a-z0-9+]{0,20}://|www\.|mailto:)[^\s<>]*>?", re.IGNORECASE)


class LastMail(HasFrom):
    id: str
    direction: Literal["inbound", "outbound"]
    at: str
    preview: str
    attachments: list[str]


class ThreadSummary(TypedDict):
    id: str
    inbox: str | None
    subject: str
    status: str
    labels: list[str]
    people: list[str]
    count: int
    unread: bool
    automated: bool
    last: LastMail


@dataclass(frozen=True)
class _Body:
    new_text: str
    filenames: list[str]


def summaries(caller: Caller, threads: Sequence[Thread]) -> list[ThreadSummary]:
    """Describe these threads, in their order. One with no mail that the caller may read is left out."""
    return describe(caller, thread_outline.outlines(caller, threads))


def describe(
    caller: Caller, outlines: Sequence[Outline], preview_chars: int = PREVIEW_CHARS
) -> list[ThreadSummary]:
    """Describe each thread from its outline, with a number of queries that does not depend on how many."""
    bodies = _bodies([outline.mails[-1] for outline in outlines])
    inboxes = access.inboxes(caller).only("name", "labels", "address", "username").in_bulk()
    labelled = [outline.thread for outline in outlines]
    if (visible := thread_privacy.with_visible_labels(caller)) is not None:
        labelled = list(visible.filter(pk__in=[thread.pk for thread in labelled]))
    label_names = labels.of_threads(labelled, inboxes.values())
    ours = {address.lower() for inbox in inboxes.values() for address in (inbox.address, inbox.username)}
    if caller.agent.integration:
        ours |= {
            parseaddr(one)[1] for one in (caller.agent.sends_from, caller.agent.integration.from_address)
        }

    result: list[ThreadSummary] = []
    for outline in outlines:
        thread, mails = outline.thread, outline.mails
        caller.show(mails)  # `people` has the addresses of all of them.
        last, inbox = mails[-1], inboxes.get(thread.inbox_id)
        body = bodies.get(last, _Body("", []))  # Retention may have deleted it just now.
        result.append(
            {
                "id": str(thread.uid),
                "inbox": inbox.name if inbox else None,
                "subject": mails[0].subject[:MAX_SUBJECT_CHARS],
                "status": thread.status,
                "labels": label_names.get(thread.pk, []),
                "people": _people(mails, ours)[:MAX_PEOPLE],
                "count": outline.count,
                "unread": outline.unread,
                "automated": thread_privacy.is_automated(caller, outline),
                "last": {
                    "id": str(last.uid),
                    "direction": "inbound" if conversation.is_received(last) else "outbound",
                    "from": last.from_address if isinstance(last, Message) else last.sender,
                    "at": iso(last.shown_received_at if isinstance(last, Message) else last.created_at),
                    "preview": preview(body.new_text, preview_chars),
                    "attachments": body.filenames[:MAX_FILE_NAMES],
                },
            }
        )
    return result


def _bodies(mails: list[Mail]) -> dict[Mail, _Body]:
    """Load the new text and the file names of these mails."""
    bodies: dict[Mail, _Body] = {}
    received = Message.objects.filter(pk__in=[mail.pk for mail in mails if isinstance(mail, Message)])
    for message in received.only("new_text", "attachments"):
        bodies[message] = _Body(message.new_text, [file["filename"] for file in message.attachments])

    sent_ids = [mail.pk for mail in mails if isinstance(mail, OutboundMessage)]
    files = OutboundFile.objects.filter(message__in=sent_ids).order_by("pk")
    names = list(files.values_list("message_id", "filename"))
    sent = OutboundMessage.objects.filter(pk__in=sent_ids).only("subject")
    for mail in sent.annotate(start=Left("text", _SENT_TEXT_CHARS)):
        new_text = mime.new_text(mail.start, mail.subject)[0]
        bodies[mail] = _Body(new_text, [name for pk, name in names if pk == mail.pk])
    return bodies


def _people(mails: list[Mail], own_addresses: set[str]) -> list[str]:
    """Return the other side's addresses: first those who wrote, then those who were written to."""
    senders, recipients = [], []
    ours = {*own_addresses, ""}
    for mail in mails:
        if isinstance(mail, Message):
            if mail.is_outbound:
                ours.add(mail.from_address)
            senders.append(mail.from_address)
            recipients += [*mail.to, *mail.cc]
        else:
            ours.add(mail.sender)
            recipients += [*mail.to_addresses, *mail.cc]
    return [address for address in dict.fromkeys([*senders, *recipients]) if address not in ours]


def preview(text: str, length: int) -> str:
    """Return the start of the text on one line, without its URLs."""
    return " ".join(_URL.sub("", text).split())[:length].rstrip()
