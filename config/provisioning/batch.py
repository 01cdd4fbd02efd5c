"""Reads and writes one table of the config file in few queries.

On SQLite nothing else can write while a file is applied, so a row must not cost a query for each step.
"""

from collections import defaultdict
from functools import cache, cached_property
from typing import Any

from django.db import connection

from activity.models import Activity
from config.provisioning import values
from config.provisioning.tables import Table
from integrations.models import Agent, ApiKey, ProvisionedModel

_ROWS_PER_INSERT = 500


class Grants:
    """Which rows of one model, such as inboxes, are granted to each agent."""

    def __init__(self, model: Any) -> None:
        self.names: dict[int, str] = {row.pk: str(row) for row in model.objects.all()}
        self._links = model.agents.through
        self._column = f"{model._meta.model_name}_id"
        self._held: dict[int, set[int]] = defaultdict(set)
        for agent_id, granted_id in self._links.objects.values_list("agent_id", self._column):
            self._held[agent_id].add(granted_id)
        self._changes: list[tuple[ProvisionedModel, set[int]]] = []

    def held_by(self, agent: ProvisionedModel) -> set[int]:
        return self._held.get(agent.pk, set())

    def change(self, agent: ProvisionedModel, granted: set[int]) -> None:
        self._changes.append((agent, granted))

    def write(self) -> None:
        added, removed = [], defaultdict(list)
        for agent, granted in self._changes:
            held = self.held_by(agent)
            added += [(agent.pk, granted_id) for granted_id in granted - held]
            for granted_id in held - granted:
                removed[granted_id].append(agent.pk)
        for granted_id, agent_ids in removed.items():
            self._links.objects.filter(agent_id__in=agent_ids, **{self._column: granted_id}).delete()
        # Plain SQL, since making a model instance for every tool of every agent would take most of the time.
        with connection.cursor() as cursor:
            cursor.executemany(
                f"INSERT INTO {self._links._meta.db_table} (agent_id, {self._column}) VALUES (%s, %s) "
                "ON CONFLICT DO NOTHING",
                added,
            )


class Batch:
    """Nothing that is given to it is sure to be stored before `write`."""

    def __init__(self, table: Table) -> None:
        self.table = table
        # A row refers only to tables that were written before its own, so these answers stay true.
        self.row_named = cache(values.row_named)
        self.log_entries: list[Activity] = []
        self._new_rows: list[ProvisionedModel] = []

    def stored(self, name: str, agent: ProvisionedModel | None) -> ProvisionedModel | None:
        """The row of this name, in any case. A key's name counts within its agent."""
        alike = self._stored.get((agent.pk if agent else None, name.lower()), [])
        exact = [row for row in alike if row.name == name]
        return next(iter(exact or alike), None)

    @cached_property
    def _stored(self) -> dict[tuple[int | None, str], list[ProvisionedModel]]:
        rows = defaultdict(list)
        for row in self.table.model._default_manager.select_for_update(no_key=True).order_by("pk"):
            rows[row.agent_id if isinstance(row, ApiKey) else None, row.name.lower()].append(row)
        return rows

    @cached_property
    def keys_by_digest(self) -> dict[str, ApiKey]:
        """For the table of API keys. Whoever changes a key's digest keeps this up to date."""
        return {row.digest: row for rows in self._stored.values() for row in rows if isinstance(row, ApiKey)}

    @cached_property
    def grants(self) -> dict[str, Grants]:
        return {key: Grants(model) for key, model in self.table.grants.items()}

    def save(self, row: ProvisionedModel) -> None:
        # Other models have a `save` of their own, or secrets that the next entry is checked against.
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
