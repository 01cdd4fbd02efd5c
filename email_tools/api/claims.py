"""The arguments and the result of POST /api/v1/claims."""

from typing import Any, NotRequired

from rest_framework import serializers
from typing_extensions import TypedDict

from email_tools.claims.leases import Claim
from email_tools.claims.queue import DEFAULT_SINCE_DAYS, Wanted
from email_tools.tools.arguments.base import Arguments, identifier
from email_tools.tools.arguments.filters import Limit, Time
from email_tools.tools.reading import require_inbox
from email_tools.tools.results import Result
from inboxes import access, labels, waiting
from inboxes.fields import label_key
from integrations.auth.credentials import Caller
from integrations.lib.times import iso


class ClaimArguments(Arguments):
    inbox = identifier("Only this inbox.", required=False)
    since = Time(
        default=f"{DEFAULT_SINCE_DAYS}d",
        help_text="Skip mail that arrived before this: a time, a date, or a span such as 12h.",
    )
    lease_seconds = serializers.IntegerField(
        default=300, min_value=1, max_value=86400, help_text="How long the claim and its token last."
    )
    wait_seconds = Limit(
        default=0, min_value=0, maximum=waiting.MAX_SECONDS, help_text="How long to wait if there is no work."
    )
    verified_only = serializers.BooleanField(default=False, help_text="Skip mail from unverified senders.")

    def get_fields(self) -> dict[str, Any]:
        # Every DRF field has an attribute named `label`, so this cannot be declared like the others.
        return {**super().get_fields(), "label": identifier("Only threads with this label.", required=False)}


class ClaimedThread(TypedDict):
    thread_id: str
    message_id: str
    expires_at: str


class ClaimResult(Result):
    claim: ClaimedThread | None
    run_token: NotRequired[str]


def wanted_threads(caller: Caller, arguments: dict[str, Any]) -> Wanted:
    """Turn the arguments into a filter, or raise a refusal for an unknown inbox or label."""
    granted = access.inboxes(caller).order_by("pk")
    if "inbox" in arguments:
        require_inbox(caller, arguments["inbox"])
        granted = granted.filter(name__iexact=arguments["inbox"])
    inboxes, key = list(granted), None
    if "label" in arguments:
        key, inboxes = label_key(arguments["label"]), labels.inboxes_listing(arguments["label"], inboxes)
    return Wanted(tuple(inbox.pk for inbox in inboxes), arguments["since"], key, arguments["verified_only"])


def claim_result(claim: Claim | None) -> ClaimResult:
    if claim is None:
        return {"ok": True, "claim": None}
    thread: ClaimedThread = {
        "thread_id": str(claim.mail.thread_id),
        "message_id": str(claim.mail.uid),
        "expires_at": iso(claim.expires_at),
    }
    return {"ok": True, "claim": thread, "run_token": claim.run_token}
