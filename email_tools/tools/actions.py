"""confirm_action and commit_action: a call is checked and frozen first, and run later, once."""

import base64
from datetime import timedelta
from typing import Any, cast

from django.db import transaction
from django.utils import timezone

from email_tools import access
from email_tools.models import Action
from email_tools.outbox import accept, changes, compose
from email_tools.outbox.attachments import Given
from email_tools.policy import limits, permissions
from email_tools.tools import results
from email_tools.tools.arguments.base import read
from email_tools.tools.arguments.sending import SendEmail, SentMail
from email_tools.tools.sending import cancel_email, sent_result
from inboxes.access import parse_id
from integrations.auth.credentials import Caller
from integrations.lib.errors import Refusal, not_found
from integrations.lib.times import iso

LIFETIME = timedelta(minutes=15)
# A frozen call holds its files, so a token for untrusted input must not pile them up.
MAX_OPEN_WHEN_CONFINED = 10


def confirm_action(caller: Caller, arguments: dict[str, Any]) -> results.Confirmed:
    tool, given = arguments["tool"], arguments["arguments"]
    permissions.require(caller, tool)
    _check_open_actions(caller)
    action = Action(
        agent=caller.agent, caller=caller.identity, tool=tool, expires_at=timezone.now() + LIFETIME
    )
    freeze = _freeze_send if tool == "send_email" else _freeze_cancel
    preview = freeze(caller, action, given)
    action.save(force_insert=True)
    return {"ok": True, "action_id": str(action.pk), "preview": preview, "expires_at": iso(action.expires_at)}


def _check_open_actions(caller: Caller) -> None:
    mine = Action.objects.filter(agent=caller.agent, caller=caller.identity, expires_at__gt=timezone.now())
    if caller.confined and mine.filter(result__isnull=True).count() >= MAX_OPEN_WHEN_CONFINED:
        raise Refusal(
            "rate_limited",
            f"This run has {MAX_OPEN_WHEN_CONFINED} actions that it has not committed.",
            hint="Commit one of them, or wait until they expire.",
            retry_after=int(LIFETIME.total_seconds()),
        )


def _freeze_send(caller: Caller, action: Action, given: Any) -> dict[str, Any]:
    draft = compose.build_request(caller, read(SendEmail, given))
    message, values = draft.message, draft.arguments
    compose.check(draft, confirming=True)
    if not draft.earlier():
        limits.check_accepting(message)
    # What the preview shows is what is sent: aliases are resolved, and listed hosts' URLs fetched.
    frozen = {name: value for name, value in values.items() if value and name != "attachments"}
    if "scheduled_at" in values:
        frozen["scheduled_at"] = iso(values["scheduled_at"])
    if "send_in" in values:
        frozen["send_in"] = f"{values['send_in'].total_seconds():f}".rstrip("0").rstrip(".") + "s"
    action.fingerprint = message.fingerprint
    action.arguments = frozen | {"attachments": [_frozen_file(file) for file in draft.files]}
    shown = [_previewed_file(file) for file in draft.files]
    return {"tool": action.tool, "from": message.from_address, **frozen, "attachments": shown}


def _names_of(file: Given) -> dict[str, Any]:
    return {
        "filename": file.filename,
        "content_type": file.content_type,
        "content_id": file.content_id or None,
    }


def _frozen_file(file: Given) -> dict[str, Any]:
    if file.path:
        return {**_names_of(file), "path": file.path}
    return {**_names_of(file), "content": base64.b64encode(file.content).decode()}


def _previewed_file(file: Given) -> dict[str, Any]:
    if file.path:
        return {**_names_of(file), "size": None, "path": file.path}
    return {**_names_of(file), "size": len(file.content)}


def _freeze_cancel(caller: Caller, action: Action, given: Any) -> dict[str, Any]:
    message = access.own_message(caller, read(SentMail, given)["message_id"])
    changes.require_cancellable(message)
    action.arguments = {"message_id": str(message.uid)}
    return {"tool": action.tool, **action.arguments, "to": message.to, "subject": message.subject}


def commit_action(caller: Caller, arguments: dict[str, Any]) -> results.Sent | results.Cancelled:
    mine = Action.objects.filter(agent=caller.agent, caller=caller.identity)
    action = mine.filter(pk=parse_id(arguments["action_id"])).first()
    if action is None:
        raise not_found("action", "Use an `action_id` that confirm_action gave to this same key or token.")
    if action.result is None:
        try:
            _run(caller, action)
        except Refusal:
            # A parallel commit of this action may have taken the last place. Its result is then ours too.
            if not mine.filter(pk=action.pk, result__isnull=False).exists():
                raise
        action.refresh_from_db(fields=["result"])
    return cast("results.Sent | results.Cancelled", action.result)


def _run(caller: Caller, action: Action) -> None:
    """Run the frozen call and store its result, unless a parallel commit does so first."""
    if action.expires_at <= timezone.now():
        raise Refusal(
            "action_expired",
            "This action was not committed within 15 minutes.",
            hint="Call confirm_action again, and commit the new action.",
        )
    permissions.require(caller, action.tool)
    if action.tool == "send_email":
        _commit_send(caller, action)
    else:
        _commit_cancel(caller, action)


def _commit_send(caller: Caller, action: Action) -> None:
    draft = compose.build_request(caller, read(SendEmail, action.arguments), action.fingerprint)
    earlier = accept.prepare(draft)  # It may fetch URLs, so it comes before the lock.
    with transaction.atomic():
        if _lock_if_open(action):
            message, duplicate = (earlier, True) if earlier else accept.commit(draft)
            _close(action, sent_result(message, duplicate=duplicate))


def _commit_cancel(caller: Caller, action: Action) -> None:
    with transaction.atomic():
        if _lock_if_open(action):
            _close(action, cancel_email(caller, action.arguments))


def _lock_if_open(action: Action) -> bool:
    return Action.objects.select_for_update().filter(pk=action.pk, result__isnull=True).exists()


def _close(action: Action, result: results.Sent | results.Cancelled) -> None:
    Action.objects.filter(pk=action.pk).update(result=result, arguments={})
