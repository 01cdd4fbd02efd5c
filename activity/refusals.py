"""Logs the calls that Mailward refuses. activity.quota keeps them from flooding the log."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.contrib.auth.models import User
from django.db import transaction
from django.utils import timezone

from activity import quota
from activity.log import record
from activity.models import CALL_REFUSED, CREDENTIAL_REFUSED, HOOK_REFUSED, LOGIN_FAILED
from integrations.auth.credentials import Caller
from integrations.lib.errors import Refusal
from integrations.lib.text import one_line
from integrations.models import Agent, ApiKey, RunToken
from integrations.vault import digest

# From the first quotation mark of a message to its last. An apostrophe within a word opens nothing.
_QUOTED = re.compile(r"""(?<!\w)['"].*['"]""", re.DOTALL)


def record_refusal(caller: Caller, tool: str, refusal: Refusal, *, sending: bool = False) -> None:
    """Log a refused call of a tool or a route. Only that of a `sending` tool reaches listeners."""
    data = {"agent": caller.agent.name, "tool": tool, "code": refusal.code, "detail": refusal.error}
    if "fields" in refusal.details:
        data |= _without_values(refusal.details["fields"])
    record(
        "email.refused" if sending else CALL_REFUSED,
        agent=caller.agent,
        context=caller.context,
        subscriber=caller.subscriber,
        data=data,
    )


def record_management_refusal(actor: str, route: str, refusal: Refusal) -> None:
    """Log a change that the management API refused. Of invalid fields, which may be secrets, only names."""
    fields = refusal.details.get("fields")
    detail = _without_values(fields)["detail"] if fields else refusal.error
    record(CALL_REFUSED, actor=actor, data={"tool": route, "code": refusal.code, "detail": detail})


@contextmanager
def logging_refused_post(kind: str, name: str, *, inbox_id: int | None = None) -> Iterator[None]:
    """Log it if the block refuses a post to the webhook URL of this inbox or integration."""
    try:
        yield
    except Refusal as refusal:
        fields = refusal.details.get("fields")
        detail = _without_values(fields)["reason"] if fields else refusal.error
        data = {"kind": kind, "name": name, "code": refusal.code, "detail": detail}
        record(HOOK_REFUSED, inbox_id=inbox_id, data=data)
        raise


def _without_values(fields: dict[str, list[str]]) -> dict[str, str]:
    """Describe invalid arguments. A message may quote one, and the log must never hold a mail's text."""
    names = [name for name in fields if name.isidentifier()]
    reasons = [
        f"{name if name in names else 'Another argument'}: {_QUOTED.sub('[…]', messages[0])}"
        for name, messages in list(fields.items())[:5]
    ]
    return {"detail": f"Invalid arguments: {', '.join(names)}.", "reason": one_line(" ".join(reasons), 1000)}


def record_failed_login(username: str, address: str | None) -> None:
    """Log a failed login to the admin. A name that no user has is not logged: it may be a password."""
    if User.objects.filter(username=username).exists():
        detail = f"A login from {address or 'an unknown address'} failed."
        record(LOGIN_FAILED, data={"name": username[:100], "detail": detail})


def record_unauthenticated(bearer: str) -> None:
    """Log a call with a key or run token that used to work. One that Mailward never issued is not logged."""
    if not bearer:
        return
    hashed = digest(bearer)
    if key := ApiKey.objects.select_related("agent").filter(digest=hashed, active=False).first():
        record_revoked(key.name, kind="API key", agent=key.agent)
    elif token := RunToken.objects.select_related("run__agent").filter(digest=hashed).first():
        code = "expired" if token.expires_at <= timezone.now() else "revoked"
        _record_hourly("run token", token.run.agent, code, f"A call came with a run token that is {code}.")


def record_revoked(name: str, *, kind: str, agent: Agent | None = None) -> None:
    """Log a call with the revoked key of this name."""
    _record_hourly(f"{kind} {name}", agent, "revoked", f"A call came with the revoked {kind} {name}.")


def _record_hourly(credential: str, agent: Agent | None, code: str, detail: str) -> None:
    # The caller is not authenticated, so a repeat must cost no write at all.
    name = digest(f"{agent.pk if agent else ''} {credential}")
    if quota.logged_within_hour(CREDENTIAL_REFUSED, name, code):
        return
    data: dict[str, Any] = {"agent": agent.name} if agent else {}
    data |= {"credential": credential, "code": code}
    data["detail"] = f"{detail} Further calls like it are logged once an hour."
    with transaction.atomic():
        if quota.start_hour(CREDENTIAL_REFUSED, name, code):
            record(CREDENTIAL_REFUSED, agent=agent, data=data)
