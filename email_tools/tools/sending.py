"""What the tools that send mail have in common."""

import base64
from abc import abstractmethod
from collections.abc import Callable
from dataclasses import asdict
from datetime import datetime, timedelta
from typing import Any, NotRequired

from email_tools.models import Action, OutboundMessage
from email_tools.outbox import accept, compose
from email_tools.outbox.attachments import Given
from email_tools.outbox.stored_files import FileId
from email_tools.policy.guard import judge
from email_tools.policy.guard.verdict import Verdict, Violations, has_unchecked_urls, violations_of
from email_tools.threads.conversation import Mail
from email_tools.threads.thread_access import Resolved
from email_tools.tools.base import ConfirmableTool, FrozenCall, Requirement
from email_tools.tools.results import HasFrom, Result
from inboxes import access
from inboxes.models import Message
from integrations.auth.credentials import Caller
from integrations.lib.times import iso
from integrations.models import Approval

# The arguments in which "owner" or "subscriber" may stand for an address.
_ADDRESS_ARGUMENTS = ("to", "cc", "bcc", "reply_to")


class Sent(Result, HasFrom):
    message_id: str
    thread_id: str
    status: str
    to: str
    cc: list[str]
    bcc: list[str]
    subject: str
    scheduled_at: NotRequired[str]
    draft: NotRequired[bool]
    note: NotRequired[str]
    duplicate: NotRequired[bool]
    guard: NotRequired[Violations]
    hint: NotRequired[str]


class SendingTool(ConfirmableTool):
    """A tool that puts a mail into the outbox.

    A subclass only says how its arguments become a mail. The recipient rules, rate limits, approval,
    duplicate detection and confirm_action then work as they do for every other sending tool.
    """

    requires = Requirement.INTEGRATION
    logs_refusals = True
    destructive = True

    @abstractmethod
    def build_request(
        self, caller: Caller, arguments: dict[str, Any], fingerprint: str
    ) -> compose.SendRequest:
        """Make the unsaved mail with `compose.build_request`, and pass `fingerprint` on to it."""

    def run(self, caller: Caller, arguments: dict[str, Any]) -> Sent:
        message, duplicate = accept.accept(self._request(caller, arguments))
        return _result(caller, message, arguments, duplicate=duplicate)

    def freeze(self, caller: Caller, arguments: dict[str, Any]) -> FrozenCall:
        request = self._request(caller, arguments)
        earlier = request.earlier()
        if earlier:
            request.message.answer_once = None  # A repeat does not conflict with its own first call.
        # Fetching an attachment URL sends data out. If this agent must confirm its mail, that waits for the
        # commit. Any other agent could send the mail directly, so its URLs are fetched and checked now.
        compose.check(request, confirming=caller.agent.approval == Approval.CONFIRM)
        if not earlier:
            compose.check_limits(request.message)

        # What the preview shows must be what is sent. So the frozen call holds real addresses in place of
        # "owner" and "subscriber", and the content of every file that has been fetched by now.
        resolved = {name: request.arguments[name] for name in _ADDRESS_ARGUMENTS if name in arguments}
        frozen = _as_json({**arguments, **resolved, **request.pinned})
        if headers := arguments.get("headers"):
            # As an object, two headers called "name" and "value" would be read back as one header.
            frozen["headers"] = [{"name": name, "value": value} for name, value in headers.items()]
        if "attachments" in arguments:
            frozen["attachments"] = [
                asdict(given) if isinstance(given, FileId) else _frozen_file(file)
                # The files that the tool added come last, and it will add them again.
                for given, file in zip(arguments["attachments"], request.files, strict=False)
            ]
        preview = {
            "from": request.message.from_address,
            **_as_json(request.arguments),
            "attachments": [_previewed_file(file) for file in request.files],
        }
        if earlier:
            preview["duplicate"] = True
        if violations := violations_of(request.message):
            preview["guard"] = violations
        return FrozenCall(frozen, preview, request.message.fingerprint, request.message.guard)

    def prepare_commit(self, caller: Caller, arguments: dict[str, Any], action: Action) -> Callable[[], Sent]:
        request = self._request(caller, arguments, action.fingerprint)
        request.confirmed_verdict = Verdict.from_json(action.guard)
        earlier = accept.prepare(request)  # This may fetch URLs.

        def commit() -> Sent:
            message, duplicate = (earlier, True) if earlier else accept.commit(request)
            return _result(caller, message, arguments, duplicate=duplicate)

        return commit

    def _request(
        self, caller: Caller, arguments: dict[str, Any], fingerprint: str = ""
    ) -> compose.SendRequest:
        request = self.build_request(caller, arguments, fingerprint)
        # Just before the mail leaves, the outbox checks that the agent still has this tool.
        request.message.tool = self.name
        return request


