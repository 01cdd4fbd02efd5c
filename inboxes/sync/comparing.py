"""Compares a folder's Locations with the server, to find changed flags and mail that is gone.

With CONDSTORE (RFC 7162) the server has a counter, the modseq, that rises with every change of flags, and
can name the mail that has changed since a given value. It does not name removed mail, but the folder's size
shows whether there is any. Without CONDSTORE, every located mail's flags are fetched.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import timedelta

from django.db.models import Exists, OuterRef, QuerySet
from django.utils import timezone

from inboxes import imap
from inboxes.imap.flags import Flags
from inboxes.imap.writing import DELETED
from inboxes.models import Folder, Location
from inboxes.sync import locations
from inboxes.sync.locations import Difference

# This many UIDs of ten digits keep a command below the 8,192 bytes that RFC 7162 advises.
UIDS_AT_ONCE = 700
# A server may fill a rebuilt folder bit by bit. If more than half of the mail, or more than this many, is
# missing after a renumbering, it counts as removed only after the wait.
MANY_MISSING = 20
REFILL_WAIT = timedelta(hours=1)

# A Location's id, its mail's id and its flags, by UID.
_Known = dict[int, tuple[int, int, list[str]]]


@dataclass
class Comparison:
    """What differs in one folder, and what to save in its row once the differences have been applied."""

    row: Folder
    differences: list[Difference] = field(default_factory=list)
    state: dict[str, object] = field(default_factory=dict)


def compare(row: Folder, folder: imap.Folder) -> Comparison:
    """Compare, and change nothing. A folder that is imported must have been read to its end."""
    status, comparison = folder.status, Comparison(row)
    located = row.locations.filter(validity=folder.validity)
    same_numbers = row.compared_validity == folder.validity
    covered_up_to = 0
    if (
        same_numbers
        and 0 < row.compared_modseq <= status.modseq
        and 0 < row.compared_next_uid <= status.next_uid
    ):
        older = located.filter(uid__lt=row.compared_next_uid)
        comparison.differences += _changed_since_last_time(row, folder, older)
        covered_up_to = row.compared_next_uid - 1
    for known in _in_windows(located, after=covered_up_to):
        flags = folder.flags(list(known))
        comparison.differences += _changed(row, folder, known, flags)
        comparison.differences += _gone(folder, {uid: known[uid] for uid in known if uid not in flags})
    comparison.state = {
        "compared_validity": folder.validity,
        "compared_count": status.count,
        "compared_next_uid": status.next_uid,
        "compared_modseq": status.modseq,
    }
    if row.role != Folder.Role.ARCHIVE and (not same_numbers or row.renumbered_at):
        _drop_old_numbers(comparison, folder)
    return comparison


def _changed_since_last_time(row: Folder, folder: imap.Folder, older: QuerySet[Location]) -> list[Difference]:
    """Compare the Locations that the last comparison covered, with the help of CONDSTORE."""
    differences: dict[int, Difference] = {}
    if folder.status.modseq != row.compared_modseq and (first := older.order_by("uid").first()):
        for flags in folder.changed_flags(first.uid, row.compared_next_uid - 1, row.compared_modseq):
            uids = sorted(flags)
            for start in range(0, len(uids), UIDS_AT_ONCE):
                known = _known(older.filter(uid__in=uids[start : start + UIDS_AT_ONCE]))
                differences |= {one.location_id: one for one in _changed(row, folder, known, flags)}
    newest = min(folder.status.next_uid - 1, folder.highest_uid)
    added = sum(map(len, folder.windows(row.compared_next_uid - 1, newest)))
    if folder.status.count != row.compared_count + added:
        for known in _in_windows(older):
            differences |= {one.location_id: one for one in _gone(folder, known)}
    return list(differences.values())


def _known(located: QuerySet[Location]) -> _Known:
    return {
        uid: (pk, mail, flags)
        for uid, pk, mail, flags in located.values_list("uid", "pk", "message", "flags")
    }


def _in_windows(located: QuerySet[Location], after: int = 0) -> Iterator[_Known]:
    while known := _known(located.filter(uid__gt=after).order_by("uid")[:UIDS_AT_ONCE]):
        yield known
        after = max(known)


def _changed(
    row: Folder, folder: imap.Folder, known: _Known, flags: dict[int, Flags]
) -> Iterator[Difference]:
    for uid, (pk, message_id, before) in known.items():
        if uid in flags and (now := locations.flags_of(row, folder, flags[uid])) != before:
            yield Difference(pk, message_id, now, departed=DELETED in now and DELETED not in before)


def _gone(folder: imap.Folder, known: _Known) -> list[Difference]:
    """Return the mail that a search does not find. A FETCH may also leave out mail that is still there."""
    existing = folder.existing(list(known))
    return [
        Difference(pk, mail, None, departed=True)
        for uid, (pk, mail, _) in known.items()
        if uid not in existing
    ]


def _drop_old_numbers(comparison: Comparison, folder: imap.Folder) -> None:
    """Add the Locations from before a renumbering. Mail that is still there has a new Location by now."""
    row, now = comparison.row, timezone.now()
    again = Location.objects.filter(message=OuterRef("message"), folder=row, validity=folder.validity)
    old = list(
        row.locations.exclude(validity=folder.validity)
        .annotate(found=Exists(again))
        .values_list("pk", "message", "found")
    )
    missing = sum(not found for _, _, found in old)
    if row.renumbered_at:
        wait = missing > 0 and now < row.renumbered_at + REFILL_WAIT
    else:
        wait = missing > MANY_MISSING or (missing > 1 and 2 * missing > len(old))
    comparison.state["renumbered_at"] = (row.renumbered_at or now) if wait else None
    comparison.differences += [
        Difference(pk, message_id, None, departed=not found)
        for pk, message_id, found in old
        if found or not wait
    ]
