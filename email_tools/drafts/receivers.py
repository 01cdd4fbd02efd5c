"""Connects drafts with the steps of a poll, and with the storing of mail."""

from collections.abc import Sequence
from typing import Any

from django.dispatch import receiver

from email_tools.drafts import fate, sent_mail
from inboxes import imap, signals
from inboxes.models import Cursor, Inbox, Message


@receiver(signals.folders_found)
def look_at_drafts(inbox: Inbox, cursor: Cursor, session: imap.Session, **kwargs: Any) -> None:
    if inbox.follows_people:
        fate.look_at_folder(inbox, cursor, session.connection)


@receiver(signals.threading_sent_mail)
def join_look_alikes(inbox: Inbox, messages: Sequence[Message], **kwargs: Any) -> None:
    sent_mail.join_look_alikes(inbox, messages)


@receiver(signals.mail_stored)
def note_sent_drafts(inbox: Inbox, messages: Sequence[Message], **kwargs: Any) -> None:
    sent_mail.note_sent(inbox, [message for message in messages if message.is_outbound])


@receiver(signals.folders_read)
def decide_about_drafts(inbox: Inbox, **kwargs: Any) -> None:
    if inbox.follows_people:
        fate.decide(inbox)
