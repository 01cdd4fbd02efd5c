"""Stores received mail.

All mail enters through `ingest`, whether it was polled, posted to a webhook, delivered by the sandbox or
made as a test. `inboxes.routing` first decides which inboxes get a mail that was polled or posted.
"""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from django.db import transaction
from django.utils import timezone

from activity.log import Entry, record_all
from activity.models import Activity
from activity.webhooks.matching import Received
from inboxes import erased, identities, mime, order, relays, threads
from inboxes.access import facts_for_run, index_recipients
from inboxes.dkim_keys import DkimKeys
from inboxes.models import Content, Inbox, Message
from inboxes.search import index
from inboxes.signals import mail_stored, threading_sent_mail
from integrations.lib import addresses
from integrations.lib.bulk_insert import bulk_insert
from integrations.lib.db import lock

MAX_MAIL_BYTES = 50 << 20


@dataclass(frozen=True)
class Incoming:
    """A raw mail that is about to be stored, and how it reached us."""

    raw: bytes
    # True for mail that was in the mailbox before its first poll.
    backfill: bool = False
    test: bool = False
    # If set, only the headers are read, and the mail is flagged with this sentence.
    problem: str = ""
    # The whole mail's size, when `raw` is only its beginning.
    size: int | None = None
    # True for mail from the Sent folder.
    outbound: bool = False
    # For mail from a mailbox: its UID, when the server received it, and whether it has the flag \Seen.
    uid: int = 0
    arrived: datetime | None = None
    seen: bool = False
    # True for older mail that is imported because `backfill` was raised. Such mail is backfill too.
    history: bool = False
    # The envelope recipients, if whoever posted the mail has named them.
    envelope_to: tuple[str, ...] = ()
    # For mail that is fetched from a provider: when its webhook said that the mail had arrived.
    announced_at: datetime | None = None

    @property
    def is_old(self) -> bool:
        return self.backfill or self.history


@dataclass(frozen=True)
class Parsed:
    """An incoming mail after parsing, with its entry for the search index."""

    incoming: Incoming
    mail: mime.ParsedMail
    search_entry: index.Entry


def ingest(
    inbox: Inbox,
    batch: Sequence[Incoming | Parsed],
    *,
    also: Callable[[], None] | None = None,
    while_writing: Callable[[], AbstractContextManager[None]] = nullcontext,
) -> list[Message]:
    """Store, thread and log the mails that are new to the inbox, and return those.

    `also` runs in the same transaction. If it raises, nothing is stored. `while_writing` is entered for the
    time in which the database writes the bodies and the search entries, and Python has little to do.
    """
    parsed: dict[str, Parsed] = {}
    keys = DkimKeys()
    for one in (given if isinstance(given, Parsed) else parse(inbox, given, keys) for given in batch):
        parsed.setdefault(one.mail.identity, one)
    stored_earlier = identities.stored_under_legacy_identity(inbox, [one.mail for one in parsed.values()])
    with transaction.atomic():
        # Allow one writer for each inbox, so that a duplicate finds the first copy and ids are committed in
        # order.
        lock(f"inbox:{inbox.pk}")
        known = identities.known_identities(inbox, list(parsed)) | stored_earlier
        known |= erased.from_before_erasure(_earlier_mail(parsed))
        new = [one for identity, one in parsed.items() if identity not in known]
        # The inbox may have been deleted while the mail was on its way.
        can_store = new and Inbox.objects.filter(pk=inbox.pk).exists()
        messages = _store(inbox, new, while_writing) if can_store else []
        if also:
            also()
    return messages


def parse(inbox: Inbox, incoming: Incoming, keys: DkimKeys | None = None) -> Parsed:
    """Parse a mail and verify its sender. This needs no database, so a caller can do it before `ingest`.

    It may wait for DNS, so never call it in a transaction. Give the mails of a batch the same `keys`, so
    that each DKIM key is looked up once.
    """
    verifier = inbox.via or inbox
    # Postmark adds no Authentication-Results, so any such header could be the sender's own.
    trusted = "" if verifier.kind == Inbox.Kind.POSTMARK else verifier.trusted_authserv_id
    if incoming.problem:
        mail = mime.parse_headers(incoming.raw, problem=incoming.problem, trusted_authserv_id=trusted)
    else:
        mail = mime.parse(incoming.raw, trusted_authserv_id=trusted)
        if verifier.verify_dkim and not mail.sender_verified:
            signed = mime.signed_by_sender(incoming.raw, (keys or DkimKeys()).find)
            mail = replace(mail, sender_verified=signed)
    if incoming.size:
        mail = replace(mail, identity=identities.identity_of(mail, incoming.size))
    return prepare_for(inbox, incoming, mail)


