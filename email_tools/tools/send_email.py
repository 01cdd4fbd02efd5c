"""The send_email tool."""

from typing import Any

from email_tools.outbox import compose, headers
from email_tools.outbox.reply_recipients import MAX_ADDRESSES
from email_tools.tools.arguments import sending
from email_tools.tools.arguments.base import Body, Line, Parsed, identifier
from email_tools.tools.arguments.sending import Headers, Recipients, SchedulableArguments, ToRecipients
from email_tools.tools.registry import register
from email_tools.tools.sending import SendingTool
from integrations.auth.credentials import Caller


class SendEmailArguments(SchedulableArguments):
    to = ToRecipients()
    cc = Recipients(required=False, max_length=MAX_ADDRESSES)
    bcc = Recipients(required=False, max_length=MAX_ADDRESSES)
    subject = Line(max_length=200)
    body_text = Body(max_length=sending.MAX_TEXT, help_text="The mail as plain text.")
    body_html = Body(max_length=sending.MAX_HTML, required=False, help_text="The same as HTML.")
    reply_to = Parsed(sending.parse_recipient, required=False, help_text="One address for answers.")
    headers = Headers(required=False, max_length=headers.MAX_HEADERS, help_text="Extra mail headers.")
    scheduled_at = sending.scheduled_at_field()
    send_in = sending.send_in_field()
    attachments = sending.attachments_field()
    in_reply_to_inbound_id = identifier("The id of the received mail that this answers.", required=False)
    draft = sending.draft_flag()
    idempotency_key = sending.idempotency_key_field()


@register
class SendEmail(SendingTool):
    name = "send_email"
    title = "Send an email"
    description = (
        "Send one email, now or later. To answer a mail, prefer reply_email if you have it. "
        "Only allowed recipients can be mailed. ok means that it is accepted: do not send it again. "
        "On a refusal nothing was sent: follow details.hint, and never try to get around it."
    )
    position = 10
    arguments = SendEmailArguments

    def build_request(
        self, caller: Caller, arguments: dict[str, Any], fingerprint: str
    ) -> compose.SendRequest:
        return compose.build_request(caller, arguments, fingerprint)
