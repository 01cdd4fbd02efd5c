"""Fetches what is above the cursor in bounded batches, and moves the cursor as each is stored."""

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
# After this many polls in which the server gave another mail but not this one, it stops holding up the rest.
PATIENCE = 3
_TOO_LARGE = "This mail is larger than 50 MiB, so only its headers were fetched. Open it in the mailbox."
_WITHHELD = "The mail server would not give this mail's content. Open it in the mailbox."


def store_new(inbox: Inbox, cursor: Cursor, folder: imap.Folder) -> Iterator[list[Message]]:
    """Yields what each batch stored. The caller may stop between any two."""
    uidvalidity.find_place(inbox, cursor, folder)
    for uids in folder.windows(cursor.uid, folder.highest_uid):
        listing = uidvalidity.new_among(inbox, cursor, folder, uids)
        yield from _store(inbox, cursor, folder, list(_batches(listing, cursor.singly_up_to)))
        if cursor.uid < uids[-1]:
            poll_lease.move(cursor, uid=uids[-1])
            yield []


def _store(
    inbox: Inbox, cursor: Cursor, folder: imap.Folder, batches: list[list[Listed]]
) -> Iterator[list[Message]]:
    """While the database stores one batch, a second thread fetches and parses the next."""
    read, ahead = partial(_read, inbox, cursor, folder), None
    with ThreadPoolExecutor(1) as reader:
        for batch, following in pairwise([*batches, []]):
            release()
            its_own_fault = _gives_another(cursor, folder, batch[0].uid)
            parsed, error = ahead.result() if ahead else read(batch)
            if error:
                if not isinstance(error, imap.Throttled):  # That is no mail's fault.
                    if its_own_fault and isinstance(error, imap.MailboxError):
                        # The server may have begun to refuse everything since it gave the other mail.
                        its_own_fault = _gives_another(cursor, folder, batch[0].uid)
                    _note_stuck(cursor, batch, its_own_fault)
                yield ingest(inbox, parsed)  # The cursor stays, and the next poll finds these stored.
                raise error
            # Not to a stuck mail, for which this thread needs the folder, nor around a large one.
            plain = all(one.uid != cursor.stuck_uid and one.size <= BATCH_BYTES for one in batch + following)
            ahead = reader.submit(read, following) if following and plain else None
            yield ingest(inbox, parsed, also=partial(poll_lease.move, cursor, uid=batch[-1].uid))
            del parsed  # Or it would be held while the next is read.


def _read(
    inbox: Inbox, cursor: Cursor, folder: imap.Folder, batch: list[Listed]
) -> tuple[list[Parsed], Exception | None]:
    fetched: list[Incoming] = []
    failure = None
    try:
        _fetch(cursor, folder, batch, fetched)
    except (imap.MailboxError, imaplib.IMAP4.error, OSError) as error:
        failure = error
    keys = DkimKeys()
    return [parse(inbox, incoming, keys) for incoming in fetched], failure


def _batches(listing: Sequence[Listed], singly_up_to: int) -> Iterator[list[Listed]]:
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


def _note_stuck(cursor: Cursor, batch: list[Listed], its_own_fault: bool) -> None:
    """A server may hang up on one broken mail. Fetching singly finds out which it is."""
    if len(batch) > 1:
        poll_lease.move(cursor, singly_up_to=batch[-1].uid)
    else:
        tries = cursor.stuck_tries if cursor.stuck_uid == batch[0].uid else 0
        poll_lease.move(cursor, stuck_uid=batch[0].uid, stuck_tries=tries + its_own_fault)


def _gives_another(cursor: Cursor, folder: imap.Folder, uid: int) -> bool:
    """Only then does a failure count against a stuck mail: in an outage, every mail must wait."""
    if uid != cursor.stuck_uid or uid >= folder.highest_uid:
        return False
    try:
        return bool(folder.bodies([folder.highest_uid], 1))
    except (imaplib.IMAP4.error, OSError):
        poll_lease.move(
            cursor, stuck_uid=0
        )  # That one may be the broken one, so the next poll begins afresh.
        raise


def _hopeless(cursor: Cursor, listed: Listed) -> bool:
    return listed.uid == cursor.stuck_uid and cursor.stuck_tries >= PATIENCE


def _fetch(cursor: Cursor, folder: imap.Folder, batch: list[Listed], fetched: list[Incoming]) -> None:
    """Add the mails to `fetched`, up to one that fails. Mail that was expunged is left out."""
    withheld = [one for one in batch if one.empty or _hopeless(cursor, one)]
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
            # Past our patience, even its headers have made the server hang up.
            unreadable = (
                listed.uid == cursor.stuck_uid and cursor.stuck_tries > PATIENCE and listed in withheld
            )
            head = b"" if unreadable else folder.headers(listed.uid)
            head = head or f"Subject: Mail {listed.uid} of folder {folder.validity}\r\n".encode()
            problem = _TOO_LARGE if size > MAX_MAIL_BYTES else _WITHHELD
            fetched.append(Incoming(head, backfill, problem=problem, size=size))
