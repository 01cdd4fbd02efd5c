"""The activity log, and the listeners and schedules that send webhooks."""

import uuid
from typing import Any

from django.core.exceptions import ValidationError
from django.db import models
from django.utils import timezone

from activity.cron import next_time, validate_line, validate_zone
from integrations import fields
from integrations.models import Agent, Context, Endpoint, Leased, Run
from integrations.models.base import due_index

_EMAIL = "queued scheduled sent delivered bounced complained failed unknown cancelled refused"
# Logged before attachment URLs are requested, whether or not the requests then succeed.
FETCH_ATTEMPTED = "email.fetch_attempted"
# The event types that a listener can subscribe to.
TYPES = [
    *(f"email.{word}" for word in [*_EMAIL.split(), "approval_requested", "approved", "rejected"]),
    "email.drafted",
    "email.edited",
    FETCH_ATTEMPTED,
    "message.received",
    "thread.updated",
    "inbox.poll_failed",
    "schedule.fired",
]
# Logged when keys, secrets or settings change. It is for admins only, so no webhook is sent for it.
SETTINGS_CHANGED = "settings.changed"
# Logged when a worker claims a thread. No webhook is sent for it either.
THREAD_CLAIMED = "thread.claimed"
# Logged when a mailbox's IDLE connection cannot be kept open. Polls go on, so no webhook is sent for it.
IDLE_FAILED = "inbox.idle_failed"
# Logged when a write-back job keeps failing, and when it is given up. No webhook is sent for it either.
WRITE_FAILED = "inbox.write_failed"
# Logged when an import of older mail ends, and when it fails with a new error. No webhook is sent for these.
HISTORY_IMPORTED = "inbox.history_imported"
HISTORY_FAILED = "inbox.history_failed"
# Logged for a refused call that would have sent no mail, such as one that reads mail or asks for a token.
CALL_REFUSED = "call.refused"
# Logged for a call with a key or run token that is revoked or has expired.
CREDENTIAL_REFUSED = "credential.refused"
# Logged when a post to the webhook URL of an inbox or an integration is refused.
HOOK_REFUSED = "hook.refused"
# Logged when a login to the admin fails for a user who exists.
LOGIN_FAILED = "login.failed"
# No webhook is sent for these, not even to a listener that subscribes to `*`.
LOG_ONLY_TYPES = {
    SETTINGS_CHANGED,
    THREAD_CLAIMED,
    IDLE_FAILED,
    WRITE_FAILED,
    HISTORY_IMPORTED,
    HISTORY_FAILED,
    CALL_REFUSED,
    CREDENTIAL_REFUSED,
    HOOK_REFUSED,
    LOGIN_FAILED,
}


class Activity(models.Model):
    """One entry of the append-only activity log.

    An entry outlives the agent, inbox or mail that it is about, so it has no foreign key constraints.
    """

    type = models.CharField(max_length=40)
    at = models.DateTimeField(default=timezone.now)
    agent = models.ForeignKey(
        Agent, models.DO_NOTHING, null=True, db_constraint=False, db_index=False, related_name="+"
    )
    context = models.CharField(max_length=20, choices=Context, blank=True)
    subscriber = models.CharField(max_length=320, blank=True)
    # The user name of the person who acted, if one did.
    actor = models.CharField(max_length=150, blank=True)
    inbox_id = models.BigIntegerField(null=True)
    # The public id of a mail, sent or received.
    mail_id = models.UUIDField(null=True)
    data = models.JSONField(default=dict)

    class Meta:
        verbose_name = "activity entry"
        verbose_name_plural = "activity"
        indexes = [
            models.Index(fields=["type", "at"], name="activity_type"),
            models.Index(
                fields=["agent", "id"], name="activity_agent", condition=models.Q(agent__isnull=False)
            ),
            models.Index(
                fields=["inbox_id", "id"], name="activity_inbox", condition=models.Q(inbox_id__isnull=False)
            ),
            models.Index(fields=["context", "id"], name="activity_context"),
            # Finds the entries about a deleted mail, to erase its text from them.
            models.Index(fields=["mail_id"], name="activity_mail", condition=models.Q(mail_id__isnull=False)),
            # For the admin: a member's chart, and the feed by type.
            models.Index(
                fields=["agent", "type", "at"],
                name="activity_agent_type",
                condition=models.Q(agent__isnull=False),
            ),
            models.Index(
                fields=["inbox_id", "type", "at"],
                name="activity_inbox_type",
                condition=models.Q(inbox_id__isnull=False),
            ),
        ]

    def __str__(self) -> str:
        return self.type

    def save(self, **options: Any) -> None:
        if not self._state.adding:
            raise ValueError("The activity log is append-only.")
        super().save(**options)


