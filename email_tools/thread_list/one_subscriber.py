"""Lists threads for a caller that may read only some of its agent's mail, as one with a subscriber does.

A thread's stored time, addresses and `automated` flag come from everybody's mail. The database only narrows
the candidates. Their order, and whether they pass the filters, is worked out from the caller's own mail.
"""

from django.db.models import Exists, OuterRef, Q, QuerySet
from django.db.models.functions import Coalesce

from email_tools.models import OutboundMessage
from email_tools.thread_list import sent_search
from email_tools.thread_list.types import Filters, Listed, Position
from email_tools.threads import conversation, thread_access, thread_addresses, thread_outline, thread_privacy
from email_tools.threads.thread_outline import Outline
from inboxes import access, search, unread
from inboxes.models import Message, Thread, ThreadLabel
from integrations.auth.credentials import Caller

_MAX_BATCH = 400


def latest(caller: Caller, filters: Filters, count: int) -> list[Listed]:
    if not caller.subscriber and not (caller.run and caller.run.message_uid):
        return []  # A public form's token reads nothing.
    candidates = _candidates(caller, filters)
    listed: list[Listed] = []
    size = count
    while candidates:
        batch, candidates = candidates[: size + 1], candidates[size:]
        by_pk = Thread.objects.in_bulk(batch)
        threads = [by_pk[pk] for pk in batch[:size] if pk in by_pk]
        listed += _passing(caller, filters, thread_outline.outlines(caller, threads))
        listed = sorted(listed, key=lambda one: one.position, reverse=True)[:count]
        # The caller's own mail is never later than the thread's latest activity.
        following = by_pk.get(candidates[0]) if candidates else None
        time = following.last_activity_at if following else None
        if len(listed) == count and time and time < listed[-1].position.activity_at:
            break
        size = min(size * 2, _MAX_BATCH)
    return listed


def _candidates(caller: Caller, filters: Filters) -> list[int]:
    """Return the primary keys of the threads that may pass, in the order of everybody's latest activity."""
    received = access.thread_mail(caller)
    inbox_ids = [inbox_id for inbox_id in filters.inbox_ids if inbox_id]
    # Coalesce keeps the database from starting with the inboxes' threads, which can be very many.
    threads: QuerySet[Thread] = Thread.objects.alias(
        home=Coalesce("inbox_id", 0), starter=Coalesce("agent_id", 0)
    )
    in_reach = Q(home__in=inbox_ids)
    if None in filters.inbox_ids:
        in_reach |= Q(starter=caller.agent.pk)
    threads = threads.filter(in_reach, pk__in=_with_own_mail(caller, filters, received))

    if filters.status:
        threads = threads.filter(status=filters.status)
    if filters.label:
        threads = threads.filter(Exists(ThreadLabel.objects.filter(thread=OuterRef("pk"), key=filters.label)))
        if (visible := thread_privacy.with_visible_labels(caller)) is not None:
            threads &= visible
    if filters.address:
        threads = thread_addresses.matching(threads, caller.agent.pk, filters.address)
    if filters.since:
        threads = threads.exclude(last_activity_at__lt=filters.since)
    in_thread = received.filter(inbox=OuterRef("inbox"), thread_id=OuterRef("uid"))
    if filters.unread_only:
        threads = threads.filter(Exists(in_thread.filter(unread.is_unread(caller.agent))))
    for end in (filters.before, filters.after and filters.after.activity_at):
        if end:
            threads = threads.filter(~Exists(in_thread.filter(copy_of=None).exclude(received_at__lte=end)))
    with search.time_limit():
        return list(threads.order_by("-last_activity_at").values_list("pk", flat=True))


def _with_own_mail(caller: Caller, filters: Filters, received: QuerySet[Message]) -> QuerySet[Thread, int]:
    """Return a subquery for the threads in which the caller may have mail, or has mail that matches."""
    if filters.search:
        agent, visible = caller.agent, thread_privacy.with_visible_labels(caller)
        matches = search.matching_among(received, filters.search, agent, agent.zone, label_threads=visible)
        by_sent_mail = Thread.objects.filter(pk__in=sent_search.matching_threads(caller, filters.search))
        return by_sent_mail.values_list("pk", flat=True).union(_threads_of(matches), all=True)
    written_to = thread_addresses.written_to_subscriber(caller)
    by_run = OutboundMessage.objects.filter(run=caller.run).values("thread_id")
    of_run = Thread.objects.filter(uid__in=by_run).values_list("pk", flat=True)
    return of_run.union(_threads_of(received), written_to.values_list("thread_id", flat=True), all=True)


def _threads_of(messages: QuerySet[Message]) -> QuerySet[Message, int]:
    its_thread = Thread.objects.filter(inbox=OuterRef("inbox"), uid=OuterRef("thread_id"))
    return messages.annotate(thread_pk=its_thread.values("pk")).values_list("thread_pk", flat=True)


def _passing(caller: Caller, filters: Filters, outlines: list[Outline]) -> list[Listed]:
    listed = [Listed(_position(outline), outline) for outline in outlines]
    return [one for one in listed if _passes(caller, filters, one)]


def _position(outline: Outline) -> Position:
    newest = max(outline.mails, key=conversation.arrival)
    return Position(conversation.stored_at(newest), newest.pk, outline.thread.pk)


def _passes(caller: Caller, filters: Filters, one: Listed) -> bool:
    time = one.position.activity_at
    if filters.after and one.position >= filters.after:
        return False
    if (filters.since and time < filters.since) or (filters.before and time >= filters.before):
        return False
    if filters.unread_only and not one.outline.unread:
        return False
    if filters.automated not in (None, thread_privacy.is_automated(caller, one.outline)):
        return False
    return not filters.address or _names(caller, one.outline, filters.address)


def _names(caller: Caller, outline: Outline, wanted: str) -> bool:
    """Return whether the caller's own mail in the thread names this address or "@domain"."""

    def is_named_in(mails: list[conversation.Mail]) -> bool:
        named = {address for mail in mails for address in thread_addresses.of_mail(mail)}
        return any(wanted in (address, f"@{address.rpartition('@')[2].lower()}") for address in named)

    if is_named_in(outline.mails):
        return True
    thread = outline.thread
    return not outline.is_whole and is_named_in(thread_access.readable_mail(caller, [thread])[thread.pk])
