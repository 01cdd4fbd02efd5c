"""Finds the mail that has arrived since a waiting call last looked."""

from collections.abc import Collection
from dataclasses import dataclass
from uuid import UUID

from inboxes import unread
from inboxes.models import Inbox, Message, Words

# With more new mails than this in an inbox, they are not loaded, and each condition asks the database.
MAX_LOADED = 50


@dataclass(frozen=True)
class NewMail:
    """Enough of a mail to tell, without a query, that most waiting calls do not want it."""

    thread_id: UUID
    sender: str
    # Its tokens in the search index.
    tokens: frozenset[str]


def newest_ids(inbox_ids: Collection[int]) -> dict[int, int]:
    """Return the id of the mail that each inbox stored last, or 0 if it has none.

    Ids are committed in order only within an inbox, so one id for all inboxes could skip mail.
    """
    inboxes = Inbox.objects.filter(pk__in=inbox_ids).order_by()
    newest = dict(inboxes.annotate(newest=unread.newest_message_id()).values_list("pk", "newest"))
    return {pk: newest.get(pk) or 0 for pk in inbox_ids}


def has_unread_backfill(inbox_id: int, after_id: int) -> bool:
    """Return whether the inbox's mail with a higher id includes backfilled mail that starts as unread."""
    newer = Message.objects.filter(inbox_id=inbox_id, pk__gt=after_id)
    return newer.filter(backfilled=True, starts_read=None).exists()


def load(inbox_id: int, after_id: int) -> list[NewMail] | None:
    """Return the inbox's mail with a higher id, or None if there is too much of it."""
    newer = Message.objects.filter(inbox_id=inbox_id, pk__gt=after_id)
    rows = list(newer.values_list("pk", "thread_id", "sender")[: MAX_LOADED + 1])
    if len(rows) > MAX_LOADED:
        return None
    words = dict(Words.objects.filter(pk__in=[pk for pk, _, _ in rows]).values_list("pk", "words"))
    return [NewMail(thread, sender, frozenset(words.get(pk, "").split())) for pk, thread, sender in rows]
