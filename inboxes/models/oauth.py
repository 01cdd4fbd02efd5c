"""The apps through which people sign in to their mailboxes with OAuth, and the links that start a sign-in."""

from typing import Any

from django.core.validators import RegexValidator
from django.db import models, transaction

from integrations import fields
from integrations.models import ProvisionedModel, Secret, SecretRule
from integrations.models.base import unique_name

# Where the client secret, and the refresh token of each inbox, are sent.
_TOKEN_SERVER = ("provider", "token_url")


class OAuthApp(ProvisionedModel):
    """An app that is registered with Google or Microsoft. Any number of inboxes can sign in through it."""

    SETTINGS = ("provider", "client_id", "tenant", "authorize_url", "token_url")
    SECRETS = {"client_secret": SecretRule(destinations=_TOKEN_SERVER)}

    class Provider(models.TextChoices):
        GOOGLE = "google"
        MICROSOFT = "microsoft"

    provider = models.CharField(max_length=20, choices=Provider)
    client_id = models.CharField(
        max_length=255, validators=[RegexValidator(r"^[!-~]+\Z", "A client id has no spaces or accents.")]
    )
    client_secret: Secret | None = fields.secret_pointer()
    tenant = models.CharField(
        max_length=255,
        blank=True,
        validators=[RegexValidator(r"^\w[\w.-]*\Z", "Give the tenant's id or domain.")],
        help_text="For an app that belongs to one organisation. Leave it empty to let any account sign in.",
    )
    authorize_url = models.CharField(
        "authorize URL",
        max_length=500,
        blank=True,
        validators=[fields.validate_url],
        help_text="Leave it empty for the provider's own.",
    )
    token_url = models.CharField(
        "token URL",
        max_length=500,
        blank=True,
        validators=[fields.validate_url],
        help_text="Leave it empty for the provider's own. After a change, every mailbox must sign in again.",
    )

    class Meta:
        ordering = ["name"]
        verbose_name = "OAuth app"
        constraints = [unique_name("oauthapp")]

    def save(self, **options: Any) -> None:
        with transaction.atomic(savepoint=False):
            stored = OAuthApp.objects.filter(pk=self.pk).values_list(*_TOKEN_SERVER).first()
            if stored is not None and stored != (self.provider, self.token_url):
                # The refresh tokens must not go to another server than the one that issued them.
                self.inboxes.exclude(oauth_refresh_token=None).update(
                    oauth_refresh_token=None, sign_in_again=True
                )
            super().save(**options)

    def unused_fields(self) -> set[str]:
        return {"tenant"} if self.provider == self.Provider.GOOGLE else set()

    def required_secrets(self, available: set[str]) -> set[str]:
        return {"client_secret"}


class ConsentLink(models.Model):
    """A link with which someone can sign in to one inbox's mailbox. See inboxes.consent."""

    # The hash of the secret part of the link.
    digest = models.CharField(max_length=64, unique=True)
    inbox = models.ForeignKey("inboxes.Inbox", models.CASCADE, related_name="+")
    # A hash of the inbox's account, servers, app and owner. The link is void once one of them changes.
    fingerprint = models.CharField(max_length=64)
    # Where the browser goes afterwards. If it is empty, Mailward shows the result itself.
    return_url = models.CharField(max_length=2000, blank=True)
    # Who made the link, for the activity log.
    actor = models.CharField(max_length=255)
    expires_at = models.DateTimeField()

    def __str__(self) -> str:
        return f"Consent link {self.pk}"
