"""Fetches what is above the cursor in bounded batches. The cursor moves in the transaction that stores one."""

from collections.abc import Iterator, Sequence
from functools import partial

from inboxes import imap
from inboxes.imap.folder import Listed
from inboxes.ingest import MAX_MAIL_BYTES, Incoming, ingest
from inboxes.models import Cursor, Inbox, Message
from inboxes.polling import history, turns
from integrations.database import release

BATCH_MAILS = 200
BATCH_BYTES = 4 << 20
# After this many failed polls, a mail that the server will not give stops holding up the rest.
PATIENCE = 3
_TOO_LARGE = "This mail is larger than 50 MiB, so only its headers were fetched. Open it in the mailbox."
_WITHHELD = "The mail server would not give this mail's content. Open it in the mailbox."


def store_new(inbox: Inbox, cursor: Cursor, folder: imap.Folder) -> Iterator[list[Message]]:
    """Yields what each batch stored. The caller may stop between any two."""
    history.find_place(inbox, cursor, folder)
    for uids in folder.windows(cursor.uid, folder.highest_uid):
        for batch in _batches(history.new_among(inbox, cursor, folder, uids)):
            release()
            fetched, reached = _fetch(cursor, folder, batch)
            yield ingest(inbox, fetched, also=partial(turns.move, cursor, uid=reached))
            if reached < batch[-1].uid:
                raise imap.MailboxError(
                    "The server lists a mail but would not give it. The next poll tries again."
                )
        if cursor.uid < uids[-1]:
            turns.move(cursor, uid=uids[-1])
            yield []


def _batches(listing: Sequence[Listed]) -> Iterator[list[Listed]]:
    batch: list[Listed] = []
    size = 0
    for listed in listing:
        if batch and (len(batch) == BATCH_MAILS or size + listed.size > BATCH_BYTES):
            yield batch
            batch, size = [], 0
        batch.append(listed)
        size += listed.size
    if batch:
        yield batch


def _fetch(cursor: Cursor, folder: imap.Folder, batch: list[Listed]) -> tuple[list[Incoming], int]:
    """The mails, and the UID up to which nothing is left to fetch."""
    bodies = folder.bodies([one.uid for one in batch if one.size <= MAX_MAIL_BYTES], MAX_MAIL_BYTES + 1)
    fetched = []
    for listed in batch:
        raw, backfill = bodies.pop(listed.uid, b""), listed.uid <= cursor.backfill_up_to
        size = max(listed.size, len(raw))
        if raw and size <= MAX_MAIL_BYTES:
            fetched.append(Incoming(raw, backfill))
        elif folder.holds(listed.uid):
            if size <= MAX_MAIL_BYTES and not listed.empty and cursor.failures < PATIENCE:
                return fetched, listed.uid - 1
            head = (
                folder.headers(listed.uid) or f"Subject: Mail {listed.uid} of {folder.validity}\r\n".encode()
            )
            problem = _TOO_LARGE if size > MAX_MAIL_BYTES else _WITHHELD
            fetched.append(Incoming(head, backfill, problem=problem, size=size))
    return fetched, batch[-1].uid
