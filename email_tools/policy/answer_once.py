"""Makes sure that a mail is answered once, and that no reply ignores mail that came after it.

The rules apply to outbound mail with `answer_once` set. Such a reply is checked when it is accepted, again
when newer mail is stored in its thread, and once more when it is about to leave.
"""

from collections.abc import Collection
from dataclasses import dataclass
from uuid import UUID

from django.db.models import Q, Subquery

from email_tools import access
from email_tools.models import NOT_SENT_STATUSES, WAITING_STATUSES, OutboundMessage, Status
from email_tools.outbox.status_updates import StatusUpdates, status_transaction
from email_tools.threads import thread_contents, thread_coverage
from inboxes import access as inbound_access
from inboxes import order
from inboxes.access import BY_PERSON
from inboxes.models import Message
from inboxes.threads import ThreadRef, names_sent_mail
from integrations.auth.credentials import Caller
from integrations.lib.errors import Refusal

# A refusal lists the ids of at most this many of the latest mails in each direction.
_MAX_LISTED = 100
_NEWER_MAIL = "Newer mail has arrived in this thread."
_WE_WROTE = "Our side has written in this thread since that mail."


@dataclass(frozen=True)
class Conflict:
    """Why a reply must not be sent, with the mail that stands in its way."""

    reason: str
    received: list[UUID]
    sent: list[UUID]


def check(caller: Caller, reply: OutboundMessage) -> None:
    """Raise `thread_changed` if the reply has a conflict. That is final only while its thread is locked."""
    if reply.answer_once and (conflict := find_conflict(reply)):
        raise thread_changed(caller, conflict, "Nothing was sent.")


def thread_changed(caller: Caller, conflict: Conflict, outcome: str) -> Refusal:
    """Build the refusal. It names only the mail that the caller may read, oldest first."""
    received = inbound_access.messages(caller).filter(uid__in=conflict.received[-_MAX_LISTED:])
    by_people = inbound_access.thread_mail(caller).filter(BY_PERSON, uid__in=conflict.sent[-_MAX_LISTED:])
    sent = [
        (mail.created_at, mail.uid) for mail in access.readable_among(caller, conflict.sent[-_MAX_LISTED:])
    ]
    sent += by_people.values_list("received_at", "uid")
    readable = [*received.values_list("received_at", "uid"), *sent]
    if len(readable) > len(sent):
        advice = (
            "Read the mail in `newer` with read_thread or read_email. If there is still something to do, "
            "call again with the id of the newest received mail."
        )
    elif readable:
        advice = "The mail in `newer` is ours, and read_thread shows it. Do not send the same answer again."
    else:
        advice = "Leave this thread as it is, and do not try again."
    return Refusal(
        "thread_changed",
        conflict.reason,
        hint=f"{outcome} {advice}",
        newer=[str(uid) for _, uid in sorted(readable)],
    )


def find_conflict(reply: OutboundMessage) -> Conflict | None:
    """Test a reply, saved or not, against the present state of its thread."""
    if reply.follows_pk:
        return _follow_up_conflict(reply)
    mail = thread_coverage.received_around(reply).filter(pk=reply.covers_up_to or 0)
    original = mail.only("direction", "received_at", "covered_by").first()
    if original and original.is_outbound:
        return _conflict_after_person(reply, original)
    return _answer_conflict(reply, original)


def _by_people_after(reply: OutboundMessage, later: Q) -> list[UUID]:
    """Return the mail that people have sent in the reply's thread and that passes a filter, oldest first."""
    by_people = thread_coverage.received_around(reply).filter(BY_PERSON, later, automated=False)
    return list(by_people.order_by("received_at", "pk").values_list("uid", flat=True))


def _stored_after(mail: Message) -> Q:
    # With `received_at__gt`, the database might choose the index on the time, and read all newer mail.
    return ~Q(received_at__lte=mail.received_at) | Q(received_at=mail.received_at, pk__gt=mail.pk)


def _conflict_after_person(reply: OutboundMessage, followed: Message) -> Conflict | None:
    """Test a follow-up to a person's mail."""
    human = thread_coverage.received_around(reply).filter(thread_coverage.HUMAN)
    newer = human.filter(_stored_after(followed) | Q(covered_by=None) | Q(covered_by=reply.uid))
    received = list(newer.order_by("received_at").values_list("uid", flat=True))

    written = thread_contents.written_in(ThreadRef(reply.inbox_id, reply.thread_id), reply.agent_id)
    ours = written.filter(withdrawn=None, sent_as=None).exclude(created_at__lte=followed.received_at)
    if reply.pk:
        # A second reminder that waits behind this one does not replace it.
        ours = ours.exclude(pk=reply.pk).exclude(follows_pk__gte=reply.pk, left_at=None)
    sent = [*ours.order_by("created_at").values_list("uid", flat=True)]
    sent += _by_people_after(reply, _stored_after(followed))
    if received:
        return Conflict(_NEWER_MAIL, received, sent)
    return Conflict(_WE_WROTE, [], sent) if sent else None


