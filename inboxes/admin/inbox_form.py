import json
from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from unfold import widgets

from inboxes.member_settings import refused_to_admins
from inboxes.mime import verification
from inboxes.models import Inbox
from inboxes.models.mailbox_settings import matching_smtp_settings
from inboxes.presets import PRESETS
from integrations.admin import scope
from integrations.admin.connection_button import ConnectionButtonForm
from integrations.admin.forms import ForgivingChoiceField, ListField, SecretField, checkboxes
from integrations.models import Agent, Integration

LOGIN = ["preset", "host", "port", "security", "username", "oauth_app", "oauth_provider", "new_password"]
OAUTH = [
    "oauth_tenant",
    "oauth_client_id",
    "new_oauth_client_secret",
    "new_oauth_refresh_token",
    "oauth_token_url",
]
POLLING = ["folder", "poll_interval_minutes", "backfill"]
SENDING = ["smtp_host", "smtp_security", "smtp_port"]
FOLDERS = ["extra_folders", "sent_folder", "drafts_folder", "archive_folder"]
SHARING = ["sync", "idle", *FOLDERS]
LOGIN_CHOICES = [("", "Password"), ("google", "Google OAuth"), ("microsoft", "Microsoft OAuth")]


def _presets_for_script() -> str:
    """Return the presets for the page's script, which fills in `values` and only offers `sending`.

    Setting the SMTP host lets integrations send as the mailbox, so that must be a step of its own.
    """
    return json.dumps(
        {
            name: {"values": preset.receiving_settings(), "sending": preset.sending_settings()}
            for name, preset in PRESETS.items()
        }
    )


