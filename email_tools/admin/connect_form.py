"""The form of the page "Connect a mailbox". It builds an unsaved inbox, which the model's rules validate."""

import json
from contextlib import suppress
from typing import Any

from django import forms
from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.http import QueryDict

from email_tools import connect
from inboxes import presets
from inboxes.admin.inbox_form import LOGIN_CHOICES
from inboxes.models import Inbox, OAuthApp
from inboxes.models.mailbox_settings import matching_smtp_settings
from integrations.admin.forms import ForgivingChoiceField
from integrations.admin.typed_secrets import KeepsTypedSecrets
from integrations.lib import addresses
from integrations.models import Agent, Integration
from integrations.vault.validation import clean_secrets

ANOTHER_HOST = "other"
_SERVERS = ("host", "security", "port", "smtp_host", "smtp_security", "smtp_port")
_OAUTH_SETTINGS = ("oauth_tenant", "oauth_client_id", "oauth_token_url")
_SECRETS = ("password", "oauth_client_secret", "oauth_refresh_token")


def _text(label: str, help_text: str = "", *, required: bool = False) -> forms.CharField:
    widget = forms.TextInput({"autocapitalize": "none", "spellcheck": "false"})
    return forms.CharField(label=label, help_text=help_text, required=required, widget=widget)


def _secret(label: str, help_text: str = "", *, strip: bool = True) -> forms.CharField:
    # Browsers would fill in the admin's own password.
    widget = forms.PasswordInput({"autocomplete": "new-password"})
    return forms.CharField(label=label, help_text=help_text, required=False, strip=strip, widget=widget)


def _menu(label: str, choices: Any, initial: str = "", help_text: str = "") -> ForgivingChoiceField:
    return ForgivingChoiceField(
        label=label,
        choices=choices,
        initial=initial,
        help_text=help_text,
        required=False,
        widget=forms.Select,
    )


def _port(label: str, help_text: str) -> forms.IntegerField:
    return forms.IntegerField(label=label, help_text=help_text, required=False, min_value=1, max_value=65535)


