"""The inbox, and the fields and secrets that each kind of inbox needs."""

import re
from typing import Any

from django.conf import settings
from django.core.exceptions import ValidationError
from django.core.validators import MaxValueValidator, MinValueValidator, RegexValidator
from django.db import models, transaction

from inboxes.fields import FoldersField, LabelsField
from inboxes.models import mailbox_settings
from inboxes.models.oauth import OAuthApp
from integrations import fields
from integrations.models import Agent, Integration, ProvisionedModel, RunToken, Secret, SecretRule
from integrations.models.base import unique_name
from integrations.models.deletable import Deletable

# Where a password is sent, and where OAuth secrets are sent.
_SMTP_SERVER = ("smtp_host", "smtp_port")
_SERVER = ("host", "port", *_SMTP_SERVER)
_OAUTH_SERVERS = (*_SERVER, "oauth_app_id", "oauth_provider", "oauth_token_url")

# The fields that only some kinds of inbox use.
_IMAP_SETTINGS = (
    *("host", "port", "security", "username", "folder", "poll_interval_minutes", "backfill"),
    *("smtp_host", "smtp_port", "smtp_security", "sync", "idle"),
    *("extra_folders", "sent_folder", "drafts_folder", "archive_folder"),
)
_OAUTH_SETTINGS = ("oauth_tenant", "oauth_client_id", "oauth_token_url")
_OAUTH_FIELDS = {*_OAUTH_SETTINGS, "oauth_client_secret", "oauth_refresh_token"}
_IMAP_FIELDS = {*_IMAP_SETTINGS, *_OAUTH_FIELDS, "oauth_app_id", "oauth_provider", "password"}
_RESEND_FIELDS = {"integration_id", "signing_secret"}
# A routed inbox has no URL, and the inbox that its mail comes through verifies the senders.
_NOT_FOR_ROUTED = {*_IMAP_FIELDS, *_RESEND_FIELDS, "token", "trusted_authserv_id", "verify_dkim"}

_FOUND_IF_EMPTY = "Leave it empty, and Mailward finds the folder by its mark or its usual name."

# One host name or `*.domain`. `spf=pass` is an older way to write the preset `microsoft`.
_AUTHSERV_ID = re.compile(r"(\*\.)?[^\s*;,=]+|spf=pass")

# The languages that PyStemmer has a stemmer for.
LANGUAGES = (
    "arabic", "armenian", "basque", "catalan", "czech", "danish", "dutch", "english", "esperanto", "estonian",
    "finnish", "french", "german", "greek", "hindi", "hungarian", "indonesian", "irish", "italian",
    "lithuanian", "nepali", "norwegian", "persian", "polish", "portuguese", "romanian", "russian", "serbian",
    "sesotho", "spanish", "swedish", "tamil", "turkish", "yiddish",
)  # fmt: skip


