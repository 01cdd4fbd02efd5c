"""Saves one row for the management API, with the code that applies the config file."""

from dataclasses import dataclass
from typing import Any

from django.core.exceptions import ValidationError

from config.api import fields
from config.provisioning.batch import SingleRow
from config.provisioning.integration_inboxes import link_of
from config.provisioning.rows import apply_row
from config.provisioning.tables import Table
from inboxes import grants, integration_links, member_settings
from inboxes.models import Inbox
from inboxes.sync import polls
from integrations.models import Agent, Integration, ProvisionedModel

_MAX_KEYS = 100


def entry_from(table: Table, body: dict[str, Any]) -> dict[str, Any]:
    """Turn a request's body into an entry like those of the config file. Raises ValidationError.

    The fields that only answers have are dropped, so that a program can send back what it was given.
    """
    if len(body) > _MAX_KEYS:
        raise ValidationError(f"This has more than {_MAX_KEYS} keys.")
    entry, errors, state = {}, {}, fields.state_schemas(table)
    for key, value in body.items():
        if key == "keys" and table.model is Agent:
            errors[key] = "Make each key with POST agents/<name>/keys."
        elif problem := _problem_with(value):
            errors[key[:100]] = problem
        elif value is None and fields.null_clears(table, key):
            entry[key] = ""
        elif key not in state and (value is not None or key not in table.request_keys):
            entry[key[:100]] = value
    if errors:
        raise ValidationError(errors)
    return entry


def _problem_with(value: Any) -> str:
    """Check for what JSON can hold, but neither a setting nor the database can."""
    for item in value if isinstance(value, list) else [value]:
        if isinstance(item, list | dict):
            return "This must be text, a number, true or false, or a list of texts."
        if isinstance(item, str) and any(letter == "\0" or "\ud800" <= letter <= "\udfff" for letter in item):
            return "This holds a NUL character or half a surrogate pair."
    return ""


@dataclass(frozen=True)
class Saved:
    created: bool
    # What the change took away from other rows, as a new owner can.
    warnings: list[str]


def save(table: Table, row: ProvisionedModel, entry: dict[str, Any], actor: str) -> Saved:
    """Apply the entry to the row, and log what changed. Raises ValidationError.

    Call it in a transaction that holds the lock "apply". It may have written before it raises.
    """
    stored = table.model._default_manager.filter(pk=row.pk).first() if row.pk else None
    # Reading the owners of every grant is slow, so it is done only when an owner may change.
    owners = (grants.snapshot(), integration_links.snapshot()) if _may_change_owner(row, entry) else None
    batch = SingleRow(table, row, actor)
    outcome = apply_row(batch, row, entry)
    batch.write()

    if isinstance(row, Integration):
        link = link_of(row)
        # A problem that was there before must not keep the integration from being switched off.
        if link.problem and not (isinstance(stored, Integration) and link == link_of(stored)):
            raise ValidationError({"inbox": link.problem})
    if isinstance(row, Inbox) and isinstance(stored, Inbox):
        problems = member_settings.refused_to_admins(stored, row.owner, row.smtp_host, row.sync)
        if problems:
            raise ValidationError(problems)
    if isinstance(row, Inbox) and row.kind == Inbox.Kind.IMAP and outcome != "unchanged":
        polls.request_poll(row)

    warnings = []
    if owners:
        warnings += grants.revoke_outdated(owners[0], actor=actor)
        warnings += integration_links.revoke_outdated(owners[1], actor=actor)
    return Saved(outcome == "created", warnings)


def _may_change_owner(row: ProvisionedModel, entry: dict[str, Any]) -> bool:
    if row.pk is None or not isinstance(row, Agent | Inbox):
        return False
    now = {"owner": str(row.owner or ""), "owner_email": getattr(row, "owner_email", "")}
    return any(entry.get(key, value) != value for key, value in now.items())
