"""The commit_action tool, which runs a call that confirm_action has frozen, at most once."""

import operator
from collections.abc import Mapping
from functools import reduce
from typing import Any, cast

from django.db import transaction
from django.utils import timezone

from email_tools.models import Action, OutboundMessage
from email_tools.policy import permissions
from email_tools.tools.arguments.base import Arguments, identifier, validate
from email_tools.tools.base import Requirement, Tool
from email_tools.tools.registry import confirmable_tools, register
from inboxes.access import parse_id
from integrations.auth.credentials import Caller
from integrations.lib.errors import Refusal, not_found


class CommitActionArguments(Arguments):
    action_id = identifier("From confirm_action.")


@register
class CommitAction(Tool):
    name = "commit_action"
    title = "Run a prepared call"
    description = (
        "Run exactly the call that confirm_action froze, once the user has agreed to its preview. "
        "A repeat gives the same result. After action_expired, confirm it again."
    )
    position = 50
    arguments = CommitActionArguments
    requires = Requirement.INTEGRATION
    logs_refusals = True
    destructive = True
    idempotent = True

    def get_result_type(self) -> Any:
        """The result is that of the frozen tool, so its type is the union of all their result types."""
        return reduce(operator.or_, [tool.get_result_type() for tool in confirmable_tools().values()])

    def run(self, caller: Caller, arguments: dict[str, Any]) -> Mapping[str, Any]:
        own_actions = Action.objects.filter(agent=caller.agent, caller=caller.identity)
        action = own_actions.filter(pk=parse_id(arguments["action_id"])).first()
        if action is None:
            raise not_found(
                "action", "Use an `action_id` that confirm_action gave to this same key or token."
            )
        if action.result is None:
            try:
                _run_once(caller, action)
            except Refusal:
                # A parallel commit of this same action may have used up the rate limit. In that case the
                # action has run, and its result is this call's result too.
                if not own_actions.filter(pk=action.pk, result__isnull=False).exists():
                    raise
            action.refresh_from_db(fields=["result"])
        result = cast("Mapping[str, Any]", action.result)
        if caller.agent.is_guarded and "message_id" in result:
            # A repeated commit shows the mail again, perhaps to a key that has forgotten it since.
            caller.show(OutboundMessage.objects.filter(uid=result["message_id"]).defer("text", "html"))
        return result


def _run_once(caller: Caller, action: Action) -> None:
    """Run the frozen call and store its result, unless a parallel commit does so first."""
    if action.expires_at <= timezone.now():
        raise Refusal(
            "action_expired",
            "This action was not committed within 15 minutes.",
            hint="Call confirm_action again, and commit the new action.",
        )
    tool = confirmable_tools()[action.tool]
    permissions.require(caller, tool)
    commit = tool.prepare_commit(caller, validate(tool.arguments, action.arguments), action)
    with transaction.atomic():
        uncommitted = Action.objects.filter(pk=action.pk, result__isnull=True)
        if uncommitted.select_for_update().exists():
            # The arguments may hold large attachments, and are not needed again.
            uncommitted.update(result=commit(), arguments={})
