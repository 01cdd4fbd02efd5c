"""send_email, check_email_status and cancel_email."""

from typing import Any

from email_tools import access
from email_tools.models import OutboundMessage
from email_tools.outbox import accept, changes, compose, tracking
from email_tools.tools import results
from integrations.auth.credentials import Caller
from integrations.lib.times import iso


def send_email(caller: Caller, arguments: dict[str, Any]) -> results.Sent:
    message, duplicate = accept.accept(compose.build_request(caller, arguments))
    return sent_result(message, duplicate=duplicate)


def sent_result(message: OutboundMessage, *, duplicate: bool) -> results.Sent:
    result: results.Sent = {
        "ok": True,
        "message_id": str(message.uid),
        "status": str(message.first_status),
        "to": message.to,
        "cc": message.cc,
        "bcc": message.bcc,
        "from": message.from_address,
        "subject": message.subject,
    }
    if message.scheduled_at:
        result["scheduled_at"] = iso(message.scheduled_at)
    if duplicate:
        result["duplicate"] = True
    return result


def check_email_status(caller: Caller, arguments: dict[str, Any]) -> results.MailStatus:
    message = access.own_message(caller, arguments["message_id"])
    # A subscriber's token sees the Bcc only of mail that it sent itself.
    unseen = (
        set(message.bcc) - {message.to, *message.cc}
        if caller.subscriber and message.run != caller.run
        else ()
    )
    statuses = {to: status for to, status in tracking.recipient_statuses(message).items() if to not in unseen}
    return {
        "ok": True,
        "message_id": str(message.uid),
        "status": message.status,
        "to": message.to,
        "subject": message.subject,
        "scheduled_at": iso(message.scheduled_at) if message.scheduled_at else None,
        "recipients": [{"address": address, "status": status} for address, status in statuses.items()],
        "events": [
            {
                "type": event.type,
                "at": iso(event.at),
                "recipient": event.recipient or None,
                "detail": event.detail,
            }
            for event in tracking.timeline(message)
            if event.recipient not in unseen
        ],
    }


def cancel_email(caller: Caller, arguments: dict[str, Any]) -> results.Cancelled:
    message = access.own_message(caller, arguments["message_id"])
    changes.cancel(message)
    return {"ok": True, "message_id": str(message.uid), "status": "cancelled"}
