"""Decides what a caller with a subscriber is shown of the state that all readers of a thread share.

Anyone who knows a Message-ID can join a thread, and its labels may describe the mail of the others in it.
"""

from django.db.models import Exists, OuterRef, Q, QuerySet

from email_tools.models import OutboundMessage
from email_tools.threads import thread_access
from email_tools.threads.thread_outline import Outline
from inboxes import access
from inboxes.models import Message, Thread
from integrations.auth.credentials import Caller


def is_automated(caller: Caller, outline: Outline) -> bool:
    """Return whether the thread has nothing but automated mail, as far as the caller can see."""
    if not thread_access.is_restricted(caller):
        return outline.thread.automated
    return all(isinstance(mail, Message) and mail.automated and not mail.copy_of for mail in outline.mails)


def with_visible_labels(caller: Caller) -> QuerySet[Thread] | None:
    """Return the threads whose labels the caller may see and search, or None if that is all of them.

    A subscriber must be able to read all the received mail, and all that people sent. If an agent began the
    thread, it must have written to the subscriber.
    """
    run = caller.run
    if run is None or not thread_access.is_restricted(caller):
        return None
    received = Message.objects.filter(inbox=OuterRef("inbox"), thread_id=OuterRef("uid"), copy_of=None)
    unreadable = received.filter(~Exists(access.thread_mail(caller).filter(pk=OuterRef("pk"))))

    for_subscriber = Q(run=run)
    if not run.message_uid or run.thread_id:  # An unverified sender may only pretend to be that person.
        for_subscriber |= Q(to=run.subscriber)
    first_mail = OutboundMessage.objects.filter(thread_id=OuterRef("uid"), is_reply=False)
    return Thread.objects.filter(~Exists(unreadable), ~Exists(first_mail.exclude(for_subscriber)))
