"""Rebuilds outdated search entries in the background.

An entry is outdated if release 0.1 made it, or if its inbox's language has changed since. The entry itself
shows both, so there is no progress to store, and an interrupted run loses nothing.
"""

import time
from collections import defaultdict
from collections.abc import Iterator

from django.db import transaction
from django.db.models import F, QuerySet
from django.db.models.functions import Substr

from inboxes import unread
from inboxes.models import Inbox, Message, Words
from inboxes.search import index
from integrations.lib.db import lock
from integrations.queue.dispatcher import stopping

BATCH = 50
# Beat starts a run every 10 seconds, and each should end before the next begins.
_RUN_SECONDS = 8


def _entries() -> QuerySet[Words]:
    # This order makes PostgreSQL use the index, even if its statistics say that most entries are outdated.
    return Words.objects.order_by("-inbox_id", "-language", "-pk")


def has_old_entries() -> bool:
    """Return whether any entry from release 0.1 is left."""
    return _entries().filter(inbox_id=None).values_list("pk").first() is not None


def _outdated() -> Iterator[QuerySet[Words]]:
    """Yield the outdated entries, in groups that the database finds without reading the current ones."""
    yield _entries().filter(inbox_id=None)
    inbox_ids = defaultdict(list)
    for pk, language in Inbox.objects.values_list("pk", "language"):
        inbox_ids[language].append(pk)
    for language, ids in inbox_ids.items():
        # An index cannot answer "not equal".
        yield _entries().filter(inbox_id__in=ids, language__lt=language)
        yield _entries().filter(inbox_id__in=ids, language__gt=language)


def remaining() -> int:
    """Return the number of outdated entries."""
    return sum(entries.count() for entries in _outdated())


def run() -> None:
    """Rebuild entries for a few seconds, or until none is outdated."""
    deadline = time.monotonic() + _RUN_SECONDS
    while time.monotonic() < deadline and not stopping.is_set():
        if not rebuild_batch():
            return


def rebuild_batch() -> bool:
    """Rebuild one batch of outdated entries, and return whether there were any."""
    for entries in _outdated():
        if ids := list(entries.values_list("pk", flat=True)[:BATCH]):
            _rebuild(ids)
            return True
    return False


def _rebuild(ids: list[int]) -> None:
    stored = dict(Words.objects.filter(pk__in=ids).values_list("pk", "words"))
    messages = Message.objects.filter(pk__in=list(stored)).annotate(
        body=Substr("content__text", 1, index.MAX_BODY_CHARACTERS), language=F("inbox__language")
    )
    rows = []
    for message in messages:
        # Keep the exact words, so that `query` finds just what it found before.
        exact_words = {token for token in stored[message.pk].split() if index.MARK not in token}
        document = index.document_of(message, message.body or "")
        entry = index.build(document, message.language, exact_words)
        rows.append(entry.row(message.pk, message.inbox_id))
    with transaction.atomic():
        lock(unread.REMOVAL, shared=True)  # Otherwise this could deadlock with a deletion of the same mail.
        for row in rows:
            # An update, because the mail may have been deleted meanwhile.
            Words.objects.filter(pk=row.pk).update(
                words=row.words, ordered_words=row.ordered_words, inbox_id=row.inbox_id, language=row.language
            )
