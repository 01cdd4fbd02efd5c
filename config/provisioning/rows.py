"""Creates or updates one row from its entry in the config file."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.core.exceptions import NON_FIELD_ERRORS, ValidationError

from activity.log import change_entry
from config.provisioning import values
from config.provisioning.batch import Batch
from config.provisioning.tables import Table
from inboxes.models import Inbox
from integrations import vault
from integrations.models import Agent, ApiKey, ProvisionedModel

ACTOR = "config file"
# Rights that an admin may take away. The file gives one back only when its own value changes.
_SWITCHES = ("active", "allow_tools", "issues_tokens", "replies_to_automated")


@contextmanager
def _at(key: str) -> Iterator[None]:
    try:
        yield
    except ValidationError as error:
        raise ValidationError({key: error.messages}) from None


def apply_row(batch: Batch, row: ProvisionedModel, entry: dict[str, Any]) -> str:
    """Say what became of it: created, updated or unchanged. Raises ValidationError, by key."""
    table = batch.table
    if strange := [key for key in entry if key not in table.keys]:
        raise ValidationError({key: _unknown_key(key, table) for key in strange})
    new, before, applied = row.pk is None, table.settings(row), dict(row.applied)
    if new and isinstance(row, Inbox) and "host" in entry:
        row.kind = Inbox.Kind.IMAP
    _set_fields(batch, row, entry)
    _validate(table, row)
    after = table.settings(row)
    changes = {key: value for key, value in after.items() if new or value != before[key]}
    changes |= dict.fromkeys(_set_secrets(batch, row, entry, moved=set() if new else set(changes)), "changed")
    if changes and isinstance(row, Inbox):
        row.next_poll_at = None
    changes |= _set_grants(batch, row, entry, new)
    if changes or row.applied != applied:
        batch.save(row)
    if changes:
        batch.log_entries.append(change_entry(ACTOR, str(row._meta.verbose_name), row.name, changes))
    return "created" if new else "updated" if changes else "unchanged"


def _unknown_key(key: str, table: Table) -> str:
    if key in table.secrets:
        return f"Secrets are never in the file. Name an environment variable with {key}_env."
    return values.unknown("key", key, table.keys)


def _set_fields(batch: Batch, row: ProvisionedModel, entry: dict[str, Any]) -> None:
    table = batch.table
    # In the table's order, so that the provider or kind is set before it is asked what it uses.
    for key in ["active", *table.plain, *table.references]:
        if key not in entry or key in table.unused(row):
            continue
        with _at(key):
            if key in table.references:
                column, model = table.references[key]
                name = values.text(entry[key])
                setattr(row, column, batch.row_named(model, name).pk if name else None)
                continue
            value = values.for_field(row._meta.get_field(key), entry[key])
        if key in _SWITCHES:
            unchanged, row.applied[key] = row.applied.get(key, key == "active"), value
            if value and unchanged:
                continue
        setattr(row, key, value)


def _validate(table: Table, row: ProvisionedModel) -> None:
    # Django would check each reference with a query, but those that are set have just been looked up.
    skipped = [
        field.name
        for field in row._meta.fields
        if not field.editable or (field.is_relation and getattr(row, field.attname) is not None)
    ]
    try:
        row.clean_fields(exclude=skipped)
        row.clean()
    except ValidationError as error:
        problems = error.message_dict if hasattr(error, "error_dict") else {NON_FIELD_ERRORS: error.messages}
        required = {"This field cannot be blank.": "This is required."}
        raise ValidationError(
            {key: [required.get(said, said) for said in messages] for key, messages in problems.items()}
        ) from None


def _set_secrets(batch: Batch, row: ProvisionedModel, entry: dict[str, Any], moved: set[str]) -> list[str]:
    table = batch.table
    changed = []
    for name, check in table.secrets.items():
        key = f"{name}_env"
        redirected = sorted(moved.intersection(row.SECRET_DESTINATIONS.get(name, ())))
        with _at(key):
            if key in table.unused(row):
                if redirected:  # Left in place, it would go to the new address when it is next used.
                    setattr(row, name, None)
            elif entry.get(key, "") != "":
                check(value := values.secret(entry[key]))
                _require_unused(batch, row, name, value)
                changed += [name] if _write(batch, row, name, value, force=bool(redirected)) else []
            elif redirected and getattr(row, name):
                raise ValidationError(f"Changing {redirected[0]} needs this secret to be given again.")
    missing = [name for name in table.needed(row) if getattr(row, name) is None]
    if missing or (isinstance(row, ApiKey) and not row.digest):
        raise ValidationError({f"{name}_env": "This is required." for name in missing or ["key"]})
    if table.hook_token and f"{table.hook_token}_env" not in table.unused(row):
        changed += [table.hook_token] if getattr(row, table.hook_token) is None else []
        vault.ensure_hook_token(row, table.hook_token)
    return changed


def _require_unused(batch: Batch, row: ProvisionedModel, name: str, value: str) -> None:
    other: ProvisionedModel | None = None
    if isinstance(row, ApiKey):
        other = batch.keys_by_digest.get(vault.digest(value))
    elif hasattr(row, f"{name}_digest"):
        other = type(row)._default_manager.filter(**{f"{name}_digest": vault.digest(value)}).first()
    if other and other != row:
        raise ValidationError(f"{other.name!r} has the same value. Each needs one of its own.")


def _write(batch: Batch, row: ProvisionedModel, name: str, value: str, *, force: bool) -> bool:
    if not isinstance(row, ApiKey):
        return vault.write_provisioned(row, name, value, force=force)
    old, row.digest = row.digest, vault.digest(value)
    batch.keys_by_digest.pop(old, None)
    batch.keys_by_digest[row.digest] = row
    return old != row.digest


def _set_grants(
    batch: Batch, row: ProvisionedModel, entry: dict[str, Any], new: bool
) -> dict[str, list[str]]:
    changes = {}
    if new and isinstance(row, Agent) and "tools" not in entry:
        tools = batch.grants["tools"]
        tools.change(row, set(tools.names))
        row.applied["tools"] = sorted(tools.names)
    for key, model in batch.table.grants.items():
        if key in entry:
            with _at(key):
                wanted = {batch.row_named(model, name).pk for name in values.names(entry[key])}
            grants = batch.grants[key]
            held = grants.held_by(row)
            taken_away = set(row.applied.get(key, ())) - held
            row.applied[key] = sorted(wanted)
            granted = wanted - taken_away
            if granted != held:
                grants.change(row, granted)
                changes[key] = [name for pk, name in grants.names.items() if pk in granted]
    return changes
