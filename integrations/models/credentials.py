"""Credentials: API keys, run tokens, and the listeners and schedules that issue run tokens."""

from collections.abc import Collection
from typing import Any, ClassVar

from django.core.exceptions import ValidationError
from django.db import models, transaction

from integrations import fields
from integrations.models.accounts import Agent
from integrations.models.base import ProvisionedModel, Secret, SecretRule, unique_name
from integrations.models.deletable import Deletable


class Context(models.TextChoices):
    """What an agent is acting on: a chat with a person, a webhook, or a schedule."""

    CHAT = "chat"
    WEBHOOK = "webhook"
    SCHEDULER = "scheduler"


class TokenIssuer(ProvisionedModel):
    """Base class of the things that issue run tokens: API keys, listeners and schedules.

    Changing a setting that the tokens depend on deletes them, so changing it back revives none.
    """

    # Changing any of these fields revokes the run tokens.
    TOKEN_SETTINGS: ClassVar[tuple[str, ...]]
    # The field of Run that points to this model.
    RUN_FIELD: ClassVar[str]

    class Meta:
        abstract = True

    def save(self, **options: Any) -> None:
        with transaction.atomic(savepoint=False):
            if self.differs_from_stored(*self.TOKEN_SETTINGS):
                self.revoke_tokens()
            super().save(**options)

    def differs_from_stored(self, *names: str) -> bool:
        """Return whether any of these fields has an unsaved change. False for a new row."""
        if self.pk is None:
            return False
        stored = type(self)._default_manager.filter(pk=self.pk).values_list(*names).first()
        return stored != tuple(getattr(self, name) for name in names)

    def revoke_tokens(self) -> None:
        RunToken.objects.filter(**{f"run__{self.RUN_FIELD}": self.pk}).delete()


class ApiKey(Deletable, TokenIssuer):
    """A long-lived credential of an agent. Switching `active` off revokes it."""

    SETTINGS = ("context", "allow_tools", "issues_tokens")
    SECRETS = {"key": SecretRule(fields.validate_key, digest_field="digest")}
    # `allow_tools` is left out, because every call made with a token checks the key's current value.
    TOKEN_SETTINGS = ("active", "issues_tokens", "agent_id", "context", "digest")
    RUN_FIELD = "key"

    agent = models.ForeignKey(Agent, models.CASCADE, related_name="keys")
    # The hash of the key. The key itself is never stored.
    digest = models.CharField(max_length=64, unique=True, editable=False)
    context = models.CharField(max_length=20, choices=Context, default=Context.CHAT)
    allow_tools = models.BooleanField(default=False, help_text="A webhook key gets no tools without this.")
    issues_tokens = models.BooleanField(
        default=False, help_text="It can issue run tokens. Keep such a key away from the model."
    )

    class Meta:
        verbose_name = "API key"
        constraints = [unique_name("apikey", "agent")]

    def validate_unique(self, exclude: Collection[str] | None = None) -> None:
        super().validate_unique(exclude)
        # Django skips the constraint on (name, agent) when `agent` is excluded, as it is on a rename.
        if exclude and "agent" in exclude and "name" not in exclude:
            others = ApiKey.objects.filter(agent_id=self.agent_id).exclude(pk=self.pk)
            if others.filter(name__iexact=self.name).exists():
                raise ValidationError({"name": "This name is taken."})

    def required_secrets(self, available: set[str]) -> set[str]:
        return {"key"}

    def has_secret(self, name: str) -> bool:
        return bool(self.digest)


class Endpoint(Deletable, TokenIssuer):
    """A URL in the operator's application that Mailward sends webhooks to: a listener or a schedule.

    Those two models are in the `activity` app, which this app cannot import. They inherit from this
    table so that a `Run` can have a foreign key to them, and is deleted when they are.
    """

    SECRETS = {"secret": SecretRule(fields.validate_signing_secret)}
    TOKEN_SETTINGS: ClassVar[tuple[str, ...]] = ("active", "allow_tools", "agent_id", "url")
    RUN_FIELD = "endpoint"

    url = models.CharField("URL", max_length=2000, validators=[fields.validate_url])
    # Signs each webhook, so that the application can verify it.
    secret: Secret | None = fields.secret_pointer()
    agent = models.ForeignKey(Agent, models.CASCADE, null=True, blank=True, related_name="endpoints")
    allow_tools = models.BooleanField(default=False, help_text="Posts carry a run token for the agent.")

    def required_secrets(self, available: set[str]) -> set[str]:
        return {"secret"}


class Run(models.Model):
    """One conversation or task of an agent, and what the agent may do in it.

    A webhook that is retried carries a new token for the same run, so the limits span all attempts.
    """

    agent = models.ForeignKey(Agent, models.CASCADE, related_name="+")
    # What started the run: either an API key, or a listener or schedule.
    key = models.ForeignKey(ApiKey, models.CASCADE, null=True, related_name="+")
    endpoint = models.ForeignKey(Endpoint, models.CASCADE, null=True, related_name="+")
    context = models.CharField(max_length=20, choices=Context)
    # The address of the person whom the agent is serving in this run, if any.
    subscriber = models.CharField(max_length=320, blank=True)
    # Whether the run is restricted to its subscriber's mail.
    confined = models.BooleanField(default=False)
    # Set for a run that a test message started: it may mail the agent's owner, but not the subscriber.
    owner_only = models.BooleanField(default=False)
    # How many mails the run may send (null for no limit), and how many it has sent.
    max_sends = models.PositiveIntegerField(null=True)
    sends = models.PositiveIntegerField(default=0)
    # A listener's run can read only this received mail and the subscriber's part of this thread.
    message_uid = models.UUIDField(null=True)
    thread_id = models.UUIDField(null=True)
    created_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return f"Run {self.pk}"


class RunToken(models.Model):
    """A short-lived credential for one run. Only its hash is stored."""

    digest = models.CharField(max_length=64, unique=True)
    run = models.ForeignKey(Run, models.CASCADE, related_name="tokens")
    expires_at = models.DateTimeField(db_index=True)

    def __str__(self) -> str:
        return f"Run token {self.pk}"
