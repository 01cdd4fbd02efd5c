"""The base class of pages that save rows. Saves run one at a time, and never overwrite a newer version."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.db import transaction
from django.http import HttpRequest

from integrations.admin.base import BaseAdmin
from integrations.admin.stale import SwitchRowForm, VersionedForm
from integrations.lib.db import lock


class EditableAdmin(BaseAdmin):
    @contextmanager
    def locked(self, request: HttpRequest, object_id: str | None = None) -> Iterator[None]:
        """A transaction in which nobody else changes the row between its loading and its saving."""
        with transaction.atomic():
            # The config file takes this lock too. It covers grants, which two pages can change.
            lock("apply")
            # The row's own lock makes workers and buttons wait, so that the save cannot undo their writes.
            if object_id and (row := self.get_object(request, object_id)):
                self.model._default_manager.select_for_update(no_key=True).filter(pk=row.pk).first()
            yield

    def changeform_view(
        self, request: HttpRequest, object_id: str | None = None, *args: Any, **options: Any
    ) -> Any:
        if request.method != "POST":
            return super().changeform_view(request, object_id, *args, **options)
        with self.locked(request, object_id):
            return super().changeform_view(request, object_id, *args, **options)

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> Any:
        if request.method != "POST":
            return super().changelist_view(request, extra_context)
        with self.locked(request):
            return super().changelist_view(request, extra_context)

    def get_form(self, request: HttpRequest, obj: Any = None, change: bool = False, **options: Any) -> Any:
        if obj is not None:
            options["form"] = type(self.form.__name__, (VersionedForm, self.form), {})
        return super().get_form(request, obj, change=change, **options)

    def get_changelist_form(self, request: HttpRequest, **options: Any) -> Any:
        return super().get_changelist_form(request, form=SwitchRowForm, **options)
