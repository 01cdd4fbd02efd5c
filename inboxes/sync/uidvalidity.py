"""Where to begin in a folder, and how to find our place again when its UIDs change.

The first poll keeps a fingerprint of each mail that it leaves behind. After a new UIDVALIDITY the
whole folder is walked by its headers, and what is neither stored nor fingerprinted is new. So neither
the order nor the dates of the rebuilt folder matter. Only history beyond the newest `REMEMBERED` mails
is told by its time of arrival.
"""

import hashlib

from django.utils import timezone

from inboxes import imap, mime
from inboxes.identities import known_identities
from inboxes.imap.folder import Listed
from inboxes.models import Cursor, Inbox
from inboxes.sync import poll_lease

REMEMBERED = 5000
_PRINT_BYTES = 8


def _identified_by_headers(mail: mime.ParsedMail) -> bool:
    """Whether it has a Message-ID and a Date. Other mail is identified by its content too."""
    return bool(mail.message_id) and not mail.legacy_identity


def _fingerprint(listed: Listed, mail: mime.ParsedMail) -> bytes:
    return _digest(mail.identity, "" if _identified_by_headers(mail) else str(listed.size))


def _digest(identity: str, size: str) -> bytes:
    return hashlib.sha256(f"{identity} {size}".encode()).digest()[:_PRINT_BYTES]


def find_place(inbox: Inbox, cursor: Cursor, folder: imap.Folder) -> None:
    place = {
        "host": inbox.host,
        "username": inbox.username.lower(),
        "folder": "INBOX" if inbox.folder.upper() == "INBOX" else inbox.folder,
        "validity": folder.validity,
    }
    changed = {name for name, value in place.items() if getattr(cursor, name) != value}
    anew = {**place, "uid": 0, "backfill_up_to": 0, "singly_up_to": 0, "stuck_uid": 0}
    # `ada` and `ada@example.org` are taken to be one account.
    other_account = cursor.username.partition("@")[0] != inbox.username.lower().partition("@")[0]
    if "folder" in changed or other_account:
        poll_lease.move(cursor, **anew | _first_poll(inbox, folder))
    elif changed:
        # Another host or account may hold a history that we never saw.
        complete = cursor.history_complete and changed == {"validity"}
        poll_lease.move(cursor, **anew, history_complete=complete, renumbered_up_to=folder.highest_uid)


def _first_poll(inbox: Inbox, folder: imap.Folder) -> dict[str, object]:
    now, left = timezone.now(), max(folder.count - inbox.backfill, 0)
    last_left = folder.uid_at(left + 1) - 1 if left else 0
    prints = bytearray()
    for uids in folder.windows(folder.uid_at(max(left - REMEMBERED, 0) + 1) - 1, last_left) if left else ():
        for listed in folder.listing(uids, heads=True):
            prints += _fingerprint(listed, mime.parse_headers(listed.head))
    return {
        "uid": last_left,
        "backfill_up_to": folder.highest_uid,
        "started_at": now,
        "history": bytes(prints),
        "history_complete": left <= REMEMBERED,
        "renumbered_up_to": None,
    }


def new_among(inbox: Inbox, cursor: Cursor, folder: imap.Folder, uids: list[int]) -> list[Listed]:
    if cursor.renumbered_up_to is None:
        return folder.listing(uids)
    # Also above that UID, since a folder may be refilled over several polls.
    stored = bytes(cursor.history)
    left_behind = {stored[at : at + _PRINT_BYTES] for at in range(0, len(stored), _PRINT_BYTES)}
    mails = {listed: mime.parse_headers(listed.head) for listed in folder.listing(uids, heads=True)}
    known = known_identities(
        inbox, [mail.identity for mail in mails.values() if _identified_by_headers(mail)]
    )

    def too_old(listed: Listed, mail: mime.ParsedMail) -> bool:
        unsure = not cursor.history_complete and listed.uid <= (cursor.renumbered_up_to or 0)
        if mail.legacy_identity and _digest(mail.legacy_identity, "") in left_behind:
            unsure = True  # Release 0.1 gave all undated mails with this id and sender one fingerprint.
        started = cursor.started_at and cursor.started_at.replace(microsecond=0)
        return bool(unsure and listed.arrived and started and listed.arrived < started)

    return [
        listed
        for listed, mail in mails.items()
        if mail.identity not in known
        and _fingerprint(listed, mail) not in left_behind
        and not too_old(listed, mail)
    ]
