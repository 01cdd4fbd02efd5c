"""The one door to sent mail, as inboxes.access is to received mail."""

from django.db.models import QuerySet

from email_tools import threads
from email_tools.models import OutboundMessage, Status
from inboxes.access import parse_id
from inboxes.models import Message
from integrations.auth.credentials import Caller
from integrations.lib.errors import not_found


def _of_agent(caller: Caller) -> QuerySet[OutboundMessage]:
    return OutboundMessage.objects.filter(agent=caller.agent, notice=False).defer("html")


def own_message(caller: Caller, public_id: str) -> OutboundMessage:
    """A mail that the caller may check or cancel."""
    found = _of_agent(caller).filter(uid=parse_id(public_id)).defer("text")
    if caller.confined:
        found = found.filter(run=caller.run)
    elif caller.subscriber:
        found = found.filter(subscriber=caller.subscriber)
    for message in found:
        return message
    raise not_found("sent mail", "Use a `message_id` that send_email gave you.")


def in_thread(caller: Caller, received: Message, most: int) -> list[OutboundMessage]:
    """The latest sent mail that the caller may read in a received mail's thread."""
    found = _of_agent(caller) & threads.shown_in(received.inbox_id, received.thread_id)
    found = found.exclude(status__in=[Status.CANCELLED, Status.FAILED])
    return [message for message in found.order_by("-pk")[:most] if _readable(caller, message)]


def _readable(caller: Caller, message: OutboundMessage) -> bool:
    run = caller.run
    if run is None or not (run.subscriber or run.confined) or message.run_id == run.pk:
        return True
    if run.message_uid and run.thread_id != message.thread_id:  # The sender is not verified.
        return False
    # What has yet to be approved or to fall due is not the subscriber's mail yet.
    held = message.status in (Status.PENDING_APPROVAL, Status.SCHEDULED) and (
        run.confined or message.subscriber != run.subscriber
    )
    return run.subscriber in (message.to, *message.cc) and not held
