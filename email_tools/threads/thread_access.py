"""Finds a caller's threads, and the mail in them that it may read.

A thread exists for a caller only if it may read some of its mail. Which mail that is, `inboxes.access` and
`email_tools.access` decide.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from uuid import UUID

from django.db.models import Q, QuerySet

from email_tools import access
from email_tools.models import OutboundMessage
from email_tools.threads import conversation
from email_tools.threads.conversation import Mail
from inboxes import access as inbound_access
from inboxes import order, unread
from inboxes.models import Message, Thread
from inboxes.threads import ThreadRef
from integrations.auth.credentials import Caller
from integrations.lib.errors import Refusal, not_found

# What `readable_mail` loads of a received mail. A long thread's texts would be slow to load.
OUTLINE_FIELDS = (
    *("uid", "inbox_id", "thread_id", "received_at", "from_address", "to", "cc", "subject"),
    *("internet_message_id", "references", "automated", "copy_of", "direction", "backfilled"),
    *("sender", "reply_to", "more_reply_to"),
)


@dataclass(frozen=True)
class Candidates:
    """What an id may stand for."""

    # The mail with that id, or None if the caller may read none.
    mail: Mail | None
    # Show one only if `readable_mail` finds mail in it.
    threads: list[Thread]


@dataclass(frozen=True)
class Resolved:
    """What an id stands for."""

    thread: Thread
    # The mail with that id, or None if it is the thread's id.
    mail: Mail | None
    # The thread's mail that the caller may read, as `readable_mail` gives it. Never empty.
    readable: list[Mail]

    @property
    def newest_received(self) -> Message | None:
        """The readable mail that arrived last, not counting people's mail and copies of our own."""
        stored = [mail for mail in self.readable if isinstance(mail, Message)]
        received = [mail for mail in stored if not mail.copy_of and not mail.is_outbound]
        return max(received, key=order.key, default=None)


def is_restricted(caller: Caller) -> bool:
    """Return whether the caller may read only some of its agent's mail."""
    return bool(caller.subscriber or caller.confined)


def agents_threads(caller: Caller) -> QuerySet[Thread]:
    """Return the threads in the inboxes of the caller's agent, and those that it started.

    Show one only if `readable_mail` finds mail in it.
    """
    inbox_ids = list(inbound_access.inboxes(caller).order_by().values_list("pk", flat=True))
    reachable = Q(inbox_id__in=inbox_ids) | Q(agent=caller.agent)
    return Thread.objects.filter(reachable, last_activity_at__isnull=False)


def find_mail(caller: Caller, public_id: str) -> Mail | None:
    """Return the received or sent mail with this id, if the caller may read it."""
    uid = inbound_access.parse_id(public_id)
    received = inbound_access.thread_mail(caller).filter(uid=uid).select_related("inbox").first()
    return received or next(iter(access.readable_among(caller, [uid])), None)


def look_up(caller: Caller, public_id: str) -> Candidates:
    """Find the threads that have this id or a mail with this id, without loading their mail."""
    mail = find_mail(caller, public_id)
    uid = mail.thread_id if mail else inbound_access.parse_id(public_id)
    threads = agents_threads(caller).filter(uid=uid)
    if mail and mail.inbox_id is not None:
        threads = threads.filter(inbox_id=mail.inbox_id)
    return Candidates(mail, list(threads.select_related("inbox")))


def no_such_thread() -> Refusal:
    return not_found("thread or mail", "Use a `thread_id`, or the `id` of a mail in the thread.")


def resolve(caller: Caller, public_id: str) -> Resolved:
    """Find a thread by its id or by the id of a mail in it, or raise `not_found`.

    If several of the caller's inboxes have the thread, the one with the latest readable mail is meant.
    """
    named = look_up(caller, public_id)
    mail, threads = named.mail, named.threads
    readable = readable_mail(caller, threads)
    found = [Resolved(thread, mail, readable[thread.pk]) for thread in threads if readable[thread.pk]]
    if not found:
        raise no_such_thread()
    return max(found, key=lambda one: (max(map(conversation.stored_at, one.readable)), one.thread.pk))


def readable_mail(caller: Caller, threads: Sequence[Thread]) -> dict[int, list[Mail]]:
    """Return the mail that the caller may read, oldest first, by the primary key of each thread.

    The number of queries does not depend on the number of threads. Texts and attachments are not loaded, and
    a received mail has the extra attribute `is_unread`. Failed and cancelled mail is left out.
    """
    uids = {thread.uid for thread in threads}
    received: dict[ThreadRef, list[Message]] = defaultdict(list)
    rows = inbound_access.thread_mail(caller).filter(thread_id__in=uids).only(*OUTLINE_FIELDS)
    for row in rows.annotate(is_unread=unread.is_unread(caller.agent)):
        received[ThreadRef(row.inbox_id, row.thread_id)].append(row)
    sent: dict[UUID, list[OutboundMessage]] = defaultdict(list)
    if caller.subscriber or not caller.confined:  # A public form's token reads nothing.
        for message in access.written_in_threads(caller, uids):
            if message.is_shown:
                sent[message.thread_id].append(message)
    started = access.started_among(caller, sent.keys()) if sent else set()
    shared = access.shared_integrations(caller) if sent else {}

    by_thread = {}
    for thread in threads:
        theirs = received[ThreadRef(thread.inbox_id, thread.uid)]
        ours = _sent_in(caller, thread, sent[thread.uid], theirs, shared, started=thread.uid in started)
        shown = {message.uid for message in ours}
        # A copy of our own mail stands in for it only where the caller cannot see the original.
        by_thread[thread.pk] = conversation.in_order([*ours, *(m for m in theirs if m.copy_of not in shown)])
    return by_thread


def _sent_in(
    caller: Caller,
    thread: Thread,
    sent: list[OutboundMessage],
    received: list[Message],
    shared: dict[int, int],
    *,
    started: bool,
) -> list[OutboundMessage]:
    """Of the readable mail with this thread's uid, pick what `thread_contents.shown_in` would."""

    def as_this_mailbox(mail: OutboundMessage) -> bool:
        return thread.inbox_id is not None and shared.get(mail.integration_id) == thread.inbox_id

    def written_here(mail: OutboundMessage) -> bool:
        if mail.inbox_id is None and (started or as_this_mailbox(mail)):
            return True
        return mail.inbox_id == thread.inbox_id

    sent = [mail for mail in sent if mail.agent_id == caller.agent.pk or as_this_mailbox(mail)]
    run = caller.run
    if run and run.message_uid:
        # A listener's token keeps to the inbox of its mail, which is the only one where it reads any.
        return [m for m in sent if written_here(m) and (received or m.run_id == run.pk)]
    answered_here = {message_id for mail in received for message_id in mail.references}
    return [m for m in sent if written_here(m) or m.internet_message_id in answered_here]
