"""Shows a sent mail in its mailbox: one copy in Sent, and the flag \\Answered on the mail that it answers."""

import re
from collections.abc import Sequence
from datetime import timedelta
from typing import Any
from uuid import UUID

from django.dispatch import receiver
from django.utils import timezone

from email_tools.models import OutboundMessage, Status
from email_tools.outbox.render import render_bytes
from email_tools.writeback.own_copy import find_copy
from inboxes import imap
from inboxes.imap.writing import SEEN, has_flag
from inboxes.models import Folder, Inbox, MailboxJob, Message
from inboxes.signals import sent_copies_found
from inboxes.writeback import flags, jobs
from inboxes.writeback.mailbox import Mailbox
from integrations.models import Integration

FILE_SENT = "file_sent"

# A host may file its own copy of mail that it was given by SMTP, some time after it accepted the mail.
# Mailward never deletes from Sent, so it must wait for that copy before it adds one.
WAIT_FOR_HOST = timedelta(seconds=20)
# The wait at hosts that are known to file a copy, unless someone has switched that off.
WAIT_FOR_FILING_HOST = timedelta(minutes=10)
_FILING_HOSTS = re.compile(r"smtp(pro|-mail)?\.(gmail|googlemail|office365|outlook|zoho|zohocloud)\.[a-z.]+")


def queue_for(messages: Sequence[OutboundMessage]) -> None:
    """Queue the jobs for mail that has just become `sent`."""
    filed = [
        one for one in messages if not (one.is_system or one.is_folder_draft or one.status == Status.FAILED)
    ]
    if not any(one.integration.inbox_id for one in filed):
        return
    naming = Integration.objects.filter(
        pk__in={one.integration_id for one in filed}, inbox__sync=Inbox.Sync.TWO_WAY
    )
    for integration in naming.exclude(provider=Integration.Provider.SANDBOX).select_related("inbox__owner"):
        if integration.inbox and integration.inbox.active and not integration.inbox_problem():
            by_smtp = integration.provider == Integration.Provider.MAILBOX
            for message in filed:
                if message.integration_id == integration.pk:
                    _queue(integration.inbox, message, by_smtp=by_smtp)


def _queue(inbox: Inbox, message: OutboundMessage, *, by_smtp: bool) -> None:
    jobs.queue(
        inbox,
        FILE_SENT,
        order_key=message.uid,
        mail_uid=message.uid,
        arguments={"by_smtp": by_smtp},
        delay=WAIT_FOR_HOST.total_seconds() if by_smtp else 0,
    )
    if message.covers_up_to and not message.follows_pk:
        original = Message.objects.filter(inbox=inbox, pk=message.covers_up_to).first()
        if original and not original.is_outbound:
            flags.queue_answered(inbox, original)


@receiver(sent_copies_found)
def note_copies(inbox: Inbox, mail_uids: Sequence[UUID], **kwargs: Any) -> None:
    """Remember that a poll has seen the copy. If a person now moves or deletes it, no other is filed."""
    waiting = MailboxJob.objects.filter(inbox=inbox, kind=FILE_SENT, order_key__in=mail_uids)
    waiting.update(progress={"found": True})


@jobs.handler(FILE_SENT, "File a copy in Sent")
def file_sent(job: MailboxJob, mailbox: Mailbox) -> None:
    message = OutboundMessage.objects.filter(uid=job.order_key).first()
    if message is None:
        return
    mailbox.require_if_set(Folder.Role.SENT)
    if (sent := mailbox.folder(Folder.Role.SENT)) is None:
        raise imap.MailboxError(
            "The mailbox has no folder for sent mail. Create one named Sent, or set the inbox's sent_folder."
        )
    message_ids = [message.internet_message_id]
    if message.provider_id.startswith("<"):  # The host has replaced the Message-ID.
        message_ids.append(message.provider_id)
    folder = mailbox.open(sent.name)
    if uid := find_copy(folder, message_ids, message.subject):
        if not has_flag(folder.flags([uid]).get(uid, [SEEN]), SEEN):
            mailbox.confirm(job)
            folder.store(uid, [SEEN])
        return
    if job.progress.get("found"):
        return
    if (wait := (job.created_at + _wait_for_host(job, mailbox) - timezone.now()).total_seconds()) > 0:
        raise jobs.NotYet(wait)
    raw = render_bytes(message)
    mailbox.confirm(job)
    folder.append(raw, [SEEN])


def _wait_for_host(job: MailboxJob, mailbox: Mailbox) -> timedelta:
    if not job.arguments["by_smtp"]:
        return timedelta()
    return WAIT_FOR_FILING_HOST if _FILING_HOSTS.fullmatch(mailbox.inbox.smtp_host) else WAIT_FOR_HOST