class InboxForm(ConnectionButtonForm):
    shown_when = {
        **dict.fromkeys([*LOGIN, *POLLING, *SENDING, *SHARING], "kind=imap"),
        **dict.fromkeys(OAUTH, "kind=imap&oauth_app=&oauth_provider=google|microsoft"),
        **dict.fromkeys(["trusted_authserv_id", "verify_dkim"], "kind=imap|postmark|resend|raw"),
        **dict.fromkeys(["integration", "new_signing_secret"], "kind=resend"),
        "via": "kind=routed",
        "oauth_provider": "kind=imap&oauth_app=",
        "new_password": "kind=imap&oauth_app=&oauth_provider=",
        "oauth_tenant": "kind=imap&oauth_app=&oauth_provider=microsoft",
    }
    preset = forms.ChoiceField(
        choices=[("", "Another host"), *((name, name) for name in PRESETS)],
        required=False,
        widget=widgets.UnfoldAdminSelectWidget({"data-presets": _presets_for_script()}),
    )
    new_password = SecretField(
        "Password", "Gmail, Fastmail, iCloud and Yahoo need an app password.", strip=False
    )
    new_oauth_client_secret = SecretField("OAuth client secret")
    new_oauth_refresh_token = SecretField(
        "OAuth refresh token", "Without one, a Microsoft app logs in as itself."
    )
    new_signing_secret = SecretField("Webhook signing secret", "Resend shows it once you add the webhook.")
    # Declared here because the column is nullable, which would give a three-way menu.
    verify_dkim = forms.BooleanField(
        label="Verify DKIM",
        required=False,
        widget=widgets.UnfoldBooleanSwitchWidget,
        help_text=Inbox._meta.get_field("verify_dkim").help_text,
    )
    smtp_security = ForgivingChoiceField(
        label="SMTP security", choices=Inbox.Security, initial=Inbox.Security.STARTTLS, required=False
    )
    sync = ForgivingChoiceField(
        choices=Inbox.Sync,
        initial=Inbox.Sync.OFF,
        required=False,
        help_text="Only with two-way sync does Mailward change the mailbox: it files sent mail and drafts, "
        "sets flags and labels, and moves finished threads to the archive.",
    )
    extra_folders = ListField(help_text="These are read like the main folder. Put one on each line.")
    labels = ListField(help_text="The labels that agents may put on this inbox's threads, one on each line.")
    agents = checkboxes(Agent.objects.none(), help_text="These read its mail.")

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        fields: dict[str, Any] = self.fields
        if "kind" not in fields:  # It is only shown.
            return
        fields["agents"].queryset = scope.visible_agents(self.request)
        self._set_up_trusted_host()
        fields["language"].required = False  # A script that leaves it out keeps the stored language.
        fields["oauth_app"].empty_label = "None: log in with what is entered below"
        fields["oauth_provider"].label = "Login"
        fields["oauth_provider"].choices = LOGIN_CHOICES
        if "via" in fields:
            others = Inbox.objects.exclude(pk=self.instance.pk)
            fields["via"].queryset = others.exclude(kind=Inbox.Kind.ROUTED)
        if "integration" in fields:
            fields["integration"].queryset = Integration.objects.filter(provider=Integration.Provider.RESEND)
        else:
            admins_only = {Inbox.Kind.RESEND, Inbox.Kind.ROUTED} - {self.instance.kind}
            fields["kind"].choices = [pair for pair in Inbox.Kind.choices if pair[0] not in admins_only]

    def _set_up_trusted_host(self) -> None:
        """An admin types any authserv-id. A member chooses a preset, or keeps what an admin typed."""
        stored = verification.normalise_authserv_id(self.instance.trusted_authserv_id)
        self.initial["trusted_authserv_id"] = stored
        if scope.is_admin(self.request):
            presets = ", ".join(verification.PRESETS)
            self.fields["trusted_authserv_id"].help_text += f" Or *.domain, or one of: {presets}."
            return
        names = dict.fromkeys([*verification.PRESETS, stored])
        self.fields["trusted_authserv_id"] = forms.ChoiceField(
            label="Trusted mail host",
            choices=[("", "None"), *((name, name) for name in names if name)],
            required=False,
            widget=widgets.UnfoldAdminSelectWidget({"data-when": self.shown_when["trusted_authserv_id"]}),
            help_text="The host that receives this inbox's mail. Its DMARC verdict verifies senders.",
            error_messages={"invalid_choice": "Choose a listed host. Only an admin can name another."},
        )

    def clean_trusted_authserv_id(self) -> str:
        if "trusted_authserv_id" not in self.data:
            return str(self.instance.trusted_authserv_id)
        return verification.normalise_authserv_id(self.cleaned_data["trusted_authserv_id"])

    def clean_language(self) -> str:
        return str(self.cleaned_data["language"] or self.instance.language)

    def clean(self) -> dict[str, Any]:
        values = self.cleaned_data
        self._apply_preset(values)
        self._keep_omitted_settings(values)
        self._leave_consent_to_member(values)
        if "smtp_port" in values and "smtp_security" in values:
            changed = [name for name in SENDING if values.get(name) != getattr(self.instance, name)]
            values["smtp_port"], values["smtp_security"] = matching_smtp_settings(
                values["smtp_port"], values["smtp_security"], changed
            )
        if (
            values.get("kind") == Inbox.Kind.RESEND
            and "integration" not in self.fields
            and not self.instance.integration
        ):
            raise ValidationError("Only an admin can connect an inbox to Resend.")
        if "agents" in values and self.instance.pk:
            # An admin may have granted it to agents that this member cannot see.
            unseen = self.instance.agents.exclude(pk__in=scope.visible_agents(self.request))
            values["agents"] = [*values["agents"], *unseen]
        return super().clean() or values

    def _leave_consent_to_member(self, values: dict[str, Any]) -> None:
        """Refuse to let an admin turn on the settings with which a member opens an inbox to integrations."""
        if not scope.is_admin(self.request):
            return
        owner = values.get("owner", self.instance.owner)
        problems = refused_to_admins(
            self.instance, owner, values.get("smtp_host", ""), values.get("sync", "")
        )
        for name, message in problems.items():
            self.add_error(name, message)

    def _apply_preset(self, values: dict[str, Any]) -> None:
        """Fill in the host, for a browser that runs no scripts."""
        preset = PRESETS.get(values.get("preset", ""))
        if preset is None or values.get("host"):
            return
        values["host"] = preset.host
        values["oauth_provider"] = preset.logins[0] or values.get("oauth_provider", "")

    def _keep_omitted_settings(self, values: dict[str, Any]) -> None:
        """Keep the stored value of each newer setting that a script's post leaves out."""
        omitted = {name for name in (*SENDING, *SHARING, "oauth_app") if name not in self.data}
        if "sync" in self.data:
            # A browser posts every menu, but leaves out a switch that is off.
            omitted.discard("idle")
        omitted |= {name for name in ("sync", "smtp_security") if values.get(name) == ""}
        values |= {name: getattr(self.instance, name) for name in omitted}
