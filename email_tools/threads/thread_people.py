"""Applies to threads what people did to the mail in a mailbox: answering it, filing it and moving it back.

Mail that they send goes through `thread_state.add_received`. docs/following.md has the rules.
"""

from collections.abc import Sequence
from uuid import UUID

from django.db.models import Q

from email_tools.models import OutboundMessage
from email_tools.policy import answer_once
from email_tools.threads import thread_log, thread_state
from email_tools.threads.thread_coverage import HUMAN
from inboxes import order, unread
from inboxes.access import RECEIVED
from inboxes.imap.writing import DELETED
from inboxes.models import Folder, Inbox, Location, Message, Thread
from inboxes.signals import MailboxChanges


def apply_changes(inbox: Inbox, changes: MailboxChanges) -> None:
    """Update the threads of the changed mail, and cancel the waiting replies that are no longer needed."""
    answered, left, returned = map(_by_thread, (changes.answered, changes.left, changes.returned))
    uids = {*answered, *left, *returned}
    if not uids:
        return
    # The same transaction changes labels, and threads must be locked all at once.
    labelled = {mail.thread_id for mail, _ in [*changes.labels_added, *changes.labels_removed]}
    filed = []
    for thread in thread_state.lock(uids | labelled):
        if thread.inbox_id != inbox.pk or thread.uid not in uids:
            continue
        status = thread.status
        for mail in answered.get(thread.uid, []):
            _cover_answered(inbox, thread, mail)
        if thread.uid in left and _is_filed(thread, left[thread.uid]):
            thread_state.set_done(thread, True)
            filed.append(thread.uid)
        elif thread.uid in returned:
            thread_state.set_done(thread, False)
        else:
            thread_state.refresh(thread)
        # A first poll finds \Answered on much old mail, which is no news to a listener.
        is_news = thread.uid in left or thread.uid in returned or not _all_backfilled(answered[thread.uid])
        if thread.status != status and is_news:
            after = thread_log.state_of(thread, [inbox])
            thread_log.record_for_person(thread, {**after, "status": status}, after)
    if answered:
        answer_once.cancel_outdated(answered.keys())
    if filed:
        unread.mark_read_for_all(Message.objects.filter(inbox=inbox, thread_id__in=filed))


def _by_thread(mails: Sequence[Message]) -> dict[UUID, list[Message]]:
    """Group received mail by its thread. What happens to mail in Sent changes no thread."""
    grouped: dict[UUID, list[Message]] = {}
    for mail in mails:
        if not mail.is_outbound:
            grouped.setdefault(mail.thread_id, []).append(mail)
    return grouped


def _all_backfilled(mails: list[Message]) -> bool:
    return all(mail.backfilled for mail in mails)


def _cover_answered(inbox: Inbox, thread: Thread, mail: Message) -> None:
    r"""Let the flag \Answered stand for a person's answer to this mail, which covers earlier mail too."""
    replies = OutboundMessage.objects.filter(inbox_id=inbox.pk, thread_id=thread.uid, covers_up_to=mail.pk)
    if inbox.writes_back and replies.filter(follows_pk=None, sent_at__isnull=False).exists():
        # The flag may be the one that we set. It must not keep the mail covered if that reply bounces.
        return
    in_thread = thread_state.received_in(thread)
    earlier = Q(received_at__lt=mail.received_at) | Q(received_at=mail.received_at, pk__lte=mail.pk)
    if mail.arrived_at:
        # Newer mail can have been stored first, if this mail was in Junk or in a folder that is read later.
        earlier &= ~Q(arrived_at__gt=mail.arrived_at)
    not_by_person = in_thread.filter(RECEIVED, earlier).exclude(covered_by__in=in_thread.values("uid"))
    not_by_person.update(covered_by=mail.uid)


def _is_filed(thread: Thread, left: list[Message]) -> bool:
    """Return whether the thread's last mail has left the folders that are read.

    Older mail may stay behind if it needs no answer, because some mail programs file one mail at a time.
    """
    received = thread_state.received_in(thread).filter(RECEIVED)
    places = Location.objects.filter(message__in=received, folder__role__in=Folder.READ_ROLES)
    rows = places.filter(folder__missing=False).values_list("message_id", "flags")
    left_ids = {mail.pk for mail in left}
    remaining = {pk for pk, flags in rows if DELETED not in flags} - left_ids
    if not remaining:
        return True
    if order.newest_id(received.filter(HUMAN)) not in left_ids:
        return False
    return remaining.isdisjoint(received.filter(HUMAN, covered_by=None).values_list("pk", flat=True))
