"""Changes the Locations of stored mail, and sends `mailbox_changed` with what that means for each mail.

A mail can have several Locations, as when Gmail shows it in two folders. So a change is always judged by
the state of the whole mail before and after it.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from django.db import transaction

from inboxes import imap, keywords
from inboxes.imap.flags import Flags
from inboxes.imap.writing import ANSWERED, DELETED
from inboxes.models import Cursor, Folder, Inbox, Location, Message
from inboxes.signals import MailboxChanges, mailbox_changed
from inboxes.sync import poll_lease
from inboxes.writeback import filing
from integrations.lib.db import lock

# How many mails one transaction deals with.
BATCH_MAILS = 200


@dataclass(frozen=True)
class Sighting:
    """A stored mail that has been found at a UID."""

    message_id: int
    uid: int
    flags: list[str]
    # False if it may have been in this folder all along, so that finding it does not mean that it returned.
    moved_here: bool = False
    # True if it was stored as received, and this copy in Sent shows that a colleague wrote it.
    is_answer: bool = False


@dataclass(frozen=True)
class Difference:
    """A Location that no longer matches the server."""

    location_id: int
    message_id: int
    # The new flags, or None if the mail is gone from there.
    flags: list[str] | None
    # True if it is gone or has just been marked as deleted.
    departed: bool


@dataclass
class _State:
    # Whether a folder that is read has it, and not marked as deleted.
    present: bool = False
    flags: set[str] = field(default_factory=set)


@dataclass
class _Changes:
    """MailboxChanges, with ids in place of the mails."""

    answered: list[int] = field(default_factory=list)
    left: list[int] = field(default_factory=list)
    returned: list[int] = field(default_factory=list)
    labels_added: list[tuple[int, str]] = field(default_factory=list)
    labels_removed: list[tuple[int, str]] = field(default_factory=list)


def flags_of(row: Folder, folder: imap.Folder, flags: Flags) -> list[str]:
    """Return a mail's flags in the form that `Location.flags` has."""
    labels = list(flags.gmail_labels)
    # Each of Gmail's folders is a label, and Gmail leaves out the label of the folder that is open.
    if folder.is_gmail and row.role in Folder.READ_ROLES and row.name != "INBOX":
        labels.append(row.name)
    return sorted({*flags.names, *map(keywords.gmail_flag, labels)})


def record(inbox: Inbox, cursor: Cursor, row: Folder, validity: int, sightings: Sequence[Sighting]) -> None:
    """Add a Location for each of these mails."""
    if not sightings:
        return
    with _changing(inbox, cursor) as changes:
        # Retention may have deleted a mail since it was identified.
        ids = set(
            Message.objects.filter(pk__in=[one.message_id for one in sightings]).values_list("pk", flat=True)
        )
        before = _states(ids)
        Location.objects.bulk_create(
            [
                Location(
                    message_id=one.message_id, folder=row, validity=validity, uid=one.uid, flags=one.flags
                )
                for one in sightings
                if one.message_id in ids
            ],
            update_conflicts=True,
            update_fields=["message", "flags"],
            unique_fields=["folder", "validity", "uid"],
        )
        moved_here = {one.message_id for one in sightings if one.moved_here}
        for pk, after in _states(ids).items():
            # Mail from before sync was on has no Location until it has been looked for.
            if pk not in moved_here or pk <= (cursor.earlier_mail_up_to or 0):
                before[pk].present = after.present
            _compare(inbox, changes, pk, before[pk], after)
        changes.answered += [one.message_id for one in sightings if one.is_answer]


def apply(inbox: Inbox, cursor: Cursor, differences: Sequence[Difference]) -> None:
    """Make the Locations match the server. All the differences of one mail are applied together."""
    by_mail = defaultdict(list)
    for difference in differences:
        by_mail[difference.message_id].append(difference)
    for ids in _batches(sorted(by_mail)):
        batch = [difference for pk in ids for difference in by_mail[pk]]
        with _changing(inbox, cursor) as changes:
            before = _states(ids)
            Location.objects.filter(pk__in=[one.location_id for one in batch if one.flags is None]).delete()
            by_flags = defaultdict(list)
            for one in batch:
                if one.flags is not None:
                    by_flags[tuple(one.flags)].append(one.location_id)
            for flags, location_ids in by_flags.items():
                Location.objects.filter(pk__in=location_ids).update(flags=list(flags))
            for pk, after in _states(ids).items():
                # A mail keeps its labels when it goes where we cannot see them.
                if not after.present and any(one.flags is None for one in by_mail[pk]):
                    after.flags |= before[pk].flags
                _compare(inbox, changes, pk, before[pk], after)


