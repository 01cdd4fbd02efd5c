"""Keeps each thread's status up to date.

A thread is `open` while it has human mail that no reply covers. `thread_coverage` explains both
terms, and docs/threads.md has the rules.

Every change happens under `lock`. To avoid deadlocks, a transaction takes its locks in this order: inboxes,
existing outbound mail, threads, and last the locks of `inboxes.unread`. Code that has already locked a thread
may therefore lock outbound mail only with `skip_locked`.
"""

from collections.abc import Collection, Sequence
from datetime import datetime
from uuid import UUID

from django.db.models import Count, Max, Min, OuterRef, Q, QuerySet, Subquery

from email_tools.models import NOT_SHOWN, OutboundMessage
from email_tools.threads import person_coverage, thread_addresses, thread_contents, thread_coverage
from email_tools.threads.thread_coverage import HUMAN
from inboxes import access, unread
from inboxes.models import Inbox, Message, Thread, ThreadLabel
from inboxes.threads import ThreadRef
from integrations.lib import plain_sql
from integrations.lib.bulk_insert import bulk_insert

# After this many claims of one mail, its thread is left to a person.
MAX_CLAIMS = 3

_STATE_FIELDS = [
    *("inbox", "agent", "status", "automated", "last_activity_at", "open_since", "unanswered_at"),
    *("unanswered_verified", "given_up_mail_id", "claimed_mail_id", "claimed_until"),
]


def lock(uids: Collection[UUID]) -> list[Thread]:
    """Lock and return the threads with these uids until commit. Call it once in a transaction.

    It locks a uid in every inbox, because the mail that started a thread can belong to several.
    """
    return list(Thread.objects.filter(uid__in=uids).select_for_update().order_by("pk"))


def received_in(thread: Thread) -> QuerySet[Message]:
    """Return all received mail of the thread and all that people sent in it, whoever may read it."""
    if thread.inbox_id is None:
        return Message.objects.none()
    return Message.objects.filter(inbox_id=thread.inbox_id, thread_id=thread.uid)


def sent_in(thread: Thread) -> QuerySet[OutboundMessage]:
    """Return all mail that agents wrote in the thread, whoever may read it."""
    written = thread_contents.written_in(ThreadRef(thread.inbox_id, thread.uid), thread.agent_id or 0)
    return written.filter(notice=False)


def newest_claimable(thread: Thread) -> Message | None:
    """Return the thread's newest human mail that no reply covers, not counting backfilled mail."""
    uncovered = received_in(thread).filter(HUMAN, covered_by=None, backfilled=None)
    # With ORDER BY id and LIMIT 1, the database may prefer to walk the whole inbox.
    newest = max(uncovered.values_list("pk", flat=True), default=0)
    return Message.objects.filter(pk=newest).select_related("inbox").first()


# Received mail


def add_received(inbox: Inbox, messages: Sequence[Message]) -> set[UUID]:
    """Create or update the threads of mail that was just stored. Return the uids that existed before.

    The usual cases read no earlier mail, so they cost the same in a thread of any length.
    """
    locked = lock({message.thread_id for message in messages})
    known_uids = {thread.uid for thread in locked}
    # In these, mail that an agent sent as this mailbox becomes visible to the inbox's other readers.
    first_in_inbox = known_uids - {thread.uid for thread in locked if thread.inbox_id == inbox.pk}
    by_uid = _adopt(inbox, locked) | {thread.uid: thread for thread in locked if thread.inbox_id == inbox.pk}

    needs_refresh = set()
    for message in messages:
        uid = message.thread_id
        if uid not in by_uid:
            status = Thread.Status.DONE if message.history else Thread.Status.OPEN
            by_uid[uid] = Thread(inbox=inbox, uid=uid, status=status, automated=True)
        thread = by_uid[uid]
        if message.copy_of:
            if thread.automated or thread.last_activity_at is None:
                needs_refresh.add(uid)
            continue
        if message.history:
            thread.automated = thread.automated and message.automated
        elif message.is_outbound and not message.automated:
            if not message.backfilled:
                thread.status = Thread.Status.WAITING
        elif uid in known_uids and _is_earlier_backfill(thread, message):
            for reply in sent_in(thread).filter(withdrawn=None).defer("text", "html"):
                thread_coverage.cover(reply)
            needs_refresh.add(uid)
        elif not message.automated:
            _reopen(thread, message)
        elif thread.last_activity_at is None and uid in known_uids:
            needs_refresh.add(uid)  # The status depends on whether an agent has written in it.
        thread.last_activity_at = max(message.received_at, thread.last_activity_at or message.received_at)

    _save(list(by_uid.values()))
    thread_addresses.add((message, by_uid[message.thread_id]) for message in messages)
    with_people = _with_peoples_mail(inbox, messages, known_uids)
    for uid in with_people:
        new = [message for message in messages if message.thread_id == uid]
        person_coverage.cover(inbox, received_in(by_uid[uid]), new)
    for uid in needs_refresh | with_people:
        refresh(by_uid[uid])
    if first_in_inbox and inbox.integrations.exists():
        for thread in [by_uid[uid] for uid in first_in_inbox]:
            sent = sent_in(thread).exclude(NOT_SHOWN).filter(integration__inbox_id=inbox.pk)
            thread_addresses.add((mail, thread) for mail in sent.defer("text", "html"))
    return known_uids


