"""Tells from its headers whether a person's mail, in Drafts or in Sent, was made from an agent's draft."""

from collections.abc import Iterable
from uuid import UUID

from email_tools.models import FolderDraft, OutboundMessage
from email_tools.outbox import headers
from inboxes.access import NO_ID, parse_id
from inboxes.mime import ParsedMail
from inboxes.models import Message
from integrations.lib import addresses

PersonsMail = ParsedMail | Message


def ids_of(draft: FolderDraft) -> set[str]:
    """Return the Message-IDs of the draft as the agent wrote it, and of its latest version."""
    return {draft.message.internet_message_id, draft.version_id} - {""}


def named_ids(mail: PersonsMail) -> list[str]:
    """Return the Message-IDs that a mail may have kept from a draft.

    The References of our mail end with its own Message-ID. That survives in a mail program which keeps this
    header but makes a new Message-ID.
    """
    own = mail.internet_message_id if isinstance(mail, Message) else mail.message_id
    return [name for name in (own, *mail.references[-1:]) if name]


def named_uids(mail: PersonsMail) -> set[UUID]:
    """Return the uids in `named_ids`. Our Message-IDs have the form <uid@domain>."""
    return {parse_id(name.strip("<>").partition("@")[0]) for name in named_ids(mail)} - {NO_ID}


def names(mail: PersonsMail, draft: FolderDraft) -> bool:
    return not ids_of(draft).isdisjoint(named_ids(mail))


def looks_like(mail: PersonsMail, message: OutboundMessage) -> bool:
    """Return whether both answer the same mail, or both start a thread with the same subject and To."""
    answered = [f"<{name}>" for name in headers.answered_ids(message.headers)[:1]] or message.references[-1:]
    if isinstance(mail, Message):
        answered_by_person = mail.references[-1:]
    else:
        answered_by_person = mail.in_reply_to[:1] or mail.references[-1:]
    if answered or answered_by_person:
        return bool(answered == answered_by_person)
    same_subject = mail.subject.casefold().split() == message.subject.casefold().split()
    return same_subject and _comparable(mail.to) == _comparable(message.to_addresses)


def _comparable(given: Iterable[str]) -> set[str]:
    return set(map(addresses.comparable, given))