class Inbox(Deletable, ProvisionedModel):
    """A source of received mail: an IMAP mailbox, a URL that mail is posted to, or one address of either."""

    SETTINGS = (
        "kind",
        "via_id",
        "oauth_app_id",
        "oauth_provider",
        "address",
        "trusted_authserv_id",
        "verify_dkim",
        "relays",
        "labels",
        "language",
        *_IMAP_SETTINGS,
        *_OAUTH_SETTINGS,
        "owner_id",
        "integration_id",
    )
    SECRETS = {
        "token": SecretRule(fields.validate_hook_token, digest_field="token_digest"),
        "signing_secret": SecretRule(fields.validate_signing_secret),
        "password": SecretRule(destinations=_SERVER),
        "oauth_client_secret": SecretRule(destinations=_OAUTH_SERVERS),
        "oauth_refresh_token": SecretRule(destinations=_OAUTH_SERVERS),
    }
    HOOK_TOKEN = "token"

    class Kind(models.TextChoices):
        IMAP = "imap", "IMAP mailbox"
        POSTMARK = "postmark", "Postmark inbound"
        RESEND = "resend", "Resend inbound"
        RAW = "raw", "Raw mail or JSON, posted to a URL"
        ROUTED = "routed", "Routed: one address of another inbox"

    class Security(models.TextChoices):
        TLS = "tls", "TLS"
        STARTTLS = "starttls", "STARTTLS"

    class Sync(models.TextChoices):
        OFF = "off", "Off: only import new mail"
        READ = "read", "Read: also follow what people do in the mailbox"
        TWO_WAY = "two_way", "Two-way: also show there what agents do"

    class OAuthProvider(models.TextChoices):
        GOOGLE = "google"
        MICROSOFT = "microsoft"

    kind = models.CharField(max_length=20, choices=Kind, default=Kind.RAW)
    address = fields.AddressField(
        blank=True,
        help_text="A routed inbox gets the mail for this address. So does any inbox from the sandbox.",
    )
    via = models.ForeignKey(
        "self",
        models.PROTECT,
        null=True,
        blank=True,
        db_index=False,
        related_name="routed_inboxes",
        help_text="Mail that arrives at that inbox for this one's address is stored here instead.",
    )
    owner = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.SET_NULL, null=True, blank=True, related_name="inboxes"
    )
    agents = models.ManyToManyField(Agent, blank=True, related_name="inboxes")
    trusted_authserv_id = models.CharField(
        "trusted authserv-id",
        max_length=255,
        blank=True,
        help_text="The name that your mail server signs Authentication-Results with, to verify senders.",
    )
    verify_dkim = models.BooleanField(
        "verify DKIM",
        null=True,
        blank=True,
        default=False,
        help_text="Also verify a sender whose own domain has signed the mail. Keys are looked up in DNS.",
    )
    relays = fields.AllowlistField(
        db_default=[],
        help_text="Senders that pass on other people's mail, such as a Google Group or a contact form. "
        "Their mail is answered to its Reply-To.",
    )
    labels = LabelsField(
        default=list,
        db_default=[],
        blank=True,
        help_text="The labels that agents may put on this inbox's threads.",
    )
    language = models.CharField(
        max_length=20,
        choices=[(name, name.capitalize()) for name in LANGUAGES],
        default="english",
        db_default="english",
        help_text="A search also finds a word's inflections in this language.",
    )

    # For inboxes that mail is posted to. The token is the secret part of the URL.
    token: Secret | None = fields.secret_pointer()
    token_digest = fields.token_digest()
    integration = models.ForeignKey(
        Integration,
        models.PROTECT,
        null=True,
        blank=True,
        related_name="inboxes",
        help_text="The Resend account whose key fetches the mail.",
    )
    signing_secret: Secret | None = fields.secret_pointer()

    # For IMAP mailboxes.
    host = models.CharField(max_length=255, blank=True)
    port = models.PositiveIntegerField(
        null=True,
        blank=True,
        validators=[MinValueValidator(1), MaxValueValidator(65535)],
        help_text="993 for TLS and 143 for STARTTLS, if left empty.",
    )
    security = models.CharField(max_length=10, choices=Security, default=Security.TLS)
    username = models.CharField(max_length=320, blank=True)
    password: Secret | None = fields.secret_pointer()
    folder = models.CharField(max_length=255, default="INBOX")
    poll_interval_minutes = models.PositiveIntegerField(
        default=5, validators=[MinValueValidator(1), MaxValueValidator(1440)]
    )
    backfill = models.PositiveIntegerField(
        default=10,
        help_text="How many of the newest messages the first poll takes. Raise it to import older mail.",
    )
    oauth_app = models.ForeignKey(
        OAuthApp,
        models.PROTECT,
        null=True,
        blank=True,
        related_name="inboxes",
        verbose_name="OAuth app",
        help_text="With an app, the mailbox is connected by signing in at Google or Microsoft after saving.",
    )
    oauth_provider = models.CharField("OAuth provider", max_length=20, choices=OAuthProvider, blank=True)
    oauth_tenant = models.CharField(
        "OAuth tenant",
        max_length=255,
        blank=True,
        validators=[RegexValidator(r"^\w[\w.-]*\Z", "Give the tenant's id or domain.")],
    )
    oauth_client_id = models.CharField("OAuth client id", max_length=255, blank=True)
    oauth_token_url = models.CharField(
        "OAuth token URL", max_length=500, blank=True, validators=[fields.validate_url]
    )
    oauth_client_secret: Secret | None = fields.secret_pointer()
    oauth_refresh_token: Secret | None = fields.secret_pointer()

    # For mailboxes that people use too. See docs/shared-mailbox.md.
    smtp_host = models.CharField(
        "SMTP host",
        max_length=255,
        blank=True,
        default="",
        db_default="",
        help_text="Lets an integration send as this mailbox, with the same login.",
    )
    smtp_port = models.PositiveIntegerField(
        "SMTP port",
        null=True,
        blank=True,
        validators=[MinValueValidator(1), MaxValueValidator(65535)],
        help_text="587 for STARTTLS and 465 for TLS, if left empty.",
    )
    smtp_security = models.CharField(
        "SMTP security", max_length=10, choices=Security, default=Security.STARTTLS, db_default="starttls"
    )
    sync = models.CharField(max_length=10, choices=Sync, default=Sync.OFF, db_default="off")
    idle = models.BooleanField(
        "IDLE",
        default=False,
        db_default=False,
        help_text="Keep a connection open, so that new mail is stored within seconds.",
    )
    extra_folders = FoldersField(
        default=list, db_default=[], blank=True, help_text="These are read like the main folder."
    )
    sent_folder = models.CharField(
        max_length=255, blank=True, default="", db_default="", help_text=_FOUND_IF_EMPTY
    )
    drafts_folder = models.CharField(
        max_length=255, blank=True, default="", db_default="", help_text=_FOUND_IF_EMPTY
    )
    archive_folder = models.CharField(
        max_length=255, blank=True, default="", db_default="", help_text=_FOUND_IF_EMPTY
    )

    # Kept up to date by the workers.
    last_checked_at = models.DateTimeField(null=True, editable=False)
    # Null means that a poll is due now.
    next_poll_at = models.DateTimeField(null=True, editable=False)
    last_error = models.TextField(blank=True, editable=False)
    # Set when the grant that was given through `oauth_app` has been revoked or has expired.
    sign_in_again = models.BooleanField(default=False, db_default=False, editable=False)

    class Meta:
        ordering = ["name"]
        verbose_name_plural = "inboxes"
        constraints = [unique_name("inbox")]
        indexes = [models.Index(fields=["via", "address"], name="inbox_route")]

    def save(self, **options: Any) -> None:
        with transaction.atomic(savepoint=False):
            stored = Inbox.objects.filter(pk=self.pk).values_list("relays", flat=True).first()
            if stored is not None and set(stored) != set(self.relays):
                # The relays decide whom the token for a mail may reach, and what it may read.
                its_mail = self.messages.filter(uid=models.OuterRef("run__message_uid"))
                RunToken.objects.filter(models.Exists(its_mail)).delete()
            super().save(**options)

    @property
    def follows_people(self) -> bool:
        """Whether polls also bring in what people did in the mailbox."""
        return self.kind == self.Kind.IMAP and self.sync != self.Sync.OFF

    @property
    def writes_back(self) -> bool:
        """Whether Mailward may change the mailbox."""
        return self.kind == self.Kind.IMAP and self.sync == self.Sync.TWO_WAY

    @property
    def uses_oauth(self) -> bool:
        return bool(self.oauth_app_id or self.oauth_provider)

    @property
    def awaits_consent(self) -> bool:
        """Whether the mailbox has no grant yet, so that nothing can log in to it until someone signs in."""
        return self.oauth_app_id is not None and not self.has_secret("oauth_refresh_token")

    @property
    def consent_state(self) -> str:
        """Return "connected", "not_connected" or "sign_in_again", or "" for an inbox with no OAuth app."""
        if self.oauth_app_id is None:
            return ""
        if self.sign_in_again:
            return "sign_in_again"
        return "not_connected" if self.awaits_consent else "connected"

    def unused_fields(self) -> set[str]:
        if self.kind == self.Kind.ROUTED:
            return set(_NOT_FOR_ROUTED)
        if self.kind == self.Kind.RESEND:
            return _IMAP_FIELDS | {"via_id"}
        if self.kind != self.Kind.IMAP:
            return _IMAP_FIELDS | _RESEND_FIELDS | {"via_id"}
        unused = _RESEND_FIELDS | {"via_id", "token"}
        if self.oauth_app_id:
            return unused | {"password", "oauth_provider", "oauth_client_secret", *_OAUTH_SETTINGS}
        return unused | ({"password"} if self.oauth_provider else _OAUTH_FIELDS)

    def required_secrets(self, available: set[str]) -> set[str]:
        if self.kind != self.Kind.IMAP or self.oauth_app_id:
            return set()
        if not self.oauth_provider:
            return {"password"}
        # A Microsoft app can log in as itself with its client secret. Google has no such login for IMAP.
        if self.oauth_provider == self.OAuthProvider.MICROSOFT and "oauth_refresh_token" not in available:
            return {"oauth_client_secret"}
        return {"oauth_refresh_token"}

    def secret_destinations(self, name: str, *, by_admin: bool) -> tuple[str, ...]:
        destinations = super().secret_destinations(name, by_admin=by_admin)
        if self.is_dropped_when_redirected(name):
            destinations = (*destinations, "username")
        elif not self.smtp_host:
            # Clearing the SMTP host sends the secret nowhere new.
            destinations = tuple(one for one in destinations if one not in _SMTP_SERVER)
        if destinations and not by_admin:
            # An admin may have entered a secret that also opens other people's mailboxes, as an OAuth
            # app's does. A member must not be able to point it at another account.
            return (*destinations, "username", "oauth_tenant")
        # Not `writes_back`, because the kind could be changed for one save and changed back.
        if destinations and self.sync == self.Sync.TWO_WAY and self.owner and not self.owner.is_superuser:
            # Two-way sync lets integrations name the inbox, which is for its member to decide.
            return (*destinations, "sync")
        return destinations

    def is_dropped_when_redirected(self, name: str) -> bool:
        # Nobody has seen the token that a sign-in stored, so nobody could enter it again.
        return name == "oauth_refresh_token" and self.oauth_app_id is not None

    def clean(self) -> None:
        # A reference that is left over from another kind would keep its row from being deleted.
        if self.kind != self.Kind.ROUTED:
            self.via = None
        if self.kind != self.Kind.IMAP:
            self.oauth_app = None
        if self.kind == self.Kind.IMAP:
            mailbox_settings.clean(self)
        elif self.kind == self.Kind.ROUTED:
            self._clean_route()
        elif self.kind == self.Kind.RESEND:
            fields.require(self, "integration", why="for a Resend inbox")
            if self.integration and self.integration.provider != Integration.Provider.RESEND:
                raise ValidationError({"integration": "A Resend inbox needs a Resend integration."})
        self._clean_trusted_authserv_id()

    def _clean_route(self) -> None:
        fields.require(self, "via", "address", why="for a routed inbox")
        if self.via_id == self.pk:
            raise ValidationError({"via": "An inbox cannot be routed through itself."})
        if self.via and self.via.kind == self.Kind.ROUTED:
            message = f"{self.via} is routed itself. Name the inbox that the mail arrives at: {self.via.via}."
            raise ValidationError({"via": message})
        if self.pk and (other := self.routed_inboxes.first()):
            message = f"This inbox cannot be routed, because the inbox {other} gets its mail through it."
            raise ValidationError({"kind": message})

    def _clean_trusted_authserv_id(self) -> None:
        value = self.trusted_authserv_id.strip().lower()
        if not value or _AUTHSERV_ID.fullmatch(value):
            return
        # Release 0.1 stored any text. Such a value must not block other changes to the inbox.
        stored = Inbox.objects.filter(pk=self.pk).values_list("trusted_authserv_id", flat=True).first()
        if value != (stored or "").strip().lower():
            message = "Give one name, such as mx.example.com, *.example.com or gmail."
            raise ValidationError({"trusted_authserv_id": message})
