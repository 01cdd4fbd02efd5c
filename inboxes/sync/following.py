"""Brings in what people did to stored mail. A poll does this after it has imported the new mail.

1. `locating` finds the stored mail that has no Location yet.
2. `comparing` lists the Locations that no longer match the server.
3. If mail has departed, the new mail is imported once more. A mail that was moved between two folders during
   the poll is then seen in its new place, and an answer is stored before its thread is filed away.
4. `locations` applies the differences, and sends `mailbox_changed`.

Nothing is remembered between steps 2 and 4, so a poll that is cut off leaves the next one to find the same.
"""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import datetime

from django.db import transaction
from django.db.models import Max

from inboxes import imap, labels
from inboxes.models import Cursor, Folder, Inbox, Location
from inboxes.sync import comparing, locating, locations, poll_lease
from inboxes.sync.source import Source

# How long one poll looks for mail that was stored earlier. New mail and writes wait meanwhile.
LOCATING_SECONDS = 5


def note_setting(inbox: Inbox, cursor: Cursor, now: datetime) -> None:
    """Start or stop following, if the inbox's `sync` has been switched since the last poll."""
    if inbox.follows_people and cursor.followed_since is None:
        newest = inbox.messages.aggregate(newest=Max("pk"))["newest"]
        poll_lease.update_cursor(cursor, followed_since=now, earlier_mail_up_to=newest)
    elif inbox.follows_people and cursor.is_of_other_account(inbox):
        poll_lease.update_cursor(cursor, followed_since=now, earlier_mail_up_to=None)
    elif not inbox.follows_people and cursor.followed_since is not None:
        with transaction.atomic():
            poll_lease.update_cursor(cursor, followed_since=None, earlier_mail_up_to=None, label_keys=None)
            Location.objects.filter(folder__inbox=inbox).delete()
            inbox.folders.update(unlocated_up_to=None, compared_validity=None, renumbered_at=None)


def catch_up(sources: Sequence[Source], import_again: Callable[[], bool]) -> bool:
    """Follow the folders of one mailbox. Return False if stored mail is still being looked for.

    `import_again` imports the mail that is new since `sources` were opened, and says whether it finished.
    """
    inbox, cursor = sources[0].inbox, sources[0].cursor
    end = time.monotonic() + LOCATING_SECONDS
    unfinished = [source for source in sources if not locating.continue_until(source, end)]
    comparisons = [comparing.compare(source.row, source.folder) for source in sources if source.row]
    comparisons += _compare_archive(inbox, sources[0].session)
    differences = [difference for comparison in comparisons for difference in comparison.differences]
    departures = cursor.earlier_mail_up_to is not None or any(one.departed for one in differences)
    if unfinished or (departures and not import_again()):
        # A mail that has departed may be in a place that has not been looked at yet.
        locations.apply(inbox, cursor, [one for one in differences if not one.departed])
        return False
    locations.apply(inbox, cursor, differences)
    for comparison in comparisons:
        if any(getattr(comparison.row, name) != value for name, value in comparison.state.items()):
            poll_lease.update_position(cursor, comparison.row, **comparison.state)
    _finish_earlier_mail(inbox, cursor)
    _notice_new_labels(inbox, cursor)
    return True


def _compare_archive(inbox: Inbox, session: imap.Session) -> list[comparing.Comparison]:
    """Compare the mail that Mailward has moved to the archive, where people can still change its labels."""
    row = inbox.folders.filter(role=Folder.Role.ARCHIVE).defer("history").first()
    if row and row.locations.exists():
        with suppress(imap.FolderUnavailable):
            return [comparing.compare(row, session.open(row.name, condstore=True))]
    return []


def _finish_earlier_mail(inbox: Inbox, cursor: Cursor) -> None:
    """Report the mail that people had filed away or deleted before sync was switched on."""
    if cursor.earlier_mail_up_to is None:
        return
    # A test mail was never on the server, and one that was only partly fetched may not be recognised there.
    earlier = inbox.messages.filter(pk__lte=cursor.earlier_mail_up_to, test=False, problem="")
    locations.report_absent(inbox, cursor, list(earlier.order_by("pk").values_list("pk", flat=True)))
    poll_lease.update_cursor(cursor, earlier_mail_up_to=None)


def _notice_new_labels(inbox: Inbox, cursor: Cursor) -> None:
    # Threads take their labels from the mailbox only with two-way sync. When that begins, all labels are new.
    keys = sorted(labels.known([inbox])) if inbox.writes_back else []
    if keys == cursor.label_keys:
        return
    if cursor.label_keys is not None and (added := set(keys) - set(cursor.label_keys)):
        locations.report_labels(inbox, cursor, added)
    poll_lease.update_cursor(cursor, label_keys=keys)