def latest_mail(caller: Caller, found: Resolved) -> Mail:
    """Return the mail that a thread's id stands for: its newest received mail or, with none, our last one."""
    mail = found.newest_received or found.readable[-1]
    # `readable` has only some fields of a received mail.
    return access.mail_in_thread(caller, str(mail.uid)) if isinstance(mail, Message) else mail


def own_words(arguments: dict[str, Any], copied: Mail) -> compose.Bodies | None:
    """Return what the model wrote in a reply or a forward, or None if all of the mail counts as that.

    An agent could otherwise put a URL into a mail that is held, and have the server copy it into another.
    """
    if isinstance(copied, OutboundMessage) and has_unchecked_urls(copied):
        return None
    return compose.Bodies(arguments.get("body_text", ""), arguments.get("body_html", ""))


def _result(caller: Caller, message: OutboundMessage, arguments: dict[str, Any], *, duplicate: bool) -> Sent:
    result: Sent = {
        "ok": True,
        "message_id": str(message.uid),
        "thread_id": str(message.thread_id),
        "status": str(message.first_status),
        "to": message.to_header,
        "cc": message.cc,
        "bcc": message.bcc,
        "from": message.from_address,
        "subject": message.subject,
    }
    if message.scheduled_at:
        result["scheduled_at"] = iso(message.scheduled_at)
    if message.draft:
        result["draft"] = True
    if message.is_folder_draft and ("scheduled_at" in arguments or "send_in" in arguments):
        result["note"] = "Not scheduled: it goes to the Drafts folder now, and a person picks the time."
    if duplicate:
        result["duplicate"] = True
        caller.show([message])  # Another credential may have written it.
    verdict = Verdict.from_json(message.guard)
    if verdict and not verdict.passes:
        result["guard"] = verdict.violations
        result["hint"] = f"It waits for a person, so do not send it again. {judge.hint(verdict, message)}"
    return result


def _as_json(arguments: dict[str, Any]) -> dict[str, Any]:
    """Turn validated arguments back into what a caller would write, without attachments and empty values."""
    written = {}
    for name, value in arguments.items():
        if name == "attachments" or value in ("", [], {}):
            continue
        if isinstance(value, datetime):
            value = iso(value)
        elif isinstance(value, timedelta):
            value = f"{value.total_seconds():f}".rstrip("0").rstrip(".") + "s"
        written[name] = value
    return written


def _file_metadata(file: Given) -> dict[str, Any]:
    return {
        "filename": file.filename,
        "content_type": file.content_type,
        "content_id": file.content_id or None,
    }


def _frozen_file(file: Given) -> dict[str, Any]:
    if file.path:
        return {**_file_metadata(file), "path": file.path}
    return {**_file_metadata(file), "content": base64.b64encode(file.content).decode()}


def _previewed_file(file: Given) -> dict[str, Any]:
    if file.path:
        return {**_file_metadata(file), "size": None, "path": file.path}
    return {**_file_metadata(file), "size": len(file.content)}
