"""Turns integrations, inboxes, agents, keys, listeners and schedules into JSON, and gives their schemas.

The fields are derived from the config file's tables, so a model's new setting appears here by itself.
A secret is never a setting, and so is never shown.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from django.db import models

from activity.admin.provisioned import hook_url
from config.provisioning.tables import Table
from email_tools.tools.schemas import Schema
from inboxes.models import Inbox
from integrations.lib.times import iso
from integrations.models import Integration, ProvisionedModel

# In place of a listener's inbox that was deleted. Null would mean every inbox.
DELETED = "(deleted)"

_TIME: Schema = {"type": "string", "format": "date-time"}
_HOOK_URL: Schema = {"type": "string", "description": "It holds a token, so a read-only key is not shown it."}
_NAMES: Schema = {"type": "array", "items": {"type": "string"}}
# What an answer has besides the settings and `created_at`. `_state` gives the values.
_STATE: dict[type[ProvisionedModel], dict[str, Schema]] = {
    Integration: {"events_url": _HOOK_URL},
    Inbox: {
        "url": _HOOK_URL,
        "last_checked_at": {**_TIME, "type": ["string", "null"]},
        "last_error": {"type": "string"},
        "consent": {"type": "string", "enum": ["not_connected", "connected", "sign_in_again"]},
    },
}


def state_schemas(table: Table) -> dict[str, Schema]:
    """Return the fields that an answer has and a request cannot set."""
    return {"created_at": _TIME, **_STATE.get(table.model, {})}


def describe(table: Table, rows: Sequence[Any], *, with_urls: bool) -> list[dict[str, Any]]:
    """Return each row's fields, without those that do not apply to its provider or kind."""
    referenced = {key: _referenced_names(table, key, rows) for key in table.references}
    granted = {key: _granted_names(model, rows) for key, model in table.grants.items()}
    items = []
    for row in rows:
        item, unused = {"name": row.name}, row.unused_fields()
        for key, field_name in table.fields_by_key.items():
            if field_name in unused:
                continue
            value = getattr(row, field_name)
            if key in referenced and value is not None:
                value = referenced[key].get(value, DELETED)
            elif isinstance(row._meta.get_field(field_name), models.BooleanField):
                value = bool(value)  # Some columns are nullable.
            item[key] = value
        item |= {key: names[row.pk] for key, names in granted.items()}
        items.append(item | _state(row, with_urls))
    return items


def _referenced_names(table: Table, key: str, rows: Sequence[ProvisionedModel]) -> dict[int, str]:
    ids = {getattr(row, table.fields_by_key[key]) for row in rows} - {None}
    return {row.pk: str(row) for row in table.references[key]._default_manager.filter(pk__in=ids)}


def _granted_names(model: Any, agents: Sequence[ProvisionedModel]) -> dict[int, list[str]]:
    names = defaultdict(list)
    for agent_id, name in model.objects.filter(agents__in=agents).values_list("agents", "name"):
        names[agent_id].append(name)
    return names


def _state(row: ProvisionedModel, with_urls: bool) -> dict[str, Any]:
    state: dict[str, Any] = {"created_at": iso(row.created_at)}
    shows_url = with_urls and row.uses_hook_token()
    if isinstance(row, Integration) and shows_url:
        state["events_url"] = hook_url("events", row.events_token)
    if isinstance(row, Inbox):
        state["last_checked_at"] = row.last_checked_at and iso(row.last_checked_at)
        state["last_error"] = row.last_error
        if shows_url:
            state["url"] = hook_url("inbound", row.token)
        if row.consent_state:
            state["consent"] = row.consent_state
    return state


def null_clears(table: Table, key: str) -> bool:
    """Return whether null removes this key's value. For any other key, null counts as left out."""
    if key not in table.fields_by_key:
        return False
    field: Any = table.model._meta.get_field(table.fields_by_key[key])
    return key in table.references or bool(field.blank and field.get_default() in (None, ""))


def _setting_schema(table: Table, key: str) -> Schema:
    field: Any = table.model._meta.get_field(table.fields_by_key[key])
    schema: Schema
    if key in table.references:
        kind = table.references[key]._meta.verbose_name
        return {
            "type": ["string", "null"],
            "description": f"The name of the {kind}. {field.help_text}".strip(),
        }
    if isinstance(field, models.BooleanField):
        schema = {"type": "boolean"}
    elif isinstance(field, models.JSONField):
        schema = dict(_NAMES)
    else:
        json_type = "integer" if isinstance(field, models.IntegerField) else "string"
        schema = {"type": [json_type, "null"] if field.null else json_type}
    if field.choices:
        schema["enum"] = [choice for choice, _ in field.choices] + [""] * field.blank + [None] * field.null
    if field.help_text:
        schema["description"] = field.help_text
    return schema


def _setting_schemas(table: Table) -> dict[str, Schema]:
    settings = {key: _setting_schema(table, key) for key in table.fields_by_key}
    return {"name": {"type": "string"}, **settings, **dict.fromkeys(table.grants, _NAMES)}


def answer_schema(table: Table) -> Schema:
    return {
        "type": "object",
        "properties": _setting_schemas(table) | state_schemas(table),
        "required": ["name", "active", "created_at", *table.grants],
        "additionalProperties": False,
    }


def request_schema(table: Table) -> Schema:
    properties = _setting_schemas(table)
    for key, schema in properties.items():
        if null_clears(table, key) and schema["type"] == "string" and "enum" not in schema:
            schema["type"] = ["string", "null"]
    secret = {"type": "string", "writeOnly": True, "description": "A secret. It is never returned."}
    properties |= dict.fromkeys(table.model.SECRETS, secret)
    return {"type": "object", "properties": properties, "additionalProperties": False}
