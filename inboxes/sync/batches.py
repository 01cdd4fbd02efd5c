"""Fetches new mail in batches of limited size, and advances the cursor as each batch is stored.

Some servers hang up on a broken mail. After a batch fails, its mails are fetched one by one to find that
mail, which the cursor records as stuck. If it keeps failing while other mail can be fetched, it is stored
as a flagged placeholder, so that it no longer blocks the mailbox.
"""

import imaplib
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import pairwise

from inboxes import imap
from inboxes.dkim_keys import DkimKeys
from inboxes.imap.folder import Listed
from inboxes.ingest import MAX_MAIL_BYTES, Incoming, Parsed, ingest, parse
from inboxes.models import Cursor, Inbox, Message
from inboxes.sync import poll_lease, uidvalidity
from integrations.lib.db import release

BATCH_MAILS = 200
BATCH_BYTES = 4 << 20
# Give up on a mail's content after this many polls in which the server gave another mail but not this one.
MAX_STUCK_TRIES = 3
_TOO_LARGE = "This mail is larger than 50 MiB, so only its headers were fetched. Open it in the mailbox."
_WITHHELD = "The mail server would not give this mail's content. Open it in the mailbox."


def store_new(inbox: Inbox, cursor: Cursor, folder: imap.Folder) -> Iterator[list[Message]]:
    """Store the folder's new mail, and yield each batch's messages. The caller may stop after any batch."""
    uidvalidity.position_cursor(inbox, cursor, folder)
    for uids in folder.windows(cursor.uid, folder.highest_uid):
        listing = uidvalidity.list_new_mail(inbox, cursor, folder, uids)
        yield from _store(inbox, cursor, folder, list(_batches(listing, cursor.singly_up_to)))
        if cursor.uid < uids[-1]:
            poll_lease.update_cursor(cursor, uid=uids[-1])
            yield []


def _store(
    inbox: Inbox, cursor: Cursor, folder: imap.Folder, batches: list[list[Listed]]
) -> Iterator[list[Message]]:
    """While the database stores one batch, a second thread fetches and parses the next."""
    read, prefetched = partial(_fetch_and_parse, inbox, cursor, folder), None
    with ThreadPoolExecutor(1) as reader:
        for batch, following in pairwise([*batches, []]):
            release()
            mail_at_fault = _other_mail_is_fetchable(cursor, folder, batch[0].uid)
            parsed, error = prefetched.result() if prefetched else read(batch)
            if error:
                # Throttling says nothing about the mail that was being fetched.
                if not isinstance(error, imap.Throttled):
                    if mail_at_fault and isinstance(error, imap.MailboxError):
                        # The server may have begun to refuse everything since it gave the other mail.
                        mail_at_fault = _other_mail_is_fetchable(cursor, folder, batch[0].uid)
                    _record_stuck(cursor, batch, mail_at_fault)
                yield ingest(inbox, parsed)  # The cursor stays, and the next poll finds these stored.
                raise error
            # Don't prefetch next to a stuck mail, for which this thread needs the connection, or next to a
            # large one, which would double the memory in use.
            can_prefetch = all(
                one.uid != cursor.stuck_uid and one.size <= BATCH_BYTES for one in batch + following
            )
            prefetched = reader.submit(read, following) if following and can_prefetch else None
            yield ingest(inbox, parsed, also=partial(poll_lease.update_cursor, cursor, uid=batch[-1].uid))
            # Free this batch's memory before the next one is read.
            del parsed


def _fetch_and_parse(
    inbox: Inbox, cursor: Cursor, folder: imap.Folder, batch: list[Listed]
) -> tuple[list[Parsed], Exception | None]:
    """Return the mails that could be fetched, and the error that stopped the batch, if any."""
    fetched: list[Incoming] = []
    failure = None
    try:
        _fetch(cursor, folder, batch, fetched)
    except (imap.MailboxError, imaplib.IMAP4.error, OSError) as error:
        failure = error
    keys = DkimKeys()
    return [parse(inbox, incoming, keys) for incoming in fetched], failure


def _batches(listing: Sequence[Listed], singly_up_to: int) -> Iterator[list[Listed]]:
    """Group the mails by count and size. Each UID up to `singly_up_to` gets a batch of its own."""
    batch: list[Listed] = []
    size = 0
    for listed in listing:
        full = len(batch) == BATCH_MAILS or size + listed.size > BATCH_BYTES
        if batch and (full or batch[-1].uid <= singly_up_to):
            yield batch
            batch, size = [], 0
        batch.append(listed)
        size += listed.size
    if batch:
        yield batch


def _record_stuck(cursor: Cursor, batch: list[Listed], mail_at_fault: bool) -> None:
    """Record a failed batch. Several mails are fetched one by one next time, and a single one is stuck."""
    if len(batch) > 1:
        poll_lease.update_cursor(cursor, singly_up_to=batch[-1].uid)
    else:
        tries = cursor.stuck_tries if cursor.stuck_uid == batch[0].uid else 0
        poll_lease.update_cursor(cursor, stuck_uid=batch[0].uid, stuck_tries=tries + mail_at_fault)


def _other_mail_is_fetchable(cursor: Cursor, folder: imap.Folder, uid: int) -> bool:
    """Return whether this mail is stuck although the server gives the folder's newest mail.

    Only then does a failure count against the stuck mail. In an outage, no mail may be given up.
    """
    if uid != cursor.stuck_uid or uid >= folder.highest_uid:
        return False
    try:
        return bool(folder.bodies([folder.highest_uid], 1))
    except (imaplib.IMAP4.error, OSError):
        # The newest mail may be the broken one, so the next poll starts with no mail marked as stuck.
        poll_lease.update_cursor(cursor, stuck_uid=0)
        raise


def _is_given_up(cursor: Cursor, listed: Listed) -> bool:
    return listed.uid == cursor.stuck_uid and cursor.stuck_tries >= MAX_STUCK_TRIES


def _fetch(cursor: Cursor, folder: imap.Folder, batch: list[Listed], fetched: list[Incoming]) -> None:
    """Add the mails to `fetched`, up to one that fails. Mail that was expunged is left out."""
    withheld = [one for one in batch if one.empty or _is_given_up(cursor, one)]
    wanted = [one.uid for one in batch if one.size <= MAX_MAIL_BYTES and one not in withheld]
    bodies = folder.bodies(wanted, MAX_MAIL_BYTES + 1)
    for listed in batch:
        raw, backfill = bodies.pop(listed.uid, b""), listed.uid <= cursor.backfill_up_to
        size = max(listed.size, len(raw))
        if raw and size <= MAX_MAIL_BYTES:
            fetched.append(Incoming(raw, backfill))
        elif folder.holds(listed.uid):
            if size <= MAX_MAIL_BYTES and listed not in withheld:
                raise imap.MailboxError(
                    "The server lists a mail but did not give it. The next poll tries again."
                )
            # More tries than the limit mean that even fetching its headers made the server hang up.
            unreadable = (
                listed.uid == cursor.stuck_uid and cursor.stuck_tries > MAX_STUCK_TRIES and listed in withheld
            )
            head = b"" if unreadable else folder.headers(listed.uid)
            head = head or f"Subject: Mail {listed.uid} of folder {folder.validity}\r\n".encode()
            problem = _TOO_LARGE if size > MAX_MAIL_BYTES else _WITHHELD
            fetched.append(Incoming(head, backfill, problem=problem, size=size))