def _answer_conflict(reply: OutboundMessage, original: Message | None) -> Conflict | None:
    answered = reply.covers_up_to
    assert answered is not None  # `thread_coverage.set_answered_mail` has set it.
    readable = thread_coverage.readable_by_author(reply).filter(
        thread_coverage.HUMAN, order.later_than(answered)
    )
    newer = list(readable.order_by("received_at").values_list("uid", flat=True))

    answers = set()
    if original and original.covered_by and original.covered_by != reply.uid:
        answers.add(original.covered_by)
        if thread_coverage.received_around(reply).filter(uid=original.covered_by).exists():
            answers.update(_by_people_after(reply, _stored_after(original)))
            return Conflict("A person has already answered that mail.", newer, list(answers))
    # `covered_by` names only the first answer, which may be this very reply.
    for other in thread_coverage.other_answers_from(reply, answered):
        if _replaces(other, reply):
            answers.add(other.uid)
            break
    if answers:
        return Conflict("That mail has already been answered.", newer, list(answers))
    # If a person has answered that other mail but not this one, it was only stored later, and is older.
    in_thread = thread_coverage.received_around(reply).values("uid")
    if newer and readable.exclude(covered_by__in=in_thread).exists():
        return Conflict(_NEWER_MAIL, newer, [])
    return None


def _replaces(other: OutboundMessage, reply: OutboundMessage) -> bool:
    """Return whether another answer in the thread makes this reply needless."""
    if not thread_coverage.covered_mail(other).filter(pk=reply.covers_up_to or 0).exists():
        return False
    if reply.pk is None or other.pk < reply.pk or other.covers_up_to == reply.covers_up_to:
        return True
    # The reply was there first. An answer to a later mail replaces it only if its author could read both.
    return thread_coverage.readable_by_author(other).filter(pk=reply.covers_up_to or 0).exists()


def _follow_up_conflict(reply: OutboundMessage) -> Conflict | None:
    later = order.later_than(reply.covers_up_to or 0)
    human = thread_coverage.received_around(reply).filter(thread_coverage.HUMAN, later)
    received = list(human.order_by("received_at").values_list("uid", flat=True))
    received += _answers_in_other_inboxes(reply)

    written = thread_contents.written_in(ThreadRef(reply.inbox_id, reply.thread_id), reply.agent_id)
    if reply.inbox_id is None:  # The thread may have moved into an inbox since.
        in_inboxes = thread_coverage.received_around(reply).values("inbox_id")
        written |= OutboundMessage.objects.filter(thread_id=reply.thread_id, inbox_id__in=in_inboxes)
    ours = written.filter(withdrawn=None, pk__gt=reply.follows_pk).exclude(uid=reply.uid)
    if reply.pk:
        # A second reminder that waits behind this one does not replace it.
        ours = ours.exclude(follows_pk__gte=reply.pk, left_at=None)
    sent = list(ours.order_by("created_at").values_list("uid", flat=True))
    followed = OutboundMessage.objects.filter(pk=reply.follows_pk or 0).values_list("created_at", "sent_as")
    for created_at, sent_as in followed:
        # If a person sent the followed mail from Drafts, their version of it is not newer mail.
        sent += [uid for uid in _by_people_after(reply, ~Q(received_at__lte=created_at)) if uid != sent_as]

    if received:
        return Conflict(_NEWER_MAIL, received, sent)
    if sent:
        return Conflict(_WE_WROTE, [], sent)
    if written.filter(pk=reply.follows_pk or 0, status__in=NOT_SENT_STATUSES).exists():
        return Conflict("The mail that this follows up was not sent: it failed or was cancelled.", [], [])
    return None


def _answers_in_other_inboxes(follow_up: OutboundMessage) -> list[UUID]:
    """Return newer human mail that answers our side of this thread, but reached another inbox of the agent.

    That is usual when the agent reads one mailbox, and sends from the address of another.
    """
    if follow_up.inbox_id is None:  # `received_around` has already looked in all of them.
        return []
    followed_at = OutboundMessage.objects.filter(pk=follow_up.follows_pk or 0).values("created_at")
    elsewhere = Message.objects.filter(
        thread_coverage.HUMAN, thread_id=follow_up.thread_id, inbox__agents=follow_up.agent_id
    ).exclude(inbox_id=follow_up.inbox_id)
    newer = elsewhere.exclude(received_at__lte=Subquery(followed_at)).order_by("pk")
    thread = ThreadRef(follow_up.inbox_id, follow_up.thread_id)
    rows = newer.values_list("uid", "references")
    return [uid for uid, references in rows if names_sent_mail(references, thread)]


def can_be_outdated(reply: OutboundMessage) -> bool:
    """Return whether a conflict cancels this mail, as long as it has not left.

    A person decides about a draft, and has decided about a mail that is sent again. A mail with an uncertain
    attempt may already be with the provider.
    """
    return bool(reply.answer_once) and not (reply.draft or reply.repeats_id or reply.uncertain_since)


def cancel_if_outdated(updates: StatusUpdates, reply: OutboundMessage) -> bool:
    """Test a locked mail that has not left, and cancel it if it has a conflict. Return whether it had one."""
    if not can_be_outdated(reply):
        return False
    conflict = find_conflict(reply)
    if conflict:
        updates.end(reply, Status.CANCELLED, conflict.reason)
    return conflict is not None


def cancel_outdated(thread_uids: Collection[UUID], *, but: OutboundMessage | None = None) -> None:
    """Test the waiting replies in these threads, which the caller has locked and added mail to.

    A reply that another transaction has locked is skipped, because that transaction may be waiting for the
    thread. It is tested in any case when it is about to leave.
    """
    waiting = OutboundMessage.objects.filter(
        thread_id__in=thread_uids,
        answer_once=True,
        status__in=WAITING_STATUSES,
    )
    if but:
        waiting = waiting.exclude(pk=but.pk)
    if replies := list(waiting.select_for_update(skip_locked=True).defer("text", "html")):
        with status_transaction() as updates:
            for reply in replies:
                cancel_if_outdated(updates, reply)
