"""Runs a search over the messages that a caller may read."""

from collections.abc import Sequence
from datetime import UTC, datetime, tzinfo

from django.db.models import F, QuerySet

from inboxes import order, unread
from inboxes.models import Inbox, Message, Thread
from inboxes.search import conditions, index, parser, reindex
from inboxes.search.conditions import Scope
from inboxes.search.sql import TokenSets
from inboxes.search.timeouts import time_limit
from integrations.models import Agent

# With no more messages than this to search, the index is asked only about the blocks that they are in.
_FEW_MESSAGES = 32
# The index is given at most this many blocks, or senders, to look in.
_FEW_TOKENS = 64


def matching(
    messages: QuerySet[Message], text: str, agent: Agent | None, zone: tzinfo = UTC
) -> QuerySet[Message]:
    """Return the messages that match a search, as a queryset that can be filtered and nested further.

    `messages` must be in the agent's inboxes. Without an agent, `is:unread` means that no agent has read the
    mail. Dates are in `zone`. A search without words or operators finds nothing.

    The query takes longer the more mail matches, so run it inside `time_limit`. For one page of messages,
    `newest_matches` is faster, and has that limit already.
    """
    term = parser.parse(text, zone)
    scope = _scope(agent, text)
    if term is None or not scope.inboxes:
        return messages.none()
    return conditions.apply(messages, term, scope)


def matching_among(
    messages: QuerySet[Message],
    text: str,
    agent: Agent,
    zone: tzinfo = UTC,
    *,
    label_threads: QuerySet[Thread] | None = None,
) -> QuerySet[Message]:
    """Like `matching`, for a small part of an inbox, such as the mail of some threads or of one person.

    It reads all these messages, to ask the index only about their blocks or their senders.
    `label_threads` is as in `newest_matches`.
    """
    term = parser.parse(text, zone)
    rows = list(messages.values_list("pk", "from_address"))
    if term is None or not rows:
        return messages.none()
    scope = _scope(agent, text, label_threads)
    if not scope.has_old_entries:
        senders = {index.address_token(index.Field.FROM, address) for address in {row[1] for row in rows}}
        small, large = ({index.block_token(pk, size) for pk, _ in rows} for size in index.BLOCK_SIZES)
        # Narrow by the first of these that needs only a few tokens.
        if few := [tokens for tokens in (small, senders, large) if len(tokens) <= _FEW_TOKENS]:
            scope = scope.within(few[0])
    return conditions.apply(messages, term, scope)


def newest_matches(
    messages: QuerySet[Message],
    text: str,
    agent: Agent | None,
    zone: tzinfo = UTC,
    *,
    count: int,
    label_threads: QuerySet[Thread] | None = None,
) -> list[Message]:
    """Return the first `count` messages of `matching`. `messages` must be a list from inboxes.order.

    It searches the newest mail first, and more mail only if that has too few matches. A common word therefore
    takes no longer in a large inbox than in a small one.

    With `label_threads`, `label:` treats all other threads as having no labels.
    """
    term = parser.parse(text, zone)
    scope = _scope(agent, text, label_threads)
    if term is None or not scope.inboxes:
        return []
    with time_limit():
        return _newest_matches(messages, term, scope, count)


def required_tokens(text: str, inboxes: Sequence[Inbox], zone: tzinfo = UTC) -> TokenSets:
    """Return sets of index tokens. A newly stored mail that matches the search has a token of every set.

    The reverse does not hold, so this can only rule mail out.
    """
    term = parser.parse(text, zone)
    if term is None or not inboxes:
        return []
    return conditions.required_tokens(term, Scope(None, inboxes, has_old_entries=False))


def _newest_matches(
    messages: QuerySet[Message], term: parser.Term, scope: Scope, count: int
) -> list[Message]:
    if scope.has_old_entries:  # They have no tokens for their blocks.
        return list(conditions.apply_to_list(messages, term, scope)[:count])

    # Apply the filters first, so that the search starts at the newest mail that passes them.
    for required in term.terms if isinstance(term, parser.And) else [term]:
        if isinstance(required, parser.After):
            messages = order.since(messages, required.time)
        elif isinstance(required, parser.Before):
            messages = order.before(messages, required.time)
        elif isinstance(required, parser.Label | parser.IsUnread):
            messages = conditions.apply(messages, required, scope)
    first = dict(messages.values_list("pk", "received_at")[: _FEW_MESSAGES + 1])
    if not first:
        return []
    if len(first) <= _FEW_MESSAGES:
        blocks = {index.block_token(pk, index.BLOCK_SIZES[0]) for pk in first}
        return list(conditions.apply(order.among(messages, first), term, scope.within(blocks))[:count])

    newest = max(first.values())
    for size in index.BLOCK_SIZES:
        span = _span(newest, size)
        if span is None:
            break
        start, blocks = span
        found = list(conditions.apply(order.since(messages, start), term, scope.within(blocks))[:count])
        if len(found) == count:
            return found
        # Asking about all mail is slow for a common word, so first see that this one is hardly found.
        if len(found) <= 1 and conditions.is_rare(term, scope):
            break
    return list(conditions.apply_to_list(messages, term, scope)[:count])


def _span(end: datetime, size: int) -> tuple[datetime, set[str]] | None:
    """Return a time since which about `size` mails were received until `end`, and those mails' blocks.

    Return None if there is less mail than that, or if it is scattered over too many blocks.
    """
    earlier = Message.objects.filter(received_at__lte=end)
    start = earlier.order_by("-received_at").values_list("received_at", flat=True)[size:].first()
    if start is None:
        return None
    numbers = earlier.filter(received_at__gte=start).values_list(F("pk") / size, flat=True).distinct()
    blocks = {index.block_token(number * size, size) for number in numbers}
    return (start, blocks) if len(blocks) <= _FEW_TOKENS else None


def _scope(agent: Agent | None, text: str, label_threads: QuerySet[Thread] | None = None) -> Scope:
    if agent and "unread" in text.lower():
        unread.catch_up(agent)
    readable = Inbox.objects.filter(agents=agent) if agent else Inbox.objects.all()
    inboxes = list(readable.order_by().only("language", "labels", "address", "username"))
    scope = Scope(agent, inboxes, reindex.has_old_entries(), label_threads=label_threads)
    if agent and not scope.has_old_entries:
        return scope.within({index.inbox_token(inbox.pk) for inbox in inboxes})
    return scope