class LogQuota(models.Model):
    """Counts an agent's refusals with one error code, or an inbox's failed polls.

    activity.quota uses the count to limit how many of them are logged in an hour.
    """

    type = models.CharField(max_length=40)
    # The name of the agent or inbox.
    name = models.CharField(max_length=100)
    code = models.CharField(max_length=40, blank=True)
    hour_started_at = models.DateTimeField(default=timezone.now)
    count_this_hour = models.PositiveBigIntegerField(default=0)
    total = models.PositiveBigIntegerField(default=0)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["type", "name", "code"], name="logquota_unique")]

    def __str__(self) -> str:
        return f"{self.type} {self.name} {self.code}"


class MailCount(models.Model):
    """How many log entries of one type there are in a quarter of an hour. See activity.mail_counts."""

    # Whose entries: "all", "agent:<id>" or "inbox:<id>".
    scope = models.CharField(max_length=30)
    quarter = models.DateTimeField(db_index=True)
    type = models.CharField(max_length=40)
    count = models.PositiveBigIntegerField()
    # The highest of these is the id up to which the log has been counted.
    last_entry_id = models.BigIntegerField(db_index=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["scope", "quarter", "type"], name="mailcount_unique")]

    def __str__(self) -> str:
        return f"{self.count} {self.type}"


class EndpointHealth(models.Model):
    """The failure count of a listener or schedule. The row exists only while the endpoint is failing.

    It is a separate table so that a worker and an admin never overwrite each other's changes.
    See activity.webhooks.backoff.
    """

    endpoint = models.OneToOneField(Endpoint, models.CASCADE, primary_key=True, related_name="+")
    # How many consecutive deliveries failed their first attempt.
    failures = models.PositiveIntegerField(default=0)
    # Set while the endpoint is paused: when to try one delivery, to see whether it has recovered.
    next_probe_at = models.DateTimeField(null=True)
    probes = models.PositiveIntegerField(default=0)
    # When it was switched off for answering 410 Gone.
    gone_at = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return f"Health of endpoint {self.pk}"


def _forget_failures_if_repaired(endpoint: Endpoint) -> None:
    """Reset the failure count of an endpoint that is switched back on or gets another URL."""
    if endpoint.active and endpoint.differs_from_stored("active", "url"):
        EndpointHealth.objects.filter(endpoint_id=endpoint.pk).delete()


class NamedEndpoint:
    """Keeps names unique among listeners, and among schedules.

    A database constraint cannot do it: both keep their names in the Endpoint table, and a listener
    may have the same name as a schedule.
    """

    def check_name(self: Any) -> None:
        if type(self).objects.filter(name__iexact=self.name).exclude(pk=self.pk).exists():
            raise ValidationError({"name": "This name is taken."})


