"""A button that replaces the secret URL to which a provider posts, for when that URL has leaked."""

from collections.abc import Iterable
from typing import Any

from django.http import HttpRequest

from activity.admin.provisioned import ProvisionedAdmin
from integrations import vault
from integrations.admin.base import Button
from integrations.lib.errors import UserFacingError


class HookUrlAdmin(ProvisionedAdmin):
    """A subclass lists "replace_url" in its `operations`."""

    def buttons(self, request: HttpRequest, row: Any) -> Iterable[Button]:
        if not row.uses_hook_token():
            return []
        question = "Replace the webhook URL? The old one stops working at once."
        return [Button("replace_url", "Replace webhook URL", "bad", question)]

    def replace_url(self, request: HttpRequest, row: Any) -> str:
        with self.locked(request, str(row.pk)):
            row = self.row_or_404(request, row.pk)  # As it is now that nobody else can change it.
            if not row.uses_hook_token():
                raise UserFacingError(f"{row.name} has no webhook URL.")
            vault.replace_hook_token(row, row.HOOK_TOKEN)
            row.save(update_fields=[row.HOOK_TOKEN, f"{row.HOOK_TOKEN}_digest"])
            self.record(request, row, {row.HOOK_TOKEN: "changed"})
        return "The old webhook URL no longer works. Give the new one, below, to whatever posts to it."
