"""The list_threads tool, which lists and searches conversations."""

from typing import Any, NotRequired

from rest_framework import serializers

from email_tools import thread_list
from email_tools.thread_list import cursors
from email_tools.threads import thread_access
from email_tools.threads.thread_outline import Outline
from email_tools.tools import thread_sizes
from email_tools.tools.arguments.base import Arguments, Choice, Line, identifier
from email_tools.tools.arguments.filters import AddressOrDomain, Limit, Time
from email_tools.tools.base import Requirement, Tool
from email_tools.tools.reading import (
    SHORT_UNTRUSTED_WARNING,
    UNTRUSTED_WARNING,
    UntrustedResult,
    require_inbox,
)
from email_tools.tools.registry import register
from email_tools.tools.thread_summaries import PREVIEW_CHARS, ThreadSummary, describe
from inboxes import access, labels, search
from inboxes.fields import label_key
from inboxes.models import Thread
from integrations.auth.credentials import Caller
from integrations.lib.errors import invalid

SHORTENED_HINT = "Some fields were shortened to keep this page small. read_thread has them in full."


class ListThreadsArguments(Arguments):
    status = Choice(
        lambda: Thread.Status.values,
        required=False,
        help_text="open: needs an answer. waiting: we have answered. done: closed.",
    )
    inbox = identifier("Only this inbox.", required=False)
    search = serializers.CharField(
        max_length=search.MAX_LENGTH, required=False, help_text="As in Gmail. One mail must match."
    )
    since = Time(required=False, help_text="Of the latest activity.")
    before = Time(required=False)
    automated = serializers.BooleanField(
        required=False, help_text="false leaves out newsletters and notices."
    )
    unread_only = serializers.BooleanField(default=False)
    limit = Limit(default=20, maximum=50)
    preview_chars = Limit(default=PREVIEW_CHARS, min_value=0, maximum=2000)
    cursor = identifier("The last result's next_cursor.", required=False)

    def get_fields(self) -> dict[str, Any]:
        # `with` is a Python keyword, and every DRF field has an attribute named `label`. So these two cannot
        # be declared like the others.
        person = AddressOrDomain(required=False, help_text="A sender's or recipient's address, or @domain.")
        return {**super().get_fields(), "label": Line(max_length=200, required=False), "with": person}


class ThreadPage(UntrustedResult):
    threads: list[ThreadSummary]
    next_cursor: str | None
    hint: NotRequired[str]


@register
class ListThreads(Tool):
    name = "list_threads"
    title = "List threads"
    description = (
        "List conversations, latest activity first, each with a preview. Start here: status open with "
        "automated false gives what needs a reply. A preview is only the start of the last mail: "
        "read_thread has the text and the attachments' ids. " + SHORT_UNTRUSTED_WARNING
    )
    position = 90
    arguments = ListThreadsArguments
    requires = Requirement.INBOX
    read_only = True
    idempotent = True

    def run(self, caller: Caller, arguments: dict[str, Any]) -> ThreadPage:
        limit, preview_chars = arguments["limit"], arguments["preview_chars"]
        # One thread more than the limit tells whether there is another page.
        found = thread_list.latest(caller, _filters(caller, arguments), limit + 1)
        if "search" in arguments or "with" in arguments:
            _show_matches(caller, [one.outline for one in found])
        whole = describe(caller, [one.outline for one in found[:limit]], preview_chars)
        page: ThreadPage = {
            "ok": True,
            "notice": UNTRUSTED_WARNING,
            "threads": thread_sizes.shortened_to_fit(whole, preview_chars),
            "next_cursor": cursors.encode(caller, found[limit - 1].position) if len(found) > limit else None,
        }
        if page["threads"] != whole:
            page["hint"] = SHORTENED_HINT
        return page


def _show_matches(caller: Caller, outlines: list[Outline]) -> None:
    """Declare every mail that may have matched a search, also in the thread that only sets `next_cursor`."""
    if not caller.agent.is_guarded:
        return
    for outline in outlines:
        caller.show(outline.mails)
    # The match may be in the middle of a long thread, which its outline leaves out.
    if long := [outline.thread for outline in outlines if not outline.is_whole]:
        for mails in thread_access.readable_mail(caller, long).values():
            caller.show(mails)


def _filters(caller: Caller, arguments: dict[str, Any]) -> thread_list.Filters:
    granted = access.inboxes(caller).only("labels")
    if "inbox" in arguments:
        require_inbox(caller, arguments["inbox"])
        granted = granted.filter(name__iexact=arguments["inbox"])
    inboxes = list(granted)
    if "label" in arguments:
        inboxes = labels.inboxes_listing(arguments["label"], inboxes)
    inbox_ids: list[int | None] = [inbox.pk for inbox in inboxes]
    if "inbox" not in arguments:
        inbox_ids.append(None)

    after = None
    if "cursor" in arguments and not (after := cursors.decode(caller, arguments["cursor"])):
        raise invalid({"cursor": ["Give a `next_cursor` from list_threads unchanged, or leave it out."]})
    return thread_list.Filters(
        inbox_ids=inbox_ids,
        status=arguments.get("status"),
        label=label_key(arguments["label"]) if "label" in arguments else None,
        address=arguments.get("with"),
        search=arguments.get("search"),
        since=arguments.get("since"),
        before=arguments.get("before"),
        automated=arguments.get("automated"),
        unread_only=arguments["unread_only"],
        after=after,
    )
