"""Decides which sent mail a caller may see.

Every tool fetches sent mail through this module, so that the rules are in one place. `inboxes.access` does
the same for received mail.
"""

from collections.abc import Collection
from uuid import UUID

from django.db.models import Exists, OuterRef, Q, QuerySet

from email_tools.models import NOT_SHOWN, WAITING_STATUSES, OutboundMessage, Status
from email_tools.threads import thread_contents
from inboxes.access import inboxes, parse_id
from inboxes.models import Message, Thread
from inboxes.threads import ThreadRef
from integrations.auth.credentials import Caller
from integrations.lib.errors import not_found
from integrations.models import Integration


def _agents_mail(caller: Caller) -> QuerySet[OutboundMessage]:
    """Return the mail that the caller's agent wrote, without Mailward's own mail to the agent's owner."""
    return OutboundMessage.objects.filter(agent=caller.agent, notice=False).defer("html")


def shared_integrations(caller: Caller) -> dict[int, int]:
    """Return the ids of the integrations that name one of the caller's inboxes, each with that inbox's id."""
    naming = Integration.objects.filter(inbox_id__in=inboxes(caller).values("pk"))
    return dict(naming.order_by().values_list("pk", "inbox_id"))


def _visible_mail(caller: Caller) -> QuerySet[OutboundMessage]:
    """Return the agent's own mail, and in each inbox's threads the mail of the integrations that name it."""
    visible = Q(agent=caller.agent)
    for integration_id, inbox_id in shared_integrations(caller).items():
        # The mail that started a thread has no inbox, even once the thread has one.
        has_reached = Exists(Thread.objects.filter(inbox_id=inbox_id, uid=OuterRef("thread_id")))
        visible |= Q(integration_id=integration_id) & (Q(inbox_id=inbox_id) | Q(has_reached, inbox_id=None))
    return OutboundMessage.objects.filter(visible, notice=False).defer("html")


def own_message(caller: Caller, public_id: str) -> OutboundMessage:
    """Return the mail with this id if the caller may check or cancel it, or raise `not_found`."""
    found = _agents_mail(caller).filter(uid=parse_id(public_id)).defer("text")
    if caller.confined:
        found = found.filter(run=caller.run)
    elif caller.subscriber:
        found = found.filter(subscriber=caller.subscriber)
    message = found.first()
    if message is None:
        raise not_found("sent mail", "Use a `message_id` that send_email gave you.")
    caller.show([message])
    return message


def in_thread(caller: Caller, received: Message, limit: int) -> list[OutboundMessage]:
    """Return the latest sent mail that the caller may read in a received mail's thread."""
    if caller.run and caller.run.message_uid:
        # A listener's token keeps to the inbox of its mail. The sender can name any Message-ID in
        # References, and that must not bring in a reply that was written in another inbox.
        thread_mail = thread_contents.written_in(
            ThreadRef(received.inbox_id, received.thread_id), caller.agent.pk
        )
    else:
        thread_mail = thread_contents.shown_in(received.inbox_id, received.thread_id)
    # A rejected mail has the status `cancelled` too.
    found = (_visible_mail(caller) & thread_mail).exclude(NOT_SHOWN)
    return [message for message in found.order_by("-pk")[:limit] if _may_read(caller, message)]


def readable_among(caller: Caller, uids: Collection[UUID]) -> list[OutboundMessage]:
    """Return those of these sent mails that the caller may read, without their bodies."""
    found = _visible_mail(caller).filter(uid__in=uids).defer("text")
    return [message for message in found if _may_read(caller, message)]


def written_in_threads(caller: Caller, uids: Collection[UUID]) -> list[OutboundMessage]:
    """Return the sent mail with these thread uids that the caller may read, without its bodies.

    It includes failed and cancelled mail. `threads.thread_access` sorts it into each inbox's thread.
    """
    found = _visible_mail(caller).filter(thread_id__in=uids).defer("text", "headers")
    return [message for message in found if _may_read(caller, message)]


def readable_of(caller: Caller, mail: QuerySet[OutboundMessage]) -> QuerySet[OutboundMessage]:
    """Narrow sent mail to what the caller may read. For a subscriber, this loads the mail to other people."""
    found, run = _visible_mail(caller) & mail, caller.run
    if run is None or not (run.subscriber or run.confined):
        return found
    # The usual case of `_may_read` is decided in the query, so that a long thread need not be loaded.
    usual = Q(to=run.subscriber) & ~Q(status__in=WAITING_STATUSES) & ~Q(first_status=Status.DRAFT)
    if run.message_uid:
        usual &= Q(thread_id=run.thread_id)
    others = found.exclude(usual).only("run_id", "thread_id", "status", "first_status", "to", "more_to", "cc")
    return found.filter(usual | Q(pk__in=[message.pk for message in others if _may_read(caller, message)]))


def started_among(caller: Caller, uids: Collection[UUID]) -> set[UUID]:
    """Return the uids of those threads that the caller's agent started."""
    first_mails = _agents_mail(caller).filter(thread_id__in=uids, is_reply=False)
    return set(first_mails.values_list("thread_id", flat=True))


def _may_read(caller: Caller, message: OutboundMessage) -> bool:
    """A token with a subscriber reads what its own run wrote, and mail to that subscriber that has left."""
    run = caller.run
    if run is None or not (run.subscriber or run.confined):
        return True
    if message.run_id == run.pk:
        return True
    # A listener's run has a thread only if the sender is verified. Without one, it reads no history.
    if run.message_uid and run.thread_id != message.thread_id:
        return False
    # A person may have changed a draft before sending it, so the agent's words have not left.
    if message.is_folder_draft:
        return False
    # Bcc does not count, because such a mail was written for other people.
    return message.status not in WAITING_STATUSES and run.subscriber in (*message.to_addresses, *message.cc)
