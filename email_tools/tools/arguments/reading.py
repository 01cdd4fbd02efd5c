"""The arguments of the reading tools."""

from typing import Any

from rest_framework import serializers

from email_tools.outbox import delays
from email_tools.tools.arguments.base import Arguments, Parsed, identifier
from integrations.lib import addresses


def _offset() -> serializers.IntegerField:
    return serializers.IntegerField(
        default=0, min_value=0, max_value=1 << 30, help_text="The last result's next_offset, to read on."
    )


class CheckEmail(Arguments):
    unread_only = serializers.BooleanField(default=True)
    mark_read = serializers.BooleanField(default=False, help_text="Mark what is returned as read.")
    limit = serializers.IntegerField(default=10, min_value=1, max_value=50)
    inbox = identifier("Only the inbox of this name.", required=False)
    since = Parsed(delays.parse_time, required=False, help_text="Only mail received since then (ISO 8601).")
    query = serializers.CharField(
        max_length=1000, required=False, help_text="Words that must all be in the subject or body."
    )
    cursor = identifier("The last result's next_cursor, for older mail.", required=False)

    def get_fields(self) -> dict[str, Any]:
        sender = Parsed(addresses.parse, required=False, help_text="Only mail from this address.")
        return {**super().get_fields(), "from": sender}


class ReadEmail(Arguments):
    id = identifier("From check_email.")
    offset = _offset()
    mark_read = serializers.BooleanField(default=False)


class ReadAttachment(Arguments):
    id = identifier("From a message's attachments.")
    offset = _offset()
