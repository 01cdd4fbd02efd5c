"""Fetches new mail in batches of limited size, and advances the cursor as each batch is stored.

Some servers hang up on a broken mail. After a batch fails, its mails are fetched one by one to find that
mail, which the cursor records as stuck. If it keeps failing while other mail can be fetched, it is stored
as a flagged placeholder, so that it no longer blocks the mailbox.
"""

import imaplib
from collections.abc import Iterator, Sequence
from contextlib import closing
from functools import partial
from threading import Event

from inboxes import imap
from inboxes.dkim_keys import DkimKeys
from inboxes.imap.folder import Listed
from inboxes.ingest import MAX_MAIL_BYTES, Incoming, parse
from inboxes.models import Message
from inboxes.sync import locating, uidvalidity
from inboxes.sync.prefetch import Prefetcher, ReadBatch
from inboxes.sync.source import Source
from integrations.lib.db import release

BATCH_MAILS = 200
BATCH_BYTES = 4 << 20
# Every few batches, PostgreSQL takes three times as long, to merge new words into its search index. With more
# than one batch read ahead, parsing goes on meanwhile.
PREFETCHED_BATCHES = 2
# Give up on a mail's content after this many polls in which the server gave another mail but not this one.
MAX_STUCK_TRIES = 3
_TOO_LARGE = "This mail is larger than 50 MiB, so only its headers were fetched. Open it in the mailbox."
_WITHHELD = "The mail server would not give this mail's content. Open it in the mailbox."


def store_new(source: Source) -> Iterator[list[Message]]:
    """Store the folder's new mail, and yield each batch's messages. The caller may stop after any batch."""
    position = source.position
    for uids in source.folder.windows(position.uid, source.folder.highest_uid):
        new, old = uidvalidity.list_mail(source, _without_location(source, uids))
        locating.locate(source, old, moved_here=True)
        yield from _store(source, list(split(new, position.singly_up_to)))
        if position.uid < uids[-1]:
            source.save(uid=uids[-1])
            yield []


def has_failed(source: Source) -> bool:
    """Return whether an earlier poll failed at mail of this folder that is still to be stored."""
    return max(source.position.singly_up_to, source.position.stuck_uid) > source.position.uid


def _without_location(source: Source, uids: list[int]) -> list[int]:
    """Leave out the mail that is known at its UID, because Mailward itself has moved it there."""
    if (row := source.followed_row) is None:
        return uids
    located = row.locations.filter(validity=source.folder.validity, uid__range=(uids[0], uids[-1]))
    return sorted(set(uids) - set(located.values_list("uid", flat=True)))


def _store(source: Source, batches: list[list[Listed]]) -> Iterator[list[Message]]:
    """While the database stores one batch, a second thread fetches and parses the next ones."""
    with closing(Prefetcher()) as prefetched:
        for number, batch in enumerate(batches, 1):
            release()
            mail_at_fault = _other_mail_is_fetchable(source, batch[0].uid)
            parsed, error = prefetched.take() if prefetched else fetch_and_parse(source, batch)
            if error:
                # Throttling says nothing about the mail that was being fetched.
                if not isinstance(error, imap.Throttled):
                    if mail_at_fault and isinstance(error, imap.MailboxError):
                        # The server may have begun to refuse everything since it gave the other mail.
                        mail_at_fault = _other_mail_is_fetchable(source, batch[0].uid)
                    _record_stuck(source, batch, mail_at_fault)
                yield source.store(batch, parsed)  # The position stays, and the next poll finds these stored.
                raise error
            for following in batches[number + len(prefetched) : number + PREFETCHED_BATCHES]:
                if not _can_prefetch(source, batch + following):
                    break
                prefetched.add(partial(fetch_and_parse, source, following, may_parse=prefetched.may_parse))
            advance = partial(source.save, uid=batch[-1].uid)
            yield source.store(batch, parsed, also=advance, while_writing=prefetched.parsing)
            # Free this batch's memory before the next one is read.
            del parsed


