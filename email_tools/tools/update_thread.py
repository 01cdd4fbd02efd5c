"""The update_thread tool, which closes, reopens and labels a thread, and marks it as read or unread."""

import json
from typing import Any

from django.db import transaction
from rest_framework import serializers

from email_tools.policy.answer_once import Conflict, thread_changed
from email_tools.threads import (
    conversation,
    thread_access,
    thread_coverage,
    thread_log,
    thread_state,
    thread_updates,
)
from email_tools.threads.thread_access import Resolved
from email_tools.tools.arguments.base import Arguments, Choice, Items, Line, identifier
from email_tools.tools.base import Requirement, Tool
from email_tools.tools.reading import UNTRUSTED_WARNING, UntrustedResult
from email_tools.tools.registry import register
from email_tools.tools.thread_summaries import ThreadSummary, summaries
from inboxes import access, labels, order, unread
from inboxes.fields import MAX_LABEL_LENGTH, MAX_LABELS, label_key, split_labels
from inboxes.models import Inbox, Message, Thread
from integrations.auth.credentials import Caller
from integrations.lib.errors import invalid
from integrations.models import Agent

_NOT_CHANGED = "Nothing was changed."
# Longer lists of labels are left out of the description, which a model pays for in every request.
_MAX_DESCRIBED_BYTES = 600


class Labels(Items):
    """A list of label names, or one string of them separated by commas."""

    child = Line(max_length=MAX_LABEL_LENGTH * MAX_LABELS, required=False, allow_blank=True, allow_null=True)

    def __init__(self, **options: Any) -> None:
        super().__init__(required=False, max_length=MAX_LABELS, **options)

    def to_internal_value(self, data: Any) -> Any:
        entries = super().to_internal_value(data)
        return split_labels([entry for entry in entries if entry])


class UpdateThreadArguments(Arguments):
    id = identifier("A thread's id, or the id of the last mail that you read in it.")
    status = Choice(lambda: ["done", "open"], required=False, help_text="open undoes done.")
    add_labels = Labels(help_text="From the inbox's labels.")
    remove_labels = Labels()
    unread = serializers.BooleanField(required=False, help_text="Mark it as unread, or as read, for you.")


class UpdatedThread(UntrustedResult):
    thread: ThreadSummary


@register
class UpdateThread(Tool):
    name = "update_thread"
    title = "Update a thread"
    description = (
        "Close a thread that needs no more work (status done), reopen it, change its labels or mark it "
        "unread. New mail from a person reopens it. Give a mail's id to close it only if nothing newer came."
    )
    position = 120
    arguments = UpdateThreadArguments
    requires = Requirement.INBOX
    idempotent = True

    def get_note(self, agent: Agent) -> str:
        names = list(labels.known(Inbox.objects.filter(agents=agent).only("labels")).values())
        if not names:
            return "There are no labels."
        listed = json.dumps(names, ensure_ascii=False)
        if len(listed.encode()) > _MAX_DESCRIBED_BYTES:
            return "If you give an unknown label, the refusal lists the known ones."
        return f"The labels are {listed}."

    def run(self, caller: Caller, arguments: dict[str, Any]) -> UpdatedThread:
        uid = thread_access.resolve(caller, arguments["id"]).thread.uid
        with transaction.atomic():
            thread_state.lock([uid])
            # Mail may have arrived while we waited for the lock.
            found = thread_access.resolve(caller, arguments["id"])
            _check_labels(caller, found.thread, arguments)
            _check_nothing_unseen(caller, found, closing=arguments.get("status") == Thread.Status.DONE)

            inboxes = list(access.inboxes(caller))
            before = thread_log.state_of(found.thread, inboxes)
            thread_updates.apply(
                found.thread,
                status=arguments.get("status"),
                add_labels=arguments.get("add_labels", []),
                remove_labels=arguments.get("remove_labels", []),
            )
            if "unread" in arguments:
                _set_unread(caller, found, arguments["unread"])

            [summary] = summaries(caller, [found.thread])
            if "status" in arguments or arguments.get("add_labels") or arguments.get("remove_labels"):
                # Not from the summary, which may hide the labels from a subscriber.
                after = thread_log.state_of(found.thread, inboxes)
                thread_log.record_for_agent(found.thread, before, after, caller)
        return {"ok": True, "notice": UNTRUSTED_WARNING, "thread": summary}


def _check_labels(caller: Caller, thread: Thread, arguments: dict[str, Any]) -> None:
    inboxes = [thread.inbox] if thread.inbox else list(access.inboxes(caller))
    known = labels.known(inboxes)
    errors = {}
    for argument in ("add_labels", "remove_labels"):
        if unknown := [name for name in arguments.get(argument, []) if label_key(name) not in known]:
            errors[argument] = [labels.unknown_message(unknown[0], inboxes)]
    if errors:
        raise invalid(errors)
    added = {label_key(name) for name in arguments.get("add_labels", [])}
    if both := [name for name in arguments.get("remove_labels", []) if label_key(name) in added]:
        raise invalid({"remove_labels": [f"{both[0]!r} is also in add_labels. Give it only once."]})


def _check_nothing_unseen(caller: Caller, found: Resolved, *, closing: bool) -> None:
    """Refuse a change that could make somebody's mail go unanswered."""
    human = thread_state.received_in(found.thread).filter(thread_coverage.HUMAN)
    if closing and found.mail:
        if isinstance(found.mail, Message) and not found.mail.is_outbound:
            newer = human.filter(order.later_than(found.mail.pk))
        else:
            newer = human.filter(received_at__gt=conversation.stored_at(found.mail))
        if uids := list(newer.order_by("received_at").values_list("uid", flat=True)):
            conflict = Conflict("Newer mail has arrived in this thread.", uids, [])
            raise thread_changed(caller, conflict, _NOT_CHANGED)
    if thread_access.is_restricted(caller):
        readable = access.messages(caller).filter(thread_id=found.thread.uid)
        if human.filter(covered_by=None).exclude(pk__in=readable).exists():
            conflict = Conflict("This token cannot update this thread now.", [], [])
            raise thread_changed(caller, conflict, _NOT_CHANGED)


def _set_unread(caller: Caller, found: Resolved, is_unread: bool) -> None:
    """Mark the named or else the newest received mail as unread, or all readable mail as read."""
    readable = access.messages(caller) & thread_state.received_in(found.thread)
    if not is_unread:
        unread.mark_read(caller.agent, list(readable.only("pk")))
    elif mail := (
        found.mail if found.mail and conversation.is_received(found.mail) else found.newest_received
    ):
        unread.mark_unread(caller.agent, readable.filter(pk=mail.pk))
