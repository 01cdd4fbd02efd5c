import json
from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from unfold import widgets

from config.admin import scope
from config.admin.forms import DeclaredForm, SecretField, checkboxes
from config.declared.tables import TABLES
from inboxes.models import Inbox
from integrations.models import Agent, Integration

PRESETS = {
    "Gmail": {"host": "imap.gmail.com"},
    "Microsoft 365": {"host": "outlook.office365.com", "oauth_provider": "microsoft"},
    "Fastmail": {"host": "imap.fastmail.com"},
    "iCloud": {"host": "imap.mail.me.com"},
    "Yahoo": {"host": "imap.mail.yahoo.com"},
}
TEST_BUTTON = "_test_connection"
LOGIN = ["preset", "host", "port", "security", "username", "oauth_provider", "new_password"]
OAUTH = [
    "oauth_tenant",
    "oauth_client_id",
    "new_oauth_client_secret",
    "new_oauth_refresh_token",
    "oauth_token_url",
]
POLLING = ["folder", "poll_interval_minutes", "backfill"]


class InboxForm(DeclaredForm):
    table = TABLES["inboxes"]
    shown_when = {
        **dict.fromkeys([*LOGIN, *POLLING], "kind=imap"),
        **dict.fromkeys(OAUTH, "kind=imap&oauth_provider=google|microsoft"),
        **dict.fromkeys(["integration", "new_signing_secret"], "kind=resend"),
        "new_password": "kind=imap&oauth_provider=",
        "oauth_tenant": "kind=imap&oauth_provider=microsoft",
    }
    preset = forms.ChoiceField(
        choices=[("", "Another host"), *((name, name) for name in PRESETS)],
        required=False,
        widget=widgets.UnfoldAdminSelectWidget({"data-presets": json.dumps(PRESETS)}),
    )
    new_password = SecretField(
        "Password", "Gmail, Fastmail, iCloud and Yahoo need an app password.", strip=False
    )
    new_oauth_client_secret = SecretField("OAuth client secret")
    new_oauth_refresh_token = SecretField(
        "OAuth refresh token", "Without one, a Microsoft app logs in as itself."
    )
    new_signing_secret = SecretField("Webhook signing secret", "Resend shows it once you add the webhook.")
    agents = checkboxes(Agent.objects.none(), help_text="These read its mail.")

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        fields: dict[str, Any] = self.fields
        if "kind" not in fields:  # It is only shown.
            return
        fields["agents"].queryset = scope.agents(self.request)
        fields["oauth_provider"].label = "Login"
        fields["oauth_provider"].choices = [
            ("", "Password"),
            ("google", "Google OAuth"),
            ("microsoft", "Microsoft OAuth"),
        ]
        if "integration" in fields:
            fields["integration"].queryset = Integration.objects.filter(provider=Integration.Provider.RESEND)
        elif self.instance.kind != Inbox.Kind.RESEND:
            fields["kind"].choices = [pair for pair in Inbox.Kind.choices if pair[0] != Inbox.Kind.RESEND]

    def is_valid(self) -> bool:
        """A test of the connection saves nothing."""
        return super().is_valid() and TEST_BUTTON not in self.data

    def clean(self) -> dict[str, Any]:
        values = self.cleaned_data
        if not values.get("host"):
            values |= PRESETS.get(values.get("preset", ""), {})
        if (
            values.get("kind") == Inbox.Kind.RESEND
            and "integration" not in self.fields
            and not self.instance.integration
        ):
            raise ValidationError("Only an admin can connect an inbox to Resend.")
        if "agents" in values and self.instance.pk:
            # An admin may have granted it to agents that this member cannot see.
            unseen = self.instance.agents.exclude(pk__in=scope.agents(self.request))
            values["agents"] = [*values["agents"], *unseen]
        return super().clean() or values

    def destinations_of(self, name: str) -> tuple[str, ...]:
        # An admin may have entered a secret that opens other people's mailboxes too, as an app's does.
        account = () if scope.is_admin(self.request) else ("username", "oauth_tenant")
        return (*super().destinations_of(name), *(account if name != "signing_secret" else ()))

    def stands_in_for(self, name: str) -> bool:
        return name == "oauth_client_secret" and bool(self.cleaned_data.get("new_oauth_refresh_token"))
