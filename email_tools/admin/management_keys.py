"""The admin page for management keys. A key is shown once, when it is made, and revoking it is permanent."""

import shlex
from collections.abc import Iterable
from typing import Any

from django.conf import settings
from django.contrib import admin
from django.db import transaction
from django.http import HttpRequest, HttpResponse

from activity.admin.provisioned import ProvisionedAdmin
from integrations.admin.base import Button
from integrations.admin.forms import ProvisionedForm
from integrations.admin.problems import Problem
from integrations.auth import management_keys
from integrations.models import ManagementKey


@admin.register(ManagementKey)
class ManagementKeyAdmin(ProvisionedAdmin):
    form = ProvisionedForm
    fields = ["name", "read_only"]
    list_display = ["name", "access", "created_at", "state"]
    ordering = ["-active", "-pk"]
    add_label = "Make a key"
    when_empty = "With a management key, a program can create agents and inboxes, and do what an admin does."
    operations = ("revoke",)

    def problem(self, row: ManagementKey) -> Problem | None:
        return None if row.active else Problem("revoked", "Every call with this key is refused.")

    @admin.display(description="Access")
    def access(self, row: ManagementKey) -> str:
        return "Only reads" if row.read_only else "Reads and changes"

    def get_fields(self, request: HttpRequest, obj: Any = None) -> Any:
        # Whoever was given a key that only reads must not come to hold one that writes.
        return ["name", "access", "state"] if obj else self.fields

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> list[str]:
        return ["access", "state"] if obj else []

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False  # The row is what keeps the config file from reviving a revoked key.

    def buttons(self, request: HttpRequest, row: ManagementKey) -> Iterable[Button]:
        question = "Revoke this key? The agents and keys that it made keep working."
        return [Button("revoke", "Revoke", "bad", question)] if row.active else []

    @transaction.atomic
    def revoke(self, request: HttpRequest, row: ManagementKey) -> str:
        if ManagementKey.objects.filter(pk=row.pk, active=True).update(active=False):
            self.record(request, row, {"revoked": True})
        return f"The management key {row.name} is revoked."

    def save_model(self, request: HttpRequest, obj: Any, form: ProvisionedForm, change: bool) -> None:
        if change:  # Not the whole row, which may have been revoked since it was loaded.
            obj.save(update_fields=["name"])
        else:
            obj.value = management_keys.generate(obj)
            obj.save()

    def response_add(self, request: HttpRequest, obj: Any, post_url_continue: Any = None) -> HttpResponse:
        url = f"{settings.MAILWARD_PUBLIC_URL}/api/v1/manage/agents"
        command = shlex.join(["curl", url, "-H", f"Authorization: Bearer {obj.value}"])
        return self.render(request, "mailward/management_key_made.html", obj, key=obj.value, command=command)
