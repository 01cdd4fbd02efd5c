"""Connects what happens in inboxes with the state of threads and with the outbox."""

from collections.abc import Collection, Sequence
from typing import Any
from uuid import UUID

from django.dispatch import receiver

from email_tools.outbox import last_look
from email_tools.outbox.mailbox import evidence
from email_tools.policy import answer_once
from email_tools.threads import thread_people, thread_state
from inboxes.models import Cursor, Inbox, Message
from inboxes.signals import (
    MailboxChanges,
    folders_read,
    mail_stored,
    mailbox_changed,
    poll_failed,
    sent_copies_found,
)
from inboxes.sync import reading


@receiver(mail_stored)
def update_threads(inbox: Inbox, messages: Sequence[Message], **kwargs: Any) -> None:
    """Update the mails' threads, and cancel the waiting replies that the new mail makes outdated."""
    with evidence.applied_afterwards(inbox, messages):
        if existing := thread_state.add_received(inbox, messages):
            answer_once.cancel_outdated(existing)


@receiver(sent_copies_found)
def confirm_sent_mail(inbox: Inbox, mail_uids: Collection[UUID], **kwargs: Any) -> None:
    evidence.confirm(inbox, mail_uids)


@receiver(mailbox_changed)
def follow_people(inbox: Inbox, changes: MailboxChanges, **kwargs: Any) -> None:
    thread_people.apply_changes(inbox, changes)


@receiver(folders_read)
def release_held_replies(inbox: Inbox, result: reading.Result, **kwargs: Any) -> None:
    if inbox.follows_people:
        last_look.record_look(inbox, result.started_at)


@receiver(poll_failed)
def delay_next_look(inbox: Inbox, cursor: Cursor, result: reading.Result, **kwargs: Any) -> None:
    if inbox.follows_people:
        last_look.record_failure(inbox, result, cursor.failures)
