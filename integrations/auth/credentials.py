"""Turns a key or run token into a `Caller`, and issues both."""

import secrets
from dataclasses import dataclass
from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from integrations.lib.errors import Refusal
from integrations.lookups import Lookup
from integrations.models import Agent, ApiKey, Context, Run, RunToken
from integrations.vault import digest

CONFINED_SENDS = 3
TOKEN_SECONDS = 3600
_TOKEN_PREFIX = "mwr_"
_KEYS = Lookup(ApiKey.objects.select_related("agent__integration"), "digest")
_TOKENS = Lookup(
    RunToken.objects.select_related("run__agent__integration", "run__key", "run__endpoint"), "digest"
)


@dataclass(frozen=True)
class Caller:
    """Who is calling a tool. Nothing in it comes from the call's arguments."""

    agent: Agent
    context: str
    key: ApiKey | None = None
    token: RunToken | None = None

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
    def gate_closed(self) -> bool:
        """A webhook key, and the tokens that it issues, get no tools until `allow_tools` is on."""
        return bool(self.key and self.key.context == Context.WEBHOOK and not self.key.allow_tools)

    @property
    def identity(self) -> str:
        return f"run:{self.run.pk}" if self.run else f"key:{self.key.pk}" if self.key else "command"


def authenticate(bearer: str) -> Caller:
    # A key from the config file may be any string, so the prefix only says where to look first.
    finders = (_by_token, _by_key) if bearer.startswith(_TOKEN_PREFIX) else (_by_key,)
    for find in finders if bearer else ():
        if caller := find(digest(bearer)):
            return caller
    raise Refusal(
        "unauthenticated",
        "The API key or run token is missing, wrong, expired or revoked.",
        hint="Send `Authorization: Bearer <key or token>`. Trying again with the same one will not help.",
    )


def _by_key(hashed: str) -> Caller | None:
    key = _KEYS.find(hashed)
    return Caller(key.agent, key.context, key) if key and key.active else None


def _by_token(hashed: str) -> Caller | None:
    if (token := _TOKENS.find(hashed)) and token.expires_at > timezone.now():
        run = token.run
        issuer = run.key or run.endpoint
        closed = (run.endpoint and not run.endpoint.allow_tools) or (run.key and not run.key.issues_tokens)
        if issuer and issuer.active and issuer.agent_id == run.agent_id and not closed:
            return Caller(run.agent, run.context, run.key, token)
    return None


def generate_key(key: ApiKey) -> str:
    """Give the row a new value, which is returned this once. The caller saves the row."""
    value = "mw_" + secrets.token_urlsafe(32)
    key.digest = digest(value)
    return value


def add_token(run: Run, seconds: int = TOKEN_SECONDS) -> tuple[str, RunToken]:
    value = _TOKEN_PREFIX + secrets.token_urlsafe(32)
    expires_at = timezone.now() + timedelta(seconds=seconds)
    return value, RunToken.objects.create(digest=digest(value), run=run, expires_at=expires_at)


def require_issuer(caller: Caller) -> None:
    if caller.token or not (caller.key and caller.key.issues_tokens):
        reason = "This credential cannot issue run tokens."
    elif caller.gate_closed or not caller.agent.active:
        reason = "This key's agent is switched off, or its webhook gate is closed."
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
