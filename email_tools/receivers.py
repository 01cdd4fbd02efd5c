"""Connects the storing of received mail with the state of threads and with the outbox."""

from collections.abc import Sequence
from typing import Any

from django.dispatch import receiver

from email_tools import thread_state
from email_tools.policy import answer_once
from inboxes.models import Inbox, Message
from inboxes.signals import mail_stored


@receiver(mail_stored)
def update_threads(inbox: Inbox, messages: Sequence[Message], **kwargs: Any) -> None:
    """Update the mails' threads, and cancel the waiting replies that the new mail makes outdated."""
    if existing := thread_state.add_received(inbox, messages):
        answer_once.cancel_outdated(existing)
