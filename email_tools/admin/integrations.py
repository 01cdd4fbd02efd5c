"""The admin page for integrations (provider accounts). It is in this app because it sends test mail."""

from collections.abc import Iterable
from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest

from activity.admin.provisioned import ProvisionedAdmin, hook_url
from email_tools.outbox import test_send
from integrations.admin import markup, scope
from integrations.admin.base import Button
from integrations.admin.forms import ProvisionedForm, SecretField
from integrations.lib.addresses import ANYONE
from integrations.models import Integration
from integrations.providers import PROVIDERS
from integrations.providers.accounts import account_of


def exposure(integrations: QuerySet[Integration]) -> list[tuple[Integration, list[str]]]:
    """Return the active accounts whose allowlist allows everyone, each with its agents that may mail
    anyone.
    """
    real = integrations.filter(active=True).exclude(provider=Integration.Provider.SANDBOX)
    return [
        (row, [agent.name for agent in row.agents.all() if agent.active and ANYONE in agent.allowlist])
        for row in real.prefetch_related("agents")
        if not row.allowlist or ANYONE in row.allowlist
    ]


class IntegrationForm(ProvisionedForm):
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
class IntegrationAdmin(ProvisionedAdmin):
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
    operations = ("check_key", "send_test_mail")

    @admin.display(description="State", ordering="active")
    def state(self, row: Integration) -> str:
        return markup.badge("failing") if row.active and row.sending_problem() else super().state(row)

    def buttons(self, request: HttpRequest, row: Integration) -> Iterable[Button]:
        return [] if row.provider == Integration.Provider.SANDBOX else [Button("check_key", "Check key")]

    def panel(self, request: HttpRequest, row: Integration) -> dict[str, Any]:
        sends_through = row.inbox if row.provider == Integration.Provider.MAILBOX else None
        return {
            "problem": row.sending_problem() or row.inbox_problem(),
            "sends_through": sends_through,
            "exposures": exposure(Integration.objects.filter(pk=row.pk)),
            "events_url": hook_url("events", row.events_token) if row.uses_hook_token() else "",
        }

    def check_key(self, request: HttpRequest, row: Integration) -> str:
        return PROVIDERS[row.provider].check_key(account_of(row))

    def send_test_mail(self, request: HttpRequest, row: Integration) -> str:
        return test_send.send_test_mail(row, request.POST.get("to", ""), actor=scope.actor(request))
