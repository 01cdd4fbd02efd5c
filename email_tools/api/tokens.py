"""The arguments and the result of POST /api/v1/tokens."""

from rest_framework import serializers

from email_tools.tools.arguments.base import Arguments, Parsed
from email_tools.tools.results import Result
from integrations.auth.credentials import TOKEN_SECONDS
from integrations.lib import addresses


class IssueToken(Arguments):
    subscriber = Parsed(addresses.parse, required=False, help_text="An address that the host has verified.")
    confined = serializers.BooleanField(default=False, help_text="Always true without a subscriber.")
    max_sends = serializers.IntegerField(
        required=False, min_value=0, max_value=100_000, help_text="3 if confined, else no limit."
    )
    expires_in = serializers.IntegerField(
        default=TOKEN_SECONDS, min_value=1, max_value=30 * 86400, help_text="Seconds."
    )


class IssuedToken(Result):
    token: str
    expires_at: str
