"""Reads and writes the rows for one table of the config file in a few queries.

On SQLite nothing else can write while a file is applied, so a file with thousands of agents must
not take several queries for each. A request to the management API changes one row, and must not
load all the others.
"""

from collections import defaultdict
from functools import cache, cached_property
from typing import Any

from django.db import connection

from activity.models import Activity
from config.provisioning import values
from config.provisioning.tables import Table
from integrations.models import Agent, ApiKey, ProvisionedModel

# Who the activity log says made a change that came from the file.
ACTOR = "config file"
_ROWS_PER_INSERT = 500


class Grants:
    """Which rows of one model, such as inboxes, are granted to each agent, or `only` to one."""

    def __init__(self, model: Any, only: ProvisionedModel | None = None) -> None:
        self._model, self._only = model, only
        self._links = model.agents.through
        self._column = f"{model._meta.model_name}_id"
        self._held: dict[int, set[int]] = defaultdict(set)
        links = self._links.objects.filter(agent_id=only.pk) if only else self._links.objects.all()
        for agent_id, granted_id in links.values_list("agent_id", self._column):
            self._held[agent_id].add(granted_id)
        self._changes: list[tuple[ProvisionedModel, set[int]]] = []

    @cached_property
    def names(self) -> dict[int, str]:
        """The name of every row that can be granted, by its id."""
        return {row.pk: str(row) for row in self._model.objects.all()}

    def names_of(self, ids: set[int]) -> list[str]:
        if self._only:
            return [str(row) for row in self._model.objects.filter(pk__in=ids)]
        return [name for pk, name in self.names.items() if pk in ids]

    def granted_to(self, agent: ProvisionedModel) -> set[int]:
        return self._held.get(agent.pk, set())

    def change(self, agent: ProvisionedModel, granted: set[int]) -> None:
        """Set what the agent is granted, to be stored by `write`. The agent need not be saved yet."""
        self._changes.append((agent, granted))

    def write(self) -> None:
        added, removed = [], defaultdict(list)
        for agent, granted in self._changes:
            held = self.granted_to(agent)
            added += [(agent.pk, granted_id) for granted_id in granted - held]
            for granted_id in held - granted:
                removed[granted_id].append(agent.pk)
        for granted_id, agent_ids in removed.items():
            self._links.objects.filter(agent_id__in=agent_ids, **{self._column: granted_id}).delete()
        # Raw SQL, because creating a model instance for every tool of every agent would take most of the
        # time of a large file. An admin may add the same grant meanwhile, hence ON CONFLICT.
        with connection.cursor() as cursor:
            cursor.executemany(
                f"INSERT INTO {self._links._meta.db_table} (agent_id, {self._column}) VALUES (%s, %s) "
                "ON CONFLICT DO NOTHING",
                added,
            )


class Batch:
    """The stored rows and pending writes for one table. Changes may be held back until `write`."""

    # The file names its secrets' variables, and never undoes what an admin has changed since it was applied.
    from_file = True
    actor = ACTOR

    def __init__(self, table: Table) -> None:
        self.table = table
        # A row refers only to tables that were written before its own, so lookups can be cached.
        self.row_named = cache(values.row_named)
        self.log_entries: list[Activity] = []
        self._new_rows: list[ProvisionedModel] = []

    def stored(self, name: str, agent: ProvisionedModel | None) -> ProvisionedModel | None:
        """Return the row with this name, ignoring case. An API key is looked for within its agent."""
        # There can be several, because SQLite's unique constraint ignores case only for ASCII letters.
        matches = self._stored.get((agent.pk if agent else None, name.lower()), [])
        for row in matches:
            if row.name == name:
                return row
        return matches[0] if matches else None

    @cached_property
    def _stored(self) -> dict[tuple[int | None, str], list[ProvisionedModel]]:
        # Locked, because a row is later saved whole and must not overwrite a change made meanwhile.
        rows = defaultdict(list)
        for row in self.table.model._default_manager.select_for_update(no_key=True).order_by("pk"):
            rows[row.agent_id if isinstance(row, ApiKey) else None, row.name.lower()].append(row)
        return rows

    @cached_property
    def keys_by_digest(self) -> dict[str, ApiKey]:
        """Every API key by its hash. Code that changes a key's digest must update this too."""
        return {row.digest: row for rows in self._stored.values() for row in rows if isinstance(row, ApiKey)}

    @cached_property
    def grants(self) -> dict[str, Grants]:
        return {key: Grants(model) for key, model in self.table.grants.items()}

    def save(self, row: ProvisionedModel) -> None:
        # Only these two are inserted in bulk, which skips `save`. The other models need their own `save`,
        # or have tokens that the next entry's uniqueness check must find in the database.
        if row.pk is None and isinstance(row, Agent | ApiKey):
            self._new_rows.append(row)
        else:
            row.save()

    def write(self) -> None:
        if self._new_rows:
            self.table.model._default_manager.bulk_create(self._new_rows, _ROWS_PER_INSERT)
        for grants in self.grants.values():
            grants.write()
        Activity.objects.bulk_create(self.log_entries, _ROWS_PER_INSERT)


class SingleRow(Batch):
    """The one row that a request to the management API changes. The request acts as an admin."""

    from_file = False

    def __init__(self, table: Table, row: ProvisionedModel, actor: str) -> None:
        super().__init__(table)
        self.row, self.actor = row, actor

    @cached_property
    def grants(self) -> dict[str, Grants]:
        return {key: Grants(model, only=self.row) for key, model in self.table.grants.items()}

    def save(self, row: ProvisionedModel) -> None:
        row.save()
