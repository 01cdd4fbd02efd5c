"""Keeps the search index of sent mail, which the admin searches with email_tools.sent_index_search.

An entry has the same tokens as that of a received mail (see inboxes.search.index). A new mail gets its entry
as it is stored. Mail from before the index existed gets its entry in the background, newest first, so the
mail without one is exactly the mail before the first entry.
"""

import time
from collections.abc import Sequence
from email.utils import parseaddr

from django.db import transaction
from django.db.models import Min, Prefetch, QuerySet

from email_tools.models import OutboundFile, OutboundMessage, SentWords
from inboxes.search import index
from integrations.lib import plain_sql
from integrations.queue.dispatcher import stopping

# Sent mail belongs to no inbox, so it has no inbox's language.
LANGUAGE = "english"
BATCH = 50
# Beat starts a run every 10 seconds, and each should end before the next begins.
_RUN_SECONDS = 8


def add(message: OutboundMessage, filenames: Sequence[str]) -> None:
    """Index a mail that was just stored."""
    plain_sql.insert([_entry(message, filenames)])


def update(message: OutboundMessage) -> None:
    """Index a locked mail again, after its text or its recipients have changed."""
    entry = _entry(message, list(message.files.values_list("filename", flat=True)))
    SentWords.objects.filter(pk=message.pk).update(words=entry.words, ordered_words=entry.ordered_words)


def missing() -> QuerySet[OutboundMessage]:
    """Return the mail that has no entry yet."""
    first = SentWords.objects.aggregate(first=Min("pk"))["first"]
    return OutboundMessage.objects.filter(pk__lt=first) if first else OutboundMessage.objects.all()


def fill() -> None:
    """Index older mail for a few seconds, or until all of it has an entry."""
    deadline = time.monotonic() + _RUN_SECONDS
    while time.monotonic() < deadline and not stopping.is_set():
        ids = list(missing().order_by("-pk").values_list("pk", flat=True)[:BATCH])
        if not ids:
            return
        files = Prefetch("files", OutboundFile.objects.only("message_id", "filename"))
        batch = OutboundMessage.objects.filter(pk__in=ids).defer("html").prefetch_related(files)
        with transaction.atomic():
            # The lock keeps a mail from being edited or deleted before its entry is stored.
            locked = batch.select_for_update().order_by("pk")
            entries = [_entry(mail, [file.filename for file in mail.files.all()]) for mail in locked]
            SentWords.objects.bulk_create(entries, ignore_conflicts=True)


def _entry(message: OutboundMessage, filenames: Sequence[str]) -> SentWords:
    name, address = parseaddr(message.from_address)
    document = index.Document(
        subject=message.subject,
        body=message.text,
        from_name=name,
        from_address=address,
        recipients=message.recipients,
        filenames=filenames,
    )
    entry = index.build(document, LANGUAGE)
    return SentWords(message_id=message.pk, words=f" {entry.tokens} ", ordered_words=entry.ordered_words)
