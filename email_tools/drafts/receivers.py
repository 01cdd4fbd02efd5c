"""Connects drafts with the steps of a poll, and with the storing of mail."""

import imaplib
from collections.abc import Sequence
from typing import Any

from django.dispatch import receiver

from email_tools.drafts import fate, sent_mail
from inboxes import imap, signals
from inboxes.models import Cursor, Inbox, Message
from inboxes.sync import reading


@receiver(signals.folders_found)
def look_at_drafts(
    inbox: Inbox, cursor: Cursor, session: imap.Session, result: reading.Result, **kwargs: Any
) -> None:
    """Look at the Drafts folder. A command that the server refuses there must not hold up new mail."""
    if not inbox.follows_people:
        return
    try:
        fate.look_at_folder(inbox, cursor, session.connection)
    except imaplib.IMAP4.abort:
        raise
    except imaplib.IMAP4.error as error:
        problem = f"The Drafts folder could not be read. The server said: {session.server_text(error)}"
        result.error = f"{result.error} {problem}".strip()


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
