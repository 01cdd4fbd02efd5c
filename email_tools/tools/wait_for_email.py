"""The wait_for_email tool, which returns matching unread mail as soon as there is any."""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import partial
from typing import Any
from uuid import UUID

from django.db import transaction
from django.db.models import prefetch_related_objects
from django.utils import timezone
from rest_framework import serializers

from email_tools.policy import permissions
from email_tools.threads import thread_access, thread_privacy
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
from inboxes import access, order, search, unread, waiting
from inboxes.models import Message
from inboxes.waiting import new_mail
from integrations.auth.credentials import Caller
from integrations.lib import address_filter

MAX_MESSAGES = 50
# New mail gets its `received_at` shortly before it is committed, and never this long before.
LONGEST_COMMIT = timedelta(minutes=2)


class WaitForEmailArguments(Arguments):
    search = serializers.CharField(max_length=search.MAX_LENGTH, required=False, help_text="As in Gmail.")
    inbox = identifier("Only this inbox.", required=False)
    thread_id = identifier("Only this thread.", required=False)
    since = Time(default="5m")
    timeout_seconds = Limit(default=30, min_value=0, maximum=waiting.MAX_SECONDS)
    mark_read = serializers.BooleanField(default=True)

    def get_fields(self) -> dict[str, Any]:
        # `from` is a Python keyword, so it cannot be declared like the others.
        return {
            "from": AddressOrDomain(required=False, help_text="Address or @domain."),
            **super().get_fields(),
        }


class AwaitedMessages(UntrustedResult):
    messages: list[ListedMessage]
    timed_out: bool


@dataclass(frozen=True)
class Wanted:
    """The mail that a call waits for."""

    inbox_ids: tuple[int, ...]
    thread_id: UUID | None
    sender: str | None
    search: str | None
    since: datetime

    def find(self, caller: Caller, count: int) -> list[Message]:
        """Return the newest of the matching mails that the caller may read and has not read."""
        messages = access.messages(caller).filter(
            unread.is_unread(caller.agent), inbox_id__in=self.inbox_ids, received_at__gte=self.since
        )
        if self.thread_id:
            messages = messages.filter(thread_id=self.thread_id)
        if self.sender:
            messages = messages.filter(address_filter.condition("sender", self.sender))
        messages = order.newest_first(messages)
        if self.search:
            agent, visible = caller.agent, thread_privacy.with_visible_labels(caller)
            return search.newest_matches(
                messages, self.search, agent, agent.zone, count=count, label_threads=visible
            )
        return list(messages[:count])


@register
class WaitForEmail(Tool):
    name = "wait_for_email"
    title = "Wait for email"
    description = (
        "Wait for mail that you expect within moments, such as a sign-up code, instead of calling "
        "check_email repeatedly. Returns matching unread mail received after `since`, as soon as there is "
        "any. If timed_out, you may call again. " + SHORT_UNTRUSTED_WARNING
    )
    position = 130
    arguments = WaitForEmailArguments
    requires = Requirement.INBOX

    def run(self, caller: Caller, arguments: dict[str, Any]) -> AwaitedMessages:
        wanted, mark_read = _wanted(caller, arguments), arguments["mark_read"]
        messages = waiting.wait_for(
            caller,
            partial(self._attempt, wanted=wanted, mark_read=mark_read),
            _condition(caller, wanted, mark_read),
            arguments["timeout_seconds"],
        )
        caller.show(messages or [])
        prefetch_related_objects(messages or [], "inbox")
        return {
            "ok": True,
            "notice": UNTRUSTED_WARNING,
            "messages": [listed_message(message) for message in messages or []],
            "timed_out": messages is None,
        }

    def _attempt(self, caller: Caller, wanted: Wanted, mark_read: bool) -> list[Message] | None:
        permissions.require(caller, self)
        # Look without the lock first, so that a call which finds nothing holds up no writer.
        found = wanted.find(caller, MAX_MESSAGES)
        if found and mark_read:
            with transaction.atomic():
                # Parallel callers wait for this lock, so that no two of them get the same mail.
                unread.lock_state(caller.agent)
                found = wanted.find(caller, MAX_MESSAGES)
                unread.mark_read(caller.agent, found)
                waiting.require_connected()
        return found or None


def _wanted(caller: Caller, arguments: dict[str, Any]) -> Wanted:
    inboxes, thread_id = access.inboxes(caller), None
    if "inbox" in arguments:
        require_inbox(caller, arguments["inbox"])
        inboxes = inboxes.filter(name__iexact=arguments["inbox"])
    if "thread_id" in arguments:
        thread = thread_access.resolve(caller, arguments["thread_id"]).thread
        thread_id = thread.uid
        # A thread that the agent started has no inbox until it is answered, and the answer may reach any.
        if thread.inbox_id is not None and "inbox" not in arguments:
            inboxes = inboxes.filter(pk=thread.inbox_id)
    inbox_ids = tuple(inboxes.order_by("pk").values_list("pk", flat=True))
    return Wanted(inbox_ids, thread_id, arguments.get("from"), arguments.get("search"), arguments["since"])


def _condition(caller: Caller, wanted: Wanted, mark_read: bool) -> waiting.Condition:
    # The first attempt covers the mail that is already stored, so the watcher need only look at newer mail.
    newer = replace(wanted, since=max(wanted.since, timezone.now() - LONGEST_COMMIT))
    reader = caller.identity if thread_access.is_restricted(caller) else caller.agent.pk
    inboxes = list(access.inboxes(caller)) if wanted.search else []
    token_sets = search.required_tokens(wanted.search or "", inboxes, caller.agent.zone)

    def could_match(mail: waiting.NewMail) -> bool:
        if wanted.thread_id and mail.thread_id != wanted.thread_id:
            return False
        if wanted.sender and not mail.sender.lower().endswith(wanted.sender.lower()):
            return False
        return all(mail.tokens.intersection(tokens) for tokens in token_sets)

    last_ids = new_mail.newest_ids(wanted.inbox_ids)

    def is_met() -> bool:
        # Backfilled mail keeps the mailbox's time, so it can be older than that and yet be stored just now.
        has_backfill = any(new_mail.has_unread_backfill(*position) for position in last_ids.items())
        return bool((wanted if has_backfill else newer).find(caller, 1))

    return waiting.Condition(
        inbox_ids=wanted.inbox_ids,
        is_met=is_met,
        key=(WaitForEmail.name, reader, wanted.thread_id, wanted.sender, wanted.search, mark_read),
        since=newer.since,
        exclusive=mark_read,
        could_match=could_match,
    )
