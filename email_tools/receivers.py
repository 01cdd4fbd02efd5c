"""Connects the storing of received mail with the state of threads and with the outbox."""

from collections.abc import Collection, Sequence
from typing import Any
from uuid import UUID

from django.dispatch import receiver

from email_tools import thread_state
from email_tools.outbox.mailbox import evidence
from email_tools.policy import answer_once
from inboxes.models import Inbox, Message
from inboxes.signals import mail_stored, sent_copies_found


@receiver(mail_stored)
def update_threads(inbox: Inbox, messages: Sequence[Message], **kwargs: Any) -> None:
    """Update the mails' threads, and cancel the waiting replies that the new mail makes outdated."""
    with evidence.applied_afterwards(inbox, messages):
        if existing := thread_state.add_received(inbox, messages):
            answer_once.cancel_outdated(existing)


@receiver(sent_copies_found)
def confirm_sent_mail(inbox: Inbox, mail_uids: Collection[UUID], **kwargs: Any) -> None:
    evidence.confirm(inbox, mail_uids)
