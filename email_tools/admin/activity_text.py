"""Puts the data of a log entry into words: a line for the list, and facts for the entry's page."""

import json
from typing import Any

from django.contrib.auth.models import User
from django.db.models import Model

from activity.models import SETTINGS_CHANGED, Activity
from inboxes.models import Inbox
from integrations.models import Agent, Integration

# The settings whose value is the id of another row.
_REFERENCES: dict[str, type[Model]] = {
    "agent_id": Agent,
    "inbox_id": Inbox,
    "integration_id": Integration,
    "owner_id": User,
    "via_id": Inbox,
}


def summary(entry: Activity) -> str:
    """Say what the entry is about, and why it happened."""
    data = entry.data
    if entry.type == SETTINGS_CHANGED:
        # A new row has no old values, and too many new ones for a line.
        changed = [f"{name} {text}" for name, text in changes(entry)] if "before" in data else None
        listed = "; ".join(changed) if changed else ", ".join(data.get("changes", ()))
        return f"{data.get('kind', '')} {data.get('name', '(deleted)')}: {listed}. {data.get('reason', '')}"
    if data.get("erased"):
        return "(deleted)"
    if entry.type == "thread.updated":
        return f"Status: {_with_old_value(data, 'status')}. Labels: {_with_old_value(data, 'labels')}."
    about = data.get("subject") or data.get("schedule") or data.get("tool")
    why = data.get("reason") or data.get("detail") or data.get("error")
    return ": ".join(str(part) for part in (about, why) if part) or "-"


def changes(entry: Activity) -> list[tuple[str, str]]:
    """Return each changed setting, with its old value if that was logged, and its new one."""
    before, rows = entry.data.get("before", {}), []
    for setting, value in entry.data.get("changes", {}).items():
        text = _value(setting, value)
        if setting in before:
            text = f"{_value(setting, before[setting])} → {text}"
        rows.append((setting.removesuffix("_id") if setting in _REFERENCES else setting, text))
    return rows


def facts(entry: Activity) -> list[tuple[str, str]]:
    rest = {name: value for name, value in entry.data.items() if name not in ("changes", "before")}
    rows = [
        (name, _with_old_value(entry.data, name)) for name, value in rest.items() if value not in ("", None)
    ]
    return [(name.replace("_", " ").capitalize(), text) for name, text in [*rows, *changes(entry)]]


def _with_old_value(data: dict[str, Any], name: str) -> str:
    """Describe a value, after the one that it replaced if the entry is about a thread."""
    value = data.get(name)
    old = data.get("before", {}).get(name, value) if "thread_id" in data else value
    return _value(name, value) if old == value else f"{_value(name, old)} → {_value(name, value)}"


def _value(setting: str, value: Any) -> str:
    if value in (None, "", []):
        return "(empty)"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int) and setting in _REFERENCES:
        return str(_REFERENCES[setting]._default_manager.filter(pk=value).first() or f"(deleted, id {value})")
    if isinstance(value, list):
        return ", ".join(_value(setting, item) for item in value)
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