def _can_prefetch(source: Source, mails: list[Listed]) -> bool:
    """Return False for Sent and for a stuck mail, where the storing thread needs the connection, and for a
    large mail, which would multiply the memory in use.
    """
    return not source.is_sent and all(
        one.uid != source.position.stuck_uid and one.size <= BATCH_BYTES for one in mails
    )


def fetch_and_parse(
    source: Source, batch: list[Listed], *, history: bool = False, may_parse: Event | None = None
) -> ReadBatch:
    """Return the mails that could be fetched, and the error that stopped the batch, if any.

    With `may_parse`, it waits for that event before it parses each mail.
    """
    fetched: list[Incoming] = []
    failure = None
    try:
        _fetch(source, batch, fetched, history)
    except (imap.MailboxError, imaplib.IMAP4.error, OSError) as error:
        failure = error
    keys = DkimKeys()
    parsed = []
    for incoming in fetched:
        if may_parse:
            may_parse.wait()
        parsed.append(parse(source.inbox, incoming, keys))
    return parsed, failure


def split(listing: Sequence[Listed], singly_up_to: int = 0) -> Iterator[list[Listed]]:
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


def _record_stuck(source: Source, batch: list[Listed], mail_at_fault: bool) -> None:
    """Record a failed batch. Several mails are fetched one by one next time, and a single one is stuck."""
    if len(batch) > 1:
        source.save(singly_up_to=batch[-1].uid)
    else:
        tries = source.position.stuck_tries if source.position.stuck_uid == batch[0].uid else 0
        source.save(stuck_uid=batch[0].uid, stuck_tries=tries + mail_at_fault)


def _other_mail_is_fetchable(source: Source, uid: int) -> bool:
    """Return whether this mail is stuck although the server gives the folder's newest mail.

    Only then does a failure count against the stuck mail. In an outage, no mail may be given up.
    """
    folder = source.folder
    if uid != source.position.stuck_uid or uid >= folder.highest_uid:
        return False
    try:
        return bool(folder.bodies([folder.highest_uid], 1))
    except (imaplib.IMAP4.error, OSError):
        # The newest mail may be the broken one, so the next poll starts with no mail marked as stuck.
        source.save(stuck_uid=0)
        raise


def _is_given_up(source: Source, listed: Listed) -> bool:
    return listed.uid == source.position.stuck_uid and source.position.stuck_tries >= MAX_STUCK_TRIES


def _fetch(source: Source, batch: list[Listed], fetched: list[Incoming], history: bool) -> None:
    """Add the mails to `fetched`, up to one that fails. Mail that was expunged is left out."""
    folder = source.folder
    withheld = [one for one in batch if one.empty or _is_given_up(source, one)]
    wanted = [one.uid for one in batch if one.size <= MAX_MAIL_BYTES and one not in withheld]
    bodies = folder.bodies(wanted, MAX_MAIL_BYTES + 1)
    for listed in batch:
        raw = bodies.pop(listed.uid, b"")
        incoming = partial(
            Incoming,
            backfill=history or listed.uid <= source.position.backfill_up_to,
            history=history,
            outbound=source.is_sent,
            uid=listed.uid,
            arrived=listed.arrived,
            seen="\\Seen" in listed.flags.names,
        )
        size = max(listed.size, len(raw))
        if raw and size <= MAX_MAIL_BYTES:
            fetched.append(incoming(raw))
        elif folder.holds(listed.uid):
            if size <= MAX_MAIL_BYTES and listed not in withheld:
                raise imap.MailboxError(
                    "The server lists a mail but did not give it. The next poll tries again."
                )
            # More tries than the limit mean that even fetching its headers made the server hang up.
            unreadable = (
                listed.uid == source.position.stuck_uid
                and source.position.stuck_tries > MAX_STUCK_TRIES
                and listed in withheld
            )
            head = b"" if unreadable else folder.headers(listed.uid)
            head = head or f"Subject: Mail {listed.uid} of folder {folder.validity}\r\n".encode()
            problem = _TOO_LARGE if size > MAX_MAIL_BYTES else _WITHHELD
            fetched.append(incoming(head, problem=problem, size=size))
