"""The admin page for integrations (provider accounts). It is in this app because it sends test mail."""

from typing import Any

from django.contrib import admin, messages
from django.core.exceptions import PermissionDenied
from django.db.models import QuerySet
from django.http import HttpRequest, JsonResponse
from django.utils import timezone

from activity.admin.hook_urls import HookUrlAdmin
from activity.admin.provisioned import hook_url
from email_tools.admin import key_check
from email_tools.admin.deleting import DeletingAdmin
from email_tools.outbox import test_send
from inboxes.admin.inbox_form import TEST_BUTTON
from integrations.admin import markup, scope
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
        if "from_address" in self.fields:
            self.fields["from_address"].help_text += " An agent's own From takes its place."
        if "inbox" in self.fields:
            self.fields[
                "inbox"
            ].help_text += (
                " The provider Mailbox sends with its login. With two-way sync, sent mail is filed there."
            )

    def is_valid(self) -> bool:
        """A check of the key saves nothing."""
        return super().is_valid() and TEST_BUTTON not in self.data

    def clean_inbox(self) -> Any:
        # A script that was written before this field existed keeps the stored inbox.
        return self.cleaned_data["inbox"] if "inbox" in self.data else self.instance.inbox


@admin.register(Integration)
class IntegrationAdmin(DeletingAdmin, HookUrlAdmin):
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
    change_form_template = "mailward/integration_form.html"
    panel_template = "mailward/integration.html"
    operations = ("check_key", "send_test_mail", "replace_url")

    def problem(self, row: Integration) -> Problem | None:
        if not row.active:
            return None
        if row.sending_problem():
            return Problem("failing", "It cannot send through its inbox.")
        if row.paused_until and row.paused_until > timezone.now():
            until = markup.when(row.paused_until)
            return Problem("paused", f"The provider limits this account, so nothing is sent until {until}.")
        return None

    def changeform_view(
        self, request: HttpRequest, object_id: str | None = None, *args: Any, **options: Any
    ) -> Any:
        # Before Django opens its transaction, which must not wait for a provider.
        if request.method == "POST" and TEST_BUTTON in request.POST:
            row = self.row_or_404(request, object_id) if object_id else None
            if not (self.has_change_permission(request, row) if row else self.has_add_permission(request)):
                raise PermissionDenied
            form = self.get_form(request, row, change=bool(row))(request.POST, instance=row)
            works, sentence = key_check.run(form)
            if request.headers.get("Accept") == "application/json":
                return JsonResponse({"ok": works, "text": sentence})
            messages.add_message(request, messages.SUCCESS if works else messages.ERROR, sentence)
        return super().changeform_view(request, object_id, *args, **options)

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
