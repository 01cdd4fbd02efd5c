"""The admin page for the OAuth apps through which people sign in to their mailboxes."""

from typing import Any

from django.contrib import admin
from django.http import HttpRequest

from activity.admin.provisioned import ProvisionedAdmin
from inboxes.consent import flow
from inboxes.models import OAuthApp
from integrations.admin.forms import ProvisionedForm, SecretField


class OAuthAppForm(ProvisionedForm):
    shown_when = {"tenant": "provider=microsoft"}
    new_client_secret = SecretField(
        "Client secret", "Microsoft shows a secret's id and its value. Enter the value."
    )


@admin.register(OAuthApp)
class OAuthAppAdmin(ProvisionedAdmin):
    form = OAuthAppForm
    list_display = ["name", "provider", "client_id", "state"]
    fieldsets = [
        ("App", {"fields": ["name", "provider", "client_id", "new_client_secret", "tenant", "active"]}),
        ("Advanced", {"fields": ["authorize_url", "token_url"]}),
    ]
    when_empty = "With an OAuth app, people connect a mailbox by signing in at Google or Microsoft."
    panel_template = "mailward/oauth_app.html"

    def panel(self, request: HttpRequest, row: OAuthApp) -> dict[str, Any]:
        return {"app": row, "redirect_uri": flow.redirect_uri()}
