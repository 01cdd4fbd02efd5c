"""Converts each attachment to text once, and reads pages of the stored result.

The first request for a file converts it, so this needs no worker and also serves `mailward call`. Other
requests for that file wait: on a lock if they are in the same process, and otherwise on the row's lease.
"""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import cast
from weakref import WeakValueDictionary

from django.db import transaction
from django.db.models import F, QuerySet
from django.db.models.functions import Substr
from django.utils import timezone

from inboxes import access, unread
from inboxes.access import StoredFile
from inboxes.mime import documents
from inboxes.mime.documents.limits import MAX_ELAPSED_SECONDS
from inboxes.models import Conversion, ConversionCount, Message
from integrations.lib.db import lock, release
from integrations.lib.errors import Refusal
from integrations.lib.waiting import long_wait

logger = logging.getLogger("mailward.mime")

# For each web process. A converter can use a whole core and much memory.
MAX_CONVERSIONS = 2
# Together with the conversion itself, this stays below the clients' timeout of 60 seconds.
MAX_WAIT_SECONDS = 25.0
_LEASE = timedelta(seconds=MAX_ELAPSED_SECONDS + 15)
_POLL_SECONDS = 0.2

_converter_slots = threading.Semaphore(MAX_CONVERSIONS)
# Loading a mail is quick. It has its own slots, so that pictures and plain text never wait for a converter.
_loading_slots = threading.Semaphore(2)
# A lock for each file that is being read. It disappears when no thread refers to it any more.
_file_locks: WeakValueDictionary[tuple[int, int], threading.Semaphore] = WeakValueDictionary()
_file_locks_guard = threading.Lock()


@dataclass(frozen=True)
class TextPage:
    text: str
    has_more: bool


def read(file: StoredFile, offset: int, length: int) -> TextPage | documents.Picture:
    """Return a part of the file's text, or the picture that it is.

    Raises a UserFacingError if the file cannot be read, and a Refusal if its turn does not come in time.
    """
    deadline = time.monotonic() + MAX_WAIT_SECONDS
    if page := _stored_page(file, offset, length):
        return page
    with long_wait(), _holding(_file_lock(file), deadline):
        while not (page := _stored_page(file, offset, length)):
            if _rows(file).filter(leased_until__gt=timezone.now()).exists():
                _pause(deadline)  # Another process is converting it.
                continue
            with _holding(_loading_slots, deadline):
                opened = _open(file)
                if isinstance(opened, documents.Picture):
                    return opened
                if not opened.needs_converter:
                    _convert(file, opened)
                    continue
            # Load the file again when its turn comes, so that waiting requests hold no files in memory.
            del opened
            with _holding(_converter_slots, deadline):
                _convert(file, cast(documents.Document, _open(file)))
        return page


def _open(file: StoredFile) -> documents.Picture | documents.Document:
    return documents.open_attachment(access.raw_of_file(file), file.attachment)


def _rows(file: StoredFile) -> QuerySet[Conversion]:
    return Conversion.objects.filter(message_id=file.message_id, position=file.position)


def _stored_page(file: StoredFile, offset: int, length: int) -> TextPage | None:
    # SQL counts from 1. One more character is fetched to see whether the text goes on.
    finished = _rows(file).filter(leased_until=None)
    row = finished.values_list("refusal", Substr("text", offset + 1, length + 1)).first()
    if row is None:
        return None
    refusal, text = row
    if refusal:
        raise documents.Unreadable(refusal)
    return TextPage(text[:length], has_more=len(text) > length)


def _convert(file: StoredFile, document: documents.Document) -> None:
    """Convert the file and store the outcome, unless another process has just begun to."""
    if not _take_lease(file):
        return
    release()
    try:
        _rows(file).update(text=documents.document_text(document), leased_until=None)
    except documents.Unreadable as error:
        _rows(file).update(refusal=str(error), leased_until=None)
        _count(ConversionCount.Outcome.UNREADABLE)
    except Exception:
        _rows(file).exclude(leased_until=None).delete()  # The next request may try again at once.
        _count(ConversionCount.Outcome.INTERRUPTED)
        raise
    else:
        _count(ConversionCount.Outcome.CONVERTED)


def _count(outcome: ConversionCount.Outcome) -> None:
    ConversionCount.objects.get_or_create(outcome=outcome)
    ConversionCount.objects.filter(outcome=outcome).update(total=F("total") + 1)


def _take_lease(file: StoredFile) -> bool:
    now = timezone.now()
    with transaction.atomic():
        lock(unread.REMOVAL, shared=True)  # So that no row is added for a mail that is being deleted.
        if not Message.objects.filter(pk=file.message_id).exists():
            raise access.no_such_attachment()
        Conversion.objects.bulk_create(
            [Conversion(message_id=file.message_id, position=file.position, leased_until=now)],
            ignore_conflicts=True,
        )
        return bool(_rows(file).filter(leased_until__lte=now).update(leased_until=now + _LEASE))


def _file_lock(file: StoredFile) -> threading.Semaphore:
    with _file_locks_guard:
        return _file_locks.setdefault((file.message_id, file.position), threading.Semaphore())


@contextmanager
def _holding(semaphore: threading.Semaphore, deadline: float) -> Iterator[None]:
    release()
    if not semaphore.acquire(timeout=max(deadline - time.monotonic(), 0)):
        raise _busy()
    try:
        yield
    finally:
        semaphore.release()


def _pause(deadline: float) -> None:
    if time.monotonic() > deadline:
        raise _busy()
    release()
    time.sleep(_POLL_SECONDS)


def _busy() -> Refusal:
    logger.warning("A read of an attachment gave up waiting for a converter")
    return Refusal(
        "unavailable",
        "Mailward is busy converting files, and this one is not ready yet.",
        hint="Try the same call again in a moment.",
        retry_after=5,
    )
