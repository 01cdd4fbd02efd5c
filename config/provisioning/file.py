"""Applies a config file: either all of it, or nothing if any entry is invalid."""

import tomllib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from django.core.exceptions import ValidationError
from django.db import IntegrityError, transaction

from config.provisioning import integration_inboxes, values
from config.provisioning.batch import ACTOR, Batch
from config.provisioning.rows import apply_row
from config.provisioning.tables import KEYS, TABLES, Table
from inboxes import grants, integration_links
from integrations.auth import management_keys
from integrations.lib.db import lock
from integrations.lib.errors import UserFacingError
from integrations.models import Integration, ProvisionedModel


class BadConfig(UserFacingError):
    """The config file cannot be applied. The message names the entry and key at fault."""


@dataclass(frozen=True)
class AppliedEntry:
    """One entry of the file. `location` names it in errors, and `outcome` is what happened to its row."""

    entry: dict[str, Any]
    name: str
    row: ProvisionedModel
    location: str
    outcome: str

    @property
    def line(self) -> str:
        off = "" if self.row.active else " (switched off)"
        return f"{self.row._meta.verbose_name} {self.name}: {self.outcome}{off}"


def apply_file(path: Path) -> list[str]:
    """Apply a TOML file. Return a line for each entry, saying whether it was created or changed."""
    try:
        return apply_tables(tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except OSError as error:
        problem = f"It cannot be read: {error.strerror}."
    except UnicodeDecodeError:
        problem = "It is not UTF-8. Save it again with the encoding UTF-8."
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        problem = f"It is not valid TOML: {error}."
    except BadConfig as error:
        problem = str(error)
    raise BadConfig(f"{path}: {problem}\nNothing was changed.")


def apply_tables(tables: dict[str, Any]) -> list[str]:
    """Apply a parsed config file in one transaction. Raises BadConfig."""
    try:
        with transaction.atomic():
            return _apply_tables(tables)
    except IntegrityError:
        # Existing rows are locked, but PostgreSQL still lets an admin add a row with the same name.
        raise BadConfig(
            "A name or key in it conflicts with a row that was added or deleted meanwhile. "
            "Apply it again. If this repeats, look for two names that differ only in case."
        ) from None


def _apply_tables(tables: dict[str, Any]) -> list[str]:
    lock("apply")
    for name in tables:
        if name not in TABLES:
            raise BadConfig(f"{name}: {values.unknown('table', name, TABLES)}")
    before = grants.snapshot()
    links, owners = integration_inboxes.snapshot(), integration_links.snapshot()
    applied = [
        one for name, table in TABLES.items() for one in _apply_table(table, name, tables.get(name, []))
    ]
    if shared := management_keys.shared_with_an_agent():
        raise BadConfig(
            f"[[management_keys]] ({shared.name!r}): key_env: An agent's key has the same value. "
            "Each needs one of its own."
        )
    lines = [_set_late_references(one, links).line for one in applied]
    named = [one.row.pk for one in applied if isinstance(one.row, Integration) and "inbox" in one.entry]
    lines += integration_links.revoke_outdated(owners, actor=ACTOR, named_again=named)
    # This comes last, so that one file can move an agent and its inbox to a new owner together.
    return lines + grants.revoke_outdated(before, actor=ACTOR)


def _set_late_references(one: AppliedEntry, links: integration_inboxes.Snapshot) -> AppliedEntry:
    if not isinstance(one.row, Integration):
        return one
    try:
        changed = integration_inboxes.apply(one.row.pk, one.entry, links)
    except ValidationError as error:
        raise BadConfig(f"{one.location}: inbox: {' '.join(error.messages)}") from None
    return replace(one, outcome="updated") if changed and one.outcome == "unchanged" else one


def _apply_table(table: Table, title: str, entries: Any) -> list[AppliedEntry]:
    batch = Batch(table)
    applied = list(_apply_entries(batch, title, entries))
    batch.write()
    # Keys come second, since a new agent has no id before it is written.
    with_keys, keys = [], Batch(KEYS)
    for one in applied:
        with_keys.append(one)
        with_keys += _apply_entries(
            keys, "agents.keys", one.entry.get("keys", []), f"{one.location}, ", one.row
        )
    keys.write()
    return with_keys


def _apply_entries(
    batch: Batch, title: str, entries: Any, prefix: str = "", agent: ProvisionedModel | None = None
) -> Iterator[AppliedEntry]:
    table = batch.table
    parent = {"agent": agent} if agent else {}
    if not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
        raise BadConfig(f"{prefix}{title}: Begin each entry with [[{title}]], in double brackets.")
    seen = set()
    # Routed inboxes go last, so that `via` can name an inbox further down in the file.
    for number, entry in sorted(enumerate(entries, 1), key=lambda pair: bool(pair[1].get("via"))):
        name = entry.get("name")
        name = str(name).strip() if isinstance(name, str | int) else ""
        location = f"{prefix}[[{title}]] number {number}" + (f" ({name!r})" if name else "")
        if not name:
            hints = "".join(f" There is no key {key!r}." for key in entry if key not in table.keys)
            raise BadConfig(f"{location}: name: This is required, as text.{hints}")
        if name.lower() in seen:
            raise BadConfig(f"{location}: name: An earlier entry has this name.")
        seen.add(name.lower())
        row = batch.stored(name, agent) or table.model(name=name, **parent)
        try:
            outcome = apply_row(batch, row, entry)
        except ValidationError as error:
            problems = (f"{location}: {key}: {' '.join(texts)}" for key, texts in error.message_dict.items())
            raise BadConfig("\n".join(problems)) from None
        yield AppliedEntry(entry, name, row, location, outcome)
