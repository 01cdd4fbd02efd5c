"""The read_thread tool, which gives both sides of a conversation."""

from collections import defaultdict
from typing import Any

from rest_framework import serializers
from typing_extensions import TypedDict

from email_tools.models import OutboundFile, OutboundMessage
from email_tools.threads import thread_access, thread_outline
from email_tools.threads.conversation import Mail
from email_tools.threads.thread_outline import Outline, Page
from email_tools.tools.arguments.base import Arguments, identifier
from email_tools.tools.base import Requirement, Tool
from email_tools.tools.reading import SHORT_UNTRUSTED_WARNING, UNTRUSTED_WARNING, UntrustedResult
from email_tools.tools.registry import register
from email_tools.tools.thread_entries import ThreadEntry, new_text_of, thread_entry
from email_tools.tools.thread_summaries import ThreadSummary, describe
from inboxes import access, unread
from inboxes.models import Message
from integrations.auth.credentials import Caller
from integrations.lib.errors import invalid

PAGE_SIZE = 20


class ReadThreadArguments(Arguments):
    id = identifier("Of a thread, or of any mail in it.")
    mark_read = serializers.BooleanField(default=False)
    cursor = identifier("The last result's next_cursor, for earlier mail.", required=False)


class ThreadFile(TypedDict):
    # Null for a file in an agent's mail, which no tool can read.
    id: str | None
    filename: str
    content_type: str
    size: int


class ThreadMessage(ThreadEntry):
    cc: list[str]
    truncated: bool
    attachments: list[ThreadFile]


class WholeThread(UntrustedResult):
    thread: ThreadSummary
    messages: list[ThreadMessage]
    next_cursor: str | None


@register
class ReadThread(Tool):
    name = "read_thread"
    title = "Read a thread"
    description = (
        f"Read both sides of a conversation before you answer: its latest {PAGE_SIZE} mails, oldest first, "
        "without quoted history. Use read_email for a truncated one. " + SHORT_UNTRUSTED_WARNING
    )
    position = 95
    arguments = ReadThreadArguments
    requires = Requirement.INBOX
    idempotent = True

    def run(self, caller: Caller, arguments: dict[str, Any]) -> WholeThread:
        outline, page = _find(caller, arguments["id"], arguments.get("cursor"))
        caller.show(page.mails)
        messages = _messages(page.mails)
        if arguments["mark_read"]:
            _mark_read(caller, outline, page)
            outline = next(iter(thread_outline.outlines(caller, [outline.thread])), outline)
        return {
            "ok": True,
            "notice": UNTRUSTED_WARNING,
            "thread": describe(caller, [outline])[0],
            "messages": messages,
            "next_cursor": str(page.continues_before.uid) if page.continues_before else None,
        }


def _find(caller: Caller, public_id: str, cursor: str | None) -> tuple[Outline, Page]:
    """Return the thread and the page. A cursor is the id of the mail at which the last page began."""
    outlines = thread_outline.outlines(caller, thread_access.look_up(caller, public_id).threads)
    if not outlines:
        raise thread_access.no_such_thread()
    before = thread_access.find_mail(caller, cursor) if cursor else None
    if before or not cursor:
        # Of several inboxes' threads, take the latest that has the cursor's mail. Mail that arrives in
        # another inbox between two pages then changes nothing.
        for outline in sorted(outlines, key=lambda one: (one.latest_at, one.thread.pk), reverse=True):
            if page := thread_outline.page(caller, outline, before, PAGE_SIZE):
                return outline, page
    raise invalid({"cursor": ["Give a `next_cursor` from read_thread for this thread, or leave it out."]})


def _messages(mails: list[Mail]) -> list[ThreadMessage]:
    """Load the texts and files of these mails, and describe them."""
    received = Message.objects.filter(pk__in=[mail.pk for mail in mails if isinstance(mail, Message)])
    sent_ids = [mail.pk for mail in mails if isinstance(mail, OutboundMessage)]
    sent = OutboundMessage.objects.filter(pk__in=sent_ids).defer("html")
    files: dict[int, list[ThreadFile]] = defaultdict(list)
    for file in OutboundFile.objects.filter(message__in=sent_ids).defer("content").order_by("pk"):
        files[file.message_id].append(
            {"id": None, "filename": file.filename, "content_type": file.content_type, "size": file.size}
        )

    described: dict[Mail, ThreadMessage] = {}
    loaded: list[Mail] = [*received, *sent]
    for mail in loaded:
        new_text, truncated = new_text_of(mail)
        described[mail] = {
            **thread_entry(mail, new_text),
            "cc": mail.cc,
            "truncated": truncated,
            "attachments": _received_files(mail) if isinstance(mail, Message) else files[mail.pk],
        }
    # Retention may have deleted a mail just now.
    return [described[mail] for mail in mails if mail in described]


def _received_files(message: Message) -> list[ThreadFile]:
    return [
        {
            "id": access.attachment_id(message, index),
            "filename": file["filename"],
            "content_type": file["content_type"],
            "size": file["size"],
        }
        for index, file in enumerate(message.attachments)
    ]


def _mark_read(caller: Caller, outline: Outline, page: Page) -> None:
    """Mark the page's received mail, and any copy of its sent mail that came back to the inbox."""
    thread = outline.thread
    in_thread = access.messages(caller).filter(inbox_id=thread.inbox_id or 0, thread_id=thread.uid)
    copies = in_thread.filter(copy_of__in=[mail.uid for mail in page.mails]).only("pk")
    unread.mark_read(caller.agent, [*(mail for mail in page.mails if isinstance(mail, Message)), *copies])
