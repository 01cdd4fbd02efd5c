"""Finds out in each poll what people have done with an inbox's drafts, and changes their status.

A poll calls `look_at_folder` before it reads Sent, and `decide` afterwards. In the other order, a draft that
was sent between the two steps would be in neither folder, and would be cancelled.
"""

from collections import defaultdict

from django.db import transaction
from django.db.models import Exists, OuterRef, Q
from django.utils import timezone

from email_tools.drafts import opening, placement, records, sent_mail
from email_tools.drafts.versions import DraftsFolder
from email_tools.models import FolderDraft, OutboundMessage, Status
from email_tools.outbox.status_updates import StatusUpdates, status_transaction
from inboxes.imap.connection import Connection
from inboxes.models import Cursor, Inbox, MailboxJob, Message
from inboxes.sync import poll_lease
from integrations.lib import addresses

State = FolderDraft.State

_OPEN_STATES = [State.NEW, State.APPENDING, State.STORED, State.EDITED, State.REMOVING]


def look_at_folder(inbox: Inbox, cursor: Cursor, connection: Connection) -> None:
    """Record which drafts people have edited, and which have left the folder. This may open that folder."""
    drafts = list(records.drafts_of(inbox).filter(state__in=_OPEN_STATES))
    by_folder = defaultdict(list)
    for draft in drafts:
        if draft.state in (State.STORED, State.EDITED):
            by_folder[draft.folder].append(draft)
    for name, in_folder in by_folder.items():
        folder = opening.open_folder(inbox, connection, name, readonly=True)
        if folder is None:
            # The folder may come back with its drafts, so only those that were certainly sent have left.
            for draft in filter(sent_mail.names_draft, in_folder):
                records.update(draft, state=State.LEFT)
            continue
        opened = DraftsFolder(folder)
        opened.entries([draft.uid for draft in in_folder if draft.uid and opened.uid_is_valid(draft)])
        for draft in in_folder:
            version = opened.find(draft)
            if not records.is_recorded(draft, folder, version):
                with transaction.atomic():
                    poll_lease.confirm(cursor)
                    records.record_version(draft, folder, version)
    if drafts:
        _queue_missing_jobs(inbox)


def _queue_missing_jobs(inbox: Inbox) -> None:
    """Queue the writes again that were left undone while sync was off, or there was no Drafts folder."""
    if placement.obstacle(inbox):
        return
    has_job = Exists(MailboxJob.objects.filter(order_key=OuterRef("message__uid")))
    cancelled = Q(message__status=Status.CANCELLED)
    undone = Q(state__in=[State.NEW, State.APPENDING, State.REMOVING]) | Q(cancelled, state=State.STORED)
    for draft in records.drafts_of(inbox).filter(undone, ~has_job):
        is_cancelled = draft.message.status == Status.CANCELLED
        placement.queue_job(draft, placement.REMOVE_JOB if is_cancelled else placement.SAVE_JOB)


def decide(inbox: Inbox) -> None:
    """Make each draft that has left the folder `sent` or `cancelled`. Call it once Sent has been read."""
    sent_later = Q(state__in=[State.DELETED, State.REMOVED], sent_mail__isnull=False)
    for draft in records.drafts_of(inbox).filter(Q(state=State.LEFT) | sent_later):
        mail = sent_mail.mail_of(draft)
        with status_transaction() as updates:
            for message in updates.lock(OutboundMessage.objects.filter(pk=draft.pk)):
                if mail:
                    _mark_sent(updates, message, mail)
                    records.update(draft, state=State.SENT)
                    continue
                if message.status == Status.DRAFT:
                    reason = "It is not in the Drafts folder, and no mail in Sent stands for it."
                    updates.end(message, Status.CANCELLED, reason)
                records.update(draft, state=State.DELETED, sent_mail=None)


def _mark_sent(updates: StatusUpdates, message: OutboundMessage, mail: Message) -> None:
    """Record that a person's mail stands for the draft.

    `left_at` stays null: Mailward sent nothing, so the hourly limits on leaving mail must not count it.
    """
    # A recipient whom their mail does not name was either removed, or is in its Bcc.
    named = set(map(addresses.comparable, [*mail.to, *mail.cc]))
    in_thread = mail.thread_id == message.thread_id and message.inbox_id in (None, mail.inbox_id)
    readable = in_thread and Inbox.objects.filter(pk=mail.inbox_id, agents=message.agent_id).exists()
    updates.change(
        message,
        status=Status.SENT,
        reason="",
        outcomes={to: Status.SENT if to in named else Status.UNKNOWN for to in message.recipients},
        sent_at=timezone.now(),
        sent_as=mail.uid if readable else None,
    )
    detail = "A person sent a mail from the mailbox in its place. Its text and recipients may differ."
    updates.event(message, Status.SENT, detail)
    updates.log(message, Status.SENT, by="person", sent_as=str(mail.uid), detail=detail)