class ConnectForm(KeepsTypedSecrets, forms.Form):
    """When it is valid, it has the unsaved `inbox` and its `secrets`."""

    address = _text(
        "Address",
        "Mail is sent from this address. You can add a name, as in Acme Support <support@acme.example>.",
        required=True,
    )
    preset = _menu(
        "Mail host",
        [
            ("", "Choose from the address"),
            *((name, name) for name in presets.PRESETS),
            (ANOTHER_HOST, "Another host"),
        ],
        help_text="For an address at your own domain, choose the company that hosts its mail.",
    )
    host = _text("IMAP host")
    security = _menu("IMAP security", Inbox.Security, Inbox.Security.TLS)
    port = _port("IMAP port", "993 for TLS and 143 for STARTTLS, if left empty.")
    smtp_host = _text("SMTP host")
    smtp_security = _menu("SMTP security", Inbox.Security, Inbox.Security.STARTTLS)
    smtp_port = _port("SMTP port", "587 for STARTTLS and 465 for TLS, if left empty.")
    oauth_app = forms.ModelChoiceField(
        OAuthApp.objects.filter(active=True),
        required=False,
        label="Sign in through",
        empty_label="No app: enter the login below",
        help_text="With an OAuth app, you sign in at Google or Microsoft in the next step.",
    )
    oauth_provider = _menu("Login", LOGIN_CHOICES)
    password = _secret("Password", strip=False)
    oauth_tenant = _text("OAuth tenant", "The tenant's id or domain.")
    oauth_client_id = _text("OAuth client id")
    oauth_client_secret = _secret("OAuth client secret")
    oauth_refresh_token = _secret(
        "OAuth refresh token",
        "It must cover both IMAP and SMTP. Without one, a Microsoft app logs in as itself.",
    )
    sync = _menu("Sync", Inbox.Sync, Inbox.Sync.TWO_WAY)
    owner_email = _text(
        "Owner's address",
        "The person responsible for the agent. Leave it empty for the mailbox's own address.",
    )
    name = _text("Name", "For the inbox, the integration and the agent. Leave it empty to use the address.")
    username = _text("User name", "Leave it empty to log in with the address.")
    oauth_token_url = _text("OAuth token URL", "Leave it empty for the provider's own.")

    # When the page shows a field, in the notation of ProvisionedForm.shown_when.
    shown_when = {
        **dict.fromkeys(_SERVERS, f"preset={ANOTHER_HOST}"),
        **dict.fromkeys([*_OAUTH_SETTINGS, *_SECRETS], "oauth_app=&oauth_provider=google|microsoft"),
        "oauth_provider": f"oauth_app=&preset=Gmail|{ANOTHER_HOST}",
        "oauth_tenant": "oauth_app=&oauth_provider=microsoft",
        "password": "oauth_app=&oauth_provider=",
    }

    def __init__(self, user: User, data: QueryDict | None = None) -> None:
        data = None if data is None else _with_detected_host(data)
        super().__init__(data, initial={"owner_email": user.email})
        self.inbox = Inbox(kind=Inbox.Kind.IMAP, owner=user, idle=True)
        self.secrets: dict[str, str] = {}
        if not (self.data.get("oauth_app") or OAuthApp.objects.filter(active=True).exists()):
            del self.fields["oauth_app"]
        for field in self.fields.values():
            field.widget.attrs["class"] = "mw-input"
        self.fields["preset"].widget.attrs["data-hosts"] = json.dumps(
            {name: {"domains": one.domains, "logins": one.logins} for name, one in presets.PRESETS.items()}
        )

    def typed_by(self) -> object:
        return self.inbox.owner_id

    def rows(self, *names: str) -> list[tuple[forms.BoundField, str]]:
        """Return these fields for the template, each with the condition on which it is shown."""
        return [(self[name], self.shown_when.get(name, "")) for name in names if name in self.fields]

    def clean_address(self) -> str:
        return str(Integration._meta.get_field("from_address").clean(self.cleaned_data["address"], None))

    def clean_owner_email(self) -> str:
        typed = self.cleaned_data["owner_email"]
        return str(typed and Agent._meta.get_field("owner_email").clean(typed, None))

    def clean(self) -> None:
        values = self.cleaned_data
        if self.errors:
            return
        if not values["preset"]:
            message = "The address does not tell which host this is. Choose one, or Another host."
            raise ValidationError({"preset": message})
        preset = presets.PRESETS.get(values["preset"])
        if app := values.get("oauth_app"):
            if preset and app.provider not in preset.logins:
                message = f"{values['preset']} takes no sign-in with {app.get_provider_display()}."
                raise ValidationError({"oauth_app": message})
            values |= dict.fromkeys(["oauth_provider", *_SECRETS], "")  # The page hides these.
        elif preset and "" not in preset.logins and not values["oauth_client_id"]:
            raise ValidationError(
                {"oauth_client_id": f"This is required. {values['preset']} takes OAuth only."}
            )
        address = addresses.parse(values["address"])
        values["owner_email"] = values["owner_email"] or address
        self._fill_in_inbox(address, preset)
        self._validate_inbox()

    def _fill_in_inbox(self, address: str, preset: presets.Preset | None) -> None:
        values = self.cleaned_data
        settings = (
            preset.receiving_settings() | preset.sending_settings() if preset else self._typed_servers()
        )
        settings |= {
            "name": values["name"] or _free_name(address),
            "username": values["username"] or address,
            "oauth_app": values.get("oauth_app"),
            "oauth_provider": values["oauth_provider"],
            # A script that does not ask for sync must not get a mailbox that is written to.
            "sync": values["sync"] or Inbox.Sync.OFF,
        }
        if values["oauth_provider"]:
            settings |= {name: values[name] for name in _OAUTH_SETTINGS}
        for name, value in settings.items():
            setattr(self.inbox, name, value)

    def _typed_servers(self) -> dict[str, Any]:
        typed = {name: self.cleaned_data[name] for name in _SERVERS}
        if missing := [name for name in ("host", "smtp_host") if not typed[name]]:
            raise ValidationError(dict.fromkeys(missing, "This is required for another host."))
        typed["security"] = typed["security"] or Inbox.Security.TLS
        typed["smtp_security"] = typed["smtp_security"] or Inbox.Security.STARTTLS
        changed = [name for name in _SERVERS if typed[name] != getattr(self.inbox, name)]
        typed["smtp_port"], typed["smtp_security"] = matching_smtp_settings(
            typed["smtp_port"], typed["smtp_security"], changed
        )
        return typed

    def _validate_inbox(self) -> None:
        """Apply the model's rules. Each error goes to the form's field of the same name."""
        inbox = self.inbox
        inbox.full_clean(validate_constraints=False)
        same_account = Inbox.objects.filter(kind=inbox.kind, host=inbox.host, username__iexact=inbox.username)
        if other := same_account.filter(port=inbox.port, folder__iexact=inbox.folder).first():
            message = f"The inbox {other.name} reads this mailbox already. Change that inbox instead."
            self.add_error("address", message)
        elif connect.is_name_taken(inbox.name):
            self.add_error("name", "An inbox, an integration or an agent has this name. Choose another.")
        self.secrets = clean_secrets(inbox, {name: self.cleaned_data[name] for name in _SECRETS}).to_store


def _with_detected_host(posted: QueryDict) -> QueryDict:
    """Choose the host and the login as the page's script does, so that a form that comes back shows them."""
    data = posted.copy()
    if not data.get("preset") and data.get("host", "").strip():
        data["preset"] = ANOTHER_HOST
    elif not data.get("preset"):
        with suppress(addresses.BadAddress):
            data["preset"] = presets.name_for(addresses.parse(data.get("address", "")))
    for name in ("preset", "oauth_provider"):
        data[name] = ConnectForm.base_fields[name].to_python(data.get(name)) or ""
    preset = presets.PRESETS.get(data.get("preset", ""))
    if preset and data["oauth_provider"] not in preset.logins:
        data["oauth_provider"] = preset.logins[0]
    # The page hides these fields, so an error about what is left in one could be neither seen nor corrected.
    if preset:
        data["port"] = data["smtp_port"] = ""
    if data["oauth_provider"] != Inbox.OAuthProvider.MICROSOFT:
        data["oauth_tenant"] = ""
    return data


def _free_name(address: str) -> str:
    """Return the part of the address before the @, or all of it if that name is taken."""
    local_part = address.rpartition("@")[0]
    return address[:100] if connect.is_name_taken(local_part) else local_part
