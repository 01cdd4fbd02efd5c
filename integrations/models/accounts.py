"""Provider accounts, and the agents that send through them."""

from collections.abc import Collection
from zoneinfo import ZoneInfo

from django.conf import settings
from django.core.exceptions import ValidationError
from django.core.validators import MaxValueValidator
from django.db import models

from integrations import fields
from integrations.lib.times import get_zone, validate_zone
from integrations.models.base import ProvisionedModel, Secret, SecretRule, unique_name
from integrations.models.deletable import Deletable


class Integration(Deletable, ProvisionedModel):
    """An account at an email provider, through which agents send mail."""

    SETTINGS = ("provider", "from_address", "api_url", "allowlist", "hourly_limit", "inbox_id")
    SECRETS = {
        "api_key": SecretRule(fields.validate_provider_key, destinations=("provider", "api_url")),
        "events_token": SecretRule(fields.validate_hook_token, digest_field="events_token_digest"),
        "signing_secret": SecretRule(fields.validate_signing_secret),
    }
    HOOK_TOKEN = "events_token"

    class Provider(models.TextChoices):
        POSTMARK = "postmark", "Postmark"
        RESEND = "resend", "Resend"
        SANDBOX = "sandbox", "Sandbox (sends nothing out)"
        MAILBOX = "mailbox", "Mailbox (the SMTP service of an inbox)"

    provider = models.CharField(max_length=20, choices=Provider)
    from_address = fields.NamedAddressField(
        "From", help_text="Every mail goes out from this address, such as Acme <support@acme.example>."
    )
    api_url = models.CharField(
        "API URL",
        max_length=500,
        blank=True,
        validators=[fields.validate_url],
        help_text="Leave it empty for the provider's own.",
    )
    # A string, because this app may not import `inboxes`.
    inbox = models.ForeignKey(
        "inboxes.Inbox",
        models.SET_NULL,
        null=True,
        blank=True,
        related_name="integrations",
        help_text="The inbox that the From address belongs to.",
    )
    allowlist = fields.AllowlistField(
        help_text="If not empty, no agent can mail anyone else through this account, not even its owner."
    )
    hourly_limit = models.PositiveIntegerField(
        null=True, blank=True, help_text="For all its agents together. Leave it empty for none."
    )
    api_key: Secret | None = fields.secret_pointer()
    # Verifies the signature on Resend's webhooks.
    signing_secret: Secret | None = fields.secret_pointer()
    # The secret part of the URL that the provider posts delivery events to.
    events_token: Secret | None = fields.secret_pointer()
    events_token_digest = fields.token_digest()
    # Set when the provider rate-limits the account. Nothing is sent through it until then.
    paused_until = models.DateTimeField(null=True, editable=False)

    class Meta:
        ordering = ["name"]
        constraints = [unique_name("integration")]

    def unused_fields(self) -> set[str]:
        if self.provider in (self.Provider.SANDBOX, self.Provider.MAILBOX):
            return {"api_url", *self.SECRETS}
        if self.provider == self.Provider.RESEND:
            return set()
        return {"signing_secret"}

    def required_secrets(self, available: set[str]) -> set[str]:
        return {"api_key"} - self.unused_fields()

    def clean_fields(self, exclude: Collection[str] | None = None) -> None:
        errors = {}
        try:
            super().clean_fields(exclude)
        except ValidationError as error:
            errors = error.error_dict
        # Not in `clean`, because the config file sets the inbox later and must be able to exclude it.
        if "inbox" not in {*(exclude or ()), *errors} and (problem := self.inbox_problem()):
            errors["inbox"] = [ValidationError(problem)]
        if errors:
            raise ValidationError(errors)

    def inbox_problem(self) -> str:
        """Return why this integration may not name its inbox, or "" if it may.

        The inbox and its owner can change later, so ask again before each use of the inbox.
        """
        inbox, sends_through_it = self.inbox, self.provider == self.Provider.MAILBOX
        if inbox is None:
            return "The provider mailbox needs the inbox to send through." if sends_through_it else ""
        if (owner := inbox.owner) and not owner.is_superuser:
            if not owner.is_active:
                return f"The inbox {inbox.name} belongs to a member who is switched off."
            if not (inbox.writes_back or (inbox.kind == inbox.Kind.IMAP and inbox.smtp_host)):
                return (
                    f"The inbox {inbox.name} belongs to a member, who must first give it "
                    "an SMTP host (smtp_host) or two-way sync (two_way)."
                )
        if sends_through_it and inbox.kind != inbox.Kind.IMAP:
            return f"The inbox {inbox.name} is not an IMAP mailbox, so it has no SMTP host (smtp_host)."
        if sends_through_it and not inbox.smtp_host:
            return f"The inbox {inbox.name} has no SMTP host (smtp_host) to send through."
        return ""

    def sending_problem(self) -> str:
        """Return why the provider `mailbox` cannot send through its inbox now, or "" if nothing stops it."""
        if self.provider != self.Provider.MAILBOX:
            return ""
        if self.inbox is None:
            return (
                f"The integration {self.name} has no inbox to send through. "
                "Its inbox was deleted or has a new owner."
            )
        if not self.inbox.active:
            return f"The inbox {self.inbox.name}, which this mail is sent through, is switched off."
        return self.inbox_problem()


