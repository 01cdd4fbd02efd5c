"""The base class of pages for rows that the config file can also define. It logs who changed what."""

from typing import Any

from django import forms
from django.conf import settings
from django.contrib import admin, messages
from django.db import models
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.html import escape
from django.utils.text import capfirst

from activity.log import record_change
from integrations import vault
from integrations.admin import long_menus, markup, scope
from integrations.admin.editable import EditableAdmin
from integrations.admin.forms import ListField, ProvisionedForm
from integrations.admin.problems import Problem
from integrations.fields import AllowlistField
from integrations.models import Secret


def hook_url(kind: str, token: Secret | None) -> str:
    """Return the webhook URL with this token, or the error message if the vault cannot decrypt it."""
    try:
        return f"{settings.MAILWARD_PUBLIC_URL}/hooks/{kind}/{vault.read(token)}" if token else ""
    except vault.VaultLocked as error:
        return str(error)


def _values_before(form: ProvisionedForm) -> dict[str, Any]:
    """Return the settings and grants that the form's row had before it was saved. None is a secret."""
    grants = {
        name: [str(row) for row in form.initial.get(name, ())]
        for name, field in form.fields.items()
        if isinstance(field, forms.ModelMultipleChoiceField)
    }
    return form.before | grants


class ProvisionedAdmin(EditableAdmin):
    search_fields = ["name"]

    @admin.display(description="State", ordering="active")
    def state(self, row: Any) -> str:
        if problem := self.problem(row):
            return markup.badge(problem.word)
        return markup.badge("on" if row.active else "off")

    def problem(self, row: Any) -> Problem | None:
        """Return what keeps the row from working, for its list and the top of its page."""
        return None

    def row_context(self, request: HttpRequest, row: Any) -> dict[str, Any]:
        problem = self.problem(row)
        shown = {"row_problem": problem and (markup.badge(problem.word), problem.text)}
        return super().row_context(request, row) | shown

    def formfield_for_dbfield(self, db_field: Any, request: HttpRequest, **options: Any) -> Any:
        options["help_text"] = escape(db_field.help_text)  # Django shows it as HTML.
        if isinstance(db_field, AllowlistField):
            return ListField(label=capfirst(db_field.verbose_name), **options)
        if isinstance(db_field, models.ForeignKey):  # Without the row of buttons that open pop-ups.
            return self.formfield_for_foreignkey(db_field, request, **options)
        return super().formfield_for_dbfield(db_field, request, **options)

    def get_form(self, request: HttpRequest, obj: Any = None, change: bool = False, **options: Any) -> Any:
        form = super().get_form(request, obj, change, **options)  # This is a new class each time.
        form.request = request
        return form

    def render_change_form(self, request: HttpRequest, context: dict[str, Any], **options: Any) -> Any:
        form = context["adminform"].form
        long_menus.replace_with_search(form)
        context["media"] += form.media
        return super().render_change_form(request, context, **options)

    def record(
        self, request: HttpRequest, row: Any, changes: dict[str, Any], before: dict[str, Any] | None = None
    ) -> None:
        if changes:
            record_change(scope.actor(request), str(self.opts.verbose_name), row.name, changes, before=before)

    def save_model(self, request: HttpRequest, obj: Any, form: ProvisionedForm, change: bool) -> None:
        form.store_secrets()
        obj.save()

    def save_related(self, request: HttpRequest, form: ProvisionedForm, formsets: Any, change: bool) -> None:
        super().save_related(request, form, formsets, change)
        form.store_grants()
        self.record(request, form.instance, form.changes(), _values_before(form) if change else None)

    def response_change(self, request: HttpRequest, obj: Any) -> HttpResponse:
        # The next step is on the row's own page: a check, a URL to copy, a key to issue.
        messages.success(request, f"{obj.name} was saved.")
        return redirect(markup.page_of(obj))

    def response_add(self, request: HttpRequest, obj: Any, post_url_continue: Any = None) -> HttpResponse:
        return self.response_change(request, obj)

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> tuple[Any, Any, Any, Any]:
        """Count the related rows for the confirmation page. Django would load and list every mail."""
        [row], counts, protected = objs, {}, []
        for relation in row._meta.related_objects:
            model = relation.related_model
            if relation.one_to_many and (count := model.objects.filter(**{relation.field.name: row}).count()):
                counts[model._meta.verbose_name_plural] = count
                if relation.on_delete is models.PROTECT:
                    protected.append(f"{model._meta.verbose_name_plural}: {count}. Switch it off instead.")
        return [str(row)], counts, set(), protected

    def delete_model(self, request: HttpRequest, obj: Any) -> None:
        self.record(request, obj, {"deleted": True})
        obj.delete()
