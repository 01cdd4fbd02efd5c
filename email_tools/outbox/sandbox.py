"""Delivers the sandbox provider's mail to Mailward's own inboxes. Other recipients get nothing."""

from contextlib import suppress
from email.headerregistry import HeaderRegistry
from email.message import EmailMessage
from email.policy import SMTPUTF8
from typing import Any

from email_tools.models import OutboundMessage
from inboxes.ingest import Incoming, ingest
from inboxes.models import Inbox
from integrations.models import Integration
from integrations.providers import OutgoingEmail


def in_use(integration: Integration) -> bool:
    return integration.provider == Integration.Provider.SANDBOX


def hand_over(message: OutboundMessage, email: OutgoingEmail) -> None:
    """Store the mail in every active inbox that it is addressed to.

    It is safe to call twice, because an inbox drops the second copy as a duplicate.
    """
    if inboxes := list(Inbox.objects.filter(address__in=message.recipients, active=True)):
        raw = render(message, email)
        for inbox in inboxes:
            ingest(inbox, [Incoming(raw)])


def render(message: OutboundMessage, email: OutgoingEmail) -> bytes:
    """Return the raw mail as a recipient would get it, which means without Bcc."""
    mail = EmailMessage(SMTPUTF8.clone(max_line_length=998))
    mail.set_content(email.text)
    if email.html:
        mail.add_alternative(email.html, subtype="html")
    for file in email.files:
        content_type: Any = HeaderRegistry()("Content-Type", file.content_type)
        main, sub = content_type.maintype, content_type.subtype
        if main in ("message", "multipart"):  # These cannot be sent as base64.
            main, sub = "application", "octet-stream"
        inline: dict[str, Any] = (
            {"cid": f"<{file.content_id}>", "disposition": "inline"} if file.content_id else {}
        )
        mail.add_attachment(
            file.content,
            maintype=main,
            subtype=sub,
            params=content_type.params,
            filename=file.filename,
            **inline,
        )
    standard_headers = {
        "From": email.from_address,
        "To": ", ".join(email.to),
        "Cc": ", ".join(email.cc),
        "Reply-To": email.reply_to,
        "Subject": email.subject,
        "Date": message.scheduled_at or message.created_at,
    }
    for name, value in {**standard_headers, **email.headers}.items():
        # Skip malformed values, for which the email package raises many kinds of exception. Also skip
        # Authentication-Results, or a caller could make its mail look as if a server had verified it.
        with suppress(Exception):
            if value and name.lower() != "authentication-results":
                mail[name] = value
    return mail.as_bytes()
