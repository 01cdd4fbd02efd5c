"""Decides where polling starts in a folder, and recovers when the server renumbers its mail.

A new UIDVALIDITY means that the old UIDs are void. To prepare for that, the first poll keeps a fingerprint
of each old mail that it skips. After a renumbering, the headers of the whole folder are read, and a mail is
new if it is neither stored nor fingerprinted. So neither the order nor the dates of the rebuilt folder
matter. Only skipped mail beyond the newest `MAX_FINGERPRINTS` is recognised by its time of arrival.
"""

import hashlib

from django.utils import timezone

from inboxes import imap, mime
from inboxes.identities import known_identities
from inboxes.imap.folder import Listed
from inboxes.models import Cursor, Inbox
from inboxes.sync import poll_lease

MAX_FINGERPRINTS = 5000
_FINGERPRINT_BYTES = 8


def _identified_by_headers(mail: mime.ParsedMail) -> bool:
    """Whether it has a Message-ID and a Date. Other mail is identified by its content too."""
    return bool(mail.message_id) and not mail.legacy_identity


def _fingerprint(listed: Listed, mail: mime.ParsedMail) -> bytes:
    return _digest(mail.identity, "" if _identified_by_headers(mail) else str(listed.size))


def _digest(identity: str, size: str) -> bytes:
    return hashlib.sha256(f"{identity} {size}".encode()).digest()[:_FINGERPRINT_BYTES]


def position_cursor(inbox: Inbox, cursor: Cursor, folder: imap.Folder) -> None:
    """Reset the cursor on the first poll, or if the host, account, folder or UIDVALIDITY has changed."""
    source = {
        "host": inbox.host,
        "username": inbox.username.lower(),
        "folder": "INBOX" if inbox.folder.upper() == "INBOX" else inbox.folder,
        "validity": folder.validity,
    }
    changed = {name for name, value in source.items() if getattr(cursor, name) != value}
    reset = {**source, "uid": 0, "backfill_up_to": 0, "singly_up_to": 0, "stuck_uid": 0}
    # `ada` and `ada@example.org` are taken to be one account.
    other_account = cursor.username.partition("@")[0] != inbox.username.lower().partition("@")[0]
    if "folder" in changed or other_account:
        poll_lease.update_cursor(cursor, **reset | _first_poll(inbox, folder))
    elif changed:
        # Another host or account may hold a history that we never saw.
        complete = cursor.history_complete and changed == {"validity"}
        poll_lease.update_cursor(
            cursor, **reset, history_complete=complete, renumbered_up_to=folder.highest_uid
        )


def _first_poll(inbox: Inbox, folder: imap.Folder) -> dict[str, object]:
    """Return the cursor's fields for a start at the newest `inbox.backfill` mails."""
    now, skipped = timezone.now(), max(folder.count - inbox.backfill, 0)
    last_skipped = folder.uid_at(skipped + 1) - 1 if skipped else 0
    fingerprints = bytearray()
    if skipped:
        first_uid = folder.uid_at(max(skipped - MAX_FINGERPRINTS, 0) + 1)
        for uids in folder.windows(first_uid - 1, last_skipped):
            for listed in folder.listing(uids, heads=True):
                fingerprints += _fingerprint(listed, mime.parse_headers(listed.head))
    return {
        "uid": last_skipped,
        "backfill_up_to": folder.highest_uid,
        "started_at": now,
        "history": bytes(fingerprints),
        "history_complete": skipped <= MAX_FINGERPRINTS,
        "renumbered_up_to": None,
    }


def list_new_mail(inbox: Inbox, cursor: Cursor, folder: imap.Folder, uids: list[int]) -> list[Listed]:
    """List the mails with these UIDs. After a renumbering, leave out those stored or skipped before."""
    if cursor.renumbered_up_to is None:
        return folder.listing(uids)
    # Check mail above `renumbered_up_to` too, since a folder may be refilled over several polls.
    stored = bytes(cursor.history)
    skipped_fingerprints = {
        stored[at : at + _FINGERPRINT_BYTES] for at in range(0, len(stored), _FINGERPRINT_BYTES)
    }
    mails = {listed: mime.parse_headers(listed.head) for listed in folder.listing(uids, heads=True)}
    known = known_identities(
        inbox, [mail.identity for mail in mails.values() if _identified_by_headers(mail)]
    )

    def too_old(listed: Listed, mail: mime.ParsedMail) -> bool:
        unsure = not cursor.history_complete and listed.uid <= (cursor.renumbered_up_to or 0)
        if mail.legacy_identity and _digest(mail.legacy_identity, "") in skipped_fingerprints:
            unsure = True  # Release 0.1 gave all undated mails with this id and sender one fingerprint.
        started = cursor.started_at and cursor.started_at.replace(microsecond=0)
        return bool(unsure and listed.arrived and started and listed.arrived < started)

    return [
        listed
        for listed, mail in mails.items()
        if mail.identity not in known
        and _fingerprint(listed, mail) not in skipped_fingerprints
        and not too_old(listed, mail)
    ]