def _with_peoples_mail(inbox: Inbox, messages: Sequence[Message], known_uids: set[UUID]) -> set[UUID]:
    """Return the uids of those of the new mails' threads in which a person has written."""
    uids = {message.thread_id for message in messages if message.is_outbound}
    if inbox.follows_people:
        by_people = Message.objects.filter(access.BY_PERSON, inbox=inbox, thread_id__in=known_uids - uids)
        uids.update(by_people.values_list("thread_id", flat=True))
    return uids


def _adopt(inbox: Inbox, locked: list[Thread]) -> dict[UUID, Thread]:
    """Move into the inbox those threads that one of its agents started, and that have no inbox yet."""
    present = {thread.uid for thread in locked if thread.inbox_id == inbox.pk}
    unanswered = [thread for thread in locked if thread.inbox_id is None and thread.uid not in present]
    if not unanswered:
        return {}
    readers = set(inbox.agents.values_list("pk", flat=True))
    adopted = {}
    for thread in unanswered:
        if thread.agent_id in readers and thread.uid not in adopted:
            thread.inbox, thread.agent = inbox, None
            adopted[thread.uid] = thread
    return adopted


def _is_earlier_backfill(thread: Thread, message: Message) -> bool:
    """Return whether the mail comes from another folder's backfill, after its thread has gone on.

    A reply may then already cover it, and it is no reason to reopen a thread that is done.
    """
    if not message.backfilled or thread.status == Thread.Status.OPEN or thread.last_activity_at is None:
        return False
    return message.received_at < thread.last_activity_at


def _reopen(thread: Thread, message: Message) -> None:
    thread.status, thread.automated = Thread.Status.OPEN, False
    if not message.backfilled:
        thread.open_since = thread.open_since or message.received_at
        _set_newest_claimable(thread, message)


def _set_newest_claimable(thread: Thread, mail: Message | None) -> None:
    """Copy to the thread what the queue of claims needs to know about the mail that is to be answered."""
    if mail is None:
        thread.unanswered_at = thread.unanswered_verified = thread.given_up_mail_id = None
        return
    thread.unanswered_at = mail.received_at
    thread.unanswered_verified = access.facts_for_run(mail).passes_verified_only or None
    thread.given_up_mail_id = mail.pk if (mail.claim_count or 0) >= MAX_CLAIMS else None


# Sent mail


def add_sent(message: OutboundMessage) -> None:
    """Start a thread with a mail that was just stored, or update the thread that it is written in."""
    if message.is_system:
        return
    if not message.is_reply and message.repeats_id is None:
        _start_thread(message)
        return
    locked = lock([message.thread_id])
    thread_coverage.cover(message)
    own = _threads_of(message, locked)
    for thread in own:
        refresh(thread)
    thread_addresses.add((message, thread) for thread in own)
    if not own and message.inbox_id is None:  # Its thread went with an inbox that the agent has lost.
        _start_thread(message)


def update_recipients(message: OutboundMessage) -> None:
    """Update the threads of a stored mail that has lost recipients. It still covers what it answers."""
    for thread in _threads_of(message, lock([message.thread_id])):
        rebuild(thread)


def _start_thread(message: OutboundMessage) -> None:
    thread = Thread(
        agent_id=message.agent_id,
        uid=message.thread_id,
        status=Thread.Status.WAITING,
        last_activity_at=message.created_at,
    )
    plain_sql.insert([thread])
    thread_addresses.add([(message, thread)])


def _threads_of(message: OutboundMessage, locked: list[Thread]) -> list[Thread]:
    """Pick a sent mail's threads. There are several only if it was answered in several inboxes."""
    same_uid = [thread for thread in locked if thread.uid == message.thread_id]
    if message.inbox_id is not None:
        return [thread for thread in same_uid if thread.inbox_id == message.inbox_id]
    return [thread for thread in same_uid if sent_in(thread).filter(pk=message.pk).exists()]


