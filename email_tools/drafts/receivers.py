"""Connects drafts with the storing of mail, and with the steps of a poll."""

from collections.abc import Sequence
from typing import Any

from django.dispatch import receiver

from email_tools.drafts import sent_mail
from inboxes import signals
from inboxes.models import Inbox, Message


@receiver(signals.mail_stored)
def note_sent_drafts(inbox: Inbox, messages: Sequence[Message], **kwargs: Any) -> None:
    sent_mail.note_sent(inbox, [message for message in messages if message.is_outbound])
