"""The base class of the pages that can change who owns an agent or an inbox, or what a user may do."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.contrib import messages
from django.http import HttpRequest

from inboxes import grants
from integrations.admin import scope
from integrations.admin.editable import EditableAdmin


class OwnershipAdmin(EditableAdmin):
    """After a save, takes away the inboxes that an agent's owner may no longer read, and tells the user."""

    @contextmanager
    def locked(self, request: HttpRequest, object_id: str | None = None) -> Iterator[None]:
        with super().locked(request, object_id):
            before = grants.snapshot()
            yield
            for sentence in grants.revoke_outdated(before, actor=scope.actor(request)):
                messages.warning(request, sentence)
