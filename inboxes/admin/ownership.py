"""The base class of the pages that can change who owns an agent or an inbox, or what a user may do."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.contrib import messages
from django.http import HttpRequest

from inboxes import grants, integration_links
from integrations.admin import scope, shared_addresses
from integrations.admin.editable import EditableAdmin


class OwnershipAdmin(EditableAdmin):
    """After a save, takes inboxes away from the agents and integrations that lost the right to them."""

    @contextmanager
    def locked(self, request: HttpRequest, object_id: str | None = None) -> Iterator[None]:
        with super().locked(request, object_id):
            before, links = grants.snapshot(), integration_links.snapshot()
            yield
            actor = scope.actor(request)
            revoked = grants.revoke_outdated(before, actor=actor)
            for sentence in revoked + integration_links.revoke_outdated(links, actor=actor):
                messages.warning(request, sentence)

    def save_related(self, request: HttpRequest, form: Any, formsets: Any, change: bool) -> None:
        super().save_related(request, form, formsets, change)
        if warning := shared_addresses.warning_for(form.instance):
            messages.warning(request, warning)
