"""Builds what the conversation page shows of each mail."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from django.db.models import Prefetch
from django.db.models.functions import Left

from email_tools.admin import mail_state, thread_mail
from email_tools.models import OutboundFile, OutboundMessage, Status
from email_tools.threads.conversation import Mail
from inboxes.models import Message
from integrations.admin import markup

# A longer text is cut. The mail's own page has the rest.
SHOWN_CHARACTERS = 5000


@dataclass(frozen=True)
class Entry:
    # "customer", "agent" or "colleague".
    side: str
    name: str
    address: str
    to: str
    cc: str
    at: datetime
    subject: str
    text: str
    is_cut: bool
    badges: list[str]
    url: str
    # The URL and the name of each attachment.
    files: list[tuple[str, str]]
    leaves_at: datetime | None = None
    waits_for_approval: bool = False
    problem: str = ""


def load(outlines: Sequence[Mail]) -> list[Entry]:
    """Return the entries of these mails, in the same order."""
    received = Message.objects.filter(pk__in=[mail.pk for mail in outlines if isinstance(mail, Message)])
    sent = OutboundMessage.objects.filter(
        pk__in=[mail.pk for mail in outlines if isinstance(mail, OutboundMessage)]
    ).prefetch_related("agent", Prefetch("files", OutboundFile.objects.defer("content").order_by("pk")))
    entries: dict[Mail, Entry] = {}
    for mail in received.defer("new_text").annotate(start=Left("new_text", SHOWN_CHARACTERS + 1)):
        entries[mail] = _received(mail, mail.start)
    for message in sent.defer("text", "html").annotate(start=Left("text", SHOWN_CHARACTERS + 1)):
        entries[message] = _sent(message, message.start)
    return [entries[mail] for mail in outlines if mail in entries]


def _received(mail: Message, text: str) -> Entry:
    marks = {"automated": mail.automated, "verified": mail.sender_verified, "test": mail.test}
    side = "colleague" if mail.is_outbound else "customer"
    return Entry(
        side="agent" if mail.copy_of else side,
        name=mail.from_name or mail.from_address or "(no sender)",
        address=mail.from_address if mail.from_name else "",
        to=", ".join(mail.to),
        cc=", ".join(mail.cc),
        at=thread_mail.time_of(mail),
        subject=mail.subject,
        text=text[:SHOWN_CHARACTERS],
        is_cut=mail.truncated or len(text) > SHOWN_CHARACTERS,
        badges=[markup.badge(word) for word, applies in marks.items() if applies],
        url=markup.page_of(mail),
        files=[(markup.page_of(mail, "file", file["part"]), file["filename"]) for file in mail.attachments],
        problem=mail.problem,
    )


def _sent(mail: OutboundMessage, text: str) -> Entry:
    return Entry(
        side="agent",
        name=mail.agent.name,
        address=mail.sender,
        to=mail.to_header,
        cc=", ".join(mail.cc),
        at=thread_mail.time_of(mail),
        subject=mail.subject,
        text=text[:SHOWN_CHARACTERS],
        is_cut=len(text) > SHOWN_CHARACTERS,
        badges=[mail_state.badges(mail)],
        url=markup.page_of(mail),
        files=[
            # A file that has not been fetched cannot be downloaded. The mail's page shows its URL.
            (
                markup.page_of(mail) if file.pending_url else markup.page_of(mail, "file", file.pk),
                file.filename,
            )
            for file in mail.files.all()
        ],
        leaves_at=mail.scheduled_at if mail.status == Status.SCHEDULED else None,
        waits_for_approval=mail.status == Status.PENDING_APPROVAL,
        problem="" if mail.status in (Status.SENT, Status.DELIVERED) else mail.reason,
    )
