"""Finds the received and sent mail of a thread. The `access` modules decide who may read it."""

from collections import defaultdict
from uuid import UUID

from django.db.models import Exists, OuterRef, Q, QuerySet

from email_tools.models import OutboundMessage
from inboxes.access import parse_id
from inboxes.models import Inbox, InboxThreadKey, Message, SentThreadKey, Thread, ThreadKey
from inboxes.threads import ThreadRef
from integrations.models import Integration

# How many of a thread's latest received mails are searched for our Message-IDs.
_ANSWERS_SEARCHED = 50


def written_in(thread: ThreadRef, agent_id: int) -> QuerySet[OutboundMessage]:
    """Return the mail that agents wrote in the thread.

    A thread has no inbox until someone answers the agent that started it. Until then, only the mail of
    `agent_id` counts.
    """
    mail = OutboundMessage.objects.filter(thread_id=thread.uid)
    if thread.inbox_id is None:
        return mail.filter(inbox_id=None, agent_id=agent_id)
    return mail.filter(_written_in_inbox(thread.inbox_id))


def shown_in(inbox_id: int, uid: UUID) -> QuerySet[OutboundMessage]:
    """Return the mail that agents wrote in an inbox's thread, plus any of their mail that was answered there.

    The second kind matters when an agent replies to a mail in one inbox, and the answer arrives in another
    inbox that it reads. It is found through References, which the sender controls, so use `written_in` for
    a caller that must keep to one inbox.
    """
    answers = Message.objects.filter(inbox_id=inbox_id, thread_id=uid).order_by("-received_at")
    # Our Message-IDs have the form <uid@domain>.
    answered = {
        parse_id(message_id.strip("<>").partition("@")[0])
        for references in answers.values_list("references", flat=True)[:_ANSWERS_SEARCHED]
        for message_id in references
    }
    answered_here = Q(uid__in=answered) & _by_reader_of(inbox_id)
    return OutboundMessage.objects.filter(_written_in_inbox(inbox_id) | answered_here, thread_id=uid)


def mail_around(mail: Message | OutboundMessage) -> tuple[QuerySet[Message], QuerySet[OutboundMessage]]:
    """Return the received and the sent mail of this mail's thread."""
    uid = mail.thread_id
    if isinstance(mail, Message):
        inbox_id = mail.inbox_id
    elif found := mail.inbox_id or _inbox_of_first_answer(mail):
        inbox_id = found
    else:
        return Message.objects.none(), written_in(ThreadRef(None, uid), mail.agent_id)
    return Message.objects.filter(inbox_id=inbox_id, thread_id=uid), shown_in(inbox_id, uid)


def delete_empty(uids: set[UUID], locked: list[Thread]) -> list[Thread]:
    """Delete those of the locked threads that have no mail left, and their keys. Return the others."""
    in_use: set[ThreadRef] = set()
    for model in (Message, OutboundMessage):
        rows = model.objects.filter(thread_id__in=uids).values_list("inbox_id", "thread_id").distinct()
        in_use.update(ThreadRef(*row) for row in rows)

    kept = []
    empty_by_inbox = defaultdict(list)
    for thread in locked:
        # The mail that started a thread has no inbox, even once the thread has one.
        if ThreadRef(thread.inbox_id, thread.uid) in in_use or ThreadRef(None, thread.uid) in in_use:
            kept.append(thread)
        elif thread.inbox_id is not None:
            empty_by_inbox[thread.inbox_id].append(thread.uid)
    Thread.objects.filter(pk__in=[thread.pk for thread in set(locked) - set(kept)]).delete()
    for inbox_id, empty in empty_by_inbox.items():
        InboxThreadKey.objects.filter(inbox_id=inbox_id, thread_id__in=empty).delete()

    # These keys are shared between inboxes, so they stay as long as any mail has that thread uid.
    unused = uids - {thread.uid for thread in in_use}
    SentThreadKey.objects.filter(thread_id__in=unused).delete()
    ThreadKey.objects.filter(thread_id__in=unused).delete()
    return kept


def _inbox_of_first_answer(mail: OutboundMessage) -> int | None:
    """If the mail's agent started its thread, return the inbox in which the first answer arrived."""
    if not OutboundMessage.objects.filter(_in_thread_started_by_its_agent(), pk=mail.pk).exists():
        return None
    inboxes = Inbox.objects.filter(Q(agents=mail.agent_id) | Q(pk=mail.integration.inbox_id or 0))
    answered = Thread.objects.filter(inbox__in=inboxes, uid=mail.thread_id).order_by("pk")
    return answered.values_list("inbox_id", flat=True).first()


def _written_in_inbox(inbox_id: int) -> Q:
    as_this_mailbox = Q(integration__in=Integration.objects.filter(inbox_id=inbox_id))
    belongs_here = _by_reader_of(inbox_id) | as_this_mailbox
    before_the_answer = Q(inbox_id=None) & _in_thread_started_by_its_agent() & belongs_here
    return Q(inbox_id=inbox_id) | before_the_answer


def _by_reader_of(inbox_id: int) -> Q:
    """Match mail whose agent is granted this inbox."""
    return Q(Exists(Inbox.objects.filter(pk=inbox_id, agents=OuterRef("agent_id"))))


def _in_thread_started_by_its_agent() -> Q:
    """Match mail in a thread that the same agent started.

    Such a thread's uid is random and cannot be forged, so an inbox has it only if an answer arrived there.
    """
    first = OutboundMessage.objects.filter(thread_id=OuterRef("thread_id"), is_reply=False)
    return Q(agent_id__in=first.values("agent_id"))
