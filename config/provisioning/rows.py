"""Creates or updates one row from its entry in the config file, or from a management API request."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from django.core.exceptions import NON_FIELD_ERRORS, ValidationError

from activity.log import change_entry
from config.provisioning import values
from config.provisioning.batch import Batch
from config.provisioning.tables import Table
from inboxes.models import Inbox
from inboxes.models.mailbox_settings import matching_smtp_settings
from integrations import vault
from integrations.models import Agent, ApiKey, ManagementKey, ProvisionedModel
from integrations.vault.validation import SecretChanges, clean_secrets

# On/off settings that an admin may switch off. The file switches one back on only when its own value
# changes from false to true, so that applying the same file at every start undoes nothing.
_SWITCHES = ("active", "allow_tools", "issues_tokens", "replies_to_automated")


@contextmanager
def _errors_for(key: str) -> Iterator[None]:
    """Attach any ValidationError to this key of the entry."""
    try:
        yield
    except ValidationError as error:
        raise ValidationError({key: error.messages}) from None


def apply_row(batch: Batch, row: ProvisionedModel, entry: dict[str, Any]) -> str:
    """Apply the entry and return "created", "updated" or "unchanged". Raises ValidationError, by key."""
    table = batch.table
    known = table.keys if batch.from_file else table.request_keys
    if unknown_keys := [key for key in entry if key not in known]:
        raise ValidationError({key: _unknown_key(key, table, known) for key in unknown_keys})
    new, before, applied = row.pk is None, row.setting_values(), dict(row.applied)
    if new and isinstance(row, Inbox) and "host" in entry:
        row.kind = Inbox.Kind.IMAP  # A default: the entry's own `kind` is set next.
    elif new and isinstance(row, Inbox) and entry.get("via"):
        row.kind = Inbox.Kind.ROUTED
    _set_fields(batch, row, entry)
    if isinstance(row, Inbox):
        given = [key for key, value in entry.items() if value != ""]
        row.smtp_port, row.smtp_security = matching_smtp_settings(row.smtp_port, row.smtp_security, given)
    _validate(row, table)
    changes = {key: value for key, value in row.setting_values().items() if new or value != before[key]}
    for name in _set_secrets(batch, row, entry, changed=set() if new else set(changes)):
        changes[name] = "changed"
    if changes and isinstance(row, Inbox):
        row.next_poll_at = None  # Try the new settings at once.
    for key, (old_names, new_names) in _set_grants(batch, row, entry, new).items():
        before[key], changes[key] = old_names, new_names
    if changes or row.applied != applied:
        batch.save(row)
    if not changes:
        return "unchanged"
    if isinstance(row, ApiKey):
        changes = {"agent": row.agent.name, **changes}  # A key's name is unique only within its agent.
    kind = str(row._meta.verbose_name)
    batch.log_entries.append(
        change_entry(batch.actor, kind, row.name, changes, before=None if new else before)
    )
    return "created" if new else "updated"


def _unknown_key(key: str, table: Table, known: list[str]) -> str:
    if key in table.model.SECRETS:
        return f"Secrets are never in the file. Name an environment variable with {key}_env."
    if (name := key.removesuffix("_env")) in table.model.SECRETS:
        return f"Only the config file reads environment variables. Give the secret itself, as {name}."
    return values.unknown("key", key, known)


def _set_fields(batch: Batch, row: ProvisionedModel, entry: dict[str, Any]) -> None:
    table = batch.table
    late = table.late_references if batch.from_file else ()
    # In the model's order, so that the provider or kind is set before `unused_fields` depends on it.
    for key, field_name in table.fields_by_key.items():
        if key not in entry or key in late or field_name in row.unused_fields():
            continue
        with _errors_for(key):
            if key in table.references:
                name = values.text(entry[key])
                value = batch.row_named(table.references[key], name).pk if name else None
            else:
                value = values.for_field(row._meta.get_field(key), entry[key])
        if key in _SWITCHES and batch.from_file:
            was_on_in_file = row.applied.get(key, key == "active")
            row.applied[key] = value
            if value and was_on_in_file:
                continue
        setattr(row, field_name, value)


def _validate(row: ProvisionedModel, table: Table) -> None:
    """Run the model's validation, without the queries that would make a large file slow.

    A reference that is set has just been looked up. The name is unique because the row was found by it.
    """
    skipped = [
        field.name
        for field in row._meta.fields
        if not field.editable or (field.is_relation and getattr(row, field.attname) is not None)
    ]
    try:
        row.clean_fields(exclude=[*skipped, *table.late_references])
        row.clean()
    except ValidationError as error:
        problems = error.message_dict if hasattr(error, "error_dict") else {NON_FIELD_ERRORS: error.messages}
        reworded = {"This field cannot be blank.": "This is required."}
        raise ValidationError(
            {key: [reworded.get(text, text) for text in messages] for key, messages in problems.items()}
        ) from None


def _read_secrets(row: ProvisionedModel, entry: dict[str, Any]) -> dict[str, str]:
    """Read the entry's secrets from the environment. The variable of an unused one need not be set."""
    given = {}
    for name in row.SECRETS:
        key = f"{name}_env"
        if entry.get(key, "") != "" and name not in row.unused_fields():
            with _errors_for(key):
                given[name] = values.secret(entry[key])
    return given


