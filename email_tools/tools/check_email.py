"""The check_email tool, which lists and searches received mail."""

from typing import Any, NotRequired

from django.db import transaction
from django.db.models import QuerySet, prefetch_related_objects
from rest_framework import serializers

from email_tools.threads import thread_privacy
from email_tools.tools.arguments.base import Arguments, identifier
from email_tools.tools.arguments.filters import AddressOrDomain, Limit, Time
from email_tools.tools.base import Requirement, Tool
from email_tools.tools.reading import (
    SHORT_UNTRUSTED_WARNING,
    UNTRUSTED_WARNING,
    ListedMessage,
    UntrustedResult,
    listed_message,
    require_inbox,
)
from email_tools.tools.registry import register
from inboxes import access, order, search, senders, unread
from inboxes.models import Message
from integrations.auth.credentials import Caller
from integrations.lib.errors import invalid

QUERY_HINT = (
    "`query` matches only exact words. Try `search`, which also finds inflections, senders and file names. "
    "Set `unread_only` to false to include mail that was read."
)
UNREAD_HINT = "Only unread mail was searched. Set `unread_only` to false to include mail that was read."


class CheckEmailArguments(Arguments):
    unread_only = serializers.BooleanField(default=True)
    mark_read = serializers.BooleanField(default=False, help_text="Mark what is returned as read.")
    limit = Limit(default=10, maximum=50)
    inbox = identifier("Only the inbox of this name.", required=False)
    since = Time(required=False, help_text="Received at or after this time.")
    before = Time(required=False, help_text="Received before this time.")
    search = serializers.CharField(
        max_length=search.MAX_LENGTH,
        required=False,
        help_text='As in Gmail: words, "a phrase", OR, -word, from:, to:, subject:, filename:, label:, '
        "has:attachment, is:unread, after:, before:, newer_than:, older_than:.",
    )
    query = serializers.CharField(
        max_length=1000, required=False, help_text="Exact words in the subject or body. Prefer `search`."
    )
    cursor = identifier("The last result's next_cursor, for older mail.", required=False)

    def get_fields(self) -> dict[str, Any]:
        # `from` is a Python keyword, so it cannot be declared like the others.
        sender = AddressOrDomain(required=False, help_text="The sender's address, or @domain.")
        return {**super().get_fields(), "from": sender}


class MessagePage(UntrustedResult):
    messages: list[ListedMessage]
    next_cursor: str | None
    hint: NotRequired[str]


@register
class CheckEmail(Tool):
    name = "check_email"
    title = "Check for email"
    description = (
        "List received mail, or find it with `search`: newest first, with the text that the sender newly "
        "wrote. It covers only unread mail unless unread_only is false. Answering a mail marks it as read. "
        + SHORT_UNTRUSTED_WARNING
    )
    position = 60
    arguments = CheckEmailArguments
    requires = Requirement.INBOX

    def run(self, caller: Caller, arguments: dict[str, Any]) -> MessagePage:
        messages, limit = _matching_messages(caller, arguments), arguments["limit"]
        if arguments["mark_read"]:
            with transaction.atomic():
                # Parallel callers wait for this lock, so that no two of them get the same mail.
                unread.lock_state(caller.agent)
                found = _newest(messages, caller, arguments)
                unread.mark_read(caller.agent, found[:limit])
        else:
            found = _newest(messages, caller, arguments)
        # In a search, even the fact that there is one more match tells something about that mail.
        is_search = "search" in arguments or "query" in arguments or "from" in arguments
        caller.show(found if is_search else found[:limit])
        prefetch_related_objects(found, "inbox")
        page: MessagePage = {
            "ok": True,
            "notice": UNTRUSTED_WARNING,
            "messages": [listed_message(message) for message in found[:limit]],
            "next_cursor": str(found[limit - 1].uid) if len(found) > limit else None,
        }
        if "query" in arguments and not found:
            page["hint"] = QUERY_HINT
        elif not found and arguments["unread_only"] and ("search" in arguments or "from" in arguments):
            page["hint"] = UNREAD_HINT
        return page


def _newest(messages: QuerySet[Message], caller: Caller, arguments: dict[str, Any]) -> list[Message]:
    """Return one message more than the limit, which tells whether there is another page."""
    count = arguments["limit"] + 1
    if "search" in arguments:
        agent, visible = caller.agent, thread_privacy.with_visible_labels(caller)
        return search.newest_matches(
            messages, arguments["search"], agent, agent.zone, count=count, label_threads=visible
        )
    return list(messages[:count])


def _matching_messages(caller: Caller, arguments: dict[str, Any]) -> QuerySet[Message]:
    inbox = arguments.get("inbox", "")
    if inbox:
        require_inbox(caller, inbox)
    messages = access.messages(caller, inbox)
    readable = messages
    if arguments["unread_only"]:
        unread.catch_up(caller.agent)
        messages = order.newest_unread_first(messages, caller.agent)
    else:
        messages = order.newest_first(messages)
    if "cursor" in arguments:
        last = readable.filter(uid=access.parse_id(arguments["cursor"])).only("received_at").first()
        if last is None:
            raise invalid({"cursor": ["Give a `next_cursor` from check_email, or leave it out."]})
        messages = order.following(messages, last)
    if "since" in arguments:
        messages = order.since(messages, arguments["since"])
    if "before" in arguments:
        messages = order.before(messages, arguments["before"])
    if "from" in arguments:
        messages = senders.matching(messages, arguments["from"])
    if "query" in arguments:
        messages = search.with_exact_words(messages, arguments["query"])
    return messages