def recount(messages: Sequence[OutboundMessage]) -> None:
    """Work out the threads of these mails again, after their `withdrawn` flag has been changed and saved.

    The flag can also be cleared, as when a provider reports the delivery of a mail that we had given up.
    """
    locked = lock({message.thread_id for message in messages})
    for message in messages:
        if message.withdrawn:
            thread_coverage.uncover(message)
        else:
            thread_coverage.cover(message)
    for message in messages:
        for thread in _threads_of(message, locked):
            rebuild(thread)
            answered_by_tool = message.answer_once and not message.follows_pk
            if message.withdrawn and answered_by_tool and thread.status == Thread.Status.OPEN:
                unread.mark_unread(message.agent, received_in(thread).filter(pk=message.covers_up_to or 0))


# The status


def set_done(thread: Thread, done: bool) -> None:
    """Close a locked thread, or undo that. It then has the status that its mail gives it."""
    thread.status = Thread.Status.DONE if done else Thread.Status.OPEN
    refresh(thread)


def set_claimed(thread: Thread, mail: Message, *, until: datetime) -> None:
    """Reserve a locked thread for a worker that is to answer its newest claimable mail."""
    mail.claim_count = (mail.claim_count or 0) + 1
    mail.save(update_fields=["claim_count"])
    thread.claimed_mail_id, thread.claimed_until = mail.pk, until
    _set_newest_claimable(thread, mail)
    _save([thread])


def rebuild(thread: Thread) -> None:
    """Update a locked thread that has lost mail: its state, and the index of its addresses."""
    refresh(thread)
    received = received_in(thread).only("from_address", "to", "cc")
    sent = sent_in(thread).exclude(NOT_SHOWN).only("agent_id", "integration_id", "to", "more_to", "cc")
    thread_addresses.replace(thread, [*received, *sent.prefetch_related("integration")])


def refresh(thread: Thread) -> None:
    """Work out a locked thread's state from its mail, and save it. A thread that is done stays done."""
    uncovered = HUMAN & Q(covered_by=None)
    claimable = uncovered & Q(backfilled=None)
    received = received_in(thread).aggregate(
        uncovered=Count("pk", filter=uncovered),
        # Mail that shows that the thread is a conversation: human, ours, or answered by us.
        conversation=Count(
            "pk",
            filter=Q(automated=False, history=None) | Q(copy_of__isnull=False) | Q(covered_by__isnull=False),
        ),
        from_outside=Count("pk", filter=access.RECEIVED),
        human_history=Count("pk", filter=Q(automated=False, history=True)),
        latest=Max("received_at", filter=Q(copy_of=None)),
        latest_copy=Max("received_at", filter=Q(copy_of__isnull=False)),
        oldest_claimable=Min("received_at", filter=claimable),
        newest_claimable=Max("pk", filter=claimable),
        claimed=Count("pk", filter=uncovered & Q(pk=thread.claimed_mail_id or 0)),
    )
    sent = sent_in(thread).aggregate(
        counted=Count("pk", filter=Q(withdrawn=None)),
        latest=Max("created_at", filter=~NOT_SHOWN),
    )

    times = [time for time in (received["latest"], sent["latest"]) if time]
    thread.last_activity_at = max(times, default=received["latest_copy"])
    untouched = bool(received["latest"]) and not (received["conversation"] or sent["counted"])
    thread.automated = untouched and not received["human_history"]
    if thread.status != Thread.Status.DONE:
        # A person's invitation is automated too, but it is the other side's turn.
        is_open = received["uncovered"] or (untouched and received["from_outside"])
        thread.status = Thread.Status.OPEN if is_open else Thread.Status.WAITING
    if thread.status == Thread.Status.OPEN and (oldest := received["oldest_claimable"]):
        # A thread that was closed and reopened has been open only since then.
        thread.open_since = max(oldest, thread.open_since or oldest)
        newest = Message.objects.select_related("inbox").get(pk=received["newest_claimable"])
        _set_newest_claimable(thread, newest)
    else:
        thread.open_since = None
        _set_newest_claimable(thread, None)
    if thread.status == Thread.Status.DONE or not received["claimed"]:
        thread.claimed_mail_id = thread.claimed_until = None
    _save([thread])


def _save(changed: list[Thread]) -> None:
    """Insert or update the threads, and update what their labels copy from them."""
    stored_before = [thread for thread in changed if thread.pk]
    bulk_insert([thread for thread in changed if not thread.pk])
    if stored_before:
        Thread.objects.bulk_create(
            stored_before, update_conflicts=True, unique_fields=["id"], update_fields=_STATE_FIELDS
        )
        its_thread = Thread.objects.filter(pk=OuterRef("thread_id"))
        ThreadLabel.objects.filter(thread__in=stored_before).update(
            inbox_id=Subquery(its_thread.values("inbox_id")),
            last_activity_at=Subquery(its_thread.values("last_activity_at")),
        )