class Approval(models.TextChoices):
    """What must happen before an agent's mail is sent."""

    NONE = "none", "None"
    CONFIRM = "confirm", "The agent confirms, then commits"
    HUMAN = "human", "A person approves every mail"
    OUTSIDE_ALLOWLIST = "outside_allowlist", "A person approves mail outside the allowlist"
    DRAFT = "draft", "Every mail is a draft, which a person sends"


class Guard(models.TextChoices):
    """What happens to an agent's mail that could pass on other mail. See email_tools.policy.guard."""

    OFF = "off", "Off"
    HOLD = "hold", "Hold such mail for approval"
    REFUSE = "refuse", "Refuse such mail"


class Agent(Deletable, ProvisionedModel):
    """An AI agent that sends and reads mail, with the limits that an admin has set for it."""

    SETTINGS = (
        "owner_email",
        "allowlist",
        "hourly_limit",
        "approval",
        "attachment_hosts",
        "replies_to_automated",
        "duplicate_window_seconds",
        "timezone",
        "from_address",
        "guard",
        "trusted_recipients",
        "trusted_hosts",
        "guard_idle_hours",
        "owner_id",
        "integration_id",
    )
    GRANTS = ("inboxes", "tools")

    owner_email = fields.AddressField(help_text="The agent may always mail this address.")
    owner = models.ForeignKey(
        settings.AUTH_USER_MODEL,
        models.SET_NULL,
        null=True,
        blank=True,
        related_name="agents",
        help_text="The member who may approve its mail.",
    )
    integration = models.ForeignKey(Integration, models.PROTECT, null=True, blank=True, related_name="agents")
    allowlist = fields.AllowlistField(
        help_text="Whom it may mail besides its owner: addresses, @domains, or * for anyone."
    )
    hourly_limit = models.PositiveIntegerField(default=20)
    approval = models.CharField(max_length=20, choices=Approval, default=Approval.NONE)
    attachment_hosts = fields.HostsField(help_text="If not empty, it attaches by URL only from these hosts.")
    replies_to_automated = models.BooleanField(
        default=False, help_text="It may answer bounces, auto-replies and list mail."
    )
    duplicate_window_seconds = models.PositiveIntegerField(
        default=300,
        validators=[MaxValueValidator(86400 * 7)],
        help_text="An identical call within this time is a duplicate. 0 turns this off.",
    )
    timezone = models.CharField(
        "time zone",
        max_length=64,
        blank=True,
        default="UTC",
        db_default="UTC",
        validators=[validate_zone],
        help_text="The zone of the dates by which it looks for mail, such as Europe/Berlin.",
    )
    from_address = fields.NamedAddressField(
        "From",
        blank=True,
        default="",
        db_default="",
        help_text="Leave it empty to send from the integration's address.",
    )
    guard = models.CharField(
        max_length=10,
        choices=Guard,
        default=Guard.OFF,
        db_default=Guard.OFF,
        help_text="Stops mail that could pass what the agent has read to someone who was not on that mail.",
    )
    trusted_recipients = fields.AllowlistField(
        db_default=[],
        validators=[fields.validate_not_everyone],
        help_text="Addresses or @domains that may get anything that it reads, as its owner may. "
        "They must also be on the allowlist.",
    )
    trusted_hosts = fields.HostsField(
        db_default=[], help_text="Hosts that its links and pictures may point at, such as docs.example.com."
    )
    guard_idle_hours = models.PositiveIntegerField(
        default=8,
        db_default=8,
        validators=[MaxValueValidator(24 * 3650)],
        help_text="A key forgets what it has read after this many hours without a call. 0 means never.",
    )

    class Meta:
        ordering = ["name"]
        constraints = [unique_name("agent")]

    @property
    def sends_from(self) -> str:
        """The From of its mail, with any display name. It is "" for an agent that has no integration."""
        if self.integration is None:
            return ""
        return self.from_address or self.integration.from_address

    @property
    def is_guarded(self) -> bool:
        return self.guard != Guard.OFF

    @property
    def zone(self) -> ZoneInfo:
        return get_zone(self.timezone or "UTC")
