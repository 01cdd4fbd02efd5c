"""The admin page for integrations (provider accounts). It is in this app because it sends test mail."""

from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils import timezone

from activity.admin.hook_urls import HookUrlAdmin
from activity.admin.provisioned import hook_url
from email_tools.admin import key_check
from email_tools.admin.deleting import DeletingAdmin
from email_tools.outbox import test_send
from integrations.admin import markup, scope
from integrations.admin.connection_button import ConnectionButton, ConnectionButtonAdmin, ConnectionButtonForm
from integrations.admin.forms import ProvisionedForm, SecretField
from integrations.admin.problems import Problem
from integrations.lib.addresses import ANYONE
from integrations.models import Agent, Integration
from integrations.providers import PROVIDERS
from integrations.providers.accounts import account_of

_MAX_NAMED = 10


def exposure(integrations: QuerySet[Integration]) -> list[tuple[Integration, list[str]]]:
    """Return the first active accounts whose allowlist allows everyone, each with the first of its agents
    that may mail anyone.
    """
    real = integrations.filter(active=True).exclude(provider=Integration.Provider.SANDBOX)
    exposed = [row for row in real if not row.allowlist or ANYONE in row.allowlist][:_MAX_NAMED]
    names: dict[int | None, list[str]] = {row.pk: [] for row in exposed}
    agents = Agent.objects.filter(integration__in=exposed, active=True)
    for integration_id, name, allowlist in agents.values_list("integration_id", "name", "allowlist"):
        if ANYONE in allowlist:
            names[integration_id].append(name)
    return [(row, _first_of(names[row.pk])) for row in exposed]


def _first_of(names: list[str]) -> list[str]:
    more = len(names) - _MAX_NAMED
    return [*names[:_MAX_NAMED], f"and {more:,} more"] if more > 0 else names


class IntegrationForm(ConnectionButtonForm):
    shown_when = {
        **dict.fromkeys(["new_api_key", "api_url"], "provider=postmark|resend"),
        "new_signing_secret": "provider=resend",
    }
    new_api_key = SecretField("API key", "Postmark's server API token, or Resend's API key.")
    new_signing_secret = SecretField(
        "Webhook signing secret", "Resend shows it once you add the webhook. Events are refused without it."
    )

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        if "from_address" in self.fields:
            self.fields["from_address"].help_text += " An agent's own From takes its place."
        if "inbox" in self.fields:
            self.fields[
                "inbox"
            ].help_text += (
                " The provider Mailbox sends with its login. With two-way sync, sent mail is filed there."
            )

    def clean_inbox(self) -> Any:
        # A script that was written before this field existed keeps the stored inbox.
        return self.cleaned_data["inbox"] if "inbox" in self.data else self.instance.inbox


@admin.register(Integration)
class IntegrationAdmin(ConnectionButtonAdmin, DeletingAdmin, HookUrlAdmin):
    form = IntegrationForm
    list_display = ["name", "provider", "from_address", "state"]
    fieldsets = [
        (
            "Account",
            {"fields": ["name", "provider", "from_address", "inbox", "new_api_key", "new_signing_secret"]},
        ),
        ("Rules", {"fields": ["allowlist", "hourly_limit", "active"]}),
        ("Advanced", {"fields": ["api_url"]}),
    ]
    when_empty = "An integration is the mailbox, or the Postmark or Resend account, that agents send through."
    panel_template = "mailward/integration.html"
    operations = ("check_key", "send_test_mail", "replace_url")
    connection_button = ConnectionButton(
        label="Check key",
        hint="Tries the values in this form, and saves nothing.",
        after_fieldset="Account",
        shown_when="provider=postmark|resend|mailbox",
        # The form refuses another provider or URL without a new key, so a stored key goes to no new server.
        fields=("provider", "inbox", "api_url", "new_api_key"),
    )

    def problem(self, row: Integration) -> Problem | None:
        if not row.active:
            return None
        if row.sending_problem():
            return Problem("failing", "It cannot send through its inbox.")
        if row.paused_until and row.paused_until > timezone.now():
            until = markup.when(row.paused_until)
            return Problem("paused", f"The provider limits this account, so nothing is sent until {until}.")
        return None

    def test_connection(self, form: ProvisionedForm) -> tuple[bool, str]:
        return key_check.run(form)

    def panel(self, request: HttpRequest, row: Integration) -> dict[str, Any]:
        sends_through = row.inbox if row.provider == Integration.Provider.MAILBOX else None
        return {
            "problem": row.sending_problem() or row.inbox_problem(),
            "sends_through": sends_through,
            "exposures": exposure(Integration.objects.filter(pk=row.pk)),
            "events_url": hook_url("events", row.events_token) if row.uses_hook_token() else "",
        }

    def check_key(self, request: HttpRequest, row: Integration) -> str:
        """Check the stored key, for a script. The page's button checks what is typed."""
        return PROVIDERS[row.provider].check_key(account_of(row))

    def send_test_mail(self, request: HttpRequest, row: Integration) -> str:
        return test_send.send_test_mail(row, request.POST.get("to", ""), actor=scope.actor(request))
