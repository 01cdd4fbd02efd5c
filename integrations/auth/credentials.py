"""Authenticates API keys and run tokens, and issues new ones."""

import secrets
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from datetime import timedelta
from typing import Any

from django.db import transaction
from django.utils import timezone

from integrations.lib.errors import Refusal
from integrations.lib.plain_sql import Select
from integrations.models import Agent, ApiKey, Context, Run, RunToken
from integrations.vault import digest

CONFINED_SENDS = 3
TOKEN_SECONDS = 3600
_TOKEN_PREFIX = "mwr_"
_KEYS = Select(ApiKey, "agent", "agent__integration")
_TOKENS = Select(RunToken, "run", "run__agent", "run__agent__integration", "run__key", "run__endpoint")


@dataclass
class ShownMail:
    """The mail that one call shows. email_tools.policy.guard.audiences records it."""

    # Received and sent mail, whose models this app cannot import.
    mails: list[Any] = field(default_factory=list)
    is_recorded: bool = False


@dataclass(frozen=True)
class Caller:
    """Who is calling a tool. Nothing in it comes from the call's arguments."""

    agent: Agent
    context: str
    key: ApiKey | None = None
    token: RunToken | None = None
    shown: ShownMail = field(default_factory=ShownMail, compare=False, repr=False)

    def show(self, mails: Iterable[Any]) -> None:
        """Declare that this call's result or refusal shows some part of these mails, or passes it on."""
        self.shown.mails.extend(mails)
        self.shown.is_recorded = False

    @property
    def run(self) -> Run | None:
        return self.token.run if self.token else None

    @property
    def subscriber(self) -> str:
        return self.run.subscriber if self.run else ""

    @property
    def confined(self) -> bool:
        return bool(self.run and self.run.confined)

    @property
    def tools_withheld(self) -> bool:
        """Whether this is a webhook key, or one of its tokens, that gets no tools as `allow_tools` is off."""
        return bool(self.key and self.key.context == Context.WEBHOOK and not self.key.allow_tools)

    @property
    def identity(self) -> str:
        """A stable name for the credential. All tokens of one run share it."""
        if self.run:
            return f"run:{self.run.pk}"
        if self.key:
            return f"key:{self.key.pk}"
        return "command"


def authenticate(bearer: str) -> Caller:
    """Return the caller that holds this API key or run token, or raise the `unauthenticated` refusal."""
    if bearer:
        hashed = digest(bearer)
        # A key from the config file may be any string, even one with a run token's prefix.
        if bearer.startswith(_TOKEN_PREFIX) and (caller := _by_token(hashed)):
            return caller
        if caller := _by_key(hashed):
            return caller
    raise _unauthenticated()


def reload(caller: Caller) -> Caller:
    """Return the caller as it is now, or raise `unauthenticated` if its credential has stopped working."""
    if caller.token:
        current = _by_token(caller.token.digest)
    elif caller.key:
        current = _by_key(caller.key.digest)
    else:
        agent = Agent.objects.filter(pk=caller.agent.pk).first()
        current = replace(caller, agent=agent) if agent else None
    if current is None:
        raise _unauthenticated()
    return current


def _unauthenticated() -> Refusal:
    return Refusal(
        "unauthenticated",
        "The API key or run token is missing, wrong, expired or revoked.",
        hint="Send `Authorization: Bearer <key or token>`. Trying again with the same one will not help.",
    )


def _by_key(hashed: str) -> Caller | None:
    if not (found := _KEYS.where("t.digest = %s AND t.deleted_at IS NULL", hashed)):
        return None
    [key] = found
    return Caller(key.agent, key.context, key) if key.active else None


def _by_token(hashed: str) -> Caller | None:
    """A token works only while the key, listener or schedule that issued it could still issue it."""
    found = _TOKENS.where("t.digest = %s", hashed)
    if not found or found[0].expires_at <= timezone.now():
        return None
    [token] = found
    run = token.run
    issuer = run.key or run.endpoint
    if issuer is None or not issuer.active or issuer.agent_id != run.agent_id:
        return None
    if run.endpoint and not run.endpoint.allow_tools:
        return None
    if run.key and not run.key.issues_tokens:
        return None
    return Caller(run.agent, run.context, run.key, token)


def generate_key(key: ApiKey) -> str:
    """Generate and return a new key. Only its hash is put on the row, which the caller saves."""
    value = "mw_" + secrets.token_urlsafe(32)
    key.digest = digest(value)
    return value


def add_token(run: Run, seconds: int = TOKEN_SECONDS) -> tuple[str, RunToken]:
    """Create another token for a run. Return its value, which is not stored, and its row."""
    value = _TOKEN_PREFIX + secrets.token_urlsafe(32)
    expires_at = timezone.now() + timedelta(seconds=seconds)
    return value, RunToken.objects.create(digest=digest(value), run=run, expires_at=expires_at)


def require_issuer(caller: Caller) -> None:
    """Raise a refusal unless the caller may issue run tokens."""
    if caller.token or not (caller.key and caller.key.issues_tokens):
        reason = "This credential cannot issue run tokens."
    elif caller.tools_withheld or not caller.agent.active:
        reason = "This key's agent is switched off, or it is a webhook key without `allow_tools`."
    else:
        return
    raise Refusal(
        "tool_not_allowed", reason, hint="Use an API key that has `issues_tokens`, or ask an admin."
    )


def issue_token(
    caller: Caller,
    *,
    subscriber: str = "",
    confined: bool = False,
    max_sends: int | None = None,
    expires_in: int = TOKEN_SECONDS,
) -> tuple[str, RunToken]:
    """Start a run for the caller's agent and return its first token. With no subscriber it is confined."""
    require_issuer(caller)
    confined = confined or not subscriber
    with transaction.atomic():
        run = Run.objects.create(
            agent=caller.agent,
            key=caller.key,
            context=caller.context,
            subscriber=subscriber,
            confined=confined,
            max_sends=CONFINED_SENDS if confined and max_sends is None else max_sends,
        )
        return add_token(run, expires_in)
