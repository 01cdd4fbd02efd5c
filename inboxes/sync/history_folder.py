"""Goes down through the old mail of one folder, for `inboxes.sync.history_import`."""

import imaplib
import time
from bisect import bisect_right
from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial

from django.conf import settings
from django.db import transaction
from django.db.models import F
from django.utils import timezone

from inboxes import identities, imap, mime
from inboxes.imap import folder_roles
from inboxes.imap.folder import WINDOW, Listed
from inboxes.ingest import Parsed
from inboxes.models import Cursor, Folder, HistoryImport, Inbox
from inboxes.sync import batches, history, poll_lease, polls, sent
from inboxes.sync.source import Source
from integrations.lib.db import release
from integrations.queue.dispatcher import stopping

BATCH_MAILS = 50
# How long a batch gives way to a poll that is due, and how long it waits for the mailbox's lease.
GIVE_WAY_SECONDS = 2.0
LEASE_WAIT_SECONDS = 20.0
# If one of these fields of the position has changed, a batch that was fetched before must not be stored.
_POSITION_FIELDS = ("host", "username", "validity", "started_at", "backfill_taken", "history_uid")


class NotNow(Exception):
    """The import cannot go on as it was begun, and starts again shortly. This is no failure."""


class OldMail:
    """The mail of an open folder that its first poll has skipped."""

    def __init__(self, job: HistoryImport, source: Source) -> None:
        self._job, self._source = job, source
        position, folder = source.position, source.folder
        if not _is_positioned(source):
            polls.request_poll(source.inbox)
            raise NotNow
        if position.history_uid is not None:
            self._up_to = position.history_uid
        elif position.renumbered_up_to is None:
            self._up_to = min(position.backfill_up_to, position.uid)
        else:
            self._up_to = position.uid  # A poll has stored all the new mail up to here.
        self._on_server = bisect_right(range(1, folder.count + 1), self._up_to, key=folder.uid_at)
        # Some of the UIDs up to there, highest first.
        self._next_uids: list[int] = []
        # When the last mail that was looked at arrived.
        self._reached = timezone.now()

    @property
    def is_finished(self) -> bool:
        return not history.missing_mails(self._source.inbox, self._source.position)

    @property
    def remaining(self) -> int:
        """At most this many mails are left to import."""
        return min(history.missing_mails(self._source.inbox, self._source.position), self._on_server)

    def priority(self) -> tuple[int, datetime]:
        """Return a key that is highest for the folder whose turn it is. Sent has its place as in a poll."""
        if self._source.is_sent:
            return 1 if sent.takes_all(self._source.inbox) else -1, self._reached
        return 0, self._reached

    def import_batch(self, remaining_elsewhere: int) -> None:
        """Fetch and store the next mails, and move the folder's position below them."""
        release()
        job, source = self._job, self._source
        count = 1 if job.singly else min(BATCH_MAILS, history.missing_mails(source.inbox, source.position))
        self._next_uids = self._next_uids or source.folder.last_up_to(self._up_to, WINDOW)[::-1]
        uids = self._next_uids[:count]
        batch, parsed = self._fetch(uids) if uids else ([], [])
        # Large mails may have filled the batch before all of these were looked at.
        passed = [uid for uid in uids if not batch or uid >= batch[-1].uid]
        self._give_way()
        with poll_lease.acquire(source.inbox.pk, wait_seconds=LEASE_WAIT_SECONDS) as cursor:
            if cursor is None or self._is_outdated(cursor):
                raise NotNow
            source.cursor.lease = cursor.lease
            stored = self._store(batch, parsed, passed[-1] - 1 if passed else 0)
        del self._next_uids[: len(passed)]
        self._on_server = max(self._on_server - len(passed), 0)
        lease_end = timezone.now() + timedelta(seconds=settings.MAILWARD_LEASE_SECONDS)
        job.imported += stored
        self._update_job(
            due_at=lease_end,
            remaining=self.remaining + remaining_elsewhere,
            singly=max(job.singly - 1, 0),
            stuck_uid=0,
            failures=0,
            error="",
        )

    def _fetch(self, uids: list[int]) -> tuple[list[Listed], list[Parsed]]:
        """Fetch a batch of the wanted ones among these mails. If that fails, note it for the next attempt."""
        job, source = self._job, self._source
        tries = job.stuck_tries if uids == [job.stuck_uid] else 0
        mail_at_fault = len(uids) == 1 and self._other_mail_is_fetchable(uids[0])
        # This tells `fetch_and_parse` when to settle for the headers. It is never saved.
        source.position.stuck_uid, source.position.stuck_tries = uids[0], tries
        try:
            batch = next(batches.split(self._wanted(uids, with_heads=not job.singly)), [])
            parsed, error = batches.fetch_and_parse(source, batch, history=True)
            if error:
                raise error
        except imap.Throttled:
            raise  # That says nothing about the mail that was being fetched.
        except (imap.MailboxError, imaplib.IMAP4.error, OSError):
            if len(uids) > 1:
                self._update_job(singly=len(uids))
            else:
                self._update_job(singly=job.singly or 1, stuck_uid=uids[0], stuck_tries=tries + mail_at_fault)
            raise
        return batch, [self._dated(one) for one in parsed]

    def _other_mail_is_fetchable(self, uid: int) -> bool:
        """Return whether the server gives another mail. In an outage, no mail may be given up."""
        folder = self._source.folder
        other = folder.highest_uid if uid != folder.highest_uid else folder.uid_at(1)
        return other != uid and bool(folder.bodies([other], 1))

    def _wanted(self, uids: list[int], *, with_heads: bool) -> list[Listed]:
        """List these mails, without those that are known to be stored, or that retention would delete."""
        source, row = self._source, self._source.followed_row
        listing = source.listing(uids, heads=with_heads and row is None)
        self._reached = listing[-1].arrived or self._reached
        if days := settings.MAILWARD_RETENTION_DAYS:
            oldest = timezone.now() - timedelta(days=days)
            listing = [one for one in listing if one.arrived is None or one.arrived >= oldest]
        if row:
            # A stored mail without a Location here is fetched again, which gives it one.
            located = row.locations.filter(validity=source.folder.validity, uid__in=uids)
            stored = set(located.values_list("uid", flat=True))
        else:
            heads = {one.uid: mime.parse_headers(one.head) for one in listing if one.head}
            named = {
                uid: mail.identity for uid, mail in heads.items() if identities.follows_from_headers(mail)
            }
            known = identities.known_identities(source.inbox, list(named.values()))
            stored = {uid for uid, identity in named.items() if identity in known}
        return [one for one in listing if one.uid not in stored]

    def _dated(self, one: Parsed) -> Parsed:
        """The mail was there before the first poll. With a later time, it would be listed above new mail."""
        latest = self._source.position.started_at or timezone.now()
        if one.incoming.arrived and one.incoming.arrived <= latest:
            return one
        return replace(one, incoming=replace(one.incoming, arrived=latest - timedelta(seconds=1)))

    def _give_way(self) -> None:
        """Wait a moment if a poll is due, so that it gets the lease first."""
        end = time.monotonic() + GIVE_WAY_SECONDS
        while time.monotonic() < end and polls.due().filter(pk=self._source.inbox.pk).exists():
            release()
            stopping.wait(0.05)

    def _is_outdated(self, cursor: Cursor) -> bool:
        """Return whether the inbox's settings or the folder's position have changed during this run."""
        source = self._source
        inbox = polls.mailboxes().filter(pk=source.inbox.pk).first()
        if inbox is None or _differ(inbox, source.inbox, Inbox.SETTINGS):
            return True
        row = Folder.objects.filter(pk=source.row.pk).defer("history").first() if source.row else None
        if source.row and row is None:
            return True
        return _differ(row if source.position is source.row else cursor, source.position, _POSITION_FIELDS)

    def _store(self, batch: list[Listed], parsed: list[Parsed], up_to: int) -> int:
        """Store the batch together with the new position, and return the number of mails that were new."""
        source = self._source
        if source.followed_row and batch:
            # A poll may have looked at the folder since the batch was fetched, and would not look again.
            source.folder.connection.run("NOOP")  # This lets the server report what has been expunged.
            present = sorted(source.folder.existing(sorted(one.uid for one in batch)))
            flags = {one.uid: one.flags for one in batch if one.uid in present}
            flags |= source.folder.flags(present) if present else {}
            batch = [replace(one, flags=flags[one.uid]) for one in batch if one.uid in flags]
            parsed = [one for one in parsed if one.incoming.uid in flags]
        taken_before = source.position.backfill_taken or 0
        if source.is_sent:
            # Not all of Sent is stored, and what is left out counts too, as it does in a first poll.
            # Sorting it out may ask the server, so it needs a transaction that begins later.
            save = partial(source.save, backfill_taken=taken_before + len(parsed), history_uid=up_to)
            stored = len(source.store(batch, parsed, also=save))
        else:
            with transaction.atomic():
                stored = len(source.store(batch, parsed))
                source.save(backfill_taken=taken_before + stored, history_uid=up_to)
        HistoryImport.objects.filter(pk=self._job.pk).update(imported=F("imported") + stored)
        self._up_to = up_to
        return stored

    def _update_job(self, **changes: object) -> None:
        job = self._job
        if not HistoryImport.objects.filter(pk=job.pk, lease=job.lease).update(**changes):
            raise NotNow
        for name, value in changes.items():
            setattr(job, name, value)


def _is_positioned(source: Source) -> bool:
    """Return whether the position is for this very folder. If not, a poll must tell old mail from new."""
    inbox, position = source.inbox, source.position
    return (
        (position.host, position.username) == (inbox.host, inbox.username.lower())
        and source.cursor.folder == folder_roles.canonical(inbox.folder)
        and position.validity == source.folder.validity
        and position.uid >= (position.renumbered_up_to or 0)
    )


def _differ(one: object, other: object, names: tuple[str, ...]) -> bool:
    return any(getattr(one, name) != getattr(other, name) for name in names)