class Listener(NamedEndpoint, Endpoint):
    """Sends a webhook to the operator's application for each event that matches its filters."""

    SETTINGS = (
        "event",
        "url",
        "senders",
        "subject_contains",
        "include_automated",
        "include_backfill",
        "allow_tools",
        "verified_only",
        "trust_reply_to",
        "inbox_id",
        "agent_id",
    )
    TOKEN_SETTINGS = (*Endpoint.TOKEN_SETTINGS, "inbox_id", "verified_only", "trust_reply_to")

    event = models.CharField(
        max_length=40, choices=[(name, name) for name in ["*", "email.*", *TYPES]], default="message.received"
    )
    # Not a foreign key, because this app cannot import `inboxes`. If the inbox is deleted, the id
    # stays and the listener matches nothing.
    inbox_id = models.BigIntegerField(null=True, blank=True)
    senders = fields.AllowlistField(help_text="If not empty, only mail from these addresses or @domains.")
    subject_contains = models.CharField(max_length=200, blank=True)
    include_automated = models.BooleanField(default=False, help_text="Also bounces, auto-replies and lists.")
    include_backfill = models.BooleanField(default=False, help_text="Also mail from before the first poll.")
    verified_only = models.BooleanField(default=False, help_text="An unverified sender gets no run token.")
    trust_reply_to = fields.AllowlistField(
        "trust Reply-To of", help_text="For mail from these, such as a contact form, answer its Reply-To."
    )

    class Meta:
        ordering = ["name"]
        indexes = [models.Index(fields=["event", "inbox_id"], name="listener_event")]

    def save(self, **options: Any) -> None:
        _forget_failures_if_repaired(self)
        super().save(**options)

    def clean(self) -> None:
        self.check_name()
        if self.allow_tools:
            fields.require(self, "agent", why="with allow_tools")


class Schedule(NamedEndpoint, Endpoint):
    """Sends a webhook with a prompt and a run token at the times that a cron expression gives."""

    SETTINGS = ("cron", "timezone", "prompt", "url", "agent_id")

    cron = models.CharField(
        max_length=100, validators=[validate_line], help_text="Five fields, such as 0 7 * * 1-5."
    )
    timezone = models.CharField(max_length=64, default="UTC", validators=[validate_zone])
    prompt = models.TextField()
    next_fire_at = models.DateTimeField(null=True, editable=False, db_index=True)
    last_fired_at = models.DateTimeField(null=True, editable=False)

    class Meta:
        ordering = ["name"]

    def save(self, **options: Any) -> None:
        _forget_failures_if_repaired(self)
        self.allow_tools = True
        stored = Schedule.objects.filter(pk=self.pk).first()
        if stored and (stored.cron, stored.timezone, stored.active) == (
            self.cron,
            self.timezone,
            self.active,
        ):
            self.next_fire_at = stored.next_fire_at
        else:
            self.next_fire_at = next_time(self.cron, self.timezone, timezone.now())
        # Keep the stored time, because the schedule may have fired since this instance was loaded.
        self.last_fired_at = stored.last_fired_at if stored else None
        super().save(**options)

    def clean(self) -> None:
        self.check_name()
        fields.require(self, "agent", why="for a schedule")


class WebhookDelivery(Leased):
    """One webhook to send to a listener or schedule. It is retried until `give_up_at`."""

    class Status(models.TextChoices):
        PENDING = "pending"
        DELIVERED = "delivered"
        FAILED = "failed"

    webhook_id = models.UUIDField(default=uuid.uuid4, editable=False)
    endpoint = models.ForeignKey(Endpoint, models.CASCADE, related_name="deliveries")
    # The body, as {type, timestamp, data}. A run token is added for each attempt and is never stored.
    payload = models.JSONField()
    run = models.ForeignKey(Run, models.SET_NULL, null=True, related_name="deliveries")
    mail_id = models.UUIDField(null=True, db_index=True)
    # The inbox that the event is about, if any.
    inbox_id = models.BigIntegerField(null=True, db_index=True)
    status = models.CharField(max_length=20, choices=Status, default=Status.PENDING)
    created_at = models.DateTimeField(default=timezone.now, db_index=True)
    give_up_at = models.DateTimeField()
    # The time, HTTP status and body (or error) of the latest attempt.
    answered_at = models.DateTimeField(null=True)
    answer_status = models.PositiveSmallIntegerField(null=True)
    answer = models.TextField(blank=True)

    class Meta:
        verbose_name = "delivery"
        verbose_name_plural = "deliveries"
        indexes = [
            due_index("delivery", "endpoint"),
            models.Index(
                fields=["endpoint", "give_up_at"],
                name="delivery_give_up",
                condition=models.Q(due_at__isnull=False),
            ),
            models.Index(fields=["endpoint"], name="delivery_failed", condition=models.Q(status="failed")),
        ]

    def __str__(self) -> str:
        return f"{self.payload['type']} {self.webhook_id}"
