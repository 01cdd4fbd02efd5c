"""A button in a form that tries the typed values at a server, and saves nothing."""

from dataclasses import dataclass
from typing import Any

from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, JsonResponse

from integrations.admin.editable import EditableAdmin
from integrations.admin.forms import ProvisionedForm

TEST_BUTTON = "_test_connection"


@dataclass(frozen=True)
class ConnectionButton:
    label: str
    hint: str
    after_fieldset: str
    # A condition like those in ProvisionedForm.shown_when.
    shown_when: str
    # The form fields that the test needs. An error in one of them is the test's result.
    fields: tuple[str, ...]


class ConnectionButtonForm(ProvisionedForm):
    def is_valid(self) -> bool:
        """After a test, Django must show the form again instead of saving it."""
        return super().is_valid() and TEST_BUTTON not in self.data


class ConnectionButtonAdmin(EditableAdmin):
    """Shows and answers the button. The page's form must be a ConnectionButtonForm."""

    change_form_template = "mailward/connection_form.html"
    connection_button: ConnectionButton

    def test_connection(self, form: ProvisionedForm) -> tuple[bool, str]:
        """Return whether the form's values work, and a sentence that says so."""
        raise NotImplementedError

    def render_change_form(self, request: HttpRequest, context: dict[str, Any], **options: Any) -> Any:
        context["connection_button"] = self.connection_button
        return super().render_change_form(request, context, **options)

    def changeform_view(
        self, request: HttpRequest, object_id: str | None = None, *args: Any, **options: Any
    ) -> Any:
        # Before the save's transaction opens, which must not wait for another server.
        if request.method == "POST" and TEST_BUTTON in request.POST:
            works, sentence = self._test_posted_form(request, object_id)
            if request.headers.get("Accept") == "application/json":
                return JsonResponse({"ok": works, "text": sentence})
            messages.add_message(request, messages.SUCCESS if works else messages.ERROR, sentence)
        return super().changeform_view(request, object_id, *args, **options)

    def _test_posted_form(self, request: HttpRequest, object_id: str | None) -> tuple[bool, str]:
        row = self.row_or_404(request, object_id) if object_id else None
        if not (self.has_change_permission(request, row) if row else self.has_add_permission(request)):
            raise PermissionDenied
        form = self.get_form(request, row, change=bool(row))(request.POST, instance=row)
        for name in self.connection_button.fields:
            if name in form.errors:
                return False, f"{form[name].label}: {form.errors[name][0]}"
        return self.test_connection(form)
