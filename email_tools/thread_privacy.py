"""Decides what a caller with a subscriber is shown of the state that all readers of a thread share.

Anyone who knows a Message-ID can join a thread, and its labels may describe the mail of the others in it.
"""

from collections.abc import Sequence

from django.db.models import Count

from email_tools import thread_access
from email_tools.models import OutboundMessage
from email_tools.thread_outline import Outline
from inboxes import access
from inboxes.models import Message
from integrations.auth.credentials import Caller


def is_automated(caller: Caller, outline: Outline) -> bool:
    """Return whether the thread has nothing but automated mail, as far as the caller can see."""
    if not thread_access.is_restricted(caller):
        return outline.thread.automated
    return all(isinstance(mail, Message) and mail.automated and not mail.copy_of for mail in outline.mails)


def with_visible_labels(caller: Caller, outlines: Sequence[Outline]) -> list[Outline]:
    """Return the threads whose labels the caller may see.

    A subscriber must be able to read all the received mail, and the first mail if an agent began the thread.
    """
    if not thread_access.is_restricted(caller):
        return list(outlines)
    uids = {outline.thread.uid for outline in outlines}
    received = Message.objects.filter(thread_id__in=uids, copy_of=None)
    readable = access.messages(caller).filter(thread_id__in=uids, copy_of=None)
    all_counts, own_counts = (
        set(rows.values_list("inbox_id", "thread_id").annotate(Count("pk"))) for rows in (received, readable)
    )
    shared = {(inbox_id, uid) for inbox_id, uid, _ in all_counts - own_counts}

    first_mails = OutboundMessage.objects.filter(thread_id__in=uids, is_reply=False)
    shown = {mail.uid for outline in outlines for mail in outline.mails}
    begun_for_others = {
        thread_uid for thread_uid, uid in first_mails.values_list("thread_id", "uid") if uid not in shown
    }
    return [
        outline
        for outline in outlines
        if (outline.thread.inbox_id, outline.thread.uid) not in shared
        and outline.thread.uid not in begun_for_others
    ]
