"""Loads the threads that the signed-in user may see, and the mail that they may see in them."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from uuid import UUID

from django.db.models import Q, QuerySet
from django.db.models.functions import Left
from django.http import HttpRequest

from email_tools.admin.scope import visible_sent_mail
from email_tools.models import NOT_SHOWN, OutboundMessage
from email_tools.threads import conversation, thread_access, thread_contents, thread_state
from email_tools.threads.conversation import Mail
from inboxes.admin.scope import visible_inboxes, visible_received_mail
from inboxes.models import Message, Thread
from integrations.admin.scope import ids_of, is_admin, visible_agents

_PREVIEW_CHARACTERS = 200
_SENT_FIELDS = (
    *("uid", "created_at", "sent_at", "scheduled_at", "status", "subject", "references"),
    *("from_address", "to", "more_to", "sent_as"),
)


@dataclass(frozen=True)
class Summary:
    """What a list shows of a thread's mail. `last` has the start of its text as `preview`."""

    first: Mail
    last: Mail
    count: int


def visible_threads(request: HttpRequest) -> QuerySet[Thread]:
    """A member sees the threads of their inboxes, and those that their agents started and nobody answered."""
    if is_admin(request):
        return Thread.objects.all()
    inbox_ids, agent_ids = ids_of(visible_inboxes(request)), ids_of(visible_agents(request))
    return Thread.objects.filter(Q(inbox_id__in=inbox_ids) | Q(agent_id__in=agent_ids))


def belongs_to(thread: Thread, inbox_id: int | None, agent_id: int | None) -> bool:
    """Return whether a mail with the thread's uid is in it. A mail that started a thread has no inbox."""
    if inbox_id is None:
        return thread.agent_id in (None, agent_id)
    return inbox_id == thread.inbox_id


def thread_of(request: HttpRequest, mail: Mail) -> Thread | None:
    """Return the mail's thread, if the user may open it."""
    if not request.user.has_perm("inboxes.view_thread"):
        return None
    same_uid = visible_threads(request).filter(uid=mail.thread_id).order_by("pk")
    agent_id = getattr(mail, "agent_id", None)
    return next((thread for thread in same_uid if belongs_to(thread, mail.inbox_id, agent_id)), None)


def time_of(mail: Mail) -> datetime:
    """Return when a mail arrived, left or was accepted. The sender's own Date header may say anything."""
    return getattr(mail, "sent_at", None) or conversation.stored_at(mail)


def around(request: HttpRequest, mail: Mail) -> list[Mail]:
    """Return all visible mail of this mail's thread, itself included, in order and without the texts."""
    received, sent = _outlines(request, *thread_contents.mail_around(mail))
    return conversation.in_order({mail, *received, *sent})


def in_thread(request: HttpRequest, thread: Thread) -> list[Mail]:
    """Return all visible mail of a thread, in order and without the texts. Each mail appears once."""
    written = (
        thread_contents.shown_in(thread.inbox_id, thread.uid)
        if thread.inbox_id
        else thread_state.sent_in(thread)
    )
    received, sent = _outlines(request, thread_state.received_in(thread), written.filter(notice=False))
    # A person's mail takes the place of the draft that they sent, and our mail that of its copy.
    received_uids = {mail.uid for mail in received}
    sent = [mail for mail in sent if mail.sent_as not in received_uids]
    sent_uids = {mail.uid for mail in sent}
    return conversation.in_order([*sent, *(mail for mail in received if mail.copy_of not in sent_uids)])


def _outlines(
    request: HttpRequest, received: QuerySet[Message], sent: QuerySet[OutboundMessage]
) -> tuple[list[Message], list[OutboundMessage]]:
    return (
        list((visible_received_mail(request) & received).only(*thread_access.OUTLINE_FIELDS)),
        list((visible_sent_mail(request) & sent).only(*_SENT_FIELDS)),
    )


def summaries(request: HttpRequest, listed: Sequence[Thread]) -> dict[int, Summary]:
    """Sum up the visible mail of visible threads, by primary key. A thread without any is left out."""
    by_uid: dict[UUID, list[Thread]] = defaultdict(list)
    for thread in listed:
        by_uid[thread.uid].append(thread)

    # Only these keys, as in `conversation.arrival`, are loaded for all mail, because a thread can be long.
    keys: dict[int, list[tuple[datetime, bool, int]]] = defaultdict(list)
    sent_uids = set()
    agent_ids = None if is_admin(request) else set(ids_of(visible_agents(request)))
    sent = OutboundMessage.objects.filter(thread_id__in=by_uid, notice=False).exclude(NOT_SHOWN)
    for uid, inbox_id, agent_id, time, pk, mail_uid in sent.values_list(
        "thread_id", "inbox_id", "agent_id", "created_at", "pk", "uid"
    ):
        for thread in by_uid[uid]:
            if belongs_to(thread, inbox_id, agent_id) and (agent_ids is None or agent_id in agent_ids):
                keys[thread.pk].append((time, True, pk))
                sent_uids.add(mail_uid)
    for uid, inbox_id, time, pk, copy_of in Message.objects.filter(thread_id__in=by_uid).values_list(
        "thread_id", "inbox_id", "received_at", "pk", "copy_of"
    ):
        for thread in by_uid[uid]:
            if thread.inbox_id == inbox_id and copy_of not in sent_uids:
                keys[thread.pk].append((time, False, pk))

    mail = _load([key for of_thread in keys.values() for key in (min(of_thread), max(of_thread))])
    return {
        pk: Summary(mail[min(of_thread)], mail[max(of_thread)], len(of_thread))
        for pk, of_thread in keys.items()
        if min(of_thread) in mail and max(of_thread) in mail  # Unless it was deleted just now.
    }


def _load(keys: list[tuple[datetime, bool, int]]) -> dict[tuple[datetime, bool, int], Mail]:
    received = Message.objects.filter(pk__in=[pk for _, is_sent, pk in keys if not is_sent])
    received = received.only(*thread_access.OUTLINE_FIELDS, "from_name")
    sent = OutboundMessage.objects.filter(pk__in=[pk for _, is_sent, pk in keys if is_sent])
    found: list[Mail] = [
        *received.annotate(preview=Left("new_text", _PREVIEW_CHARACTERS)),
        *sent.only(*_SENT_FIELDS).annotate(preview=Left("text", _PREVIEW_CHARACTERS)),
    ]
    return {conversation.arrival(mail): mail for mail in found}
