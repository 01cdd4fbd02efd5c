"""Decides where polling starts in a folder, and recovers when the server renumbers its mail.

A new UIDVALIDITY means that the old UIDs are void. To prepare for that, the first poll keeps a fingerprint
of each old mail that it skips. After a renumbering, the headers of the whole folder are read, and a mail is
new if it is neither stored nor fingerprinted. So neither the order nor the dates of the rebuilt folder
matter. Only skipped mail beyond the newest `MAX_FINGERPRINTS` is recognised by its time of arrival.
"""

import hashlib
import time
from datetime import datetime
from itertools import takewhile

from django.db import transaction
from django.utils import timezone

from inboxes import mime
from inboxes.identities import follows_from_headers, known_identities
from inboxes.imap import folder_roles
from inboxes.imap.folder import WINDOW, Listed
from inboxes.models import Cursor, Folder
from inboxes.sync import poll_lease
from inboxes.sync.source import Source

MAX_FINGERPRINTS = 5000
_FINGERPRINT_BYTES = 8


def _fingerprint(listed: Listed, mail: mime.ParsedMail) -> bytes:
    return _digest(mail.identity, "" if follows_from_headers(mail) else str(listed.size))


def _digest(identity: str, size: str) -> bytes:
    return hashlib.sha256(f"{identity} {size}".encode()).digest()[:_FINGERPRINT_BYTES]


def position_cursor(source: Source) -> None:
    """Reset the position on the first poll, or if the host, account, folder or UIDVALIDITY has changed."""
    inbox, position, folder = source.inbox, source.position, source.folder
    origin = {"host": inbox.host, "username": inbox.username.lower(), "validity": folder.validity}
    if isinstance(position, Cursor):
        origin["folder"] = folder_roles.canonical(inbox.folder)
        first_poll = position.folder != origin["folder"]
    else:
        first_poll = position.started_at is None
    changed = {name for name, value in origin.items() if getattr(position, name) != value}
    reset = {**origin, "uid": 0, "backfill_up_to": 0, "singly_up_to": 0, "stuck_uid": 0}
    if first_poll or position.is_of_other_account(inbox):
        source.save(**reset | _first_poll(source))
    elif changed:
        # Another host or account may hold a history that we never saw.
        complete = position.history_complete and changed == {"validity"}
        with transaction.atomic():
            source.save(
                **reset, history_complete=complete, renumbered_up_to=folder.highest_uid, history_uid=None
            )
            if row := source.followed_row:
                _void_locations(source, row, same_validity="validity" not in changed)


def _void_locations(source: Source, row: Folder, *, same_validity: bool) -> None:
    """Prepare for the whole folder to be read again, which gives each stored mail a new Location."""
    poll_lease.update_position(source.cursor, row, compared_validity=None, unlocated_up_to=0)
    if same_validity:
        # Another host may use the same UIDVALIDITY for other mail. No server has a negative one.
        row.locations.filter(validity=source.folder.validity).update(validity=-time.time_ns())


def _awaited_since(source: Source) -> datetime | None:
    """For a folder that an earlier poll looked for in vain, return since when it has been looked for."""
    if source.row is None or source.row.role == Folder.Role.MAIN:
        return None
    since = source.cursor.followed_since if source.is_sent else source.row.created_at
    last_poll = source.inbox.last_checked_at
    return since.replace(microsecond=0) if since and last_poll and since < last_poll else None


def _count_new(source: Source) -> int:
    """Return how many of the folder's last mails are new, although this is the first time that it is read.

    Some mail programs create Sent only with the first mail that they send.
    """
    if (since := _awaited_since(source)) is None:
        return 0
    listing = source.folder.listing(source.folder.last_up_to(source.folder.highest_uid, WINDOW))
    return len(list(takewhile(lambda one: one.arrived and one.arrived >= since, reversed(listing))))


def _first_poll(source: Source) -> dict[str, object]:
    """Return the position's fields for a start at the newest `backfill` mails."""
    now, folder, new = timezone.now(), source.folder, _count_new(source)
    skipped = max(folder.count - new - source.inbox.backfill, 0)
    last_skipped = folder.uid_at(skipped + 1) - 1 if skipped else 0
    fingerprints = bytearray()
    if skipped:
        first_uid = folder.uid_at(max(skipped - MAX_FINGERPRINTS, 0) + 1)
        for uids in folder.windows(first_uid - 1, last_skipped):
            for listed in folder.listing(uids, heads=True):
                fingerprints += _fingerprint(listed, mime.parse_headers(listed.head))
    return {
        "uid": last_skipped,
        "backfill_up_to": folder.uid_at(folder.count - new + 1) - 1 if new else folder.highest_uid,
        "backfill_taken": source.inbox.backfill,
        "history_uid": last_skipped,
        "started_at": now,
        "history": bytes(fingerprints),
        "history_complete": skipped <= MAX_FINGERPRINTS,
        "renumbered_up_to": None,
    }


def list_mail(source: Source, uids: list[int]) -> tuple[list[Listed], list[Listed]]:
    """List these mails in two parts: the new ones, and after a renumbering those stored or skipped."""
    inbox, position = source.inbox, source.position
    if position.renumbered_up_to is None:
        return source.listing(uids), []
    # Check mail above `renumbered_up_to` too, since a folder may be refilled over several polls.
    stored = bytes(position.history)
    skipped_fingerprints = {
        stored[at : at + _FINGERPRINT_BYTES] for at in range(0, len(stored), _FINGERPRINT_BYTES)
    }
    mails = {listed: mime.parse_headers(listed.head) for listed in source.listing(uids, heads=True)}
    known = known_identities(inbox, [mail.identity for mail in mails.values() if follows_from_headers(mail)])

    def too_old(listed: Listed, mail: mime.ParsedMail) -> bool:
        unsure = not position.history_complete and listed.uid <= (position.renumbered_up_to or 0)
        if mail.legacy_identity and _digest(mail.legacy_identity, "") in skipped_fingerprints:
            unsure = True  # Release 0.1 gave all undated mails with this id and sender one fingerprint.
        started = position.started_at and position.started_at.replace(microsecond=0)
        return bool(unsure and listed.arrived and started and listed.arrived < started)

    new = [
        listed
        for listed, mail in mails.items()
        if mail.identity not in known
        and _fingerprint(listed, mail) not in skipped_fingerprints
        and not too_old(listed, mail)
    ]
    new_uids = {listed.uid for listed in new}
    return new, [listed for listed in mails if listed.uid not in new_uids]
