"""Records which received mail has been answered, and by which reply.

*Human mail* is received mail that is neither automated, nor history, nor a copy of our own. A reply *covers*
the mail that it answers, and some earlier mail. See docs/threads.md for the rules. `thread_state`
calls `cover` and `uncover` while it holds the thread's lock. `person_coverage` does the same for
people's mail.
"""

from django.db.models import Q, QuerySet

from email_tools.models import NOT_SENT_STATUSES, OutboundMessage, ReadScope, Status
from inboxes import order, relays
from inboxes.access import BY_PERSON, RECEIVED
from inboxes.models import Inbox, Message
from integrations.auth.credentials import Caller
from integrations.models import Integration

# A filter for `Message`.
HUMAN = RECEIVED & Q(automated=False, copy_of=None, history=None)


def received_around(message: OutboundMessage) -> QuerySet[Message]:
    """Return the mail that inboxes hold of a sent mail's thread, including what came after it was written."""
    received = Message.objects.filter(thread_id=message.thread_id)
    if message.inbox_id is None:
        return received.filter(inbox__in=inboxes_around(message))
    return received.filter(inbox_id=message.inbox_id)


def inboxes_around(message: OutboundMessage) -> QuerySet[Inbox]:
    """Return the inboxes that can have mail of a sent mail's thread."""
    if message.inbox_id is not None:
        return Inbox.objects.filter(pk=message.inbox_id)
    granted = Inbox.objects.filter(agents=message.agent_id).values("pk")
    named = Integration.objects.filter(pk=message.integration_id).values("inbox_id")
    return Inbox.objects.filter(Q(pk__in=granted) | Q(pk__in=named))


def set_answered_mail(message: OutboundMessage, caller: Caller, original: Message) -> None:
    """Make an unsaved mail the answer to a received one, so that it covers that mail once it is stored.

    If `original` is a person's mail, this makes it a follow-up to that.
    """
    message.inbox_id, message.thread_id, message.is_reply = original.inbox_id, original.thread_id, True
    message.covers_up_to, message.read_scope = original.pk, _read_scope(caller)


def set_followed_mail(
    message: OutboundMessage, caller: Caller, ours: OutboundMessage, copy: Message | None = None
) -> None:
    """Make an unsaved mail a follow-up to a mail of ours.

    If the caller named a `copy` that came back, the follow-up is written in that copy's thread. The original
    may be another agent's, in an inbox that the caller cannot read.
    """
    named = copy or ours
    message.inbox_id, message.thread_id, message.is_reply = named.inbox_id, named.thread_id, True
    if message.inbox_id is None and ours.agent_id != caller.agent.pk:
        # Another agent started the thread. The caller sees it in the inbox that its integration names.
        message.inbox_id = ours.integration.inbox_id
    earlier = received_around(message).filter(received_at__lte=ours.created_at)
    message.covers_up_to = order.newest_id(earlier) or 0
    message.follows_pk, message.read_scope = ours.pk, _read_scope(caller)


def _read_scope(caller: Caller) -> ReadScope:
    """Describe what `inboxes.access.messages` gives this caller in a thread, to be stored with its reply."""
    run = caller.run
    if run is None or not (run.subscriber or run.confined):
        return ReadScope.THREAD
    if not run.subscriber or (run.message_uid and not run.thread_id):
        return ReadScope.ONE_MAIL
    return ReadScope.SUBSCRIBER


def readable_by_author(reply: OutboundMessage) -> QuerySet[Message]:
    """Return the thread's received mail that the reply's caller may read, besides the mail it answers."""
    received = received_around(reply)
    if reply.read_scope == ReadScope.THREAD:
        return received
    if reply.read_scope == ReadScope.SUBSCRIBER:
        return received.filter(sender=reply.subscriber)
    return received.none()


def covered_mail(reply: OutboundMessage) -> QuerySet[Message]:
    """Return the mail that a reply answers, and earlier mail from that sender or that its caller may read."""
    if not reply.covers_up_to:
        return Message.objects.none()
    if reply.follows_pk or reply.read_scope == ReadScope.THREAD:
        return readable_by_author(reply).filter(order.up_to(reply.covers_up_to))
    earlier = received_around(reply).filter(order.up_to(reply.covers_up_to))
    original = earlier.filter(RECEIVED, pk=reply.covers_up_to).only("inbox", "sender", "reply_to").first()
    if original is None or not original.sender:
        return earlier.filter(pk=reply.covers_up_to)
    if reply.read_scope == ReadScope.ONE_MAIL and relays.hides_writer(original):
        return earlier.filter(pk=reply.covers_up_to)
    if original.sender != reply.subscriber:
        # A contact form sends everybody's mail from one address, and names the writer in Reply-To.
        earlier = earlier.filter(reply_to=original.reply_to)
    return earlier.filter(sender=original.sender)


def cover(reply: OutboundMessage) -> None:
    covered_mail(reply).filter(RECEIVED, covered_by=None).update(covered_by=reply.uid)


def uncover(reply: OutboundMessage) -> None:
    """Free the mail that this reply covered, unless another reply covers it too."""
    if not reply.covers_up_to:
        return
    freed = received_around(reply).filter(covered_by=reply.uid)
    oldest = min(freed.only("received_at"), key=order.key, default=None)
    if oldest is None:
        return
    freed.update(covered_by=None)
    for other in other_answers_from(reply, oldest.pk):
        cover(other)


def other_answers(reply: OutboundMessage) -> QuerySet[OutboundMessage]:
    """Return the other replies to received mail in this reply's thread that still count.

    Follow-ups are left out: a reminder is no substitute for an answer that never arrived.
    """
    replies = OutboundMessage.objects.filter(thread_id=reply.thread_id, inbox_id=reply.inbox_id)
    answers = replies.filter(withdrawn=None, follows_pk=None, covers_up_to__isnull=False)
    by_people = received_around(reply).filter(BY_PERSON).values("pk")
    return answers.exclude(uid=reply.uid).exclude(covers_up_to__in=by_people).defer("text", "html")


def other_answers_from(reply: OutboundMessage, message_id: int) -> QuerySet[OutboundMessage]:
    """Return those of the other answers that could cover this mail, because they answer it or a later one."""
    later = received_around(reply).filter(order.later_than(message_id)).values("pk")
    return other_answers(reply).filter(Q(covers_up_to__gte=message_id) | Q(covers_up_to__in=later))


def is_withdrawn(message: OutboundMessage) -> bool:
    """Return whether the mail failed or was cancelled, or is a reply that reached none of its To addresses.

    `StatusUpdates` stores the answer in `withdrawn`, and calls `thread_state.recount` whenever it changes.
    """
    if message.status in NOT_SENT_STATUSES:
        return True
    outcomes = [message.outcomes.get(address) for address in message.to_addresses]
    return message.is_reply and all(outcome in (Status.BOUNCED, Status.FAILED) for outcome in outcomes)
