"""The read_email tool, which gives one received mail in full, with its thread."""

from typing import Any, Literal

from django.db.models.functions import Substr
from rest_framework import serializers

from email_tools.threads import conversation
from email_tools.tools.arguments.base import Arguments, identifier
from email_tools.tools.base import Requirement, Tool
from email_tools.tools.reading import (
    PAGE_SIZE,
    SHORT_UNTRUSTED_WARNING,
    UNTRUSTED_WARNING,
    ListedMessage,
    UntrustedResult,
    listed_message,
    offset_field,
)
from email_tools.tools.registry import register
from email_tools.tools.thread_entries import ThreadEntry, new_text_of, thread_entry
from inboxes import access, unread
from inboxes.models import Content
from integrations.auth.credentials import Caller


class ReadEmailArguments(Arguments):
    id = identifier("The id of a received mail.")
    offset = offset_field()
    mark_read = serializers.BooleanField(default=False)


class WholeMessage(ListedMessage):
    direction: Literal["inbound", "outbound"]
    by: Literal["person"] | None
    internet_message_id: str | None
    text: str
    next_offset: int | None


class MessageInThread(UntrustedResult):
    message: WholeMessage
    thread: list[ThreadEntry]


@register
class ReadEmail(Tool):
    name = "read_email"
    title = "Read an email"
    description = (
        "Read one received mail in full, with its thread. Use it when new_text is truncated or you need "
        f"the history. {SHORT_UNTRUSTED_WARNING}"
    )
    position = 70
    arguments = ReadEmailArguments
    requires = Requirement.INBOX
    idempotent = True

    def run(self, caller: Caller, arguments: dict[str, Any]) -> MessageInThread:
        message, offset = access.mail_in_thread(caller, arguments["id"]), arguments["offset"]
        # One character more than a page tells whether there is another page.
        page = Substr("text", offset + 1, PAGE_SIZE + 1)
        text = Content.objects.values_list(page, flat=True).get(pk=message.pk)
        if arguments["mark_read"]:
            unread.mark_read(caller.agent, [message])
        thread = conversation.readable_thread(caller, message)
        caller.show(thread)
        return {
            "ok": True,
            "notice": UNTRUSTED_WARNING,
            "message": {
                **listed_message(message),
                "direction": "outbound" if message.is_outbound else "inbound",
                "by": "person" if message.is_outbound else None,
                "internet_message_id": message.internet_message_id or None,
                "text": text[:PAGE_SIZE],
                "next_offset": offset + PAGE_SIZE if len(text) > PAGE_SIZE else None,
            },
            "thread": [thread_entry(mail, new_text_of(mail)[0]) for mail in thread],
        }
