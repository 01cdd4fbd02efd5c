"""The admin page that erases a person, and shows the deletions that are not finished."""

from typing import Any

from django import forms
from django.contrib import admin, messages
from django.core.exceptions import PermissionDenied
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect
from unfold import widgets

from email_tools.erasure import erase_address
from email_tools.erasure.start import parse_address
from email_tools.models import Erasure
from integrations.admin import scope
from integrations.admin.base import ReadOnlyAdmin
from integrations.lib.errors import Refusal

_MAX_LISTED = 50


class ErasureForm(forms.Form):
    address = forms.CharField(label="Their address", widget=widgets.UnfoldAdminTextInputWidget)

    def clean_address(self) -> str:
        try:
            return parse_address(self.cleaned_data["address"])
        except Refusal as refusal:
            raise forms.ValidationError(refusal.details["fields"]["address"]) from None


@admin.register(Erasure)
class ErasureAdmin(ReadOnlyAdmin):
    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        if not self.has_view_permission(request):
            raise PermissionDenied
        form = ErasureForm(request.POST if request.method == "POST" else None)
        address = form.cleaned_data["address"] if form.is_valid() else ""
        if address and "confirmed" in request.POST:
            erase_address(address, scope.actor(request))
            # Without the address, because messages are stored for a while.
            messages.success(request, "A worker now erases that person's mail.")
            return redirect(request.path)
        unfinished = Erasure.objects.order_by("pk")
        return self.render(
            request,
            "mailward/erasures.html",
            None,
            title="Erasures",
            form=form,
            address=address,
            unfinished=[(_describe(row), row) for row in unfinished[:_MAX_LISTED]],
            more=max(unfinished.count() - _MAX_LISTED, 0),
        )

    def change_view(self, request: HttpRequest, object_id: str, *args: Any, **options: Any) -> HttpResponse:
        raise Http404


def _describe(erasure: Erasure) -> str:
    if erasure.kind == Erasure.Kind.PERSON:
        return f"A person's mail (erasure #{erasure.pk})"
    if erasure.kind == Erasure.Kind.DATABASE:
        return "Traces in the database's files"
    return f"The {erasure.kind} {erasure.names[0][1]}"
