"""Which mail, received and sent, belongs to a thread. Who may read it is up to the access modules."""

from collections import defaultdict
from collections.abc import Collection
from uuid import UUID

from django.db.models import Exists, OuterRef, Q, QuerySet

from email_tools.models import OutboundMessage
from inboxes.access import parse_id
from inboxes.models import Inbox, InboxThreadKey, Message, SentThreadKey, Thread, ThreadKey
from inboxes.threads import ThreadRef

# How many of a thread's latest received mails are searched for our Message-IDs.
_ANSWERS_SEARCHED = 50


def written_in(thread: ThreadRef, agent_id: int) -> QuerySet[OutboundMessage]:
    """The mail that agents wrote in the thread. One with no inbox holds only the mail of `agent_id`."""
    mail = OutboundMessage.objects.filter(thread_id=thread.uid)
    if thread.inbox_id is None:
        return mail.filter(inbox_id=None, agent_id=agent_id)
    return mail.filter(_written_in_inbox(thread.inbox_id))


def shown_in(inbox_id: int, uid: UUID) -> QuerySet[OutboundMessage]:
    """The mail that agents wrote in an inbox's thread, and their mail that was answered there.

    These differ when an agent replies to mail in one inbox, and the answer arrives in another that it reads.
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
    """The received and the sent mail of this mail's thread."""
    uid = mail.thread_id
    if isinstance(mail, Message):
        inbox_id = mail.inbox_id
    elif found := mail.inbox_id or _inbox_of_first_answer(mail):
        inbox_id = found
    else:
        return Message.objects.none(), written_in(ThreadRef(None, uid), mail.agent_id)
    return Message.objects.filter(inbox_id=inbox_id, thread_id=uid), shown_in(inbox_id, uid)


def delete_empty(threads: Collection[ThreadRef]) -> None:
    """Delete those of the threads that have no mail left, with their keys. Hold their inboxes' locks."""
    uids = {thread.uid for thread in threads}
    in_use: set[ThreadRef] = set()
    for model in (Message, OutboundMessage):
        rows = model.objects.filter(thread_id__in=uids).values_list("inbox_id", "thread_id").distinct()
        in_use.update(ThreadRef(*row) for row in rows)

    empty_by_inbox = defaultdict(list)
    for thread in set(threads) - in_use:
        if thread.inbox_id is not None:
            empty_by_inbox[thread.inbox_id].append(thread.uid)
    for inbox_id, empty in empty_by_inbox.items():
        Thread.objects.filter(inbox_id=inbox_id, uid__in=empty).delete()
        InboxThreadKey.objects.filter(inbox_id=inbox_id, thread_id__in=empty).delete()

    # These keys serve several inboxes, so they stay while any mail has the uid.
    unused = uids - {thread.uid for thread in in_use}
    SentThreadKey.objects.filter(thread_id__in=unused).delete()
    ThreadKey.objects.filter(thread_id__in=unused).delete()


def _inbox_of_first_answer(mail: OutboundMessage) -> int | None:
    """A thread that an agent started moves to the first of its inboxes in which an answer arrives."""
    if not OutboundMessage.objects.filter(_in_thread_started_by_its_agent(), pk=mail.pk).exists():
        return None
    inboxes = Inbox.objects.filter(agents=mail.agent_id)
    answered = Thread.objects.filter(inbox__in=inboxes, uid=mail.thread_id).order_by("pk")
    return answered.values_list("inbox_id", flat=True).first()


def _written_in_inbox(inbox_id: int) -> Q:
    before_the_answer = Q(inbox_id=None) & _in_thread_started_by_its_agent() & _by_reader_of(inbox_id)
    return Q(inbox_id=inbox_id) | before_the_answer


def _by_reader_of(inbox_id: int) -> Q:
    return Q(Exists(Inbox.objects.filter(pk=inbox_id, agents=OuterRef("agent_id"))))


def _in_thread_started_by_its_agent() -> Q:
    """Such a thread's uid is random, so an inbox has it only if an answer to the agent's mail came there."""
    first = OutboundMessage.objects.filter(thread_id=OuterRef("thread_id"), is_reply=False)
    return Q(agent_id__in=first.values("agent_id"))