def _secrets_by_value(row: ProvisionedModel, entry: dict[str, Any]) -> dict[str, str]:
    given = {}
    for name in row.SECRETS:
        if name in entry:
            with _errors_for(name):
                text = values.text(entry[name])
            # As in the admin, a password keeps its outer spaces.
            given[name] = str(entry[name]) if name == "password" and text else text
    return given


def _set_secrets(batch: Batch, row: ProvisionedModel, entry: dict[str, Any], changed: set[str]) -> list[str]:
    """Validate and store the entry's secrets. Return the names of those that changed."""
    given = _read_secrets(row, entry) if batch.from_file else _secrets_by_value(row, entry)
    rows_by_digest = batch.keys_by_digest if batch.from_file and isinstance(row, ApiKey) else None
    try:
        secrets = clean_secrets(row, given, changed=changed, rows_by_digest=rows_by_digest)
    except ValidationError as error:
        suffix = "_env" if batch.from_file else ""
        raise ValidationError({name + suffix: texts for name, texts in error.message_dict.items()}) from None
    if batch.from_file:
        _keep_dropped(row, secrets)
    secrets.drop_redirected(row)
    written = []
    for name, value in secrets.to_store.items():
        if _write_secret(batch, row, name, value, force=name in secrets.redirected):
            written.append(name)
    if row.uses_hook_token() and not row.has_secret(row.HOOK_TOKEN):
        vault.ensure_hook_token(row, row.HOOK_TOKEN)
        written.append(row.HOOK_TOKEN)
    return written


def _keep_dropped(row: ProvisionedModel, secrets: SecretChanges) -> None:
    """Keep the file from restoring a grant that a change has dropped, and so sending it to another server."""
    for name in filter(row.is_dropped_when_redirected, list(secrets.to_store)):
        given_before = row.applied.get(name)
        row.applied[name] = vault.digest(secrets.to_store[name])
        if row.applied[name] == given_before and (name in secrets.redirected or not row.has_secret(name)):
            del secrets.to_store[name]


def _write_secret(batch: Batch, row: ProvisionedModel, name: str, value: str, *, force: bool) -> bool:
    """Store a secret, and return whether it changed. A key is stored only as a hash."""
    if isinstance(row, ApiKey | ManagementKey):
        old, row.digest = row.digest, vault.digest(value)
        if batch.from_file and isinstance(row, ApiKey):
            batch.keys_by_digest.pop(old, None)
            batch.keys_by_digest[row.digest] = row
        return old != row.digest
    if batch.from_file:
        return vault.write_provisioned(row, name, value, force=force)
    # Writing the same value again would end the mailbox's open connections and its access token.
    with suppress(vault.VaultLocked):
        if not force and vault.read(getattr(row, name)) == value:
            return False
    vault.write(row, name, value)
    return True


def _set_grants(
    batch: Batch, row: ProvisionedModel, entry: dict[str, Any], new: bool
) -> dict[str, tuple[list[str], list[str]]]:
    """Set the inboxes and tools that the entry lists. Return the old and new names of each changed list.

    A new agent with no `tools` key gets every tool. A grant that the file made before and an admin
    has since removed is not made again.
    """
    changes = {}
    if new and isinstance(row, Agent) and "tools" not in entry:
        tools = batch.grants["tools"]
        tools.change(row, set(tools.names))
        if batch.from_file:
            row.applied["tools"] = sorted(tools.names)
    for key, model in batch.table.grants.items():
        if key in entry:
            with _errors_for(key):
                wanted = {batch.row_named(model, name).pk for name in values.names(entry[key])}
            grants = batch.grants[key]
            held = grants.granted_to(row)
            granted = wanted
            if batch.from_file:
                taken_away = set(row.applied.get(key, ())) - held
                row.applied[key] = sorted(wanted)
                granted = wanted - taken_away
            if granted != held:
                grants.change(row, granted)
                changes[key] = grants.names_of(held), grants.names_of(granted)
    return changes
