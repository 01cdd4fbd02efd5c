"""Finds mail on the server that is already stored, by reading headers.

This is needed for the mail that was stored before sync was switched on, for a folder that is added later,
and after the server has renumbered a folder.
"""

import time
from collections.abc import Sequence

from django.db.models import Exists, OuterRef, QuerySet

from inboxes import identities, imap, mime
from inboxes.imap.folder import WINDOW, Listed
from inboxes.ingest import MAX_MAIL_BYTES
from inboxes.models import Folder, Inbox, Location, Message
from inboxes.sync import locations, poll_lease
from inboxes.sync.source import Source
from integrations.lib import addresses


def identify(inbox: Inbox, folder: imap.Folder, listing: Sequence[Listed]) -> dict[int, int]:
    """Return the id of the stored mail for each UID that has one. The listing must have the headers."""
    heads = {one.uid: mime.parse_headers(one.head) for one in listing if one.head}
    mails = {uid: mail for uid, mail in heads.items() if identities.follows_from_headers(mail)}
    others = {uid: mail for uid, mail in heads.items() if uid not in mails}
    # The identity of the others depends on their content. Fetch it only if a stored mail looks the same.
    senders = {addresses.comparable(mail.from_address) for mail in others.values()}
    subjects = {mail.subject for mail in others.values()}
    similar = inbox.messages.filter(sender__in=senders, subject__in=subjects)
    looks = set(similar.values_list("internet_message_id", "from_address", "subject"))
    for one in listing:
        mail = others.get(one.uid)
        if mail is None or (mail.message_id, mail.from_address, mail.subject) not in looks:
            continue
        if one.size <= MAX_MAIL_BYTES and (raw := folder.bodies([one.uid], MAX_MAIL_BYTES).get(one.uid)):
            mails[one.uid] = mime.parse_headers(raw)
    stored = identities.message_ids(inbox, list(mails.values()))
    return {uid: stored[mail.identity] for uid, mail in mails.items() if mail.identity in stored}


def locate(source: Source, listing: Sequence[Listed], *, moved_here: bool) -> None:
    """Add a Location for each of these mails that is stored."""
    if (row := source.followed_row) is None or not listing:
        return
    found = identify(source.inbox, source.folder, listing)
    sightings = [
        locations.Sighting(
            found[one.uid], one.uid, locations.flags_of(row, source.folder, one.flags), moved_here
        )
        for one in listing
        if one.uid in found
    ]
    for start in range(0, len(sightings), locations.BATCH_MAILS):
        batch = sightings[start : start + locations.BATCH_MAILS]
        locations.record(source.inbox, source.cursor, row, source.folder.validity, batch)


def begin(source: Source) -> None:
    """When a folder is first followed, note whether stored mail may be in the part that is not imported."""
    if (row := source.followed_row) and row.unlocated_up_to is None:
        up_to = source.position.uid if _unlocated(source, row).exists() else 0
        poll_lease.update_position(source.cursor, row, unlocated_up_to=up_to)


def continue_until(source: Source, end: float) -> bool:
    """Look for stored mail, newest first, until `end` on the monotonic clock. Return True once finished."""
    if (row := source.followed_row) is None:
        return True
    while row.unlocated_up_to:
        wanted = _unlocated(source, row).exists()
        uids = source.folder.last_up_to(row.unlocated_up_to, WINDOW) if wanted else []
        listing = source.listing(uids, heads=True)
        # Mail that the server withholds for now must not be taken for mail that a person has removed. A
        # single mail may be broken for good, and must not hold up the rest.
        if len(listing) > 1 and not any(one.head for one in listing):
            raise imap.MailboxError("The server lists mail but did not give it. The next poll tries again.")
        locate(source, listing, moved_here=False)
        poll_lease.update_position(source.cursor, row, unlocated_up_to=uids[0] - 1 if uids else 0)
        if time.monotonic() > end:
            break
    return not row.unlocated_up_to


def _unlocated(source: Source, row: Folder) -> QuerySet[Message]:
    """Return the stored mail that could be in this folder, and has no Location there."""
    here = Location.objects.filter(message=OuterRef("pk"), folder=row)
    mail = source.inbox.messages.filter(~Exists(here), test=False)
    outbound = Message.Direction.OUTBOUND
    return mail.filter(direction=outbound) if source.is_sent else mail.exclude(direction=outbound)