def prepare_for(inbox: Inbox, incoming: Incoming, mail: mime.ParsedMail) -> Parsed:
    """Apply the relays and the language of the inbox that will store a parsed mail."""
    if mail.only_list_headers:
        mail = replace(mail, automated=not relays.is_relay(inbox, mail.from_address))
    document = index.Document(
        subject=mail.subject,
        body=mail.text,
        from_name=mail.from_name,
        from_address=mail.from_address,
        recipients=[*mail.to, *mail.cc],
        filenames=[file.filename for file in mail.attachments],
    )
    return Parsed(incoming, mail, index.build(document, inbox.language))


def _earlier_mail(parsed: dict[str, Parsed]) -> dict[str, tuple[bytes, datetime]]:
    """Return the bytes and the time of each mail that may be from before a person's erasure.

    New mail in a mailbox is not among them, or a server whose clock is behind could make us drop it.
    """
    found = {}
    for identity, one in parsed.items():
        incoming = one.incoming
        times = [incoming.announced_at]
        if incoming.is_old or incoming.outbound:
            # Both times below are rounded down to the second.
            times.append(incoming.arrived and incoming.arrived + timedelta(seconds=1))
        if incoming.outbound:
            times.append(one.mail.date and one.mail.date + timedelta(seconds=1))
        if time := min(filter(None, times), default=None):
            found[identity] = incoming.raw, time
    return found


def _store(
    inbox: Inbox, batch: list[Parsed], while_writing: Callable[[], AbstractContextManager[None]]
) -> list[Message]:
    messages = [_message(inbox, one) for one in batch]
    if from_sent := [message for message in messages if message.is_outbound]:
        threading_sent_mail.send(Message, inbox=inbox, messages=from_sent)
    links = [
        threads.Links(one.mail.message_id, message.sender, one.mail.in_reply_to, one.mail.references)
        for one, message in zip(batch, messages, strict=True)
    ]
    for message, assignment in zip(messages, threads.assign(inbox, links), strict=True):
        message.thread_id = assignment.thread_id
        if not message.is_outbound:  # A person's mail may have our Message-ID, but is still theirs.
            message.copy_of = assignment.copy_of
    bulk_insert(messages)
    pairs = list(zip(messages, batch, strict=True))
    contents = [
        Content(message_id=message.pk, text=one.mail.text, raw=one.incoming.raw) for message, one in pairs
    ]
    search_entries = [one.search_entry.row(message.pk, inbox.pk) for message, one in pairs]
    with while_writing():
        bulk_insert(contents)
        bulk_insert(search_entries)
    index_recipients(messages)
    record_all([_entry(inbox, message, one.incoming) for message, one in pairs if not message.is_outbound])
    mail_stored.send(Message, inbox=inbox, messages=messages)
    return messages


def _message(inbox: Inbox, one: Parsed) -> Message:
    mail, incoming, received_at = one.mail, one.incoming, timezone.now()
    if incoming.is_old and incoming.arrived:
        received_at = order.backfill_time(incoming.arrived, incoming.uid, received_at)
    seen_before = incoming.backfill and incoming.seen and inbox.follows_people
    return Message(
        inbox=inbox,
        identity=mail.identity,
        received_at=received_at,
        arrived_at=incoming.arrived,
        date=mail.date or received_at,
        from_address=mail.from_address,
        sender=addresses.comparable(mail.from_address),
        from_name=mail.from_name,
        reply_to=mail.reply_to,
        more_reply_to=mail.more_reply_to or None,
        to=mail.to,
        cc=mail.cc,
        subject=mail.subject,
        internet_message_id=mail.message_id,
        references=mail.references or mail.in_reply_to[:1],
        new_text=mail.new_text,
        truncated=mail.truncated,
        attachments=[
            {
                "part": file.part,
                "filename": file.filename,
                "content_type": file.content_type,
                "size": file.size,
            }
            for file in mail.attachments
        ],
        automated=mail.automated,
        sender_verified=mail.sender_verified,
        size=incoming.size or len(incoming.raw),
        problem=mail.problem,
        test=incoming.test,
        backfilled=incoming.is_old or None,
        history=incoming.history or None,
        starts_read=incoming.history or incoming.outbound or seen_before or None,
        direction=Message.Direction.OUTBOUND if incoming.outbound else None,
    )


def _entry(inbox: Inbox, message: Message, incoming: Incoming) -> Entry:
    """Build the `message.received` log entry, with the facts that decide which listeners get it."""
    data = {
        "id": str(message.uid),
        "thread_id": str(message.thread_id),
        "inbox": inbox.name,
        "from": message.from_address,
        "subject": message.subject,
        "automated": message.automated,
        "sender_verified": message.sender_verified,
        **({"test": True} if incoming.test else {}),
    }
    received = Received(
        mail=facts_for_run(message),
        new_text=message.new_text,
        automated=message.automated,
        # A routed inbox still gets its mail while it is switched off, but that should start no agent.
        backfill=incoming.is_old or (inbox.kind == Inbox.Kind.ROUTED and not inbox.active),
    )
    return Entry(
        Activity(type="message.received", inbox_id=inbox.pk, mail_id=message.uid, data=data), received
    )
