"""The tables of the config file: their keys, and which of those each row uses."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from django.contrib.auth.models import User
from django.db.models import Model

from activity.models import Listener, Schedule
from activity.webhooks.signing import validate_secret
from email_tools.models import Tool
from inboxes.models import Inbox
from integrations import fields
from integrations.models import Agent, ApiKey, Integration, ProvisionedModel


def _anything(value: str) -> None:
    """A password can be any text."""


@dataclass(frozen=True)
class Table:
    model: type[ProvisionedModel]
    # Keys that are the model's own fields.
    plain: list[str]
    # Keys that name another row: the field that they set, and its model.
    references: dict[str, tuple[str, type[Model]]] = field(default_factory=dict)
    # Keys that list the names of granted rows.
    grants: dict[str, type[Model]] = field(default_factory=dict)
    # The secrets, each with its check. Its key is its name and `_env`.
    secrets: dict[str, Callable[[str], None]] = field(default_factory=dict)
    hook_token: str = ""
    # Of a row: the keys that its provider or kind has no use for, and the secrets it cannot do without.
    unused: Callable[[Any], set[str]] = lambda row: set()
    needed: Callable[[Any], list[str]] = lambda row: []

    @property
    def keys(self) -> list[str]:
        secrets = [f"{name}_env" for name in self.secrets]
        nested = ["keys"] if self.model is Agent else []
        return ["name", "active", *self.plain, *self.references, *self.grants, *secrets, *nested]

    def settings(self, row: ProvisionedModel) -> dict[str, Any]:
        """The row's values, without its secrets and grants."""
        columns = ["active", *self.plain, *(column for column, _ in self.references.values())]
        return {column: getattr(row, column) for column in columns}


def _unused_by_integration(row: Integration) -> set[str]:
    if row.provider == Integration.Provider.SANDBOX:
        return {"api_key_env", "api_url", "events_token_env", "signing_secret_env"}
    return set() if row.provider == Integration.Provider.RESEND else {"signing_secret_env"}


_MAILBOX = ["host", "port", "security", "username", "folder", "poll_interval_minutes", "backfill"]
_OAUTH = ["oauth_tenant", "oauth_client_id", "oauth_token_url"]


def _unused_by_inbox(row: Inbox) -> set[str]:
    resend = {"integration", "signing_secret_env"}
    oauth = {*_OAUTH, "oauth_client_secret_env", "oauth_refresh_token_env"}
    if row.kind == Inbox.Kind.IMAP:
        return {"token_env", *resend, *({"password_env"} if row.oauth_provider else oauth)}
    return {
        *_MAILBOX,
        *oauth,
        "oauth_provider",
        "password_env",
        *(() if row.kind == Inbox.Kind.RESEND else resend),
    }


def _needed_by_inbox(row: Inbox) -> list[str]:
    if row.kind != Inbox.Kind.IMAP:
        return []
    if not row.oauth_provider:
        return ["password"]
    if row.oauth_provider == Inbox.OAuthProvider.GOOGLE:  # It has no client credentials for IMAP.
        return ["oauth_refresh_token"]
    return [] if row.oauth_refresh_token else ["oauth_client_secret"]


KEYS = Table(ApiKey, ["context", "allow_tools", "issues_tokens"], secrets={"key": fields.validate_key})

# In the order in which they are applied: a row refers only to tables above its own.
TABLES = {
    "integrations": Table(
        Integration,
        ["provider", "from_address", "api_url", "allowlist", "hourly_limit"],
        secrets={
            "api_key": fields.validate_provider_key,
            "events_token": fields.validate_hook_token,
            "signing_secret": validate_secret,
        },
        hook_token="events_token",
        unused=_unused_by_integration,
        needed=lambda row: [] if row.provider == Integration.Provider.SANDBOX else ["api_key"],
    ),
    "inboxes": Table(
        Inbox,
        ["kind", "oauth_provider", "address", "trusted_authserv_id", "verify_dkim", *_MAILBOX, *_OAUTH],
        references={"owner": ("owner_id", User), "integration": ("integration_id", Integration)},
        secrets={
            "token": fields.validate_hook_token,
            "signing_secret": validate_secret,
            "password": _anything,
            "oauth_client_secret": _anything,
            "oauth_refresh_token": _anything,
        },
        hook_token="token",
        unused=_unused_by_inbox,
        needed=_needed_by_inbox,
    ),
    "agents": Table(
        Agent,
        [
            *("owner_email", "allowlist", "hourly_limit", "approval"),
            *("attachment_hosts", "replies_to_automated", "duplicate_window_seconds"),
        ],
        references={"owner": ("owner_id", User), "integration": ("integration_id", Integration)},
        grants={"inboxes": Inbox, "tools": Tool},
    ),
    "listeners": Table(
        Listener,
        [
            *("event", "url", "senders", "subject_contains", "include_automated", "include_backfill"),
            *("allow_tools", "verified_only", "trust_reply_to"),
        ],
        references={"inbox": ("inbox_id", Inbox), "agent": ("agent_id", Agent)},
        secrets={"secret": validate_secret},
        needed=lambda row: ["secret"],
    ),
    "schedules": Table(
        Schedule,
        ["cron", "timezone", "prompt", "url"],
        references={"agent": ("agent_id", Agent)},
        secrets={"secret": validate_secret},
        needed=lambda row: ["secret"],
    ),
}
