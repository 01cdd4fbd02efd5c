"""The cancel_email tool, which stops a mail that has not begun to leave."""

from typing import Any, Literal, NotRequired

from email_tools import access
from email_tools.drafts import notes
from email_tools.models import Status
from email_tools.outbox import changes
from email_tools.tools.arguments.base import Arguments, identifier
from email_tools.tools.base import ConfirmableTool, FrozenCall, Requirement
from email_tools.tools.registry import register
from email_tools.tools.results import Result
from integrations.auth.credentials import Caller


class CancelEmailArguments(Arguments):
    message_id = identifier("The id of a mail that you sent.")


class Cancelled(Result):
    message_id: str
    status: Literal["cancelled"]
    note: NotRequired[str]


@register
class CancelEmail(ConfirmableTool):
    name = "cancel_email"
    title = "Cancel an email"
    description = (
        "Cancel a mail that is a draft, scheduled, queued or waiting for approval. "
        "not_cancellable means that it has begun to leave and cannot be called back."
    )
    position = 30
    arguments = CancelEmailArguments
    requires = Requirement.INTEGRATION
    destructive = True
    idempotent = True
    open_world = False

    def run(self, caller: Caller, arguments: dict[str, Any]) -> Cancelled:
        message = access.own_message(caller, arguments["message_id"])
        changes.cancel(message)
        result: Cancelled = {"ok": True, "message_id": str(message.uid), "status": "cancelled"}
        message.status = Status.CANCELLED
        if note := notes.note(message):
            result["note"] = note
        return result

    def freeze(self, caller: Caller, arguments: dict[str, Any]) -> FrozenCall:
        message = access.own_message(caller, arguments["message_id"])
        changes.require_cancellable(message)
        frozen = {"message_id": str(message.uid)}
        return FrozenCall(frozen, preview={**frozen, "to": message.to_header, "subject": message.subject})
