"""The send_email tool."""

from typing import Any

from rest_framework.exceptions import ValidationError

from email_tools.outbox import attachments, compose, delays, headers
from email_tools.tools.arguments.base import Arguments, Body, Items, Line, Parsed, identifier
from email_tools.tools.arguments.sending import (
    MAX_COPIES,
    Attachment,
    Headers,
    Recipients,
    draft_flag,
    parse_recipient,
)
from email_tools.tools.registry import register
from email_tools.tools.sending import SendingTool
from integrations.auth.credentials import Caller
from integrations.lib.times import parse_iso


class SendEmailArguments(Arguments):
    to = Parsed(parse_recipient, help_text='One address, or the word "owner" or "subscriber".')
    cc = Recipients(required=False, max_length=MAX_COPIES)
    bcc = Recipients(required=False, max_length=MAX_COPIES)
    subject = Line(max_length=200)
    body_text = Body(max_length=50_000, help_text="The mail as plain text.")
    body_html = Body(max_length=200_000, required=False, help_text="The same as HTML.")
    reply_to = Parsed(parse_recipient, required=False, help_text="One address for answers.")
    headers = Headers(required=False, max_length=headers.MAX_HEADERS, help_text="Extra mail headers.")
    scheduled_at = Parsed(
        parse_iso, required=False, help_text="When to send, in ISO 8601 (UTC without an offset)."
    )
    send_in = Parsed(
        delays.parse_delay, required=False, help_text="A delay before sending, such as 30s, 5m, 1h, 2d, 1w."
    )
    attachments = Items(child=Attachment(), required=False, max_length=attachments.MAX_FILES)
    in_reply_to_inbound_id = identifier("The id of the received mail that this answers.", required=False)
    draft = draft_flag()
    idempotency_key = Line(max_length=256, required=False, help_text="A repeat with this key sends nothing.")

    def validate(self, values: dict[str, Any]) -> dict[str, Any]:
        if "scheduled_at" in values and "send_in" in values:
            raise ValidationError(dict.fromkeys(["send_in", "scheduled_at"], "Give only one of these two."))
        return values


@register
class SendEmail(SendingTool):
    name = "send_email"
    title = "Send an email"
    description = (
        "Send one email, now or later. To answer a received mail, pass its id as in_reply_to_inbound_id. "
        "Only allowed recipients can be mailed. ok means that it is accepted: do not send it again. "
        "On a refusal nothing was sent: follow details.hint, and never try to get around it."
    )
    position = 10
    arguments = SendEmailArguments

    def build_request(
        self, caller: Caller, arguments: dict[str, Any], fingerprint: str
    ) -> compose.SendRequest:
        return compose.build_request(caller, arguments, fingerprint)
