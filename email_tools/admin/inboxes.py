"""The admin page for inboxes. It is in this app because deleting one affects threads with sent mail."""

from collections.abc import Iterable
from typing import Any

from django.contrib import admin, messages
from django.db.models import QuerySet
from django.http import HttpRequest
from django.urls import URLPattern, path

from activity.admin.hook_urls import HookUrlAdmin
from activity.admin.provisioned import hook_url
from activity.models import WebhookDelivery
from email_tools.admin import connect
from email_tools.admin.deleting import DeletingAdmin
from inboxes.admin import connection_test, health, mailbox_status
from inboxes.admin.inbox_form import LOGIN, OAUTH, POLLING, SENDING, SHARING, InboxForm
from inboxes.admin.ownership import OwnershipAdmin
from inboxes.admin.scope import visible_inboxes
from inboxes.admin.sign_in import SignInAdmin
from inboxes.inbound import push
from inboxes.models import Inbox
from inboxes.sync import polls
from inboxes.writeback import failures
from integrations.admin import markup, scope
from integrations.admin.base import Button
from integrations.admin.connection_button import ConnectionButton, ConnectionButtonAdmin
from integrations.admin.forms import ProvisionedForm
from integrations.admin.problems import Problem
from integrations.lib.errors import UserFacingError

# With `address` a member could receive other agents' sandbox mail, and a token URL may be a private host.
# With `relays`, a member could have an agent mail any address that a Reply-To names.
_ADMINS_ONLY = ("owner", "address", "via", "integration", "oauth_token_url", "relays")


@admin.register(Inbox)
class InboxAdmin(ConnectionButtonAdmin, SignInAdmin, DeletingAdmin, OwnershipAdmin, HookUrlAdmin):
    for_members = True
    form = InboxForm
    change_list_template = "mailward/inbox_list.html"
    panel_template = "mailward/inbox.html"
    list_display = ["name", "kind", "account", "owner_name", "last_checked_at", "state"]
    search_fields = ["name", "address", "username"]
    when_empty = "An inbox polls an IMAP mailbox, or takes the mail that a provider posts to it."
    operations = ("poll_now", "test_message", "retry_writes", "replace_url")
    connection_button = ConnectionButton(
        label="Test connection",
        hint="Logs in with the values above, and saves nothing.",
        after_fieldset="Sharing",
        shown_when="kind=imap",
        fields=("kind", *LOGIN, *OAUTH, "folder", *SENDING, *SHARING),
    )

    def get_queryset(self, request: HttpRequest) -> QuerySet[Inbox]:
        return visible_inboxes(request).select_related("owner", "via")

    def get_urls(self) -> list[URLPattern]:
        view = self.admin_site.admin_view(connect.page)
        return [path("connect/", view, name="inboxes_inbox_connect"), *super().get_urls()]

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> Any:
        offered = {"may_connect": connect.may_connect(request)}
        return super().changelist_view(request, (extra_context or {}) | offered)

    def get_fieldsets(self, request: HttpRequest, obj: Any = None) -> Any:
        groups = {
            "Inbox": ["name", "kind", "via", "address", "integration", "new_signing_secret"],
            "Mailbox": [*LOGIN, *OAUTH, *POLLING],
            "Sending": SENDING,
            "Sharing": SHARING,
            "Threads": ["labels"],
            "Search": ["language"],
            "Access": [
                "owner",
                "agents",
                "trusted_authserv_id",
                "verify_dkim",
                "relays",
                "active",
            ],
        }
        if obj and not self.has_change_permission(request, obj):
            groups = {"Inbox": ["name", "kind", "account", "state"]}
        hidden = () if scope.is_admin(request) else _ADMINS_ONLY
        return [(title, {"fields": [n for n in names if n not in hidden]}) for title, names in groups.items()]

    def get_changeform_initial_data(self, request: HttpRequest) -> dict[str, Any]:
        return {"kind": Inbox.Kind.IMAP, "owner": request.user.pk}

    @admin.display(description="Account")
    def account(self, row: Inbox) -> str:
        return row.username if row.kind == Inbox.Kind.IMAP else row.address

    @admin.display(description="Owner")
    def owner_name(self, row: Inbox) -> str:
        return str(row.owner or "-")

    def problem(self, row: Inbox) -> Problem | None:
        if problem := health.problem_of(row):
            return problem
        if row.kind == Inbox.Kind.IMAP and (text := mailbox_status.first_alert(row)):
            return Problem("failing", text)
        return None

    def row_context(self, request: HttpRequest, row: Inbox) -> dict[str, Any]:
        past_error = "" if health.problem_of(row) else health.last_error(row)
        return super().row_context(request, row) | {"past_error": past_error}

    def save_model(self, request: HttpRequest, obj: Any, form: ProvisionedForm, change: bool) -> None:
        if not change and not scope.is_admin(request):
            obj.owner = request.user
        super().save_model(request, obj, form, change)
        if obj.kind == Inbox.Kind.IMAP and form.changes():
            polls.request_poll(obj)

    def test_connection(self, form: ProvisionedForm) -> tuple[bool, str]:
        if form.instance.kind != Inbox.Kind.IMAP:
            return False, "Only an IMAP mailbox has a connection to test."
        return connection_test.summary(connection_test.run(form.instance, form.secrets.to_store))

    def buttons(self, request: HttpRequest, row: Inbox) -> Iterable[Button]:
        polled = [Button("poll_now", "Poll now")] if row.kind == Inbox.Kind.IMAP else []
        failing = mailbox_status.failing_changes(row).exists()
        retried = [Button("retry_writes", "Retry failed changes")] if failing else []
        return [*polled, *retried, Button("test_message", "Test message"), *super().buttons(request, row)]

    def panel(self, request: HttpRequest, row: Inbox) -> dict[str, Any]:
        if row.kind == Inbox.Kind.IMAP:
            return {"inbox": row, "inbound_url": "", **mailbox_status.panel(row)}
        return {"inbox": row, "inbound_url": hook_url("inbound", row.token)}

    def retry_writes(self, request: HttpRequest, row: Inbox) -> str:
        if not (row.active and row.writes_back):
            raise UserFacingError("Mailward writes only to a mailbox that is switched on, with two-way sync.")
        count = failures.retry(row)
        if not count:
            raise UserFacingError("There is nothing to retry: each change is done, or is being tried now.")
        self.record(request, row, {"retried_changes": count})
        return f"A worker now tries {count} change{'s' * (count != 1)} again. Reload this page in a moment."

    def poll_now(self, request: HttpRequest, row: Inbox) -> str:
        if row.awaits_consent:
            raise UserFacingError("The mailbox is not polled until someone signs in to it.")
        if not polls.mailboxes().filter(pk=row.pk).exists():
            raise UserFacingError("Only an IMAP mailbox that is switched on is polled.")
        polls.request_poll(row)
        return "A worker polls it now. Reload this page in a moment to see how it went."

    def test_message(self, request: HttpRequest, row: Inbox) -> str:
        sender = getattr(request.user, "email", "") or f"user-{request.user.pk}@mailward.invalid"
        message = push.test_message(row, sender, scope.actor(request))
        url, stored = markup.page_of(message), "A test message is in the inbox"
        if count := WebhookDelivery.objects.filter(mail_id=message.uid).count():
            listeners = f"{count} listener{'s' * (count != 1)}"
            return markup.link(url, f"{stored}, and a webhook is queued for {listeners}.")
        unheard = f"{stored}, from {sender}. No listener matches it, so no webhook is sent."
        messages.warning(request, markup.link(url, unheard))
        return ""  # There is no success to report.
