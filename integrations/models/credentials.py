"""What a caller proves itself with, and what issued it."""

from typing import Any, ClassVar

from django.db import models, transaction

from integrations import fields
from integrations.models.accounts import Agent
from integrations.models.base import ProvisionedModel, Secret, unique_name


class Context(models.TextChoices):
    CHAT = "chat"
    WEBHOOK = "webhook"
    SCHEDULER = "scheduler"


class TokenIssuer(ProvisionedModel):
    """A key, listener or schedule. Changing a setting that its run tokens rest on revokes them for good."""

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
        if self.pk is None:
            return False
        stored = type(self)._default_manager.filter(pk=self.pk).values_list(*names).first()
        return stored != tuple(getattr(self, name) for name in names)

    def revoke_tokens(self) -> None:
        RunToken.objects.filter(**{f"run__{self.RUN_FIELD}": self.pk}).delete()


class ApiKey(TokenIssuer):
    """It is revoked when `active` is off."""

    # `allow_tools` is not here, because each call of a token checks the key's current value.
    TOKEN_SETTINGS = ("active", "issues_tokens", "agent_id", "context", "digest")
    RUN_FIELD = "key"

    agent = models.ForeignKey(Agent, models.CASCADE, related_name="keys")
    digest = models.CharField(max_length=64, unique=True, editable=False)
    context = models.CharField(max_length=20, choices=Context, default=Context.CHAT)
    allow_tools = models.BooleanField(default=False, help_text="A webhook key gets no tools without this.")
    issues_tokens = models.BooleanField(
        default=False, help_text="It can issue run tokens. Keep such a key away from the model."
    )

    class Meta:
        verbose_name = "API key"
        constraints = [unique_name("apikey", "agent")]


class Endpoint(TokenIssuer):
    """A URL of the host application that we post to: a listener or a schedule.

    It is a table of its own, here, so that the run tokens in those posts can die with it.
    """

    TOKEN_SETTINGS: ClassVar[tuple[str, ...]] = ("active", "allow_tools", "agent_id", "url")
    RUN_FIELD = "endpoint"

    url = models.CharField("URL", max_length=2000, validators=[fields.validate_url])
    secret: Secret | None = fields.secret_pointer()
    agent = models.ForeignKey(Agent, models.CASCADE, null=True, blank=True, related_name="endpoints")
    allow_tools = models.BooleanField(default=False, help_text="Posts carry a run token for the agent.")


class Run(models.Model):
    """One conversation or task, with its reach. A retried post gets a new token for the same run."""

    agent = models.ForeignKey(Agent, models.CASCADE, related_name="+")
    key = models.ForeignKey(ApiKey, models.CASCADE, null=True, related_name="+")
    endpoint = models.ForeignKey(Endpoint, models.CASCADE, null=True, related_name="+")
    context = models.CharField(max_length=20, choices=Context)
    subscriber = models.CharField(max_length=320, blank=True)
    confined = models.BooleanField(default=False)
    # For a test message: the subscriber may not be mailed.
    owner_only = models.BooleanField(default=False)
    max_sends = models.PositiveIntegerField(null=True)
    sends = models.PositiveIntegerField(default=0)
    # A listener's run reads this received mail, and the subscriber's part of this thread, and no more.
    message_uid = models.UUIDField(null=True)
    thread_id = models.UUIDField(null=True)
    created_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return f"Run {self.pk}"


class RunToken(models.Model):
    digest = models.CharField(max_length=64, unique=True)
    run = models.ForeignKey(Run, models.CASCADE, related_name="tokens")
    expires_at = models.DateTimeField(db_index=True)

    def __str__(self) -> str:
        return f"Run token {self.pk}"
