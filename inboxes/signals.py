"""Lets `email_tools`, which this app may not import, take part in the transactions that change an inbox.

Unless it says otherwise, each signal is sent with `inbox`, inside a transaction that has locked the inbox.
"""

from dataclasses import dataclass, field

from django.dispatch import Signal

from inboxes.models import Message


@dataclass
class MailboxChanges:
    """What people have done to stored mail since the last poll. Mailward's own writes are never in it."""

    # Mail that has gained the flag \Answered.
    answered: list[Message] = field(default_factory=list)
    # Mail that is no longer in any folder that is read, and mail that is in one again.
    left: list[Message] = field(default_factory=list)
    returned: list[Message] = field(default_factory=list)
    # The inbox's labels that a mail has gained or lost, by their keys.
    labels_added: list[tuple[Message, str]] = field(default_factory=list)
    labels_removed: list[tuple[Message, str]] = field(default_factory=list)


# Sent by `ingest` with the unsaved `messages` from Sent, before it puts them into threads.
threading_sent_mail = Signal()
# Sent by `ingest` with the new `messages`, oldest first. It is sent again for received mail that turns out
# to be a person's. See inboxes.sync.both_directions.
mail_stored = Signal()
# Sent by a poll with `changes`, a MailboxChanges.
mailbox_changed = Signal()
# Sent by a poll with `mail_uids`, the uids of our own sent mails whose copies it has found in Sent.
sent_copies_found = Signal()

# A poll sends the next two outside any transaction, while it holds the mailbox's lease, so that other
# modules can add a step to it. Both come with `inbox`, `cursor`, `session` (an inboxes.imap.Session) and
# the poll's `result`.
# Sent when the folders have been found, before any is read.
folders_found = Signal()
# Sent only if the poll has read every folder to its end.
folders_read = Signal()
# Sent in their place, or after them, if the poll has failed. It has no `session`.
poll_failed = Signal()
