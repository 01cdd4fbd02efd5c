"""The admin page that erases a person, and shows the deletions that are not finished."""

from typing import Any

from django import forms
from django.contrib import admin, messages
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import URLPattern, path
from unfold import widgets

from email_tools.erasure import erase_address
from email_tools.erasure.start import parse_address
from email_tools.models import Erasure
from integrations.admin import markup, scope
from integrations.admin.base import ReadOnlyAdmin
from integrations.lib.errors import Refusal


class ErasureForm(forms.Form):
    address = forms.CharField(label="Their address", widget=widgets.UnfoldAdminTextInputWidget)

    def clean_address(self) -> str:
        try:
            return parse_address(self.cleaned_data["address"])
        except Refusal as refusal:
            raise forms.ValidationError(refusal.details["fields"]["address"]) from None


@admin.register(Erasure)
class ErasureAdmin(ReadOnlyAdmin):
    list_display = ["what", "state", "created_at"]
    list_display_links = None
    list_before_template = "mailward/erasure_list.html"
    when_empty = "All deletions and erasures are finished."
    panel_template = "mailward/facts.html"

    def get_urls(self) -> list[URLPattern]:
        view = self.admin_site.admin_view(self.erase_person)
        return [path("person/", view, name="email_tools_erasure_person"), *super().get_urls()]

    def erase_person(self, request: HttpRequest) -> HttpResponse:
        if not self.has_view_permission(request):
            raise PermissionDenied
        form = ErasureForm(request.POST if request.method == "POST" else None)
        address = form.cleaned_data["address"] if form.is_valid() else ""
        if address and "confirmed" in request.POST:
            erase_address(address, scope.actor(request))
            # Without the address, because messages are stored for a while.
            messages.success(request, "A worker now erases that person's mail.")
            return redirect(markup.url_of(Erasure))
        template = "mailward/erase_person.html"
        return self.render(request, template, None, title="Erase a person", form=form, address=address)

    @admin.display(description="Still being removed")
    def what(self, row: Erasure) -> str:
        if row.kind == Erasure.Kind.PERSON:
            return f"A person's mail (erasure #{row.pk})"
        if row.kind == Erasure.Kind.DATABASE:
            return "Traces in the database's files"
        return f"The {row.kind} {row.names[0][1]}"

    @admin.display(description="State")
    def state(self, row: Erasure) -> str:
        if row.attempts and not row.lease:
            return "It failed, and is tried again. The worker's log has the details."
        return "Under way" if row.step or row.lease else "Waiting for a worker"

    def panel(self, request: HttpRequest, row: Erasure) -> dict[str, Any]:
        return {"facts": [("What", self.what(row)), ("State", self.state(row)), ("Since", row.created_at)]}
