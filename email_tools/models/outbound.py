"""The outbox."""

import uuid
from email.utils import parseaddr
from functools import cached_property

from django.db import models
from django.db.models import Q
from django.utils import timezone

from integrations.models import Agent, Context, Integration, Leased, Run
from integrations.models.base import due_index


class Status(models.TextChoices):
    PENDING_APPROVAL = "pending_approval"
    SCHEDULED = "scheduled"
    QUEUED = "queued"
    SENDING = "sending"
    SENT = "sent"
    DELIVERED = "delivered"
    BOUNCED = "bounced"
    COMPLAINED = "complained"
    FAILED = "failed"
    CANCELLED = "cancelled"
    UNKNOWN = "unknown"


def _partial(name: str, *columns: str, **condition: object) -> models.Index:
    return models.Index(fields=columns, condition=Q(**condition), name=f"outbound_{name}")


class OutboundMessage(Leased):
    """A mail that an agent sent or will send. Outside, it is known by `uid`.

    What falls due at `due_at` depends on the status: an approval expires, its attachment URLs are
    fetched, a send begins, a lease ends, or the provider is asked about it.
    """

    uid = models.UUIDField("id", default=uuid.uuid4, unique=True, editable=False)
    created_at = models.DateTimeField(default=timezone.now, db_index=True)

    # Who sent it, with what reach. The rules are checked against these again when it leaves.
    agent = models.ForeignKey(Agent, models.PROTECT, db_index=False, related_name="mail")
    integration = models.ForeignKey(Integration, models.PROTECT, db_index=False, related_name="mail")
    context = models.CharField(max_length=20, choices=Context, blank=True)
    subscriber = models.CharField(max_length=320, blank=True)
    confined = models.BooleanField(default=False)
    owner_only = models.BooleanField(default=False)
    run = models.ForeignKey(Run, models.SET_NULL, null=True, db_index=False, related_name="mail")
    token_id = models.BigIntegerField(null=True)
    # Mailward's own mail to the agent's owner. No limit counts it, and the agent never sees it.
    notice = models.BooleanField(default=False)
    # Recipients that only a person's approval lets through.
    outside = models.JSONField(default=list)
    decided_by = models.CharField(max_length=150, blank=True)
    repeats = models.OneToOneField("self", models.SET_NULL, null=True, related_name="repeated_as")

    dedupe_key = models.CharField(max_length=64, null=True)
    fingerprint = models.CharField(max_length=64, blank=True)

    status = models.CharField(max_length=20, choices=Status)
    first_status = models.CharField(max_length=20, choices=Status)
    reason = models.TextField(blank=True)
    # Each recipient's status, once the provider has the mail.
    outcomes = models.JSONField(default=dict)
    scheduled_at = models.DateTimeField(null=True)
    first_attempt_at = models.DateTimeField(null=True)
    # When it was handed to the provider, unless that surely did not take it.
    left_at = models.DateTimeField(null=True)
    # Since when the provider may have it without having said so, and under which account.
    uncertain_since = models.DateTimeField(null=True)
    account = models.CharField(max_length=100, blank=True)
    sent_at = models.DateTimeField(null=True)
    provider_id = models.CharField(max_length=255, blank=True)

    thread_id = models.UUIDField(default=uuid.uuid4, db_index=True)
    # The inbox whose thread it replies in, or null if an agent started the thread and has had no answer yet.
    # Not a foreign key: when the inbox is deleted, the mail must not pass for one that never had an inbox.
    inbox_id = models.BigIntegerField(null=True)
    is_reply = models.BooleanField(default=False)
    from_address = models.CharField("from", max_length=320)
    to = models.CharField(max_length=320)
    cc = models.JSONField(default=list)
    bcc = models.JSONField(default=list)
    reply_to = models.CharField(max_length=320, blank=True)
    subject = models.TextField()
    # The caller's own. See email_tools.outbox.headers for those that we add.
    headers = models.JSONField(default=dict)
    # The Message-IDs that it continues, ending in the one it answers.
    references = models.JSONField(default=list)
    file_bytes = models.PositiveIntegerField(default=0)
    # True while one of its files has a `pending_url`. The mail cannot leave until that is fetched.
    awaits_files = models.BooleanField(null=True)
    text = models.TextField()
    html = models.TextField(blank=True)

    class Meta:
        verbose_name = "sent mail"
        verbose_name_plural = "sent mail"
        constraints = [
            models.UniqueConstraint(
                fields=["dedupe_key"], condition=Q(dedupe_key__isnull=False), name="outbound_once"
            )
        ]
        indexes = [
            due_index("outbound", "integration"),
            models.Index(fields=["agent", "created_at"], name="outbound_agent"),
            models.Index(fields=["integration", "created_at"], name="outbound_integration"),
            models.Index(fields=["status", "id"], name="outbound_status"),
            models.Index(fields=["fingerprint", "agent"], name="outbound_fingerprint"),
            models.Index(fields=["to", "id"], name="outbound_to"),
            _partial("agent_left", "agent", "left_at", left_at__isnull=False),
            _partial("integration_left", "integration", "left_at", left_at__isnull=False),
            _partial("provider_id", "provider_id", sent_at__isnull=False),
            _partial("run", "run", run__isnull=False),
        ]

    def __str__(self) -> str:
        return self.subject

    @property
    def recipients(self) -> list[str]:
        return list(dict.fromkeys([self.to, *self.cc, *self.bcc]))

    @cached_property
    def sender(self) -> str:
        return parseaddr(self.from_address)[1]

    @property
    def internet_message_id(self) -> str:
        return f"<{self.uid}@{self.sender.rpartition('@')[2]}>"


class OutboundFile(models.Model):
    message = models.ForeignKey(OutboundMessage, models.CASCADE, related_name="files")
    filename = models.CharField(max_length=255)
    content_type = models.CharField(max_length=255)
    content_id = models.CharField(max_length=255, blank=True)
    size = models.PositiveIntegerField()
    content = models.BinaryField()
    # Where the content will be fetched from once the mail is approved. Null when the content is here.
    pending_url = models.TextField(null=True)

    def __str__(self) -> str:
        return self.filename


class DeliveryEvent(models.Model):
    """A line of a mail's timeline. The first, its acceptance, is read from the mail itself."""

    message = models.ForeignKey(OutboundMessage, models.CASCADE, related_name="events")
    # A status, or `deferred`.
    type = models.CharField(max_length=20)
    at = models.DateTimeField(default=timezone.now)
    recipient = models.CharField(max_length=320, blank=True)
    detail = models.TextField(blank=True)
    # Of a provider's event: what its repeats have in common.
    key = models.CharField(max_length=64, blank=True)

    def __str__(self) -> str:
        return self.type


class RateWindow(models.Model):
    """How many requests a provider account still allows, shared by all workers. See outbox.pacing."""

    integration = models.OneToOneField(Integration, models.CASCADE, primary_key=True, related_name="+")
    limit = models.PositiveIntegerField()
    remaining = models.PositiveIntegerField()
    resets_at = models.DateTimeField()

    def __str__(self) -> str:
        return f"{self.remaining} of {self.limit} requests left"
