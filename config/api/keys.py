"""The routes for an agent's API keys."""

from typing import Any

from django.db import transaction
from django.db.models import QuerySet
from rest_framework.request import Request
from rest_framework.response import Response

from activity.log import record_change
from config.api import fields, saving
from config.api.base import ManagementViewSet
from config.api.paging import PageArguments, page
from config.api.records import Agents, find
from config.provisioning.tables import KEYS
from config.provisioning.values import find_named
from integrations.auth import management_keys
from integrations.auth.credentials import generate_key
from integrations.lib.db import lock
from integrations.lib.errors import invalid
from integrations.models import ApiKey


def _describe(keys: list[ApiKey]) -> list[dict[str, Any]]:
    return fields.describe(KEYS, keys, with_urls=False)


def _keys_of(agent_name: str) -> QuerySet[ApiKey]:
    return ApiKey.objects.filter(agent=find(Agents().rows(), agent_name))


def _name_in(entry: dict[str, Any]) -> str:
    name = entry.get("name", "")
    if not isinstance(name, str | int) or isinstance(name, bool) or not str(name).strip():
        raise invalid({"name": ["This is required, as text."]})
    name = str(name).strip()
    if "/" in name or name in (".", ".."):
        raise invalid({"name": ["It goes into a URL, so it cannot hold a slash or be only dots."]})
    return name


class Keys(ManagementViewSet):
    def list(self, request: Request, name: str) -> Response:
        return page(_keys_of(name), self.query(PageArguments), _describe)

    def retrieve(self, request: Request, name: str, key_name: str) -> Response:
        return Response(_describe([find(_keys_of(name), key_name)])[0])

    def create(self, request: Request, name: str) -> Response:
        entry = saving.entry_from(KEYS, self.body())
        with transaction.atomic():
            lock("apply")
            row = ApiKey(agent=find(Agents().rows(), name), name=_name_in(entry))
            if find_named(row.agent.keys.all(), row.name):
                raise invalid({"name": ["This name is taken. A revoked key keeps its name."]})
            generated = generate_key(row)
            generated_digest = row.digest
            saving.save(KEYS, row, entry, self.key.actor)
            # A key that the caller chose has replaced the generated one, and is not sent back.
            chosen = row.digest != generated_digest
            if chosen and management_keys.shared_with_an_agent():
                raise invalid({"key": ["A management key has the same value. Each needs one of its own."]})
        return Response(_describe([row])[0] | ({} if chosen else {"key": generated}), 201)

    def destroy(self, request: Request, name: str, key_name: str) -> Response:
        # The row stays, because it is what keeps the config file from reviving the key.
        with transaction.atomic():
            lock("apply")
            row = find(_keys_of(name).select_for_update(no_key=True), key_name)
            if row.active:
                row.active = False
                row.save(update_fields=["active"])
                changes = {"agent": row.agent.name, "revoked": True}
                record_change(self.key.actor, str(row._meta.verbose_name), row.name, changes)
        return Response(status=204)
