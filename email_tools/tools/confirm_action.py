"""The confirm_action tool, which checks another tool's call and stores it for commit_action to run."""

from datetime import timedelta
from typing import Any

from django.utils import timezone
from django.utils.text import get_text_list

from email_tools.models import Action
from email_tools.policy import permissions
from email_tools.tools.arguments.base import Arguments, Choice, NestedArguments, decode_json, single, validate
from email_tools.tools.base import Requirement, Tool
from email_tools.tools.registry import confirmable_tools, register
from email_tools.tools.results import Result
from integrations.auth.credentials import Caller
from integrations.lib.errors import Refusal
from integrations.lib.times import iso

LIFETIME = timedelta(minutes=15)
# A frozen call holds its attachments, so a token for untrusted input must not be able to pile them up.
MAX_OPEN_WHEN_CONFINED = 10


class ConfirmActionArguments(Arguments):
    tool = Choice(lambda: list(confirmable_tools()))
    arguments = NestedArguments(
        lambda: [tool.arguments for tool in confirmable_tools().values()],
        help_text="That tool's arguments, as it describes them, and no others.",
    )


class Confirmed(Result):
    action_id: str
    preview: dict[str, Any]
    expires_at: str


@register
class ConfirmAction(Tool):
    name = "confirm_action"
    title = "Prepare a call"
    description = (
        "Check and freeze a {tools} call without running it. Use it after confirmation_required, "
        "or to show the user a preview first. Then call commit_action within 15 minutes."
    )
    position = 40
    arguments = ConfirmActionArguments
    requires = Requirement.INTEGRATION
    logs_refusals = True

    def get_description(self) -> str:
        return self.description.format(tools=get_text_list(list(confirmable_tools()), "or"))

    def add_idempotency_key(self, arguments: Any, key: str) -> Any:
        """The key belongs to the call that is being frozen."""
        if not isinstance(arguments, dict):
            return arguments
        tool = confirmable_tools().get(str(single(arguments.get("tool"))).strip().lower())
        if tool is None:
            return arguments
        nested = decode_json(single(arguments.get("arguments")))
        return {**arguments, "arguments": tool.add_idempotency_key(nested, key)}

    def run(self, caller: Caller, arguments: dict[str, Any]) -> Confirmed:
        tool = confirmable_tools()[arguments["tool"]]
        permissions.require(caller, tool)
        _check_open_actions(caller)
        expires_at = timezone.now() + LIFETIME
        frozen = tool.freeze(caller, validate(tool.arguments, arguments["arguments"]))
        action = Action.objects.create(
            agent=caller.agent,
            caller=caller.identity,
            tool=tool.name,
            arguments=frozen.arguments,
            fingerprint=frozen.fingerprint,
            guard=frozen.guard,
            expires_at=expires_at,
        )
        return {
            "ok": True,
            "action_id": str(action.pk),
            "preview": {"tool": tool.name, **frozen.preview},
            "expires_at": iso(expires_at),
        }


def _check_open_actions(caller: Caller) -> None:
    open_actions = Action.objects.filter(
        agent=caller.agent, caller=caller.identity, expires_at__gt=timezone.now(), result__isnull=True
    )
    if caller.confined and open_actions.count() >= MAX_OPEN_WHEN_CONFINED:
        raise Refusal(
            "rate_limited",
            f"This run has {MAX_OPEN_WHEN_CONFINED} actions that it has not committed.",
            hint="Commit one of them, or wait until they expire.",
            retry_after=int(LIFETIME.total_seconds()),
        )