def report_absent(inbox: Inbox, cursor: Cursor, message_ids: Sequence[int]) -> None:
    """Report those of these mails as having left that are in no folder that is read."""
    for ids in _batches(message_ids):
        with _changing(inbox, cursor) as changes:
            changes.left += [pk for pk, state in _states(ids).items() if not state.present]


def report_labels(inbox: Inbox, cursor: Cursor, keys: Collection[str]) -> None:
    """Report the mail that already has these labels, which have just been added to the inbox's list."""
    keys_by_flags: dict[tuple[str, ...], set[str]] = {}
    found: set[tuple[int, str]] = set()
    for pk, flags in Location.objects.filter(folder__inbox=inbox).values_list("message_id", "flags"):
        if tuple(flags) not in keys_by_flags:
            keys_by_flags[tuple(flags)] = keywords.label_keys(inbox, flags).intersection(keys)
        found.update((pk, key) for key in keys_by_flags[tuple(flags)])
    pairs = sorted(found)
    for start in range(0, len(pairs), BATCH_MAILS):
        with _changing(inbox, cursor) as changes:
            changes.labels_added += pairs[start : start + BATCH_MAILS]


def _batches(ids: Sequence[int]) -> Iterator[Sequence[int]]:
    return (ids[start : start + BATCH_MAILS] for start in range(0, len(ids), BATCH_MAILS))


@contextmanager
def _changing(inbox: Inbox, cursor: Cursor) -> Iterator[_Changes]:
    """Run the block in a transaction that has locked the inbox, and send the changes that it collects."""
    with transaction.atomic(savepoint=False):
        lock(f"inbox:{inbox.pk}")
        poll_lease.confirm(cursor)
        changes = _Changes()
        yield changes
        _send(inbox, changes)


def _states(message_ids: Collection[int]) -> Mapping[int, _State]:
    states = {pk: _State() for pk in sorted(message_ids)}
    rows = Location.objects.filter(message__in=message_ids, folder__missing=False).values_list(
        "message_id", "flags", "validity", "folder__role", "folder__compared_validity"
    )
    for pk, flags, validity, role, folder_validity in rows:
        # The archive is not read, so a Location there is never brought up to date after a renumbering.
        if role == Folder.Role.ARCHIVE and folder_validity not in (None, validity):
            continue
        states[pk].flags.update(flags)
        if role in Folder.READ_ROLES and DELETED not in flags:
            states[pk].present = True
    return states


def _compare(inbox: Inbox, changes: _Changes, pk: int, before: _State, after: _State) -> None:
    if ANSWERED in after.flags - before.flags:
        changes.answered.append(pk)
    if before.present and not after.present:
        changes.left.append(pk)
    elif after.present and not before.present:
        changes.returned.append(pk)
    had, has = keywords.label_keys(inbox, before.flags), keywords.label_keys(inbox, after.flags)
    changes.labels_added += [(pk, key) for key in sorted(has - had)]
    changes.labels_removed += [(pk, key) for key in sorted(had - has)]


def _send(inbox: Inbox, found: _Changes) -> None:
    labelled = [pk for pk, _ in found.labels_added + found.labels_removed]
    mails = Message.objects.in_bulk({*found.answered, *found.left, *found.returned, *labelled})

    def received(ids: list[int]) -> list[Message]:
        return [mails[pk] for pk in sorted(set(ids)) if pk in mails and not mails[pk].is_outbound]

    changes = MailboxChanges(
        answered=received(found.answered),
        left=received(found.left),
        returned=received(found.returned),
        labels_added=[(mails[pk], key) for pk, key in found.labels_added if pk in mails],
        labels_removed=[(mails[pk], key) for pk, key in found.labels_removed if pk in mails],
    )
    filing.leave_out_own_moves(changes)
    if changes != MailboxChanges():
        mailbox_changed.send(Inbox, inbox=inbox, changes=changes)
